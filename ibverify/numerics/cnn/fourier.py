"""The network in Fourier space, where it is diagonal (Lemma 16)."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import fft, linalg

from ibverify.numerics.arrays import Array, Spectrum
from ibverify.numerics.cnn.architecture import Architecture, Weights

_LARGEST_TOEPLITZ = 4096


@lru_cache(maxsize=256)
def waves(n: int, size: int) -> Spectrum:
    """Return the n × size matrix of exp(−2πi·jk/n). Entries that are ±1 or ±i are exact."""
    turns = np.outer(np.arange(n), np.arange(size)) % n
    matrix = np.exp(-2j * np.pi * turns / n)
    return np.where(4 * turns % n == 0, np.round(matrix), matrix)


def response(kernel: Array, n: int, dim: int) -> Spectrum:
    """Return a kernel's frequency response Σ_j k[j]·exp(−ij·ω), over its last `dim` axes of side n."""
    basis = waves(n, kernel.shape[-1])
    return kernel @ basis.T if dim == 1 else basis @ kernel @ basis.T


def dft(values: Array, n: int) -> Spectrum:
    """Return the unitary transform (Definitions 14 and 15) of a signal or image, padded with zeros to side n."""
    return response(values, n, values.ndim) / math.sqrt(n**values.ndim)


def hartley(values: Array, dim: int) -> Array:
    """Apply the Hartley transform over the last `dim` axes. It is real, orthogonal and its own inverse.

    It diagonalises every symmetric circulant, as the DFT does, and keeps all arithmetic real.
    """
    spectrum: Spectrum = fft.fftn(values, axes=range(-dim, 0), norm="ortho")
    return spectrum.real - spectrum.imag


def joint_response(kernels: Sequence[Array], n: int) -> Spectrum:
    """Return the frequency response of these kernels applied one after another."""
    product: Spectrum = np.prod([response(kernel, n, kernel.ndim) for kernel in kernels], axis=0)
    return product


def fast_predictor(weights: Weights) -> Array:
    """Return the linear predictor β that these weights compute, by Fourier transforms (Lemma 16)."""
    shape = weights.architecture
    spectrum = fft.fftn(weights.output) * joint_response(weights.kernels, shape.n)
    return np.asarray(fft.ifftn(spectrum).real * math.exp(-shape.log_gain))


def weights_from(output_spectrum: Spectrum, kernels: Sequence[Array], shape: Architecture) -> Weights:
    """Build balanced weights whose predictor has the unitary DFT `output_spectrum`·`joint_response(kernels)`."""
    share = math.exp(shape.log_gain / (shape.depth + 1))
    output = fft.ifftn(output_spectrum, norm="ortho").real
    return Weights(output * share, tuple(kernel * share for kernel in kernels)).balanced()


def realise(predictor: Array, kernels: Sequence[Array]) -> Weights:
    """Find the cheapest weights that compute `predictor` with kernels in these directions (Eq. 63).

    A frequency that the kernels block is left out, so callers check what the weights compute.
    """
    shape = Architecture.for_input(predictor.shape, [len(kernel) for kernel in kernels])
    gain = joint_response(kernels, shape.n)
    spectrum = np.divide(dft(predictor, shape.n), gain, out=np.zeros_like(gain), where=gain != 0)
    return weights_from(spectrum, kernels, shape)


def toeplitz(weight: Array, size: int) -> Array:
    """Return the matrix T with vᵀTv = Σ_ω weight(ω)·|response(v)|², for flattened kernels v of this size."""
    lags: Array = fft.fftn(weight).real
    places = np.indices((size,) * weight.ndim).reshape(weight.ndim, -1)
    return lags[tuple((axis[:, None] - axis) % len(weight) for axis in places)]


def greatest_power(weight: Array, size: int) -> float:
    """Return the greatest Σ_ω weight(ω)·|response(v)|² over unit kernels v; for huge kernels, a bound on it."""
    entries = size**weight.ndim
    if size == len(weight) or entries > _LARGEST_TOEPLITZ:
        mirrored = np.roll(np.flip(weight), 1, axis=tuple(range(weight.ndim)))
        return min(weight.size * float((weight + mirrored).max()) / 2, entries * float(weight.sum()))
    return float(linalg.eigvalsh(toeplitz(weight, size), check_finite=False)[-1])
