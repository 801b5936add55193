"""Small networks and datasets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Architecture, Weights
from ibverify.theory.cnn.vocabulary import L, dim, n, prod_s, s
from ibverify.theory.formula import Named
from ibverify.verify.engine.draws import Draw


@dataclass(frozen=True)
class Problem:
    z: Array
    kernel_sizes: tuple[int, ...]

    @property
    def architecture(self) -> Architecture:
        return Architecture.for_input(self.z.shape[1:], self.kernel_sizes)


def sizes_of(shape: Architecture) -> dict[Named, Any]:
    return {n: shape.n, dim: shape.dim, L: shape.depth, s: shape.kernel_sizes, prod_s: shape.size_product}


def architectures(
    draw: Draw, *, sides: Sequence[int] = (9, 5), widest: Sequence[int] = (9, 5), depth: int = 4
) -> Architecture:
    """`sides` and `widest` limit the input and the kernels, in 1D and in 2D."""
    dimension = draw.integer("dim", 1, 2)
    side = draw.integer("n", 1, sides[dimension - 1])
    layers = range(draw.integer("depth", 1, depth))
    sizes = tuple(draw.integer(f"s{layer}", 1, min(side, widest[dimension - 1])) for layer in layers)
    return Architecture(side, dimension, sizes)


def weights(draw: Draw, shape: Architecture) -> Weights:
    kernels = (draw.array(f"k{layer}", *(size,) * shape.dim) for layer, size in enumerate(shape.kernel_sizes))
    return Weights(draw.array("w", *shape.input_shape), tuple(kernels))


def separable_points(draw: Draw, shape: Architecture, most: int = 4) -> Array:
    """Any points, labelled by a drawn direction. Those on its boundary are moved off it."""
    points = draw.array("z", draw.integer("samples", 1, most), *shape.input_shape)
    direction = draw.array("direction", *shape.input_shape) if len(points) > 1 else points[0]
    direction = direction if direction.any() else np.ones(shape.input_shape)
    sides = np.sign(np.tensordot(points, direction, axes=shape.dim)).reshape(-1, *(1,) * shape.dim)
    return np.where(sides == 0, points + direction, sides * points)
