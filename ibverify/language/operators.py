"""The operators of statements. Each is declared once, here or in `language`, with its sorts and its notation.

A statement is a sympy tree that stays exactly as it was written. sympy's own operators simplify while they build:
`Eq(x/x, 1)` is True before anyone has asked whether x can be zero. These nodes never simplify.

What an operator means is not said here. Each kind of arithmetic has one `Reading`, which is a table over the operators.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from enum import Flag, auto
from fractions import Fraction
from functools import lru_cache
from numbers import Rational, Real
from types import EllipsisType
from typing import Any, ClassVar, Literal, NoReturn, Self, TypeAlias, TypeVar

import sympy

from ibverify.errors import InputError
from ibverify.language.nodes import Boolean, Symbol
from ibverify.language.nodes import Expr as Expr
from ibverify.language.nodes import Node as Node

TermLike: TypeAlias = Expr | int | Fraction
Part: TypeAlias = Any
"""Unchecked. Write `Node` for any part of a statement, and `Expr` for a term or a rational constant."""

Entry = TypeVar("Entry")


class Sort(Flag):
    """What a part of a statement stands for. An operator refuses an operand of the wrong sort as it is built."""

    NUMBER = auto()
    """A real number, or an array of them that is compared entry by entry."""
    TRUTH = auto()
    FUNCTION = auto()
    SEQUENCE = auto()
    """The terms of a sum, a product or a minimum over a range."""
    SYMBOLS = auto()
    """The symbols that a binder binds."""


@dataclass(frozen=True)
class Notation:
    """How an operator is printed and typed.

    `text` and `latex` are the sign of an infix or a prefix operator. For a pattern they are format strings, in which
    {0}, {1}, ... are the operands, {all} lists them, {head} is the first with brackets if it needs them, and {rest}
    lists the others.

    The higher its `precedence`, the tighter an operator binds.
    The parser takes any of the `spellings` as the operator's sign, or for a pattern as the name of a function.
    """

    form: Literal["infix", "prefix", "pattern"]
    precedence: int
    text: str
    latex: str
    spellings: tuple[str, ...] = ()


ATOM = 9
"""The precedence of what never needs brackets."""


def infix(precedence: int, sign: str, latex: str = "", *others: str) -> Notation:
    """Return the notation of an operator that stands between its operands, and may also be typed as the `others`."""
    return Notation("infix", precedence, f" {sign} ", f" {latex or sign} ", (sign, latex, *others))


def call(name: str, *others: str, latex: str = "") -> Notation:
    """Return the notation of a function, which may also be typed as the `others`."""
    return Notation("pattern", ATOM, name + "({all})", latex or rf"\mathrm{{{{{name}}}}}({{all}})", (name, *others))


OPERATORS: "list[type[Operator]]" = []
"""Every operator that has been declared."""


class Operator(Node):
    """A node with operands. Its declaration gives the sorts that it `takes` and how it is `written`.

    If `takes` ends in `...`, the sort before that may repeat.
    """

    takes: ClassVar[tuple[Sort | EllipsisType, ...]]
    written: ClassVar[Notation]

    def __init_subclass__(cls, takes: tuple[Sort | EllipsisType, ...] = (), written: Notation | None = None) -> None:
        super().__init_subclass__()
        cls.takes = takes or getattr(cls, "takes", ())
        if written:
            cls.written = written
            OPERATORS.append(cls)

    def __init__(self, *operands: Part) -> None:
        sorts = [sort for sort in self.takes if sort is not ...]
        if ... in self.takes:
            sorts = (sorts + sorts[-1:] * len(operands))[: len(operands)]
        if len(sorts) != len(operands):
            raise InputError(f"{type(self).__name__} takes {len(sorts)} operands, not {len(operands)}.")
        for sort, operand in zip(sorts, operands, strict=True):
            if not sort & sort_of(operand):
                wanted = " or ".join(_SORT_NAMES[each] for each in sort)
                raise InputError(f"{type(self).__name__} needs {wanted} where it is given {operand!r}.")

    @property
    def shown(self) -> tuple[Part, ...]:
        """What the notation's pattern is filled with: parts of a statement, or plain text."""
        return self.args

    def _sympystr(self, printer: Any) -> str:
        """Give `repr` its text. sympy would otherwise take our `Sum` for its own, by the name of the class."""
        return f"{type(self).__name__}({', '.join(map(printer.doprint, self.args))})"


