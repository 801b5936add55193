"""A statement as people type it. The text is parsed by a grammar, and never reaches Python or sympy as text."""

import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from typing import Any, cast

import sympy
from lark import Token, Tree

from ibverify.errors import InputError
from ibverify.errors import ParseError as ParseError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.formula import Formula, Named, Part
from ibverify.language.scalars import constant_value, is_constant
from ibverify.syntax import syntax_tree as syntax_tree

DEEPEST = 40
LARGEST_POWER = 100

_FOR_ARRAYS = {"@", "<<", ">>", "⪯", "⪰", "≼", "≽", r"\preceq", r"\succeq"}
_UNEQUAL = ("!=", "≠", r"\ne", r"\neq")

_SCALAR = [kind for kind in f.OPERATORS if kind.__module__ in (f.Plus.__module__, lang.__name__)]
_LETTERS = str.maketrans({"ε": "eps", "ϵ": "eps", "γ": "gamma", "β": "beta", "π": "pi", "\\": ""})
_DIGITS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_MOST_DIGITS = 40
_RECURSION_LIMIT = 8000


class AmbiguityError(ParseError):
    """A spelling could mean two things. In a stored counterexample it means what `stored_as` spells out."""

    stored_as = ""

    def spelt_out(self) -> str:
        """Return the whole text, with the place at fault in the sense that it has in a stored counterexample."""
        return self.text[: self.start] + self.stored_as + self.text[self.end :]


