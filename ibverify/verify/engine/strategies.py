"""The ways of looking for a counterexample that any experiment allows: fixed cases, special points, draws and a walk.

A strategy only proposes instances. The trial judges them, and `verdicts` alone turns that into a verdict.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, TypeAlias

from ibverify.language.claim import Claim, Kind
from ibverify.language.evaluation import Outcome
from ibverify.language.formula import conjuncts
from ibverify.numerics.seeds import random_stream
from ibverify.verify.engine.coverage import gather
from ibverify.verify.engine.draws import Choices, PinnedDraw
from ibverify.verify.engine.experiment import Experiment
from ibverify.verify.engine.laboratory import Sample
from ibverify.verify.engine.moves import minimise_slack, simpler_choices
from ibverify.verify.engine.trial import Trial

Experiments: TypeAlias = Sequence[Experiment[Any]]
Candidate: TypeAlias = Callable[[], Sample | None]
"""Builds and measures an instance when it is called, or returns None if there turns out to be none."""

_DRAWS_PER_EXAMPLE = 10
_LEAST_DRAWS = 100
_LEAST_SPECIAL = 12
_PINNED_DRAWS = 60


class Strategy(ABC):
    """One way of looking for a counterexample."""

    @abstractmethod
    def search(self, trial: Trial) -> None:
        """Propose instances to the trial, and tell it if too few of them were decided."""

    def review(self, trial: Trial) -> None:  # noqa: B027
        """Do the checks that are only worth making of a claim that no search has refuted."""

    def simpler(self, trial: Trial, violation: Sample) -> Sequence[Candidate]:
        """Return instances for the shrinker to try, each simpler than a counterexample that this strategy found."""
        edits = simpler_choices(violation.choices or {})
        return [partial(trial.laboratory.replayed, violation.experiment, choices) for choices in edits]


@dataclass(frozen=True, eq=False)
class SearchedExperiment(Experiment[Any]):
    """An experiment without a generator, whose instances come from a strategy of its own."""

    strategy: Strategy


@dataclass(frozen=True)
class FixedCases(Strategy):
    """Judges every fixed case, even after one has refuted the claim, since a later one may do so more rigorously."""

    experiments: Experiments

    def search(self, trial: Trial) -> None:
        for experiment in self.experiments:
            cases = list(trial.laboratory.cases(experiment))
            undecided = [sample for sample in cases if trial.judge(sample).outcome is Outcome.UNDECIDED]
            if undecided:
                trial.fall_short(f"{len(undecided)} of {len(cases)} fixed cases stayed undecided.", undecided)


@dataclass(frozen=True)
class SpecialPoints(Strategy):
    """Tries 0 and the ends of each range, which random draws seldom or never hit."""

    experiment: Experiment[Any]

    def search(self, trial: Trial) -> None:
        count = max(self.experiment.examples * trial.effort // 4, _LEAST_SPECIAL)
        for sample in islice(trial.laboratory.special(self.experiment), count):
            trial.probe(sample)


@dataclass(frozen=True)
class RandomDraws(Strategy):
    """Draws from a generator until enough distinct instances have met the hypotheses and satisfied the claim."""

    experiment: Experiment[Any]

    def search(self, trial: Trial) -> None:
        wanted = _wanted(trial, self.experiment)
        outcomes = islice(self._outcomes(trial), max(_DRAWS_PER_EXAMPLE * wanted, _LEAST_DRAWS))
        shortfall = gather(outcomes, wanted, most_undecided=2 * wanted + 10)
        if shortfall:
            trial.fall_short(f"{self.experiment.name}: {shortfall}", trial.judged)

    def _outcomes(self, trial: Trial) -> Iterator[Outcome | None]:
        seen: set[Sample] = set()
        for sample in trial.laboratory.draws(self.experiment):
            yield None if sample in seen else trial.probe(sample).outcome
            seen.add(sample)


@dataclass(frozen=True)
class PinnedDraws(Strategy):
    """Judges those of some Gaussian instances in which the generator draws the sizes that `pins` gives by name."""

    experiment: Experiment[Any]
    pins: Mapping[str, int]

    def search(self, trial: Trial) -> None:
        assert self.experiment.generate is not None
        for index in range(_PINNED_DRAWS):
            rng = random_stream(trial.laboratory.settings.seed, "tightness", self.experiment.name, index)
            draw = PinnedDraw(rng, self.pins)
            instance = self.experiment.generate(draw)
            if all(name in draw.choices and draw.choices[name].values == size for name, size in self.pins.items()):
                trial.judge(trial.laboratory.measured(self.experiment, instance, draw.choices))


@dataclass(frozen=True)
class Walk(Strategy):
    """Walks without gradients from the instances of least slack toward a violation of each inequality.

    Each walk may measure `budget` instances. For each of the `polishing` reaches, one more starts from the best
    instance so far. An inequality whose slack is down to `enough` is left alone.
    """

    experiment: Experiment[Any]
    budget: int
    polishing: tuple[float, ...] = ()
    enough: float = -1.0

    def search(self, trial: Trial) -> None:
        for part in range(len(conjuncts(trial.claim.states))):
            slacks = self._slacks(trial, part, Outcome.SATISFIED)
            # A tie, such as kernels of size 1 give, is usually exact and leads nowhere.
            for start in [sample for sample in slacks if slacks[sample] > trial.claim.resolution][: trial.effort]:
                self._walk(trial, part, start, 1.0)
            for reach in self.polishing:
                for start in islice(self._slacks(trial, part, *Outcome), 1):
                    self._walk(trial, part, start, reach)

    def _slacks(self, trial: Trial, part: int, *outcomes: Outcome) -> dict[Sample, float]:
        return trial.by_slack(
            part, (s for s in trial.having(*outcomes) if s.experiment is self.experiment and s.choices)
        )

    def _walk(self, trial: Trial, part: int, start: Sample, reach: float) -> None:
        def slack_of(choices: Choices) -> float | None:
            judgement = trial.probe(trial.laboratory.replayed(self.experiment, choices))
            return judgement.slacks[part] if judgement.slacks else None

        if min(self._slacks(trial, part, *Outcome).values()) > self.enough:
            minimise_slack(start.choices or {}, slack_of, self.budget, reach=reach, enough=self.enough)


@dataclass(frozen=True)
class FirstWitness(Strategy):
    """Goes through the fixed cases and then the draws, until one is a witness of an existence claim."""

    experiments: Experiments

    def search(self, trial: Trial) -> None:
        cases = chain.from_iterable(map(trial.laboratory.cases, self.experiments))
        draws = (islice(trial.laboratory.draws(it), _wanted(trial, it)) for it in self.experiments if it.generate)
        if not any(trial.judge(sample).outcome is Outcome.SATISFIED for sample in chain(cases, *draws)):
            trial.fall_short("No certified witness was found.", trial.judged)


def strategies_for(claim: Claim, experiments: Experiments, *, walk: bool = True) -> list[Strategy]:
    """Return the strategies that examine this claim on these experiments, in the order in which they run."""
    if claim.kind is Kind.EXISTENCE:
        return [FirstWitness(experiments)]
    generated = [experiment for experiment in experiments if experiment.generate]
    return [
        FixedCases(experiments),
        # The false-alarm rate of a statistical claim is worked out for its random draws alone.
        *map(SpecialPoints, generated if claim.kind is Kind.UNIVERSAL else ()),
        *map(RandomDraws, generated),
        *(Walk(experiment, experiment.search) for experiment in generated if walk and experiment.search),
        *(experiment.strategy for experiment in experiments if isinstance(experiment, SearchedExperiment)),
    ]


def _wanted(trial: Trial, experiment: Experiment[Any]) -> int:
    """Return how many instances of this experiment must be decided."""
    settings = trial.laboratory.settings
    own = settings.claims.get(trial.claim.id, {}).get("examples")
    return own or settings.examples or experiment.examples * trial.effort
