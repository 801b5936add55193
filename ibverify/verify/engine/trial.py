"""The engine: from a claim and its experiments to a verdict. Nothing here knows what is expected."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from ibverify.errors import UnavailableError
from ibverify.theory.claim import Claim, Kind
from ibverify.theory.evaluation import Judgement, Outcome, judge
from ibverify.theory.formula import Formula, conjuncts
from ibverify.theory.notation import as_text
from ibverify.verify.engine.counterexample import Counterexample, Rigour, counterexample_from, rigour_of
from ibverify.verify.engine.deadline import OutOfTime, deadline
from ibverify.verify.engine.draws import Choices
from ibverify.verify.engine.experiment import Experiment
from ibverify.verify.engine.instances import encode
from ibverify.verify.engine.laboratory import Laboratory, Sample
from ibverify.verify.engine.results import ClaimResult, Tightest, Verdict
from ibverify.verify.engine.search import minimise_slack, shrink
from ibverify.verify.engine.sides import measured_sides

_DRAWS_PER_EXAMPLE = 10
_LEAST_DRAWS = 100


class _Violated(Exception):
    """Ends a search as soon as it has what it was looking for."""


def judge_sample(claim: Claim, sample: Sample) -> Judgement:
    """An instance that fails an existence claim is merely no witness, and an estimate is none either."""
    if sample.measurement is None:
        return Judgement(Outcome.UNDECIDED)
    judgement = judge(claim, sample.measurement.values)
    if claim.kind is Kind.EXISTENCE and not (sample.measurement.certified and judgement.outcome is Outcome.SATISFIED):
        return Judgement(Outcome.UNDECIDED)
    return judgement


@dataclass
class Trial:
    """One claim against its experiments: fixed cases, then random draws, then a search for least slack."""

    claim: Claim
    laboratory: Laboratory
    effort: int
    judged: dict[Sample, Judgement] = field(default_factory=dict)
    shortfalls: list[str] = field(default_factory=list)
    cut_short: bool = False

    def run(self, experiments: Sequence[Experiment[Any]], *, steer: bool = True) -> None:
        """Stops at the first violation, but only after every fixed case."""
        if self.claim.kind is Kind.EXISTENCE:
            self._seek_witness(experiments)
            return
        generated = [experiment for experiment in experiments if experiment.generate]
        for experiment in experiments:
            cases = list(self.laboratory.cases(experiment))
            open_cases = [sample for sample in cases if self.judge(sample).outcome is Outcome.UNDECIDED]
            if open_cases:
                self._fall_short(f"{len(open_cases)} of {len(cases)} fixed cases stayed undecided", open_cases)
        if self.having(Outcome.VIOLATED):
            return
        with suppress(_Violated):
            for experiment in generated:
                self._draw(experiment)
            for experiment in generated if steer else ():
                self._steer(experiment)

    def having(self, outcome: Outcome) -> list[Sample]:
        return [sample for sample, judgement in self.judged.items() if judgement.outcome is outcome]

    def tightest(self, *also: Outcome) -> list[Tightest]:
        """For each inequality, the decided instance of least slack. `also` admits other outcomes."""
        return [Tightest(as_text(part), slack, encode(each.instance)) for part, slack, each in self.nearest(*also)]

    def decided(self, *also: Outcome) -> list[Sample]:
        return [sample for outcome in (Outcome.VIOLATED, Outcome.SATISFIED, *also) for sample in self.having(outcome)]

    def nearest(self, *also: Outcome) -> Iterator[tuple[Formula, float, Sample]]:
        samples = self.decided(*also)
        for place, part in enumerate(conjuncts(self.claim.states)):
            slacks = {
                s: slack for s in samples for slack in self.judged[s].slacks[place : place + 1] if slack is not None
            }
            if slacks:
                sample = min(slacks, key=slacks.__getitem__)
                yield part, slacks[sample], sample

    def best_violation(self) -> Sample:
        """The most rigorous one; among equals, the first."""
        ranks = list(Rigour)
        return min(self.having(Outcome.VIOLATED), key=lambda sample: ranks.index(rigour_of(self.claim, sample)))

    def shrunk(self, violation: Sample) -> Sample:
        if violation.choices is None:
            return violation

        def violating(choices: Choices) -> Choices | None:
            sample = self.laboratory.replayed(violation.experiment, choices)
            if judge_sample(self.claim, sample).outcome is not Outcome.VIOLATED:
                return None
            return {name: choices.get(name, choice) for name, choice in (sample.choices or {}).items()}

        return self.laboratory.replayed(violation.experiment, shrink(violation.choices, violating))

    def judge(self, sample: Sample) -> Judgement:
        if sample not in self.judged:
            self.judged[sample] = judge_sample(self.claim, sample)
        return self.judged[sample]

    def _probe(self, sample: Sample) -> Judgement:
        judgement = self.judge(sample)
        if judgement.outcome is Outcome.VIOLATED:
            raise _Violated
        return judgement

    def _seek_witness(self, experiments: Sequence[Experiment[Any]]) -> None:
        cases = chain.from_iterable(map(self.laboratory.cases, experiments))
        draws = (islice(self.laboratory.draws(each), self._wanted(each)) for each in experiments if each.generate)
        if not any(self.judge(sample).outcome is Outcome.SATISFIED for sample in chain(cases, *draws)):
            self._fall_short("No certified witness was found", list(self.judged))

    def _wanted(self, experiment: Experiment[Any]) -> int:
        settings = self.laboratory.settings
        own = settings.claims.get(self.claim.id, {}).get("examples")
        return own or settings.examples or experiment.examples * self.effort

    def _draw(self, experiment: Experiment[Any]) -> None:
        wanted = self._wanted(experiment)
        seen: dict[Sample, Outcome] = {}
        tally: Counter[Outcome] = Counter()
        limit = max(_DRAWS_PER_EXAMPLE * wanted, _LEAST_DRAWS)
        for sample in islice(self.laboratory.draws(experiment), limit):
            if sample not in seen:
                seen[sample] = self._probe(sample).outcome
                tally[seen[sample]] += 1
            if tally[Outcome.SATISFIED] >= wanted:
                return
        self._fall_short(
            f"{experiment.name} gave {tally[Outcome.SATISFIED]} of the {wanted} instances needed in {limit} draws: "
            f"{tally[Outcome.EXCLUDED]} did not meet the hypotheses, {tally[Outcome.UNDECIDED]} were undecided "
            f"and {limit - len(seen)} were repeats",
            list(seen),
        )

    def _steer(self, experiment: Experiment[Any]) -> None:
        for part in range(len(conjuncts(self.claim.states))):
            # A tie, such as kernels of size 1 give, is usually exact and leads nowhere.
            slacks = {
                sample: slack
                for sample in self.having(Outcome.SATISFIED)
                if sample.experiment is experiment and sample.choices
                if (slack := self.judged[sample].slacks[part]) is not None and slack > self.claim.resolution
            }

            def slack_of(choices: Choices, part: int = part) -> float | None:
                judgement = self._probe(self.laboratory.replayed(experiment, choices))
                return judgement.slacks[part] if judgement.slacks else None

            for start in sorted(slacks, key=slacks.__getitem__)[: self.effort]:
                if experiment.search:
                    minimise_slack(start.choices or {}, slack_of, experiment.search)

    def _fall_short(self, reason: str, samples: Sequence[Sample]) -> None:
        failures = Counter(sample.failure for sample in samples if sample.failure)
        self.shortfalls.append(f"{reason}." + "".join(f" {text}" for text, _ in failures.most_common(1)))


def examine(claim: Claim, experiments: Sequence[Experiment[Any]], laboratory: Laboratory) -> ClaimResult:
    """Never raises: a crash or a time-out is an `inconclusive` result, unless a violation came first."""
    trial = Trial(claim, laboratory, laboratory.settings.effort)
    seconds = laboratory.settings.seconds_per_claim
    violation: Sample | None = None
    unavailable = ""
    try:
        with deadline(seconds) as laboratory.poll:
            trial.run(experiments)
            if trial.having(Outcome.VIOLATED):
                violation = trial.shrunk(trial.best_violation())
    except OutOfTime:
        trial.cut_short = True
        trial.shortfalls.append(f"Timed out after {seconds:g} s. Raise --timeout, or lower --examples.")
    except UnavailableError as error:
        unavailable = str(error)
    except (Exception, SystemExit) as error:
        trial.cut_short = True
        trial.shortfalls.append(f"The check crashed with {type(error).__name__}: {error}")
    if violation is None and trial.having(Outcome.VIOLATED):
        violation = trial.best_violation()
    return _result(trial, violation, unavailable)


def _result(trial: Trial, violation: Sample | None, unavailable: str) -> ClaimResult:
    claim, satisfied = trial.claim, len(trial.having(Outcome.SATISFIED))
    counterexample: Counterexample | None = None
    detail, remarks = "", []
    if violation and claim.kind is Kind.TREND:
        missed = counterexample_from(claim, violation, judge_sample(claim, violation).failed)
        verdict, evidence = Verdict.NOT_REPRODUCED, "trend missed"
        detail = f"Under our settings this did not show: {missed.violated}."
    elif violation:
        counterexample = counterexample_from(claim, violation, judge_sample(claim, violation).failed)
        verdict, evidence = Verdict.REFUTED, counterexample.rigour.value
    elif unavailable:
        verdict, evidence, detail = Verdict.SKIPPED, "not run", unavailable
    elif trial.shortfalls or not satisfied:
        verdict, evidence = Verdict.INCONCLUSIVE, "too little"
        detail = " ".join(trial.shortfalls) or "No instance met the hypotheses."
    elif claim.kind is Kind.EXISTENCE:
        witness = counterexample_from(claim, trial.having(Outcome.SATISFIED)[0], claim.states)
        verdict, evidence = Verdict.TESTED, f"{witness.rigour.value} witness"
        remarks = [f"{heading.strip().capitalize()}: {text}" for heading, text in witness.rows()[:2]]
    elif claim.kind is Kind.STATISTICAL:
        verdict, evidence = Verdict.TESTED, f"sampled at {claim.false_alarm:.0e}"
    else:
        verdict = Verdict.TESTED
        evidence = "trend shown" if claim.kind is Kind.TREND else f"{satisfied} instance{'s' * (satisfied > 1)}"
    cases = [sample.measurement for sample in trial.judged if sample.measurement and sample.choices is None]
    shown = dict.fromkeys(filter(None, (violation, *(found[2] for found in trial.nearest()), *trial.decided())))
    return ClaimResult(
        claim=claim,
        verdict=verdict,
        evidence=evidence,
        instances=satisfied + len(trial.having(Outcome.VIOLATED)),
        undecided=len(trial.having(Outcome.UNDECIDED)),
        tightest=tuple(trial.tightest()),
        counterexample=counterexample,
        detail=detail,
        remarks=(*remarks, *(remark for case in cases for remark in case.remarks)),
        figures=tuple(figure for case in cases for figure in case.figures),
        sides=measured_sides(claim, [sample.measurement.values for sample in shown if sample.measurement]),
        cut_short=trial.cut_short,
    )
