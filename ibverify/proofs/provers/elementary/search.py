"""Proving that a term with exp, log, real powers or trigonometric functions is positive, or not negative.

The search tries these in turn, and recurs on the signs that each leaves to show.

1. Hand z3 the textbook facts about the values in the term: their ranges, their order and their tangent lines.
2. Split at kinks, rewrite by the laws of the functions, and factor. The sign of each factor is then shown on its own.
3. If the variables hardly vary, enclose each value between two decimals.
4. Take logarithms or exponentials of both sides, if that leaves fewer values of functions.
5. Differentiate, after dividing by what makes the derivative simplest. If the derivative has one sign, the term is
   least at one end, where one variable fewer is left. Otherwise cut the domain where the derivative vanishes.

Each sign is first looked up at sample points, so that no work goes into a goal that is false.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice

import flint

from ibverify.language import formula as f
from ibverify.language.binders import Variable, Whole, is_whole
from ibverify.language.formula import ZERO, Expr, Formula
from ibverify.proofs import rules
from ibverify.proofs.definedness import obligations
from ibverify.proofs.proof import At, Earlier, Identity, Lemma, Proof, RuleUse, identity
from ibverify.proofs.provers.elementary import algebra
from ibverify.proofs.provers.elementary.algebra import KINKS, atoms, gap, like, product, transcendental, variables
from ibverify.proofs.provers.elementary.enclosures import by_enclosures
from ibverify.proofs.provers.elementary.facts import by_facts
from ibverify.proofs.provers.elementary.normal import normal_form, with_positive_factors
from ibverify.proofs.provers.elementary.regions import Method, Reasons, Region, Search, Shown, StuckError
from ibverify.proofs.provers.elementary.samples import has_values
from ibverify.proofs.provers.elementary.slopes import by_reciprocal, by_sign_of, by_slopes, places

_PRECISION = 160
_MOST_GOALS, _MOST_TERMS, _MOST_TERMS_FOR_Z3 = 200, 60, 10
_MOST_DERIVATIVES, _MOST_DIRECTIONS = 6, 3


def prove_elementary(lemma: Lemma) -> Proof | None:
    """Suggest a proof of a lemma without quantifiers that has exp, log, a real power or a trigonometric function."""
    goal = lemma.states
    hypotheses = _related(goal, [part for each in lemma.hypotheses for part in f.conjuncts(each) if has_values(part)])
    everything = f.all_of(goal, *hypotheses)
    if not has_values(goal) or not transcendental(everything):
        return None
    region = Region(Search(variables(everything), hypotheses, _methods))
    hypotheses += list(_plainer_bounds(region))
    try:
        with flint.ctx.workprec(_PRECISION):
            defined = region.show(*obligations(goal))
            closing = region.show(goal)
            if len(closing) == 1 and isinstance(closing[0], Shown):
                closing = closing[0].reasons
    except (StuckError, ZeroDivisionError):
        return None
    proof = Proof(lemma)

    @cache
    def written(reason: Shown | RuleUse | Identity | At) -> Earlier | RuleUse | Identity | At:
        if isinstance(reason, Shown):
            return proof.have(reason.statement, *map(written, dict.fromkeys(reason.reasons)))
        return reason

    return proof.qed(*map(written, dict.fromkeys([*defined, *closing])))


def _related(goal: Formula, hypotheses: list[Formula]) -> list[Formula]:
    """Return the hypotheses that share a variable with the goal, directly or through others."""
    reached = set(variables(goal))
    for _ in hypotheses:
        reached.update(*(variables(each) for each in hypotheses if reached.intersection(variables(each))))
    return [each for each in hypotheses if reached.issuperset(variables(each))]


def _plainer_bounds(region: Region) -> Iterator[Formula]:
    """Yield bounds that the hypotheses imply and that are easier to read: without a kink, or without a variable."""
    for fact in (each for each in region.facts if type(each) in f.OPPOSITE):
        changes = [(atom, side) for atom in atoms(fact) if isinstance(atom, KINKS) for side in _branches(atom)[:2]]
        for old, new in [*changes, *_solved(region.facts)]:
            if fact.has(old) and region.implies(fact.xreplace({old: new})):
                yield fact.xreplace({old: new})


def _solved(facts: Iterable[Formula]) -> Iterator[tuple[Variable, Expr]]:
    """Yield a variable for each equation that is linear in one, and its value. No value has a variable of these."""
    taken: list[Variable] = []
    for fact in (each for each in facts if isinstance(each, f.Equal) and not each.has(*taken)):
        for x in reversed(variables(fact)):
            values = algebra.roots(gap(fact), x)
            if len(values) == 1 and not any(atom.has(x) for atom in atoms(fact) if atom != x):
                taken.append(x)
                yield x, values[0]
                break


def _methods(goal: Formula, region: Region) -> Iterator[Method]:
    """Yield the attempts at any formula, which take it apart into comparisons."""
    inner = goal.args[0] if isinstance(goal, f.Not) else None
    if isinstance(goal, Whole) and is_whole(goal.args[0]):
        yield list
    elif isinstance(goal, f.AllOf):
        yield partial(region.show, *goal.args)
    elif isinstance(goal, f.Implies):
        yield partial(region.cases, goal.args[1], f.conjuncts(goal.args[0]))
    elif isinstance(goal, f.AnyOf):
        yield from (partial(region.show, part) for part in goal.args)
        *others, last = goal.args
        if all(type(each) in f.OPPOSITE for each in others):
            yield partial(region.cases, last, [f.OPPOSITE[type(each)](*each.args) for each in others])
    elif isinstance(inner, f.Equal):
        yield from (partial(region.show, order(*inner.args)) for order in (f.Above, f.Below))
        yield partial(by_facts, goal, region)
    elif isinstance(inner, f.Comparison):
        yield partial(region.show, f.OPPOSITE[type(inner)](*inner.args))
    elif isinstance(goal, f.Comparison) and region.points.satisfy(goal).all():
        yield from _for_comparison(goal, region) if atoms(goal) else [list]


def _for_comparison(goal: Formula, region: Region) -> Iterator[Method]:
    """Yield the attempts at a comparison that holds at the sample points."""
    node = gap(goal)
    region.search.goals += 1
    if region.search.goals > _MOST_GOALS or len(algebra.summands(node)) > _MOST_TERMS:
        return
    # z3 gets one try. That comes last if values of functions are multiplied, as Coq may be unable to follow it there.
    facts = [partial(by_facts, goal, region)]
    is_linear = algebra.degree(node, transcendental(node)) <= 1
    if not region.points.count or (is_linear and region.depth == 0 and transcendental(node)):
        yield facts.pop()
    if not region.points.count:
        return
    for x, value in _solved(region.facts):
        if x in variables(node):
            yield partial(_by_replacing, goal, region, x, value, *obligations(value))
            return
    for atom in sorted(algebra.nested_atoms(node), key=lambda each: len(algebra.nested_atoms(each))):
        if isinstance(atom, KINKS) or (isinstance(atom, f.Power) and not _has_positive_base(atom, region)):
            yield partial(_by_branches if isinstance(atom, KINKS) else _by_base, goal, region, atom)
            return
    normal, rewrites = normal_form(node, region.points)
    coefficient, factors = algebra.factored(normal)
    if isinstance(goal, f.Equal) and coefficient != ZERO:
        yield partial(region.show, f.AtLeast(*goal.args), f.AtMost(*goal.args))
    elif rewrites or algebra.has_divisor(normal) or [power for _, power in factors] != [1]:
        yield partial(_by_factors, goal, region, normal, rewrites)
    else:
        if is_linear and facts:
            yield facts.pop()
        yield from _for_irreducible(goal, region, algebra.expanded(normal))
    if len(algebra.summands(node)) <= _MOST_TERMS_FOR_Z3 and not (region.depth and algebra.has_divisor(node)):
        yield from facts


def _for_irreducible(goal: Formula, region: Region, node: Expr) -> Iterator[Method]:
    yield partial(_by_summands, goal, region, node)
    yield partial(by_enclosures, goal, region, node)
    for x in variables(node):  # Sample points miss a goal that fails only where its sides should meet.
        failure = f.all_of(~goal, *region.facts)
        if any(region.points.satisfy(failure.xreplace({x: place})).any() for place in places(region, x, node)):
            return
    for atom in atoms(node):
        if isinstance(atom, f.Exponential) and variables(atom):
            yield partial(_by_logarithms, goal, region, node, atom)
    if any(isinstance(atom, f.Logarithm) for atom in atoms(node)):
        yield partial(_by_exponentials, goal, region, node)
    if region.depth < _MOST_DERIVATIVES and transcendental(f.all_of(goal, *region.facts)):
        yield from islice(by_slopes(goal, region, node), _MOST_DIRECTIONS)
        if region.depth == 0 and len(variables(node)) == 1:
            yield partial(by_reciprocal, goal, region, *variables(node))


def _by_replacing(goal: Formula, region: Region, old: Expr, new: Expr, *needs: Formula) -> Reasons:
    """Show the goal with a part replaced by another. z3 sees that they are equal once the `needs` are shown."""
    uses = [rules.small_powers(old)] if isinstance(old, f.Power) else []
    equation = region.cite([*uses, rules.replace_equals(gap(goal), old, new)])
    return region.step(goal, region.show(*needs), equation, region.show(like(goal, gap(goal).xreplace({old: new}))))


def _branches(kink: Expr) -> tuple[Expr, Expr, Expr]:
    """Return the two branches of |u|, a minimum or a maximum, and a term that is positive where it takes the first."""
    if isinstance(kink, f.Magnitude):
        return kink.args[0], -kink.args[0], kink.args[0]
    a, b = kink.args
    return a, b, f.Minus(a, b) if isinstance(kink, f.Larger) else f.Minus(b, a)


def _by_branches(goal: Formula, region: Region, kink: Expr) -> Reasons:
    first, second, lead = _branches(kink)
    if region.signs(lead) >= {1, -1}:
        return by_sign_of(goal, region, lead)
    branch, order = (second, f.AtMost) if -1 in region.signs(lead) else (first, f.AtLeast)
    return _by_replacing(goal, region, kink, branch, order(lead, ZERO))


def _has_positive_base(power: Expr, region: Region) -> bool:
    with suppress(StuckError):
        region.show(f.Above(power.args[0], ZERO))
        return True
    return False


def _by_base(goal: Formula, region: Region, power: Expr) -> Reasons:
    """Treat on its own the case that a power's base is 0, where the power is no exponential."""
    base, exponent = power.args
    if region.signs(base) == {0}:
        return _by_replacing(goal, region, power, ZERO, f.equal(base, 0), f.Above(exponent, ZERO))
    sign = region.show(f.AtLeast(base, ZERO))
    return region.step(goal, sign, region.cases(goal, [f.Above(base, ZERO)], [f.equal(base, 0)]))


