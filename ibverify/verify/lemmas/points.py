"""The population of a lemma's search at one choice of sizes: its draws, its descent, and the rounding of its finds."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ibverify.language import formula as f
from ibverify.language.evaluation import Outcome
from ibverify.numerics.arrays import Array
from ibverify.verify.engine.driver import TIE, Population
from ibverify.verify.engine.moves import offspring
from ibverify.verify.lemmas import starts
from ibverify.verify.lemmas.descent import STEPS_BETWEEN_SURVEYS, descend, work_of_a_step
from ibverify.verify.lemmas.landscape import Landscape
from ibverify.verify.lemmas.proposer import MODERATE, Proposer

VIOLATION = -1e-13
"""A slack in floats below this is worth a look in exact arithmetic."""

_WORK = 3e6  # Of a race of effort 1, in the units of `tape`.
_STEPS = 240
_MOST_PROPOSED = 100  # Exact arithmetic is slow on more numbers than this.
_CONFIRMATIONS = 4  # Of each kind, for each survey.
_FALSE_ALARMS = 6
_MOST_UNDEFINED = 4


class Points(Population):
    """Points of a landscape. `drawn` is the survey of the first ones, and `latest` that after the last move.

    The first are special points, the `known` ones, and as many random ones as the work allows. With no work to spend,
    there are only the special points. `special` holds the slack of those that every size has, or NaN.
    """

    def __init__(self, proposer: Proposer, landscape: Landscape, work: float, known: Sequence[Array] = ()) -> None:
        self.proposer, self.landscape, self.sizes, self.rng = proposer, landscape, landscape.sizes, proposer.rng
        self._has_ties = bool(proposer.claim.states.atoms(f.Below, f.Above, f.Not, f.Indicator, f.Floor, f.Ceiling))
        self._rounds, self._confirmations = 0, Counter[bool]()
        self.drawn = self.latest = landscape.survey(np.vstack([landscape.draw_within(work, self.rng), *known]))
        usable = [] if landscape.is_generic.any() else self.drawn.lowest()
        self.special = [self.drawn.height[row] if row in usable else math.nan for row in range(starts.PATTERNS)]

    def propose_draws(self) -> None:
        """Propose those of the draws that floats show to be violations or ties, or that floats cannot evaluate."""
        self.confirm()
        if self.landscape.width > _MOST_PROPOSED:
            return
        proposer, points, height = self.proposer, self.drawn.points, self.drawn.height
        unknown = points[self.drawn.feasible & ~np.isfinite(height)]
        proposer.unknown_looks += bool(len(unknown))
        most = _MOST_UNDEFINED if proposer.unknown_looks <= 4 else int(proposer.unknown_looks <= 12)
        for point in unknown[np.argsort(np.maximum(np.abs(unknown).max(axis=1), 3), kind="stable")[:most]]:
            if np.abs(point).max() <= MODERATE:
                proposer.propose_typical(self.landscape, point)
            else:
                proposer.propose(self.landscape, starts.rounded(point, 2))
        for point in points[self.drawn.feasible & (np.abs(height) < TIE)][: 10 if self._has_ties else 1]:
            proposer.propose(self.landscape, starts.rounded(point, 3))

    def move(self, effort: float) -> Iterator[float]:
        """Descend from the lowest points and from new ones, or without a gradient make three generations.

        The local minima grow in number with the dimension, and a few hundred starts find all those of a few numbers.
        So the rounds of descent are limited by the number of free numbers.
        """
        landscape, tape = self.landscape, self.landscape.tape
        self._rounds += 1
        if not tape.has_gradient:
            for _ in range(3):
                best = self.latest.points[self.latest.lowest()[:3]]
                if len(best):
                    self.latest = landscape.survey(np.vstack([best, offspring(best, 8, self.rng, finest=-1.5)]))
                yield 4 / 3 * tape.work(30) / _WORK
            return
        self.is_exhausted = self._rounds >= self.proposer.trial.effort * (2 + landscape.width // 2)
        count = int(np.clip(tape.work(0) / (tape.work_for_each + 0.02 * landscape.width), 8, 256))
        step = work_of_a_step(landscape, count) / _WORK
        steps = int(np.clip(math.ceil(max(effort / 2, min(effort, 0.1)) / step), 20, _STEPS))
        # Starts slide to where the sides are equal for a trivial reason, so those that have are not taken up again.
        kept = [row for row in self.latest.lowest() if abs(self.latest.height[row]) > 10 * TIE][: count // 4]
        points = np.vstack([self.latest.points[kept], landscape.draw(count - len(kept), self.rng, extreme=0.08)])
        for survey in descend(landscape, points, steps, self.rng):
            self.latest = survey
            yield step * steps / math.ceil(steps / STEPS_BETWEEN_SURVEYS)
        if landscape.width <= _MOST_PROPOSED:
            self._propose_lowest(1 if self._has_ties else 6)

    def rank(self) -> tuple[float, ...]:
        """Sizes take turns, since draws say little of where descent ends. A tie leads nowhere, so it waits longer."""
        if not self._rounds:
            return 0, 0
        return self._rounds, self.least if self.least > TIE else 0.05

    def finish(self) -> None:
        if self.landscape.width <= 3 * _MOST_PROPOSED and len(self.landscape.tape.steps) <= 1000:
            self._propose_lowest(6)

    def confirm(self) -> None:
        """Propose the points that floats show to be violations, those with moderate numbers first."""
        self.proposer.trial.laboratory.poll()
        survey = self.latest
        self.least = min([self.least, *survey.height[survey.lowest()[:1]]])
        rows = survey.lowest(-1e-3 if self.proposer.is_estimated else VIOLATION)
        magnitudes = np.abs(survey.points[rows])
        spread = np.abs(np.log10(magnitudes + (magnitudes == 0))).max(axis=1, initial=0)
        allowance = 2 * _CONFIRMATIONS if self.landscape.width <= 3 * _MOST_PROPOSED else 1
        # Extreme numbers often mislead floats, so they have an allowance of their own and cannot use up the other.
        for place in np.argsort(np.maximum(spread, 3), kind="stable")[:_CONFIRMATIONS]:
            row, is_moderate = rows[place], bool(spread[place] <= 3)
            self._confirmations[is_moderate] += 1
            if self._confirmations[is_moderate] <= allowance:
                self._propose_roundings(survey.points[row], is_clear=is_moderate and survey.height[row] < -1e-6)

    def _propose_lowest(self, digits: int) -> None:
        for point in self.latest.points[self.latest.lowest()[:1]]:
            self.proposer.propose(self.landscape, starts.rounded(point, digits))

    def _propose_roundings(self, point: Array, *, is_clear: bool) -> None:
        """Propose the shortest and the longest rounding of a point that still seem to violate the claim."""
        proposer, landscape = self.proposer, self.landscape
        # Exact arithmetic is slow on many numbers, so after a few false alarms only robust violations get it.
        if proposer.false_alarms > _FALSE_ALARMS and landscape.width > 50 and not self._is_robust(point):
            return
        digits = (2, 3) if proposer.is_estimated else (1, 2, 3, 4, 6, 9, 12, 17)
        rounded = np.array([starts.rounded(point, each) for each in digits])
        rows = sorted(landscape.survey(rounded).lowest(0))
        outcomes = [proposer.propose(landscape, rounded[row]) for row in dict.fromkeys(rows[:1] + rows[-1:])]
        proposer.false_alarms += len(outcomes)
        is_open = is_clear and outcomes[-1:] == [Outcome.UNDECIDED] and not proposer.is_estimated
        if is_open and self._is_robust(point):
            reason = "It is probably false: floats show a violation, which ball arithmetic cannot confirm."
            proposer.trial.fall_short(reason)

    def _is_robust(self, point: Array) -> bool:
        """Return whether a violation survives small changes. One that comes from a nearly singular matrix does not."""
        nearby = point + 1e-2 * (np.abs(point) + (point == 0)) * self.rng.standard_normal((8, len(point)))
        return len(self.landscape.survey(nearby).lowest(-1e-6)) >= 6
