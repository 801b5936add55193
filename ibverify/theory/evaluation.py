"""What a statement says of one set of measured intervals.

A comparison is false only if it fails at every point of the intervals, and true only if it holds at
every point. A tie cannot be true in that sense, so an equality, or a bound without slack, is `TIED`
when the two sides overlap within the claim's resolution. All else is unknown, NaN included.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import reduce
from typing import Any, TypeAlias, TypeVar

import sympy
from flint import fmpq

from ibverify.errors import InputError
from ibverify.theory import formula as f
from ibverify.theory.claim import Claim
from ibverify.theory.interval import Interval, UndefinedError, nearest_float, rational

Entries: TypeAlias = tuple[Interval | None, ...]
"""A measured number (one entry) or array. None is an entry that is undefined or unknown."""

Values: TypeAlias = Mapping[f.Named, Entries | bool | None]

T = TypeVar("T")


class Truth(IntEnum):
    """Ordered so that "and" is the least of its parts and "or" the greatest."""

    FALSE = 0
    UNKNOWN = 1
    TIED = 2
    TRUE = 3


class Outcome(Enum):
    SATISFIED = "satisfied"
    VIOLATED = "violated"
    UNDECIDED = "undecided"
    EXCLUDED = "outside the hypotheses"


@dataclass(frozen=True)
class Judgement:
    """`slacks` has one item for each part of the statement: None for a part that is no inequality.

    A slack is the gap between the two sides over the larger side, at the end of the interval that is
    furthest from a violation. It is negative only if the part certainly fails.
    """

    outcome: Outcome
    slacks: tuple[float | None, ...] = ()
    failed: f.Formula | None = None


@dataclass(frozen=True)
class _Entry:
    truth: Truth
    slack: float | None = None


_ARITHMETIC: dict[type, Callable[..., Interval]] = {
    f.Plus: operator.add,
    f.Minus: operator.sub,
    f.Times: operator.mul,
    f.Quotient: operator.truediv,
    f.Power: operator.pow,
    f.Negative: operator.neg,
    f.Magnitude: operator.abs,
    f.Root: Interval.sqrt,
    f.Logarithm: Interval.log,
    f.Exponential: Interval.exp,
    f.Cosine: Interval.cos,
    f.Sine: Interval.sin,
    f.Floor: Interval.floor,
    f.Ceiling: lambda value: -(-value).floor(),
    f.Smaller: Interval.minimum,
    f.Larger: lambda first, second: -(-first).minimum(-second),
    f.Remainder: lambda value, divisor: value - divisor * (value / divisor).floor(),
    f.Pi: Interval.pi,
}
_REDUCTIONS = {f.Total: Interval.__add__, f.Least: Interval.minimum}
_OPPOSITE = {Truth.TRUE: Truth.FALSE, Truth.FALSE: Truth.TRUE}
_INDICATED = {Truth.TRUE: Interval.point(1), Truth.FALSE: Interval.point(0)}


def judge(claim: Claim, values: Values) -> Judgement:
    """Whether one instance, with these measured values, satisfies or violates the claim."""
    evaluation = Evaluation(values, claim.resolution)
    premises = min((evaluation.truth(hypothesis) for hypothesis in claim.hypotheses), default=Truth.TRUE)
    if premises is not Truth.TRUE:
        return Judgement(Outcome.EXCLUDED if premises is Truth.FALSE else Outcome.UNDECIDED)
    parts = f.conjuncts(claim.states)
    results = [_all(evaluation.entries(part)) for part in parts]
    slacks = tuple(result.slack for result in results)
    for part, result in zip(parts, results, strict=True):
        if result.truth is Truth.FALSE:
            return Judgement(Outcome.VIOLATED, slacks, part)
    return Judgement(Outcome.SATISFIED if _all(results).truth >= Truth.TIED else Outcome.UNDECIDED, slacks)


@dataclass(frozen=True)
class Evaluation:
    values: Values
    resolution: float = 0.0

    def truth(self, statement: f.Formula) -> Truth:
        """Whether the statement holds of every entry."""
        return _all(self.entries(statement)).truth

    def value(self, node: Any) -> Entries:
        if isinstance(node, sympy.Rational):
            return (Interval.point(fmpq(node.p, node.q)),)
        if isinstance(node, f.Quantity):
            measured = self._measured(node)
            return measured if isinstance(measured, tuple) else (None,)
        if isinstance(node, f.Indicator):
            either = Interval(fmpq(0), fmpq(1))
            return tuple(_INDICATED.get(entry.truth, either) for entry in self.entries(node.args[0]))
        operands = [self.value(argument) for argument in node.args]
        if combine := _REDUCTIONS.get(type(node)):
            return (_apply(lambda *entries: reduce(combine, entries), operands[0]),)
        return tuple(_apply(_ARITHMETIC[type(node)], row) for row in _aligned(operands))

    def entries(self, node: f.Formula) -> list[_Entry]:
        if isinstance(node, f.Condition):
            known = self._measured(node)
            return [_Entry(Truth.UNKNOWN if known is None else Truth.TRUE if known else Truth.FALSE)]
        if isinstance(node, f.Comparison):
            return self._compare(node)
        rows = _aligned([self.entries(argument) for argument in node.args])
        if isinstance(node, f.AllOf):
            return [_all(row) for row in rows]
        if isinstance(node, f.AnyOf):
            return [max(row, key=lambda entry: (entry.truth, entry.slack or 0.0)) for row in rows]
        if isinstance(node, f.Not):
            return [_Entry(_OPPOSITE.get(entry.truth, Truth.UNKNOWN)) for (entry,) in rows]
        return [
            conclusion
            if premise.truth is Truth.TRUE
            else _Entry(max(_OPPOSITE.get(premise.truth, Truth.UNKNOWN), conclusion.truth))
            for premise, conclusion in rows
        ]

    def _measured(self, symbol: f.Named) -> Entries | bool | None:
        if symbol not in self.values:
            raise InputError(f"The statement uses `{symbol.name}`, which the measurement does not give.")
        return self.values[symbol]

    def _compare(self, node: f.Comparison) -> list[_Entry]:
        small, large = (self.value(side) for side in node.args)
        if isinstance(node, f.AtLeast | f.Above):
            small, large = large, small
        # An array is resolved relative to its largest entry: an entry that should be 0 has no scale of
        # its own. The scale is a certain lower bound, so a wide error bar cannot enlarge it.
        scale = max((side.least_magnitude for side in (*small, *large) if side), default=fmpq(0))
        tie_width = scale * rational(self.resolution)
        return [_compared(node, a, b, tie_width) for a, b in _aligned([small, large])]


def _compared(node: f.Comparison, small: Interval | None, large: Interval | None, tie_width: Any) -> _Entry:
    if small is None or large is None:
        return _Entry(Truth.UNKNOWN)
    gap = large - small
    overlap = Truth.TIED if gap.width <= tie_width else Truth.UNKNOWN
    if isinstance(node, f.Equal):
        return _Entry(Truth.FALSE if gap.least_magnitude > 0 else Truth.TRUE if gap.width == 0 else overlap)
    if isinstance(node, f.Below | f.Above):
        truth = Truth.TRUE if gap.low > 0 else Truth.FALSE if gap.high <= 0 else Truth.UNKNOWN
    else:
        truth = Truth.TRUE if gap.low >= 0 else Truth.FALSE if gap.high < 0 else overlap
    size = max(abs(small).high, abs(large).high)
    return _Entry(truth, nearest_float(gap.high / size) if size and truth is not Truth.TIED else 0.0)


def _all(entries: Sequence[_Entry]) -> _Entry:
    slacks = [entry.slack for entry in entries if entry.slack is not None]
    return _Entry(min(entry.truth for entry in entries), min(slacks, default=None))


def _apply(operation: Callable[..., Interval], operands: Sequence[Interval | None]) -> Interval | None:
    if any(operand is None for operand in operands):
        return None
    try:
        return operation(*operands)
    except UndefinedError:
        return None


def _aligned(columns: Sequence[Sequence[T]]) -> list[tuple[T, ...]]:
    """The arrays' entries side by side. A single number goes with every entry."""
    lengths = {len(column) for column in columns} - {1}
    if len(lengths) > 1:
        raise InputError(f"The statement combines arrays of different lengths: {sorted(lengths)}.")
    return [
        tuple(column[index if len(column) > 1 else 0] for column in columns) for index in range(max(lengths, default=1))
    ]
