"""Measured quantities, each as an interval or an array of intervals."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import reduce
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from flint import arb, fmpq
from numpy.typing import ArrayLike

from ibverify.errors import DisagreementError, InputError
from ibverify.language.evaluation import Entries, Values
from ibverify.language.formula import Condition, Named
from ibverify.language.interval import Interval, UndefinedError, rational
from ibverify.language.measured import Observed, Shaped, measured_shape
from ibverify.output.figure import Figure
from ibverify.verify.numerical.error_bars import ExactWithEstimates

Objects: TypeAlias = Mapping[Any, Any]

ROUNDING = 1e-13
"""Allowance for float64 rounding in a short computation, relative to the size of its terms."""

_UNDERFLOW = 1e-150  # The square of anything smaller may have been lost.


class Measurement:
    """What a measuring function observed of one instance.

    Args:
        values: For each quantity a whole number, a fraction, a flint ball, the result of `exact`, `around`, `rounded`
            or `between`, a list of those, or None for unknown. For each condition True, False or None.
        certified: Whether every interval is a proven enclosure, from exact or ball arithmetic. Without it the error
            bars are estimates, and a counterexample is only `observed`.
        figure: A figure of this instance, which the result of a fixed case shows.
        figures: Further figures.
        remarks: Findings for the reader that no statement judges.
        objects: This instance's value of each symbol in a proof's meanings, so that the meanings can be compared with
            the measured values: a number for a variable, and an array or a function for a family. An infimum in
            the meaning of a condition is a key too, with its certified enclosure. A function that returns this mapping
            is called only if it is needed.

    Example:
        >>> Measurement({Quantity("x", "a length"): rounded(0.1 + 0.2)}).certified
        False
    """

    def __init__(
        self,
        values: Mapping[Named, object],
        *,
        certified: bool = False,
        figure: Figure | None = None,
        figures: tuple[Figure, ...] = (),
        remarks: tuple[str, ...] = (),
        objects: Objects | Callable[[], Objects] | None = None,
    ) -> None:
        given = {symbol: _value(symbol, value) for symbol, value in values.items()}
        self.values: Values = Observed(given, ExactWithEstimates)
        self.certified = certified
        self.figure = figure
        self.figures = (figure, *figures) if figure else figures
        self.remarks = remarks
        self.objects = objects


def exact(values: ArrayLike) -> Entries:
    """Take floats as they are, with no error bar, as in `exact(instance.step_size)`. `values` may be an array."""
    return _entrywise(Interval.point, values)


def between(lows: ArrayLike | Fraction, highs: ArrayLike | Fraction) -> Entries:
    """Give each value as the interval from its entry in `lows` to that in `highs`, as in `between(dual, primal)`."""
    return _entrywise(lambda low, high: Interval(rational(low), rational(high)), lows, highs)


def around(values: ArrayLike, errors: ArrayLike) -> Entries:
    """Give `values` that are off by at most the absolute `errors`, as in `around(integral, 1e-8)`."""

    def widened(value: float, error: float) -> Interval:
        middle, radius = rational(value), rational(error + _UNDERFLOW)
        return Interval(middle - radius, middle + radius)

    return _entrywise(widened, values, errors)


def rounded(values: ArrayLike, scale: ArrayLike | None = None) -> Entries:
    """Give `values` whose only error is rounding, as in `rounded(x @ x)`.

    Where terms may cancel, `scale` is their size: `rounded(x @ y, scale=abs(x) @ abs(y))`.
    """
    return around(values, ROUNDING * np.abs(values if scale is None else scale))


def sample_mean(samples: ArrayLike, miss: float) -> Entries:
    """Give Student's interval for the mean of `samples` along their first axis, as in `sample_mean(losses, 1e-6)`.

    It misses some entry with probability `miss`.
    That rate is exact for Gaussian samples, so pass means of batches where single draws are far from it.
    """
    from scipy.special import stdtrit

    values = np.asarray(samples, dtype=float)
    quantile = -stdtrit(len(values) - 1, miss / 2 / values[0].size)
    errors = quantile * values.std(axis=0, ddof=1) / np.sqrt(len(values)) + ROUNDING * np.abs(values).max(axis=0)
    return around(values.mean(axis=0), errors)


def covering(*measured: object) -> Entries:
    """Give intervals that cover several independent measurements of one quantity, as in `covering(fast, literal)`.

    Raises:
        DisagreementError: If in some entry the measurements have no value in common.
    """
    arrays = [_entries("a quantity", values) for values in measured]
    rows = list(zip(*arrays, strict=True))
    for row in rows:
        known = [item for item in row if item]
        if known and max(item.low for item in known) > min(item.high for item in known):
            found = " and ".join("{:.12g} to {:.12g}".format(*item.floats()) for item in known)
            raise DisagreementError(f"Independent measurements of one quantity gave {found}.")
    return Shaped.of((reduce(Interval.hull, row) if all(row) else None for row in rows), measured_shape(arrays[0]))


def _entrywise(build: Callable[..., Interval], *arrays: Any) -> Entries:
    spread = np.broadcast_arrays(*arrays)
    rows = zip(*(array.ravel().tolist() for array in spread), strict=True)
    return Shaped.of((_defined(build, *row) for row in rows), spread[0].shape)


def _defined(build: Callable[..., Interval], *arguments: object) -> Interval | None:
    try:
        return build(*arguments)
    except UndefinedError:
        return None


def _value(symbol: Named, value: object) -> Entries | bool | None:
    if not isinstance(symbol, Condition):
        return _entries(f"`{symbol}`", value)
    if value is not None and not isinstance(value, bool | np.bool_):
        raise InputError(f"The condition `{symbol.name}` must be True, False or None, not {value!r}.")
    return None if value is None else bool(value)


def _entries(name: str, value: object) -> Entries:
    if value is None or isinstance(value, Interval):
        return (value,)
    if isinstance(value, int | np.integer | Fraction | fmpq):
        return (Interval.point(value),)
    if isinstance(value, arb):
        return (_defined(Interval.from_ball, value),)
    if isinstance(value, Shaped) and value:
        return value
    if isinstance(value, list | tuple | np.ndarray) and len(value):
        items = [_entries(name, item) for item in value]
        entries, shapes = tuple(chain(*items)), set(map(measured_shape, items))
        if len(shapes) > 1 or (isinstance(value, tuple) and len(entries) == 1):
            return entries
        return Shaped.of(entries, (len(items), *shapes.pop()))
    raise InputError(
        f"{name} was measured as {value!r}, which has no error bar. Wrap a float in exact(), rounded(), "
        "around() or between(); an array must not be empty."
    )
