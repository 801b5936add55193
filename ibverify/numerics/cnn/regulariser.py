"""The induced regulariser R(β) of Eq. 6: the least ‖θ‖² that realises a given predictor."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ibverify.errors import InputError, SolverError
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import kernel_search
from ibverify.numerics.cnn.architecture import Architecture, Weights
from ibverify.numerics.cnn.fourier import dft, greatest_power, realise
from ibverify.numerics.cnn.hull import Hull
from ibverify.numerics.cnn.power_search import minimise
from ibverify.numerics.cnn.variant import Variant

_ITERATIONS = 150
_CLOSED_GAP = 1e-7


@dataclass(frozen=True)
class Representation:
    """Weights that realise a predictor, and a certified lower bound on the cost of any that do."""

    weights: Weights
    cost_lower_bound: float


def cheapest_representation(predictor: Array, kernel_sizes: tuple[int, ...], starts: int = 3) -> Representation:
    """Search for the cheapest weights that compute `predictor`, and bound their cost from below.

    By Lemma 13, cost² is the least Σ|b|²/q over unit kernels, with b the predictor's DFT.
    """
    shape = Architecture.for_input(predictor.shape, kernel_sizes)
    size = norm(predictor)
    if size == 0:
        raise InputError("The zero predictor has R = 0 and no balanced weights. Give a non-zero predictor.")
    energy = np.abs(dft(predictor / size, shape.n)) ** 2

    def search(start: kernel_search.Layers) -> tuple[float, kernel_search.Layers]:
        return kernel_search.descend(partial(_squared_cost, energy), start, shape, _ITERATIONS)

    rng = np.random.default_rng(0)
    best = search(kernel_search.impulses(shape))
    bound = _squared_cost_bound(energy, best[1], shape)
    for attempt in range(starts):
        if math.log(bound) > best[0] - _CLOSED_GAP:
            break
        if attempt == 0:
            relaxed = search(kernel_search.random_layers(shape, rng, channels=3))
            bound = max(bound, _squared_cost_bound(energy, relaxed[1], shape))
        best = min(best, search(kernel_search.random_layers(shape, rng)), key=lambda found: found[0])
    return Representation(realise(predictor, [layer[0] for layer in best[1]]), size * math.sqrt(bound))


def cheapest_variant(predictor: Array, variant: Variant, starts: int, seed: int) -> Representation:
    """Do what `cheapest_representation` does, for a network with channels or oblong shapes.

    Its power is at most the product of its layers' summed powers. So the same bound holds, and is best at the cheapest
    such product, which is a convex problem in each layer's power.
    """
    size, rng = norm(predictor), np.random.default_rng(seed)
    energy = np.abs(np.fft.fftn(predictor / size, norm="ortho")) ** 2
    squared_cost = partial(_squared_cost, energy)
    layers = [Variant(variant.input_shape, (shape,), _relaxed_channels(shape)) for shape in variant.kernel_shapes]
    noisy = [layer.start(rng, 0.5) for layer in layers]
    cuts = np.cumsum([len(part) for part in noisy[:-1]], dtype=int)

    def product(parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        parts = [layer.power(own) for layer, own in zip(layers, np.split(parameters, cuts), strict=True)]
        q = np.prod([power for power, _ in parts], axis=0)
        return q, lambda weight: np.concatenate([back(weight * q / power) for power, back in parts])

    relaxed = np.split(minimise(squared_cost, product, np.concatenate(noisy), 4 * _ITERATIONS), cuts)
    powers = [layer.power(own)[0] for layer, own in zip(layers, relaxed, strict=True)]
    bound = _jensen(energy, powers, [Hull(layer.input_shape, layer.kernel_shapes).greatest for layer in layers])
    best, least = variant.start(rng, 0), 1.0
    for noise in (0.3, *(10,) * (starts - 1)):
        if math.log(bound / least) > -_CLOSED_GAP:
            break
        found = minimise(squared_cost, variant.power, variant.start(rng, noise), 4 * _ITERATIONS)
        q = variant.power(found)[0]
        value = squared_cost(q)[0] if q.min() > 0 else math.inf
        if value < least:
            best, least = found, value
    return Representation(variant.realise(predictor, best), size * math.sqrt(bound))


def _relaxed_channels(kernel_shape: tuple[int, ...]) -> int:
    """Return enough channels for any power: c kernels suffice for c(c + 1)/2 autocorrelations."""
    return math.isqrt(math.prod(2 * side - 1 for side in kernel_shape)) + 1


def _squared_cost(energy: Array, q: Array) -> tuple[float, Array]:
    if q.min() <= 0:
        raise SolverError("The kernels block a frequency.")
    return float(np.sum(energy / q)), energy / q**2


def _squared_cost_bound(energy: Array, layers: kernel_search.Layers, shape: Architecture) -> float:
    powers = [kernel_search.power(layer, shape) for layer in layers]
    return _jensen(energy, powers, [partial(greatest_power, size=size) for size in shape.kernel_sizes])


def _jensen(energy: Array, powers: list[Array], greatest: Sequence[Callable[[Array], float]]) -> float:
    """Bound Σ|b|²/q′ from below for all unit kernels q′, given any one choice q.

    Write F for the sum at q, and p for its terms over F. By Jensen's inequality, twice,
    F′/F = Σ p·∏_l q_l/q′_l ≥ ∏_l 1/(Σ p·q′_l/q_l), and each Σ p·q′_l/q_l is at most the top
    eigenvalue of a Toeplitz matrix, which `greatest` gives. This holds for any positive q_l, so a floor on them is
    harmless.
    """
    powers = [np.maximum(power, 1e-12) for power in powers]
    terms = energy / np.prod(powers, axis=0)
    value = float(terms.sum())
    return value / math.prod(top(terms / value / power) for power, top in zip(powers, greatest, strict=True))
