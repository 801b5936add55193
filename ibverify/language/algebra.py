"""Arithmetic terms as ordinary sympy expressions and back, for deriving formulas and for plotting them."""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

import sympy

from ibverify.errors import InputError
from ibverify.language.nodes import Expr
from ibverify.language.operators.arithmetic import Minus, Negative, Plus, Power, Quantity, Term, Times
from ibverify.language.operators.base import Operator, meaningless


def as_sympy(node: Expr) -> Any:
    """Return the ordinary sympy form of an arithmetic term, which forgets where the term is undefined."""
    if isinstance(node, Quantity):
        return sympy.Symbol(node.name, real=True)
    if isinstance(node, sympy.Rational):
        return node
    if not (isinstance(node, Operator) and node.in_sympy):
        raise meaningless(type(node), "sympy's algebra")
    return node.in_sympy(*map(as_sympy, node.args))


def from_sympy(expression: Any, quantities: Iterable[Quantity] | Mapping[Any, Expr]) -> Term:
    """Return a sympy expression, with sums, products and powers only, as a term in these quantities.

    They may also be given as the term for each of its symbols.
    """
    by_symbol = quantities if isinstance(quantities, Mapping) else {as_sympy(it): it for it in quantities}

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


def as_function(node: Expr, *arguments: Quantity) -> Callable[..., Any]:
    """Return an arithmetic term as a Python function of numbers or arrays, for plots and predictions."""
    return sympy.lambdify([as_sympy(argument) for argument in arguments], as_sympy(node))  # type: ignore[no-any-return]
