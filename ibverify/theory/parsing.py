"""A statement as people type it. The text is parsed by a grammar, and never reaches Python or sympy as text."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from fractions import Fraction
from functools import cache, reduce
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from ibverify.errors import InputError
from ibverify.theory import formula as f
from ibverify.theory.evaluation import Evaluation
from ibverify.theory.formula import Formula, Named

LONGEST = 1000
DEEPEST = 40
LARGEST_POWER = 100

_GRAMMAR = r"""
    ?start: implication | implication ("," implication)+ -> conjunction
    ?implication: disjunction | disjunction _IMPLIES implication
    ?disjunction: conjunction (_OR conjunction)*
    ?conjunction: negation (_AND negation)*
    ?negation: chain | _NOT negation -> denial
    ?chain: sum (RELATION sum)*
    ?sum: product | sum SIGN product -> infix
    ?product: signed | product FACTOR signed -> infix
    ?signed: power | (SIGN | ROOT) signed -> prefix
    ?power: atom | atom _POWER signed | atom RAISED
    ?atom: NUMBER -> number
        | NAME -> name
        | NAME ("(" implication ("," implication)* ")" | "{" implication "}") -> call
        | ("(" implication ")" | "{" implication "}") -> group
        | "[" implication "]" -> indicator
        | "|" sum "|" -> magnitude

    _IMPLIES.3: /==?>|->|[⇒⟹→]|\\?implies\b/
    _OR.3: /(?<=\s)\|\|(?=\s)|∨|or\b/i
    _AND.3: /&&?|∧|and\b/i
    _NOT.3: /¬|not\b/i
    RELATION.2: /[<>=!]=|[<>=≤≥⩽⩾≠]|\\(leq?|geq?|neq?)\b/
    FACTOR.1: /\*(?!\*)|[\/·⋅×÷%]|\\(cdot|times)\b/
    _POWER: "^" | "**"
    SIGN: /[-+−–]/
    ROOT: "√"
    RAISED: /⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+/
    NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
    NAME: /\\?[A-Za-z_α-ωϵ][A-Za-z0-9_α-ωϵ]*/
    %ignore /\s+/
