"""Statements as plain text, with the brackets that their trees need and no others."""

from typing import Any

import sympy

from ibverify.theory import formula as f

_ATOM = 9

# Node type: (precedence, sign between the operands).
_INFIX: dict[type, tuple[int, str]] = {
    f.Implies: (0, " => "),
    f.AnyOf: (1, " or "),
    f.AllOf: (2, " and "),
    f.AtMost: (4, " <= "),
    f.Below: (4, " < "),
    f.AtLeast: (4, " >= "),
    f.Above: (4, " > "),
    f.Equal: (4, " = "),
    f.Plus: (5, " + "),
    f.Minus: (5, " - "),
    f.Times: (6, " * "),
    f.Quotient: (6, " / "),
    f.Power: (8, "^"),
}
_PREFIX: dict[type, tuple[int, str]] = {f.Not: (3, "not "), f.Negative: (7, "-")}
_AROUND: dict[type, str] = {
    f.Magnitude: "|{}|",
    f.Root: "sqrt({})",
    f.Total: "sum({})",
    f.Least: "min({})",
    f.Indicator: "[{}]",
}


def as_text(node: f.Term | f.Formula) -> str:
    return _written(node)[1]


def _operand(node: Any, needs: int) -> str:
    precedence, text = _written(node)
    return text if precedence >= needs else f"({text})"


def _written(node: Any) -> tuple[int, str]:
    kind = type(node)
    if isinstance(node, f.Named):
        return _ATOM, node.name
    if isinstance(node, sympy.Rational):
        return (_ATOM if node.q == 1 and node.p >= 0 else _INFIX[f.Plus][0]), str(node)
    if kind in _AROUND:
        return _ATOM, _AROUND[kind].format(as_text(node.args[0]))
    if kind in _PREFIX:
        precedence, sign = _PREFIX[kind]
        return precedence, sign + _operand(node.args[0], _ATOM)
    precedence, sign = _INFIX[kind]
    first, *others = node.args
    # Sums and products group to the left. Readers disagree on how powers and implications group.
    left = _operand(first, precedence + (kind in (f.Power, f.Implies)))
    return precedence, sign.join([left, *(_operand(other, precedence + 1) for other in others)])
