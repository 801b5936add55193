"""The induced regulariser R(β) of Eq. 6: the least ‖θ‖² that realises a given predictor."""

import math
from dataclasses import dataclass

import numpy as np

from ibverify.errors import InputError, SolverError
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import kernel_search
from ibverify.numerics.cnn.architecture import Architecture, Weights
from ibverify.numerics.cnn.fourier import dft, greatest_power, realise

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

    def squared_cost(q: Array) -> tuple[float, Array]:
        if q.min() <= 0:
            raise SolverError("The kernels block a frequency.")
        return float(np.sum(energy / q)), energy / q**2

    def search(start: kernel_search.Layers) -> tuple[float, kernel_search.Layers]:
        return kernel_search.descend(squared_cost, start, shape, _ITERATIONS)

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


def _squared_cost_bound(energy: Array, layers: kernel_search.Layers, shape: Architecture) -> float:
    """Bound Σ|b|²/q′ from below for all unit kernels q′, given any one choice q.

    Write F for the sum at q, and p for its terms over F. By Jensen's inequality, twice,
    F′/F = Σ p·∏_l q_l/q′_l ≥ ∏_l 1/(Σ p·q′_l/q_l), and each Σ p·q′_l/q_l is at most the top
    eigenvalue of a Toeplitz matrix. This holds for any positive q_l, so a floor on them is harmless.
    """
    powers = [np.maximum(kernel_search.power(layer, shape), 1e-12) for layer in layers]
    terms = energy / np.prod(powers, axis=0)
    value = float(terms.sum())
    return value / math.prod(
        greatest_power(terms / value / power, size) for power, size in zip(powers, shape.kernel_sizes, strict=True)
    )
