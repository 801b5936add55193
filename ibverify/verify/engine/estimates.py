"""A statement evaluated in plain floats, on many instances at once. It guides the search, and decides nothing."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import sympy
from numpy.typing import ArrayLike, NDArray

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.evaluation import Evaluation
from ibverify.language.formula import Node
from ibverify.language.slack import StrictSlack, as_term
from ibverify.verify.engine.measurement import Measurement, exact
from ibverify.verify.numerical.entrywise import functions_of

Floats: TypeAlias = NDArray[Any]
Estimates: TypeAlias = Mapping[str, ArrayLike]
"""By name, a number or an array with one entry for each instance. A condition is 1 or 0, and NaN is unknown."""

TIE = 1e-9
"""A slack nearer to zero than this is rounding."""

_MISSED = 1e-2  # The slack by which a strict inequality fails when its sides are the same number.

FLOATS: dict[type, Callable[..., Floats]] = {
    **functions_of(np),
    # Where there is no value these give NaN, and not infinity, so that the search can look for such instances.
    f.Quotient: lambda top, bottom: top / np.where(bottom == 0, np.nan, bottom),
    f.Power: lambda base, power: np.where((base == 0) & (power < 0), np.nan, np.float_power(base, power)),
    f.Logarithm: lambda value: np.log(np.where(value > 0, value, np.nan)),
    f.Pi: lambda: np.asarray(np.pi),
    StrictSlack: lambda slack, width: np.where(np.abs(slack) <= width, -_MISSED, slack),
    **dict.fromkeys((lang.Sum, lang.Product, lang.Minimum), np.asarray),  # Of a single number.
}


def slack(statement: Node, estimates: Estimates) -> Floats:
    """Return the slack of a statement on each instance."""
    return value(as_term(statement), estimates)


def value(node: Node, estimates: Estimates) -> Floats:
    """Return the value of a term on each instance."""
    if isinstance(node, sympy.Rational):
        return np.asarray(node.p / node.q)
    if isinstance(node, f.Named):
        return np.asarray(estimates[node.name], dtype=float)
    if isinstance(node, f.Indicator):
        (statement,) = node.args
        if isinstance(statement, f.Condition):
            return value(statement, estimates)
        return np.asarray(np.heaviside(slack(statement, estimates) + TIE, 1))
    if type(node) in FLOATS and (not isinstance(node, lang.Reduction) or _is_of_numbers(node)):
        return FLOATS[type(node)](*(value(part, estimates) for part in node.args))
    if isinstance(node, f.Derived) and _is_of_numbers(node):
        return value(f.expansion(node), estimates)
    return _one_by_one(node, estimates)


@lru_cache(maxsize=4096)
def _is_of_numbers(node: Node) -> bool:
    """Return whether a part has no range and no array in it."""
    if isinstance(node, lang.Binder):
        return False
    if isinstance(node, f.Derived):
        return all(map(_is_of_numbers, node.args)) and _is_of_numbers(f.expansion(node))
    is_plain = not node.args or type(node) in FLOATS or isinstance(node, f.Indicator | f.Formula)
    return is_plain and all(map(_is_of_numbers, node.args))


def _one_by_one(node: Node, estimates: Estimates) -> Floats:
    """Leave a term with a range or an array to the exact evaluator, once for each choice of its symbols' values."""
    symbols = list(lang.free_symbols(node))
    columns = np.broadcast_arrays(0.0, *(value(symbol, estimates) for symbol in symbols))
    rows, places = np.unique(np.stack(columns, axis=-1).reshape(-1, len(columns)), axis=0, return_inverse=True)
    middles = []
    for _, *row in rows:
        given = {symbol: _as_measured(symbol, number) for symbol, number in zip(symbols, row, strict=True)}
        (found,) = Evaluation(Measurement(given).values).value(node)
        middles.append(sum(found.floats()) / 2 if found else math.nan)
    return np.asarray(np.array(middles)[places.ravel()].reshape(columns[0].shape))


def _as_measured(symbol: f.Named, number: float) -> object:
    if math.isnan(number):
        return None
    return bool(number) if isinstance(symbol, f.Condition) else exact(number)
