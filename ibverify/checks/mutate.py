"""The `mutate` command: a check is worth something only if it fails for a wrong statement."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Any

from ibverify.checks.mutants import Mutant, is_weaker, mutants_of
from ibverify.deadline import OutOfTime, deadline
from ibverify.errors import InputError, UnavailableError
from ibverify.language.binders import ProofError
from ibverify.language.claim import Claim, Kind
from ibverify.language.evaluation import Outcome, judge
from ibverify.language.lemmas.mutants import are_alike
from ibverify.language.notation import as_text
from ibverify.language.variables import is_lemma
from ibverify.ledger.index import proof_of, select_claims
from ibverify.numerics.device import single_blas_thread, use_device
from ibverify.output.result import Record, Result, document
from ibverify.output.table import Table
from ibverify.progress import Progress
from ibverify.proofs.checker import Checker, Theorem
from ibverify.proofs.mutation import broken_versions, weaker_models, wrong_assumptions
from ibverify.proofs.proof import Proof
from ibverify.verify.engine.driver import search
from ibverify.verify.engine.laboratory import Laboratory
from ibverify.verify.engine.meanings import compare_meanings
from ibverify.verify.engine.measurement import Measurement
from ibverify.verify.engine.settings import Settings
from ibverify.verify.engine.strategies import strategies_for
from ibverify.verify.engine.trial import Trial
from ibverify.verify.experiments import experiments_for

_PERSISTENCE = 8  # How much harder than in a normal run the numerics try before a mutant has survived.
_SHAPE_SAMPLES = 20


class Fate(StrEnum):
    KILLED = "killed"
    WEAKER = "weaker"
    SURVIVED = "survived"


@dataclass(frozen=True)
class MutantResult:
    """What became of one wrong version. Its `target` is "statement", "proof" or "meanings"."""

    claim: str
    target: str
    change: str
    statement: str
    fate: Fate
    reason: str


@dataclass(frozen=True, repr=False)
class Mutations(Result):
    """The fate of every mutant. `passed_over` are the chosen claims that have none, or whose data is missing."""

    results: tuple[MutantResult, ...]
    passed_over: tuple[str, ...]
    seed: int

    RECORD_KEYS = ("claim", "mutated")

    @property
    def killed(self) -> list[MutantResult]:
        return self._with(Fate.KILLED)

    @property
    def weaker(self) -> list[MutantResult]:
        return self._with(Fate.WEAKER)

    @property
    def survived(self) -> list[MutantResult]:
        return self._with(Fate.SURVIVED)

    @property
    def exit_code(self) -> int:
        return int(bool(self.survived))

    @property
    def description(self) -> str:
        def counts(target: str) -> str:
            return ", ".join(f"{sum(r.target == target for r in self._with(fate))} {fate.value}" for fate in Fate)

        headings = {"statement": "Statements", "proof": "Proof steps", "meanings": "Meanings and models"}
        tried = {"statement", *(result.target for result in self.results)}
        lines = [f"{heading}: {counts(target)}." for target, heading in headings.items() if target in tried]
        if self.passed_over:
            lines.append(f"Passed over, for lack of a wrong version or of data: {', '.join(self.passed_over)}.")
        return " ".join(lines)

    def records(self) -> list[Record]:
        return [row | {fate.value: int(row[fate.value]) for fate in Fate} for row in super().records()]

    def table(self) -> Table:
        rows = []
        for claim, target in dict.fromkeys((result.claim, result.target) for result in self.results):
            fates = [result.fate for result in self.results if (result.claim, result.target) == (claim, target)]
            rows.append((claim, target, *(str(fates.count(fate)) for fate in Fate)))
        return Table(("claim", "mutated", *(fate.value for fate in Fate)), tuple(rows))

    def to_json(self) -> dict[str, Any]:
        lists = {fate.value: [asdict(result) for result in self._with(fate)] for fate in Fate}
        return document("mutations", seed=self.seed, **lists, passed_over=list(self.passed_over))

    def _with(self, fate: Fate) -> list[MutantResult]:
        return [result for result in self.results if result.fate is fate]


def mutate(
    *patterns: str | Path, proofs: bool = True, seed: int = 0, device: str = "auto", progress: Progress | None = None
) -> Mutations:
    """Check that the checks can fail: try wrong versions of claims and of their proofs.

    Args:
        *patterns: Ids, globs, or .py or .lemmas files. By default, all that are built in.
        proofs: Whether to break the proofs too.
        seed: The seed of the instances.
        device: "auto", "cpu" or "cuda".
        progress: Called with the number of claims done, their total, and the next one's id.

    Returns:
        The mutants, as the lists `killed`, `weaker` and `survived`.

    Raises:
        InputError: If no chosen claim has mutants, or a proof is not accepted as it stands.
        UnavailableError: If the data of a claim that is chosen by its id is missing.

    Example:
        >>> mutate("spheres.lemma2", proofs=False).survived
        []
    """
    chosen = select_claims(patterns or ("*",))
    claims = [claim for claim in chosen if mutants_of(claim, lambda *_: True) or (proofs and proof_of(claim))]
    if not claims:
        raise InputError(
            "No chosen claim has a certainly wrong version. For an erratum, name its correction: <id>.corrected."
        )
    results: list[MutantResult] = []
    checker, mutated, unavailable = Checker(), set[Proof](), list[Claim]()
    with use_device(device) as resolved, single_blas_thread():
        laboratory = Laboratory(Settings(seed=seed, device=resolved))
        for done, claim in enumerate(claims):
            if progress:
                progress(done, len(claims), claim.id)
            try:
                results += statement_mutants(claim, laboratory)
            except UnavailableError:
                if claim.id in patterns or len(claims) == 1:
                    raise
                unavailable.append(claim)
                continue
            proof = proof_of(claim) if proofs else None
            if proof:
                lemmas = (used for used in _accepted(proof, checker).proofs if not isinstance(used.target, Claim))
                for each in (proof, *sorted(set(lemmas) - mutated, key=lambda lemma: lemma.target.id)):
                    results += proof_mutants(each, claim, checker)
                    mutated.add(each)
                results += assumption_mutants(proof, claim, laboratory, checker)
    passed_over = (claim.id for claim in chosen if claim not in claims or claim in unavailable)
    return Mutations(tuple(results), tuple(passed_over), seed)


def _accepted(proof: Proof, checker: Checker) -> Theorem:
    try:
        return checker.check(proof)
    except ProofError as error:
        raise InputError(f"The proof is not accepted: {error} Repair it, or add --no-proofs.") from None


def statement_mutants(claim: Claim, laboratory: Laboratory) -> Iterator[MutantResult]:
    """Yield what the claim's own experiments make of each wrong version of its statement."""
    alike: Callable[[Any, Any], bool] = are_alike if is_lemma(claim) else _measured_alike(claim, laboratory)
    for mutant in mutants_of(claim, alike):
        fate, reason = _fate(mutant, laboratory)
        yield MutantResult(claim.id, "statement", mutant.change, as_text(mutant.claim.states), fate, reason)


