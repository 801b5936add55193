"""Statements as sympy trees that stay exactly as they were written.

sympy's own operators simplify while they build: `Eq(x/x, 1)` is True before anyone has asked
whether x can be zero. These nodes never simplify. `as_sympy` gives the ordinary form, for uses
where that does no harm.
"""

import operator
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import reduce
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeAlias

import sympy

from ibverify.errors import InputError

if TYPE_CHECKING:
    # sympy is untyped, and a class with an untyped base would pass for a float as well.
    class Node:
        args: tuple[Any, ...]

        def __init__(self, *args: Any) -> None: ...
        def atoms(self, *kinds: type) -> set[Any]: ...
        def xreplace(self, rule: Any) -> Self: ...

    Expr = Node
    Boolean = Node
    Symbol = Node
else:
    from sympy import Basic as Node
    from sympy import Expr, Symbol
    from sympy.logic.boolalg import Boolean

TermLike: TypeAlias = "Term | int | Fraction"


class Term(Expr):
    """A real number, or an array of them that is compared entry by entry."""

    _op_priority = 20.0  # Above sympy's 10, so that `Rational(1, 2) * x` comes here too.
    is_commutative = True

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
    """A measured number or array. It is merely real: a sign is a hypothesis."""


class Condition(Formula, Named):
    """A measured yes, no or unknown, such as "the data is separable"."""


class Plus(Term): ...


class Minus(Term): ...


class Times(Term): ...


class Quotient(Term): ...


class Power(Term): ...


class Negative(Term): ...


class Magnitude(Term): ...


class Root(Term):
    """The square root."""


class Total(Term):
    """The sum of an array's entries."""


class Least(Term):
    """The least of an array's entries."""


class Indicator(Term):
    """1 where a formula is true and 0 where it is false."""


class Function(Term):
    """A function that a typed conjecture may call. It is evaluated, but no proof knows its laws or its domain."""

    spelling: ClassVar[str]


class Logarithm(Function):
    spelling = "log"


class Exponential(Function):
    spelling = "exp"


class Cosine(Function):
    spelling = "cos"


class Sine(Function):
    spelling = "sin"


class Floor(Function):
    spelling = "floor"


class Ceiling(Function):
    spelling = "ceil"


class Smaller(Function):
    spelling = "min"


class Larger(Function):
    spelling = "max"


class Remainder(Function):
    spelling = "mod"


class Pi(Function):
    spelling = "pi"


class Comparison(Formula): ...


class AtMost(Comparison): ...


class Below(Comparison): ...


class AtLeast(Comparison): ...


class Above(Comparison): ...


class Equal(Comparison): ...


class AllOf(Formula): ...


class AnyOf(Formula): ...


class Not(Formula): ...


class Implies(Formula): ...


def term(value: object) -> Any:
    """`value` as a node of a statement. A float stands for the decimal that it prints as."""
    if isinstance(value, Term | sympy.Rational):
        return value
    if isinstance(value, int | Fraction | float) and not isinstance(value, bool):
        return sympy.Rational(str(value))
    raise InputError(
        f"{value!r} cannot stand for a number in a statement. Use quantities, whole numbers, fractions "
        "and the functions of ibverify.theory.formula; sympy's own functions simplify as they build."
    )


def formula(value: object) -> Formula:
    if isinstance(value, Formula):
        return value
    raise InputError(
        f"{value!r} is not a statement. Compare quantities with <=, <, >=, > or equal(a, b), and combine "
        "the results with all_of, any_of and implies."
    )


def sqrt(value: TermLike) -> Term:
    return Root(term(value))


def total(value: TermLike) -> Term:
    return Total(term(value))


def least(value: TermLike) -> Term:
    return Least(term(value))


def indicator(condition: Formula) -> Term:
    return Indicator(formula(condition))


def equal(left: TermLike, right: TermLike) -> Formula:
    return Equal(term(left), term(right))


def implies(premise: Formula, conclusion: Formula) -> Formula:
    return Implies(formula(premise), formula(conclusion))


def all_of(first: Formula, *others: Formula) -> Formula:
    return AllOf(*(part for whole in (first, *others) for part in conjuncts(formula(whole))))


def any_of(first: Formula, *others: Formula) -> Formula:
    return AnyOf(*map(formula, (first, *others)))


def conjuncts(statement: Formula) -> tuple[Formula, ...]:
    """The parts that must all hold."""
    return tuple(statement.args) if isinstance(statement, AllOf) else (statement,)


_ORDINARY: dict[type, Callable[..., Any]] = {
    Plus: operator.add,
    Minus: operator.sub,
    Times: operator.mul,
    Quotient: operator.truediv,
    Power: operator.pow,
    Negative: operator.neg,
    Magnitude: sympy.Abs,
    Root: sympy.sqrt,
}


def as_sympy(node: Term) -> Any:
    """The ordinary sympy form of an arithmetic term, which forgets where the term is undefined."""
    if isinstance(node, Quantity):
        return sympy.Symbol(node.name, real=True)
    if isinstance(node, sympy.Rational):
        return node
    return _ORDINARY[type(node)](*map(as_sympy, node.args))


def from_sympy(expression: Any, quantities: Iterable[Quantity]) -> Term:
    """A derived sympy expression, with sums, products and powers only, as a term in these quantities."""
    by_symbol = {as_sympy(quantity): quantity for quantity in quantities}

    def convert(node: Any) -> Any:
        if node.is_Symbol or node.is_Rational:
            return by_symbol[node] if node.is_Symbol else node
        if node.is_Add:
            first, *others = sorted(node.as_ordered_terms(), key=lambda part: part.could_extract_minus_sign())
            signed = ((Minus, -part) if part.could_extract_minus_sign() else (Plus, part) for part in others)
            return reduce(lambda left, pair: pair[0](left, convert(pair[1])), signed, convert(first))
        if node.is_Mul:
            if node.as_coeff_Mul()[0] == -1:
                return Negative(convert(-node))
            return reduce(Times, map(convert, node.as_ordered_factors()))
        base, exponent = node.as_base_exp()
        if exponent == 1:
            raise InputError(f"{node} is not built from sums, products and powers.")
        return Power(convert(base), convert(exponent))

    return convert(expression)  # type: ignore[no-any-return]


def as_function(node: Term, *arguments: Quantity) -> Callable[..., Any]:
    """An arithmetic term as a Python function of numbers or arrays, for plots and predictions."""
    return sympy.lambdify([as_sympy(argument) for argument in arguments], as_sympy(node))  # type: ignore[no-any-return]
