"""The exact evaluator on measured quantities, whose arrays may have gaps.

Arithmetic, comparisons and sums take an array row by row, whatever its shape, and an entry that is missing leaves the
others as they are. So do the operators that are defined by these, such as norms. One that needs shapes, such as a
determinant, is read as in a lemma, from the types of its quantities.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self, TypeAlias, TypeVar

import sympy

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language import slack
from ibverify.language.entries import Objects, boxed, folded
from ibverify.language.exact import Entry, Exact, joined
from ibverify.language.formula import Node, free_symbols
from ibverify.language.interval import Interval, UndefinedError
from ibverify.language.notation import as_text
from ibverify.language.scalars import ARITHMETIC, COMPARISONS, EITHER, ONE, ZERO, NoValueError
from ibverify.language.variables import Typed

Entries: TypeAlias = tuple[Interval | None, ...]
"""A measured number (one entry) or array. None is an entry that is undefined or unknown."""

Values: TypeAlias = Mapping[f.Named, Entries | bool | None]

T = TypeVar("T")


class Shaped(tuple[Interval | None, ...]):
    """Entries that remember the `shape` of the array that they came from."""

    shape: tuple[int, ...]

    @classmethod
    def of(cls, entries: Iterable[Interval | None], shape: tuple[int, ...]) -> Self:
        shaped = cls(entries)
        shaped.shape = shape
        return shaped


def measured_shape(entries: Entries) -> tuple[int, ...]:
    """Return the shape of measured entries. A plain tuple is a number or a vector."""
    if isinstance(entries, Shaped):
        return entries.shape
    return () if len(entries) == 1 else (len(entries),)


class Observed(dict[f.Named, Entries | bool | None]):
    """Measured values, with the `evaluator` for their arrays. One from a higher layer can also solve convex programs.

    A count in the type of an array need not be measured, since the array's shape tells it.
    """

    def __init__(self, values: Values, evaluator: type[Exact]) -> None:
        super().__init__(values)
        self.evaluator = evaluator
        for symbol, entries in values.items():
            if isinstance(entries, Shaped) and len(entries.shape) == len(symbol.shape.dims):
                for dim, size in zip(symbol.shape.dims, entries.shape, strict=True):
                    if isinstance(dim, Typed):
                        self.setdefault(dim, (Interval.point(size),))
        for symbol, entries in values.items():
            if entries == (None,):  # An array that is unknown leaves its counts unknown.
                self.update(dict.fromkeys(free_symbols(symbol) - self.keys()))


def aligned(columns: Sequence[Sequence[T]]) -> Iterable[tuple[T, ...]]:
    """Return the arrays' entries side by side. A single number goes with every entry."""
    lengths = {len(column) for column in columns} - {1}
    if len(lengths) > 1:
        raise InputError(f"The statement combines arrays of different lengths: {sorted(lengths)}.")
    length = max(lengths, default=1)
    return zip(*(column if len(column) == length else [column[0]] * length for column in columns), strict=True)


def _in_each_entry(function: Callable[..., Entry], *operands: Objects) -> Objects:
    if not any(operand.ndim for operand in operands):
        return boxed(function(*(operand.item() for operand in operands)))
    results = [function(*row) for row in aligned([operand.ravel().tolist() for operand in operands])]
    return boxed(results, (len(results),))


def _passing_on(operation: Callable[..., Interval]) -> Callable[..., Entry]:
    """Return an operation whose result is missing if an operand is. No value goes before an unknown one."""

    def apply(*operands: Entry) -> Entry:
        missing = [operand for operand in operands if not isinstance(operand, Interval)]
        if missing:
            return max(missing, key=lambda reason: isinstance(reason, NoValueError))
        try:
            return operation(*operands)
        except (NoValueError, UndefinedError) as error:
            return error.with_traceback(None)

    return apply


_WITH_GAPS = {kind: _passing_on(operation) for kind, operation in (ARITHMETIC | COMPARISONS).items()}
_UNKNOWN = UndefinedError("it was not measured")
_WITHOUT_SHAPES = f.Named, sympy.Rational, f.Derived, f.Formula, f.Indicator, slack.LeastSlack


