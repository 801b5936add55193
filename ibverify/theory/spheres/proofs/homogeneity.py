"""Theorem 1, by induction on the depth of the bias-free kernel."""

from ibverify.language.binders import Count, Family, Function, Variable, every, for_all, recursive, total
from ibverify.language.formula import Expr, Formula, Named, Term, TermLike, all_of, equal, implies, indicator
from ibverify.proofs.proof import Justified, Lemma, Proof, at
from ibverify.proofs.rules import (
    cauchy_schwarz,
    gauss,
    gaussian_moments,
    gaussians_rescale,
    induction,
    is_covariance,
    point,
    termwise,
)
from ibverify.theory.spheres import homogeneity as claims
from ibverify.theory.spheres.vocabulary import beta

d, hidden_layers = Count("d"), Count("H")
sigma, slope = Family("sigma", "the activation"), Family("sigma'", "its derivative")
x, other, t = Family("x"), Family("z"), Variable("t")
_a, _c, _d = (Variable(name) for name in "acd")

# A 1-homogeneous function has a 0-homogeneous derivative.
HOMOGENEOUS = for_all(
    [t],
    implies(t > 0, for_all([point], equal(sigma(t * point), t * sigma(point)) & equal(slope(t * point), slope(point)))),
)


def _layer(_: Expr, left: Function, cross: Function, right: Function, tangent: Function) -> list[Expr]:
    """Return the next layer's Σ(x,x), Σ(x,z), Σ(z,z) and Θ(x,z), by Section 4.3 with no hidden bias."""
    a, c, d, theta = (entry(_a, _c, _d) for entry in (left, cross, right, tangent))
    product = gauss(sigma, sigma, a, c, d)
    return [
        gauss(sigma, sigma, a, a, a),
        product,
        gauss(sigma, sigma, d, d, d),
        theta * gauss(slope, slope, a, c, d) + product,
    ]


KERNELS = recursive(["Sigma_xx", "Sigma_xz", "Sigma_zz", "Theta"], [_a, _c, _d], [_a, _c, _d, _c], _layer)


def _first_layer(left: Function) -> list[Expr]:
    def inner(u: Function, v: Function) -> Term:
        return total(d, lambda m: u(m) * v(m)) / d

    return [inner(left, left), inner(left, other), inner(other, other)]


def _covariances() -> Proof:
    """Prove that every layer's Σ is a covariance, so that the next layer's expectations are defined."""

    def is_valid(level: TermLike) -> Formula:
        return is_covariance(*(kernel(level, *_first_layer(x)) for kernel in KERNELS[:3]))

    def step(l: Expr) -> Justified:
        a, c, d = (kernel(l, *_first_layer(x)) for kernel in KERNELS[:3])
        return implies(is_valid(l), is_valid(l + 1)), *KERNELS[:3], gaussian_moments(gauss(sigma, sigma, a, c, d))

    p = Proof(Lemma("valid covariances", is_valid(hidden_layers), (d >= 1, hidden_layers >= 0)))
    squares = termwise(total(d, lambda m: x(m) * x(m)) >= 0), termwise(total(d, lambda m: other(m) * other(m)) >= 0)
    base = p.have(is_valid(0), *KERNELS[:3], *squares, cauchy_schwarz(d, x, other))
    return p.qed(base, p.each(hidden_layers, step), induction(every(hidden_layers, is_valid)))


COVARIANCES = _covariances()


def _theorem1() -> Proof:
    alpha = claims.alpha
    plain, scaled = _first_layer(x), _first_layer(lambda m: alpha * x(m))

    def kernels(level: TermLike, start: list[Expr]) -> list[Expr]:
        return [kernel(level, *start) for kernel in KERNELS]

    def holds(level: TermLike) -> Formula:
        factors: tuple[TermLike, ...] = (alpha**2, alpha, 1, alpha)
        return all_of(
            *(
                equal(new, factor * old)
                for new, factor, old in zip(kernels(level, scaled), factors, kernels(level, plain), strict=True)
            )
        )

    (_, nngp, _, ntk), (_, nngp_scaled, _, ntk_scaled) = (kernels(hidden_layers, start) for start in (plain, scaled))
    values = {claims.nngp: nngp, claims.ntk: ntk, claims.nngp_scaled: nngp_scaled, claims.ntk_scaled: ntk_scaled}
    meanings = {symbol: value + beta**2 for symbol, value in values.items()}
    example: dict[Named, object] = {d: 1, hidden_layers: 1, alpha: 2, sigma: lambda u: abs(u)}
    example[slope] = lambda u: indicator(u > 0) - indicator(u < 0)
    p = Proof(claims.semi_homogeneous_kernels, meanings, (d >= 1, hidden_layers >= 0, HOMOGENEOUS), example)
    homogeneous = p.have(
        for_all([point], equal(sigma(alpha * point), alpha * sigma(point)) & equal(slope(alpha * point), slope(point))),
        HOMOGENEOUS,
        at({t: alpha}),
    )
    base = p.have(
        holds(0),
        *KERNELS,
        termwise(equal(scaled[0], alpha**2 * plain[0])),
        termwise(equal(scaled[1], alpha * plain[1])),
    )

    def step(l: Expr) -> Justified:
        a, c, d, _ = kernels(l, plain)
        return (
            implies(holds(l), holds(l + 1)),
            *KERNELS,
            homogeneous,
            gaussians_rescale(gauss(sigma, sigma, a, a, a), alpha, alpha, alpha, alpha),
            gaussians_rescale(gauss(sigma, sigma, a, c, d), alpha, 1, alpha, 1),
            gaussians_rescale(gauss(slope, slope, a, c, d), alpha, 1, 1, 1),
        )

    def covariances(l: Expr) -> Justified:
        valid = (is_covariance(*kernels(l, start)[:3]) for start in (plain, scaled))
        return all_of(*valid), *(COVARIANCES({hidden_layers: l, x: left}) for left in (x, lambda m: alpha * x(m)))

    p.each(hidden_layers, covariances)
    return p.qed(base, p.each(hidden_layers, step), induction(every(hidden_layers, holds)))


THEOREM_1 = _theorem1()
