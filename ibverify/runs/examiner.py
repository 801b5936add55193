"""Does units of work, and joins their outcomes: a tested claim is proved if its proof and all that it uses are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from ibverify.deadline import OutOfTime, deadline
from ibverify.language.binders import ProofError
from ibverify.language.claim import Claim
from ibverify.ledger.index import proof_of
from ibverify.numerics.device import single_thread, use_device
from ibverify.proofs.checker import Checker
from ibverify.proofs.narrowing import further_assumptions
from ibverify.proofs.proof import Proof, Use
from ibverify.proofs.rules import TRUSTED
from ibverify.runs.config import as_configured, changes_text
from ibverify.runs.units import Outcome, ProofCheck, Unit
from ibverify.verify.engine.laboratory import Laboratory
from ibverify.verify.engine.results import ClaimResult, Verdict
from ibverify.verify.engine.settings import Settings
from ibverify.verify.engine.strategies import Experiments
from ibverify.verify.engine.verdicts import examine, with_proof
from ibverify.verify.experiments import experiments_for

ExperimentsOf: TypeAlias = Callable[[Claim], Experiments]


class Examiner:
    """Does units here, sharing their measurements and lemmas. Each has one thread, so as to round alike anywhere."""

    def __init__(self, settings: Settings, experiments_of: ExperimentsOf = experiments_for) -> None:
        self.settings, self.experiments_of = settings, experiments_of
        self._laboratory, self._checker = Laboratory(settings), Checker()

    def perform(self, unit: Unit) -> Outcome:
        """Do a unit, and return its outcome."""
        return self._proof(unit.claim) if unit.is_proof else self._numerics(unit.claim)

    def _numerics(self, claim: Claim) -> ClaimResult:
        changes = self.settings.claims.get(claim.id, {})
        experiments = as_configured(claim, self.experiments_of(claim), self.settings)
        with use_device(self.settings.device), single_thread():
            result = examine(claim, experiments, self._laboratory)
        return replace(result, remarks=(changes_text(changes), *result.remarks)) if changes else result

    def _proof(self, claim: Claim) -> ProofCheck:
        proof = proof_of(claim)
        assert proof is not None
        try:
            with deadline(self.settings.seconds_per_claim):
                theorem, assumes = self._checker.check(proof), tuple(further_assumptions(proof))
        except OutOfTime:
            return ProofCheck(f"its check timed out after {self.settings.seconds_per_claim:g} s. Raise --timeout.")
        except Exception as error:
            return ProofCheck(str(error) if isinstance(error, ProofError) else f"its check broke off with {error!r}.")
        used = {*claim.uses, *(each.target for each in theorem.proofs if isinstance(each.target, Claim))}
        rules = tuple(rule.name for rule in TRUSTED if rule in theorem.rules)
        return ProofCheck("", rules, tuple(sorted(used, key=lambda each: each.id)), assumes)


def premises(claim: Claim, outcomes: Mapping[Unit, Outcome]) -> tuple[Claim, ...]:
    """Return the claims that must be proved before this one can be, if its tests and its own proof have passed."""
    tested, check = outcomes[Unit(claim)], outcomes.get(Unit(claim, is_proof=True))
    passed = isinstance(tested, ClaimResult) and tested.verdict is Verdict.TESTED
    return check.uses if passed and isinstance(check, ProofCheck) else ()


def possible_premises(claims: Sequence[Claim]) -> set[Claim]:
    """Return these claims with all that their proofs rest on, as far as can be seen without checking anything."""
    found, seen = list(claims), set[Proof]()
    for claim in found:
        proofs = [proof] if (proof := proof_of(claim)) else []
        cited = list(claim.uses) if proofs else []
        for each in proofs:
            reasons = (*(reason for step in each.steps for reason in step.reasons), *each.closing)
            new = {reason.proof for reason in reasons if isinstance(reason, Use)} - seen
            seen |= new
            proofs += new
            cited += (used.target for used in new if isinstance(used.target, Claim))
        found += (used for used in dict.fromkeys(cited) if used not in found)
    return set(found)


def final_result(claim: Claim, outcomes: Mapping[Unit, Outcome], within: frozenset[Claim] = frozenset()) -> ClaimResult:
    """Return a claim's verdict from its tests, its proof, and the verdicts of the claims that the proof uses.

    `within` are the claims that are waiting for this one, so that a circle of proofs proves nothing.
    """
    tested, check = outcomes[Unit(claim)], outcomes.get(Unit(claim, is_proof=True))
    assert isinstance(tested, ClaimResult)
    if not isinstance(check, ProofCheck) or claim in within:
        return tested
    verdicts = {used.id: final_result(used, outcomes, within | {claim}).verdict for used in premises(claim, outcomes)}
    unproved = [name for name, verdict in verdicts.items() if verdict is not Verdict.PROVED]
    return with_proof(tested, check.objection, check.rules, unproved, check.assumes)
