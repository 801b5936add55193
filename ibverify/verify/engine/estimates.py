"""A statement evaluated in plain floats, on many instances at once. It guides the search, and decides nothing."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import sympy
from numpy.typing import ArrayLike, NDArray

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.slack import ordered_sides, scale

Floats: TypeAlias = NDArray[Any]
Estimates: TypeAlias = Mapping[str, ArrayLike]
"""By name, a number or an array with one entry for each instance. A condition is 1 or 0, and NaN is unknown."""

TIE = 1e-9
"""A slack nearer to zero than this is rounding."""

_MISSED = 1e-2  # The slack by which a strict inequality fails when its sides are the same number.

FLOATS = f.Reading[Callable[..., Floats]](
    "the search for a counterexample to a conjecture",
    {
        f.Plus: np.add,
        f.Minus: np.subtract,
        f.Times: np.multiply,
        f.Quotient: lambda top, bottom: top / np.where(bottom == 0, np.nan, bottom),
        f.Power: lambda base, power: np.where((base == 0) & (power < 0), np.nan, np.float_power(base, power)),
        f.Negative: np.negative,
        f.Magnitude: np.abs,
        f.Root: np.sqrt,
        f.Logarithm: lambda value: np.log(np.where(value > 0, value, np.nan)),
        f.Exponential: np.exp,
        f.Cosine: np.cos,
        f.Sine: np.sin,
        f.Floor: np.floor,
        f.Ceiling: np.ceil,
        f.Smaller: np.minimum,
        f.Larger: np.maximum,
        f.Remainder: np.mod,
        f.Rounded: np.asarray,
        f.Pi: lambda: np.asarray(np.pi),
        **dict.fromkeys((lang.Sum, lang.Product, lang.Minimum), np.asarray),  # Every name here is a single number.
    },
)


def value(node: f.Part, estimates: Estimates) -> Floats:
    """Return the value of a term on each instance."""
    if isinstance(node, sympy.Rational):
        return np.asarray(node.p / node.q)
    if isinstance(node, f.Named):
        return np.asarray(estimates[node.name], dtype=float)
    if isinstance(node, f.Indicator):
        return np.heaviside(slack(node.args[0], estimates) + TIE, 1)
    return FLOATS[type(node)](*(value(part, estimates) for part in node.args))


def slack(node: f.Part, estimates: Estimates, *, denied: bool = False) -> Floats:
    """Return the slack of a statement on each instance, or with `denied` that of its negation.

    Where several parts must all hold it is the least of theirs, and where one must hold it is the greatest.
    """
    if isinstance(node, f.Not):
        return slack(node.args[0], estimates, denied=not denied)
    if isinstance(node, f.Implies):
        return slack(f.AnyOf(f.Not(node.args[0]), node.args[1]), estimates, denied=denied)
    if isinstance(node, f.AllOf | f.AnyOf):
        combine = np.minimum if isinstance(node, f.AllOf) != denied else np.fmax
        return reduce(combine, (slack(part, estimates, denied=denied) for part in node.args))
    if not isinstance(node, f.Comparison):
        return np.asarray((2 * value(node, estimates) - 1) * (-1 if denied else 1))
    if denied and not isinstance(node, f.Equal):
        node = f.OPPOSITE[type(node)](*node.args)
    small, large = (value(side, estimates) for side in ordered_sides(node))
    gap = np.where(small == large, 0.0, (large - small) / value(scale(node), estimates))
    if isinstance(node, f.Equal):
        return np.where(np.abs(gap) <= TIE / 1000, -_MISSED, np.abs(gap)) if denied else -np.abs(gap)
    return np.where(gap == 0, -_MISSED, gap) if isinstance(node, f.Below | f.Above) else gap
