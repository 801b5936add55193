"""Eq. 5 for many pairs of samples at once, roughly: the best of a table of kernels, each with a closed-form SVM."""

import itertools
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ibverify.numerics.arrays import Array, Indices
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.fourier import hartley, response
from ibverify.numerics.cnn.kernel_search import Layers

_RANDOM = 100


@dataclass(frozen=True)
class RoughOptima:
    """Estimated optima, one entry for each problem.

    The two robustnesses are the extremes among the kernels of nearly least cost.
    """

    cost: Array
    least_robustness: Array
    greatest_robustness: Array


def rough_optima(first: Array, second: Array, shape: Architecture, nearly: float) -> RoughOptima:
    """Estimate the optima of many problems of two samples each.

    Row i of `first` and `second` are the Hartley transforms of problem i's samples. Kernels within the share `nearly`
    of the least cost count as rivals.
    """
    q = _powers(shape)[0]
    products = np.stack([first * first, first * second, second * second])
    gram = products @ q.T
    share = _nearest_share(gram)
    distances = _squared_length(gram, share)
    best = distances.max(axis=1, keepdims=True)
    robustness = distances / np.sqrt(_squared_length(products @ (q * q).T, share))
    rivals = np.where(distances >= best * (1 - 2 * nearly - 1e-12), robustness, np.nan)
    return RoughOptima(1 / np.sqrt(best[:, 0]), np.fmin.reduce(rivals, axis=1), np.fmax.reduce(rivals, axis=1))


def rough_predictors(first: Array, second: Array, shape: Architecture, nearly: float) -> list[Array]:
    """Estimate the predictors of the same problems: the cheapest, and the least and the most robust of its rivals."""
    q = _powers(shape)[0]
    products = np.stack([first * first, first * second, second * second])
    gram = products @ q.T
    share = _nearest_share(gram)
    distances, rows = _squared_length(gram, share), np.arange(len(first))
    robustness = distances / np.sqrt(_squared_length(products @ (q * q).T, share))
    rivals = distances >= distances.max(axis=1, keepdims=True) * (1 - 2 * nearly - 1e-12)
    predictors = []
    for merit in (distances, np.where(rivals, -robustness, -np.inf), np.where(rivals, robustness, -np.inf)):
        best = merit.argmax(axis=1)
        own = share[rows, best, None]
        spectra = q[best] * (own * first + (1 - own) * second) / distances[rows, best, None]
        predictors.append(hartley(spectra.reshape(-1, *shape.input_shape), shape.dim))
    return predictors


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
