"""Many linear CNNs as one batched tensor, with gradients by Lemma 16.

The network is linear, so a step needs its predictor once and never convolves the batch. The data and the
output weights are held in Fourier space, where gradient descent takes the same steps because the transform
is orthogonal. Only the kernels are transformed at each step. Nothing here reads a value back to the host.

A small step costs little but the overhead of each call, which is several times less in numpy. So the
arithmetic of a step is written for both libraries, and `as_numpy` gives a twin that shares the memory.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import torch

from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Architecture, Weights
from ibverify.numerics.cnn.fourier import by_matrix
from ibverify.numerics.device import tensor

_CHUNK = 1 << 22  # Entries of data transformed at a time.


@dataclass(frozen=True)
class Parameters:
    """The weights of all runs, or a direction in which they move.

    `output` is (runs, frequencies), complex. `kernels` is (runs, layers, s[, s]), padded to the widest.
    """

    output: torch.Tensor
    kernels: torch.Tensor

    def dot(self, other: "Parameters") -> torch.Tensor:
        """Return the inner product with `other`, for each run."""
        kernels = (self.kernels * other.kernels).reshape(len(self.kernels), -1)
        return (self.output.conj() * other.output).real.sum(1) + kernels.sum(1)

    def moved(self, direction: "Parameters", steps: torch.Tensor) -> "Parameters":
        """Add `direction` times each run's step."""
        output = self.output + direction.output * steps[:, None]
        return Parameters(output, self.kernels + direction.kernels * _for_runs(steps, self.kernels))

    def scaled(self, factors: torch.Tensor) -> "Parameters":
        return Parameters(self.output * factors[:, None], self.kernels * _for_runs(factors, self.kernels))

    def unless(self, chosen: torch.Tensor, other: "Parameters") -> "Parameters":
        """Keep these weights, but take those of `other` for the chosen runs."""
        pairs = ((other.output, self.output), (other.kernels, self.kernels))
        return Parameters(*(torch.where(_for_runs(chosen, new), new, old) for new, old in pairs))


@dataclass(frozen=True)
class Spectra:
    """Each layer's DFT (runs, layers, frequencies), their product, and the predictor in the data's coordinates."""

    layers: torch.Tensor
    gain: torch.Tensor
    predictor: torch.Tensor