class Derived(Operator):
    """An operator that is defined by others. A reading that has no entry for it reads its expansion instead."""

    def expand(self, *operands: Part) -> Part:
        """Return what the operator stands for on these operands."""
        raise NotImplementedError


@lru_cache(maxsize=1 << 14)
def expansion(node: Derived) -> Part:
    """Return what a derived operator stands for. It is built once, so that equal parts are evaluated once."""
    return node.expand(*node.args)


_SORT_NAMES = dict(zip(Sort, ("a number", "a statement", "a function", "a range of terms", "symbols"), strict=True))


def sort_of(part: Part) -> Sort:
    """Return the sort of a part of a statement. Anything foreign, such as a plain sympy symbol, has none."""
    if isinstance(part, sympy.Rational | sympy.Tuple):
        return Sort.SYMBOLS if isinstance(part, sympy.Tuple) else Sort.NUMBER
    return getattr(part, "sort", Sort(0)) if isinstance(part, Node) else Sort(0)


class Reading(dict[type, Entry]):
    """What each operator means in one kind of arithmetic. Asking for one that it lacks gives a clear error."""

    def __init__(self, arithmetic: str, entries: Mapping[type, Entry]) -> None:
        super().__init__(entries)
        self.arithmetic = arithmetic

    def __missing__(self, kind: type) -> NoReturn:
        spellings = kind.written.spellings if issubclass(kind, Operator) else ()
        name = spellings[0] if spellings else kind.__name__
        raise InputError(f"`{name}` has no meaning in {self.arithmetic}. State the same thing without it.")


class Term(Expr):
    """A real number, or an array of them that is compared entry by entry."""

    _op_priority = 20.0  # Above sympy's 10, so that `Rational(1, 2) * x` comes here too.
    __array_ufunc__ = None  # So that numpy leaves `np.int64(2) * x` to this class.
    is_commutative = True
    sort = Sort.NUMBER

    def __add__(self, other: TermLike) -> "Term":
        return Plus(self, term(other))

    def __radd__(self, other: TermLike) -> "Term":
        return Plus(term(other), self)

    def __sub__(self, other: TermLike) -> "Term":
        return Minus(self, term(other))

    def __rsub__(self, other: TermLike) -> "Term":
        return Minus(term(other), self)

    def __mul__(self, other: TermLike) -> "Term":
        return Times(self, term(other))

    def __rmul__(self, other: TermLike) -> "Term":
        return Times(term(other), self)

    def __truediv__(self, other: TermLike) -> "Term":
        return Quotient(self, term(other))

    def __rtruediv__(self, other: TermLike) -> "Term":
        return Quotient(term(other), self)

    def __pow__(self, other: TermLike) -> "Term":
        return Power(self, term(other))

    def __rpow__(self, other: TermLike) -> "Term":
        return Power(term(other), self)

    def __mod__(self, other: TermLike) -> "Term":
        return Remainder(self, term(other))

    def __matmul__(self, other: Expr) -> "Term":
        return MatMul(self, term(other))

    def __neg__(self) -> "Term":
        return Negative(self)

    def __abs__(self) -> "Term":
        return Magnitude(self)

    def __le__(self, other: TermLike) -> "Formula":
        return AtMost(self, term(other))

    def __lt__(self, other: TermLike) -> "Formula":
        return Below(self, term(other))

    def __ge__(self, other: TermLike) -> "Formula":
        return AtLeast(self, term(other))

    def __gt__(self, other: TermLike) -> "Formula":
        return Above(self, term(other))


