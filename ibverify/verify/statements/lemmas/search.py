"""The engine's strategy for a lemma: special points, random ones and gradient descent, over sizes as well as values."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from ibverify.numerics.arrays import Array
from ibverify.numerics.seeds import random_stream
from ibverify.theory import formula as f
from ibverify.theory import slack
from ibverify.theory.evaluation import Evaluation, Outcome, Truth
from ibverify.theory.interval import UndefinedError
from ibverify.theory.lemmas import arrays as ar
from ibverify.theory.lemmas.variables import free_symbols
from ibverify.theory.notation import as_text
from ibverify.verify.engine.experiment import Experiment
from ibverify.verify.engine.laboratory import Sample
from ibverify.verify.engine.strategies import Candidate
from ibverify.verify.engine.trial import Trial, Violated, judge_sample
from ibverify.verify.statements.lemmas import starts
from ibverify.verify.statements.lemmas.decide import attempt
from ibverify.verify.statements.lemmas.descent import descend, wander, work_of_a_step
from ibverify.verify.statements.lemmas.exact import Exact, intervals
from ibverify.verify.statements.lemmas.instances import Instance, Sizes, instance_of
from ibverify.verify.statements.lemmas.interpreter import NoValueError, TooLargeError
from ibverify.verify.statements.lemmas.landscape import Landscape, Survey
from ibverify.verify.statements.lemmas.parameters import Parameters
from ibverify.verify.statements.lemmas.shrinking import simpler_instances
from ibverify.verify.statements.lemmas.sizes import LARGER, SizeSpace, all_equal

EXAMPLES = 100
_FEWER_EXAMPLES = 40  # Where each takes a solver or a large sample.

# Budgets of work, in the units of `tape`.
_SAMPLING, _DESCENT, _GROWTH, _SHRINKING = 8e5, 3e6, 1.2e6, 1.5e5
_MOST_OPERATIONS = 6000
_MOST_FIRST_OPERATIONS = 100_000
_STEPS = 240
_TIE = 1e-7
_VIOLATION = -1e-13
_FALSE_ALARMS = 6
_CONFIRMATIONS = 4  # Of each kind, for each choice of sizes.


class Search:
    """One search for a counterexample to the trial's claim. `share` scales its budgets."""

    def __init__(self, trial: Trial, experiment: Experiment[Instance], share: float = 1.0) -> None:
        self.trial, self.experiment, self.claim = trial, experiment, trial.claim
        self.parameters = Parameters(self.claim)
        self.space = SizeSpace(self.parameters)
        self.rng = random_stream(trial.laboratory.settings.seed, "lemma")
        self.is_estimated = any(it.atoms(ar.Minimiser, ar.Expectation) for it in (self.claim.states, *self.claim.given))
        self.effort = share * trial.effort
        self._slack = slack.as_term(self.claim.states)
        self._has_ties = bool(self.claim.states.atoms(f.Below, f.Above, f.Not, f.Indicator, f.Floor, f.Ceiling))
        self._landscapes: dict[tuple[int, ...], Landscape | None] = {}
        self._surveys: dict[Landscape, Survey] = {}
        self._sampled: dict[Landscape, Survey] = {}
        self._least: dict[Landscape, float] = {}
        self._confirmations = Counter[tuple[Landscape, bool]]()
        self._false_alarms = 0
        self._proved: list[Sizes] = []
        self._tried_below: set[tuple[int, ...]] = set()

    def run(self) -> None:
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
            ladders = [self._sampled_ladder(rungs) for _, rungs in self.space.ladders(self._middle(small).sizes)]
            self._descend_in_turn(small)
            self._grow(ladders)
            self.gather(small)
        self._report_sizes()

    def _decide(self, first: list[Sizes]) -> None:
        """Try to prove the claim at its three smallest sizes. The search goes on all the same, as a check on that."""
        for sizes in first[:3]:
            proof, lead = attempt(self.claim, sizes)
            if lead and not any(symbol.generic for symbol in self.parameters.arrays):
                self.trial.probe(self.measured(lead))
            if not proof:
                break
            if sizes:
                self._proved.append(sizes)
            else:
                self.trial.proof = "sum of squares" if proof.steps else "z3"
                self.effort /= 8

    def simpler(self, violation: Sample) -> Sequence[Candidate]:
        sizes = {symbol: violation.instance[symbol.name] for symbol in self.space.symbols}
        below = [partial(self._search_below, each) for each in self.space.smaller(sizes)]
        rounder = simpler_instances(violation.instance, self._landscape(sizes), self._slack, self.rng)
        return [*below, *(partial(self.measured, instance) for instance in rounder)]

    def measured(self, instance: Instance) -> Sample:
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

    def _is_exception(self, landscape: Landscape, point: Array, sample: Sample, more: dict[str, object]) -> bool:
        """Return whether a sample fails only by a coincidence, which a statement "for almost all" values allows.

        That is so if a tiny random change to those values repairs it.
        """
        if (outcome := judge_sample(self.claim, sample).outcome) in (Outcome.SATISFIED, Outcome.EXCLUDED):
            return False
        nudged = point + landscape.is_generic * 1e-7 * self.rng.standard_normal(len(point))
        return judge_sample(self.claim, self.measured(landscape.instance(nudged) | more)).outcome is not outcome

    def gather(self, landscapes: list[Landscape], **more: object) -> None:
        """Propose ordinary instances until enough are decided, and tell the trial if that fails."""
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
        self._require_equations_met(self._middle(landscapes))

    def _ordinary(self, landscapes: list[Landscape], total: int) -> Iterator[tuple[Landscape, Array]]:
        """Yield points that seem to meet the hypotheses from each landscape in turn: random ones, then descent's."""
        count = total // len(landscapes) + 1

        def points(landscape: Landscape) -> Iterator[tuple[Landscape, Array]]:
            for _ in range(8 if self.is_estimated else 2):
                survey = landscape.survey(landscape.draw(count // 4 + 1 if self.is_estimated else 8 * count, self.rng))
                yield from ((landscape, point) for point in survey.points[survey.feasible])
            for known in filter(None, (self._surveys.get(landscape), self._sampled.get(landscape))):
                yield from ((landscape, point) for point in known.points[known.lowest()])

        return (each for turn in itertools.zip_longest(*map(points, landscapes)) for each in turn if each)

    def _require_equations_met(self, landscape: Landscape) -> None:
        """Rule out a pass if an equation among the hypotheses is met only by special points, such as 0."""
        for equation in self.claim.given if not self.trial.proof else ():
            if isinstance(equation, f.Equal) and not free_symbols(equation).issubset(self.space.symbols):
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

    def _middle(self, landscapes: list[Landscape]) -> Landscape:
        """Return the landscape whose sizes are nearest to 3, which are small and yet not trivial."""
        return min(landscapes, key=lambda landscape: sum(abs(size - 3.1) for size in landscape.sizes.values()))

    def _landscape(self, sizes: Sizes, *, is_first: bool = False) -> Landscape | None:
        self.trial.laboratory.poll()
        if (key := tuple(sizes.values())) not in self._landscapes:
            self._landscapes[key] = None
            try:
                limit = _MOST_FIRST_OPERATIONS if is_first else max(_MOST_OPERATIONS, 2 * self._fewest_operations)
                self._landscapes[key] = Landscape(self.parameters, sizes, self._slack, limit)
            except NoValueError:  # Any instance shows the reader where the statement is undefined.
                for _ in range(8):
                    self._propose_at(sizes)
            except (TooLargeError, UndefinedError):
                pass
        return self._landscapes[key]

    @property
    def _fewest_operations(self) -> int:
        return min((len(it.tape.steps) for it in self._landscapes.values() if it), default=0)

    def _propose_at(self, sizes: Sizes) -> None:
        """Propose an instance without the help of a landscape. Its numbers are small integers where they may be."""
        with suppress(NoValueError, UndefinedError, TooLargeError):
            free = {}
            for symbol, owner in self.parameters.owners.items():
                dims = Exact(sizes).dims(symbol)
                drawn = self.rng.random(dims) if owner.generic else self.rng.integers(1, 4, dims)
                free[symbol] = intervals(drawn.tolist())
            self.trial.probe(self.measured(instance_of(sizes | self.parameters.values(Exact(sizes | free)))))

    def _try_sizes_alone(self, first: list[Sizes]) -> None:
        """Try a lemma whose only variables are counts, at every small size and then at ever larger ones."""
        dense = range(9, 17 if self.is_estimated else 65)
        steps = sorted({*dense, *LARGER, *(10**power for power in range(2, 13))})
        for rungs in (first, *(rungs for _, rungs in self.space.ladders(first[len(first) // 4], steps))):
            for sizes in rungs:
                if not self._landscape(sizes, is_first=sizes is first[0]) and rungs is not first:
                    break
                self._propose_at(sizes)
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
            for row in np.flatnonzero(survey.feasible & ~np.isfinite(survey.height))[:_CONFIRMATIONS]:
                self.propose(landscape, starts.rounded(survey.points[row], 2))
            for row in np.flatnonzero(survey.feasible & (np.abs(survey.height) < _TIE))[: 10 if self._has_ties else 1]:
                self.propose(landscape, starts.rounded(survey.points[row], 3))

    def _inspect(self, landscape: Landscape, survey: Survey) -> None:
        """Note the least slack, and have each seeming violation rounded and judged."""
        self.trial.laboratory.poll()
        if lowest := survey.lowest()[:1]:
            self._least[landscape] = min(self._least.get(landscape, math.inf), survey.height[lowest[0]])
        rows = survey.lowest(-1e-3 if self.is_estimated else _VIOLATION)
        magnitudes = np.abs(survey.points[rows])
        spread = np.abs(np.log10(magnitudes + (magnitudes == 0))).max(axis=1, initial=0)
        # Extreme numbers often mislead floats, so they have an allowance of their own and cannot use up the other.
        for place in np.argsort(np.maximum(spread, 3), kind="stable")[:_CONFIRMATIONS]:
            row, is_moderate = rows[place], bool(spread[place] <= 3)
            self._confirmations[landscape, is_moderate] += 1
            if self._confirmations[landscape, is_moderate] <= (2 * _CONFIRMATIONS if landscape.width <= 300 else 1):
                self._confirm(landscape, survey.points[row], is_clear=is_moderate and survey.height[row] < -1e-6)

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
            self.propose(landscape, np.where(landscape.is_generic, point, short))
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
                    self.propose(landscape, starts.rounded(survey.points[row], 6))

    def _search_below(self, sizes: Sizes) -> Sample | None:
        """Return a counterexample at these smaller sizes, if a short search finds one."""
        if (key := tuple(sizes.values())) in self._tried_below:
            return None
        self._tried_below.add(key)
        try:
            if not self.parameters.owners:
                self._propose_at(sizes)
            elif landscape := self._landscape(sizes):
                self._confirmations.clear()
                self._sample(landscape, _SHRINKING / 2, *self._carried_over(landscape))
                self._descend(landscape, _SHRINKING)
        except Violated as found:
            return found.sample
        return None

    def _carried_over(self, target: Landscape) -> Iterator[Array]:
        """Yield the violating points of other sizes, cut down to those of the target."""
        for landscape, survey in self._surveys.items():
            for row in survey.lowest(_VIOLATION)[:2]:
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
            rows = [[symbol.name for symbol in self._proved[0]], *(sizes.values() for sizes in self._proved)]
            names, *values = (f"({', '.join(map(str, row))})" if rows[0][1:] else str(*row) for row in rows)
            remarks.append(f"It is proved for {names} = {', '.join(values)}.")
        self.trial.remarks[:] = dict.fromkeys([*remarks, *self.trial.remarks])
