"""Generators of small networks and datasets, shared by the measuring functions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flint import arb, fmpq

from ibverify.language.formula import Named
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Architecture, Weights
from ibverify.theory.cnn.consequences import cos_pi_n, odd_side
from ibverify.theory.cnn.vocabulary import L, dim, n, prod_s, s
from ibverify.verify.engine.draws import Draw


@dataclass(frozen=True)
class Problem:
    """One instance of the max-margin problem (Eq. 5): the samples z = y·x, and the size of each layer's kernel."""

    z: Array
    kernel_sizes: tuple[int, ...]

    @property
    def architecture(self) -> Architecture:
        return Architecture.for_input(self.z.shape[1:], self.kernel_sizes)


def sizes_of(shape: Architecture) -> dict[Named, object]:
    """Return the values of all quantities that depend on the architecture alone."""
    parity = {odd_side: shape.n % 2 == 1, cos_pi_n: arb.cos_pi_fmpq(fmpq(1, shape.n))}
    return {n: shape.n, dim: shape.dim, L: shape.depth, s: shape.kernel_sizes, prod_s: shape.size_product, **parity}


def architectures(
    draw: Draw, *, sides: Sequence[int] = (9, 5), widest: Sequence[int] = (9, 5), depth: int = 4
) -> Architecture:
    """Draw an architecture of at most `depth` convolutions.

    `sides` limits the side of the input and `widest` that of the kernels. Each gives one limit for signals and one for
    images.
    """
    dimension = draw.integer("dim", 1, 2)
    side = draw.integer("n", 1, sides[dimension - 1])
    layers = range(draw.integer("depth", 1, depth))
    sizes = tuple(draw.integer(f"s{layer}", 1, min(side, widest[dimension - 1])) for layer in layers)
    return Architecture(side, dimension, sizes)


def weights(draw: Draw, shape: Architecture) -> Weights:
    """Draw weights for this architecture."""
    kernels = (draw.array(f"k{layer}", *(size,) * shape.dim) for layer, size in enumerate(shape.kernel_sizes))
    return Weights(draw.array("w", *shape.input_shape), tuple(kernels))


def separable_points(draw: Draw, shape: Architecture, most: int = 4) -> Array:
    """Draw up to `most` samples z = y·x that some predictor separates.

    The points are arbitrary, and a drawn direction labels them. A point on its boundary is moved off it.
    """
    points = draw.array("z", draw.integer("samples", 1, most), *shape.input_shape)
    direction = draw.array("direction", *shape.input_shape) if len(points) > 1 else points[0]
    direction = direction if direction.any() else np.ones(shape.input_shape)
    sides = np.sign(np.tensordot(points, direction, axes=shape.dim)).reshape(-1, *(1,) * shape.dim)
    return np.where(sides == 0, points + direction, sides * points)
