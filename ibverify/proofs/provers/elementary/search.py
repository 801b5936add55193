"""Proving that a term with exp, log, real powers or trigonometric functions is positive, or not negative.

The search tries these in turn, and recurs on the signs that each leaves to show.

1. Hand z3 the textbook facts about the values in the term: their ranges, their order and their tangent lines.
2. Split at kinks, rewrite by the laws of the functions, and factor. The sign of each factor is then shown on its own.
3. If the variables hardly vary, enclose each value between two decimals.
4. If the term compares an exponential with something positive, compare their logarithms.
5. Differentiate, after dividing by what makes the derivative simplest. If the derivative has one sign, the term is
   least at one end, where one variable fewer is left. Otherwise cut the domain where the derivative vanishes.

Each sign is first looked up at sample points, so that no work goes into a goal that is false.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations, islice, pairwise
from typing import TypeAlias

import flint
import numpy as np

from ibverify.errors import IbverifyError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import Count, Variable
from ibverify.language.formula import Expr, Formula
from ibverify.proofs import calculus, rules
from ibverify.proofs.arithmetic import solve
from ibverify.proofs.calculus import ONE, ZERO
from ibverify.proofs.definedness import obligations
from ibverify.proofs.proof import Earlier, Identity, Lemma, Proof, RuleUse, identity
from ibverify.proofs.provers.elementary.algebra import (
    Factors,
    atoms,
    collected,
    expanded,
    factored,
    gap,
    nested_atoms,
    product,
    roots,
    summands,
    total,
    variables,
)
from ibverify.proofs.provers.elementary.enclosures import enclosures, outward
from ibverify.proofs.provers.elementary.normal import normal_form, with_positive_factors
from ibverify.proofs.provers.elementary.regions import Points, Region, has_values, is_strict

_PRECISION = 160
_MOST_GOALS = 150
_MOST_DERIVATIVES = 6
_MOST_TERMS = 60
_MOST_COMPARED = 5
_KINKS = f.Magnitude | f.Smaller | f.Larger
_BASE_VALUES: dict[type, Expr] = {f.Exponential: f.exp(0), f.Logarithm: f.log(1), f.Sine: f.sin(0), f.Cosine: f.cos(0)}


class _StuckError(IbverifyError):
    """A goal is false at a sample point, or no method shows it."""


@dataclass(frozen=True, eq=False)
class Shown:
    """A step that has been found. It joins the proof only if the last step rests on it."""

    statement: Formula
    reasons: "Reasons"


Reasons: TypeAlias = list[Shown | RuleUse | Identity]
Method: TypeAlias = Callable[[], Reasons]


def prove_elementary(lemma: Lemma) -> Proof | None:
    """Suggest a proof of a lemma without quantifiers that has exp, log, a real power or a trigonometric function."""
    hypotheses = [part for each in lemma.hypotheses for part in f.conjuncts(each) if has_values(part)]
    if not has_values(lemma.states) or not any(map(_transcendental, [lemma.states, *hypotheses])):
        return None
    own = tuple(variables(f.all_of(lemma.states, *hypotheses)))
    search = Search(own)
    try:
        with flint.ctx.workprec(_PRECISION):
            region = Region(own, (*hypotheses, *search.consequences(hypotheses)))
            closing = search.establish(lemma.states, region)
            if len(closing) == 1 and isinstance(closing[0], Shown):
                closing = closing[0].reasons
            closing = [*search.defined(lemma.states, region), *closing]
    except (_StuckError, ZeroDivisionError):
        return None
    proof = Proof(lemma)

    @cache
    def written(reason: Shown | RuleUse | Identity) -> Earlier | RuleUse | Identity:
        if isinstance(reason, Shown):
            return proof.have(reason.statement, *map(written, dict.fromkeys(reason.reasons)))
        return reason

    return proof.qed(*map(written, dict.fromkeys(closing)))


def _transcendental(node: f.Node) -> list[Expr]:
    return [atom for atom in nested_atoms(node) if not isinstance(atom, Variable | f.Root | _KINKS)]


def _first(methods: Iterable[Method]) -> Reasons:
    """Return the result of the first method that is not stuck."""
    for method in methods:
        with suppress(_StuckError):
            return method()
    raise _StuckError


def _positive(node: Expr, strictly: bool) -> Formula:
    return (f.Above if strictly else f.AtLeast)(node, ZERO)


class Search:
    """The search for one proof. Its methods return the reasons from which their goal follows, or are stuck."""

    def __init__(self, own: Sequence[Variable]) -> None:
        self.points = cache(Region.sample)
        self.goals_left, self.depth = _MOST_GOALS, 0
        self.results: dict[tuple[Formula, Region], Reasons | None] = {}
        self.as_reals = {x: Variable(x.name) for x in own if isinstance(x, Count)}
        self.spare = [Variable(name) for name in "tsuvwzrkhgabc" if name not in {x.name for x in own}]

    def follows(self, goal: Formula, facts: Iterable[Formula]) -> bool:
        """Return whether z3 derives the goal with little effort."""
        return solve([each.xreplace(self.as_reals) for each in (~goal, *facts)]).is_possible is False

    def consequences(self, hypotheses: Sequence[Formula]) -> Iterator[Formula]:
        """Yield bounds that the hypotheses imply and that are easier to read: without a kink, or without a variable."""
        for fact in (each for each in hypotheses if type(each) in f.OPPOSITE):
            kinks = [atom for atom in atoms(fact) if isinstance(atom, _KINKS)]
            changes: list[dict[Expr, Expr]] = [{kink: side} for kink in kinks for side in _branches(kink)]
            changes += ({x: value} for x, value in _solved(hypotheses) if x in variables(fact))
            yield from (each for each in map(fact.xreplace, changes) if self.follows(each, hypotheses))

    def signs(self, node: Expr, region: Region) -> set[int | None]:
        return set(self.points(region).signs(node))

    def step(self, claim: Formula, region: Region, reasons: Reasons) -> Reasons:
        """Return the step that a claim holds in the region, as the one reason for it."""
        return [Shown(region.stating(claim), [*self.defined(claim, region), *reasons])]

    def defined(self, node: f.Node, region: Region) -> Reasons:
        """Show that a term or a formula is defined."""
        return [reason for need in dict.fromkeys(obligations(node)) for reason in self.establish(need, region)]

    def cited(self, use: RuleUse | Identity, region: Region, known: Formula | None = None) -> Reasons:
        """Show the signs that a reason needs, but for one that is `known`, and add the reason."""
        if isinstance(use, Identity):
            return [*self.defined(f.equal(use.left, use.right), region), use]
        needs = (need for need in use.rule.build(*use.arguments)[0] if type(need) in f.OPPOSITE and need != known)
        return [*(reason for need in needs for reason in self.establish(need, region)), use]

    def establish(self, goal: Formula, region: Region) -> Reasons:
        """Show any formula. Each is tried once in each region."""
        if goal in region.facts:
            return []
        if not variables(goal) and has_values(goal) and self.points(region).count:
            region = replace(region, premises=())
        if (goal, region) not in self.results:
            self.results[goal, region] = None
            self.results[goal, region] = _first(self._methods(goal, region))
        result = self.results[goal, region]
        if result is None:
            raise _StuckError
        return result

    def _all(self, goals: Iterable[Formula], region: Region) -> Reasons:
        return [reason for goal in goals for reason in self.establish(goal, region)]

    def _methods(self, goal: Formula, region: Region) -> Iterator[Method]:
        if isinstance(goal, lang.Whole):
            yield from [list] if lang.is_whole(goal.args[0]) else []
        elif isinstance(goal, f.AllOf):
            yield partial(self._all, goal.args, region)
        elif isinstance(goal, f.Implies):
            yield partial(self.by_cases, goal.args[1], region, [f.conjuncts(goal.args[0])])
        elif isinstance(goal, f.AnyOf):
            yield from (partial(self.establish, part, region) for part in goal.args)
        elif isinstance(goal, f.Not) and isinstance(goal.args[0], f.Equal):
            yield from (partial(self.establish, order(*goal.args[0].args), region) for order in (f.Above, f.Below))
            yield partial(self.by_facts, goal, region)
        elif isinstance(goal, f.Not) and type(goal.args[0]) in f.OPPOSITE:
            yield partial(self.establish, f.OPPOSITE[type(goal.args[0])](*goal.args[0].args), region)
        elif isinstance(goal, f.Comparison) and self.points(region).satisfy(goal).all():
            yield from self._for_comparison(goal, region)

    def _for_comparison(self, goal: Formula, region: Region) -> Iterator[Method]:
        node = gap(goal)
        if not atoms(node):
            yield list
        self.goals_left -= 1
        if self.goals_left < 0 or len(summands(node)) > _MOST_TERMS:
            return
        if not self.points(region).count:
            yield partial(self.by_facts, goal, region)
            return
        if self.depth == 0 and not _is_polynomial(node) and _transcendental(node):
            yield partial(self.by_facts, goal, region)
        for x, value in _solved(region.facts):
            if x in variables(node) and not any(True for _ in obligations(value)):
                yield partial(self.by_replacing, goal, region, x, value, [])
                return
        for atom in nested_atoms(node):
            if isinstance(atom, _KINKS) or (isinstance(atom, f.Power) and not self._has_positive_base(atom, region)):
                yield partial(self.by_branches, goal, region, atom)
                return
        normal, rewrites = normal_form(node, self.points(region))
        factors = factored(normal)[1]
        if rewrites or not _is_polynomial(normal) or [power for _, power in factors] != [1]:
            yield partial(self.by_factors, goal, region, normal, rewrites)
            yield partial(self.by_facts, goal, region)
        elif isinstance(goal, f.Equal):
            yield partial(self._all, [f.AtLeast(*goal.args), f.AtMost(*goal.args)], region)
        else:
            yield from self._for_irreducible(goal, region, expanded(normal))

    def _for_irreducible(self, goal: Formula, region: Region, node: Expr) -> Iterator[Method]:
        if not variables(node) and _transcendental(node):
            yield partial(self.by_facts, goal, region, ranges_only=True)
            yield partial(self.by_enclosures, goal, region, node)
        yield partial(self.by_facts, goal, region)
        if variables(node) and any(map(_transcendental, [node, *region.facts])):
            yield partial(self.by_enclosures, goal, region, node)
            for atom in atoms(node):
                if isinstance(atom, f.Exponential) and variables(atom):
                    yield partial(self.by_logarithms, goal, region, node, atom)
            if self.depth < _MOST_DERIVATIVES:
                yield from islice(self._by_differentiating(goal, region, node), 3)

    def by_facts(self, goal: Formula, region: Region, ranges_only: bool = False) -> Reasons:
        """Let z3 derive the goal from textbook facts about its atoms, and keep only those that it needs."""
        given = [*region.facts, *obligations(goal)]
        if any(each.has(lang.Whole) for each in given):
            given = list(region.facts)
        values = list(dict.fromkeys(each for part in (goal, *region.facts) for each in _transcendental(part)))
        ranges = list(_ranges(values))

        def suffice(uses: Sequence[RuleUse]) -> bool:
            return self.follows(goal, [*given, *(use.rule.build(*use.arguments)[1] for use in uses)])

        uses = ranges
        if not suffice(ranges):
            uses = [*_comparisons(values), *ranges]
            if ranges_only or uses == ranges or not suffice(uses):
                raise _StuckError
        for use in list(uses):
            fewer = [each for each in uses if each != use]
            uses = fewer if suffice(fewer) else uses
        reasons = [reason for use in uses for reason in self.cited(use, region)]
        is_linear = all(sum(abs(power) for _, power in factors) <= 1 for _, factors in summands(gap(_bare(goal))))
        is_evident = is_linear and _is_polynomial(gap(_bare(goal))) and set(uses) <= set(ranges)
        return reasons if is_evident else self.step(goal, region, reasons)

    def by_cases(self, goal: Formula, region: Region, cases: Sequence[Sequence[Formula]]) -> Reasons:
        """Show the goal under each list of premises. The caller sees to it that they cover the region."""
        reasons: Reasons = []
        for premises in cases:
            part = region.given(*premises)
            if part == region:
                raise _StuckError
            reasons += self.defined(f.all_of(*premises), region)
            shown = self.establish(goal, part)
            is_step = len(shown) == 1 and isinstance(shown[0], Shown) and shown[0].statement == part.stating(goal)
            reasons += shown if is_step else self.step(goal, part, shown)
        return reasons

    def by_cut(self, goal: Formula, region: Region, left: Expr, right: Expr) -> Reasons:
        """Show the goal where left ≥ right, and where left ≤ right."""
        cases: list[list[Formula]] = [[f.AtLeast(left, right)], [f.AtMost(left, right)]]
        return self.step(goal, region, self.by_cases(goal, region, cases))

    def by_sign_of(self, goal: Formula, region: Region, node: Expr) -> Reasons:
        """Cut the region where a term changes its sign, at a value of one variable if possible."""
        for x in reversed(variables(node)):
            for place in self._places(region, x, [node]):
                if self.signs(node.xreplace({x: place}), region) == {0} and self.signs(x - place, region) >= {1, -1}:
                    return self.by_cut(goal, region, x, place)
        return self.by_cut(goal, region, node, ZERO)

    def by_replacing(self, goal: Formula, region: Region, old: Expr, new: Expr, reasons: Reasons) -> Reasons:
        """Show the goal with a part replaced by another, to which it is equal for these reasons."""
        node = gap(goal)
        rest = self.establish(_like(goal, node.xreplace({old: new})), region)
        return self.step(goal, region, [*reasons, rules.replace_equals(node, old, new), *rest])

    def _has_positive_base(self, power: Expr, region: Region) -> bool:
        with suppress(_StuckError):
            self.establish(_positive(power.args[0], True), region)
            return True
        return False

    def by_branches(self, goal: Formula, region: Region, atom: Expr) -> Reasons:
        """Replace |u|, a minimum or a maximum by the branch that it takes, and a power by 0 where its base is 0."""
        if isinstance(atom, f.Power):
            base, exponent = atom.args
            if f.equal(base, 0) in region.premises:
                reasons = [*self.establish(_positive(exponent, True), region), rules.small_powers(atom)]
                return self.by_replacing(goal, region, atom, ZERO, reasons)
            cases = self.by_cases(goal, region, [[_positive(base, True)], [f.equal(base, 0)]])
            return self.step(goal, region, [*self.establish(_positive(base, False), region), *cases])
        first, second = _branches(atom)
        lead = (
            first
            if isinstance(atom, f.Magnitude)
            else gap((f.AtMost if atom.func is f.Smaller else f.AtLeast)(first, second))
        )
        if self.signs(lead, region) >= {1, -1}:
            return self.by_sign_of(goal, region, lead)
        branch, order = (second, f.AtMost) if -1 in self.signs(lead, region) else (first, f.AtLeast)
        return self.by_replacing(goal, region, atom, branch, self.establish(order(lead, ZERO), region))

    def by_factors(
        self, goal: Formula, region: Region, normal: Expr, rewrites: Sequence[RuleUse | Identity]
    ) -> Reasons:
        """Write the goal's normal form as a product, and show the sign of each factor."""
        coefficient, factors = with_positive_factors(normal, self.points(region))
        whole = product(factors, coefficient) if coefficient != ZERO else ZERO
        reasons: Reasons = []
        if isinstance(goal, f.Equal) and coefficient != ZERO:
            return self._all([f.AtLeast(*goal.args), f.AtMost(*goal.args)], region)
        for factor, power in sorted(factors, key=lambda each: len(summands(each[0]))):
            if self.signs(factor, region) >= {1, -1} and (power % 2 or power < 0 or is_strict(goal)):
                return self.by_sign_of(goal, region, factor)
        if coefficient != ZERO:
            reasons += self.cited(rules.sign_of_product(_like(goal, whole)), region)
        equations = [*rewrites, identity(normal, whole)]
        return self.step(goal, region, [*reasons, *(each for use in equations for each in self.cited(use, region))])

    def by_enclosures(self, goal: Formula, region: Region, node: Expr) -> Reasons:
        """Bound each atom by decimals, if each variable lies between two rational numbers."""
        box = {}
        for x in variables(node):
            ends = [end for end in region.ends(x) if end.is_Rational]
            lower, upper = ([end for end in ends if self.signs(x - end, region) == {side}] for side in (1, -1))
            if not lower or not upper:
                raise _StuckError
            box[x] = max(lower), min(upper)
        found = enclosures(node, box)
        if not found:
            raise _StuckError
        steps: dict[Expr, Reasons] = {}
        for atom, enclosure in found.items():
            where = region if variables(atom) else replace(region, premises=())
            inner = [reason for each in nested_atoms(atom) for reason in steps.get(each, [])]
            reasons = [reason for use in enclosure.reasons for reason in self.cited(use, where)]
            steps[atom] = self.step(enclosure.bounds, where, [*inner, *reasons])
        return self.step(goal, region, [reason for each in steps.values() for reason in each])

    def by_logarithms(self, goal: Formula, region: Region, node: Expr, power: Expr) -> Reasons:
        """Compare the logarithms of the two sides, one of which is a multiple of an exponential."""
        sides = {}
        for monomial, coefficient in collected(node, [power]).items():
            signs = self.signs(coefficient, region)
            sides[frozenset(signs)] = product([(coefficient if signs == {1} else expanded(-coefficient), 1), *monomial])
        if len(collected(node, [power])) != 2 or sides.keys() != {frozenset({1}), frozenset({-1})}:
            raise _StuckError
        greater, smaller = f.log(sides[frozenset({1})]), f.log(sides[frozenset({-1})])
        order = self.cited(rules.same_order(greater, smaller), region)
        return self.step(goal, region, [*order, *self.establish(_like(goal, greater - smaller), region)])

    def _places(self, region: Region, x: Variable, nodes: Sequence[Expr]) -> list[Expr]:
        """Return values of x that stand out: the region's ends, and where a term or an argument in it is simple."""
        values = [atom for node in nodes for atom in nested_atoms(node) if atom.args and x in variables(atom)]
        zeros = [*nodes, *(atom.args[0] - int(isinstance(atom, f.Logarithm)) for atom in values)]
        zeros += (f.Minus(a.args[0], b.args[0]) for a, b in combinations(values, 2) if a.func is b.func)
        zeros += (
            atom.args[0] - f.pi * k / 2 for atom in values if isinstance(atom, f.Sine | f.Cosine) for k in (1, 2, -1)
        )
        others = dict.fromkeys(y for node in nodes for y in variables(node) if y != x)
        found = dict.fromkeys(
            [*region.ends(x), *(root for zero in zeros for root in roots(zero, x)), ZERO, ONE, *others]
        )
        points = self.points(region)
        defined = (each for each in found if None not in points.signs(each))
        return list(dict.fromkeys(expanded(normal_form(each, points)[0]) for each in defined))

    def _by_differentiating(self, goal: Formula, region: Region, node: Expr) -> Iterator[Method]:
        """Yield ways to use the derivative of a quotient of the term, those with the simplest derivative first."""
        options: list[tuple[tuple[int, int], int, Variable, Expr, Expr, Expr]] = []
        for x in variables(node):
            for function, divisor in self._quotients(node, region, x):
                slope = calculus.derivative(function, x)
                options.append((_difficulty(slope, x), len(options), x, function, divisor, slope))
        for _, _, x, function, divisor, slope in sorted(options):
            slopes = self.signs(slope, region) - {0}
            values = {
                place: self.signs(function.xreplace({x: place}), region)
                for place in self._places(region, x, [slope, function])
            }
            places = sorted(
                (place for place in values if values[place] <= {0, 1}), key=lambda place: values[place] != {0}
            )
            if len(slopes) <= 1:
                ends = (place for place in places if self.signs(x - place, region) in ({1}, {-1}))
                for end in islice((end for end in ends if slopes <= self.signs(x - end, region)), 1):
                    yield partial(self.by_quotient, goal, region, node, (function, divisor), x, end)
                continue
            inner = (place for place in places if self.signs(x - place, region) >= {1, -1})
            turn = next((place for place in inner if self.signs(slope.xreplace({x: place}), region) == {0}), None)
            if turn is not None:
                yield partial(self.by_cut, goal, region, x, turn)
            elif variables(node) == [x]:
                yield partial(self.by_isolating, goal, region, node, slope, x)

    def _quotients(self, node: Expr, region: Region, x: Variable) -> Iterator[tuple[Expr, Expr]]:
        """Yield the term over positive divisors that free a logarithm of its factor or make one summand constant."""
        points = self.points(region)
        groups = collected(node, [atom for atom in atoms(node) if x in variables(atom) and _transcendental(atom)])
        divisors: list[Factors] = [[]]
        for monomial, coefficient in groups.items() if any(groups) else []:
            varying = [each for each in with_positive_factors(coefficient, points)[1] if x in variables(each[0])]
            powers = [each for each in monomial if isinstance(each[0], f.Exponential | f.Cosine)]
            divisors += [powers, [*varying, *powers]]
        for divisor in dict.fromkeys(map(product, divisors)):
            if all(self.signs(factor, region) == {1} for factor, _ in with_positive_factors(divisor, points)[1]):
                terms = (
                    with_positive_factors(f.Quotient(product([(c, 1), *m]), divisor), points) for m, c in groups.items()
                )
                yield node if divisor == ONE else total(terms), divisor

    def by_quotient(
        self, goal: Formula, region: Region, node: Expr, quotient: tuple[Expr, Expr], x: Variable, end: Expr
    ) -> Reasons:
        """Show the sign of a term from that of its quotient by a positive divisor."""
        function, divisor = quotient
        claim = _like(goal, function)
        reasons = self.by_derivative(claim, region, x, end)
        if divisor != ONE:
            whole = f.Times(function, divisor)
            signs = self.cited(rules.sign_of_product(_like(goal, whole)), region, known=claim)
            reasons = [*self.step(claim, region, reasons), *signs, *self.cited(identity(node, whole), region)]
        return self.step(goal, region, reasons)

    def by_derivative(self, goal: Formula, region: Region, x: Variable, end: Expr) -> Reasons:
        """Show that a function has the goal's sign at one end, and does not fall on the way from there to x."""
        function, is_rising = gap(goal), self.signs(x - end, region) == {1}
        t = next((each for each in self.spare if each not in region.variables), Variable("t"))
        body, at_end = function.xreplace({x: t}), function.xreplace({x: end})
        strictly = is_strict(goal) and self.signs(at_end, region) != {1}
        away, beyond = (f.AtLeast, f.Above) if is_rising else (f.AtMost, f.Below)
        order, (a, b) = beyond if strictly else away, (end, x) if is_rising else (x, end)
        closed = region.given(t >= a, t <= b)
        inherited = self._inherited(region, x, end, t)
        inside = region.without(x).given(beyond(t, end), *inherited)
        if not all(self.follows(each, [*region.facts, t > a, t < b]) for each in inherited):
            raise _StuckError
        self.depth += 1
        try:
            reasons = [*self.defined(end, region), *self.establish(order(x, end), region)]
            reasons += self.establish(_positive(at_end, is_strict(goal) and not strictly), region.without(x))
            slope = order(calculus.derivative(body, t), ZERO)
            for where, needs in (
                (closed, list(calculus.domain(body, t, f.AtLeast))),
                (inside, [*(each for each in calculus.domain(body, t, f.Above) if isinstance(each, f.Above)), slope]),
            ):
                for need in dict.fromkeys(needs):
                    shown = self.establish(need, where)
                    is_ready = all(isinstance(each, Shown) for each in shown) and (shown or need is not slope)
                    reasons += shown if is_ready else self.step(need, where, shown)
        finally:
            self.depth -= 1
        comparison = order(function.xreplace({x: b}), function.xreplace({x: a}))
        return [*reasons, rules.monotone(comparison, lang.bind(lang.Lambda, [t], body), a, b)]

    def _inherited(self, region: Region, x: Variable, end: Expr, t: Variable) -> list[Formula]:
        """Return the bounds on x that limit how far it lies from the end, as strict bounds on a point t between."""
        found: list[Formula] = []
        for fact in region.facts:
            if type(fact) in f.OPPOSITE and x in variables(fact):
                is_plain = not any(x in variables(each) for each in (*obligations(fact), *atoms(fact)) if each != x)
                at_end = gap(fact).xreplace({x: end})
                if (
                    is_plain
                    and self.signs(at_end, region) <= {0, 1}
                    and 1 in self.signs(f.Minus(at_end, gap(fact)), region)
                ):
                    found.append(
                        (f.Below if isinstance(fact, f.AtMost | f.Below) else f.Above)(*fact.xreplace({x: t}).args)
                    )
        return found

    def by_isolating(self, goal: Formula, region: Region, node: Expr, slope: Expr, x: Variable) -> Reasons:
        """Cut out an interval around a zero of the derivative, so short that enclosures show the goal on it."""
        points = self.points(region)
        known = sorted(zip(map(float, points.of(x)), points.signs(slope), strict=True), key=lambda each: each[0])
        (low, sign), (high, _) = next(pair for pair in pairwise(known) if pair[0][1] != pair[1][1])
        for _ in range(45):
            middle = (low + high) / 2
            is_before = Points({x: np.array([flint.arb(middle)])}, 1).signs(slope) == [sign]
            low, high = (middle, high) if is_before else (low, middle)
        for digits in range(1, 11):
            a, b = outward(flint.arb(low).union(high), digits)
            if enclosures(node, {x: (a, b)}):
                return self.step(goal, region, self.by_cases(goal, region, [[x <= a], [x >= a, x <= b], [x >= b]]))
        raise _StuckError


