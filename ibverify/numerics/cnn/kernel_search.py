"""Local search over unit kernels, for a cost that depends on them through q(ω) = ∏|response|² alone.

Each layer is an array (channels, s) or (channels, s, s), and its power is summed over the channels.
One channel is the real network. Several relax it, which gives lower bounds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from scipy.optimize import minimize

from ibverify.errors import IbverifyError
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.fourier import response, waves

Layers: TypeAlias = list[Array]
SquaredCost: TypeAlias = Callable[[Array], tuple[float, Array]]
"""From q to cost² and minus its gradient in q."""

_BLOCKED = 1e4  # Stands for log ∞, so that the line search steps back.


@dataclass(frozen=True)
class Merged(Architecture):
    """A deep network relaxed to one wide layer, whose kernel is `taper` times a unit vector.

    An entry of the convolution of unit kernels is a sum of c products, so by Cauchy–Schwarz its square is at
    most c times their share of the total square, 1. The taper is √c.
    """

    taper: Array = field(compare=False)


def merged(shape: Architecture) -> Merged:
    """Relax a deep network to one wide layer that can compute all that the network can."""
    counts = np.ones(1)
    for size in shape.kernel_sizes:
        counts = np.convolve(counts, np.ones(size))
        counts = np.bincount(np.arange(len(counts)) % shape.n, counts).astype(float)
    return Merged(shape.n, shape.dim, (len(counts),), np.sqrt(counts if shape.dim == 1 else np.outer(counts, counts)))


def _tapered(layer: Array, shape: Architecture) -> Array:
    return layer * shape.taper if isinstance(shape, Merged) else layer


def power(layer: Array, shape: Architecture) -> Array:
    """Return a layer's squared frequency response, summed over its channels, after scaling it to norm 1."""
    spectrum = response(_tapered(layer, shape), shape.n, shape.dim)
    return np.asarray((spectrum.real**2 + spectrum.imag**2).sum(axis=0) / np.vdot(layer, layer))


def joint_power(layers: Sequence[Array], shape: Architecture) -> Array:
    """Return q, the product of the layers' powers at each frequency."""
    return np.asarray(np.prod([power(layer, shape) for layer in layers], axis=0))


def impulses(shape: Architecture) -> Layers:
    """Return the kernels that pass every frequency alike, and so give the dense model."""
    return [np.eye(1, size**shape.dim).reshape(1, *(size,) * shape.dim) for size in shape.kernel_sizes]


def random_layers(shape: Architecture, rng: np.random.Generator, channels: int = 1) -> Layers:
    """Draw standard normal kernels for each layer."""
    return [rng.standard_normal((channels, *(size,) * shape.dim)) for size in shape.kernel_sizes]


def descend(
    squared_cost: SquaredCost, start: Sequence[Array], shape: Architecture, iterations: int
) -> tuple[float, Layers]:
    """Minimise log cost² by L-BFGS from `start`. Return the value reached, and the unit kernels that reach it."""
    cuts = np.cumsum([layer.size for layer in start])[:-1]

    def unpack(flat: Array) -> Layers:
        return [piece.reshape(layer.shape) for piece, layer in zip(np.split(flat, cuts), start, strict=True)]

    def objective(flat: Array) -> tuple[float, Array]:
        layers = unpack(flat)
        powers = [power(layer, shape) for layer in layers]
        try:
            value, pull = squared_cost(np.prod(powers, axis=0))
        except IbverifyError:
            return _BLOCKED, np.zeros_like(flat)
        if not 0 < value < np.inf:
            return _BLOCKED, np.zeros_like(flat)
        gradients = []
        for index, layer in enumerate(layers):
            weight = np.prod([pull / value, *powers[:index], *powers[index + 1 :]], axis=0)
            # With T the Toeplitz matrix of `weight`, the gradient of −vᵀTv/vᵀv is 2(v·vᵀTv/vᵀv − Tv)/vᵀv.
            back = waves(shape.n, layer.shape[-1]).conj()
            pulled = (weight * response(_tapered(layer, shape), shape.n, shape.dim)) @ back
            pulled = pulled if shape.dim == 1 else back.T @ pulled
            radial = layer * np.vdot(weight, powers[index])
            gradients.append((2 * (radial - _tapered(pulled.real, shape)) / np.vdot(layer, layer)).ravel())
        return float(np.log(value)), np.concatenate(gradients)

    flat = np.concatenate([(layer / np.linalg.norm(layer)).ravel() for layer in start])
    options = {"maxiter": iterations, "maxfun": 2 * iterations, "maxcor": 30, "ftol": 1e-16, "gtol": 1e-10}
    result = minimize(objective, flat, jac=True, method="L-BFGS-B", options=options)
    return float(result.fun), [layer / np.linalg.norm(layer) for layer in unpack(result.x)]
