"""Showing the sign of a term from its value at one end of an interval and the sign of its derivative.

The term is a polynomial in its atoms, and differentiating it as it stands seldom makes it simpler. Dividing first does.
The derivative of log(u) + r(x) has no logarithm left, and that of a quotient by p(x)·exp(u) has one exponential fewer.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise

import numpy as np
from flint import arb

from ibverify.language import formula as f
from ibverify.language.binders import Lambda, Variable, bind
from ibverify.language.formula import ONE, ZERO, Expr, Formula
from ibverify.proofs import calculus, rules
from ibverify.proofs.definedness import obligations
from ibverify.proofs.proof import at, identity
from ibverify.proofs.provers.elementary import algebra
from ibverify.proofs.provers.elementary.algebra import atoms, collected, gap, is_strict, like, product, variables
from ibverify.proofs.provers.elementary.enclosures import enclosures, outward
from ibverify.proofs.provers.elementary.normal import normal_form, with_positive_factors
from ibverify.proofs.provers.elementary.regions import Method, Reasons, Region, Shown, StuckError
from ibverify.proofs.provers.elementary.samples import Points


def by_slopes(goal: Formula, region: Region, node: Expr) -> Iterator[Method]:
    """Yield ways to use the derivative of a quotient of the term, those with the simplest derivative first."""
    options = [(x, *quotient) for x in variables(node) for quotient in _quotients(node, region, x)]
    for x, function, divisor in sorted(options, key=lambda option: _difficulty(*option[:2])):
        slope = calculus.derivative(function, x)
        slopes = region.signs(slope) - {0}
        values = {place: region.signs(function.xreplace({x: place})) for place in places(region, x, slope, function)}
        fitting = sorted((place for place in values if values[place] <= {0, 1}), key=lambda place: 1 in values[place])
        for place in fitting:
            sides = region.signs(x - place)
            between = (slope.xreplace({x: (x * share + place * (16 - share)) / 16}) for share in (1, 8))
            if sides in ({1}, {-1}) and slopes <= sides and all(region.signs(each) <= {0, *sides} for each in between):
                yield partial(_by_quotient, goal, region, node, function, divisor, x, place)
                break
            is_worthwhile = values[place] == {0} or variables(node) != [x] or not place.has(f.Root)
            if slopes == sides == {1, -1} and is_worthwhile and region.signs(slope.xreplace({x: place})) == {0}:
                yield partial(region.cut, goal, x, place)
                break
        else:
            if slopes == {1, -1} and variables(node) == [x]:
                yield partial(_by_isolating, goal, region, node, slope, x)


def places(region: Region, x: Variable, node: Expr, context: Expr = ZERO) -> list[Expr]:
    """Return the ends of x, the zeros of a term, and where arguments in it or in its context are simple or equal."""
    both = f.Plus(node, context)
    values = [atom for atom in algebra.nested_atoms(both) if atom.args and x in variables(atom)]
    zeros = [node, *(atom.args[0] - int(isinstance(atom, f.Logarithm)) for atom in values)]
    zeros += (f.Minus(a.args[0], b.args[0]) for a, b in combinations(values, 2) if a.func is b.func)
    zeros += (it.args[0] - f.pi * k / 2 for it in values if isinstance(it, f.Sine | f.Cosine) for k in (1, 2, -1))
    found = [*algebra.ends(region.facts, x), *(root for zero in zeros for root in algebra.roots(zero, x))]
    found += [ZERO, ONE, *(y for y in variables(both) if y != x)]
    defined = (each for each in dict.fromkeys(found) if None not in region.signs(each))
    return list(dict.fromkeys(algebra.expanded(normal_form(each, region.points)[0]) for each in defined))


def by_sign_of(goal: Formula, region: Region, node: Expr) -> Reasons:
    """Cut the region where a term changes its sign, at a value of one variable if possible."""
    for x in reversed(variables(node)):
        for place in places(region, x, node):
            if region.signs(node.xreplace({x: place})) == {0} and region.signs(x - place) >= {1, -1}:
                return region.cut(goal, x, place)
    return region.cut(goal, node, ZERO)


def _values_of(node: Expr, x: Variable) -> list[Expr]:
    """Return the atoms of a term in which x stands under a transcendental function."""
    return [atom for atom in atoms(node) if any(x in variables(each) for each in algebra.transcendental(atom))]


def _quotients(node: Expr, region: Region, x: Variable) -> list[tuple[Expr, Expr]]:
    """Return the term over positive divisors: those that make one summand constant, or free log or x of a factor."""
    quotients, values = {ONE: node}, _values_of(node, x)
    for groups in (collected(node, values), collected(node, [x])):
        for monomial, coefficient in groups.items() if values and len(groups) > 1 else ():
            varying = [each for each in with_positive_factors(coefficient, region.points)[1] if x in variables(each[0])]
            powers = [each for each in monomial if isinstance(each[0], f.Exponential | f.Cosine)]
            for divisor in (powers, [*varying, *powers]):
                if all(region.signs(factor) == {1} for factor, _ in divisor) and product(divisor) not in quotients:
                    terms = (product([(c, 1), *m, *algebra.inverted(divisor)]) for m, c in groups.items())
                    quotients[product(divisor)] = algebra.total(with_positive_factors(t, region.points) for t in terms)
    return [(function, divisor) for divisor, function in quotients.items()]


def _difficulty(x: Variable, function: Expr) -> tuple[int, int]:
    """Return how many more derivatives the factors of a function's derivative seem to need, and how long they are."""
    rounds = size = 0
    for factor, power in algebra.factored(calculus.derivative(function, x))[1]:
        size += len(algebra.summands(factor))
        is_mixed = sum(x in variables(atom) for atom in atoms(factor)) > 1
        if _values_of(factor, x) and is_mixed and power > 0 and power % 2:
            for monomial, coefficient in collected(factor, _values_of(factor, x)).items():
                has_logarithm = any(isinstance(atom, f.Logarithm | f.Arctangent) for atom, _ in monomial)
                rounds += (1 + algebra.degree(coefficient, [x])) * (3 if has_logarithm else 1)
    return rounds, size


