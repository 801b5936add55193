"""The permutations of the variables that leave a statement as it is, which allow "without loss of generality"."""

from collections.abc import Mapping, Sequence
from itertools import permutations

import sympy

from ibverify.language import formula as f
from ibverify.language.formula import Expr, Formula, Node

_PRIME = 2**61 - 1
_MOST_PERMUTED = 4


def symmetries(goal: Formula, facts: Sequence[Formula], variables: Sequence[Expr]) -> list[dict[Expr, Expr]]:
    """Return a group of permutations under which the goal and the set of facts stay the same, up to the ring laws.

    Of more than four variables only the rotations are tried, so that a proof has at most 24 instances.
    """

    def prints(order: Sequence[Expr]) -> tuple[int, set[int]]:
        values: dict[Node, int] = {variable: pow(7, 1000 + place**7, _PRIME) for place, variable in enumerate(order)}
        return _fingerprint(goal, values), {_fingerprint(fact, values) for fact in facts}

    orders = [(*variables[place:], *variables[:place]) for place in range(len(variables))]
    orders = orders if len(variables) > _MOST_PERMUTED else list(permutations(variables))
    own = prints(variables)
    return [dict(zip(variables, order, strict=True)) for order in orders if prints(order) == own]


def assumed_order(group: Sequence[Mapping[Expr, Expr]], variables: Sequence[Expr]) -> list[Formula]:
    """Return comparisons that every point meets after some permutation of the group.

    The last variable can be made the least of its orbit. The permutations that fix it then do so for the one before.
    """
    above: dict[Expr, Expr] = {}
    for variable in reversed(variables):
        above |= {each[variable]: variable for each in group if each[variable] != variable}
        group = [each for each in group if each[variable] == variable]
    return [f.AtLeast(variable, above[variable]) for variable in variables if variable in above]


def _fingerprint(node: Node, values: Mapping[Node, int]) -> int:
    """Evaluate a node modulo a prime, with an arbitrary function for each operator that is no polynomial."""
    if isinstance(node, sympy.Rational):
        return int(node.p * pow(node.q, _PRIME - 2, _PRIME) % _PRIME)
    if not node.args:
        return values.get(node, hash(node))
    parts = [_fingerprint(part, values) for part in node.args]
    if isinstance(node, f.Plus | f.Minus):
        return (parts[0] + parts[1] if isinstance(node, f.Plus) else parts[0] - parts[1]) % _PRIME
    if isinstance(node, f.Times | f.Negative):
        return parts[0] * (parts[1] if isinstance(node, f.Times) else -1) % _PRIME
    if isinstance(node, f.Quotient):
        return parts[0] * pow(parts[1], _PRIME - 2, _PRIME) % _PRIME
    if isinstance(node, f.Power) and node.args[1].is_Integer and node.args[1] >= 0:
        return pow(parts[0], parts[1], _PRIME)
    return hash((type(node), *parts)) % _PRIME
