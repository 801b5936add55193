"""How large a typed expression may be. Each limit keeps a short text from costing much time or memory."""

import sys
from functools import lru_cache

import sympy

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.nodes import Node
from ibverify.language.scalars import constant_value, is_constant

DEEPEST = 40
LARGEST_POWER = 100
MOST_DIGITS = 40
MOST_TURNS = 100_000
MOST_NODES = 5000
MOST_LEVELS = 500
TOO_DEEP = f"Written out, an expression may be {MOST_LEVELS} operators deep. For many steps, use an iteration."

_RECURSION_LIMIT = 8000


def allow_deep_terms() -> None:
    """Raise Python's limit on recursion, which a walk through a term a few hundred operators deep would exceed."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))


def require_within_limits(node: Node) -> None:
    """Refuse a term that is too large, or that is a constant without a value. Its operands have passed already."""
    if _node_count(node) > MOST_NODES:
        raise InputError(f"Written out, an expression may have {MOST_NODES} operators. Simplify it.")
    if _level_count(node) > MOST_LEVELS:
        raise InputError(TOO_DEEP)
    if _level_count(node) > 2 * DEEPEST:
        allow_deep_terms()
    if isinstance(node, lang.Reduction) and _turns(node) > MOST_TURNS:
        raise InputError(f"Ranges within ranges may have {MOST_TURNS:,} terms in all.")
    if isinstance(node, f.Power | f.MatrixPower) and _degree(node) > LARGEST_POWER:
        raise InputError(f"A power may be {LARGEST_POWER} at most, counting powers of powers.")
    if is_constant(node) and constant_value(node) is None:
        raise InputError("This is undefined, or too large to compute.")


def _degree(node: Node) -> float:
    """Return the greatest product of nested constant exponents. A measured exponent is limited when it is evaluated."""
    if isinstance(node, f.Power | f.MatrixPower) and is_constant(node.args[1]):
        exponent = constant_value(node.args[1])
        return max(_degree(node.args[0]) * (abs(exponent).floats()[1] if exponent else 0.0), 1.0)
    return max(map(_degree, node.args), default=1.0)


@lru_cache(maxsize=1 << 14)
def _turns(node: Node) -> int:
    """Count the turns of the most deeply nested loops, as far as their lengths are written as numbers."""
    count = node.args[1] if isinstance(node, lang.Terms) else f.ONE
    if isinstance(count, f.Factorial) and count.args[0].is_Integer:
        count = sympy.factorial(*count.args)
    return max(map(_turns, node.args), default=1) * (max(int(count), 1) if count.is_Integer else 1)


@lru_cache(maxsize=1 << 14)
def _node_count(node: Node) -> int:
    """Count the operators of a term as if every name and call in it were written out."""
    own = 1 + sum(map(_node_count, node.args))
    return max(own, _node_count(f.expansion(node))) if isinstance(node, f.Call) and own <= MOST_NODES else own


@lru_cache(maxsize=1 << 14)
def _level_count(node: Node) -> int:
    """Count the operators on the longest path through a term, with every name and call in it written out."""
    levels = 1 + max(map(_level_count, node.args), default=0)
    return levels + max(map(_level_count, node.args[2:]), default=0) if isinstance(node, f.Call) else levels
