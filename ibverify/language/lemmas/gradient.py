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
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import sympy

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.formula import NUMBER, Part
from ibverify.language.lemmas import arrays as ar
from ibverify.language.lemmas import derived as de
from ibverify.language.lemmas.derived import HALF, ONE, ZERO
from ibverify.language.lemmas.shapes import shape_of
from ibverify.language.lemmas.variables import free_symbols


class Gradient(
    f.Term,
    lang.Binder,
    f.Derived,
    takes=(ar.BOUND, NUMBER, NUMBER),
    written=ar.pattern("grad({0}, {1})", r"\nabla {0}({1})"),
):
    """The gradient of a function at a point: ((the function's name, its parameter), its body, the point)."""

    def expand(self, *operands: Part) -> Part:
        (name, parameter), body, point = operands
        if shape_of(body).dims:
            raise InputError(f"grad needs a function whose value is a number, but {name.name} gives {shape_of(body)}.")
        counts = Counter(_kink(node)[0] for node in _kinks_in(body))
        reverse = _ReversePass(parameter, {place for place, count in counts.items() if count > 1})
        reverse.pull(body, ONE)
        formula = reduce(f.Plus, reverse.summands or [f.Times(ZERO, parameter)])
        return ar.Derivative(formula, body, reverse.doubt_count()).xreplace({parameter: point})

    @property
    def shown(self) -> tuple[Part, ...]:
        return self.args[0][0], self.args[2]


@dataclass
class _ReversePass:
    """Collects the `summands` of a gradient in the `parameter`. `shared` are the terms u at which several kinks lie.

    `weights` holds, for each kink, the term that is 0 there and the multiple of |u| that the function has in it.
    """

    parameter: Part
    shared: set[Part]
    summands: list[Part] = field(default_factory=list)
    doubts: list[Part] = field(default_factory=list)
    weights: dict[Part, tuple[Part, Part]] = field(default_factory=dict)

    def doubt_count(self) -> Part:
        """Return the term that counts the jumps, and the kinks that bend the wrong way, at the parameter."""
        concave = [
            f.total(f.indicator(f.equal(u, 0)) * f.indicator(f.Below(g, ZERO))) for u, g in self.weights.values()
        ]
        return reduce(f.Plus, [*self.doubts, *concave] or [ZERO])

    def pull(self, node: Part, g: Part) -> None:
        """Add what a node contributes, given the gradient `g` in it."""
        if node == self.parameter:
            self.summands.append(g)
        elif self.parameter not in free_symbols(node):
            return
        elif isinstance(node, f.Indicator | f.Floor | f.Ceiling):
            self.doubts += _jumps(node, self.parameter)
        elif isinstance(node, lang.Sum) and isinstance(node.args[0], lang.Terms):
            self._pull_terms(node.args[0], g)
        elif (plainer := self._rewritten(node)) is not None:
            self.pull(plainer, g)
        else:
            self._note_kink(node, g)
            if isinstance(node.args[0], lang.Terms):
                raise InputError(
                    "grad cannot pass through prod, min or max over a range. Apply it to a vector instead."
                )
            rule = GRADIENTS[type(node)]
            for operand, pulled in zip(node.args, rule(g, node, *node.args), strict=False):
                was_broadcast = isinstance(node, f.Binary) and shape_of(node).dims and not shape_of(operand).dims
                self.pull(operand, f.total(pulled) if was_broadcast else pulled)

    def _rewritten(self, node: Part) -> Part | None:
        """Return an equal term that is differentiated in place of this one, if there is any."""
        if isinstance(node, ar.MatrixPower) and node.args[1].is_Integer and node.args[1] > 0:
            return reduce(f.MatMul, [node.args[0]] * node.args[1])
        if isinstance(node, f.Power) and isinstance(node.args[0], de.Length | de.FrobeniusNorm) and node.args[1] == 2:
            return f.expansion(node.args[0]).args[0]
        if isinstance(node, de.Relu) and _kink(node)[0] in self.shared:  # Its slope at 0 is then that of (u + |u|) / 2.
            return f.expansion(node)
        return f.expansion(node) if isinstance(node, f.Derived) and type(node) not in GRADIENTS else None

    def _pull_terms(self, terms: lang.Terms, g: Part) -> None:
        (index,), count, body = terms.args
        if index in free_symbols(g):  # We are inside a copy of this sum, whose index it must not capture.
            fresh = index.renamed()
            index, body = fresh, body.xreplace({index: fresh})
        inner = _ReversePass(self.parameter, self.shared)
        inner.pull(body, g)
        self.summands += (lang.Sum(lang.Terms(sympy.Tuple(index), count, part)) for part in inner.summands)
        if inner.doubt_count() != 0:
            self.doubts.append(lang.Sum(lang.Terms(sympy.Tuple(index), count, inner.doubt_count())))

    def _note_kink(self, node: Part, g: Part) -> None:
        key: Part
        if isinstance(node, de.Relu):
            key, u, weight = node, node.args[0], g
        elif isinstance(node, f.Magnitude | f.Larger | f.Smaller):
            u, factor = _kink(node)
            key, weight = u, f.Times(factor, g)
        elif isinstance(node, de.Length | de.FrobeniusNorm):
            key, u, weight = (node, "length"), node, g
        elif isinstance(node, lang.Minimum) and not isinstance(node.args[0], lang.Terms):
            key, u, weight = (node, "tie"), f.indicator(f.total(f.indicator(node >= node.args[0])) <= 1), f.Negative(g)
        else:
            return
        self.weights[key] = u, f.Plus(self.weights[key][1], weight) if key in self.weights else weight


