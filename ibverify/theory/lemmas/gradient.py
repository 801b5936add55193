"""Gradients as terms of the language, by reverse differentiation, so that every reading has them without further code.

At a kink, such as that of relu or of a norm at 0, the gradient is taken as the subgradient of least length.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

from ibverify.errors import InputError
from ibverify.theory import formula as f
from ibverify.theory import language as lang
from ibverify.theory.formula import NUMBER, Part
from ibverify.theory.lemmas import arrays as ar
from ibverify.theory.lemmas import derived as de
from ibverify.theory.lemmas.derived import ONE, ZERO
from ibverify.theory.lemmas.shapes import shape_of
from ibverify.theory.lemmas.variables import free_symbols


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
        parts = [*_pulled_back(body, ONE, parameter)] or [f.Times(ZERO, parameter)]
        return reduce(f.Plus, parts).xreplace({parameter: point})

    @property
    def shown(self) -> tuple[Part, ...]:
        return self.args[0][0], self.args[2]


def _pulled_back(node: Part, g: Part, parameter: Part) -> Iterator[Part]:
    """Yield the summands of the gradient in `parameter`, given the gradient `g` in `node`."""
    if node == parameter:
        yield g
    elif parameter not in free_symbols(node) or isinstance(node, f.Indicator | f.Floor | f.Ceiling):
        return
    elif isinstance(node, lang.Sum) and isinstance(terms := node.args[0], lang.Terms):
        yield from (lang.Sum(lang.Terms(*terms.args[:2], it)) for it in _pulled_back(terms.args[2], g, parameter))
    elif isinstance(node, ar.MatrixPower) and node.args[1].is_Integer and node.args[1] > 0:
        yield from _pulled_back(reduce(f.MatMul, [node.args[0]] * node.args[1]), g, parameter)
    elif isinstance(node, f.Derived) and type(node) not in GRADIENTS:
        yield from _pulled_back(f.expansion(node), g, parameter)
    else:
        has_range = isinstance(node.args[0], lang.Terms)
        for operand, pull in zip(
            node.args, GRADIENTS[lang.Terms if has_range else type(node)](g, node, *node.args), strict=False
        ):
            was_broadcast = isinstance(node, f.Binary) and shape_of(node).dims and not shape_of(operand).dims
            yield from _pulled_back(operand, f.total(pull) if was_broadcast else pull, parameter)


def _power(g: Part, node: Part, base: Part, exponent: Part) -> tuple[Part, Part]:
    lower = exponent - 1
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
    ar.Determinant: lambda g, node, x: (g * node * ar.Transpose(ar.Inverse(x)),),
    ar.Inverse: lambda g, node, _: (-(ar.Transpose(node) @ g @ ar.Transpose(node)),),
    de.Relu: lambda g, _, x: (g * f.indicator(x > 0),),
    de.Sigmoid: lambda g, node, x: (g * node * de.Sigmoid(-x),),
    de.LogSumExp: lambda g, _, x: (g * de.Softmax(x),),
    de.Softmax: lambda g, node, _: (node * (g - g @ node),),
    de.Length: _length,
    de.FrobeniusNorm: _length,
}
GRADIENTS = f.Reading[Callable[..., tuple[Part, ...]]]("grad", _RULES)