class Formula(Boolean):
    """Something that is true or false of an instance."""

    sort = Sort.TRUTH

    def __and__(self, other: "Formula") -> "Formula":
        return all_of(self, other)

    def __or__(self, other: "Formula") -> "Formula":
        return any_of(self, other)

    def __invert__(self) -> "Formula":
        return Not(self)

    def __bool__(self) -> NoReturn:
        raise InputError(
            "A statement has no truth value until it is measured, so `a <= b <= c`, `and` and `or` "
            "would drop a part of it. Write all_of(a <= b, b <= c) or any_of(...)."
        )


class Named(Symbol):
    """A symbol with a meaning. Two papers may use one name for different things."""

    name: str
    meaning: str

    def __new__(cls, name: str, meaning: str) -> Self:
        symbol: Self = sympy.Symbol.__xnew__(cls, name, real=True)
        symbol.meaning = meaning
        return symbol

    def __getnewargs_ex__(self) -> tuple[tuple[str, str], dict[str, Any]]:
        return (self.name, self.meaning), {}

    def _hashable_content(self) -> tuple[str, str]:
        return self.name, self.meaning


class Quantity(Term, Named):
    """A measured number or array, such as `Quantity("eps", "the distance from the data to the boundary")`.

    It is merely real, so its sign is a hypothesis. The first argument is its name and the second its meaning.
    """


class Condition(Formula, Named):
    """A measured yes, no or unknown, such as `Condition("separable", "some predictor fits the data")`."""


NUMBER, TRUTH = Sort.NUMBER, Sort.TRUTH


class Unary(Term, Operator, takes=(NUMBER,)):
    """A function of one number, which applies to each entry of an array."""


class Binary(Term, Operator, takes=(NUMBER, NUMBER)):
    """A function of two numbers, which applies to arrays entry by entry."""


class Plus(Binary, written=infix(5, "+")): ...


class Minus(Binary, written=infix(5, "-", "", "−", "–")): ...


class Times(Binary, written=infix(6, "*", r"\cdot", "·", "⋅", "×", r"\times")): ...


class Quotient(Binary, written=infix(6, "/", "", "÷")): ...


class Power(Binary, written=Notation("infix", 8, "^", "^", ("^", "**"))): ...


class Smaller(Binary, written=call("min")): ...


class Larger(Binary, written=call("max")): ...


class Remainder(Binary, written=call("mod", "%")): ...


class MatMul(Term, Operator, takes=(NUMBER, NUMBER), written=Notation("infix", 6, " @ ", r" \cdot ", ("@",))):
    """The product of vectors and matrices, as in numpy. Only the variables of a lemma have the shapes for it."""


class Negative(Unary, written=Notation("prefix", 7, "-", "-", ("-", "−", "–"))): ...


class Magnitude(Unary, written=Notation("pattern", ATOM, "|{0}|", "{{|{0}|}}", ("abs",))): ...


class Root(Unary, written=call("sqrt", "√", latex=r"\sqrt{{{0}}}")): ...


class Logarithm(Unary, written=call("log", "ln")): ...


class Exponential(Unary, written=call("exp")): ...


class Cosine(Unary, written=call("cos")): ...


class Sine(Unary, written=call("sin")): ...


class Tanh(Unary, written=call("tanh")): ...


class Floor(Unary, written=call("floor")): ...


class Ceiling(Unary, written=call("ceil")): ...


class Rounded(Unary, written=call("about")):
    """A constant that came as a float, and is known only to the relative error `ROUNDED`."""


ROUNDED = 1e-15


class Pi(Term, Operator, written=Notation("pattern", ATOM, "pi", r"\mathrm{{pi}}", ("pi",))): ...


