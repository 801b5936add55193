"""What a proof's own steps say of the infima in its meanings.

Evaluation bounds an infimum from above only, so a meaning that is too large would go unnoticed. But an accepted proof
often shows an equation for it, such as robustness · norm = 1, whose other terms can be evaluated.
"""

from collections.abc import Mapping

import sympy

from ibverify.language import formula as f
from ibverify.language.binders import Apply, Binder, Infimum, free_symbols, substitute
from ibverify.language.formula import Formula, Node
from ibverify.language.interval import Interval
from ibverify.proofs.concrete import World
from ibverify.proofs.example import has_infimum
from ibverify.proofs.goal import OPENED
from ibverify.proofs.proof import Proof, Step, Use
from ibverify.proofs.reading import statement_of


def equations_of(proof: Proof) -> list[Formula]:
    """Return the equations about infima that the proof shows or cites, under no premise or quantifier."""
    steps = [*proof.steps, Step(statement_of(proof), proof.closing)]
    steps = [step for step in steps if not isinstance(step.statement, OPENED)]
    uses = (reason for step in steps for reason in step.reasons if isinstance(reason, Use))
    shown = [*(step.statement for step in steps), *(substitute(statement_of(use.proof), use.values) for use in uses)]
    parts = (part for statement in shown for part in f.conjuncts(statement))
    return [part for part in parts if isinstance(part, f.Equal) and has_infimum(part)]


def closed_infima(node: Node) -> set[Node]:
    """Return the largest infima in a formula, or definitions with one, that mention none of its bound symbols."""
    free = free_symbols(node)

    def search(part: Node) -> set[Node]:
        if isinstance(part, Apply | Infimum) and free_symbols(part) <= free:
            return {part} if has_infimum(part) else set()
        return set().union(*map(search, part.args))

    return search(node)


def known_parts(node: Node, world: World) -> dict[Node, Interval]:
    """Return the value of each largest term in the node that has no infimum and can be evaluated."""
    if isinstance(node, f.Term) and world.covers(node) and not has_infimum(node):
        value = world.number(node)
        return {node: value} if value else {}
    if isinstance(node, Binder | Apply):
        return {}
    return {term: value for part in node.args for term, value in known_parts(part, world).items()}


def as_facts(values: Mapping[Node, Interval]) -> list[Formula]:
    """State that each term lies in its interval."""
    return [within(term, value) for term, value in values.items()]


def within(term: Node, interval: Interval) -> Formula:
    """State that the term lies in the interval."""
    low, high = (sympy.Rational(int(end.p), int(end.q)) for end in (interval.low, interval.high))
    return f.AtLeast(term, low) & f.AtMost(term, high)
