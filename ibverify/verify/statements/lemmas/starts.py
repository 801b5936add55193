"""Free numbers to start a search from: special points, and random ones of many styles and scales."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ibverify.numerics.arrays import Array

Dims = tuple[int, ...]


def special_points(shapes: Sequence[Dims], count: int, rng: np.random.Generator) -> list[Array]:
    """Return for each shape `count` arrays such as 0, a constant or the identity: first all alike, then mixed."""
    batches = []
    for dims in shapes:
        places = np.indices(dims).sum(axis=0) if dims else np.zeros((), dtype=int)
        diagonal = np.broadcast_to(np.eye(dims[-2], dims[-1]), dims) if len(dims) > 1 else places == 0
        first, last = places == 0, places == places.max()
        ones = np.ones(dims)
        patterns = np.array([ones, 0 * ones, diagonal, first, last, (-1) ** places, 1 / (1 + places), -ones, 2 * ones])
        picks = np.concatenate([np.arange(len(patterns)), rng.integers(len(patterns), size=count)])
        batches.append(patterns[picks[:count]])
    return batches


def random_points(shapes: Sequence[Dims], count: int, rng: np.random.Generator, *, extreme: float = 0.0) -> list[Array]:
    """Return for each shape `count` arrays. In the share `extreme` of them the scales range from 1e-30 to 1e30."""
    reach = np.select(
        [(share := rng.random(count)) < extreme / 2, share < extreme, share < extreme + 0.3], [30, 6, 1.5], 0.3
    )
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


def shifted_copies(shapes: Sequence[Dims], count: int, rng: np.random.Generator) -> list[Array]:
    """Return for each shape `count` arrays, in which the items of a list are one item under a group of symmetries.

    Item k is the first with its rows shifted k places, or turned by k steps of a rotation that has the list's length as
    its period. Large violations hide among such instances, which draws and descent seldom come near. The first item is
    sparse, of low rank, or any draw.
    """
    batches = random_points(shapes, count, rng)
    for batch, dims in zip(batches, shapes, strict=True):
        if len(dims) < 2:
            continue
        length, side = dims[:2]
        for row, first in enumerate(batch[:, 0].copy()):
            style = rng.random(3)
            if style[0] < 0.6:
                first = rng.integers(-2, 3, first.shape) if style[1] < 0.5 else rng.standard_normal(first.shape)
            if style[0] < 0.8 and first.ndim == 2:
                first = first * (np.arange(first.shape[1]) < rng.integers(1, 4))
            turn = np.roll(np.eye(side), 1, 0)
            if side != length or style[2] < 0.3:
                turn = np.eye(side)
                for plane, angle in enumerate(2 * np.pi / length * rng.integers(0, length, side // 2)):
                    cosine, sine = math.cos(angle), math.sin(angle)
                    turn[2 * plane : 2 * plane + 2, 2 * plane : 2 * plane + 2] = [[cosine, -sine], [sine, cosine]]
            batch[row] = [np.linalg.matrix_power(turn, k) @ first for k in range(length)]
    return batches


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
