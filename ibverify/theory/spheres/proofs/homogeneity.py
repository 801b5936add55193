"""Theorem 1, by induction on the depth of the bias-free kernel."""

from collections.abc import Sequence

from ibverify.language.binders import Count, Family, Function, Variable, every, for_all, recursive, total
from ibverify.language.formula import Expr, Formula, Named, Term, TermLike, all_of, equal, implies, indicator
from ibverify.proofs.lemmas import squares
from ibverify.proofs.proof import Justified, Lemma, Proof, Use, at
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


def _homogeneous_at(factor: Expr) -> Formula:
    """State that σ is 1-homogeneous at this factor, and so its derivative 0-homogeneous."""
    scaled = factor * point
    return for_all([point], equal(sigma(scaled), factor * sigma(point)) & equal(slope(scaled), slope(point)))


HOMOGENEOUS = for_all([t], implies(t > 0, _homogeneous_at(t)))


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


def first_layer(left: Function, divisor: Expr) -> list[Expr]:
    """Return the first layer's Σ(left, left), Σ(left, z) and Σ(z, z)."""

    def inner(u: Function, v: Function) -> Term:
        return total(d, lambda m: u(m) * v(m)) / divisor

    return [inner(left, left), inner(left, other), inner(other, other)]


def _kernels(level: TermLike, start: Sequence[Expr]) -> list[Expr]:
    return [kernel(level, *start) for kernel in KERNELS]


_START, _SCALED_START = (_a, _c, _d), [Variable(f"{name}_scaled") for name in "acd"]
_s, _t = Variable("s"), Variable("r")

GRAM = Proof(Lemma("a Gram matrix is a covariance", is_covariance(*first_layer(x, d)), (d >= 1,)))
GRAM.qed(squares(d, x), squares(d, other), cauchy_schwarz(d, x, other))


def _covariances() -> Proof:
    """Prove that every layer's Σ is a covariance, so that the next layer's expectations are defined."""

    def is_valid(level: TermLike) -> Formula:
        return is_covariance(*_kernels(level, _START)[:3])

    def step(l: Expr) -> Justified:
        moments = gaussian_moments(gauss(sigma, sigma, *_kernels(l, _START)[:3]))
        return implies(is_valid(l), is_valid(l + 1)), *KERNELS[:3], moments

    p = Proof(Lemma("valid covariances", is_valid(hidden_layers), (is_covariance(*_START), hidden_layers >= 0)))
    return p.qed(
        p.have(is_valid(0), *KERNELS[:3]), p.each(hidden_layers, step), induction(every(hidden_layers, is_valid))
    )


COVARIANCES = _covariances()


def _rescaled() -> Proof:
    """Prove that factors on the two inputs come out of every layer."""

    def scales(new: Sequence[Expr], old: Sequence[Expr]) -> Formula:
        factors = _s * _s, _s * _t, _t * _t, _s * _t
        return all_of(
            *(equal(after, factor * before) for after, factor, before in zip(new, factors, old, strict=False))
        )

    def holds(level: TermLike) -> Formula:
        return scales(_kernels(level, _SCALED_START), _kernels(level, _START))

    given = (HOMOGENEOUS, hidden_layers >= 0, _s > 0, _t > 0, is_covariance(*_START), scales(_SCALED_START, _START))
    p = Proof(Lemma("rescaling the inputs", holds(hidden_layers), given))
    homogeneous = [p.have(_homogeneous_at(factor), HOMOGENEOUS, at({t: factor})) for factor in (_s, _t)]

    def step(l: Expr) -> Justified:
        a, c, d, _ = _kernels(l, _START)
        return (
            implies(holds(l), holds(l + 1)),
            *KERNELS,
            *homogeneous,
            gaussians_rescale(gauss(sigma, sigma, a, a, a), _s, _s, _s, _s),
            gaussians_rescale(gauss(sigma, sigma, a, c, d), _s, _t, _s, _t),
            gaussians_rescale(gauss(sigma, sigma, d, d, d), _t, _t, _t, _t),
            gaussians_rescale(gauss(slope, slope, a, c, d), _s, _t, 1, 1),
        )

    def covariances(l: Expr) -> Justified:
        starts = _START, _SCALED_START
        valid = (is_covariance(*_kernels(l, start)[:3]) for start in starts)
        return all_of(*valid), *(COVARIANCES({hidden_layers: l, **dict(zip(_START, it, strict=True))}) for it in starts)

    p.each(hidden_layers, covariances)
    return p.qed(p.have(holds(0), *KERNELS), p.each(hidden_layers, step), induction(every(hidden_layers, holds)))


_RESCALED = _rescaled()


def rescaled(start: Sequence[Expr], scaled: Sequence[Expr], left: TermLike, right: TermLike) -> Use:
    """Cite that factors on the two inputs, which take the first layer from `start` to `scaled`, pass every layer."""
    return _RESCALED(dict(zip([*_START, *_SCALED_START, _s, _t], [*start, *scaled, left, right], strict=True)))


EXAMPLE: dict[Named, object] = {d: 1, hidden_layers: 1, claims.alpha: 2, sigma: lambda u: abs(u)}
EXAMPLE[slope] = lambda u: indicator(u > 0) - indicator(u < 0)


def _theorem1() -> Proof:
    alpha = claims.alpha
    plain, scaled = first_layer(x, d), first_layer(lambda m: alpha * x(m), d)
    (_, nngp, _, ntk), (_, nngp_scaled, _, ntk_scaled) = (_kernels(hidden_layers, start) for start in (plain, scaled))
    values = {claims.nngp: nngp, claims.ntk: ntk, claims.nngp_scaled: nngp_scaled, claims.ntk_scaled: ntk_scaled}
    meanings = {symbol: value + beta**2 for symbol, value in values.items()}
    p = Proof(claims.semi_homogeneous_kernels, meanings, (d >= 1, hidden_layers >= 0, HOMOGENEOUS), EXAMPLE)
    first = termwise(equal(scaled[0], alpha**2 * plain[0])), termwise(equal(scaled[1], alpha * plain[1]))
    return p.qed(GRAM(), *first, rescaled(plain, scaled, alpha, 1))


THEOREM_1 = _theorem1()
