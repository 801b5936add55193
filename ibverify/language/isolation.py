"""Hypotheses such as r2 / r1 = 1.11, read as definitions. A random number would never meet one."""

from collections.abc import Callable, Collection, Iterable
from typing import TypeAlias

import sympy

from ibverify.language import formula as f
from ibverify.language.formula import Expr, Node

Inverse: TypeAlias = Callable[[Expr, Expr], Expr]

# From `node = result`, and the node's other operand, to what its left or its right operand must be.
_INVERSES: dict[type, tuple[Inverse, Inverse | None]] = {
    f.Plus: (f.Minus, f.Minus),
    f.Minus: (f.Plus, lambda result, other: f.Minus(other, result)),
    f.Times: (f.Quotient, f.Quotient),
    f.Quotient: (f.Times, lambda result, other: f.Quotient(other, result)),
    f.Power: (lambda result, other: f.Power(result, f.Quotient(f.term(1), other)), None),
}


def definitions(hypotheses: Iterable[f.Formula], free: Iterable[str], known: Collection[str]) -> dict[str, Expr]:
    """Solve each equation among the `known` names for the first of the `free` ones that occurs once in it."""
    found: dict[str, Expr] = {}
    equations = [part for part in hypotheses if isinstance(part, f.Equal)]
    for equation in sorted(equations, key=lambda part: len(part.atoms(f.Named))):
        names = [node.name for node in sympy.preorder_traversal(equation) if isinstance(node, f.Named)]
        for name in free if all(name in known for name in names) else ():
            if names.count(name) == 1 and name not in found:
                side, other = equation.args if _mentions(equation.args[0], name) else equation.args[::-1]
                term = _isolated(side, other, name)
                if term is not None:
                    found[name] = term
                    break
    return found


def _mentions(node: Node, name: str) -> bool:
    return any(symbol.name == name for symbol in node.atoms(f.Named))


def _isolated(node: Expr, result: Expr, name: str) -> Expr | None:
    """Return what the name must be for `node` to equal `result`, or None if an operator cannot be undone."""
    if isinstance(node, f.Named):
        return result
    if type(node) not in _INVERSES:
        return None
    place = int(_mentions(node.args[1], name))
    invert = _INVERSES[type(node)][place]
    return _isolated(node.args[place], invert(result, node.args[1 - place]), name) if invert else None