class Measured(Exact):
    """Each value is a number or a flat array, and any entry may be the reason why it is missing."""

    table = f.Reading[Callable[..., Objects]](
        "a measured claim",
        {
            **{kind: partial(_in_each_entry, operation) for kind, operation in _WITH_GAPS.items()},
            lang.Sum: folded(_WITH_GAPS[f.Plus]),
            lang.Product: folded(_WITH_GAPS[f.Times]),
            lang.Minimum: folded(_WITH_GAPS[f.Smaller]),
        },
    )
    longest_range = 100_000
    most_operations = 10_000_000

    def __init__(self, measured: Values) -> None:
        super().__init__({})
        self.measured = measured

    def lookup(self, symbol: Any) -> Any:
        if isinstance(symbol, lang.Index) and symbol not in self.measured:
            return super().lookup(symbol)
        entries = self._given(symbol)
        if isinstance(entries, bool):
            return boxed(ONE if entries else ZERO)
        if symbol.is_size:
            first, *others = entries
            if others or first is None or first.width or first.low.q != 1:
                raise UndefinedError(f"{symbol.name} is no known whole number")
            return int(first.low.p)
        if isinstance(symbol, f.Condition):
            return boxed(EITHER)
        if symbol.shape.dims:
            self._require_shape(symbol)
        known = [entry or _UNKNOWN for entry in entries]
        return boxed(known[0]) if len(known) == 1 else boxed(known, (len(known),))

    def dims(self, node: Node) -> tuple[int, ...]:
        dims = super().dims(node)
        return (math.prod(dims),) if dims else ()

    def tidied(self, value: Objects) -> Objects:
        return value

    def _evaluated(self, node: Node) -> Any:
        is_flat = type(node) in self.table or isinstance(node, _WITHOUT_SHAPES)
        if not is_flat or isinstance(node, f.Optimum):
            return self._as_in_a_lemma(node)
        if isinstance(node, f.OnArrays) and f.Operand.NUMBER_OR_VECTOR in node.needs:
            self._require_no_matrix(node)
        value = super()._evaluated(node)
        for entry in value.flat if node.args else ():
            if isinstance(entry, NoValueError) and entry.term is None:
                entry.term = node
        return value

    def _truth(self, node: Node) -> Objects:
        truths = _in_each_entry(partial(joined, node), *self._parts(node))
        return _in_each_entry(lambda truth: EITHER if isinstance(truth, UndefinedError) else truth, truths)

    def _given(self, symbol: f.Named) -> Entries | bool:
        if symbol not in self.measured:
            raise InputError(f"The statement uses `{symbol.name}`, which the measurement does not give.")
        given = self.measured[symbol]
        return (None,) if given is None else given

    def _require_shape(self, symbol: f.Named) -> None:
        """Refuse entries that do not fit the symbol's type. They may be flattened, as a counterexample stores them."""
        given, dims = self._given(symbol), super().dims(symbol)
        if isinstance(given, bool) or given == (None,):
            return
        shape = measured_shape(given)
        if shape != dims and not (len(shape) < 2 and math.prod(shape) == math.prod(dims)):
            raise InputError(
                f"The statement takes {symbol.name} for {symbol.shape}, but it is measured with the shape {shape}. "
                "Give it that type, with `arrays.variable`."
            )

    def _require_no_matrix(self, node: Node) -> None:
        """Refuse an operator of vectors on a matrix without a type, which it would take for one long vector."""
        for symbol in free_symbols(node):
            given = self.measured.get(symbol)
            if isinstance(given, Shaped) and len(given.shape) > 1 and not isinstance(symbol, Typed):
                raise InputError(
                    f"{as_text(node)} needs a vector, but {symbol.name} is measured with the shape {given.shape}. "
                    "Give it the type of a matrix, with `arrays.variable`."
                )

    def _as_in_a_lemma(self, node: Node) -> Objects:
        symbols = free_symbols(node)
        evaluator = self.measured.evaluator if isinstance(self.measured, Observed) else Exact
        exact = evaluator({symbol: self.lookup(symbol) for symbol in symbols if symbol.is_size})
        for symbol in symbols - exact.values.keys():
            self._require_shape(symbol)
            value = self.value(symbol)
            if not all(isinstance(entry, Interval) for entry in value.flat):
                raise UndefinedError(f"{symbol.name} is not known in every entry")
            exact.values[symbol] = value.reshape(exact.dims(symbol))
        return exact.value(node)
