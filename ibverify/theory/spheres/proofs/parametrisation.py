"""The first layer's covariance from the moments of its parameters, and the kernels under the printed scaling."""

from ibverify.language.binders import Family, Function, every, for_all, total
from ibverify.language.formula import Expr, Term, all_of, equal, indicator, sqrt, term
from ibverify.proofs.proof import Entries, Lemma, Proof
from ibverify.proofs.rules import single_term, termwise
from ibverify.theory.spheres import parametrisation as claims
from ibverify.theory.spheres.proofs import homogeneity
from ibverify.theory.spheres.proofs.homogeneity import KERNELS, d, first_layer, hidden_layers, other, x
from ibverify.theory.spheres.proofs.means import FOUR_OUTCOMES, LINEAR, E, affine, outcome, summed
from ibverify.theory.spheres.vocabulary import beta

W, B = Family("W", "the unit's weights, at each outcome", arity=2), Family("B", "its bias")
_g = Family("g")


def _weight(i: Expr) -> Function:
    return lambda omega: W(omega, i)


def _unit(point: Function) -> Function:
    """Return a unit of the first layer at this input, as a function of the outcome."""
    return lambda omega: total(d, lambda i: W(omega, i) * point(i)) / sqrt(d) + beta * B(omega)


def _moment(first: Function, second: Function) -> Term:
    return E(lambda omega: first(omega) * second(omega))


def _through_weights(factor: Function, point: Function) -> Term:
    return total(d, lambda i: point(i) / sqrt(d) * _moment(factor, _weight(i)))


# These first two moments are all that is used of the standard normal law.
_STANDARD = all_of(
    every(d, lambda i: every(d, lambda j: equal(_moment(_weight(i), _weight(j)), indicator(equal(i, j))))),
    every(d, lambda i: equal(_moment(B, _weight(i)), 0) & equal(E(_weight(i)), 0)),
    equal(_moment(B, B), 1) & equal(E(B), 0),
)
_MODEL = (d >= 1, *LINEAR, _STANDARD)
_MEANINGS = {
    claims.d: d,
    claims.inner_product: total(d, lambda i: x(i) * other(i)),
    claims.covariance: _moment(_unit(x), _unit(other)) - E(_unit(x)) * E(_unit(other)),
}
_EXAMPLE = homogeneity.EXAMPLE | {
    E: FOUR_OUTCOMES,
    W: lambda omega, i: 2 * indicator(omega >= 2) - 1,
    B: lambda omega: 2 * indicator(equal(omega, 0) | equal(omega, 3)) - 1,
}


def _against_a_unit() -> Proof:
    """Prove that the mean of anything times a unit is linear in the unit's parameters."""
    states = equal(_moment(_g, _unit(x)), _through_weights(_g, x) + beta * _moment(_g, B))
    p = Proof(Lemma("a moment with a unit", states, (d >= 1, *LINEAR)))
    spread = total(d, lambda i: x(i) / sqrt(d) * (_g(outcome) * W(outcome, i)))
    written = _g(outcome) / sqrt(d) * total(d, lambda i: W(outcome, i) * x(i))
    product, with_bias = (lambda omega: _g(omega) * _unit(x)(omega)), (lambda omega: _g(omega) * B(omega))
    return p.qed(
        p.have(for_all([outcome], equal(spread, written)), termwise),
        summed(product, d, lambda i: x(i) / sqrt(d), lambda i, omega: _g(omega) * W(omega, i), beta, with_bias),
    )


_AGAINST = _against_a_unit()


def _covariance() -> Proof:
    p = Proof(claims.plain_input, _MEANINGS, _MODEL, _EXAMPLE)

    def one(_: Expr) -> Expr:
        return term(1)

    centred = p.have(
        equal(E(_unit(x)), 0),
        _AGAINST({_g: one}),
        termwise(equal(_through_weights(one, x), 0)),
        affine(lambda omega: 1 * B(omega), 0, 1, B),
    )
    with_bias = p.have(equal(_moment(B, _unit(x)), beta), _AGAINST({_g: B}), termwise(equal(_through_weights(B, x), 0)))
    with_weights = p.each(
        d,
        lambda j: (
            equal(_moment(_weight(j), _unit(x)), x(j) / sqrt(d)),
            _AGAINST({_g: _weight(j)}),
            single_term(_through_weights(_weight(j), x), j),
        ),
    )
    inner = termwise(equal(_through_weights(_unit(x), other), _MEANINGS[claims.inner_product] / d))
    return p.qed(centred, with_bias, with_weights, inner, _AGAINST({_g: _unit(x), x: other}))


FIRST_LAYER = _covariance()


def _input_scale() -> Proof:
    """Prove that the printed first layer is the right one at inputs times d^(1/4), which scales every kernel by √d."""
    plain, printed, root = first_layer(x, d), first_layer(x, sqrt(d)), sqrt(sqrt(d))

    def both_kernels(start: list[Expr], bias: Expr) -> Entries:
        nngp, ntk = (kernel(hidden_layers, *start) for kernel in (KERNELS[1], KERNELS[3]))
        return Entries(2, lambda i: indicator(equal(i, 0)) * nngp + indicator(equal(i, 1)) * ntk + bias**2)

    deep = {claims.deep_kernel: both_kernels(plain, beta), claims.deep_printed: both_kernels(printed, root * beta)}
    p = Proof(claims.input_scale, _MEANINGS | deep, (*_MODEL, hidden_layers >= 0, homogeneity.HOMOGENEOUS), _EXAMPLE)
    return p.qed(FIRST_LAYER(), homogeneity.GRAM(), homogeneity.rescaled(plain, printed, root, root))


INPUT_SCALE = _input_scale()
