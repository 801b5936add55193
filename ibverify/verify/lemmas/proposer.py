"""Handing a search's points to the trial, as exact instances. Only what passes through here counts for a verdict."""

import heapq
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from operator import itemgetter

import numpy as np

from ibverify.language import formula as f
from ibverify.language.evaluation import Outcome
from ibverify.language.exact import Exact
from ibverify.language.formula import Formula
from ibverify.language.interpreter import EVALUATION_ERRORS
from ibverify.language.variables import is_estimated
from ibverify.numerics.arrays import Array
from ibverify.numerics.seeds import random_stream
from ibverify.verify.engine.coverage import gather, is_heading_for_failure, sizes_in_words
from ibverify.verify.engine.experiment import Experiment
from ibverify.verify.engine.laboratory import Sample
from ibverify.verify.engine.trial import Trial, judge_sample
from ibverify.verify.lemmas import starts
from ibverify.verify.lemmas.first_instances import small_instance
from ibverify.verify.lemmas.instances import Instance, Sizes, in_words
from ibverify.verify.lemmas.landscape import Landscape, Survey
from ibverify.verify.lemmas.measuring import LemmaValues
from ibverify.verify.lemmas.parameters import Parameters
from ibverify.verify.lemmas.roots import equations_of, solved
from ibverify.verify.lemmas.sizes import SizeSpace

EXAMPLES = 100
MODERATE = 100

_FEWER_EXAMPLES = 40  # Where each takes a solver or a large sample.
_SMALL = 5


