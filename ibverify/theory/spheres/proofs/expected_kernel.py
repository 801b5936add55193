"""Theorem 5 from the rows of the expected matrix, and the critical sample sizes."""

from collections.abc import Sequence

import sympy

from ibverify.language.binders import Count, Family, Limit, Variable, bind, define, every, for_all, total
from ibverify.language.formula import Expr, Named, TermLike, as_sympy, equal, from_sympy, implies, sqrt, term
from ibverify.proofs.lemmas import positive_root
from ibverify.proofs.proof import Lemma, Proof, at, identity
from ibverify.proofs.rules import rational_limit, termwise
from ibverify.theory.spheres import critical
from ibverify.theory.spheres import expected_kernel as claims
from ibverify.theory.spheres.critical import constant, critical_n, level, linear, square
from ibverify.theory.spheres.expected_kernel import delta, growth, rho
from ibverify.theory.spheres.vocabulary import RADII, beta, n_inner, n_outer, q, r1, r2

n1, n2, t = Count("n_inner"), Count("n_outer"), Count("t")
a = Family("a", "a(n_inner, n_outer, .): the inner points' entries of the expected matrix's inverse times y", arity=3)
b = Family("b", "the outer points' entries", arity=3)


def _entry(first: Expr, second: Expr) -> Expr:
    """Return the expected matrix's entry for two different points of these radii."""
    return rho * first * second + beta**2


def _sums(inner: Expr, outer: Expr) -> tuple[Expr, Expr]:
    return total(inner, lambda j: a(inner, outer, j)), total(outer, lambda j: b(inner, outer, j))


def _rest(radius: Expr) -> Expr:
    """Return a row of the expected matrix times the solution, but for the extra term on the diagonal."""
    return _entry(radius, r1) * _sums(n1, n2)[0] + _entry(radius, r2) * _sums(n1, n2)[1]


def gamma_at(inner: Expr, outer: Expr) -> Expr:
    return _sums(inner, outer)[0] + _sums(inner, outer)[1]


def at_counts(part: Expr, inner: Expr, outer: Expr) -> Expr:
    return part.xreplace({n_inner: inner, n_outer: outer})


ROWS = for_all(
    [n1, n2],
    implies(
        (n1 >= 1) & (n2 >= 1),
        every(n1, lambda i: equal(delta * r1**2 * a(n1, n2, i) + _rest(r1), 1))
        & every(n2, lambda i: equal(delta * r2**2 * b(n1, n2, i) + _rest(r2), -1)),
    ),
)
SIGNS = (*RADII, rho > 0, delta > 0, beta > 0)
_COUNTS = Variable("n_inner"), Variable("n_outer")
top, bottom = (
    define(name, _COUNTS, at_counts(part, *_COUNTS))
    for name, part in (("top", claims.numerator), ("bottom", claims.denominator))
)


def _closed_form() -> Proof:
    """Prove the closed form by summing the rows of each sphere, and solving the two equations that result."""
    fraction = equal(gamma_at(n1, n2) * bottom(n1, n2), top(n1, n2))
    p = Proof(Lemma("closed form", (bottom(n1, n2) > 0) & fraction, (*SIGNS, n1 >= 1, n2 >= 1, ROWS)))
    inner, outer = _sums(n1, n2)
    first, second = delta * r1**2 * inner + _rest(r1) * n1 - n1, delta * r2**2 * outer + _rest(r2) * n2 + n2
    rows = [p.have(equal(row_sum, 0), ROWS, at({n1: n1, n2: n2}), termwise) for row_sum in (first, second)]
    # The weights of the two summed rows are the column sums of the 2 × 2 system's adjugate.
    weights = (
        delta * r2**2 + n2 * (_entry(r2, r2) - _entry(r1, r2)),
        delta * r1**2 + n1 * (_entry(r1, r1) - _entry(r1, r2)),
    )
    combined = p.have(equal(weights[0] * first + weights[1] * second, 0), *rows)
    expanded = identity(gamma_at(n1, n2) * bottom(n1, n2) - top(n1, n2), weights[0] * first + weights[1] * second)
    solved = p.have(fraction, top, bottom, combined, expanded)
    return p.qed(solved, p.have(bottom(n1, n2) > 0, bottom))


CLOSED_FORM = _closed_form()


def _coefficients(part: Expr, inner: Expr, outer: Expr) -> list[Expr]:
    """Return the coefficients of the numerator or the denominator in a factor on both counts, from the lowest.

    sympy only suggests them. An identity in the proof confirms them.
    """
    factor, counts = sympy.Dummy(), [as_sympy(n_inner), as_sympy(n_outer)]
    polynomial = sympy.Poly(part.xreplace({count: factor * count for count in counts}), factor)
    return [
        at_counts(from_sympy(sympy.factor(polynomial.nth(degree)), claims.PARAMETERS), inner, outer)
        for degree in range(3)
    ]


def _series(coefficients: Sequence[TermLike], factor: TermLike) -> Expr:
    return term(coefficients[0] + coefficients[1] * factor + coefficients[2] * factor**2)


m1, m2 = Count("m_inner"), Count("m_outer")
_P, _Q = (_coefficients(part, n1, n2) for part in claims.FRACTION)