"""

_SPELLINGS = {
    "<=": ("≤", "⩽", r"\le", r"\leq"),
    ">=": ("≥", "⩾", r"\ge", r"\geq"),
    "!=": ("≠", r"\ne", r"\neq"),
    "==": ("=",),
    "*": ("·", "⋅", "×", r"\cdot", r"\times"),
    "/": ("÷",),
    "-": ("−", "–"),
}
_PLAIN = {other: sign for sign, others in _SPELLINGS.items() for other in others}
_OPERATORS: dict[str, Callable[..., Any]] = {
    "<=": f.AtMost,
    "<": f.Below,
    ">=": f.AtLeast,
    ">": f.Above,
    "==": f.Equal,
    "!=": lambda left, right: f.Not(f.Equal(left, right)),
    "+": f.Plus,
    "-": f.Minus,
    "*": f.Times,
    "/": f.Quotient,
    "%": f.Remainder,
}
_UNARY: dict[str, Callable[..., Any]] = {"sqrt": f.Root, "abs": f.Magnitude, "ln": f.Logarithm} | {
    kind.spelling: kind for kind in (f.Logarithm, f.Exponential, f.Cosine, f.Sine, f.Floor, f.Ceiling)
}
_BINARY: dict[str, Callable[..., Any]] = {kind.spelling: kind for kind in (f.Smaller, f.Larger, f.Remainder)}
FUNCTIONS = (*_UNARY, *_BINARY)

_LETTERS = str.maketrans({"ε": "eps", "ϵ": "eps", "γ": "gamma", "β": "beta", "π": "pi", "\\": ""})
_DIGITS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_MOST_DIGITS = 40


class ParseError(InputError):
    """`text[start:end]` is the place at fault."""

    def __init__(self, problem: str, text: str, start: int, end: int) -> None:
        super().__init__(problem, text, start, end)
        self.problem, self.text, self.start, self.end = problem, text, start, end

    def __str__(self) -> str:
        return f"At column {self.start + 1} of {self.excerpt()[0]!r}: {self.problem}"

    def excerpt(self) -> tuple[str, str]:
        """A line of the text around the place, and a line of carets to stand under it."""
        first = max(self.start - 40, 0)
        line = "".join(char if char.isprintable() else " " for char in self.text[first : first + 70])
        lead, tail = "..." * (first > 0), "..." * (len(self.text) > first + 70)
        width = max(min(self.end, first + 70) - self.start, 1)
        return lead + line + tail, " " * (len(lead) + self.start - first) + "^" * width


def parse(text: str, names: Mapping[str, Named]) -> Formula:
    """The statement in `text`, over these names. Raises `ParseError` for anything else."""
    if not isinstance(text, str):
        raise InputError(f"A statement must be a string, not {text!r}.")
    if len(text) > LONGEST:
        raise ParseError(f"A statement may have {LONGEST} characters. Split it.", text, LONGEST, len(text))
    try:
        tree = _parser().parse(text)
    except UnexpectedCharacters as error:
        place = error.pos_in_stream or 0
        raise ParseError(f"{text[place]!r} has no meaning in a statement.", text, place, place + 1) from None
    except UnexpectedToken as error:
        raise _out_of_place(text, error.token) from None
    return _Builder(text, names).statement(tree, 0)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", propagate_positions=True, maybe_placeholders=False)


def _out_of_place(text: str, token: Token) -> ParseError:
    if token.type == "$END":
        unclosed = any(text.count(left) > text.count(right) for left, right in ("()", "[]", "{}"))
        problem = "A bracket is not closed." if unclosed else "The statement ends too soon."
        return ParseError(problem if text.strip() else "It is empty.", text, len(text.rstrip()), len(text))
    start = token.start_pos or 0
    after_value = re.search(r"[\w)\]}]\s*$", text[:start])
    if after_value and (token.type in ("NAME", "NUMBER", "ROOT") or token in ("(", "[", "{")):
        problem = f"An operator is missing before {str(token)!r}. A product needs a *, and a function its brackets."
    else:
        problem = f"{str(token)!r} cannot stand here."
    return ParseError(problem, text, start, start + len(token))


@dataclass(frozen=True)
class _Builder:
    text: str
    names: Mapping[str, Named]

    def statement(self, tree: Tree[Token], depth: int) -> Formula:
        node = self._built(tree, depth)
        if not isinstance(node, Formula):
            hint = ' "=>" means "implies"; "at least" is ">=".' * ("=>" in self.text)
            raise self._error(f"This is a number, and a statement is needed: compare it with something.{hint}", tree)
        return node

    def _term(self, tree: Tree[Token], depth: int) -> Any:
        node = self._built(tree, depth)
        if isinstance(node, Formula):
            raise self._error("This is true or false, and a number is needed. [...] makes it 1 or 0.", tree)
        return node

    def _built(self, tree: Tree[Token], depth: int) -> Any:
        if depth > DEEPEST:
            raise self._error(f"Brackets and operators may nest {DEEPEST} deep. Simplify the statement.", tree)
        tokens = [_PLAIN.get(child, str(child)) for child in tree.children if isinstance(child, Token)]
        parts = [child for child in tree.children if isinstance(child, Tree)]
        if tree.data == "group":
            return self._built(parts[0], depth + 1)
        if tree.data == "name":
            return self._named(tokens[0], tree)
        if tree.data == "number":
            return self._number(tokens[0], tree)
        if connective := _CONNECTIVES.get(tree.data):
            return connective(*(self.statement(part, depth + 1) for part in parts))
        if tree.data == "call":
            function = self._function(tokens[0], len(parts), tree)
            node = function([self._term(part, depth + len(parts)) for part in parts])
        else:
            node = self._operation(tree, tokens, [self._term(part, depth + 1) for part in parts])
        if isinstance(node, f.Term) and not node.atoms(Named) and _constant(node) is None:
            raise self._error("This is undefined, or too large to compute.", tree)
        return node

    def _operation(self, tree: Tree[Token], signs: list[str], terms: list[Any]) -> Any:
        if tree.data == "chain":
            links = [_OPERATORS[sign](*terms[place : place + 2]) for place, sign in enumerate(signs)]
            return f.all_of(*links) if len(links) > 1 else links[0]
        if tree.data == "infix":
            return _OPERATORS[signs[0]](*terms)
        if tree.data == "power":
            power = f.Power(*terms, *(self._number(sign.translate(_DIGITS), tree) for sign in signs))
            if _degree(power) > LARGEST_POWER:
                raise self._error(f"A power may be {LARGEST_POWER} at most, counting powers of powers.", tree)
            return power
        if tree.data == "magnitude":
            return f.Magnitude(*terms)
        return terms[0] if signs == ["+"] else (f.Negative if signs == ["-"] else f.Root)(*terms)

    def _number(self, written: str, tree: Tree[Token]) -> Any:
        digits, _, exponent = written.lower().partition("e")
        if len(digits) > _MOST_DIGITS or abs(int(exponent or 0)) > LARGEST_POWER:
            raise self._error(f"A number may have {_MOST_DIGITS} digits, and an exponent of {LARGEST_POWER}.", tree)
        return f.term(Fraction(written))

    def _named(self, written: str, tree: Tree[Token]) -> Any:
        name = _spelt(written)
        if name in self.names or name == f.Pi.spelling:
            return self.names[name] if name in self.names else f.Pi()
        if name in FUNCTIONS:
            raise self._error(f"{name} is a function. Write {name}(...).", tree)
        by_case = {known.lower(): known for known in self.names}
        near = "".join(f" Did you mean {by_case[word]}?" for word in get_close_matches(name.lower(), by_case, n=1))
        raise self._error(f"{written[:40]} is no known name.{near} The names are {', '.join(self.names)}.", tree)

    def _function(self, written: str, count: int, tree: Tree[Token]) -> Callable[[list[Any]], Any]:
        name = _spelt(written)
        if name in _UNARY and count == 1:
            return lambda terms: _UNARY[name](*terms)
        if name in _BINARY and (count == 2 or (count > 2 and name != f.Remainder.spelling)):
            return lambda terms: reduce(_BINARY[name], terms)
        if name in FUNCTIONS:
            raise self._error(f"{name} takes {'one argument' if name in _UNARY else 'two arguments'}.", tree)
        remedy = "A product needs a *." if name in self.names else f"The functions are {', '.join(FUNCTIONS)}."
        start = tree.meta.start_pos
        raise ParseError(f"{written[:40]} is no function. {remedy}", self.text, start, start + len(written))

    def _error(self, problem: str, tree: Tree[Token]) -> ParseError:
        return ParseError(problem, self.text, tree.meta.start_pos, tree.meta.end_pos)


_CONNECTIVES: dict[str, Callable[..., Any]] = {
    "implication": f.implies,
    "disjunction": f.any_of,
    "conjunction": f.all_of,
    "denial": f.Not,
    "indicator": f.indicator,
}


def _spelt(written: str) -> str:
    return re.sub(r"^(var)?epsilon", "eps", written.translate(_LETTERS))


def _constant(node: Any) -> float | None:
    (value,) = Evaluation({}).value(node)
    return abs(value).floats()[1] if value else None


def _degree(node: Any) -> float:
    """The greatest product of nested constant exponents. A measured exponent is limited when it is evaluated."""
    inner = max(map(_degree, node.args), default=1.0)
    if isinstance(node, f.Power) and not node.args[1].atoms(Named):
        return max(_degree(node.args[0]) * (_constant(node.args[1]) or 0.0), 1.0)
    return inner
