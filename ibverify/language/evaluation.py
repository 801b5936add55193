"""What a statement says of one set of measured intervals.

A comparison is false only if it fails at every point of the intervals, and true only if it holds at
every point. A tie cannot be true in that sense, so an equality, or a bound without slack, is `TIED`
when the two sides overlap within the claim's resolution. All else is unknown, NaN included.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from functools import reduce
from typing import Any, TypeAlias, TypeVar, cast

import sympy
from flint import fmpq

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language import slack
from ibverify.language.claim import Claim
from ibverify.language.interval import Interval, Rational, UndefinedError, nearest_float, rational
from ibverify.language.operators import Part

Entries: TypeAlias = tuple[Interval | None, ...]
"""A measured number (one entry) or array. None is an entry that is undefined or unknown."""

Values: TypeAlias = Mapping[f.Named, Entries | bool | None]

T = TypeVar("T")


class Computed(ABC, dict[f.Named, Entries | bool | None]):
    """Values that also evaluate terms, because they know the shapes of their arrays. A lemma's instances are such."""

    @abstractmethod
    def value(self, node: Part) -> Entries:
        """Return an interval for each entry of a term, row by row."""

    @abstractmethod
    def within(self, index: lang.Index, place: int) -> "Computed":
        """Return the same values, inside a range whose index is at this place."""

    @abstractmethod
    def is_met(self, comparison: f.Comparison) -> bool:
        """Return whether the two sides are known to be equal, although their intervals cannot show that."""

    @abstractmethod
    def tie_width(self, comparison: f.Comparison) -> Rational:
        """Return a width below which the two sides tie even if they are 0, and so have no scale of their own."""

    @abstractmethod
    def undefined_in(self, node: Part) -> Part | None:
        """Return the part of a term that certainly has no value, if there is one."""

    @abstractmethod
    def recheck(self, *, violated: bool) -> None:
        """Raise `DisagreementError` if a second, independent reading of the claim says otherwise of these values."""

    @abstractmethod
    def explanation(self, claim: Claim, violated: f.Formula) -> dict[str, Any]:
        """Return the fields that a counterexample on these values has besides the usual ones, or instead of them."""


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
    """What one instance says of a claim, and the part of the statement that `failed` if one did.

    `slacks` has one item for each part of the statement: None for a part that is no inequality.

    A slack is taken at the end of the interval that is furthest from a violation, so it is negative only if the part
    certainly fails.
    """

    outcome: Outcome
    slacks: tuple[float | None, ...] = ()
    failed: f.Formula | None = None


@dataclass(frozen=True)
class _Entry:
    truth: Truth
    slack: float | None = None


_LONGEST_RANGE = 100_000
_ZERO = Interval.point(0)
_OPPOSITE = {Truth.TRUE: Truth.FALSE, Truth.FALSE: Truth.TRUE}
_INDICATED = {Truth.TRUE: Interval.point(1), Truth.FALSE: Interval.point(0)}