def _like(goal: Formula, node: Expr) -> Formula:
    """State that a term compares with 0 as the goal's gap does."""
    return f.equal(node, 0) if isinstance(goal, f.Equal) else _positive(node, is_strict(goal))


def _bare(goal: Formula) -> Formula:
    return goal.args[0] if isinstance(goal, f.Not) else goal


def _is_polynomial(node: Expr) -> bool:
    """Return whether a term is written without a divisor that has an atom."""
    if node in atoms(node):
        return True
    return not (isinstance(node, f.Quotient) and not node.args[1].is_Rational) and all(map(_is_polynomial, node.args))


def _branches(kink: Expr) -> tuple[Expr, Expr]:
    return (kink.args[0], -kink.args[0]) if isinstance(kink, f.Magnitude) else (kink.args[0], kink.args[1])


def _solved(facts: Iterable[Formula]) -> Iterator[tuple[Variable, Expr]]:
    """Yield the last variable of each linear equation, and its value."""
    for fact in facts:
        if isinstance(fact, f.Equal) and variables(fact) and not _transcendental(fact):
            x = variables(fact)[-1]
            values = roots(gap(fact), x)
            if len(values) == 1:
                yield x, values[0]


def _ranges(values: Sequence[Expr]) -> Iterator[RuleUse]:
    """Yield what is known of each value on its own."""
    has_angles = any(isinstance(value, f.Sine | f.Cosine) for value in values)
    for value in dict.fromkeys([*values, *[f.pi] * has_angles]):
        if isinstance(value, f.Exponential | f.Sine | f.Cosine | f.Pi):
            yield rules.known_range(value)
        if isinstance(value, f.Cosine) and f.sin(*value.args) in values:
            yield rules.function_law(value**2, value**2)


