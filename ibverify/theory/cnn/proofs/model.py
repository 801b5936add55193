"""The paper's objects, for any size and depth, in 1D and 2D at once: images are flattened, as in Eq. 12."""

from typing import TypeAlias

from ibverify.language.binders import (
    Count,
    Family,
    Function,
    Infimum,
    Variable,
    bind,
    define,
    every,
    product,
    recursive,
    total,
)
from ibverify.language.formula import Expr, Formula, Named, Term, TermLike, any_of, equal, indicator, least, sqrt
from ibverify.proofs.rules import cells, dim, n, shift, wave_im, wave_re
from ibverify.theory.cnn import vocabulary

Complex: TypeAlias = tuple[Term, ...]
"""A real and an imaginary part."""

L, side, samples = Count("L"), Count("t"), Count("M")
s = Family("s", "the side of each kernel", whole=True)
w, k, x, v = Family("w"), Family("k", arity=2), Family("x"), Family("v")
beta, z = Family("beta"), Family("z", "each sample times its label", arity=2)
_j, _m, _i = Variable("j"), Variable("m"), Variable("i")

N = cells(n)
GRID = (any_of(equal(dim, 1), equal(dim, 2)), n >= 1, N >= 1)
BLOCK = (*GRID, side >= 1, side <= n, cells(side) >= 1)
NETWORK = (*GRID, L >= 1, every(L, lambda l: (s(l) >= 1) & (s(l) <= n) & (cells(s(l)) >= 1)))
DATA = (*NETWORK, samples >= 1)

SIZES: dict[Named, Expr] = {
    vocabulary.n: n,
    vocabulary.dim: dim,
    vocabulary.L: L,
    vocabulary.prod_s: product(L, lambda l: s(l)),
}
SMALLEST: dict[Named, object] = dict.fromkeys((n, dim, L, side, samples), 1)
"""The example of every proof: all sizes and all entries are 1."""
SMALLEST |= dict.fromkeys((s, w, x, v, beta), lambda m: 1) | dict.fromkeys((k, z), lambda i, m: 1)


def kernel(kernels: Function, layer: Expr) -> Function:
    """Return one layer's kernel, as a function of the cell."""
    return lambda a: kernels(layer, a)


def unit(place: TermLike) -> Function:
    """Return the unit vector that is 1 at this cell."""
    return lambda p: indicator(equal(p, place))


def dot(first: Function, second: Function) -> Term:
    return total(N, lambda m: first(m) * second(m))


def square(entries: Function, size: Expr = n) -> Term:
    """Return the squared norm of a block of this side."""
    return total(cells(size), lambda m: entries(m) ** 2)


dft_re, dft_im = (
    define(
        name, [side, v, _j], total(cells(side), lambda a: v(a) * wave(side, _j, a) / sqrt(N)), "Definitions 14 and 15"
    )
    for name, wave in (("dft_re", wave_re), ("dft_im", wave_im))
)
_convolved = total(cells(side), lambda a: v(a) * x(shift(side, _m, a)) / sqrt(N))
conv = define("conv", [side, v, x, _m], _convolved, "Definition 7, Eq. 13")
(hidden,) = recursive(
    ["hidden"], [k, x, _m], [x(_m)], lambda l, h: [conv(s(l), kernel(k, l), lambda p: h(k, x, p), _m)]
)
output = define("output", [w, k, x], total(N, lambda m: w(m) * hidden(L, k, x, m)), "Definitions 2 and 8")
predictor = define("predictor", [w, k, _m], output(w, k, unit(_m)), "Eq. 4")


def waves(size: Expr, j: Expr, a: Expr) -> Complex:
    """Return the wave of frequency j at cell a of a block of this side."""
    return wave_re(size, j, a), wave_im(size, j, a)


def spectrum(entries: Function, j: Expr, size: Expr = n) -> Complex:
    """Return the DFT at frequency j of a block of this side, padded to the grid."""
    return dft_re(size, entries, j), dft_im(size, entries, j)


def times(first: Complex, second: Complex) -> Complex:
    """Return the product of two complex numbers."""
    return first[0] * second[0] - first[1] * second[1], first[0] * second[1] + first[1] * second[0]


def conjugate(number: Complex) -> Complex:
    return number[0], -number[1]


def same(first: Complex, second: Complex) -> Formula:
    return equal(first[0], second[0]) & equal(first[1], second[1])


def power(number: Complex) -> Term:
    """Return the squared modulus of a complex number."""
    return number[0] ** 2 + number[1] ** 2


gain_re, gain_im = recursive(
    ["gain_re", "gain_im"],
    [k, _j],
    [1, 0],
    lambda l, re, im: times((re(k, _j), im(k, _j)), spectrum(kernel(k, l), _j, s(l))),
)


def gain(layers: TermLike, j: Expr) -> Complex:
    """Return the product of the first kernels' DFTs at frequency j."""
    return gain_re(layers, k, j), gain_im(layers, k, j)


def layer(level: TermLike, entries: Function = x) -> Function:
    """Return the hidden layer of this depth, as a function of the cell."""
    return lambda m: hidden(level, k, entries, m)


def own_predictor(m: Expr) -> Term:
    """Return entry m of the predictor that the weights w and k give."""
    return predictor(w, k, m)


def kernel_squares(kernels: Function, combine: Function = total) -> Expr:
    """Return the sum of the kernels' squared norms, or their product."""
    return combine(L, lambda l: square(kernel(kernels, l), s(l)))


def realises(outputs: Function, kernels: Function, target: Function) -> Formula:
    """State that these output weights and kernels give the predictor `target`."""
    return every(N, lambda m: equal(predictor(outputs, kernels, m), target(m)))


def least_weights(target: Function) -> Expr:
    """Return the infimum of the squared norm of all weights that give the predictor `target`."""
    return bind(Infimum, [w, k], realises(w, k, target), square(w) + kernel_squares(k))


R = define("R", [beta], least_weights(beta), "Eq. 6")

eta = Family("eta", "a perturbation")
score = define("score", [beta, _i], total(N, lambda m: beta(m) * z(_i, m)))
margin = define("margin", [beta], least(samples, lambda i: score(beta, i)))


def nearest_boundary(target: Function, i: Expr) -> Expr:
    """Return the infimum of the norm of a perturbation that puts sample i on the boundary of `target`."""
    return bind(Infimum, [eta], equal(total(N, lambda m: target(m) * (z(i, m) + eta(m))), 0), sqrt(square(eta)))


distance = define("distance", [beta, _i], nearest_boundary(beta, _i), "Eq. 2")
robustness = define("robustness", [beta], least(samples, lambda i: distance(beta, i)), "Definition 1")
