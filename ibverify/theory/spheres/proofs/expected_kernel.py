"""Theorem 5 for any homogeneous kernel and any law of the directions, and the critical sample sizes."""

from collections.abc import Sequence

import sympy

from ibverify.language.binders import (
    Count,
    Family,
    Function,
    Lambda,
    Limit,
    Variable,
    bind,
    define,
    every,
    for_all,
    total,
)
from ibverify.language.formula import Expr, Named, TermLike, as_sympy, equal, from_sympy, implies, indicator, sqrt, term
from ibverify.proofs.lemmas import positive_root
from ibverify.proofs.proof import Earlier, Lemma, Proof, at, identity
from ibverify.proofs.rules import rational_limit, termwise
from ibverify.theory.spheres import critical
from ibverify.theory.spheres import expected_kernel as claims
from ibverify.theory.spheres.critical import constant, critical_n, level, linear, square
from ibverify.theory.spheres.expected_kernel import delta, growth, rho
from ibverify.theory.spheres.proofs.means import FOUR_OUTCOMES, LINEAR, E, affine, outcome
from ibverify.theory.spheres.vocabulary import RADII, beta, n_inner, n_outer, q, r1, r2

n1, n2, t = Count("n_inner"), Count("n_outer"), Count("t")
a = Family("a", "a(n_inner, n_outer, .): the inner points' entries of the expected matrix's inverse times y", arity=3)
b = Family("b", "the outer points' entries", arity=3)


C, U = Family("C", "the kernel without its bias", arity=2), Family("U", "a direction, at each outcome", arity=2)
_x, _z, _r, _s, _other = Family("x"), Family("z"), Variable("r"), Variable("s"), Variable("omega2")


def _on_unit_sphere(omega: Expr, other: Expr) -> Expr:
    return C(lambda m: U(omega, m), lambda m: U(other, m))


def _at_radii(first: Expr, second: Expr) -> Function:
    """Return K at two points of these norms, as a function of the outcomes that give their directions."""
    return lambda omega, other: C(lambda m: first * U(omega, m), lambda m: second * U(other, m)) + beta**2


def _apart(kernel: Function) -> Function:
    """Return the mean over the second of two independent directions, as a function of the first."""
    return lambda omega: E(lambda other: kernel(omega, other))


def _together(kernel: Function) -> Function:
    return lambda omega: kernel(omega, omega)


off_diagonal = define("off_diagonal", [_r, _s], E(_apart(_at_radii(_r, _s))), "E K, for independent directions")
diagonal = define("diagonal", [_r], E(_together(_at_radii(_r, _r))), "E K(x, x)")
HOMOGENEOUS = for_all(
    [_x, _z, _r, _s],
    implies((_r > 0) & (_s > 0), equal(C(lambda m: _r * _x(m), lambda m: _s * _z(m)), _r * _s * C(_x, _z))),
)
_MOMENTS = equal(rho, E(_apart(_on_unit_sphere))), equal(delta, E(_together(_on_unit_sphere)) - rho)
KERNEL = (*LINEAR, HOMOGENEOUS, *_MOMENTS)


def _entry(first: Expr, second: Expr) -> Expr:
    """Return the block form's entry for two different points of these radii."""
    return rho * first * second + beta**2


def _blocks() -> Proof:
    """Prove the block form: the radii come out of C by homogeneity, and out of the means by linearity."""
    states = equal(off_diagonal(_r, _s), _entry(_r, _s)) & equal(diagonal(_r), _entry(_r, _r) + delta * _r**2)
    p = Proof(Lemma("the block form", states, (*KERNEL, _r > 0, _s > 0)))

    def factored(second: Expr, other: Variable) -> Earlier:
        scaled = equal(_at_radii(_r, second)(other, outcome), beta**2 + _r * second * _on_unit_sphere(other, outcome))
        places = at({_x: lambda m: U(other, m), _z: lambda m: U(outcome, m), _r: _r, _s: second})
        everywhere = scaled if other == outcome else for_all([outcome], scaled)
        return p.have(for_all([other], everywhere), HOMOGENEOUS, places)

    kernel, unit = _at_radii(_r, _s), _on_unit_sphere
    inner = p.have(
        for_all([_other], equal(_apart(kernel)(_other), beta**2 + _r * _s * _apart(unit)(_other))),
        factored(_s, _other),
        affine(lambda omega: kernel(_other, omega), beta**2, _r * _s, lambda omega: unit(_other, omega)),
    )
    renamed = equal(_apart(kernel)(outcome), beta**2 + _r * _s * _apart(unit)(outcome))
    return p.qed(
        off_diagonal,
        diagonal,
        p.have(for_all([outcome], renamed), inner, at({_other: outcome})),
        affine(_apart(kernel), beta**2, _r * _s, _apart(unit)),
        factored(_r, outcome),
        affine(_together(_at_radii(_r, _r)), beta**2, _r * _r, _together(unit)),
    )