class Indicator(Term, Operator, takes=(TRUTH,), written=Notation("pattern", ATOM, "[{0}]", "[{0}]")):
    """1 where a statement is true and 0 where it is false."""


class Comparison(Formula, Operator, takes=(NUMBER, NUMBER)):
    """A relation between two numbers, or between arrays in every entry."""


class AtMost(Comparison, written=infix(4, "<=", r"\le", "≤", "⩽", r"\leq")): ...


class Below(Comparison, written=infix(4, "<")): ...


class AtLeast(Comparison, written=infix(4, ">=", r"\ge", "≥", "⩾", r"\geq")): ...


class Above(Comparison, written=infix(4, ">")): ...


class Equal(Comparison, written=infix(4, "=", "", "==")): ...


class AllOf(Formula, Operator, takes=(TRUTH, ...), written=infix(2, "and", r"\land")): ...


class AnyOf(Formula, Operator, takes=(TRUTH, ...), written=infix(1, "or", r"\lor")): ...


class Not(Formula, Operator, takes=(TRUTH,), written=Notation("prefix", 3, "not ", r"\lnot ")): ...


class Implies(Formula, Operator, takes=(TRUTH, TRUTH), written=infix(0, "=>", r"\Rightarrow")): ...


OPPOSITE: dict[type, type[Comparison]] = {AtMost: Above, Below: AtLeast, AtLeast: Below, Above: AtMost}
"""For each inequality, the one that holds exactly where it fails."""


def term(value: object) -> Part:
    """Return a number or a term as a part of a statement.

    A short float stands for the decimal that it prints as. A long one has been rounded by Python: it stands for the
    simple fraction that rounds to it, as 1/3 does, and otherwise for any number within its rounding error.
    """
    if isinstance(value, Term | sympy.Rational):
        return value
    if isinstance(value, Rational) and not isinstance(value, bool):
        return sympy.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        decimal = Decimal(str(value))
        simple = Fraction(decimal).limit_denominator(10_000)
        if len(decimal.normalize().as_tuple().digits) <= 14:
            return sympy.Rational(str(decimal))
        return term(simple) if math.isclose(simple, value, rel_tol=ROUNDED / 2) else Rounded(term(Fraction(decimal)))
    raise InputError(
        f"{value!r} cannot stand for a number in a statement. Use quantities, whole numbers, fractions "
        "and the functions of ibverify.claims; sympy's own functions simplify as they build."
    )


def formula(value: object) -> Formula:
    """Return `value` if it is a statement, and otherwise say how to write one."""
    if isinstance(value, Formula):
        return value
    raise InputError(
        f"{value!r} is not a statement. Compare quantities with <=, <, >=, > or equal(a, b), and combine "
        "the results with all_of, any_of and implies."
    )


def equal(left: TermLike, right: TermLike) -> Formula:
    """State that `left` equals `right`, as in `equal(margin, 1)`. Python's == would compare the two expressions."""
    return Equal(term(left), term(right))


def implies(premise: Formula, conclusion: Formula) -> Formula:
    """State that `conclusion` holds wherever `premise` does, as in `implies(x > 0, y > 0)`."""
    return Implies(formula(premise), formula(conclusion))


def all_of(first: Formula, *others: Formula) -> Formula:
    """State that `first` and all the `others` hold, as in `all_of(0 <= x, x <= 1)`. `a & b` is the same."""
    return AllOf(*(part for whole in (first, *others) for part in conjuncts(formula(whole))))


def any_of(first: Formula, *others: Formula) -> Formula:
    """State that `first` or one of the `others` holds, as in `any_of(x < 0, x > 1)`. `a | b` is the same."""
    return AnyOf(*(first.args if isinstance(first, AnyOf) else (formula(first),)), *map(formula, others))


def conjuncts(statement: Formula) -> tuple[Formula, ...]:
    """Return the parts of a statement that must all hold."""
    return tuple(statement.args) if isinstance(statement, AllOf) else (statement,)
