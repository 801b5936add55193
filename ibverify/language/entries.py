"""Arrays of Python objects, with the operators that only move, add and multiply their entries.

The exact reading holds intervals in such arrays, and the reading for z3 holds terms.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ibverify.language import binders as lang
from ibverify.language import formula as f

Objects: TypeAlias = NDArray[Any]


def boxed(entries: Any, shape: tuple[int, ...] = ()) -> Objects:
    """Return an array of this shape from its entries row by row, or for the shape () from the one entry."""
    if shape:
        return np.fromiter(entries, dtype=object).reshape(shape)
    array = np.empty((), dtype=object)
    array[()] = entries
    return array


def entrywise(function: Callable[..., Any]) -> Callable[..., Objects]:
    """Return the function for arrays of one shape, where a single number goes with every entry."""

    def apply(*arrays: Objects) -> Objects:
        if not any(array.ndim for array in arrays):
            return boxed(function(*map(np.ndarray.item, arrays)))
        spread = np.broadcast_arrays(*arrays)
        return boxed(map(function, *(array.flat for array in spread)), spread[0].shape)

    return apply


def folded(combine: Callable[[Any, Any], Any]) -> Callable[[Objects], Objects]:
    return lambda array: boxed(reduce(combine, array.flat))


def product(left: Objects, right: Objects) -> Objects:
    """Return left @ right."""
    result = left @ right
    return result if isinstance(result, np.ndarray) else boxed(result)


def rearranging(zero: object, one: object) -> dict[type, Callable[..., Objects]]:
    """Return the part of a reading that is the same for all entries which can be added and multiplied."""

    def diagonal(array: Objects) -> Objects:
        return array.diagonal() if array.ndim == 2 else np.where(np.eye(len(array)), array, boxed(zero))

    def convolution(kernel: Objects, signal: Objects) -> Objects:
        places = np.arange(len(signal))
        return product(signal[places[:, None] - places], kernel)

    return {
        f.MatMul: product,
        lang.Sum: folded(operator.add),
        lang.Product: folded(operator.mul),
        f.Item: lambda array, place: array[place, ...],
        f.Transpose: np.transpose,
        f.Roll: np.roll,
        f.Eye: lambda n: diagonal(boxed([one] * n, (n,))),
        f.Diagonal: diagonal,
        f.Outer: np.outer,
        f.Kronecker: np.kron,
        f.Convolution: convolution,
    }
