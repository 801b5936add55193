"""The operators that hold what a `let` clause defines: a value, a function or an iteration."""

from collections.abc import Sequence

from ibverify.language.nodes import Expr, Node
from ibverify.language.notation import Notation, pattern
from ibverify.language.operators.arithmetic import Term
from ibverify.language.operators.base import BOUND, NUMBER, Derived, Operator, Shape, Sort, shape_of
from ibverify.language.operators.binders import Binder
from ibverify.language.operators.logic import Formula


class Call(Term, Binder, Derived, takes=(BOUND, NUMBER, ...), written=pattern("{head}({rest})")):
    """A function at its arguments: ((its name, its parameters), its body, the arguments)."""

    def expand(self, *operands: Expr) -> Expr:
        symbols, body, *arguments = operands
        return body.xreplace(dict(zip(symbols.args[1:], arguments, strict=True)))

    @property
    def shown(self) -> Sequence[Node]:
        return self.args[0][0], *self.args[2:]


class Let(Call, written=pattern("{0}")):
    """A function of no arguments, which is a value that is printed as its name: ((the name,), the value)."""


class Step(Binder, takes=(BOUND, NUMBER, NUMBER, NUMBER, ...), written=pattern("{2}")):
    """How one sequence goes on: ((t,), k, its value at t + k, and its values at 0, 1, ... if it has any)."""

    sort = Sort.SEQUENCE

    def shape_from(self, *shapes: Shape) -> Shape:
        return shapes[1]


class Iteration(Term, Binder, takes=(BOUND, NUMBER, Sort.SEQUENCE, ...), written=pattern("{0}")):
    """One of several sequences that may use each other: (their symbols, the place of this one, a `Step` for each)."""

    def shape_from(self, *shapes: Shape) -> Shape:
        return shape_of(self.shown[0])

    @property
    def shown(self) -> Sequence[Node]:
        return (self.args[0][self.args[1]],)


class Defines(Formula, Operator, takes=(NUMBER, NUMBER), written=Notation("infix", 4, " = ", " = ")):
    """A `let` clause as it is printed. Its sides may be lists or complex, and it is never evaluated."""

    takes_lists = takes_complex = True