def _kink(node: Part) -> tuple[Part, Part]:
    """Return u and c such that an abs, a relu, or a max or min of two terms, is c·|u| plus a linear part."""
    factor = ONE if isinstance(node, f.Magnitude) else -HALF if isinstance(node, f.Smaller) else HALF
    sides = [side for side in node.args if side != 0] or [ZERO]
    u = f.Minus(*sides) if sides[1:] else sides[0]
    while True:
        if isinstance(u, de.Let | de.Call):
            u = f.expansion(u)
        elif isinstance(u, f.Negative):
            u = u.args[0]
        elif isinstance(u, f.Times) and u.args[0].is_Rational and u.args[0] != 0:
            factor, u = factor * abs(u.args[0]), u.args[1]
        else:
            return f.Minus(*sorted(u.args, key=str)) if isinstance(u, f.Minus) else u, factor


def _kinks_in(body: Part) -> set[Part]:
    """Return each abs, relu, and max or min of two terms, also in the functions that the body calls."""
    if isinstance(body, de.Let | de.Call):
        return _kinks_in(f.expansion(body))
    own = {body} if isinstance(body, f.Magnitude | f.Larger | f.Smaller | de.Relu) else set()
    return own.union(*map(_kinks_in, body.args))


def _jumps(node: Part, parameter: Part) -> Iterator[Part]:
    """Yield terms that count the places in a node where it may jump as the parameter moves."""
    if parameter not in free_symbols(node):
        return
    if isinstance(node, f.Derived):
        yield from _jumps(f.expansion(node), parameter)
    elif isinstance(node, lang.Ranged):
        yield from (lang.Sum(lang.Terms(*node.args[:2], count)) for count in _jumps(node.args[2], parameter))
    elif isinstance(node, lang.Binder):
        raise InputError("grad cannot pass through a program, an expectation or an iteration.")
    else:
        if isinstance(node, f.Comparison):
            yield f.total(f.indicator(f.Equal(*node.args)))
        elif isinstance(node, f.Floor | f.Ceiling | f.Remainder):
            ratio = f.Quotient(*node.args) if isinstance(node, f.Remainder) else node.args[0]
            yield f.total(f.indicator(f.equal(f.Floor(ratio), ratio)))
        for part in node.args:
            yield from _jumps(part, parameter)


def _power(g: Part, node: Part, base: Part, exponent: Part) -> tuple[Part, Part]:
    is_zero = int(exponent == 0) if exponent.is_Rational else f.indicator(f.equal(exponent, 0))
    lower = exponent - 1 + is_zero  # The slope of v^0 is 0 also at v = 0, where v^-1 has no value.
    return f.Times(g, f.Times(exponent, f.Power(base, lower))), g * node * f.log(base)