BLOCKS = _blocks()


def _sums(inner: Expr, outer: Expr) -> tuple[Expr, Expr]:
    return total(inner, lambda j: a(inner, outer, j)), total(outer, lambda j: b(inner, outer, j))


def _rest(radius: Expr) -> Expr:
    """Return a row of the expected matrix times the solution, but for the extra term on the diagonal."""
    return _entry(radius, r1) * _sums(n1, n2)[0] + _entry(radius, r2) * _sums(n1, n2)[1]


def gamma_at(inner: Expr, outer: Expr) -> Expr:
    return _sums(inner, outer)[0] + _sums(inner, outer)[1]


def at_counts(part: Expr, inner: Expr, outer: Expr) -> Expr:
    return part.xreplace({n_inner: inner, n_outer: outer})


def _row(radius: Expr, other: Expr, own: Expr, same: Expr, opposite: Expr) -> Expr:
    """Return a row of the expected matrix times the solution, from its `own` entry and its sums over the spheres."""
    return diagonal(radius) * own + off_diagonal(radius, radius) * (same - own) + off_diagonal(radius, other) * opposite


ROWS = for_all(
    [n1, n2],
    implies(
        (n1 >= 1) & (n2 >= 1),
        every(n1, lambda i: equal(_row(r1, r2, a(n1, n2, i), *_sums(n1, n2)), 1))
        & every(n2, lambda i: equal(_row(r2, r1, b(n1, n2, i), *reversed(_sums(n1, n2))), -1)),
    ),
)
MODEL = (*KERNEL, ROWS)
SIGNS = (*RADII, rho > 0, delta > 0, beta > 0)
_COUNTS = Variable("n_inner"), Variable("n_outer")
top, bottom = (
    define(name, _COUNTS, at_counts(part, *_COUNTS))
    for name, part in (("top", claims.numerator), ("bottom", claims.denominator))
)


def _closed_form() -> Proof:
    """Prove the closed form by summing the rows of each sphere, and solving the two equations that result."""
    fraction = equal(gamma_at(n1, n2) * bottom(n1, n2), top(n1, n2))
    p = Proof(Lemma("closed form", (bottom(n1, n2) > 0) & fraction, (*SIGNS, n1 >= 1, n2 >= 1, *MODEL)))
    inner, outer = _sums(n1, n2)
    first, second = delta * r1**2 * inner + _rest(r1) * n1 - n1, delta * r2**2 * outer + _rest(r2) * n2 + n2
    blocks = [BLOCKS({_r: radius, _s: other}) for radius in (r1, r2) for other in (r1, r2)]
    rows = [p.have(equal(row_sum, 0), ROWS, at({n1: n1, n2: n2}), *blocks, termwise) for row_sum in (first, second)]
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
    hypotheses = (*SIGNS, n1 >= 1, n2 >= 1, growth >= 1, equal(m1, growth * n1), equal(m2, growth * n2), *MODEL)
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
    return Proof(Lemma("a rising fraction", before < after, (*fractions, *signs)))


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
        E: FOUR_OUTCOMES,
        C: bind(Lambda, [_x, _z], _x(0) * _z(0) + _x(1) * _z(1)),
        U: lambda omega, m: 1 - 2 * m * indicator(omega >= 2),
        a: lambda i, o, j: (4 + 8 * o) / (4 + 8 * i + 5 * o + i * o),
        b: lambda i, o, j: -(1 + 5 * i) / (4 + 8 * i + 5 * o + i * o),
    }
    p = Proof(claims.expected_gamma, meanings, (*MODEL, equal(m1, growth * n1), equal(m2, growth * n2)), example)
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