def judge(claim: Claim, values: Values) -> Judgement:
    """Return whether one instance, with these measured values, satisfies or violates the claim."""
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
    """The values of terms, and the truth of statements, for one set of measured `values`.

    `resolution` is the relative width below which two overlapping sides count as tied.
    """

    values: Values
    resolution: float = 0.0
    _known: dict[Part, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def truth(self, statement: f.Formula) -> Truth:
        """Return whether the statement holds of every entry."""
        return _all(self.entries(statement)).truth

    def value(self, node: Part) -> Entries:
        """Return an interval for each entry of a term."""
        if isinstance(node, sympy.Rational):
            return (Interval.point(fmpq(node.p, node.q)),)
        if isinstance(self.values, Computed):
            return self.values.value(node)
        if isinstance(node, f.Named):
            measured = self._measured(node)
            return measured if isinstance(measured, tuple) else (None,)
        if node not in self._known:
            self._known[node] = INTERVALS[type(node)](self, node)
        return cast(Entries, self._known[node])

    def entries(self, node: f.Formula) -> list[_Entry]:
        """Return the truth and the slack of each entry of a statement."""
        if isinstance(node, f.Condition):
            known = self._measured(node)
            return [_Entry(Truth.UNKNOWN if known is None else Truth.TRUE if known else Truth.FALSE)]
        if isinstance(node, f.Derived):
            return self.entries(f.expansion(node))
        return cast(list[_Entry], INTERVALS[type(node)](self, node))

    def over_range(self, node: lang.Ranged) -> "list[Evaluation] | None":
        """Return an evaluation for each value of the index, or None if the count is no known whole number."""
        (index,), (count, *others) = node.args[0], self.value(node.args[1])
        if others or not count or count.width or count.low.q != 1 or count.low > _LONGEST_RANGE:
            return None
        places = range(int(count.low))
        if isinstance(self.values, Computed):
            return [Evaluation(self.values.within(index, i), self.resolution) for i in places]
        return [Evaluation({**self.values, index: (Interval.point(i),)}, self.resolution) for i in places]

    def _measured(self, symbol: f.Named) -> Entries | bool | None:
        if symbol not in self.values:
            raise InputError(f"The statement uses `{symbol.name}`, which the measurement does not give.")
        return self.values[symbol]


Rule: TypeAlias = Callable[[Evaluation, Part], Any]
"""An entry of the table below. It gives `Entries` for a term, and a list of truths for a statement."""


def _entrywise(operation: Callable[..., Interval]) -> Rule:
    return lambda at, node: tuple(_apply(operation, row) for row in _aligned([*map(at.value, node.args)]))


def _reduction(combine: Callable[[Interval, Interval], Interval], empty: int | None) -> Rule:
    """Return the rule that combines an array's entries, or terms over a range. `empty` is its value for no terms."""

    def rule(at: Evaluation, node: Part) -> Entries:
        if not isinstance(operand := node.args[0], lang.Terms):
            rows = [at.value(operand)]
        elif inside := at.over_range(operand):
            rows = _aligned([each.value(operand.args[2]) for each in inside])
        else:
            return (None if inside is None or empty is None else Interval.point(empty),)
        return tuple(_apply(lambda *entries: reduce(combine, entries), row) for row in rows)

    return rule


def _connective(combine: Callable[..., _Entry]) -> Rule:
    """Return the rule that joins statements, each taken whole.

    A `Quantity` without a type stands for any one entry of what was measured. So a statement about such quantities is
    one for all entries, and its parts are joined at each entry.
    """

    def rule(at: Evaluation, node: Part) -> list[_Entry]:
        parts = [at.entries(part) for part in node.args]
        is_for_all_entries = not isinstance(at.values, Computed) and not any(map(_has_type, at.values))
        rows = _aligned(parts) if is_for_all_entries else [tuple(map(_all, parts))]
        return [combine(*row) for row in rows]

    return rule


def _has_type(symbol: f.Named) -> bool:
    return isinstance(symbol, f.Quantity) and hasattr(symbol, "shape")


def _indicated(at: Evaluation, node: Part) -> Entries:
    return tuple(_INDICATED.get(entry.truth, Interval(fmpq(0), fmpq(1))) for entry in at.entries(node.args[0]))


def _implied(premise: _Entry, conclusion: _Entry) -> _Entry:
    if premise.truth is Truth.TRUE:
        return conclusion
    return _Entry(max(_OPPOSITE.get(premise.truth, Truth.UNKNOWN), conclusion.truth))


def _at_every_index(at: Evaluation, node: Part) -> list[_Entry]:
    if (inside := at.over_range(node)) is None:
        return [_Entry(Truth.UNKNOWN)]
    return [_all([_Entry(Truth.TRUE), *(entry for each in inside for entry in each.entries(node.args[2]))])]


def _compare(at: Evaluation, node: f.Comparison) -> list[_Entry]:
    small, large = map(at.value, slack.ordered_sides(node))
    # An array is resolved relative to its largest entry: an entry that should be 0 has no scale of
    # its own. The scale is a certain lower bound, so a wide error bar cannot enlarge it.
    scale = max((side.least_magnitude for side in (*small, *large) if side), default=fmpq(0))
    is_difference = 0 in node.args and any(isinstance(side, f.Plus | f.Minus) for side in node.args)
    sizes = small if isinstance(node, f.Equal) and not is_difference else at.value(slack.scale(node))
    if is_difference:  # a - b = 0 is resolved as a = b is.
        scale = max((size.least_magnitude / 2 for size in sizes if size), default=scale)
    tie_width = scale * rational(at.resolution)
    if isinstance(at.values, Computed) and at.resolution:
        tie_width = max(tie_width, at.values.tie_width(node))
    entries = [_compared(node, tie_width, *row) for row in _aligned([small, large, sizes])]
    is_open = any(entry.truth in (Truth.UNKNOWN, Truth.TIED) for entry in entries)
    if is_open and isinstance(at.values, Computed) and at.values.is_met(node):
        truth = Truth.FALSE if isinstance(node, f.Below | f.Above) else Truth.TRUE
        return [_Entry(truth, None if isinstance(node, f.Equal) else 0.0)] * len(entries)
    return entries


def _compared(node: f.Comparison, tie_width: Rational, *row: Interval | None) -> _Entry:
    small, large, size = row
    if small is None or large is None or size is None:
        return _Entry(Truth.UNKNOWN)
    gap = large - small
    overlap = Truth.TIED if gap.width <= tie_width else Truth.UNKNOWN
    if isinstance(node, f.Equal):
        return _Entry(Truth.FALSE if gap.least_magnitude > 0 else Truth.TRUE if gap.width == 0 else overlap)
    if isinstance(node, f.Below | f.Above):
        truth = Truth.TRUE if gap.low > 0 else Truth.FALSE if gap.high <= 0 else Truth.UNKNOWN
    else:
        truth = Truth.TRUE if gap.low >= 0 else Truth.FALSE if gap.high < 0 else overlap
    is_zero = small == large == _ZERO and (not size.high or 0 not in node.args)
    if is_zero and truth is Truth.TRUE:  # 0 <= 0 says nothing about how tight a bound is.
        return _Entry(truth)
    return _Entry(truth, nearest_float(gap.high / size.high) if size.high and truth is not Truth.TIED else 0.0)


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
    """Return the arrays' entries side by side. A single number goes with every entry."""
    lengths = {len(column) for column in columns} - {1}
    if len(lengths) > 1:
        raise InputError(f"The statement combines arrays of different lengths: {sorted(lengths)}.")
    return [
        tuple(column[index if len(column) > 1 else 0] for column in columns) for index in range(max(lengths, default=1))
    ]


ENTRYWISE: dict[type, Callable[..., Interval]] = {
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
    f.Rounded: lambda value: value * Interval(1 - rational(f.ROUNDED), 1 + rational(f.ROUNDED)),
    f.Pi: Interval.pi,
}
"""The operators that act on each entry of an array alone."""

INTERVALS = f.Reading[Rule](
    "exact and ball arithmetic",
    {
        **{kind: _entrywise(operation) for kind, operation in ENTRYWISE.items()},
        f.Indicator: _indicated,
        lang.Sum: _reduction(operator.add, 0),
        lang.Product: _reduction(operator.mul, 1),
        lang.Minimum: _reduction(Interval.minimum, None),
        **dict.fromkeys((f.AtMost, f.Below, f.AtLeast, f.Above, f.Equal), _compare),
        f.AllOf: _connective(lambda *row: _all(row)),
        f.AnyOf: _connective(lambda *row: max(row, key=lambda entry: (entry.truth, entry.slack or 0.0))),
        f.Not: _connective(lambda entry: _Entry(_OPPOSITE.get(entry.truth, Truth.UNKNOWN))),
        f.Implies: _connective(_implied),
        lang.Every: _at_every_index,
    },
)
