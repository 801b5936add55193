"""Instances as JSON. An instance is a dataclass of numbers, strings, tuples, arrays and such dataclasses."""

import dataclasses
import json
import math
import typing
from typing import Any

import numpy as np

from ibverify.errors import InputError
from ibverify.numerics.arrays import real_array


def encode(value: object) -> Any:
    """Return an instance as lists, dicts and numbers."""
    if dataclasses.is_dataclass(value):
        return {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {name: encode(item) for name, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    if isinstance(value, bool | int | float | str):
        return value
    raise InputError(f"An instance cannot hold a {type(value).__name__}. Use numbers, strings, tuples and arrays.")


def fingerprint(instance: object) -> str:
    """Return text that is the same for two instances exactly if their fields are."""
    return json.dumps(encode(instance))


def decode(kind: Any, data: Any, place: str = "instance") -> Any:
    """Undo `encode`. The type annotations of `kind` alone guide this, so stored data never names a type."""
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
        if not isinstance(data, dict) or set(data) != set(names):
            raise InputError(f"{place} must have exactly the keys {', '.join(names)}.")
        hints = typing.get_type_hints(kind)
        return kind(**{name: decode(hints[name], data[name], f"{place}.{name}") for name in names})
    if kind is dict and isinstance(data, dict):  # A lemma checks the values of its variables itself.
        return data
    if typing.get_origin(kind) is tuple:
        if not isinstance(data, list):
            raise InputError(f"{place} must be a list.")
        return tuple(decode(typing.get_args(kind)[0], item, f"{place}[{i}]") for i, item in enumerate(data))
    if kind not in (bool, int, float, str):
        return real_array(place, data)
    if kind is float and type(data) in (int, float) and abs(data) < 1e308 and math.isfinite(data):
        return float(data)
    if type(data) is not kind or kind is float:
        raise InputError(f"{place} must be of type {kind.__name__} and finite, not {data!r}.")
    return data