def _measured_alike(claim: Claim, laboratory: Laboratory) -> Callable[[Any, Any], bool]:
    """Return a test of whether two quantities have the same number of entries on each of some instances."""
    shapes: dict[Any, list[int]] = {symbol: [] for symbol in claim.symbols}
    for experiment in experiments_for(claim):
        draws = islice(laboratory.draws(experiment), _SHAPE_SAMPLES) if experiment.generate else ()
        for sample in (*laboratory.cases(experiment), *draws):
            for symbol, lengths in shapes.items() if sample.measurement else ():
                value = sample.measurement.values.get(symbol) if sample.measurement else None
                lengths.append(len(value) if isinstance(value, tuple) else 1)
    return lambda first, second: shapes[first] == shapes[second]


def _fate(mutant: Mutant, laboratory: Laboratory) -> tuple[Fate, str]:
    """Return the mutant's fate and the reason. The search tries harder only while nothing else has settled it."""

    # A lemma has one search, which always descends. So z3 is asked first, and the search is made once.
    is_typed = is_lemma(mutant.original)

    def refuted(effort: int, steer: bool) -> bool:
        if mutant.original.kind is Kind.EXISTENCE:  # Another instance might be a witness for the mutant.
            witnesses = _satisfying(mutant.original, laboratory)
            return any(judge(mutant.claim, each.values).outcome is Outcome.VIOLATED for each in witnesses)
        trial, measured = Trial(mutant.claim, laboratory, effort), mutant.claim if is_typed else mutant.original
        strategies = strategies_for(mutant.claim, experiments_for(measured), walk=steer)
        return search(trial, strategies) is not None or bool(trial.finding and trial.finding.failure)

    try:
        with deadline(laboratory.settings.seconds_per_claim) as laboratory.poll:
            if is_typed or not refuted(1, steer=False):
                if is_weaker(mutant):
                    return Fate.WEAKER, "Wherever it is defined, z3 derives it from the original."
                if not (refuted(1, steer=True) or (not is_typed and refuted(_PERSISTENCE, steer=True))):
                    return Fate.SURVIVED, "No instance certainly violates it, and z3 does not derive it."
    except (Exception, OutOfTime) as error:
        return Fate.SURVIVED, f"The check broke off, which is no kill: {type(error).__name__} {error}"
    finally:
        laboratory.poll = lambda: None
    return Fate.KILLED, "An instance violates it."


