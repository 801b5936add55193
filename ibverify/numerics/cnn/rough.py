"""Eq. 5 for many pairs of samples at once, roughly: the best of a table of kernels, each with a closed-form SVM."""

import itertools
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from ibverify.numerics.arrays import Array, Indices
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.fourier import hartley, response
from ibverify.numerics.cnn.kernel_search import Layers

_RANDOM = 100


class RoughOptima:
    """Estimates the optima of many problems of two samples each, by trying every tabulated choice of kernels.

    Row i of `first` and `second` are the Hartley transforms of problem i's samples. Kernels within the share `nearly`
    of the least `cost` count as rivals, and the two robustnesses are the extremes among those.
    """

    def __init__(self, first: Array, second: Array, shape: Architecture, nearly: float) -> None:
        self._first, self._second, self._shape, self._q = first, second, shape, _powers(shape)[0]
        products = np.stack([first * first, first * second, second * second])
        gram = products @ self._q.T
        self._share = _nearest_share(gram)
        self._distances = _squared_length(gram, self._share)
        best = self._distances.max(axis=1, keepdims=True)
        self._robustness = self._distances / np.sqrt(_squared_length(products @ (self._q**2).T, self._share))
        self._is_rival = self._distances >= best * (1 - 2 * nearly - 1e-12)
        rivals = np.where(self._is_rival, self._robustness, np.nan)
        self.cost = 1 / np.sqrt(best[:, 0])
        self.least_robustness, self.greatest_robustness = np.fmin.reduce(rivals, axis=1), np.fmax.reduce(rivals, axis=1)

    def predictors(self) -> Iterator[Array]:
        """Yield each problem's cheapest predictor, and then the least and the most robust of its rivals."""
        extremes = (np.where(self._is_rival, sign * self._robustness, -np.inf) for sign in (-1, 1))
        for merit in (self._distances, *extremes):
            rows, best = np.arange(len(merit)), merit.argmax(axis=1)
            own = self._share[rows, best, None]
            spectra = self._q[best] * (own * self._first + (1 - own) * self._second) / self._distances[rows, best, None]
            yield hartley(spectra.reshape(-1, *self._shape.input_shape), self._shape.dim)


def promising_kernels(z: Array, shape: Architecture) -> Layers:
    """Choose starting kernels for the solver: those that best separate the hardest pair of these few samples."""
    q, rows = _powers(shape)
    spectra = hartley(z / np.abs(z).max(), shape.dim).reshape(len(z), -1)
    first, second = (spectra[index] for index in np.triu_indices(len(z)))
    gram = np.stack([first * first, first * second, second * second]) @ q.T
    best = _squared_length(gram, _nearest_share(gram)).min(axis=0).argmax()
    return [kernel_table(size, shape.dim)[rows[size][best]][None] for size in shape.kernel_sizes]


def dense_robustness(first: Array, second: Array) -> Array:
    """Return the dense model's robustness for each pair: the distance from the origin to their segment."""
    gram = np.stack([first * first, first * second, second * second]).sum(axis=2)
    return np.asarray(np.sqrt(_squared_length(gram, _nearest_share(gram))))


def _nearest_share(gram: Array) -> Array:
    """Return the first sample's share in the point of the segment that is nearest to the origin."""
    a, b, c = gram
    return np.asarray(np.clip((c - b) / np.maximum(a - 2 * b + c, 1e-300), 0, 1))


def _squared_length(gram: Array, share: Array) -> Array:
    """Return the squared length of the point that has this share of the first sample."""
    rest = 1 - share
    return np.asarray(share * (share * gram[0] + 2 * rest * gram[1]) + rest * rest * gram[2])


@lru_cache(maxsize=256)
def _powers(shape: Architecture) -> tuple[Array, dict[int, Indices]]:
    """Return a row of q for each choice of kernels, and for each size the kernels' places in `kernel_table`.

    Layers of one size share one kernel.
    """
    q, rows = np.ones((1, shape.n**shape.dim)), dict[int, Indices]()
    for size in sorted(set(shape.kernel_sizes)):
        kernels = kernel_table(size, shape.dim)
        power = np.abs(response(kernels, shape.n, shape.dim).reshape(len(kernels), -1)) ** 2
        distinct = np.sort(np.unique(power.round(9), axis=0, return_index=True)[1])
        earlier = np.unique(np.linspace(0, len(q) - 1, 7).round().astype(int))
        old, new = (axis.ravel() for axis in np.meshgrid(earlier, distinct))
        q = q[old] * power[new] ** shape.kernel_sizes.count(size)
        rows = {other: places[old] for other, places in rows.items()} | {size: new}
    return q, rows


@lru_cache(maxsize=64)
def kernel_table(size: int, dim: int) -> Array:
    """Return a fixed set of unit kernels. Optimal ones are often symmetric or antisymmetric, so most of these are."""
    if size == 1:
        return np.ones((1,) * (1 + dim))
    places = np.arange(size) - (size - 1) / 2
    if size == 2 and dim == 1:
        angles = np.arcsin(np.linspace(-1, 1, 65)) / 2
        kernels = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    else:
        turns = np.linspace(0, np.pi, 13 if dim == 1 else 3)[:, None] * places
        sides = [wave for wave in (*np.cos(turns), *np.sin(turns)) if np.abs(wave).max() > 1e-6]
        shaped = sides if dim == 1 else [np.outer(*pair) for pair in itertools.product(sides, repeat=2)]
        noise = np.random.default_rng(0).standard_normal((3, _RANDOM, *(size,) * dim))
        mirrored = np.flip(noise, axis=tuple(range(2, 2 + dim)))
        impulse = np.eye(1, size**dim).reshape(1, *(size,) * dim)
        kernels = np.concatenate([impulse, shaped, noise[0], noise[1] + mirrored[1], noise[2] - mirrored[2]])
    lengths = np.sqrt((kernels**2).sum(axis=tuple(range(1, 1 + dim)), keepdims=True))
    return np.asarray(kernels / lengths)
