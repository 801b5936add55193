"""Linear CNNs beyond the paper's: with channels, an output bias, and oblong inputs and kernels.

Every hidden layer has the same number of channels, and each layer mixes all those before it. At each frequency a layer
is then a matrix, and the network's power q is the squared length of their product, which is a column.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import fft

from ibverify.errors import InputError, require_integer
from ibverify.numerics.arrays import Array, Spectrum, norm
from ibverify.numerics.cnn.architecture import Architecture, Weights

Shape: TypeAlias = tuple[int, ...]
KernelSize: TypeAlias = int | str
"""A kernel's side, or its height and width as in "1x3"."""
Sizes: TypeAlias = Iterable[KernelSize] | KernelSize
"""One network: a size for each layer."""


@dataclass(frozen=True)
class Variant:
    """The shape of a linear CNN. Its `bias` is added to the output, and costs nothing."""

    input_shape: Shape
    kernel_shapes: tuple[Shape, ...]
    channels: int = 1
    bias: bool = False

    @classmethod
    def for_input(cls, shape: Shape, kernel_sizes: Sizes, channels: int = 1, bias: bool = False) -> "Variant":
        """Build the network for samples of this shape, or raise `InputError` if the kernels do not fit."""
        if len(shape) not in (1, 2):
            raise InputError(f"Samples of shape {shape} are neither signals nor images. Give (N, n) or (N, h, w).")
        if not isinstance(bias, bool | np.bool_):
            raise InputError(f"bias must be True or False, not {bias!r}.")
        if isinstance(kernel_sizes, str):
            kernel_sizes = kernel_sizes.split(",")
        given = kernel_sizes if isinstance(kernel_sizes, Iterable) else [kernel_sizes]
        shapes = tuple(_kernel_shape(size, shape) for size in given)
        if not shapes:
            raise InputError("A network needs at least one kernel size. Size 1 gives the dense model.")
        return cls(shape, shapes, require_integer("channels", channels, 1), bool(bias))

    @property
    def architecture(self) -> Architecture | None:
        """The same network if it is one of the paper's, and otherwise None."""
        if self.differences:
            return None
        return Architecture.for_input(self.input_shape, [shape[0] for shape in self.kernel_shapes])

    @property
    def differences(self) -> list[str]:
        """What sets this network apart from those of the paper."""
        found = {
            "a bias": self.bias,
            f"{self.channels} channels": self.channels > 1,
            "oblong images": len(set(self.input_shape)) > 1,
            "oblong kernels": any(len(set(shape)) > 1 for shape in self.kernel_shapes),
        }
        return [name for name, applies in found.items() if applies]

    @property
    def names(self) -> tuple[KernelSize, ...]:
        """Each layer's size as a user writes it."""
        return tuple(shape[0] if len(set(shape)) == 1 else "x".join(map(str, shape)) for shape in self.kernel_shapes)

    @property
    def layer_shapes(self) -> list[Shape]:
        """The kernels' shapes as torch has them: channels out, channels in, and the sides."""
        return [(self.channels, self.channels if place else 1, *own) for place, own in enumerate(self.kernel_shapes)]

    @property
    def log_gain(self) -> float:
        """The logarithm of what the convolutions' normalising factors divide by, all together."""
        return len(self.kernel_shapes) / 2 * math.log(math.prod(self.input_shape))

    def layers(self, parameters: Array) -> list[Array]:
        """Split a flat vector into the kernels."""
        pieces = np.split(parameters, np.cumsum([math.prod(shape) for shape in self.layer_shapes[:-1]], dtype=int))
        return [piece.reshape(shape) for piece, shape in zip(pieces, self.layer_shapes, strict=True)]

    def start(self, rng: np.random.Generator, noise: float) -> Array:
        """Draw flat kernels: those of the dense model, plus Gaussian ones of about the norm `noise`."""
        sizes = map(math.prod, self.layer_shapes)
        return np.concatenate([np.eye(1, size)[0] + rng.normal(0, noise / math.sqrt(size), size) for size in sizes])

    def power(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        """Return the power of flat kernels, each layer scaled to norm 1, and its pull-back. This is a `Family`."""
        layers = self.layers(parameters)
        lengths = [np.linalg.norm(layer) for layer in layers]
        spectra, columns = self._responses([layer / length for layer, length in zip(layers, lengths, strict=True)])
        q = (columns[-1].real ** 2 + columns[-1].imag ** 2).sum(axis=0)

        def pull_back(weight: Array) -> Array:
            wanted, radial, gradients = weight * columns[-1], np.vdot(weight, q), []
            for place in reversed(range(len(layers))):
                whole = fft.ifftn(wanted[:, None] * columns[place].conj(), axes=self._axes, norm="forward").real
                along = whole[(..., *map(slice, self.kernel_shapes[place]))]
                gradients.append((2 * (along - layers[place] / lengths[place] * radial) / lengths[place]).ravel())
                wanted = (spectra[place].conj() * wanted[:, None]).sum(axis=0)
            return np.concatenate(gradients[::-1])

        return q, pull_back

    def realise(self, predictor: Array, parameters: Array) -> "ChannelWeights":
        """Find the cheapest weights that compute `predictor` with kernels in these directions.

        A frequency that the kernels block is left out, so callers check what the weights compute.
        """
        kernels = [layer / norm(layer) for layer in self.layers(parameters)]
        column = self._responses(kernels)[1][-1]
        q = (np.abs(column) ** 2).sum(axis=0)
        spectrum = np.divide(fft.fftn(predictor) * column.conj(), q, out=np.zeros_like(column), where=q > 1e-26)
        output = fft.ifftn(spectrum, axes=self._axes).real
        common = math.exp((math.log(norm(output)) + self.log_gain) / (len(kernels) + 1))
        return ChannelWeights(output / norm(output) * common, tuple(kernel * common for kernel in kernels))

    def predictor(self, weights: Weights) -> Array:
        """Return the linear predictor β that these weights compute, by Fourier transforms."""
        spectrum = (fft.fftn(weights.output, axes=self._axes) * self._responses(weights.kernels)[1][-1]).sum(axis=0)
        return np.asarray(fft.ifftn(spectrum).real * math.exp(-self.log_gain))

    @property
    def _axes(self) -> Shape:
        return tuple(range(-len(self.input_shape), 0))

    def _responses(self, kernels: Sequence[Array]) -> tuple[list[Spectrum], list[Spectrum]]:
        """Return each layer's matrix at each frequency, and the products of the first 0, 1, ... of them."""
        spectra = [fft.fftn(kernel, self.input_shape, self._axes) for kernel in kernels]
        columns = [np.ones((1, *self.input_shape), dtype=complex)]
        for spectrum in spectra:
            columns.append((spectrum * columns[-1]).sum(axis=1))
        return spectra, columns


@dataclass(frozen=True, eq=False)
class ChannelWeights(Weights):
    """A variant's weights. `output` has one sample's shape for each channel, and kernels are laid out as in torch."""

    @property
    def cost(self) -> float:
        """R′ of these weights once they are balanced: an upper bound on the cost of their predictor."""
        return math.exp(self._log_norm_product() - len(self.kernels) / 2 * math.log(self.output[0].size))


def _kernel_shape(size: object, input_shape: Shape) -> Shape:
    if not isinstance(size, str):
        sides = (require_integer("A kernel size", size, 1),) * len(input_shape)
    elif re.fullmatch(r"\s*[1-9][0-9]{0,8}\s*([xX×]\s*[1-9][0-9]{0,8}\s*)?", size):
        sides = tuple(map(int, re.findall("[0-9]+", size)))
        sides = sides if len(sides) == 2 else sides * len(input_shape)
    else:
        raise InputError(f'A kernel size must be a whole number of at least 1, or a shape such as "1x3", not {size!r}.')
    if len(sides) > len(input_shape):
        raise InputError(f"A kernel of size {size} needs images, and the samples are signals. Give one number.")
    if any(side > limit for side, limit in zip(sides, input_shape, strict=True)):
        most = input_shape[0] if len(set(input_shape)) == 1 else "x".join(map(str, input_shape))
        raise InputError(f"A kernel of size {size} is wider than the input. Use sizes from 1 to {most}.")
    return sides
