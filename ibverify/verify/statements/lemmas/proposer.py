"""Handing a search's points to the trial, as exact instances. Only what passes through here counts for a verdict."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from ibverify.numerics.arrays import Array
from ibverify.numerics.seeds import random_stream
from ibverify.theory import formula as f
from ibverify.theory.evaluation import Evaluation, Outcome, Truth
from ibverify.theory.interval import UndefinedError
from ibverify.theory.lemmas.arrays import is_estimated
from ibverify.theory.lemmas.variables import free_symbols
from ibverify.theory.notation import as_text
from ibverify.verify.engine.experiment import Experiment
from ibverify.verify.engine.laboratory import Sample
from ibverify.verify.engine.trial import Trial, judge_sample
from ibverify.verify.statements.lemmas import starts
from ibverify.verify.statements.lemmas.exact import Exact, intervals
from ibverify.verify.statements.lemmas.instances import Instance, Sizes, instance_of
from ibverify.verify.statements.lemmas.interpreter import NoValueError, TooLargeError
from ibverify.verify.statements.lemmas.landscape import Landscape, Survey
from ibverify.verify.statements.lemmas.parameters import Parameters

EXAMPLES = 100
VIOLATION = -1e-13
"""A slack in floats below this is worth a look in exact arithmetic."""

_FEWER_EXAMPLES = 40  # Where each takes a solver or a large sample.
_FALSE_ALARMS = 6
_CONFIRMATIONS = 4  # Of each kind, for each choice of sizes.


class Proposer:
    """Proposes instances of the trial's lemma. `confirmations` counts the exact looks at each landscape."""

    def __init__(self, trial: Trial, experiment: Experiment[Instance]) -> None:
        self.trial, self.experiment, self.claim = trial, experiment, trial.claim
        self.parameters = Parameters(self.claim)
        self.rng = random_stream(trial.laboratory.settings.seed, "lemma")
        self.is_estimated = is_estimated(self.claim)
        self.confirmations = Counter[tuple[Landscape, bool]]()
        self._false_alarms = 0

    def measured(self, instance: Instance) -> Sample:
        """Return the instance with its exact values, without judging it."""
        return self.trial.laboratory.measured(self.experiment, instance)

    def propose(self, landscape: Landscape, point: Array, **more: object) -> Outcome | None:
        """Have the trial judge the exact instance at a point, unless the point gives none. `more` is added to it."""
        with suppress(NoValueError, UndefinedError, TooLargeError):
            # There is no measurement of a value that lacks its type, as a singular matrix is not `pd`.
            if np.isfinite(point).all() and (sample := self.measured(landscape.instance(point) | more)).measurement:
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
        before, most = set(self.trial.judged), 4 * max(wanted, 10)
        offered = 0
        for offered, (landscape, point) in enumerate(itertools.islice(self._ordinary(landscapes, most), most), 1):
            if self.propose(landscape, starts.rounded(point, 3), **more) is Outcome.EXCLUDED:
                self.propose(landscape, point, **more)
            outcomes = [found.outcome for sample, found in self.trial.judged.items() if sample not in before]
            if outcomes.count(Outcome.SATISFIED) >= wanted and offered >= len(landscapes):
                break
        else:
            # Few instances will do if the hypotheses leave few, as when they fix every variable.
            counts = Counter(found.outcome for found in self.trial.judged.values())
            if not offered:
                self.trial.fall_short("The search met the hypotheses nowhere. They may contradict each other.")
            elif offered < most or 2 * counts[Outcome.SATISFIED] < counts.total():
                self.trial.fall_short(
                    f"Only {counts[Outcome.SATISFIED]} of the {wanted} instances needed were decided. Of the others, "
                    f"{counts[Outcome.EXCLUDED]} missed the hypotheses and {counts[Outcome.UNDECIDED]} were undecided.",
                    self.trial.judged,
                )
        self._require_equations_met(middle(landscapes))

    def _is_exception(self, landscape: Landscape, point: Array, sample: Sample, more: dict[str, object]) -> bool:
        """Return whether a sample fails only by a coincidence, which a statement "for almost all" values allows.

        That is so if a tiny random change to those values repairs it.
        """
        if (outcome := judge_sample(self.claim, sample).outcome) in (Outcome.SATISFIED, Outcome.EXCLUDED):
            return False
        nudged = point + landscape.is_generic * 1e-7 * self.rng.standard_normal(len(point))
        return judge_sample(self.claim, self.measured(landscape.instance(nudged) | more)).outcome is not outcome

    def _confirm(self, landscape: Landscape, point: Array, *, is_clear: bool) -> None:
        """Propose the shortest and the longest rounding of a point that still seem to violate the claim."""
        # Exact arithmetic is slow on many numbers, so after a few false alarms only robust violations get it.
        if self._false_alarms > _FALSE_ALARMS and landscape.width > 50 and not self._is_robust(landscape, point):
            return
        digits = (2, 3) if self.is_estimated else (1, 2, 3, 4, 6, 9, 12, 17)
        rounded = np.array([np.where(landscape.is_generic, point, starts.rounded(point, each)) for each in digits])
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
    ) -> Iterator[tuple[Landscape, Array]]:
        """Yield points that seem to meet the hypotheses from each landscape in turn, the random ones first."""
        count = total // len(landscapes) + 1

        def points(landscape: Landscape) -> Iterator[tuple[Landscape, Array]]:
            for _ in range(8 if self.is_estimated else 2):
                survey = landscape.survey(landscape.draw(count // 4 + 1 if self.is_estimated else 8 * count, self.rng))
                yield from ((landscape, point) for point in survey.points[survey.feasible])
            for known in landscapes[landscape]:
                yield from ((landscape, point) for point in known.points[known.lowest()])

        return (each for turn in itertools.zip_longest(*map(points, landscapes)) for each in turn if each)

    def _require_equations_met(self, landscape: Landscape) -> None:
        """Rule out a pass if an equation among the hypotheses is met only by special points, such as 0."""
        for equation in self.claim.given if not self.trial.proof else ():
            if isinstance(equation, f.Equal) and not free_symbols(equation).issubset(self.parameters.sizes):
                truths = []
                for point in self.rng.standard_normal((12, landscape.width)).round(3):
                    with suppress(NoValueError, UndefinedError, TooLargeError):
                        measurement = self.measured(landscape.instance(point)).measurement
                        truths += [Evaluation(measurement.values).truth(equation)] if measurement else []
                if Truth.TRUE not in truths:
                    self.trial.fall_short(
                        f"The search cannot meet {as_text(equation)} exactly, but at special points. Solve it for one "
                        "variable with a `let` clause."
                    )


def middle(landscapes: Iterable[Landscape]) -> Landscape:
    """Return the landscape whose sizes are nearest to 3, which are small and yet not trivial."""
    return min(landscapes, key=lambda landscape: sum(abs(size - 3.1) for size in landscape.sizes.values()))
