"""Gradients as terms of the language, by reverse differentiation, so that every reading has them without further code.

The chain rule can fail at a kink. Give each kink k, such as abs(u) at u = 0, one of its slopes s, and let g be the
gradient of the function in k that the reverse pass finds. The derivative in a direction h is then

    (the formula) · h  +  the sum over the kinks of  g · (k'(u'(h)) − s · u'(h)).

For a convex kink the bracket is never negative. So if no g is negative, the formula is a subgradient, and it is the
derivative if there is one. Kinks at the same u are all multiples of |u| plus a linear part, so only the sum of their g
matters: that is how relu(v) − relu(−v) gets the slope 1. A negative sum, or a jump, is counted as a doubt, and leaves
the gradient unknown.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

import sympy

from ibverify.errors import InputError
from ibverify.language.nodes import Expr, Node
from ibverify.language.notation import pattern
from ibverify.language.operators.arithmetic import (
    Binary,
    Indicator,
    Magnitude,
    MatMul,
    Minus,
    Negative,
    OnArrays,
    Plus,
    Power,
    Quotient,
    Remainder,
    Term,
    Times,
    equal,
)
from ibverify.language.operators.base import (
    BOUND,
    HALF,
    NUMBER,
    ONE,
    ZERO,
    Derived,
    Operator,
    expansion,
    free_symbols,
    meaningless,
    shape_of,
)
from ibverify.language.operators.binders import Binder, Minimum, Ranged, Sum, Terms
from ibverify.language.operators.definitions import Call
from ibverify.language.operators.functions import Ceiling, Floor, Larger, Relu, Smaller
from ibverify.language.operators.logic import Below, Comparison, Equal
from ibverify.language.operators.matrices import MatrixPower
from ibverify.language.operators.norms import FrobeniusNorm, Length


class Derivative(OnArrays, takes=(NUMBER,) * 3, written=pattern("{0}")):
    """A gradient: (its formula, the function's value, the number of kinks at which the formula may be wrong).

    It has no value where the function has none. Where there is such a kink, or the formula has no value, it is unknown.
    """

    def pullback(self, g: Expr) -> Sequence[Expr]:
        return [g]


class Gradient(
    Term, Binder, Derived, takes=(BOUND, NUMBER, NUMBER), written=pattern("grad({0}, {1})", r"\nabla {0}({1})")
):
    """The gradient of a function at a point: ((the function's name, its parameter), its body, the point)."""

    def expand(self, *operands: Expr) -> Expr:
        (name, parameter), body, point = self.args
        if shape_of(body).dims:
            raise InputError(f"grad needs a function whose value is a number, but {name.name} gives {shape_of(body)}.")
        counts = Counter(_kink(node)[0] for node in _kinks_in(body))
        reverse = _ReversePass(parameter, {place for place, count in counts.items() if count > 1})
        reverse.pull(body, ONE)
        formula = reduce(Plus, reverse.summands or [Times(ZERO, parameter)])
        return Derivative(formula, body, reverse.doubt_count()).xreplace({parameter: point})

    @property
    def shown(self) -> Sequence[Node]:
        return self.args[0][0], self.args[2]


@dataclass
class _ReversePass:
    """Collects the `summands` of a gradient in the `parameter`. `shared` are the terms u at which several kinks lie.

    `weights` holds, for each kink, the term that is 0 there and the multiple of |u| that the function has in it.
    """

    parameter: Expr
    shared: set[Expr]
    summands: list[Expr] = field(default_factory=list)
    doubts: list[Expr] = field(default_factory=list)
    weights: dict[object, tuple[Expr, Expr]] = field(default_factory=dict)

    def doubt_count(self) -> Expr:
        """Return the term that counts the jumps, and the kinks that bend the wrong way, at the parameter."""
        concave = [Sum(Indicator(equal(u, 0)) * Indicator(Below(g, ZERO))) for u, g in self.weights.values()]
        return reduce(Plus, [*self.doubts, *concave] or [ZERO])

    def pull(self, node: Expr, g: Expr) -> None:
        """Add what a node contributes, given the gradient `g` in it."""
        if node == self.parameter:
            self.summands.append(g)
        elif self.parameter not in free_symbols(node):
            return
        elif isinstance(node, Indicator | Floor | Ceiling):
            self.doubts += _jumps(node, self.parameter)
        elif isinstance(node, Sum) and isinstance(node.args[0], Terms):
            self._pull_terms(node.args[0], g)
        elif isinstance(node, MatrixPower) and node.args[1].is_Integer and node.args[1] > 0:
            self.pull(reduce(MatMul, [node.args[0]] * int(node.args[1])), g)
        elif isinstance(node, Power) and isinstance(node.args[0], Length | FrobeniusNorm) and node.args[1] == 2:
            self.pull(expansion(node.args[0]).args[0], g)
        elif isinstance(node, Relu) and _kink(node)[0] in self.shared:  # Its slope at 0 is that of (u + |u|) / 2.
            self.pull(expansion(node), g)
        else:
            self._pull_operands(node, g)

    def _pull_operands(self, node: Expr, g: Expr) -> None:
        gradients = node.pullback(g) if isinstance(node, Operator) else None
        if gradients is None:
            if not isinstance(node, Derived):
                raise meaningless(type(node), "grad")
            self.pull(expansion(node), g)
            return
        self._note_kink(node, g)
        for operand, gradient in zip(node.args, gradients, strict=False):
            was_broadcast = isinstance(node, Binary) and shape_of(node).dims and not shape_of(operand).dims
            self.pull(operand, Sum(gradient) if was_broadcast else gradient)

    def _pull_terms(self, terms: Terms, g: Expr) -> None:
        (index,), count, body = terms.args
        if index in free_symbols(g):  # We are inside a copy of this sum, whose index it must not capture.
            fresh = index.renamed()
            index, body = fresh, body.xreplace({index: fresh})
        inner = _ReversePass(self.parameter, self.shared)
        inner.pull(body, g)
        self.summands += (Sum(Terms(sympy.Tuple(index), count, part)) for part in inner.summands)
        if inner.doubt_count() != 0:
            self.doubts.append(Sum(Terms(sympy.Tuple(index), count, inner.doubt_count())))

    def _note_kink(self, node: Expr, g: Expr) -> None:
        key: object
        if isinstance(node, Relu):
            key, u, weight = node, node.args[0], g
        elif isinstance(node, Magnitude | Larger | Smaller):
            u, factor = _kink(node)
            key, weight = u, Times(factor, g)
        elif isinstance(node, Length | FrobeniusNorm):
            key, u, weight = (node, "length"), node, g
        elif isinstance(node, Minimum) and not isinstance(node.args[0], Terms):
            key, u, weight = (node, "tie"), Indicator(Sum(Indicator(node >= node.args[0])) <= 1), Negative(g)
        else:
            return
        self.weights[key] = u, Plus(self.weights[key][1], weight) if key in self.weights else weight


def _kink(node: Expr) -> tuple[Expr, Expr]:
    """Return u and c such that an abs, a relu, or a max or min of two terms, is c·|u| plus a linear part."""
    factor = ONE if isinstance(node, Magnitude) else -HALF if isinstance(node, Smaller) else HALF
    sides = [side for side in node.args if side != 0] or [ZERO]
    u = Minus(*sides) if sides[1:] else sides[0]
    while True:
        if isinstance(u, Call):
            u = expansion(u)
        elif isinstance(u, Negative):
            u = u.args[0]
        elif isinstance(u, Times) and u.args[0].is_Rational and u.args[0] != 0:
            factor, u = factor * abs(u.args[0]), u.args[1]
        else:
            return Minus(*sorted(u.args, key=str)) if isinstance(u, Minus) else u, factor


def _kinks_in(body: Node) -> set[Expr]:
    """Return each abs, relu, and max or min of two terms, also in the functions that the body calls."""
    if isinstance(body, Call):
        return _kinks_in(expansion(body))
    own = {body} if isinstance(body, Magnitude | Larger | Smaller | Relu) else set()
    return own.union(*map(_kinks_in, body.args))


def _jumps(node: Node, parameter: Expr) -> Iterator[Expr]:
    """Yield terms that count the places in a node where it may jump as the parameter moves."""
    if parameter not in free_symbols(node):
        return
    if isinstance(node, Derived):
        yield from _jumps(expansion(node), parameter)
    elif isinstance(node, Ranged):
        yield from (Sum(Terms(*node.args[:2], count)) for count in _jumps(node.args[2], parameter))
    elif isinstance(node, Binder):
        raise InputError("grad cannot pass through a program, an expectation or an iteration.")
    else:
        if isinstance(node, Comparison):
            yield Sum(Indicator(Equal(*node.args)))
        elif isinstance(node, Floor | Ceiling | Remainder):
            ratio = Quotient(*node.args) if isinstance(node, Remainder) else node.args[0]
            yield Sum(Indicator(equal(Floor(ratio), ratio)))
        for part in node.args:
            yield from _jumps(part, parameter)
