"""The exact evaluator on measured quantities, whose arrays may have gaps and need not declare their shapes.

Arithmetic and comparisons go entry by entry, row by row, and an entry that is missing leaves the others as they are.
Every other operator, such as a norm or a determinant, is read as in a lemma, at the shapes that were measured.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, Self, TypeAlias, TypeVar

import sympy

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language import slack
from ibverify.language.entries import Objects, boxed, folded
from ibverify.language.exact import Entry, Exact
from ibverify.language.formula import Gradient, Node, Shape, free_symbols
from ibverify.language.interval import Interval, UndefinedError
from ibverify.language.notation import as_text
from ibverify.language.scalars import ARITHMETIC, COMPARISONS, EITHER, ONE, ZERO, NoValueError
from ibverify.language.variables import Typed, bound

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
_WITHOUT_SHAPES = f.AllOf, f.AnyOf, f.Not, f.Implies, f.Indicator, lang.Every, slack.LeastSlack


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
            return _whole(symbol, entries)
        if isinstance(symbol, f.Condition):
            return boxed(EITHER)
        known = [entry or _UNKNOWN for entry in entries]
        return boxed(known[0]) if len(known) == 1 else boxed(known, (len(known),))

    def expansion(self, node: f.Derived) -> Node:
        return f.expansion(self._with_shapes(node))  # type: ignore[no-any-return]

    def dims(self, node: Node) -> tuple[int, ...]:
        return ()  # A single number goes with every entry.

    def tidied(self, value: Objects) -> Objects:
        return value

    def _evaluated(self, node: Node) -> Any:
        if isinstance(node, f.Operator) and type(node) not in self.table and not isinstance(node, _WITHOUT_SHAPES):
            return self._as_in_a_lemma(self._with_shapes(node))
        value = super()._evaluated(node)
        for entry in value.flat if node.args else ():
            if isinstance(entry, NoValueError) and entry.term is None:
                entry.term = node
        return value

    def _truth(self, node: Node) -> Objects:
        return _in_each_entry(lambda it: EITHER if isinstance(it, UndefinedError) else it, self._connected(node))

    def _entrywise(self, function: Callable[..., Entry], operands: list[Objects]) -> Objects:
        return _in_each_entry(function, *operands)

    def _given(self, symbol: f.Named) -> Entries | bool:
        symbol = getattr(symbol, "stands_for", symbol)
        if symbol not in self.measured:
            raise InputError(f"The statement uses `{symbol.name}`, which the measurement does not give.")
        given = self.measured[symbol]
        return (None,) if given is None else given

    def _with_shapes(self, node: Node) -> Any:
        """Return the node with each quantity that has no type replaced by a symbol of the measured shape.

        A whole number is written out instead, since it may be a size or an index.
        """
        shaped: dict[Node, Node] = {}
        for symbol in node.atoms(f.Named).intersection(self.measured) - node.atoms(f.Condition):
            entries = self._given(symbol)
            if isinstance(entries, bool) or None in entries:
                raise UndefinedError(f"{symbol.name} is not known in every entry")
            if not isinstance(symbol, Typed):
                shaped[symbol] = _stand_in(symbol, measured_shape(entries))
                if measured_shape(entries) and node.atoms(Gradient, f.Iteration, f.Minimiser, f.Expectation):
                    raise InputError(f"{as_text(node)} needs the shape of {symbol.name}. Make it by `arrays.variable`.")
                with suppress(UndefinedError):
                    shaped[symbol] = sympy.Integer(_whole(symbol, entries))
        return node.xreplace(shaped)

    def _as_in_a_lemma(self, node: Node) -> Objects:
        symbols = free_symbols(node)
        evaluator = self.measured.evaluator if isinstance(self.measured, Observed) else Exact
        exact = evaluator({symbol: self.lookup(symbol) for symbol in symbols if symbol.is_size})
        for symbol in symbols - exact.values.keys():
            given, dims = self._given(symbol), exact.dims(symbol)
            shape = () if isinstance(given, bool) else measured_shape(given)
            is_flattened = len(shape) < 2 and math.prod(shape) == math.prod(dims)  # As a counterexample stores it.
            if shape != dims and not is_flattened:
                raise InputError(f"{symbol.name} is {symbol.shape}, but it is measured with the shape {shape}.")
            exact.values[symbol] = self.lookup(symbol).reshape(dims)
        return exact.value(node)


def _whole(symbol: f.Named, entries: Entries) -> int:
    entry = entries[0]
    if measured_shape(entries) or entry is None or entry.width or entry.low.q != 1:
        raise UndefinedError(f"{symbol.name} is no known whole number")
    return int(entry.low.p)


@lru_cache(maxsize=1024)
def _stand_in(quantity: f.Quantity, shape: tuple[int, ...]) -> Node:
    symbol = bound(quantity.name, Shape(tuple(map(sympy.Integer, shape)), is_list=len(shape) > 2))
    vars(symbol)["stands_for"] = quantity
    return symbol
