"""The `let` clauses behind a lemma's statement, as equations that can be printed beside it."""

from collections.abc import Iterator

import sympy

from ibverify.language import formula as f
from ibverify.language.claim import Claim
from ibverify.language.formula import Formula, Gradient, Node
from ibverify.language.notation import as_text


def definitions_of(claim: Claim) -> list[Formula]:
    """Return an equation for each value, function and iteration that a claim names, the ones that others use first.

    Only a lemma has any.
    """
    nodes = (node for part in (*claim.given, claim.states) for node in sympy.postorder_traversal(part))
    equations = [equation for node in dict.fromkeys(nodes) for equation in _defined_by(node)]
    return list({as_text(equation): equation for equation in equations}.values())


def _defined_by(node: Node) -> Iterator[Formula]:
    if isinstance(node, f.Call | Gradient):
        symbols, body = node.args[:2]
        yield f.Defines(node if isinstance(node, f.Let) else f.Call(symbols, body, *symbols[1:]), body)
    elif isinstance(node, f.Iteration):
        for symbol, step in zip(node.args[0], node.args[2:], strict=True):
            (index,), offset, value, *starts = step.args
            yield from (f.Defines(f.Item(symbol, f.term(place)), start) for place, start in enumerate(starts))
            yield f.Defines(f.Item(symbol, index + offset if offset else index), value)