def _by_quotient(
    goal: Formula, region: Region, node: Expr, function: Expr, divisor: Expr, x: Variable, end: Expr
) -> Reasons:
    """Show the sign of a term from that of the function that is its quotient by a positive divisor."""
    claim, whole = like(goal, function), f.Times(function, divisor)
    reasons = _by_derivative(claim, region, x, end)
    if divisor == ONE:
        return region.step(goal, reasons)
    signs = region.cite([rules.sign_of_product(like(goal, whole)), identity(node, whole)], known=claim)
    return region.step(goal, region.step(claim, reasons), signs)


def _by_derivative(goal: Formula, region: Region, x: Variable, end: Expr) -> Reasons:
    """Show that a function has the goal's sign at one end, and does not fall on the way from there to x."""
    function, t, is_rising = gap(goal), region.new_variable(), region.signs(x - end) == {1}
    body, at_end = function.xreplace({x: t}), function.xreplace({x: end})
    a, b = (end, x) if is_rising else (x, end)
    away, beyond = (f.AtLeast, f.Above) if is_rising else (f.AtMost, f.Below)
    must_rise = is_strict(goal) and region.signs(at_end) != {1}
    order = beyond if must_rise else away

    deeper = replace(region, depth=region.depth + 1)
    reasons = deeper.show(*obligations(end), order(x, end))
    reasons += deeper.without(x).show(f.AtLeast(at_end, ZERO) if must_rise else like(goal, at_end))
    closed = deeper.given(t >= a, t <= b)
    inside = deeper.without(x).given(beyond(t, end), *_inherited(region, x, end, t, (t > a) & (t < b)))
    needs = [(closed, need) for need in calculus.domain(body, t, f.AtLeast)]
    roots = (atom for atom in algebra.nested_atoms(body) if isinstance(atom, f.Root) and t in variables(atom))
    needs += ((inside, f.Above(root.args[0], ZERO)) for root in roots)
    for where, need in dict.fromkeys([*needs, (inside, order(calculus.derivative(body, t), ZERO))]):
        shown = where.show(need)  # What is about t must be a step, which the rule can take at any t.
        reasons += shown if all(isinstance(each, Shown) for each in shown) else where.step(need, shown)
    comparison = order(function.xreplace({x: b}), function.xreplace({x: a}))
    return [*reasons, rules.monotone(comparison, bind(Lambda, [t], body), a, b)]


def _inherited(region: Region, x: Variable, end: Expr, t: Variable, between: Formula) -> Iterator[Formula]:
    """Yield the facts that limit how far x lies from the end, as strict bounds on a point t between the two."""
    for fact in region.facts:
        if type(fact) in f.OPPOSITE and x in atoms(fact) and not any(x in variables(it) for it in obligations(fact)):
            bound = (f.Below if isinstance(fact, f.AtMost | f.Below) else f.Above)(*fact.xreplace({x: t}).args)
            is_limit = 1 in region.signs(f.Minus(gap(fact).xreplace({x: end}), gap(fact)))
            if is_limit and region.implies(bound, between):
                yield bound


def _by_isolating(goal: Formula, region: Region, node: Expr, slope: Expr, x: Variable) -> Reasons:
    """Cut out an interval around a zero of the derivative, so short that enclosures show the goal on it."""
    known = sorted(zip(map(float, region.points.of(x)), region.points.signs(slope), strict=True))
    (low, sign), (high, _) = next(pair for pair in pairwise(known) if pair[0][1] != pair[1][1])
    for _ in range(45):
        middle = (low + high) / 2
        is_before = Points({x: np.array([arb(middle)])}, 1).signs(slope) == [sign]
        low, high = (middle, high) if is_before else (low, middle)
    for digits in range(1, 11):
        a, b = outward(arb(low).union(high), digits)
        if enclosures(node, {x: (a, b)}):
            return region.step(goal, region.cases(goal, [x <= a], [x >= a, x <= b], [x >= b]))
    raise StuckError


def by_reciprocal(goal: Formula, region: Region, x: Variable) -> Reasons:
    """Put 1/t for a positive x without an upper bound, so that the limit as x grows becomes a value at t = 0."""
    ends, t, node = algebra.ends(region.facts, x), region.new_variable(), gap(goal)
    if x not in region.search.own or any(region.signs(x - end) != {1} for end in (ZERO, *ends)):
        raise StuckError
    bounds = [t <= 1 / end for end in ends if end.is_Rational and end > 0]
    shown = region.without(x).cases(like(goal, node.xreplace({x: 1 / t})), [t > 0, *bounds])
    twice = 1 / (1 / x)
    back = rules.replace_equals(node.xreplace({x: twice}), twice, x)
    return region.step(goal, region.show(x > 0), shown, [at({t: 1 / x}), back])
