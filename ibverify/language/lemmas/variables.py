"""The typed variables of a lemma, and the shapes of their values."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import sympy

from ibverify.errors import InputError, require_choice
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.claim import Claim
from ibverify.language.notation import as_text

TYPES = {
    "real": 0,
    "count": 0,
    "vector": 1,
    "unit": 1,
    "simplex": 1,
    "matrix": 2,
    "symmetric": 1,
    "psd": 1,
    "pd": 1,
    "orthogonal": 1,
}
"""Each type with the number of sizes that it takes."""

SQUARE_TYPES = ("symmetric", "psd", "pd", "orthogonal")
LARGEST_SIZE = 4096
MOST_ENTRIES = 20_000


@dataclass(frozen=True)
class Shape:
    """The sizes of a value along its axes, as terms. In a list, the first axis numbers the items."""

    dims: tuple[f.Part, ...] = ()
    is_list: bool = False
    is_complex: bool = False

    @property
    def kind(self) -> str:
        return "list" if self.is_list else ("number", "vector", "matrix")[len(self.dims)]

    def __str__(self) -> str:
        sizes = " by ".join(map(as_text, self.dims))
        if self.is_list:
            return "a list" if self.dims[0] != ENDLESS else "an iteration"
        return {"number": "a number", "vector": f"a vector of length {sizes}", "matrix": f"a {sizes} matrix"}[self.kind]


ENDLESS = f.Quantity("endless", "the length of an iteration")


def listed(length: f.Part, item: Shape) -> Shape:
    """Return the shape of a list of such items. A list of numbers is a vector."""
    return Shape((length, *item.dims), bool(item.dims) or length == ENDLESS, item.is_complex)


class Typed(f.Quantity):
    """A variable that ranges over all values of a type. `variable` makes one.

    A `generic` one ranges over almost all values. A `constant` is not searched but solved for, and may depend on the
    variables in `depends`.
    """

    type: str
    shape: Shape
    generic = False
    eventual = False
    depends: "tuple[Typed, ...]" = ()

    @classmethod
    def of(cls, name: str, meaning: str, **traits: object) -> Self:
        symbol = cls(name, meaning)
        vars(symbol).update(traits)
        return symbol

    def _hashable_content(self) -> tuple[str, str]:
        """Tell apart two lemmas' constants that depend on different variables of one name."""
        return self.name, " ".join((self.meaning, *(symbol.meaning for symbol in self.depends)))


def variable(
    name: str, type: str, *sizes: f.TermLike, length: "f.TermLike | None" = None, generic: bool = False
) -> Typed:
    """Return a variable that ranges over a type, as `for A: psd(n)` declares one.

    Args:
        name: What it is called.
        type: One of real, count, vector, unit, simplex, matrix, symmetric, psd, pd and orthogonal.
        sizes: The type's sizes, which are whole numbers or terms in variables of the type count.
        length: Makes it a list of so many values of the type.
        generic: Whether the claim is for almost all values only.

    Example:
        >>> arrays.variable("A", "psd", arrays.variable("n", "count")).meaning
        'any psd(n)'
    """
    if len(sizes) != TYPES[require_choice("The type", type, TYPES)]:
        raise InputError(f"Write the type as {type}{('', '(n)', '(m, n)')[TYPES[type]]}.")
    if type == "count" and (length is not None or generic):
        raise InputError("A count is a single size. It cannot be a list, or hold for almost all values.")
    given = tuple(map(f.term, sizes))
    shape = Shape(given * 2 if type in SQUARE_TYPES else given)
    shape = shape if length is None else listed(f.term(length), shape)
    if not all(map(may_be_size, shape.dims)):
        raise InputError("A size must be a whole number, or be made of counts by +, - and *.")
    if any(dim.is_Integer and not 1 <= dim <= LARGEST_SIZE for dim in shape.dims):
        raise InputError(f"A size may be from 1 to {LARGEST_SIZE}.")
    if sympy.prod(dim for dim in shape.dims if dim.is_Integer) > MOST_ENTRIES:
        raise InputError(f"A variable may have {MOST_ENTRIES:,} entries. Use smaller sizes.")
    written = f"{type}({', '.join(map(as_text, given))})" if given else type
    meaning = f"{'almost any' if generic else 'any'} {written}"
    meaning += "" if length is None else f", in a list of {as_text(f.term(length))}"
    return Typed.of(name, meaning, type=type, shape=shape, generic=generic)


