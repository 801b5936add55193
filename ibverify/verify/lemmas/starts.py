"""Free numbers to start a search from: special points, and random ones of many styles and scales."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ibverify.numerics.arrays import Array

Dims = tuple[int, ...]

PATTERNS = 10
"""So many special points come first, and are alike at every size."""


def special_points(shapes: Sequence[Dims], count: int, rng: np.random.Generator) -> list[Array]:
    """Return for each shape `count` arrays such as 0, a constant or the identity: first all alike, then mixed."""
    batches = []
    for dims in shapes:
        places = np.indices(dims).sum(axis=0) if dims else np.zeros((), dtype=int)
        diagonal = np.broadcast_to(np.eye(dims[-2], dims[-1]), dims) if len(dims) > 1 else places == 0
        first, last = places == 0, places == places.max()
        ones = np.ones(dims)
        uneven = [diagonal, first, last, (-1) ** places, 1 / (1 + places)]
        patterns = np.array([ones, 0 * ones, *uneven, -ones, 2 * ones, places])
        picks = np.concatenate([np.arange(len(patterns)), rng.integers(len(patterns), size=count)])
        batches.append(patterns[picks[:count]])
    return batches


def random_points(shapes: Sequence[Dims], count: int, rng: np.random.Generator, *, extreme: float = 0.0) -> list[Array]:
    """Return for each shape `count` arrays. In the share `extreme` of them the scales range from 1e-30 to 1e30."""
    share = rng.random(count)
    reach = np.select([share < extreme / 2, share < extreme, share < extreme + 0.3], [30, 6, 1.5], 0.3)
    style, common = rng.random(count), rng.uniform(-1, 1, count)
    batches: list[Array] = []
    for dims in shapes:
        values = _styled(dims, np.where(rng.random(count) < 0.6, style, rng.random(count)), rng)
        values *= _along(10 ** (reach * np.where(rng.random(count) < 0.5, common, rng.uniform(-1, 1, count))), dims)
        for earlier in (batch for batch in batches if batch.shape == values.shape):  # Near a tie between two variables.
            near = earlier * (1 + _along(10 ** rng.uniform(-3, 0, count), dims) * rng.standard_normal(values.shape))
            values = np.where(_along(rng.random(count) < 0.1, dims), near, values)
        batches.append(values)
    return batches


def symmetric_lists(shapes: Sequence[Dims], count: int, rng: np.random.Generator) -> list[Array]:
    """Return for each shape `count` arrays, in which the items of a list are one item under a group of symmetries.

    Large violations hide among such instances, which draws and descent seldom come near. Item k is the first with its
    rows shifted by k places, or turned by k steps of a rotation. Or its entries depend only on which of their indices
    equal each other or k, so that every permutation of the coordinates only reorders the list.
    Half the lists are then put in isotropic position, where the mean of their items' Gram matrices is the identity.
    """
    batches = random_points(shapes, count, rng)
    for batch, dims in zip(batches, shapes, strict=True):
        if len(dims) < 2:
            continue
        kinds = sum(2**bit * (a == b) for bit, (a, b) in enumerate(combinations(np.indices(dims), 2)))
        for row, style in enumerate(rng.random(count)):
            if style < 0.6:
                batch[row] = (rng.standard_normal(64) * 10 ** rng.uniform(-1, 0, 64))[kinds]
                continue
            turn = np.roll(np.eye(dims[1]), 1, 0) if style < 0.8 else _rotation(dims[1], dims[0], rng)
            batch[row] = [np.linalg.matrix_power(turn, k) @ batch[row, 0] for k in range(dims[0])]
        batch[::2] = _isotropic(batch[::2].reshape(-1, *dims[:2], math.prod(dims[2:]))).reshape(-1, *dims)
    return batches


def _isotropic(lists: Array) -> Array:
    """Return lists of matrices G, each multiplied from the left so that the mean of G·Gᵀ over its list is I."""
    values, vectors = np.linalg.eigh((lists @ lists.mT).mean(axis=1))
    roots = np.sqrt(np.maximum(values, 1e-12 * values[:, -1:] + 1e-200))
    return np.asarray((vectors / roots[:, None] @ vectors.mT)[:, None] @ lists)


def _rotation(side: int, period: int, rng: np.random.Generator) -> Array:
    """Return a random rotation of this period, in the planes of neighbouring coordinates."""
    turn = np.eye(side)
    for plane, angle in enumerate(2 * np.pi / period * rng.integers(0, period, side // 2)):
        block = slice(2 * plane, 2 * plane + 2)
        turn[block, block] = [[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]
    return turn


def small_integers(shapes: Sequence[Dims], count: int, rng: np.random.Generator) -> list[Array]:
    """Return for each shape `count` arrays of small whole numbers, many of them 0."""
    top, density = rng.choice([1, 1, 2, 2, 3, 5], count), rng.uniform(0.3, 1, count)
    draws = (rng.uniform(-1, 1, (2, count, *dims)) for dims in shapes)
    return [
        np.sign(size) * np.ceil(np.abs(size) * _along(top, dims)) * (np.abs(kept) < _along(density, dims))
        for (size, kept), dims in zip(draws, shapes, strict=True)
    ]


def resized(values: Array, dims: Dims) -> list[Array]:
    """Return an array at other sizes in three ways: repeated, filled up with zeros, and stretched."""
    pairs = list(zip(values.shape, dims, strict=True))
    repeated = values[np.ix_(*(np.arange(new) % old for old, new in pairs))]
    inside = math.prod(place < old for place, old in zip(np.indices(dims, sparse=True), values.shape, strict=True))
    return [repeated, repeated * inside, values[np.ix_(*(np.arange(new) * old // new for old, new in pairs))]]


def nudged(number: Fraction, rng: np.random.Generator) -> Fraction:
    """Return a random number within about 1e-7 of this one, relative to its size. It is no decimal, however large."""
    return number + (number or 1) * Fraction(int(rng.integers(-(10**9), 10**9)), 10**16 + 61)


def rounded(values: Array, digits: int) -> Array:
    """Return each entry rounded to so many digits of its own."""
    return np.array([float(f"{entry:.{digits}g}") for entry in np.ravel(values).tolist()]).reshape(np.shape(values))


def _along(values: NDArray[Any], dims: Dims) -> NDArray[Any]:
    return values.reshape(-1, *(1,) * len(dims))


def _styled(dims: Dims, style: Array, rng: np.random.Generator) -> Array:
    """Return Gaussian arrays, and others that are positive, whole, sparse, uneven, of low rank or nearly constant."""
    count = len(style)
    noise, other = rng.standard_normal((2, count, *dims))
    strength = _along(rng.uniform(0, 1, count), dims)
    columns = rng.standard_normal((count, *dims[:-2], *(1,) * min(len(dims[:-1]), 1), *dims[-1:]))
    places = np.indices(dims)[-1] if dims else np.zeros(())
    falling = np.where(
        _along(rng.random(count) < 0.5, dims), (1 + places) ** -strength, (1 - strength**3) ** np.minimum(places, 200)
    )
    styles = {
        0.35: noise,
        0.45: np.abs(noise),
        0.52: np.round(2 * noise),
        0.60: noise * (other > 2 * strength - 1),
        0.72: noise * np.exp(3 * strength * other),
        0.84: noise * np.exp(3 * strength * columns),
        0.90: 1 + noise * 10 ** (-3 * strength),
        0.94: falling + 0 * noise,
        0.97: (falling[..., ::-1] if dims else falling) + 0 * noise,
        1.01: np.where(places == 0, noise, 10 ** (-2 * strength)),
    }
    return np.select([_along(style < limit, dims) for limit in styles], list(styles.values()))
