"""The record of one claim's examination: every instance that a search proposed, and what it says of the claim."""

import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ibverify.errors import DisagreementError
from ibverify.language.claim import Claim, Kind
from ibverify.language.evaluation import Computed, Judgement, Outcome, has_undefined_hypothesis, judge, undefined_term
from ibverify.language.formula import Formula, Node, conjuncts
from ibverify.language.notation import as_text
from ibverify.language.variables import is_estimated
from ibverify.output.figure import Figure
from ibverify.verify.engine.instances import encode
from ibverify.verify.engine.laboratory import Laboratory, Sample
from ibverify.verify.engine.results import Tightest


class Violated(BaseException):
    """Ends a search as soon as it has a counterexample. It is no error."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample


def judge_sample(claim: Claim, sample: Sample) -> Judgement:
    """Return what one measured instance says of the claim.

    For an existence claim, an instance that fails is merely no witness, and neither is one with estimated error bars.
    """
    if sample.measurement is None:
        return Judgement(Outcome.UNDECIDED)
    judgement = judge(claim, sample.measurement.values)
    is_open_lemma = judgement.outcome is Outcome.UNDECIDED and isinstance(sample.measurement.values, Computed)
    if is_open_lemma and has_undefined_hypothesis(claim, sample.measurement.values):
        return Judgement(Outcome.EXCLUDED)
    if claim.kind is Kind.EXISTENCE:
        is_certain = sample.measurement.certified and not is_estimated(claim)
        return judgement if is_certain and judgement.outcome is Outcome.SATISFIED else Judgement(Outcome.UNDECIDED)
    return judgement


def recheck(sample: Sample, *, violated: bool) -> None:
    """Have the reference evaluator read a lemma's instance too. If it disagrees, raise `DisagreementError`."""
    if sample.measurement and isinstance(sample.measurement.values, Computed):
        sample.measurement.values.recheck(violated=violated)


@dataclass
class Finding:
    """What a search concludes from its instances together, where no single one could refute the claim.

    `numbers` are what it measured, and `summary` says that in a few words. `failure` says why the claim seems false.
    """

    numbers: dict[str, object]
    summary: str = ""
    failure: str = ""


@dataclass
class Trial:
    """What is known so far about one claim. Searches add to it, and `verdicts` reads the verdict from it.

    `effort` multiplies the amount of searching. `shortfalls` are the reasons why finding no counterexample would mean
    too little, and `remarks` are for the reader alone. `cut_short` says that a crash or a time-out ended the search.
    A search that judges a trend over its instances, such as the growth of a constant, leaves a `finding`.
    """

    claim: Claim
    laboratory: Laboratory
    effort: int
    judged: dict[Sample, Judgement] = field(default_factory=dict)
    shortfalls: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    cut_short: bool = False
    finding: Finding | None = None
    figures: list[Figure] = field(default_factory=list)

    def judge(self, sample: Sample) -> Judgement:
        """Record what this instance says of the claim, and return that. An alarm ends the search by an error."""
        if sample.is_alarm:
            raise DisagreementError(f"{sample.failure} The instance was {reprlib.repr(encode(sample.instance))}.")
        if sample not in self.judged:
            self.judged[sample] = judge_sample(self.claim, sample)
        return self.judged[sample]

    def probe(self, sample: Sample) -> Judgement:
        """Judge the instance, and raise `Violated` if it is a counterexample."""
        judgement = self.judge(sample)
        if judgement.outcome is Outcome.VIOLATED:
            raise Violated(sample)
        return judgement

    def where_undefined(self) -> Iterator[tuple[Node, Sample]]:
        """Yield each instance that meets the hypotheses and leaves a term of the statement without a value."""
        for sample in self.having(Outcome.UNDECIDED) if self.claim.kind is not Kind.EXISTENCE else ():
            term = undefined_term(self.claim, sample.measurement.values) if sample.measurement else None
            if term is not None:
                yield term, sample

    def fall_short(self, reason: str, samples: Iterable[Sample] = ()) -> None:
        """Rule out a pass for this reason, to which the commonest failure to measure these samples is added."""
        failures = Counter(sample.failure for sample in samples if sample.failure)
        self.shortfalls.append(" ".join([reason, *(text for text, _ in failures.most_common(1))]))

    def having(self, *outcomes: Outcome) -> list[Sample]:
        """Return the instances with these outcomes, in the order of the outcomes."""
        return [sample for outcome in outcomes for sample, found in self.judged.items() if found.outcome is outcome]

    def by_slack(self, part: int, samples: Iterable[Sample]) -> dict[Sample, float]:
        """Return the slack of each of the samples in this part of the statement, the least first."""
        slacks = ((s, slack) for s in samples for slack in self.judged[s].slacks[part : part + 1] if slack is not None)
        return dict(sorted(slacks, key=lambda pair: pair[1]))

    def nearest(self, *also: Outcome) -> Iterator[tuple[Formula, Sample, float]]:
        """Yield each inequality with the decided instance of least slack. `also` admits other outcomes."""
        samples = self.having(Outcome.VIOLATED, Outcome.SATISFIED, *also)
        for place, part in enumerate(conjuncts(self.claim.states)):
            slacks = self.by_slack(place, samples)
            if slacks:
                yield part, *next(iter(slacks.items()))

    def tightest(self, *also: Outcome) -> list[Tightest]:
        """Return the same as `nearest`, in the form that results hold."""
        return [Tightest(as_text(part), slack, encode(each.instance)) for part, each, slack in self.nearest(*also)]
