"""The shape of a linear CNN, and its weights."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ibverify.errors import InputError, require_integer
from ibverify.numerics.arrays import Array, norm


@dataclass(frozen=True)
class Architecture:
    """The shape of a linear CNN: inputs of side `n` in `dim` dimensions, and a kernel size for each layer."""

    n: int
    dim: int
    kernel_sizes: tuple[int, ...]

    @classmethod
    def for_input(cls, shape: tuple[int, ...], kernel_sizes: Iterable[int] | int) -> "Architecture":
        """Build the architecture for samples of this shape, or raise `InputError` if the kernels do not fit."""
        if len(shape) not in (1, 2) or len(set(shape)) != 1:
            raise InputError(
                f"Samples of shape {shape} are neither signals nor square images. "
                "Give an array of shape (N, n) or (N, n, n)."
            )
        given = kernel_sizes if isinstance(kernel_sizes, Iterable) else [kernel_sizes]
        sizes = tuple(require_integer("A kernel size", size, 1) for size in given)
        if not sizes:
            raise InputError("A network needs at least one kernel size. Size 1 gives the dense model.")
        if max(sizes) > shape[0]:
            raise InputError(f"A kernel of size {max(sizes)} is wider than the input. Use sizes from 1 to {shape[0]}.")
        return cls(shape[0], len(shape), sizes)

    @property
    def depth(self) -> int:
        return len(self.kernel_sizes)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return (self.n,) * self.dim

    @property
    def size_product(self) -> int:
        return math.prod(self.kernel_sizes)

    @property
    def reach(self) -> int:
        """How far all the convolutions together can shift an entry."""
        return sum(self.kernel_sizes) - self.depth

    @property
    def log_gain(self) -> float:
        """log n^(L·dim/2): what the convolutions' normalising factors divide by, all together."""
        return self.depth * self.dim / 2 * math.log(self.n)

    def squared_norm_at(self, cost: float) -> float:
        """Convert a cost (R′ of Eq. 71) to the squared norm R of balanced weights that have it."""
        layers = self.depth + 1
        return layers * math.exp(2 * (math.log(cost) + self.log_gain) / layers) if cost > 0 else 0.0


@dataclass(frozen=True, eq=False)
class Weights:
    """θ: the output weights w, and the kernels in the order in which they act."""

    output: Array
    kernels: tuple[Array, ...]

    @property
    def architecture(self) -> Architecture:
        return Architecture.for_input(self.output.shape, [len(kernel) for kernel in self.kernels])

    @property
    def layers(self) -> tuple[Array, ...]:
        return (self.output, *self.kernels)

    @property
    def squared_norm(self) -> float:
        return sum(float(np.sum(layer**2)) for layer in self.layers)

    @property
    def cost(self) -> float:
        """R′ of these weights once they are balanced: an upper bound on the cost of their predictor."""
        return math.exp(self._log_norm_product() - self.architecture.log_gain)

    def flat(self) -> Array:
        """Return all entries as one vector, the output weights first."""
        return np.concatenate([layer.ravel() for layer in self.layers])

    def with_entries(self, flat: Array) -> "Weights":
        """Return weights of the same shapes, filled from a vector such as `flat()` gives."""
        pieces = np.split(flat, np.cumsum([layer.size for layer in self.layers[:-1]]))
        output, *kernels = (piece.reshape(old.shape) for piece, old in zip(pieces, self.layers, strict=True))
        return Weights(output, tuple(kernels))

    def balanced(self) -> "Weights":
        """Rescale the layers to equal norms, which keeps the predictor. No layer may be zero."""
        common = math.exp(self._log_norm_product() / len(self.layers))
        output, *kernels = (layer / norm(layer) * common for layer in self.layers)
        return Weights(output, tuple(kernels))

    def _log_norm_product(self) -> float:
        return sum(math.log(size) if size > 0 else -math.inf for size in map(norm, self.layers))
