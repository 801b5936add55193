"""Local search over unit kernels, for a cost that depends on them through q(ω) = ∏|response|² alone.

Each layer is an array (channels, s) or (channels, s, s), and its power is summed over the channels.
One channel is the real network. Several relax it, which gives lower bounds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeAlias

import numpy as np
from scipy.optimize import minimize

from ibverify.errors import InputError, SolverError
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.fourier import response, response_adjoint

Layers: TypeAlias = list[Array]
SquaredCost: TypeAlias = Callable[[Array], tuple[float, Array]]
"""From q to cost² and minus its gradient in q."""

MEMORY = 30
"""How many steps L-BFGS remembers."""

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
    # Layers of one shape are stacked, so that a deep network takes no more calls than a shallow one.
    order = sorted(range(len(start)), key=lambda index: start[index].shape)
    stacks = [np.array(list(alike)) for _, alike in groupby((start[index] for index in order), key=np.shape)]
    entry_cuts, layer_cuts = (np.cumsum([*map(measure, stacks)])[:-1] for measure in (np.size, len))

    def unpack(flat: Array) -> list[Array]:
        return [piece.reshape(stack.shape) for piece, stack in zip(np.split(flat, entry_cuts), stacks, strict=True)]

    def objective(flat: Array) -> tuple[float, Array]:
        layers = unpack(flat)
        lengths = [_lengths(stack) for stack in layers]
        units = [stack / length for stack, length in zip(layers, lengths, strict=True)]
        spectra = [response(_tapered(stack, shape), shape.n, shape.dim) for stack in units]
        powers = np.concatenate([(spectrum.real**2 + spectrum.imag**2).sum(axis=1) for spectrum in spectra])
        others = _products_but_one(powers)
        q = others[0] * powers[0]
        try:
            value, pull = squared_cost(q)
        except (InputError, SolverError):
            return _BLOCKED, np.zeros_like(flat)
        if not 0 < value < np.inf:
            return _BLOCKED, np.zeros_like(flat)
        # With T the Toeplitz matrix of a layer's `weight`, the gradient of −vᵀTv/vᵀv is 2(u·uᵀTu − Tu)/‖v‖ for
        # u = v/‖v‖. And uᵀTu is the same for every layer.
        radial, weights, gradients = np.vdot(pull, q) / value, np.split(others * (pull / value), layer_cuts), []
        for unit, length, spectrum, weight in zip(units, lengths, spectra, weights, strict=True):
            pulled = response_adjoint(weight[:, None] * spectrum, unit.shape[-1], shape.dim)
            gradients.append((2 * (unit * radial - _tapered(pulled, shape)) / length).ravel())
        return float(np.log(value)), np.concatenate(gradients)

    flat = np.concatenate([(stack / _lengths(stack)).ravel() for stack in stacks])
    options = {"maxiter": iterations, "maxfun": 2 * iterations, "maxcor": MEMORY, "ftol": 1e-16, "gtol": 1e-10}
    result = minimize(objective, flat, jac=True, method="L-BFGS-B", options=options)
    ends = [layer for stack in unpack(result.x) for layer in stack / _lengths(stack)]
    return float(result.fun), [ends[place] for place in np.argsort(order)]


def _lengths(stack: Array) -> Array:
    return np.asarray(np.sqrt((stack * stack).sum(axis=tuple(range(1, stack.ndim)), keepdims=True)))


def _products_but_one(factors: Array) -> Array:
    """Return for each factor the product of the others, without dividing: a kernel may block a frequency."""
    products = np.ones_like(factors)
    if len(factors) > 1:
        np.cumprod(factors[:-1], axis=0, out=products[1:])
        products[:-1] *= np.cumprod(factors[:0:-1], axis=0)[::-1]
    return products
