"""The engine's strategy for a lemma: special points, random ones and gradient descent, over sizes as well as values."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np

from ibverify.numerics.arrays import Array
from ibverify.theory import formula as f
from ibverify.theory import slack
from ibverify.theory.evaluation import Outcome
from ibverify.theory.interval import UndefinedError
from ibverify.verify.engine.laboratory import Sample
from ibverify.verify.engine.strategies import Candidate
from ibverify.verify.engine.trial import Violated
from ibverify.verify.statements.lemmas import starts
from ibverify.verify.statements.lemmas.decide import attempt
from ibverify.verify.statements.lemmas.descent import descend, wander, work_of_a_step
from ibverify.verify.statements.lemmas.instances import Sizes
from ibverify.verify.statements.lemmas.interpreter import NoValueError, TooLargeError
from ibverify.verify.statements.lemmas.landscape import Landscape, Survey
from ibverify.verify.statements.lemmas.proposer import VIOLATION, Proposer, middle
from ibverify.verify.statements.lemmas.shrinking import simpler_instances
from ibverify.verify.statements.lemmas.sizes import LARGER, SizeSpace, all_equal

# Budgets of work, in the units of `tape`.
_SAMPLING, _DESCENT, _GROWTH, _SHRINKING = 8e5, 3e6, 1.2e6, 1.5e5
_MOST_OPERATIONS = 6000
_MOST_FIRST_OPERATIONS = 100_000
_STEPS = 240
_TIE = 1e-7
_MOST_UNDEFINED = 4


class Search:
    """One search for a counterexample to the claim of the proposer's trial."""

    def __init__(self, proposer: Proposer) -> None:
        self.proposer, self.trial, self.claim = proposer, proposer.trial, proposer.claim
        self.parameters, self.rng, self.is_estimated = proposer.parameters, proposer.rng, proposer.is_estimated
        self.space = SizeSpace(self.parameters)
        self.effort = float(self.trial.effort)
        self._slack = slack.as_term(self.claim.states)
        self._has_ties = bool(self.claim.states.atoms(f.Below, f.Above, f.Not, f.Indicator, f.Floor, f.Ceiling))
        self._landscapes: dict[tuple[int, ...], Landscape | None] = {}
        self._surveys: dict[Landscape, Survey] = {}
        self._sampled: dict[Landscape, Survey] = {}
        self._least: dict[Landscape, float] = {}
        self._proved: list[Sizes] = []
        self._tried_below: set[tuple[int, ...]] = set()

    def run(self) -> None:
        """Sample, try to prove, descend at small sizes and then at larger ones, and end with ordinary instances."""
        first = self.space.first(self.rng, 12 if self.is_estimated else 24)
        if not first:
            self.trial.fall_short("No sizes within reach meet the hypotheses.")
        elif not self.parameters.owners:
            self._try_sizes_alone(first)
            if not self.space.symbols:
                self._decide(first)
        elif not (small := [it for sizes in first if (it := self._landscape(sizes, is_first=sizes is first[0]))]):
            self.trial.fall_short("It cannot be searched at its smallest sizes, where it is undefined or too large.")
        else:
            for landscape in small:
                self._sample(landscape, self.effort * _SAMPLING / len(small))
            self._decide(first)
            ladders = [self._sampled_ladder(rungs) for _, rungs in self.space.ladders(middle(small).sizes)]
            self._descend_in_turn(small)
            self._grow(ladders)
            self.proposer.gather({it: (self._surveys[it], self._sampled[it]) for it in small})
        self._report_sizes()

    def _decide(self, first: list[Sizes]) -> None:
        """Try to prove the claim at its three smallest sizes. The search goes on all the same, as a check on that."""
        for sizes in first[:3]:
            proof, lead = attempt(self.claim, sizes)
            if lead and not any(symbol.generic for symbol in self.parameters.arrays):
                self.trial.probe(self.proposer.measured(lead))
            if not proof:
                break
            if sizes:
                self._proved.append(sizes)
            else:
                self.trial.proof = "sum of squares" if proof.steps else "z3"
                self.effort /= 8

    def simpler(self, violation: Sample) -> Sequence[Candidate]:
        """Offer short searches at smaller sizes, and then the same sizes with rounder numbers."""
        sizes = {symbol: violation.instance[symbol.name] for symbol in self.space.symbols}
        below = [partial(self._search_below, each) for each in self.space.smaller(sizes)]
        rounder = simpler_instances(violation.instance, self._landscape(sizes), self._slack, self.rng)
        return [*below, *(partial(self.proposer.measured, instance) for instance in rounder)]

    def _landscape(self, sizes: Sizes, *, is_first: bool = False) -> Landscape | None:
        self.trial.laboratory.poll()
        if (key := tuple(sizes.values())) not in self._landscapes:
            self._landscapes[key] = None
            try:
                limit = _MOST_FIRST_OPERATIONS if is_first else max(_MOST_OPERATIONS, 2 * self._fewest_operations)
                self._landscapes[key] = Landscape(self.parameters, sizes, self._slack, limit)
            except NoValueError:  # Any instance shows the reader where the statement is undefined.
                for _ in range(8):
                    self.proposer.propose_at(sizes)
            except (TooLargeError, UndefinedError):
                pass
        return self._landscapes[key]

    @property
    def _fewest_operations(self) -> int:
        return min((len(it.tape.steps) for it in self._landscapes.values() if it), default=0)

    def _try_sizes_alone(self, first: list[Sizes]) -> None:
        """Try a lemma whose only variables are counts, at every small size and then at ever larger ones."""
        dense = range(9, 17 if self.is_estimated else 65)
        steps = sorted({*dense, *LARGER, *(10**power for power in range(2, 13))})
        for rungs in (first, *(rungs for _, rungs in self.space.ladders(first[len(first) // 4], steps))):
            for sizes in rungs:
                if not self._landscape(sizes, is_first=sizes is first[0]) and rungs is not first:
                    break
                self.proposer.propose_at(sizes)
        if len(self.trial.having(Outcome.UNDECIDED)) > len(self.trial.having(Outcome.SATISFIED)):
            self.trial.fall_short("At most sizes the two sides could not be told apart.")

    def _sample(self, landscape: Landscape, work: float, *known: Array) -> None:
        """Survey special points, these known ones, and as many random ones as the work allows."""
        each = 2 * landscape.tape.work_for_each + 0.4 * landscape.width + 2
        count = int(np.clip(work / each, 6 if self.is_estimated else 16, 20_000))
        special = landscape.draw(max(count // 8, 3 if self.is_estimated else 9), self.rng, special=True)
        random = landscape.draw(count, self.rng, extreme=0 if self.is_estimated else 0.2)
        survey = landscape.survey(np.vstack([special, *known, random]))
        self._surveys[landscape] = self._sampled[landscape] = survey
        self._inspect(landscape, survey)
        if landscape.width <= 100:
            for row in np.flatnonzero(survey.feasible & ~np.isfinite(survey.height))[:_MOST_UNDEFINED]:
                self.proposer.propose(landscape, starts.rounded(survey.points[row], 2))
            for row in np.flatnonzero(survey.feasible & (np.abs(survey.height) < _TIE))[: 10 if self._has_ties else 1]:
                self.proposer.propose(landscape, starts.rounded(survey.points[row], 3))

    def _inspect(self, landscape: Landscape, survey: Survey) -> None:
        """Note the least slack, and have each seeming violation rounded and judged."""
        self.trial.laboratory.poll()
        if lowest := survey.lowest()[:1]:
            self._least[landscape] = min(self._least.get(landscape, math.inf), survey.height[lowest[0]])
        self.proposer.confirm_violations(landscape, survey)

    def _descend_in_turn(self, small: list[Landscape]) -> None:
        """Spend the budget on rounds of descent. A lemma with many operations gets more, to have as many steps."""
        by_slack = sorted(small, key=lambda it: least if (least := self._least.get(it, 2)) > _TIE else 0.05)
        even = [it for it in small if all_equal(it.sizes)]
        turns = list(dict.fromkeys([*even[1:5], *by_slack[:2], *even[5:6], *even[:1]]))
        budget = self.effort * _DESCENT * np.clip(self._fewest_operations / 35, 1, 12)
        for landscape in itertools.cycle(turns):
            if (budget := budget - self._descend(landscape, budget / 2 + 1e5)) <= 0:
                return

    def _descend(self, landscape: Landscape, work: float, most: int = _STEPS) -> float:
        """Make one round of descent within about this much work, and return the work that it took."""
        survey = self._surveys[landscape]
        if not landscape.tape.has_gradient:
            for survey in wander(landscape, survey, 3, self.rng):  # noqa: B020
                self._inspect(landscape, survey)
            self._surveys[landscape] = survey
            return 4 * landscape.tape.work(30)
        count = int(np.clip(landscape.tape.work(0) / (landscape.tape.work_for_each + 0.02 * landscape.width), 8, 256))
        steps = int(np.clip(work / work_of_a_step(landscape, count), 20, most))
        # Starts slide to where the sides are equal for a trivial reason, so those that have are not taken up again.
        kept = survey.points[[row for row in survey.lowest() if abs(survey.height[row]) > 10 * _TIE][: count // 4]]
        points = np.vstack([kept, landscape.draw(count - len(kept), self.rng, extreme=0.08)])
        for survey in descend(landscape, points, steps, self.rng):
            self._inspect(landscape, survey)
        self._surveys[landscape] = survey
        for point in survey.points[survey.lowest()[:1]] if landscape.width <= 100 else ():
            short = starts.rounded(point, 1 if self._has_ties else 6)
            self.proposer.propose(landscape, np.where(landscape.is_generic, point, short))
        return steps * work_of_a_step(landscape, count)

    def _sampled_ladder(self, rungs: list[Sizes]) -> list[Landscape]:
        """Sample at ever larger sizes for as long as that is cheap, and return their landscapes."""
        reached, limit = [], (1e6 if self.is_estimated else 1e5) * self.trial.effort
        for sizes in rungs[:2] if self.is_estimated else rungs:
            if not (landscape := self._landscape(sizes)) or landscape.tape.work(32) > limit:
                break
            self._sample(landscape, 2e4 * self.effort)
            reached.append(landscape)
        return reached

    def _grow(self, ladders: list[list[Landscape]]) -> None:
        """Descend at ever larger sizes while that lowers the least slack, and say so if it never stops doing that."""
        for ladder in ladders:
            before, is_falling = min((least for it, least in self._least.items() if it not in ladder), default=2), False
            for place, landscape in enumerate(ladder):
                if is_falling or place == 0 or self._least.get(landscape, 2) < before - _TIE:
                    self._descend(landscape, self.effort * _GROWTH / len(ladders) / 4, _STEPS // 2)
                least = self._least.get(landscape, 2)
                is_falling, before = _TIE < least < 0.97 * before, min(least, before)
            if is_falling:
                self.trial.remarks.append(
                    "The slack was still falling at the largest sizes, so it may fail beyond them."
                )
            for landscape in (it for it in ladder if it.width <= 300 and len(it.tape.steps) <= 1000):
                survey = self._surveys[landscape]
                for row in survey.lowest()[:1]:
                    self.proposer.propose(landscape, starts.rounded(survey.points[row], 6))

    def _search_below(self, sizes: Sizes) -> Sample | None:
        """Return a counterexample at these smaller sizes, if a short search finds one."""
        if (key := tuple(sizes.values())) in self._tried_below:
            return None
        self._tried_below.add(key)
        try:
            if not self.parameters.owners:
                self.proposer.propose_at(sizes)
            elif landscape := self._landscape(sizes):
                self.proposer.confirmations.clear()
                self._sample(landscape, _SHRINKING / 2, *self._carried_over(landscape))
                self._descend(landscape, _SHRINKING)
        except Violated as found:
            return found.sample
        return None

    def _carried_over(self, target: Landscape) -> Iterator[Array]:
        """Yield the violating points of other sizes, cut down to those of the target."""
        for landscape, survey in self._surveys.items():
            for row in survey.lowest(VIOLATION)[:2]:
                pairs = zip(landscape.arrays(survey.points[row]), target.shapes, strict=True)
                yield target.joined([np.array(starts.resized(array, dims)) for array, dims in pairs])

    def _report_sizes(self) -> None:
        searched = [it.sizes for it in self._landscapes.values() if it and (it in self._surveys or not it.width)]
        spans = []
        for symbol in self.space.symbols if searched else ():
            least, greatest = (extreme(sizes[symbol] for sizes in searched) for extreme in (min, max))
            spans.append(f"{symbol.name} = {least}" + (f" to {greatest}" if greatest > least else ""))
        remarks = [f"The search covered {', '.join(spans)}."] if spans else []
        if self._proved:
            names, *values = (_tuple_text(row) for row in (self._proved[0], *(it.values() for it in self._proved)))
            remarks.append(f"It is proved for {names} = {', '.join(values)}.")
        self.trial.remarks[:] = dict.fromkeys([*remarks, *self.trial.remarks])


def _tuple_text(items: Collection[object]) -> str:
    text = ", ".join(map(str, items))
    return f"({text})" if len(items) > 1 else text
