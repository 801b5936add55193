"""The engine's strategy for a lemma: special points, random ones and gradient descent, over sizes as well as values."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import sympy

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language import slack
from ibverify.language.evaluation import Evaluation, Outcome, Truth
from ibverify.language.interpreter import NoValueError, TooLargeError
from ibverify.language.interval import UndefinedError
from ibverify.language.lemmas.variables import free_symbols
from ibverify.numerics.arrays import Array
from ibverify.verify.engine.coverage import is_heading_for_failure, sizes_in_words
from ibverify.verify.engine.laboratory import Sample
from ibverify.verify.engine.strategies import Candidate
from ibverify.verify.engine.trial import Violated
from ibverify.verify.lemmas import starts
from ibverify.verify.lemmas.counts import CountSearch
from ibverify.verify.lemmas.decide import leads_at
from ibverify.verify.lemmas.descent import descend, wander, work_of_a_step
from ibverify.verify.lemmas.instances import Instance, Sizes, complexity, in_words, written_number
from ibverify.verify.lemmas.landscape import Landscape, Survey
from ibverify.verify.lemmas.parameters import Parameters
from ibverify.verify.lemmas.proposer import MODERATE, VIOLATION, Proposer, middle
from ibverify.verify.lemmas.roots import comparisons_in, optional_equations
from ibverify.verify.lemmas.shrinking import simpler_instances
from ibverify.verify.lemmas.sizes import LARGER, SizeSpace, all_equal
from ibverify.verify.lemmas.ties import seek_ties

# Budgets of work, in the units of `tape`.
_SAMPLING, _DESCENT, _GROWTH, _SHRINKING = 8e5, 3e6, 1.2e6, 1.5e5
_AROUND = 4e5
_EXACT_SHRINKING = 120_000  # In operations of exact arithmetic.
_STEPS_UP = (*LARGER, 16_384, *(10**power for power in (5, 6, 8, 12)))
_MOST_OPERATIONS = 6000
_MOST_FIRST_OPERATIONS = 100_000
_STEPS = 240
_TIE = 1e-7
_PATTERNS = 10
_MOST_UNDEFINED, _MOST_LITERALS = 4, 24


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
        self._special: dict[Landscape, list[float]] = {}
        self._shrinking_began = self._unknown_looks = 0
        self._tried_below: set[tuple[int, ...]] = set()

    def run(self) -> None:
        """Sample, ask z3, descend at small sizes and then at larger ones, and end with ordinary instances."""
        first = self.space.first(self.rng, 12 if self.is_estimated else 24)
        if not first:
            self.trial.fall_short("No sizes within reach meet the hypotheses.")
        elif not self.parameters.owners:
            self._decide(first[:0] if self.space.symbols else first)
            CountSearch(self.proposer, self.space).run(first)
        elif not (small := self._sampled_first(first)):
            self.trial.fall_short("It cannot be searched at its smallest sizes, where it is undefined or too large.")
        else:
            self._decide(first)
            if not self.is_estimated:
                self._try_literals(small[0])
                self._sample_other_solutions(small)
                self._sample_around(first)
            ladders = [self._sampled_ladder(rungs) for _, rungs in self.space.ladders(middle(small).sizes, _STEPS_UP)]
            self._descend_in_turn(small)
            self._grow(small, ladders)
            if not self.is_estimated:
                for landscape in dict.fromkeys([*small[:3], middle(small)]):
                    seek_ties(self.proposer, landscape.sizes)
            self.proposer.gather({it: (self._surveys[it], self._sampled[it]) for it in small})
            if self.is_estimated:
                self._require_no_estimated_tie(small[0])
        self._report_sizes()

    def _sampled_first(self, first: list[Sizes]) -> list[Landscape]:
        """Sample at each of the first sizes, and return their landscapes.

        After the smallest come those that equal the length of a list, where the list can be most symmetric.
        """
        lengths = {symbol.shape.dims[0] for symbol in self.parameters.arrays if symbol.shape.is_list}
        found, limit = {}, _MOST_FIRST_OPERATIONS
        for place in sorted(range(len(first)), key=lambda k: (k > 0, lengths.isdisjoint(first[k].values()))):
            landscape = self._landscape(first[place], limit)
            if place == 0:
                limit = max(_MOST_OPERATIONS, 2 * landscape.tape.calls if landscape else 0)
            if landscape:
                found[place] = landscape
                self._sample(landscape, self.effort * _SAMPLING / len(first), symmetric=300)
        return [found[place] for place in sorted(found)]

    def _decide(self, first: list[Sizes]) -> None:
        """Ask z3 for a counterexample at the three smallest sizes."""
        lengths = {count for symbol in self.parameters.arrays for count in free_symbols(symbol)}
        if not lengths.issuperset(self.space.symbols):  # The other counts may be plain numbers, which z3 can choose.
            self._follow_leads(
                {count: size for sizes in first[:1] for count, size in sizes.items() if count in lengths}
            )
        for sizes in first[:3]:
            self._follow_leads(sizes)

    def _follow_leads(self, sizes: Sizes) -> None:
        for lead in leads_at(self.claim, sizes, self.rng):
            with suppress(InputError, NoValueError, TooLargeError):  # A count may be past the limit.
                self.trial.probe(self.proposer.measured(lead.instance))
            if lead.is_certain:
                self.trial.fall_short(
                    f"z3 finds that it fails near {in_words(lead.instance, digits=6)}, which ball arithmetic cannot "
                    "confirm."
                )

    def _sample_other_solutions(self, small: list[Landscape]) -> None:
        """Sample the solutions of equations that the main search may miss.

        Solving an equation for one variable may have lost some, and one that stands in an "or" is never met by chance.
        """
        cases = [Parameters(self.claim, solves_equations=False)] if self.proposer.equations else []
        cases += (
            Parameters(replace(self.claim, given=(*self.claim.given, it))) for it in optional_equations(self.claim)
        )
        for parameters, sizes in itertools.product(cases[:8], [it.sizes for it in small[:3]]):
            with suppress(NoValueError, TooLargeError, UndefinedError):
                landscape = Landscape(parameters, sizes, self._slack, _MOST_OPERATIONS)
                self.proposer.confirm_violations(landscape, landscape.survey(landscape.draw(400, self.rng)))

    def _try_literals(self, landscape: Landscape) -> None:
        """Give each real variable the numbers that the statement names, at which it may jump, and extreme ones."""
        literals = {number for part in (self.claim.states, *self.claim.given) for number in part.atoms(sympy.Rational)}
        values = [
            sign * Fraction(it.p, it.q) for it in sorted(literals, key=abs) if abs(it) not in (0, 1) for sign in (1, -1)
        ]
        values += [Fraction(10) ** 300, Fraction(10) ** -300]
        reals = [it for it in self.parameters.arrays if it.type == "real" and not it.shape.dims]
        survey = self._surveys[landscape]
        for point in survey.points[survey.feasible][-1:]:
            with suppress(NoValueError, TooLargeError, UndefinedError):
                instance = landscape.instance(starts.rounded(point, 3), self.rng)
                for value, symbol in itertools.islice(itertools.product(values, reals), _MOST_LITERALS):
                    number = written_number(starts.nudged(value, self.rng) if symbol.generic else value)
                    self.trial.probe(self.proposer.measured(instance | {symbol.name: number}))

    def _require_no_estimated_tie(self, landscape: Landscape) -> None:
        """Rule out a pass if the sides of a strict inequality overlap anywhere. Estimates never show more than that."""
        parts = [part for part in f.conjuncts(self.claim.states) if isinstance(part, f.Below | f.Above | f.Not)]
        strict = [f.Equal(*comparison.args) for part in parts for comparison in comparisons_in(part)]
        for point in landscape.draw(2 * _PATTERNS, self.rng, special=True) if strict else ():
            self.proposer.propose(landscape, point)
        for sample in self.trial.having(Outcome.UNDECIDED):
            at = Evaluation(sample.measurement.values) if sample.measurement else None
            if at and all(at.truth(hypothesis) is Truth.TRUE for hypothesis in self.claim.hypotheses):
                known = (it for it in strict if all(entry for side in it.args for entry in at.value(side)))
                if any(at.truth(equation) is not Truth.FALSE for equation in known):
                    place = in_words(sample.instance, digits=6)
                    self.trial.fall_short(f"The sides of a strict inequality seem to meet at {place}. Try <= or >=.")
                    return

    def _sample_around(self, first: list[Sizes]) -> None:
        """Sample a little at each further size in turn, which exhausts a small range."""
        budget = self.effort * _AROUND * (6 if self.space.is_restricted else 1)
        for sizes in self.space.around_and_scattered(first, self.rng):
            landscape = self._landscape(sizes)
            if landscape and landscape.width <= 300:
                self._sample(landscape, 500)
                self._propose_lowest(landscape)
            budget -= 20 * landscape.tape.work(8) + 300 * landscape.width if landscape else _AROUND / 8
            if budget <= 0:
                return

    def _propose_lowest(self, landscape: Landscape) -> None:
        survey = self._surveys[landscape]
        for row in survey.lowest()[:1]:
            self.proposer.propose(landscape, starts.rounded(survey.points[row], 6))

    def simpler(self, violation: Sample) -> Sequence[Candidate]:
        """Offer short searches at smaller sizes, and then the same sizes with rounder numbers."""
        sizes = {symbol: violation.instance[symbol.name] for symbol in self.space.symbols}
        below = [partial(self._search_below, each) for each in self.space.smaller(sizes)]
        rounder = simpler_instances(violation.instance, self._landscape(sizes), self._slack, self.rng)
        candidates = [*below, *(partial(self._if_simpler, instance, violation.instance) for instance in rounder)]
        return [partial(self._if_affordable, candidate) for candidate in candidates]

    def _if_simpler(self, instance: Instance, current: Instance) -> Sample | None:
        instance = self.proposer.on_equations(instance, self.proposer.equations)
        return self.proposer.measured(instance) if complexity(instance) < complexity(current) else None

    def _if_affordable(self, candidate: Candidate) -> Sample | None:
        """Try a simpler instance, unless shrinking has already had its share of exact arithmetic."""
        self._shrinking_began = self._shrinking_began or self.proposer.exact_work()
        return candidate() if self.proposer.exact_work() - self._shrinking_began < _EXACT_SHRINKING else None

    def _landscape(self, sizes: Sizes, limit: int = _MOST_OPERATIONS) -> Landscape | None:
        self.trial.laboratory.poll()
        if (key := tuple(sizes.values())) not in self._landscapes:
            self._landscapes[key] = None
            try:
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

    def _sample(self, landscape: Landscape, work: float, *known: Array, symmetric: int = 0) -> None:
        """Survey special points, these known ones, so many `symmetric` ones, and as many others as the work allows."""
        each = 2 * landscape.tape.work_for_each + 0.4 * landscape.width + 2
        count = int(np.clip(work / each, 6 if self.is_estimated else 16, 20_000))
        special = landscape.draw(max(count // 8, _PATTERNS), self.rng, special=True)
        random = landscape.draw(count, self.rng, extreme=0 if self.is_estimated else 0.2)
        if symmetric and not self.is_estimated and any(symbol.shape.is_list for symbol in self.parameters.arrays):
            lists = landscape.joined(starts.symmetric_lists(landscape.shapes, symmetric, self.rng))
            random = np.vstack([random, lists])
        survey = landscape.survey(np.vstack([special, *known, random]))
        self._surveys[landscape] = self._sampled[landscape] = survey
        self._note_special(landscape, survey)
        self._inspect(landscape, survey)
        if landscape.width <= 100:
            self._propose_unknown(landscape, survey.points[survey.feasible & ~np.isfinite(survey.height)])
            for row in np.flatnonzero(survey.feasible & (np.abs(survey.height) < _TIE))[: 10 if self._has_ties else 1]:
                self.proposer.propose(landscape, starts.rounded(survey.points[row], 3))

    def _note_special(self, landscape: Landscape, survey: Survey) -> None:
        """Keep the slack of the special points that every size has, which come first in the survey."""
        usable = set(survey.lowest()) if not landscape.is_generic.any() else set()
        self._special[landscape] = [survey.height[row] if row in usable else math.nan for row in range(_PATTERNS)]

    def _propose_unknown(self, landscape: Landscape, points: Array) -> None:
        """Propose the most moderate of the points at which floats overflow or the statement may have no value."""
        self._unknown_looks += bool(len(points))
        most = _MOST_UNDEFINED if self._unknown_looks <= 4 else int(self._unknown_looks <= 12)
        for point in points[np.argsort(np.maximum(np.abs(points).max(axis=1), 3), kind="stable")[:most]]:
            if np.abs(point).max() <= MODERATE:
                self.proposer.propose_typical(landscape, point)
            else:
                self.proposer.propose(landscape, starts.rounded(point, 2))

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
            self.proposer.propose(landscape, short)
        return steps * work_of_a_step(landscape, count)

    def _sampled_ladder(self, rungs: list[Sizes]) -> list[Landscape]:
        """Sample at ever larger sizes for as long as that is cheap, and return their landscapes."""
        reached, limit = [], (1e6 if self.is_estimated else 1e5) * self.trial.effort
        for sizes in rungs[:2] if self.is_estimated else rungs:
            landscape = self._landscape(sizes)
            if not landscape or landscape.tape.work(32) > (1 if self.is_estimated else 25) * limit:
                break
            if landscape.tape.work(32) > limit:  # Only the special points, such as the identity, are still cheap.
                survey = landscape.survey(landscape.draw(_PATTERNS, self.rng, special=True))
                self._note_special(landscape, survey)
                self._inspect(landscape, survey)
            else:
                self._sample(landscape, 2e4 * self.effort)
            if any(hypothesis.atoms(lang.Every) for hypothesis in self.claim.given) and not self.is_estimated:
                self._follow_leads(sizes)  # Penalties cannot climb a long chain of hypotheses.
            reached.append(landscape)
        return reached

    def _grow(self, small: list[Landscape], ladders: list[list[Landscape]]) -> None:
        """Descend at ever larger sizes while that lowers the least slack, and say so if it never stops doing that."""
        for reached in ladders:
            ladder = [landscape for landscape in reached if landscape in self._surveys]
            before, is_falling = min((self._least.get(it, 2) for it in small), default=2), False
            for place, landscape in enumerate(ladder):
                if is_falling or place == 0 or self._least.get(landscape, 2) < before - _TIE:
                    self._descend(landscape, self.effort * _GROWTH / len(ladders) / 4, _STEPS // 2)
                least = self._least.get(landscape, 2)
                is_falling, before = _TIE < least < 0.97 * before, min(least, before)
            if is_falling:
                self.trial.remarks.append(
                    "The slack was still falling at the largest sizes, so it may fail beyond them."
                )
            line = [it for it in small if reached[1:] and _is_in_line(it.sizes, reached[0].sizes, reached[1].sizes)]
            self._require_no_failure_ahead([*line, *reached])
            for landscape in (it for it in ladder if it.width <= 300 and len(it.tape.steps) <= 1000):
                self._propose_lowest(landscape)

    def _require_no_failure_ahead(self, line: list[Landscape]) -> None:
        """Rule out a pass if the least slack, or that of one special point, is on its way below 0 as the sizes grow."""
        by_size = {max(landscape.sizes.values()): landscape for landscape in line}
        rows = {size: [self._least.get(it, math.nan), *self._special[it]] for size, it in sorted(by_size.items())}
        for column in zip(*rows.values(), strict=True):
            slacks = dict(zip(rows, column, strict=True))
            last = by_size[max(slacks)].sizes
            if not math.isnan(column[-1]) and is_heading_for_failure(slacks) and self.space.goes_beyond(last):
                self.proposer.doubt_larger_sizes(last)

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
        instances = (sample.instance for sample in self.trial.having(Outcome.SATISFIED))
        decided = [{symbol: instance[symbol.name] for symbol in self.space.symbols} for instance in instances]
        remarks = [f"The decided instances had {sizes_in_words(decided)}."] if decided and self.space.symbols else []
        self.trial.remarks[:] = dict.fromkeys([*remarks, *self.trial.remarks])


def _is_in_line(sizes: Sizes, first: Sizes, second: Sizes) -> bool:
    """Return whether sizes lie on the line through two others, along which some counts grow together."""
    growing = {size for count, size in sizes.items() if first[count] != second[count]}
    return len(growing) == 1 and all(size == first[it] for it, size in sizes.items() if first[it] == second[it])