def constant(name: str, *depends: Typed, eventual: bool = False) -> Typed:
    """Return a constant that is the same for all sizes, and for all values but those that it `depends` on.

    An `eventual` one, as in O(…), has to hold only from some size on.

    Example:
        >>> arrays.constant("C").meaning
        'some constant'
    """
    meaning = "some constant" + (f", which may depend on {', '.join(it.name for it in depends)}" if depends else "")
    meaning += ", as in O" if eventual else ""
    return Typed.of(name, meaning, type="constant", shape=Shape(), depends=depends, eventual=eventual)


def bound(name: str, shape: Shape, type: str = "") -> lang.Variable:
    """Return a new symbol for a binder to bind, such as the variable of a convex program."""
    return lang.Variable(name, shape=shape, type=type)


class WholeNumber(f.Operator):
    """An operator whose values are whole numbers if its operands are."""


_KEEP_WHOLE = f.Plus | f.Minus | f.Times | f.Negative | f.Magnitude | f.Smaller | f.Larger | f.Remainder | WholeNumber


@lru_cache(maxsize=1 << 14)
def is_of_sizes(node: f.Part) -> bool:
    """Return whether a term is one number, which plain arithmetic makes of constants, counts and indices."""
    if isinstance(node, f.Named | sympy.Rational):
        return isinstance(node, lang.Index | sympy.Rational) or getattr(node, "type", "") == "count"
    if isinstance(node, f.Derived):
        return is_of_sizes(f.expansion(node))
    return isinstance(node, f.Unary | f.Binary | f.Pi | WholeNumber) and all(map(is_of_sizes, node.args))


@lru_cache(maxsize=1 << 14)
def may_be_size(node: f.Part) -> bool:
    """Return whether a term may stand for a size or an index.

    That is no promise that it is whole, as 2^(n - 3) shows. Where it is not, what it sizes or indexes has no value.
    """
    if isinstance(node, f.Derived):
        return may_be_size(f.expansion(node))
    if isinstance(node, _KEEP_WHOLE | f.Power):
        return all(map(may_be_size, node.args))
    return isinstance(node, f.Named | sympy.Integer | f.Floor | f.Ceiling) and is_of_sizes(node)


def is_whole(node: f.Part) -> bool:
    """Return whether a term in the counts and indices is certainly a whole number wherever it has a value."""
    if isinstance(node, f.Derived):
        return is_whole(f.expansion(node))
    if isinstance(node, f.Power):
        base, exponent = node.args
        is_natural = exponent >= 0 if exponent.is_Integer else isinstance(exponent, f.Named) and is_of_sizes(exponent)
        return bool(is_natural) and is_whole(base)
    return all(map(is_whole, node.args)) if isinstance(node, _KEEP_WHOLE) else may_be_size(node)


@lru_cache(maxsize=1 << 16)
def free_symbols(node: f.Part) -> frozenset[f.Part]:
    """Return the symbols that a part of a lemma depends on, the counts in the sizes of its variables included."""
    if isinstance(node, f.Named):
        return frozenset({node}).union(*map(free_symbols, getattr(node, "shape", Shape()).dims)) - {ENDLESS}
    if isinstance(node, lang.Binder):
        own = (free_symbols(symbol) for symbol in node.args[0])
        return frozenset().union(*own, *map(free_symbols, node.args[1:])) - set(node.args[0])
    return frozenset().union(*map(free_symbols, node.args))


def variables_of(claim: Claim) -> list[Typed]:
    """Return the variables of a lemma by name, with the sizes of their types among them."""
    found = frozenset().union(*map(free_symbols, (claim.states, *claim.hypotheses)))
    return sorted(found, key=lambda symbol: symbol.name)


def has_constant(lemma: Claim) -> bool:
    """Return whether the lemma says that there is some constant."""
    return any(symbol.type == "constant" for symbol in variables_of(lemma))


@dataclass(frozen=True, kw_only=True, eq=False)
class TypedLemma(Claim):
    """A claim that was typed as clauses. Its `text` is stored with a counterexample, so that `replay` can read it.

    `chosen_first` names the variables that are declared before one "for almost all", and so cannot depend on it.
    """

    text: str
    chosen_first: frozenset[str] = frozenset()


def is_lemma(claim: Claim) -> bool:
    """Return whether the types of the claim's variables say all there is to know about its instances."""
    return isinstance(claim, TypedLemma) or (bool(claim.symbols) and all(isinstance(it, Typed) for it in claim.symbols))