def _grown() -> Proof:
    hypotheses = (*SIGNS, n1 >= 1, n2 >= 1, growth >= 1, equal(m1, growth * n1), equal(m2, growth * n2), ROWS)
    states = (_series(_Q, growth) > 0) & equal(gamma_at(m1, m2) * _series(_Q, growth), _series(_P, growth))
    p = Proof(Lemma("gamma as the counts grow", states, hypotheses))
    sides = [
        p.have(
            equal(side(m1, m2), _series(coefficients, growth)),
            side,
            identity(side(growth * n1, growth * n2), _series(coefficients, growth)),
        )
        for side, coefficients in ((top, _P), (bottom, _Q))
    ]
    return p.qed(*sides, CLOSED_FORM({n1: m1, n2: m2}))


GROWN = _grown()


_PARTS = [Variable(name) for name in ("before", "after", "p1", "p2", "q0", "q1", "q2", "cross")]


def _rises() -> Proof:
    """Prove that a ratio of two quadratics rises, if their coefficients have these signs."""
    before, after, p1, p2, q0, q1, q2, cross = _PARTS
    now, later = (_series([q0, q1, q2], factor) for factor in (1, growth))
    tops = [_series([0, p1, p2], factor) for factor in (1, growth)]
    fractions = now > 0, later > 0, equal(before * now, tops[0]), equal(after * later, tops[1])
    signs = growth > 1, q0 > 0, p1 >= 0, p2 > 0, cross > 0, equal(cross, p2 * q1 - p1 * q2)
    p = Proof(Lemma("a rising fraction", before < after, (*fractions, *signs)))
    gain = (growth - 1) * (q0 * (p1 + (growth + 1) * p2) + growth * cross)
    difference = p.have(equal((after - before) * now * later, gain))
    return p.qed(difference, p.have(gain > 0))


RISES = _rises()


def _theorem5() -> Proof:
    limit = bind(Limit, [t], gamma_at(t * n1, t * n2))
    meanings = {
        n_inner: n1,
        n_outer: n2,
        claims.gamma_mean: gamma_at(n1, n2),
        claims.gamma_grown: gamma_at(m1, m2),
        claims.gamma_limit: limit,
    }
    example: dict[Named, object] = {n1: 1, n2: 1, m1: 2, m2: 2, growth: 2, rho: 1, delta: 1, beta: 1, r1: 1, r2: 2}
    example |= {
        a: lambda i, o, j: (4 + 8 * o) / (4 + 8 * i + 5 * o + i * o),
        b: lambda i, o, j: -(1 + 5 * i) / (4 + 8 * i + 5 * o + i * o),
    }
    p = Proof(claims.expected_gamma, meanings, (ROWS, equal(m1, growth * n1), equal(m2, growth * n2)), example)
    p.note(at_counts(claims.denominator, n1, n2) > 0)
    closed = p.have(equal(gamma_at(n1, n2), at_counts(claims.closed_form, n1, n2)), top, bottom, CLOSED_FORM())

    fraction = p.have(
        for_all([t], implies(t >= 1, equal(gamma_at(t * n1, t * n2) * _series(_Q, t), _series(_P, t)))),
        GROWN({m1: t * n1, m2: t * n2, growth: t}),
    )
    leading = p.have(equal(limit * _Q[2], _P[2]), fraction, rational_limit(limit, *_P, *_Q))
    value = (r1 + r2) / (beta**2 * (r2 - r1))
    tends = p.have(equal(limit, value), leading, identity(_P[2], value * _Q[2]))

    positive = rho * (n1 + n2) * (r1 + r2) * r1 * r2 + 2 * beta**2 * (n1 * r2 + n2 * r1)
    cross = rho * delta * n1 * n2 * (r2 - r1) * r1 * r2 * positive
    balanced = n1 * r2**2 >= n2 * r1**2
    signs = [p.have(implies(balanced, sign)) for sign in (_Q[0] > 0, _P[1] >= 0, _P[2] > 0, cross > 0)]
    parts = dict(zip(_PARTS, (gamma_at(n1, n2), gamma_at(m1, m2), *_P[1:], *_Q, cross), strict=True))
    rises = p.have(
        implies(balanced, gamma_at(n1, n2) < gamma_at(m1, m2)),
        *signs,
        GROWN({m1: n1, m2: n2, growth: 1}),
        GROWN(),
        identity(cross, _P[2] * _Q[1] - _P[1] * _Q[2]),
        RISES(parts),
    )
    return p.qed(closed, tends, rises)


THEOREM_5 = _theorem5()


def _critical() -> Proof:
    counts = q * critical_n, (1 - q) * critical_n
    numerator, denominator = (at_counts(part, *counts) for part in (claims.numerator, claims.denominator))
    reached = equal(beta**2 * numerator, level * denominator)
    example = {q: 0.5, rho: 1, delta: 1, beta: 1, r1: 1, r2: 2, level: 1, critical_n: 5 + sqrt(33)}
    p = Proof(critical.critical_size, {}, (critical_n > 0, reached), example)
    quadratic = square * critical_n**2 + linear * critical_n + constant
    p.note((level > 0) & (level * (r2 - r1) < r1 + r2))
    root = p.have(equal(quadratic, 0), identity(quadratic, beta**2 * numerator - level * denominator))
    signs = p.have(square > 0), p.have(constant < 0)
    return p.qed(root, *signs, positive_root(square, linear, constant, critical_n))


CRITICAL_SIZE = _critical()
