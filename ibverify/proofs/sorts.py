"""The sorts of a proof's functions, inferred from their use.

A family is declared with its arity alone, and each argument may be a number or another function. If one could take
itself, D(u) = u(u) + 1 would give D(D) = D(D) + 1, from which everything follows. So each argument has one sort
throughout a proof and its lemmas, and no sort contains itself. These are Church's simple types, which sets satisfy.
"""

from dataclasses import dataclass
from typing import TypeAlias

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import ProofError
from ibverify.language.formula import Node
from ibverify.language.notation import as_text
from ibverify.language.variables import Typed

_ON_NUMBERS = f.Unary | f.Binary | f.Pi | f.Indicator | f.Comparison | f.Connective
_OF_PROOFS = {lang.Terms, lang.Sum, lang.Product, lang.Minimum, lang.Every, lang.ForAll, lang.Infimum, lang.Limit}
_OF_PROOFS |= {lang.Apply, lang.Lambda, lang.Whole, lang.Exists}


@dataclass(frozen=True)
class _Argument:
    """The sort of one argument of a family, which may not be known yet."""

    family: lang.Local
    place: int


Shape: TypeAlias = "_Argument | tuple[Shape, ...] | None"
"""None for anything but a function. A function has the tuple of its arguments' shapes, and its value is a number."""


class Sorts:
    """What is known of the arguments of each family. Every method raises `ProofError` at a use that does not fit."""

    def __init__(self) -> None:
        self._arguments: dict[_Argument, Shape] = {}
        self._known: dict[Node, Shape] = {}

    def check(self, node: Node) -> Shape:
        """Take note of how the node uses functions, and return its shape."""
        if node not in self._known:
            self._known[node] = self._inferred(node)
        return self._known[node]

    def check_value(self, symbol: Node, value: Node) -> None:
        """Take note that `value` is put in the place of `symbol`."""
        if not isinstance(symbol, f.Named):
            raise ProofError(f"only a symbol can be given a value, and {symbol!r} is none.")
        if not self._unified(self.check(symbol), self.check(value)):
            raise ProofError(f"{symbol.name} cannot be replaced by {as_text(value)}, which is of the wrong kind.")

    def adopt(self, other: "Sorts") -> None:
        """Take note of all that the proof of a lemma found."""
        for argument, shape in other._arguments.items():
            if not self._unified(argument, shape):
                raise ProofError(f"{argument.family.name} takes arguments of another kind in the result that is used.")

    def _inferred(self, node: Node) -> Shape:
        if isinstance(node, lang.Family):
            self._known[node] = own = tuple(_Argument(node.origin, place) for place in range(node.arity))
            for shape in self._defining_shapes(node):
                if not self._unified(own, shape):
                    raise ProofError(f"{node.name} is used with arguments that its definition does not take.")
            return own
        if isinstance(node, lang.Binder):
            _check_binder(node)
        _require_numbers(node)
        shapes = [self.check(part) for part in node.args]
        if isinstance(node, lang.Apply) and not self._unified(shapes[0], tuple(shapes[1:])):
            raise ProofError(
                f"{as_text(node)} has an argument of the wrong kind. Each argument of a function is always a number "
                "or always one kind of function, and no function takes itself."
            )
        return tuple(map(self.check, node.args[0])) if isinstance(node, lang.Lambda) else None

    def _defining_shapes(self, family: lang.Family) -> list[Shape]:
        if isinstance(family, lang.Recursion):
            self.check(family.base)
            return [self.check(family.step)]
        return [self.check(family.body)] if isinstance(family, lang.Definition) else []

    def _unified(self, first: Shape, second: Shape) -> bool:
        """Make two shapes the same by settling unknown arguments, and return whether that is possible."""
        first, second = self._resolved(first), self._resolved(second)
        if first == second:
            return True
        for unknown, shape in ((first, second), (second, first)):
            if isinstance(unknown, _Argument):
                if self._contains(shape, unknown):
                    return False
                self._arguments[unknown] = shape
                return True
        if not (isinstance(first, tuple) and isinstance(second, tuple)):
            return False
        return len(first) == len(second) and all(map(self._unified, first, second))

    def _resolved(self, shape: Shape) -> Shape:
        while isinstance(shape, _Argument) and shape in self._arguments:
            shape = self._arguments[shape]
        return shape

    def _contains(self, shape: Shape, unknown: _Argument) -> bool:
        shape = self._resolved(shape)
        return any(self._contains(part, unknown) for part in shape) if isinstance(shape, tuple) else shape == unknown


def _require_numbers(node: Node) -> None:
    """Refuse a lemma's arrays and their operators. Read as numbers, 0·x + 1 would be the same for every length of x."""
    is_foreign = isinstance(node, f.Operator) and not isinstance(node, _ON_NUMBERS)
    if (is_foreign and type(node) not in _OF_PROOFS) or (isinstance(node, Typed) and node.shape.dims):
        raise ProofError(
            f"{as_text(node)} belongs to the arrays of lemmas, which a proof cannot speak of. "
            "Use a Quantity with the meaning Entries(count, entry), or leave the proof out."
        )


def _check_binder(node: lang.Binder) -> None:
    """Refuse a binder that was put together by hand, and binds what `bind` or `every` never would."""
    symbols = node.args[0]
    if isinstance(node, lang.Ranged):
        fitting = len(symbols) == 1 and isinstance(symbols[0], lang.Index)
    elif isinstance(node, lang.Limit):
        fitting = len(symbols) == 1 and isinstance(symbols[0], lang.Variable) and lang.is_bindable(symbols[0])
    else:
        fitting = all(map(lang.is_bindable, symbols)) and len(set(symbols)) == len(symbols)
    if not fitting:
        raise ProofError(f"{type(node).__name__} cannot bind these symbols: {', '.join(map(str, symbols))}.")