class Proposer:
    """Proposes instances of the trial's lemma, and holds what all parts of its search share.

    `false_alarms` counts the seeming violations that exact arithmetic did not confirm, and `unknown_looks` the sizes at
    which it was asked about points that floats could not evaluate.
    """

    def __init__(self, trial: Trial, experiment: Experiment[Instance]) -> None:
        self.trial, self.experiment, self.claim = trial, experiment, trial.claim
        self.parameters = Parameters(self.claim)
        self.rng = random_stream(trial.laboratory.settings.seed, "lemma")
        self.is_estimated = is_estimated(self.claim)
        self.equations = equations_of(self.claim)
        self.space = SizeSpace(self.parameters)
        self.false_alarms = self.unknown_looks = 0
        self._readings: dict[Sample, Exact] = {}

    def first_sizes(self, most: int) -> list[Sizes]:
        """Return some small sizes that meet the hypotheses, and rule out a pass if there are none."""
        first = self.space.first(self.rng, most)
        if not first:
            self.trial.fall_short("No sizes within reach meet the hypotheses.")
        return first

    def measured(self, instance: Instance) -> Sample:
        """Return the instance with its exact values, without judging it."""
        sample = self.trial.laboratory.measured(self.experiment, instance)
        if sample.measurement and isinstance(sample.measurement.values, LemmaValues):
            self._readings[sample] = sample.measurement.values.exact
        return sample

    def exact_work(self) -> int:
        """Return the operations of exact arithmetic that all instances have taken so far."""
        return sum(exact.work() for exact in self._readings.values())

    def on_equations(self, instance: Instance, equations: list[Formula]) -> Instance:
        """Return the instance, moved exactly onto these equations if that can be done."""
        movable = [symbol for symbol in self.parameters.arrays if not symbol.generic]
        return solved(instance, self.parameters.variables, equations, movable) if equations else instance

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

    def doubt_larger_sizes(self, slacks: dict[int, float], reached: Sizes) -> None:
        """Rule out a pass if the slacks, by size, are on their way below 0 beyond the sizes that were reached."""
        if is_heading_for_failure(slacks) and self.space.goes_beyond(reached):
            self.trial.fall_short(
                f"It holds as far as {sizes_in_words([reached])}, but the slack falls so steadily that it probably "
                "fails at larger sizes, which are out of reach."
            )

    def propose(self, landscape: Landscape, point: Array, **more: object) -> Outcome | None:
        """Have the trial judge the exact instance at a point, unless the point gives none. `more` is added to it."""
        if not np.isfinite(point).all():
            return None
        with suppress(*EVALUATION_ERRORS):
            sample = self.measured(self.on_equations(landscape.instance(point) | more, landscape.equations))
            # There is no measurement of a value that lacks its type, as a singular matrix is not `pd`.
            if sample.measurement and not self._is_exception(landscape, point, sample, more):
                return self.trial.probe(sample).outcome
        return None

    def propose_at(self, sizes: Sizes) -> None:
        """Propose an instance without the help of a landscape."""
        with suppress(*EVALUATION_ERRORS):
            self.trial.probe(self.measured(small_instance(self.parameters, sizes, self.rng)[0]))

    def gather(self, landscapes: Mapping[Landscape, Sequence[Survey]], **more: object) -> None:
        """Propose ordinary instances until enough are decided, and tell the trial if that fails.

        Each landscape comes with the surveys that were made of it, whose points serve where random ones do not.
        """
        usual = (_FEWER_EXAMPLES if self.is_estimated else EXAMPLES) * self.trial.effort
        wanted = self.trial.laboratory.settings.examples or usual
        wanted = max(wanted, len(landscapes)) if self.parameters.owners else len(landscapes)
        most = 4 * max(wanted, 10)
        outcomes = itertools.islice(self._ordinary(landscapes, most, more), most)
        shortfall = gather(outcomes, wanted, most_undecided=wanted)
        if shortfall and any(hypothesis.atoms(f.Equal) for hypothesis in self.claim.given):
            shortfall += " If an equation cannot be met exactly, put it into a type, or solve it with `let`."
        if shortfall:
            self.trial.fall_short(shortfall, self.trial.judged)

    def _is_exception(self, landscape: Landscape, point: Array, sample: Sample, more: dict[str, object]) -> bool:
        """Return whether a sample fails only by a coincidence, which a statement "for almost all" values allows.

        That is so if a tiny random change to those values repairs it.
        """
        if not landscape.is_generic.any():
            return False
        outcome = judge_sample(self.claim, sample).outcome
        if outcome in (Outcome.SATISFIED, Outcome.EXCLUDED):
            return False
        nudged = self.on_equations(landscape.instance(point, self.rng) | more, landscape.equations)
        return judge_sample(self.claim, self.measured(nudged)).outcome is not outcome

    def _ordinary(
        self, landscapes: Mapping[Landscape, Sequence[Survey]], total: int, more: dict[str, object]
    ) -> Iterator[Outcome | None]:
        """Yield the outcomes of points that seem to meet the hypotheses, from the landscapes in turn.

        Exact arithmetic takes longer on more numbers, so after its first turn a landscape waits in proportion to them.
        Random points may all give the same few instances, as when the hypotheses fix every variable, and count anyway.
        """
        count = total // len(landscapes) + 1

        def points(landscape: Landscape) -> Iterator[tuple[Array, bool]]:
            for _ in range(8 if self.is_estimated else 2):
                survey = landscape.survey(landscape.draw(count // 4 + 1 if self.is_estimated else 8 * count, self.rng))
                yield from ((point, True) for point in survey.points[survey.feasible])
            for known in landscapes[landscape]:
                yield from ((point, False) for point in known.points[known.lowest()])

        def turns(landscape: Landscape) -> Iterator[tuple[int, Landscape, Array, bool]]:
            return ((turn * max(landscape.width, 20), landscape, *it) for turn, it in enumerate(points(landscape)))

        for _, landscape, point, is_random in heapq.merge(*map(turns, landscapes), key=itemgetter(0)):
            known = len(self.trial.judged)
            outcome = self.propose_typical(landscape, point, **more)
            is_repeat = outcome is Outcome.SATISFIED and len(self.trial.judged) == known
            yield None if is_repeat and not is_random else outcome