def _comparisons(values: Sequence[Expr]) -> Iterator[RuleUse]:
    """Yield how the values of each function compare with each other, and with its value at 0 or 1."""
    values = [value for value in values if type(value) in _BASE_VALUES][:_MOST_COMPARED]
    simple = list(dict.fromkeys(_BASE_VALUES[type(value)] for value in values))
    if any(isinstance(value, f.Exponential) for value in values):
        simple += (f.exp(value) for value in values if isinstance(value, f.Logarithm))
    pairs = [(a, b) for a, b in combinations(dict.fromkeys([*values, *simple]), 2) if a.func is b.func]
    yield from (rules.chord_slope(a, b) for a, b in pairs)
    yield from (rules.same_order(a, b) for a, b in pairs if isinstance(a, f.Exponential | f.Logarithm))
    yield from (rules.function_law(value, value) for value in simple)


def _difficulty(slope: Expr, x: Variable) -> tuple[int, int]:
    """Return how many more derivatives the factors of a derivative seem to need, and how long they are."""
    rounds = size = 0
    for factor, _ in factored(slope)[1]:
        varying = [atom for atom in atoms(factor) if x in variables(atom) and _transcendental(atom)]
        groups = collected(factor, varying)
        size += len(summands(factor))
        if varying and len(summands(factor)) > 1:
            for monomial, coefficient in groups.items():
                degree = max(dict(factors).get(x, 0) for _, factors in summands(coefficient))
                has_logarithm = any(isinstance(atom, f.Logarithm) for atom, _ in monomial)
                rounds += (1 + degree) * (3 if has_logarithm else 1)
    return rounds, size
