"""An instance of a lemma: a value for each variable, as exact numbers that a person can read and JSON can hold.

A number is an int, a float that stands for the decimal which it prints as, or a string such as "1/3".
"""

import json
import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from ibverify.errors import InputError
from ibverify.theory.formula import Part
from ibverify.theory.interval import Interval, UndefinedError
from ibverify.theory.lemmas.variables import Typed
from ibverify.verify.statements.lemmas import matrices
from ibverify.verify.statements.lemmas.entries import Objects, entrywise
from ibverify.verify.statements.lemmas.exact import Exact, intervals

Instance: TypeAlias = dict[str, Any]
Sizes: TypeAlias = dict[Part, int]

_LARGEST_COUNT = 10**15


def instance_of(values: Mapping[Part, Any]) -> Instance:
    """Return the instance that gives each variable this int, or this array of intervals.

    Raises:
        UndefinedError: If an interval is no single number.
    """
    ordered = sorted(values, key=lambda symbol: (not isinstance(values[symbol], int), symbol.name))
    return {
        it.name: values[it] if isinstance(values[it], int) else entrywise(_written)(values[it]).tolist()
        for it in ordered
    }


def _written(entry: Interval) -> int | float | str:
    if entry.width or entry.low.height_bits() > 10_000:
        raise UndefinedError("the value is no fraction of a usable length")
    value, (near, _) = Fraction(int(entry.low.p), int(entry.low.q)), entry.floats()
    if value.denominator == 1 and abs(value) < 10**6:
        return int(value)
    return near if np.isfinite(near) and Fraction(repr(near)) == value else str(value)


def fractions(written: Any) -> Objects:
    """Return the numbers of one variable of an instance as an array of fractions."""

    def read(number: object) -> Fraction:
        if isinstance(number, bool) or not re.fullmatch(
            r"-?[0-9]+(/[1-9][0-9]*|\.?[0-9]*(e[-+]?[0-9]{1,3})?)", str(number)
        ):
            raise InputError(f'{number!r} is no number. Write one such as 2, 0.5 or "1/3".')
        return Fraction(str(number))

    return entrywise(read)(np.array(written, dtype=object))


def values_of(instance: Instance, variables: list[Typed]) -> dict[Part, Any]:
    """Return the exact value of each variable, after checking that the instance gives it one of its shape."""
    if missing := [symbol.name for symbol in variables if symbol.name not in instance]:
        raise InputError(f"The instance gives no value to {', '.join(missing)}.")
    sizes = {symbol: instance[symbol.name] for symbol in variables if symbol.type == "count"}
    if not all(type(size) is int and 1 <= size <= _LARGEST_COUNT for size in sizes.values()):
        raise InputError("A count must be a whole number from 1 up.")
    arrays = {symbol: intervals(fractions(instance[symbol.name])) for symbol in variables if symbol not in sizes}
    for symbol, array in arrays.items():
        if array.shape != Exact(sizes).dims(symbol):
            raise InputError(f"{symbol.name} must be {symbol.shape}.")
    return sizes | arrays


def has_type(symbol: Typed, value: Objects) -> bool:
    """Return whether an exact value of the right shape is certainly of the variable's type."""
    if symbol.shape.is_list:
        item = Typed.of(symbol.name, "", type=symbol.type, shape=type(symbol.shape)())
        return all(has_type(item, each) for each in value)
    if symbol.type == "simplex":
        return all(entry.low >= 0 for entry in value) and sum(entry.low for entry in value) == 1
    if symbol.type in ("unit", "orthogonal"):
        gram = np.atleast_2d(matrices.product(value.T, value))
        return all(entry.low == (i == j) for (i, j), entry in np.ndenumerate(gram))
    if symbol.type not in ("symmetric", "psd", "pd"):
        return True
    return matrices.may_be_symmetric(value) and (
        symbol.type == "symmetric" or matrices.is_definite(value, symbol.type == "pd")
    )


def complexity(instance: Instance) -> tuple[int, int, float]:
    """Return a key by which the instance that is easier to check by hand comes first."""
    arrays = [np.abs(fractions(value)) for value in instance.values()]
    text = json.dumps(instance).replace("-", "")
    return sum(np.size(array) for array in arrays), len(text), float(min(sum(np.sum(it) for it in arrays), 10**300))