def _matrix_product(g: Part, _: Part, left: Part, right: Part) -> tuple[Part, Part]:
    return {
        ("vector", "vector"): lambda: (g * right, g * left),
        ("matrix", "vector"): lambda: (ar.Outer(g, right), g @ left),
        ("vector", "matrix"): lambda: (right @ g, ar.Outer(left, g)),
        ("matrix", "matrix"): lambda: (g @ ar.Transpose(right), ar.Transpose(left) @ g),
    }[shape_of(left).kind, shape_of(right).kind]()  # type: ignore[no-untyped-call]


def _item(g: Part, _: Part, whole: Part, index: Part) -> tuple[Part]:
    unit = ar.Item(ar.Eye(shape_of(whole).dims[0]), index)
    return (ar.Outer(unit, g) if shape_of(whole).kind == "matrix" else g * unit,)


def _least(g: Part, node: Part, x: Part) -> tuple[Part]:
    attained = f.indicator(x <= node)
    return (g * attained / f.total(attained),)


def _length(g: Part, node: Part, x: Part) -> tuple[Part]:
    return (g * x / (node + f.indicator(node <= 0)),)


def _chosen(g: Part, first_wins: f.Formula, second_wins: f.Formula) -> tuple[Part, Part]:
    share = (1 + f.indicator(first_wins) - f.indicator(second_wins)) / 2
    return g * share, g * (1 - share)


# Each rule takes the gradient in a node, the node and its operands, and gives the gradient in each operand.
_RULES: dict[type, Any] = {
    f.Plus: lambda g, *_: (g, g),
    f.Minus: lambda g, *_: (g, f.Negative(g)),
    f.Negative: lambda g, *_: (f.Negative(g),),
    f.Times: lambda g, _, a, b: (f.Times(g, b), f.Times(g, a)),
    f.Quotient: lambda g, node, _, b: (f.Quotient(g, b), -(g * node) / b),
    f.Power: _power,
    f.Root: lambda g, node, _: (g / (2 * node),),
    f.Magnitude: lambda g, _, x: (g * de.Sign(x),),
    f.Exponential: lambda g, node, _: (g * node,),
    f.Logarithm: lambda g, _, x: (g / x,),
    f.Sine: lambda g, _, x: (g * f.cos(x),),
    f.Cosine: lambda g, _, x: (-(g * f.sin(x)),),
    f.Smaller: lambda g, _, a, b: _chosen(g, f.Below(a, b), f.Below(b, a)),
    f.Larger: lambda g, _, a, b: _chosen(g, f.Above(a, b), f.Above(b, a)),
    f.MatMul: _matrix_product,
    lang.Sum: lambda g, _, x: (g + 0 * x,),
    lang.Minimum: _least,
    ar.Tanh: lambda g, node, _: (g * (1 - node**2),),
    ar.Item: _item,
    ar.Transpose: lambda g, *_: (ar.Transpose(g),),
    ar.Diagonal: lambda g, *_: (ar.Diagonal(g),),
    ar.Roll: lambda g, _, x, shift: (ar.Roll(g, f.Negative(shift)),),
    ar.Outer: lambda g, _, a, b: (g @ b, a @ g),
    ar.Determinant: lambda g, _, x: (g * de.Cofactors(x),),
    ar.Derivative: lambda g, *_: (g,),
    lang.Product: lambda g, node, x: (g * node / x,),
    ar.Inverse: lambda g, node, _: (-(ar.Transpose(node) @ g @ ar.Transpose(node)),),
    de.Relu: lambda g, _, x: (g * f.indicator(x > 0),),
    de.Sigmoid: lambda g, node, x: (g * node * de.Sigmoid(-x),),
    de.LogSumExp: lambda g, _, x: (g * de.Softmax(x),),
    de.Softmax: lambda g, node, _: (node * (g - g @ node),),
    de.Length: _length,
    de.FrobeniusNorm: _length,
}
GRADIENTS = f.Reading[Callable[..., tuple[Part, ...]]]("grad", _RULES)