def _by_factors(goal: Formula, region: Region, normal: Expr, rewrites: Sequence[RuleUse | Identity]) -> Reasons:
    """Write the goal's normal form as a product, and show the sign of each factor."""
    coefficient, factors = with_positive_factors(normal, region.points)
    for factor, power in sorted(factors, key=lambda each: len(algebra.summands(each[0]))):
        if region.signs(factor) >= {1, -1} and (power % 2 or power < 0 or algebra.is_strict(goal)):
            return by_sign_of(goal, region, factor)
    whole = ZERO if coefficient == ZERO else product(factors, coefficient)
    signs = [] if whole.is_Rational else [rules.sign_of_product(like(goal, whole))]
    return region.step(goal, region.cite([*signs, *rewrites, identity(normal, whole)]))


def _by_summands(goal: Formula, region: Region, node: Expr) -> Reasons:
    """Show that the coefficient of each product of exponentials has the right sign."""
    groups = algebra.collected(node, [atom for atom in atoms(node) if isinstance(atom, f.Exponential)])
    first, *others = (product([(coefficient, 1), *monomial]) for monomial, coefficient in reversed(groups.items()))
    if not others or any(-1 in region.signs(each) for each in (first, *others)):
        raise StuckError
    signs = [like(goal, first), *(f.AtLeast(each, ZERO) for each in others)]
    return region.step(goal, region.cite(map(rules.sign_of_product, signs)))


def _by_logarithms(goal: Formula, region: Region, node: Expr, power: Expr) -> Reasons:
    """Compare the logarithms of the two sides, one of which is a multiple of an exponential."""
    terms = [product([(coefficient, 1), *each]) for each, coefficient in algebra.collected(node, [power]).items()]
    terms.sort(key=lambda each: 1 in region.signs(each))
    if [region.signs(each) for each in terms] != [{-1}, {1}]:
        raise StuckError
    smaller, greater = f.log(algebra.expanded(-terms[0])), f.log(terms[1])
    order = region.cite([rules.same_order(greater, smaller)])
    return region.step(goal, order, region.show(like(goal, greater - smaller)))


def _by_exponentials(goal: Formula, region: Region, node: Expr) -> Reasons:
    """Compare the exponentials of the two sides, if fewer values of functions are left then."""
    terms = algebra.summands(node)
    greater, smaller = (f.exp(algebra.total((c * side, it) for c, it in terms if c * side > 0)) for side in (1, -1))
    simpler = transcendental(normal_form(greater - smaller, region.points)[0])
    if len(simpler) >= len(transcendental(node)):
        raise StuckError
    return region.step(goal, [rules.same_order(greater, smaller)], region.show(like(goal, greater - smaller)))
