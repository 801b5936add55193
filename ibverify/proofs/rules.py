"""The trusted rules: textbook facts, each with its side conditions and a property test of its own.

A rule's docstring is its statement, as the manual and `show` print it.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import Count, Fixed, ProofError, Variable, Whole, every, for_all, product, total
from ibverify.language.formula import Expr, Formula, Node, all_of, any_of, equal, implies, indicator, term
from ibverify.proofs import calculus, certificates
from ibverify.proofs.calculus import chord_slope as chord_slope
from ibverify.proofs.calculus import function_law as function_law
from ibverify.proofs.calculus import known_range as known_range
from ibverify.proofs.calculus import monotone as monotone
from ibverify.proofs.calculus import replace_equals as replace_equals
from ibverify.proofs.calculus import same_order as same_order
from ibverify.proofs.calculus import sign_of_product as sign_of_product
from ibverify.proofs.calculus import taylor as taylor
from ibverify.proofs.proof import Rule

Instance: TypeAlias = tuple[list[Formula], Formula]

Kind = TypeVar("Kind")

TRUSTED: list[Rule] = []

# The cyclic grid of side n in dim dimensions. A block of side s ≤ n sits in its corner, and the cells of
# a block, or the frequencies of the grid, are numbered row by row from 0.
n, dim = Count("n"), Count("dim")
_GRID = frozenset({n, dim})
cells = Fixed("cells", "cells(s) = s^dim", whole=True, ambient=frozenset({dim}))
_WAVE = "part of exp(-2 pi i j.a/n) at cell a of a block of side s"
wave_re = Fixed("wave_re", f"wave_re(s, j, a): real {_WAVE}", arity=3, ambient=_GRID)
wave_im = Fixed("wave_im", f"wave_im(s, j, a): imaginary {_WAVE}", arity=3, ambient=_GRID)
shift = Fixed(
    "shift", "shift(s, m, a): the grid's cell m moved by a block's cell a", arity=3, whole=True, ambient=_GRID
)
gauss = Fixed(
    "gauss", "gauss(g, h, a, c, d) = E g(u) h(v), for centred normals of covariance [[a, c], [c, d]]", arity=5
)


def _trusted(build: Callable[..., Instance]) -> Rule:
    TRUSTED.append(Rule(build.__name__, " ".join((build.__doc__ or "").split()), build))
    return TRUSTED[-1]


def _expect(node: object, kind: type[Kind]) -> Kind:
    if not isinstance(node, kind):
        raise ProofError(f"the rule does not apply to a {type(node).__name__}.")
    return node


def _call(function: Node, *arguments: Expr) -> Expr:
    """Return a family or a lambda at these arguments."""
    return term(lang.substitute(lang.Apply(function, *map(term, arguments)), {}))


def _positive(value: Expr) -> Formula:
    return f.Above(term(value), term(0))


def _not_negative(value: Expr) -> Formula:
    return f.AtLeast(term(value), term(0))


def _within(index: Expr, count: Expr) -> list[Formula]:
    """State that `index` is a whole number from 0 to count − 1."""
    return [Whole(index), _not_negative(index), _not_negative(f.Minus(count, f.Plus(index, term(1))))]


def _first(node: Node, kind: type[lang.Reduction]) -> Expr | None:
    """Return the count of the leftmost sum or product that is not part of a coefficient."""
    if isinstance(node, kind):
        return node.length
    parts = node.args[1:] if kind is lang.Sum and isinstance(node, f.Times) else node.args
    counts = (_first(part, kind) for part in parts)
    return next((count for count in counts if count is not None), None)


def _count(node: Expr | None) -> Expr:
    if node is None or not (isinstance(node, f.Term) or node.is_Integer):
        raise ProofError(f"the rule does not apply to a {type(node).__name__}.")
    return node


@_trusted
def termwise(comparison: f.Comparison) -> Instance:
    """Linear combinations of sums over one non-empty range compare as their terms do."""
    count = _count(_first(_expect(comparison, f.Comparison), lang.Sum))

    def summand(node: Expr, i: Expr) -> Expr:
        if isinstance(node, lang.Sum) and node.length == count:
            return node.at(i)
        if node in (0, count):
            return term(int(node == count))
        if isinstance(node, f.Times):
            return f.Times(node.args[0], summand(node.args[1], i))
        if isinstance(node, f.Quotient):
            return f.Quotient(summand(node.args[0], i), node.args[1])
        if isinstance(node, f.Plus | f.Minus | f.Negative):
            return type(node)(*(summand(part, i) for part in node.args))
        raise ProofError(f"the rule does not apply to a {type(node).__name__}.")

    terms = every(count, lambda i: type(comparison)(*(summand(side, i) for side in comparison.args)))
    return [_positive(count), terms], comparison


@_trusted
def factorwise(comparison: f.Comparison, length: Expr | None = None) -> Instance:
    """Products over one non-empty range, and powers c^count, compare as their non-negative factors do."""
    count = _count(_first(_expect(comparison, f.Comparison), lang.Product) if length is None else length)

    def factor(node: Expr, i: Expr, signs: list[Formula]) -> Expr:
        if isinstance(node, f.Times):
            return f.Times(*(factor(part, i, signs) for part in node.args))
        if isinstance(node, lang.Product) and node.length == count:
            value = node.at(i)
        elif node in (0, 1) or (isinstance(node, f.Power) and node.args[1] == count):
            value = node.args[0] if node.args else node
        else:
            raise ProofError(f"the rule does not apply to a {type(node).__name__}.")
        signs.append(_not_negative(value))
        return value

    def compared(i: Expr) -> Formula:
        signs: list[Formula] = []
        return all_of(type(comparison)(*[factor(side, i, signs) for side in comparison.args]), *signs)

    return [_positive(count), every(count, compared)], comparison


@_trusted
def swap_sums(double: lang.Sum) -> Instance:
    """Two finite sums with independent ranges can be taken in either order."""
    inner = _expect(_expect(double, lang.Sum).terms.args[2], lang.Sum)
    if double.terms.args[0][0] in lang.free_symbols(inner.length):
        raise ProofError("the inner range depends on the outer index.")
    return [], equal(
        double, total(inner.length, lambda j: total(double.length, lambda i: _expect(double.at(i), lang.Sum).at(j)))
    )


@_trusted
def single_term(whole: lang.Sum, place: Expr) -> Instance:
    """A sum whose other terms are all 0 equals the remaining one."""
    others = every(_expect(whole, lang.Sum).length, lambda i: any_of(equal(i, place), equal(whole.at(i), 0)))
    return [*_within(place, whole.length), others], equal(whole, whole.at(place))


@_trusted
def last_term(whole: lang.Sum) -> Instance:
    """An empty sum is 0, and any other is its last term plus the sum of those before."""
    count = _expect(whole, lang.Sum).length
    if count == 0:
        return [], equal(whole, 0)
    before = f.Minus(count, term(1))
    return [_positive(count)], equal(whole, total(before, lambda i: whole.at(i)) + whole.at(before))


@_trusted
def last_factor(whole: lang.Product) -> Instance:
    """An empty product is 1, and any other is its last factor times the product of those before."""
    count = _expect(whole, lang.Product).length
    if count == 0:
        return [], equal(whole, 1)
    before = f.Minus(count, term(1))
    return [_positive(count)], equal(whole, product(before, lambda i: whole.at(i)) * whole.at(before))


@_trusted
def zero_factor(whole: lang.Product, place: Expr) -> Instance:
    """A product with a factor 0 is 0."""
    return _within(place, _expect(whole, lang.Product).length), implies(equal(whole.at(place), 0), equal(whole, 0))


@_trusted
def am_gm(first: Expr, others: lang.Sum) -> Instance:
    """The arithmetic mean of non-negative numbers is at least their geometric mean."""
    count = _expect(others, lang.Sum).length
    signs = every(count, lambda i: _not_negative(others.at(i)))
    size = f.Plus(count, term(1))
    mean = (first * product(count, lambda i: others.at(i))) ** (1 / size)
    return [_positive(count), _not_negative(first), signs], first + others >= size * mean


@_trusted
def cauchy_schwarz(count: Expr, u: Node, v: Node) -> Instance:
    """The square of an inner product is at most the product of the squared norms."""

    def inner(a: Node, b: Node) -> Expr:
        return total(count, lambda i: f.Times(_call(a, i), _call(b, i)))

    return [Whole(count), _positive(count)], inner(u, v) ** 2 <= inner(u, u) * inner(v, v)


@_trusted
def cauchy_schwarz_of_terms(w: lang.Sum, a: lang.Sum, b: lang.Sum) -> Instance:
    """If w² ≤ a·b with a, b ≥ 0 holds term by term, it holds of the three sums."""
    if len({_expect(each, lang.Sum).length for each in (w, a, b)}) > 1:
        raise ProofError("the three sums must have one range.")

    def bounded(w: f.Expr, a: f.Expr, b: f.Expr) -> Formula:
        return all_of(f.AtMost(f.Power(w, term(2)), f.Times(a, b)), _not_negative(a), _not_negative(b))

    return [_positive(w.length), every(w.length, lambda i: bounded(w.at(i), a.at(i), b.at(i)))], bounded(w, a, b)


@_trusted
def minimum_attained(least: lang.Minimum, statement: Formula) -> Instance:
    """A minimum is one of its numbers, so what follows in each of those cases is true."""
    cases = every(_expect(least, lang.Minimum).length, lambda i: implies(equal(least, least.at(i)), statement))
    return [_positive(least.length), cases], statement


@_trusted
def by_signs(comparison: Formula, factor: f.Expr, total: f.Expr, *facts: Formula) -> Instance:
    """If factor·(larger side − smaller side) and total are one rational function, and the factor is positive, the
    sides compare as the total does with 0. Signs are read off sums, products and powers, from those in the facts."""
    gap, known = certificates.gap_of(_expect(comparison, f.Comparison)), certificates.known_signs(facts)
    if certificates.sign_of(factor, known) is not certificates.Sign.POSITIVE:
        raise ProofError("the factor of a certificate is not plainly positive.")
    if not certificates.implies_sign(certificates.sign_of(total, known), certificates.SIGNS[type(comparison)]):
        raise ProofError("the total of a certificate does not plainly have the sign that is needed.")
    terms = gap, factor, total
    if not certificates.Fractions(certificates.atoms_of(terms)).of(f.Minus(f.Times(factor, gap), total))[0].is_zero():
        raise ProofError("the two sides of a certificate are not the same rational function.")
    return [*facts, *(~equal(divisor, 0) for divisor in certificates.divisors_of(terms))], comparison


@_trusted
def none_between(a: f.Expr, b: f.Expr) -> Instance:
    """No whole number a lies strictly between the whole numbers b and b + 1."""
    return [Whole(a), Whole(b)], f.AtMost(a, b) | f.AtLeast(a, f.Plus(b, term(1)))


@_trusted
def below_minimum(least: lang.Minimum, bound: Expr) -> Instance:
    """A bound on each of finitely many numbers is a bound on their minimum."""
    bounded = every(_expect(least, lang.Minimum).length, lambda i: f.AtMost(bound, least.at(i)))
    return [_positive(least.length), bounded], least >= bound


@_trusted
def above_minimum(least: lang.Minimum, place: Expr) -> Instance:
    """A minimum is at most each of its numbers."""
    return _within(place, _expect(least, lang.Minimum).length), least <= least.at(place)


@_trusted
def infimum_between(least: lang.Infimum, bound: Expr, *witness: Node) -> Instance:
    """An infimum lies between a bound on all feasible values and the value at a feasible witness."""
    symbols, constraint, body = _expect(least, lang.Infimum).args
    if lang.free_symbols(bound) & set(symbols):
        raise ProofError("the bound depends on the variables of the infimum.")
    feasible, value = least.parts_at(*witness)
    return [feasible, for_all(symbols, implies(constraint, f.AtMost(bound, body)))], (least >= bound) & (least <= value)


@_trusted
def induction(steps: lang.Every) -> Instance:
    """If P(0), and P(l) gives P(l + 1) for every l below a count, then P holds at that count."""
    count = _expect(steps, lang.Every).length
    inherited = every(count, lambda i: implies(steps.at(i), steps.at(i + 1)))
    return [_not_negative(count), steps.at(0), inherited], steps.at(count)


@_trusted
def small_powers(power: f.Power) -> Instance:
    """x^0 = 1, x^1 = x, x^2 = x·x and 1^a = 1; x^(1/2) is the root; powers keep x > 0, and 0^a = 0 for a > 0."""
    x, a = _expect(power, f.Power).args
    return [], all_of(
        implies(equal(a, 0) | equal(x, 1), equal(power, 1)),
        implies(equal(a, 1), equal(power, x)),
        implies(equal(a, 2), equal(power, f.Times(x, x))),
        implies(equal(f.Times(term(2), a), 1) & _positive(x), equal(power * power, x)),
        implies(_positive(x), power > 0),
        implies(equal(x, 0) & _positive(a), equal(power, 0)),
    )


def _real_powers(x: Expr, *exponents: Expr) -> Formula:
    return _positive(x) | all_of(_not_negative(x), *map(_positive, exponents))


@_trusted
def add_exponents(x: Expr, a: Expr, b: Expr) -> Instance:
    """x^a·x^b = x^(a+b) for x > 0; for x ≥ 0 with a, b > 0; and for any x with whole a, b ≥ 0."""
    natural = all_of(Whole(a), Whole(b), _not_negative(a), _not_negative(b))
    return [_real_powers(x, a, b) | natural], equal(f.Power(x, a) * f.Power(x, b), f.Power(x, f.Plus(a, b)))


@_trusted
def multiply_exponents(x: Expr, a: Expr, b: Expr, ab: Expr) -> Instance:
    """(x^a)^b = x^(a·b) for x > 0, and for x ≥ 0 with a, b > 0."""
    return [_real_powers(x, a, b), equal(f.Times(a, b), ab)], equal(f.Power(x, a) ** b, f.Power(x, ab))


@_trusted
def compare_bases(x: Expr, y: Expr, a: Expr) -> Instance:
    """For a > 0 and x, y ≥ 0, x^a and y^a are in the order of x and y."""
    left, right = f.Power(x, a), f.Power(y, a)
    order = implies(f.Below(x, y), left < right) & implies(f.Above(x, y), left > right)
    return [_positive(a), _not_negative(x), _not_negative(y)], order


@_trusted
def compare_exponents(x: Expr, a: Expr, b: Expr) -> Instance:
    """x^a rises with a for x ≥ 1, and falls for 0 < x ≤ 1."""
    left, right = f.Power(x, a), f.Power(x, b)
    order = implies(f.AtLeast(x, term(1)), left <= right) & implies(f.AtMost(x, term(1)), left >= right)
    return [_positive(x), f.AtMost(a, b)], order


@_trusted
def exponential(x: Expr, y: Expr) -> Instance:
    """exp(x) is positive and at least 1 + x, and exp(x)·exp(y) = exp(x + y)."""
    power = f.Exponential(x)
    return [], all_of(
        power > 0, power >= f.Plus(term(1), x), equal(power * f.Exponential(y), f.Exponential(f.Plus(x, y)))
    )


@_trusted
def rational_limit(limit: lang.Limit, *coefficients: Expr) -> Instance:
    """P(t)/Q(t) tends to the ratio of the coefficients of Q's degree, if P's degree is no higher."""
    (t,), body = _expect(limit, lang.Limit).args
    if len(coefficients) % 2 or any(t in lang.free_symbols(coefficient) for coefficient in coefficients):
        raise ProofError("the rule needs equally many constant coefficients of P and Q, from the lowest.")
    top, bottom = coefficients[: len(coefficients) // 2], coefficients[len(coefficients) // 2 :]
    p, q = (sum(coefficient * t**degree for degree, coefficient in enumerate(side)) for side in (top, bottom))
    conditions = [~equal(bottom[-1], 0), for_all([t], implies(t >= 1, equal(body * q, p)))]
    return conditions, equal(limit * bottom[-1], top[-1])


def _block(side: Expr, *places: Expr) -> list[Formula]:
    """State that a block of this side fits the grid, and that the `places` are cells of it."""
    grid = [any_of(equal(dim, 1), equal(dim, 2)), Whole(side), _positive(side), n >= side]
    return grid + [condition for place in places for condition in _within(place, cells(side))]


@_trusted
def count_cells(side: Expr) -> Instance:
    """A block of side s has s cells in 1D and s·s in 2D."""
    return _block(side), all_of(*(implies(equal(dim, d), equal(cells(side), f.Power(side, term(d)))) for d in (1, 2)))


@_trusted
def unit_waves(side: Expr, j: Expr, a: Expr) -> Instance:
    """A root of unity has modulus 1."""
    return _block(side, a) + _within(j, cells(n)), equal(wave_re(side, j, a) ** 2 + wave_im(side, j, a) ** 2, 1)


@_trusted
def orthogonal_waves(side: Expr, a: Expr, b: Expr) -> Instance:
    """The waves of two cells are orthogonal over the frequencies, unless the cells are the same."""
    inner = total(
        cells(n), lambda j: wave_re(side, j, a) * wave_re(side, j, b) + wave_im(side, j, a) * wave_im(side, j, b)
    )
    return _block(side, a, b), equal(inner, cells(n) * indicator(equal(a, b)))


@_trusted
def shifted_wave(side: Expr, j: Expr, m: Expr, a: Expr) -> Instance:
    """The wave at a shifted cell is the product of the waves at the cell and at the shift."""
    (re, im), (re_a, im_a), (re_m, im_m) = (
        (wave_re(*place), wave_im(*place)) for place in ((n, j, shift(side, m, a)), (side, j, a), (n, j, m))
    )
    conditions = _block(side, a) + _within(j, cells(n)) + _within(m, cells(n))
    return conditions, equal(re, re_m * re_a - im_m * im_a) & equal(im, re_m * im_a + im_m * re_a)


@_trusted
def shifted_cell(side: Expr, m: Expr, a: Expr) -> Instance:
    """A shifted cell is a cell, and the shift by cell 0 moves nothing."""
    moved = shift(side, m, a)
    return _block(side, a) + _within(m, cells(n)), all_of(
        *_within(moved, cells(n)), implies(equal(a, 0), equal(moved, m))
    )


@_trusted
def shifted_sum(side: Expr, a: Expr, function: Node) -> Instance:
    """A shift permutes the grid, so it does not change a sum over it."""
    moved = total(cells(n), lambda m: _call(function, shift(side, m, a)))
    return _block(side, a), equal(moved, total(cells(n), lambda m: _call(function, m)))


@_trusted
def gaussians_rescale(expectation: lang.Apply, s: Expr, t: Expr, k: Expr, m: Expr) -> Instance:
    """Scaling normals by s, t > 0 scales their covariance. So if g(s·u) = k·g(u) and h(t·v) = m·h(v), the
    expectation of g·h at the scaled covariance is k·m times the other."""
    function, g, h, a, c, d = _expect(expectation, lang.Apply).args
    if function != gauss:
        raise ProofError("the rule applies to a Gaussian expectation only.")
    u = point.renamed()  # The arguments may mention `point` itself.
    scaling = [for_all([u], equal(_call(e, r * u), w * _call(e, u))) for e, r, w in ((g, s, k), (h, t, m))]
    scaled = gauss(g, h, *(f.Times(f.Times(x, y), z) for x, y, z in ((s, s, a), (s, t, c), (t, t, d))))
    return [_positive(s), _positive(t), *scaling], equal(scaled, f.Times(k, m) * expectation)


def is_covariance(a: Expr, c: Expr, d: Expr) -> Formula:
    """State that [[a, c], [c, d]] is positive semidefinite."""
    return all_of(_not_negative(a), _not_negative(d), f.AtMost(f.Times(c, c), f.Times(a, d)))


@_trusted
def gaussian_moments(expectation: lang.Apply) -> Instance:
    """If normals u and v have a valid covariance, the second moments of g(u) and h(v) form a valid one too."""
    function, g, h, a, c, d = _expect(expectation, lang.Apply).args
    if function != gauss:
        raise ProofError("the rule applies to a Gaussian expectation only.")
    return [is_covariance(a, c, d)], is_covariance(gauss(g, g, a, a, a), expectation, gauss(h, h, d, d, d))


TRUSTED += calculus.RULES

point = Variable("u")
"""A `for_all` over this variable is taken at the point of `gaussians_rescale`'s side conditions."""


def asides(rule: Rule, arguments: list[Any]) -> list[Formula]:
    """Return what a rule's side conditions show beyond its conclusion, which may make a statement defined."""
    if rule in (infimum_between, rational_limit):
        return [lang.Exists(arguments[0])]
    return [arguments[0]] if rule is induction else []
