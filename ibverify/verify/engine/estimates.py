"""A statement on many plain floats at once. This only guides the search, and no verdict rests on it."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import sympy

from ibverify.theory import formula as f
from ibverify.theory import language as lang

Estimates: TypeAlias = Mapping[str, Any]
"""By name, a number or an array with one entry for each instance. A condition is 1 or 0, and NaN is unknown."""

TIE = 1e-9
"""A slack nearer to zero than this is rounding."""

_MISSED = 1e-2  # The slack by which a strict inequality fails when its sides are the same number.

FLOATS = f.Reading[Callable[..., Any]](
    "the search for a counterexample to a conjecture",
    {
        f.Plus: np.add,
        f.Minus: np.subtract,
        f.Times: np.multiply,
        f.Quotient: lambda top, bottom: top / np.where(bottom == 0, np.nan, bottom),
        f.Power: np.float_power,
        f.Negative: np.negative,
        f.Magnitude: np.abs,
        f.Root: np.sqrt,
        f.Logarithm: np.log,
        f.Exponential: np.exp,
        f.Cosine: np.cos,
        f.Sine: np.sin,
        f.Floor: np.floor,
        f.Ceiling: np.ceil,
        f.Smaller: np.minimum,
        f.Larger: np.maximum,
        f.Remainder: np.mod,
        f.Pi: lambda: np.pi,
        **dict.fromkeys((lang.Sum, lang.Product, lang.Minimum), np.asarray),  # Every name here is a single number.
    },
)


def value(node: Any, estimates: Estimates) -> Any:
    if isinstance(node, sympy.Rational):
        return np.float64(node.p / node.q)
    if isinstance(node, f.Named):
        return np.asarray(estimates[node.name], dtype=float)
    if isinstance(node, f.Indicator):
        return np.heaviside(slack(node.args[0], estimates) + TIE, 1)
    return FLOATS[type(node)](*(value(part, estimates) for part in node.args))


def slack(node: Any, estimates: Estimates, *, denied: bool = False) -> Any:
    """From -1 to 1, and negative where the statement fails. `denied` takes its negation."""
    if isinstance(node, f.Not):
        return slack(node.args[0], estimates, denied=not denied)
    if isinstance(node, f.Condition):
        return (2 * value(node, estimates) - 1) * (-1 if denied else 1)
    if isinstance(node, f.Implies):
        return slack(f.AnyOf(f.Not(node.args[0]), node.args[1]), estimates, denied=denied)
    if isinstance(node, f.AllOf | f.AnyOf):
        combine = np.minimum if isinstance(node, f.AllOf) != denied else np.fmax
        return reduce(combine, (slack(part, estimates, denied=denied) for part in node.args))
    if not isinstance(node, f.Comparison):
        return FLOATS[type(node)]
    left, right = (value(side, estimates) for side in node.args)
    terms = [np.abs(value(term, estimates)) for side in node.args for term in _terms(side) if term != 0]
    size = sum(terms) + (len(terms) < 2)  # One term against zero has no scale of its own.
    gap = np.where(left == right, 0.0, (right - left) / size)
    if isinstance(node, f.Equal):
        return np.where(np.abs(gap) <= TIE / 1000, -_MISSED, np.abs(gap)) if denied else -np.abs(gap)
    kind = f.OPPOSITE[type(node)] if denied else type(node)
    gap = -gap if kind in (f.AtLeast, f.Above) else gap
    return np.where(gap == 0, -_MISSED, gap) if kind in (f.Below, f.Above) else gap


def _terms(node: Any) -> list[Any]:
    if isinstance(node, f.Plus | f.Minus | f.Negative):
        return [term for part in node.args for term in _terms(part)]
    return [node]
