"""Handing a search's points to the trial, as exact instances. Only what passes through here counts for a verdict."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from ibverify.language import formula as f
from ibverify.language.evaluation import Outcome
from ibverify.language.exact import Exact, intervals
from ibverify.language.formula import Part
from ibverify.language.interpreter import NoValueError, TooLargeError
from ibverify.language.interval import UndefinedError
from ibverify.language.lemmas.arrays import is_estimated
from ibverify.numerics.arrays import Array
from ibverify.numerics.seeds import random_stream
from ibverify.verify.engine.coverage import sizes_in_words
from ibverify.verify.engine.experiment import Experiment
from ibverify.verify.engine.laboratory import Sample
from ibverify.verify.engine.trial import Trial, judge_sample
from ibverify.verify.lemmas import starts
from ibverify.verify.lemmas.instances import Instance, Sizes, in_words, instance_of
from ibverify.verify.lemmas.landscape import Landscape, Survey
from ibverify.verify.lemmas.measuring import LemmaValues
from ibverify.verify.lemmas.parameters import Parameters
from ibverify.verify.lemmas.roots import equations_of, solved

EXAMPLES = 100
MODERATE = 100
VIOLATION = -1e-13
"""A slack in floats below this is worth a look in exact arithmetic."""

_FEWER_EXAMPLES = 40  # Where each takes a solver or a large sample.
_FALSE_ALARMS = 6
_SMALL = 5
_CONFIRMATIONS = 4  # Of each kind, for each choice of sizes.


class Proposer:
    """Proposes instances of the trial's lemma. `confirmations` counts the exact looks at each landscape."""

    def __init__(self, trial: Trial, experiment: Experiment[Instance]) -> None:
        self.trial, self.experiment, self.claim = trial, experiment, trial.claim
        self.parameters = Parameters(self.claim)
        self.rng = random_stream(trial.laboratory.settings.seed, "lemma")
        self.is_estimated = is_estimated(self.claim)
        self.equations = equations_of(self.claim)
        self.confirmations = Counter[tuple[Landscape, bool]]()
        self._false_alarms = 0
        self._readings: dict[Sample, Exact] = {}

    def measured(self, instance: Instance) -> Sample:
        """Return the instance with its exact values, without judging it."""
        sample = self.trial.laboratory.measured(self.experiment, instance)
        if sample.measurement and isinstance(sample.measurement.values, LemmaValues):
            self._readings[sample] = sample.measurement.values.exact
        return sample

    def exact_work(self) -> int:
        """Return the operations of exact arithmetic that all instances have taken so far."""
        return sum(exact.work() for exact in self._readings.values())

    def on_equations(self, instance: Instance, equations: list[Part]) -> Instance:
        """Return the instance, moved exactly onto these equations if that can be done."""
        movable = [symbol for symbol in self.parameters.arrays if not symbol.generic]
        return solved(instance, self.parameters.variables, equations, movable) if equations else instance

    def _measured_at(self, landscape: Landscape, point: Array, more: dict[str, object]) -> Sample:
        return self.measured(self.on_equations(landscape.instance(point) | more, landscape.equations))

    def propose_typical(self, landscape: Landscape, point: Array, **more: object) -> Outcome | None:
        """Propose a point that stands for those around it, and rule out a pass if they all stay undecided.

        A region is excused if its numbers are large and floats overflow there, or saturate as exp(-x) and tanh(x) do.
        The search then never reached it.
        """
        outcome = self.propose(landscape, starts.rounded(point, 3), **more)
        if outcome is Outcome.EXCLUDED or (outcome is not Outcome.SATISFIED and not self.is_estimated):
            outcome = self.propose(landscape, point, **more)
        if outcome is Outcome.UNDECIDED and not self.is_estimated and not self.trial.shortfalls:
            survey, size = landscape.survey(point[None]), np.abs(point).max(initial=0)
            if survey.lowest():
                is_in_reach = abs(survey.height[0]) > 1e-9 or size <= _SMALL
            else:  # A small number may be the distance to a pole, as that of p from 1 is in b^(p / (p - 1)).
                is_near_pole = (np.abs(point) < 1 / _SMALL).any()
                is_in_reach = size <= (_SMALL if np.isfinite(survey.height[0]) else MODERATE) and not is_near_pole
            nearby = point + 1e-2 * (np.abs(point) + 1e-2) * self.rng.standard_normal((3, len(point)))
            if is_in_reach and all(self.propose(landscape, it, **more) is Outcome.UNDECIDED for it in nearby):
                self.trial.fall_short(
                    f"Around {in_words(landscape.instance(point), digits=3)} the statement stayed undecided. Its "
                    "terms may have no value there, be too large to compute, or be too close to tell apart."
                )
        return outcome

    def doubt_larger_sizes(self, reached: Sizes) -> None:
        """Rule out a pass, because the slack is on its way to 0 at the largest sizes that could be evaluated."""
        self.trial.fall_short(
            f"It holds as far as {sizes_in_words([reached])}, but the slack falls so steadily that it probably fails "
            "at larger sizes, which are out of reach."
        )

    def propose(self, landscape: Landscape, point: Array, **more: object) -> Outcome | None:
        """Have the trial judge the exact instance at a point, unless the point gives none. `more` is added to it."""
        with suppress(NoValueError, UndefinedError, TooLargeError):
            # There is no measurement of a value that lacks its type, as a singular matrix is not `pd`.
            if np.isfinite(point).all() and (sample := self._measured_at(landscape, point, more)).measurement:
                if landscape.is_generic.any() and self._is_exception(landscape, point, sample, more):
                    return None
                return self.trial.probe(sample).outcome
        return None

    def propose_at(self, sizes: Sizes) -> None:
        """Propose an instance without the help of a landscape. Its numbers are small integers where they may be."""
        with suppress(NoValueError, UndefinedError, TooLargeError):
            free = {}
            for symbol, owner in self.parameters.owners.items():
                dims = Exact(sizes).dims(symbol)
                drawn = self.rng.random(dims) if owner.generic else self.rng.integers(1, 4, dims)
                free[symbol] = intervals(drawn.tolist())
            self.trial.probe(self.measured(instance_of(sizes | self.parameters.values(Exact(sizes | free)))))

    def confirm_violations(self, landscape: Landscape, survey: Survey) -> None:
        """Propose the points of a survey that floats show to be violations, those with moderate numbers first."""
        rows = survey.lowest(-1e-3 if self.is_estimated else VIOLATION)
        magnitudes = np.abs(survey.points[rows])
        spread = np.abs(np.log10(magnitudes + (magnitudes == 0))).max(axis=1, initial=0)
        # Extreme numbers often mislead floats, so they have an allowance of their own and cannot use up the other.
        for place in np.argsort(np.maximum(spread, 3), kind="stable")[:_CONFIRMATIONS]:
            row, is_moderate = rows[place], bool(spread[place] <= 3)
            self.confirmations[landscape, is_moderate] += 1
            if self.confirmations[landscape, is_moderate] <= (2 * _CONFIRMATIONS if landscape.width <= 300 else 1):
                self._confirm(landscape, survey.points[row], is_clear=is_moderate and survey.height[row] < -1e-6)

    def gather(self, landscapes: Mapping[Landscape, Sequence[Survey]], **more: object) -> None:
        """Propose ordinary instances until enough are decided, and tell the trial if that fails.

        Each landscape comes with the surveys that were made of it, whose points serve where random ones do not.
        """
        usual = (_FEWER_EXAMPLES if self.is_estimated else EXAMPLES) * self.trial.effort
        wanted = self.trial.laboratory.settings.examples or usual
        wanted = wanted if self.parameters.owners else len(landscapes)
        before, most = len(self.trial.having(Outcome.SATISFIED)), 4 * max(wanted, 10)
        outcomes, satisfied_draws = Counter[Outcome | None](), 0
        for landscape, point, is_drawn in itertools.islice(self._ordinary(landscapes, most), most):
            outcome = self.propose_typical(landscape, point, **more)
            outcomes[outcome] += 1
            # Draws may all give the same few instances, as when the hypotheses fix every variable. They count anyway.
            satisfied_draws += is_drawn and outcome is Outcome.SATISFIED
            decided = max(len(self.trial.having(Outcome.SATISFIED)) - before, satisfied_draws // 2)
            if decided >= wanted and outcomes.total() >= len(landscapes):
                break
        if not outcomes:
            self.trial.fall_short(
                f"The search met the hypotheses nowhere. They may contradict each other.{self._advice()}"
            )
        elif max(decided, satisfied_draws) < wanted or outcomes[Outcome.UNDECIDED] > outcomes[Outcome.SATISFIED]:
            needed = max(wanted, outcomes[Outcome.UNDECIDED])
            self.trial.fall_short(
                f"Too few instances were decided: {decided}, where {needed} are needed. Of the others, "
                f"{outcomes[Outcome.EXCLUDED]} missed the hypotheses and {outcomes[Outcome.UNDECIDED]} were "
                f"undecided.{self._advice()}",
                self.trial.judged,
            )

    def _advice(self) -> str:
        has_equation = any(hypothesis.atoms(f.Equal) for hypothesis in self.claim.given)
        return (
            " If an equation cannot be met exactly, put it into a type, or solve it with `let`." if has_equation else ""
        )

    def _is_exception(self, landscape: Landscape, point: Array, sample: Sample, more: dict[str, object]) -> bool:
        """Return whether a sample fails only by a coincidence, which a statement "for almost all" values allows.

        That is so if a tiny random change to those values repairs it.
        """
        if (outcome := judge_sample(self.claim, sample).outcome) in (Outcome.SATISFIED, Outcome.EXCLUDED):
            return False
        nudged = self.on_equations(landscape.instance(point, self.rng) | more, landscape.equations)
        return judge_sample(self.claim, self.measured(nudged)).outcome is not outcome

    def _confirm(self, landscape: Landscape, point: Array, *, is_clear: bool) -> None:
        """Propose the shortest and the longest rounding of a point that still seem to violate the claim."""
        # Exact arithmetic is slow on many numbers, so after a few false alarms only robust violations get it.
        if self._false_alarms > _FALSE_ALARMS and landscape.width > 50 and not self._is_robust(landscape, point):
            return
        digits = (2, 3) if self.is_estimated else (1, 2, 3, 4, 6, 9, 12, 17)
        rounded = np.array([starts.rounded(point, each) for each in digits])
        rows = sorted(landscape.survey(rounded).lowest(0))
        outcomes = [self.propose(landscape, rounded[row]) for row in dict.fromkeys(rows[:1] + rows[-1:])]
        self._false_alarms += len(outcomes)
        is_open = is_clear and outcomes[-1:] == [Outcome.UNDECIDED] and not self.is_estimated
        if is_open and self._is_robust(landscape, point):
            reason = "It is probably false: floats show a violation, which ball arithmetic cannot confirm."
            self.trial.fall_short(reason)

    def _is_robust(self, landscape: Landscape, point: Array) -> bool:
        """Return whether a violation survives small changes. One that comes from a nearly singular matrix does not."""
        nearby = point + 1e-2 * (np.abs(point) + (point == 0)) * self.rng.standard_normal((8, len(point)))
        return len(landscape.survey(nearby).lowest(-1e-6)) >= 6

    def _ordinary(
        self, landscapes: Mapping[Landscape, Sequence[Survey]], total: int
    ) -> Iterator[tuple[Landscape, Array, bool]]:
        """Yield points that seem to meet the hypotheses from each landscape in turn, with whether they are random."""
        count = total // len(landscapes) + 1

        def points(landscape: Landscape) -> Iterator[tuple[Landscape, Array, bool]]:
            for _ in range(8 if self.is_estimated else 2):
                survey = landscape.survey(landscape.draw(count // 4 + 1 if self.is_estimated else 8 * count, self.rng))
                yield from ((landscape, point, True) for point in survey.points[survey.feasible])
            for known in landscapes[landscape]:
                yield from ((landscape, point, False) for point in known.points[known.lowest()])

        return (each for turn in itertools.zip_longest(*map(points, landscapes)) for each in turn if each)


def middle(landscapes: Iterable[Landscape]) -> Landscape:
    """Return the landscape whose sizes are nearest to 3, which are small and yet not trivial."""
    return min(landscapes, key=lambda landscape: sum(abs(size - 3.1) for size in landscape.sizes.values()))