def _for_runs(values: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    return values.reshape(-1, *(1,) * (like.ndim - 1))


class Ensemble:
    """Networks for inputs of one shape, computed together. Shallower ones get extra layers that change nothing."""

    def __init__(self, shapes: Sequence[Architecture]) -> None:
        self.shapes = tuple(shapes)
        self._n, self._dim = shapes[0].n, shapes[0].dim
        self._depth = max(shape.depth for shape in shapes)
        self._width = max(max(shape.kernel_sizes) for shape in shapes)
        self._axes = tuple(range(-self._dim, 0))
        self._half = (*shapes[0].input_shape[:-1], self._n // 2 + 1)
        self._filler = np.zeros((len(shapes), self._depth, *(self._width,) * self._dim))
        for run, shape in enumerate(shapes):
            self._filler[run].reshape(self._depth, -1)[shape.depth :, 0] = math.sqrt(self._n**self._dim)
        self._fixed = tensor(self._filler) if self._filler.any() else None
        trainable = [[np.ones((size,) * self._dim) for size in shape.kernel_sizes] for shape in shapes]
        self._trainable = tensor(self._padded(trainable))
        self._others = tensor([np.delete(np.arange(self._depth), layer) for layer in range(self._depth)]).long()

        # A real signal's spectrum is stored by half. The columns that stand for two are weighted by √2.
        twice = np.where(2 * np.arange(self._half[-1]) % self._n == 0, 1, math.sqrt(2))
        self._weight = tensor(np.broadcast_to(twice, self._half)).flatten()
        self._by_fft = not by_matrix(self._n, self._width)
        if self._by_fft:
            self._once = self._weight**-2
            return
        angles = tensor(-2 * np.pi / self._n * (np.outer(np.arange(self._width), np.arange(self._n)) % self._n))
        waves = torch.polar(torch.ones_like(angles), angles) / math.sqrt(self._n)
        self._rows, self._rows_back = waves.T.contiguous(), waves.conj().resolve_conj()
        self._columns = torch.view_as_real(waves[:, : self._half[-1]].contiguous()).flatten(1)

    def coordinates(self, signals: Array) -> torch.Tensor:
        """Transform signals or images into real rows that have the same inner products."""
        rows = tensor(0).new_empty(len(signals), 2 * len(self._weight))
        size = max(1, _CHUNK // signals[0].size)
        for first in range(0, len(signals), size):
            spectra = torch.fft.rfftn(tensor(signals[first : first + size]), dim=self._axes, norm="ortho")
            rows[first : first + size] = torch.view_as_real(spectra.flatten(1) * self._weight).flatten(1)
        return rows

    def pack(self, runs: Sequence[Weights]) -> Parameters:
        """Gather one set of weights for each run into batched tensors."""
        output = self.coordinates(np.array([weights.output for weights in runs]))
        return Parameters(_complex(output), tensor(self._padded([weights.kernels for weights in runs])))

    def unpack(self, parameters: Parameters) -> list[Weights]:
        """Split batched tensors into one set of weights for each run."""
        spectra = (parameters.output / self._weight).view(-1, *self._half)
        outputs = torch.fft.irfftn(spectra, s=(self._n,) * self._dim, dim=self._axes, norm="ortho").cpu().numpy()
        runs = []
        for output, padded, shape in zip(outputs, parameters.kernels.cpu().numpy(), self.shapes, strict=True):
            kernels = (padded[layer][(slice(size),) * self._dim] for layer, size in enumerate(shape.kernel_sizes))
            runs.append(Weights(output, tuple(kernels)))
        return runs

    def as_numpy(self) -> "Ensemble":
        """Return a twin whose `spectra` and `pull_back` take and give numpy arrays."""
        twin = copy.copy(self)
        vars(twin).update({name: value.numpy() for name, value in vars(self).items() if torch.is_tensor(value)})
        return twin

    def spectra(self, parameters: Parameters) -> Spectra:
        """Transform each run's kernels, and form its predictor."""
        kernels = parameters.kernels if self._fixed is None else parameters.kernels + self._fixed
        if self._by_fft:
            layers = _fft(kernels).rfftn(kernels, (self._n,) * self._dim, self._axes, "ortho")
        else:
            layers = _complex(kernels @ self._columns)
            layers = layers if self._dim == 1 else self._rows @ layers
        layers = layers.reshape(len(layers), self._depth, -1)
        gain = layers[:, 0] if self._depth == 1 else layers.prod(1)
        return Spectra(layers, gain, _pairs(parameters.output * gain))

    def pull_back(self, parameters: Parameters, spectra: Spectra, direction: torch.Tensor) -> Parameters:
        """Return the gradient of predictor·direction in the weights, given one direction for each run."""
        wanted = _complex(direction)
        through = (wanted * parameters.output.conj())[:, None]
        if self._depth > 1:
            # The product of the other layers, without dividing: a kernel may block a frequency.
            through = through * spectra.layers[:, self._others].prod(2).conj()
        halves = len(through), self._depth, *self._half
        if self._by_fft:
            # The inverse of a half spectrum counts most columns twice, and `through` has that weight already.
            whole = _fft(through).irfftn(
                (through * self._once).reshape(halves), (self._n,) * self._dim, self._axes, "ortho"
            )
            kernels = whole[(..., *(slice(self._width),) * self._dim)]
        else:
            through = through.reshape(halves) if self._dim == 1 else self._rows_back @ through.reshape(halves)
            kernels = _pairs(through) @ self._columns.T
        return Parameters(wanted * spectra.gain.conj(), kernels * self._trainable)

    def _padded(self, runs: Sequence[Sequence[Array]]) -> Array:
        padded = np.zeros_like(self._filler)
        for run, kernels in enumerate(runs):
            for layer, kernel in enumerate(kernels):
                padded[run, layer][(slice(len(kernel)),) * self._dim] = kernel
        return padded


def _fft(values: Any) -> ModuleType:
    return np.fft if isinstance(values, np.ndarray) else torch.fft


def _complex(pairs: Any) -> Any:
    """View pairs of real numbers as complex ones, in numpy or torch."""
    return pairs.view(np.complex128 if isinstance(pairs, np.ndarray) else torch.complex128)


def _pairs(values: Any) -> Any:
    """View complex numbers as pairs of real ones, in numpy or torch."""
    if isinstance(values, np.ndarray):
        return np.ascontiguousarray(values).view(np.float64)
    return values.contiguous().view(torch.float64)