def allow_deep_terms() -> None:
    """Raise Python's limit on recursion, which a walk through a term a few hundred operators deep would exceed."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))


def parse(text: str, names: Mapping[str, Named]) -> Formula:
    """Return the statement in `text`, over these names. Raises `ParseError` for anything else."""
    if not isinstance(text, str):
        raise InputError(f"A statement must be a string, not {text!r}.")
    return Builder(text, names).statement(syntax_tree(text), 0)


@dataclass(frozen=True)
class Builder:
    """Turns the syntax tree of `text` into a statement over these `names`. Lemmas extend it with arrays."""

    text: str
    names: Mapping[str, Named]

    def statement(self, tree: Tree[Token], depth: int) -> Formula:
        node = self._built(tree, depth)
        if not isinstance(node, Formula):
            hint = ' "=>" means "implies"; "at least" is ">=".' if "=>" in self.text else ""
            raise self._error(f"This is a number, and a statement is needed: compare it with something.{hint}", tree)
        return node

    def _term(self, tree: Tree[Token], depth: int, *, may_range: bool = False) -> Part:
        node = self._built(tree, depth)
        if isinstance(node, Formula):
            raise self._error("This is true or false, and a number is needed. [...] makes it 1 or 0.", tree)
        if isinstance(node, lang.Terms) and not may_range:
            raise self._error("A range of terms must stand alone in sum(...), prod(...) or min(...).", tree)
        return node

    def _built(self, tree: Tree[Token], depth: int) -> Part:
        if depth > DEEPEST:
            raise self._error(f"Brackets and operators may nest {DEEPEST} deep. Simplify the statement.", tree)
        tokens = [str(child) for child in tree.children if isinstance(child, Token)]
        parts = [child for child in tree.children if isinstance(child, Tree)]
        if tree.data in ("item", "transposed", "generator", "program") or _FOR_ARRAYS.intersection(tokens):
            raise self._error("This is for the vectors and matrices of a lemma. See `ibverify lemma --help`.", tree)
        if tree.data == "group":
            return self._built(parts[0], depth + 1)
        if tree.data == "name":
            return self._named(tokens[0], tree)
        if tree.data == "number":
            return self._number(tokens[0], tree)
        self._require_clear_logic(tree, parts)
        if connective := _CONNECTIVES.get(tree.data):
            return connective(*(self.statement(part, depth + 1) for part in parts))
        if tree.data in ("ranged", "every"):
            return self._ranged(tree, parts[0], parts[1], depth + 1)
        if tree.data == "call":
            kind = self._function(tokens[0], len(parts), tree)
            may_range = issubclass(kind, lang.Reduction)
            operands = [self._term(part, depth + len(parts), may_range=may_range) for part in parts]
            node = kind(*operands) if len(operands) == len(kind.takes) else reduce(kind, operands)
        elif tree.data == "infix":  # a + b + c is nested in the tree, but not to its reader.
            if _chain_length(tree) > DEEPEST:
                allow_deep_terms()
            node = self._operation(tree, tokens, [self._term(parts[0], depth), self._term(parts[1], depth + 1)])
        else:
            node = self._operation(tree, tokens, [self._term(part, depth + 1) for part in parts])
        return self._checked(node, tree)

    def _require_clear_logic(self, tree: Tree[Token], parts: list[Tree[Token]]) -> None:
        """Refuse a comma beside =>, which binds less tightly than a reader would think, and a chain of !=."""
        for part in parts if tree.data == "conjunction" else ():
            if part.data == "implication":
                problem = (
                    "A comma beside => could mean two things. Write (F and G) => H for one implication, "
                    "or F, (G => H) for two statements."
                )
                raise self._ambiguous(problem, part, f"({self._source(part)})")
        signs = list(map(str, tree.children[1::2])) if tree.data == "chain" else []
        if any(first in _UNEQUAL and second in _UNEQUAL for first, second in pairwise(signs)):
            problem = "a != b != c could mean two things. Write a != b, b != c, and add a != c if all three differ."
            sides = pairwise(map(self._source, parts))
            links = (f"{left} {sign} {right}" for sign, (left, right) in zip(signs, sides, strict=True))
            raise self._ambiguous(problem, tree, f"({' and '.join(links)})")

    def _checked(self, node: Part, tree: Tree[Token]) -> Part:
        if is_constant(node) and constant_value(node) is None:
            raise self._error("This is undefined, or too large to compute.", tree)
        return node

    def _operation(self, tree: Tree[Token], signs: list[str], terms: list[Part]) -> Part:
        if tree.data == "chain":
            links = [_related(sign, *terms[place : place + 2]) for place, sign in enumerate(signs)]
            return f.all_of(*links) if len(links) > 1 else links[0]
        if tree.data == "infix":
            return _folded(_spelt_as(signs[0], 2)(*terms))
        if tree.data == "power":
            power = f.Power(*terms, *(self._number(sign.translate(_DIGITS), tree) for sign in signs))
            if _degree(power) > LARGEST_POWER:
                raise self._error(f"A power may be {LARGEST_POWER} at most, counting powers of powers.", tree)
            return power
        if tree.data == "fraction":
            return _folded(f.Quotient(*terms))
        if tree.data == "magnitude":
            return f.Magnitude(*terms)
        return terms[0] if signs == ["+"] else _folded(_spelt_as(signs[0], 1)(*terms))

    def _ranged(self, tree: Tree[Token], head: Tree[Token], body: Tree[Token], depth: int) -> Part:
        """Build `i < n: term`, or with `for` before it the statement about every such i."""
        first: Any = head.children[0]
        if head.data != "chain" or head.children[1:-1] != ["<"] or first.data != "name":
            raise self._error("A range is written as a new name below a count, such as i < n.", head)
        index, count = lang.Index(str(first.children[0])), self._term(cast(Tree[Token], head.children[2]), depth)
        inner = replace(self, names={**self.names, index.name: index})
        if tree.data == "every":
            return lang.Every(sympy.Tuple(index), count, inner.statement(body, depth))
        return lang.Terms(sympy.Tuple(index), count, inner._term(body, depth))

    def _number(self, written: str, tree: Tree[Token]) -> Part:
        digits, _, exponent = written.lower().partition("e")
        if len(digits) > _MOST_DIGITS or abs(int(exponent or 0)) > LARGEST_POWER:
            raise self._error(f"A number may have {_MOST_DIGITS} digits, and an exponent of {LARGEST_POWER}.", tree)
        return f.term(Fraction(written))

    def _named(self, written: str, tree: Tree[Token]) -> Part:
        name = spelt(written)
        if name in self.names or name == "pi":
            return self.names[name] if name in self.names else f.Pi()
        if name in functions():
            raise self._error(f"{name} is a function. Write {name}(...).", tree)
        by_case = {known.lower(): known for known in self.names}
        near = "".join(f" Did you mean {by_case[word]}?" for word in get_close_matches(name.lower(), by_case, n=1))
        raise self._error(f"{written[:40]} is no known name.{near} The names are {', '.join(self.names)}.", tree)

    def _function(self, written: str, count: int, tree: Tree[Token]) -> type[f.Operator]:
        """Return the operator of this name that takes so many arguments. min and max take any number from two."""
        name = spelt(written)
        with suppress(KeyError):
            return _spelt_as(name, min(count, 2) if name in ("min", "max") else count)
        if name in functions():
            raise self._error(
                f"{name} takes {'one argument' if (name, 1) in _by_spelling() else 'two arguments'}.", tree
            )
        remedy = "A product needs a *." if name in self.names else f"The functions are {', '.join(functions())}."
        start = tree.meta.start_pos
        raise ParseError(f"{written[:40]} is no function. {remedy}", self.text, start, start + len(written))

    def _error(self, problem: str, tree: Tree[Token]) -> ParseError:
        return ParseError(problem, self.text, tree.meta.start_pos, tree.meta.end_pos)

    def _ambiguous(self, problem: str, tree: Tree[Token], stored_as: str) -> AmbiguityError:
        error = AmbiguityError(problem, self.text, tree.meta.start_pos, tree.meta.end_pos)
        error.stored_as = stored_as
        return error

    def _source(self, tree: Tree[Token]) -> str:
        """Return the text that a tree was parsed from."""
        return self.text[tree.meta.start_pos : tree.meta.end_pos]


def _chain_length(tree: Any) -> int:
    """Count the operators in a run such as a + b - c * d, which groups to the left."""
    length = 0
    while tree.data == "infix":
        tree, length = tree.children[0], length + 1
    return length


_CONNECTIVES: dict[str, Callable[..., Any]] = {
    "implication": f.implies,
    "disjunction": f.any_of,
    "conjunction": f.all_of,
    "denial": f.Not,
    "indicator": f.indicator,
}


def _by_spelling() -> dict[tuple[str, int], type[f.Operator]]:
    """Return each operator that can be typed, by its sign or name and its number of operands."""
    return {(spelling, len(kind.takes)): kind for kind in _SCALAR for spelling in kind.written.spellings}


def _spelt_as(spelling: str, operands: int) -> type[f.Operator]:
    return _by_spelling()[spelling, operands]


def functions() -> list[str]:
    """Return the names of the functions that a statement may call."""
    calls = (kind for kind in _SCALAR if kind.written.form == "pattern" and kind.takes)
    return sorted({name for kind in calls for name in kind.written.spellings if name.isidentifier()} - {"about"})


def _related(sign: str, left: Part, right: Part) -> Part:
    return f.Not(f.Equal(left, right)) if sign in _UNEQUAL else _spelt_as(sign, 2)(left, right)


def _folded(node: Part) -> Part:
    """Turn -3 and 1/2 into single numbers, which is what prints that way."""
    is_literal = isinstance(node, f.Negative | f.Quotient) and all(part.is_Integer for part in node.args)
    return f.as_sympy(node) if is_literal and node.args[-1] != 0 else node


def spelt(written: str) -> str:
    """Return a name in its plain spelling, so that ε, \\epsilon and eps are one name."""
    return re.sub(r"^(var)?epsilon", "eps", written.translate(_LETTERS))


def _constant(node: Part) -> float | None:
    value = constant_value(node)
    return abs(value).floats()[1] if value else None


def _degree(node: Part) -> float:
    """Return the greatest product of nested constant exponents. A measured exponent is limited when it is evaluated."""
    inner = max(map(_degree, node.args), default=1.0)
    if isinstance(node, f.Power) and not node.args[1].atoms(Named):
        return max(_degree(node.args[0]) * (_constant(node.args[1]) or 0.0), 1.0)
    return inner
