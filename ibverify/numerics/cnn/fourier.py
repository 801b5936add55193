"""The network in Fourier space, where it is diagonal (Lemma 16)."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg

from ibverify.numerics.arrays import Array, Spectrum
from ibverify.numerics.cnn.architecture import Architecture, Weights

_SMALL_TOEPLITZ, _LARGEST_TOEPLITZ = 1024, 4096


@lru_cache(maxsize=256)
def waves(n: int, size: int) -> Spectrum:
    """Return the n × size matrix of exp(−2πi·jk/n). Entries that are ±1 or ±i are exact."""
    turns = np.outer(np.arange(n), np.arange(size)) % n
    matrix = np.exp(-2j * np.pi * turns / n)
    return np.where(4 * turns % n == 0, np.round(matrix), matrix)


def response(kernel: Array, n: int, dim: int) -> Spectrum:
    """Return a kernel's frequency response Σ_j k[j]·exp(−ij·ω), over its last `dim` axes of side n."""
    if not by_matrix(n, kernel.shape[-1]):
        return np.asarray(fft.fftn(kernel, (n,) * dim, axes=range(-dim, 0)))
    basis = waves(n, kernel.shape[-1])
    return kernel @ basis.T if dim == 1 else basis @ kernel @ basis.T


def response_adjoint(spectrum: Spectrum, size: int, dim: int) -> Array:
    """Return the gradient of Re Σ conj(spectrum)·response(k) in a kernel k of this size."""
    n = spectrum.shape[-1]
    if not by_matrix(n, size):
        whole = fft.ifftn(spectrum, axes=range(-dim, 0), norm="forward")
        return np.asarray(whole[(..., *(slice(size),) * dim)].real)
    back = waves(n, size).conj()
    return (spectrum @ back if dim == 1 else back.T @ (spectrum @ back)).real


def by_matrix(n: int, size: int) -> bool:
    """Say whether a product with `waves` beats an FFT. It does for small kernels, and takes n·size entries."""
    return size <= 32 and n * size <= 1 << 15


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
    return reduce(np.multiply, (response(kernel, n, kernel.ndim) for kernel in kernels))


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
    # Windows of the lags from 1 − size to size − 1 hold T, with the entries of its second kernel in reverse.
    around = np.arange(1 - size, size) % len(weight)
    windows = sliding_window_view(lags[np.ix_(*(around,) * weight.ndim)], (size,) * weight.ndim)
    return np.array(np.flip(windows, tuple(range(-weight.ndim, 0))), order="C").reshape(size**weight.ndim, -1)


def greatest_power(weight: Array, size: int) -> float:
    """Return the greatest Σ_ω weight(ω)·|response(v)|² over unit kernels v; for huge kernels, a bound on it."""
    entries = size**weight.ndim
    if size == len(weight) or entries > _LARGEST_TOEPLITZ:
        mirrored = np.roll(np.flip(weight), 1, axis=tuple(range(weight.ndim)))
        return min(weight.size * float((weight + mirrored).max()) / 2, entries * float(weight.sum()))
    return top_eigenvalue(toeplitz(weight, size))


def top_eigenvalue(matrix: Array) -> float:
    """Return the greatest eigenvalue of a symmetric matrix, or for a large one a bound within 1e-9 above it.

    Lanczos's iteration is several times faster there, but comes from below. A Cholesky factor of θ·I − T proves θ.
    """
    if len(matrix) > _SMALL_TOEPLITZ:
        from scipy.sparse.linalg import ArpackError, eigsh

        start = np.random.default_rng(0).standard_normal(len(matrix))
        with suppress(ArpackError):
            bound = (1 + 1e-9) * eigsh(matrix, 1, which="LA", v0=start, ncv=60, maxiter=10, tol=1e-10)[0][0]
            shifted = -matrix
            shifted[np.diag_indices(len(matrix))] += bound
            if not linalg.lapack.dpotrf(shifted.T, overwrite_a=True, clean=False)[1]:
                return float(bound)
    return float(linalg.eigvalsh(matrix, check_finite=False)[-1])
