"""What a proof's own steps say of the infima in its meanings.

Evaluation bounds an infimum from above only, so a meaning that is too large would go unnoticed. But an accepted proof
often shows an equation for it, such as robustness · norm = 1, whose other terms can be evaluated.
"""

from collections.abc import Iterator

import sympy

from ibverify.theory import formula as f
from ibverify.theory.formula import Formula, Part
from ibverify.theory.interval import Interval
from ibverify.theory.language import substitute
from ibverify.theory.logic.concrete import World
from ibverify.theory.logic.example import has_infimum
from ibverify.theory.logic.goal import OPENED
from ibverify.theory.logic.proof import Proof, Step, Use
from ibverify.theory.logic.reading import statement_of


def equations_of(proof: Proof) -> list[Formula]:
    """Return the equations about infima that the proof shows or cites, under no premise or quantifier."""
    steps = [*proof.steps, Step(statement_of(proof), proof.closing)]
    steps = [step for step in steps if not isinstance(step.statement, OPENED)]
    uses = (reason for step in steps for reason in step.reasons if isinstance(reason, Use))
    shown = [*(step.statement for step in steps), *(substitute(statement_of(use.proof), use.values) for use in uses)]
    parts = (part for statement in shown for part in f.conjuncts(statement))
    return [part for part in parts if isinstance(part, f.Equal) and has_infimum(part)]


def known_parts(node: Part, world: World) -> Iterator[Formula]:
    """State the value of each largest term in the node that has no infimum and can be evaluated."""
    if isinstance(node, f.Term) and not has_infimum(node):
        if world.covers(node) and (value := world.number(node)):
            yield within(node, value)
    elif isinstance(node, f.Unary | f.Binary | f.Comparison):
        for part in node.args:
            yield from known_parts(part, world)


def within(term: Part, interval: Interval) -> Formula:
    """State that the term lies in the interval."""
    low, high = (sympy.Rational(int(end.p), int(end.q)) for end in (interval.low, interval.high))
    return f.AtLeast(term, low) & f.AtMost(term, high)