def _satisfying(claim: Claim, laboratory: Laboratory) -> list[Measurement]:
    """Return the measurements that bear the claim out, as a normal run finds them."""
    trial = Trial(claim, laboratory, 1)
    search(trial, strategies_for(claim, experiments_for(claim), walk=False))
    return [sample.measurement for sample in trial.having(Outcome.SATISFIED) if sample.measurement]


def assumption_mutants(proof: Proof, claim: Claim, laboratory: Laboratory, checker: Checker) -> Iterator[MutantResult]:
    """Yield what the measurements, and failing those the checker, make of wrong meanings and models."""

    def objection(changed: Proof) -> str:
        try:
            checker.check(changed)
        except ProofError as error:
            return str(error)
        return ""

    measurements = _satisfying(claim, laboratory)
    original = compare_meanings(proof, measurements)
    if original.mismatch:
        raise InputError(f"The proof of {claim.id} is not accepted: {original.mismatch} Repair it, or add --no-proofs.")
    for change, changed in wrong_assumptions(proof):
        check = compare_meanings(changed, measurements)
        is_untied = check.uncompared and not original.uncompared
        reason = check.mismatch or (
            f"No instance bears out {check.uncompared[0]}." if is_untied else objection(changed)
        )
        survival = "Neither the checker nor the measurements notice. Give the Measurement the proof's `objects`."
        yield MutantResult(
            claim.id, "meanings", change, "", Fate.KILLED if reason else Fate.SURVIVED, reason or survival
        )
    for change, changed in weaker_models(proof):
        reason = objection(changed)
        fate = Fate.KILLED if reason else Fate.WEAKER
        yield MutantResult(claim.id, "meanings", change, "", fate, reason or "The proof is still valid without it.")


def proof_mutants(proof: Proof, claim: Claim, checker: Checker) -> Iterator[MutantResult]:
    """Yield what the checker makes of each broken version of a proof, which is the claim's or a lemma's."""
    place = "" if proof.target is claim else f" of the lemma {proof.target.id}"
    for broken in broken_versions(proof):
        try:
            checker.check(broken.proof, only=broken.suspects)
        except ProofError as error:
            fate, reason = Fate.KILLED, str(error)
        else:
            fate = Fate.SURVIVED if broken.false else Fate.WEAKER
            reason = "The checker accepts it." if broken.false else "The proof is still valid without it."
        yield MutantResult(claim.id, "proof", broken.change + place, "", fate, reason)
