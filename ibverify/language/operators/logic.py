"""Statements: comparisons of numbers, and the connectives that join them."""

from typing import NoReturn

from ibverify.errors import InputError
from ibverify.language.nodes import Boolean, Expr
from ibverify.language.notation import Notation, Writer, Written, infix, pattern
from ibverify.language.operators.base import (
    NUMBER,
    SCALAR,
    TRUTH,
    Named,
    Operator,
    Shape,
    ambiguous,
    same_shape,
    shape_of,
    short,
)


class Formula(Boolean):
    """Something that is true or false of an instance."""

    sort = TRUTH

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


class Condition(Formula, Named):
    """A measured yes, no or unknown, such as `Condition("separable", "some predictor fits the data")`."""


class Comparison(Formula, Operator, takes=(NUMBER, NUMBER)):
    """A relation between two numbers, or between arrays in every entry."""

    args: tuple[Expr, Expr]

    def require_clear(self) -> None:
        kinds = [shape_of(side).kind for side in self.args]
        if "matrix" not in kinds or isinstance(self, Equal):
            return
        left, right = map(short, self.args)
        order, extreme = ("<<", "max") if isinstance(self, AtMost | Below) else (">>", "min")
        entries = f"{extreme}({left} - {right}) {self.written.text.strip()} 0"
        if kinds[0] != kinds[1]:
            entries = "min(...) or max(...) of the matrix"
        raise ambiguous(f"{left} {order} {right} for the Loewner order, or {entries} entry by entry")


class AtMost(Comparison, written=infix(4, "<=", r"\le", "≤", "⩽", r"\leq")): ...


class Below(Comparison, written=infix(4, "<")): ...


class AtLeast(Comparison, written=infix(4, ">=", r"\ge", "≥", "⩾", r"\geq")): ...


class Above(Comparison, written=infix(4, ">")): ...


class Equal(Comparison, written=infix(4, "=", "", "==")): ...


OPPOSITE: dict[type, type[Comparison]] = {AtMost: Above, Below: AtLeast, AtLeast: Below, Above: AtMost}
"""For each inequality, the one that holds exactly where it fails."""


class Whole(Formula, Operator, takes=(NUMBER,), written=pattern("{0} is whole", r"{0} \in \mathbf{{Z}}", 4)):
    """True if its term is a whole number by its very form."""


class Connective(Formula, Operator):
    """A statement that is made of others. Each comparison in it is taken whole, except within an `Indicator`."""

    args: tuple[Formula, ...]

    @property
    def is_entrywise(self) -> bool:
        """Whether its comparisons have one shape, so that it can also be read entry by entry."""
        shapes = [shape_of(part) for part in self.args if shape_of(part).dims]
        inner = [part.is_entrywise for part in self.args if isinstance(part, Connective)]
        return all(inner) and all(same_shape(shapes[0], shape) for shape in shapes)

    def shape_from(self, *shapes: Shape) -> Shape:
        return next((shape for shape in shapes if shape.dims), SCALAR)


class AllOf(Connective, takes=(TRUTH, ...), written=infix(2, "and", r"\land")): ...


class AnyOf(Connective, takes=(TRUTH, ...), written=infix(1, "or", r"\lor")): ...


class Not(Connective, takes=(TRUTH,), written=Notation("prefix", 3, "not ", r"\lnot ")): ...


class Implies(Connective, takes=(TRUTH, TRUTH), written=infix(0, "=>", r"\Rightarrow")):
    def write(self, writer: Writer) -> Written:
        return writer.applied(self.written, self.args, groups_left=False)  # Readers disagree on how it groups.


def formula(value: object) -> Formula:
    """Return `value` if it is a statement, and otherwise say how to write one."""
    if isinstance(value, Formula):
        return value
    raise InputError(
        f"{value!r} is not a statement. Compare quantities with <=, <, >=, > or equal(a, b), and combine "
        "the results with all_of, any_of and implies."
    )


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
    return statement.args if isinstance(statement, AllOf) else (statement,)
