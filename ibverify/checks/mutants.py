"""Wrong versions of a statement, derived mechanically, and a check for those that are not wrong."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any

import sympy

from ibverify.errors import InputError
from ibverify.language import formula as f
from ibverify.language.binders import Reduction
from ibverify.language.claim import Claim, Expectation, Kind
from ibverify.language.formula import Formula, Node, Quantity
from ibverify.language.lemmas import mutants
from ibverify.language.notation import as_text
from ibverify.language.variables import is_lemma
from ibverify.proofs.arithmetic import NormalForms, Scope, follows
from ibverify.proofs.definedness import obligations
from ibverify.proofs.powers import power_laws

TIGHTENING = Fraction(1, 20)
_MOVED, _TIGHTENED = "move a side by 5%", "tighten by 5%"

_FLIPPED: dict[type, type] = {f.AtMost: f.AtLeast, f.AtLeast: f.AtMost, f.Below: f.Above, f.Above: f.Below}
_FLIPPED |= {f.Precedes: f.Succeeds, f.Succeeds: f.Precedes}


@dataclass(frozen=True)
class Mutant:
    """A wrong version of a claim. It states the one part that was changed, or all parts if a hypothesis was dropped."""

    original: Claim
    claim: Claim
    change: str
    dropped: Formula | None = None


def mutants_of(claim: Claim, alike: Callable[[Quantity, Quantity], bool]) -> list[Mutant]:
    """Return the wrong versions of a claim.

    `alike` says whether two quantities are arrays of one shape, so that swapping them has a meaning.

    A change to a false claim might repair it, so an erratum is only made to say more. A trend or an existence claim
    may hold with room to spare, so each of its parts is only turned into its opposite.
    """
    parts = f.conjuncts(claim.states)
    if claim.kind in (Kind.TREND, Kind.EXISTENCE):
        edits = [_opposite(part) for part in parts] if claim.expected is not Expectation.FAILS else []
        return [Mutant(claim, replace(claim, states=statement), change) for change, statement in edits]
    if claim.expected is Expectation.FAILS:
        edits = [edit for edit in _edits(claim.states, concluded=True) if edit[0] in (_MOVED, _TIGHTENED)]
    else:
        edits = [edit for part in parts for edit in (*_edits(part, concluded=True), *_swaps(part, alike))]
    changed = {statement: change for change, statement in edits if statement not in parts}
    found = [Mutant(claim, replace(claim, states=statement), change) for statement, change in changed.items()]
    for hypothesis in claim.given:
        rest = tuple(other for other in claim.given if other != hypothesis)
        found.append(Mutant(claim, replace(claim, given=rest), f"drop {as_text(hypothesis)}", hypothesis))
    return [each for each in found if not is_lemma(claim) or mutants.is_meaningful(each.claim, each.change)]


def _opposite(part: Formula) -> tuple[str, Formula]:
    """Return a statement that fails wherever this one holds, and the name of the change."""
    if type(part) in f.OPPOSITE:
        return "flip a relation", f.OPPOSITE[type(part)](*part.args)
    if isinstance(part, f.Equal):
        left, right = part.args
        return "move a side", f.Equal(left, f.Plus(right, f.term(TIGHTENING) * (1 + f.Magnitude(right))))
    return "negate", ~part


def _edits(node: Node, *, concluded: bool, exponent: bool = False) -> Iterator[tuple[str, Any]]:
    """Yield each single change to the node, with its name.

    `concluded` is false in a premise or an indicator, where a tighter bound claims no more.
    """
    if isinstance(node, sympy.Rational):
        yield f"{'exponent' if exponent else 'constant'} {node} to {node + 1}", node + 1
    if type(node) in _FLIPPED:
        yield "flip a relation", _FLIPPED[type(node)](*node.args)
    if isinstance(node, f.Comparison) and concluded:
        small, large = node.args[::-1] if isinstance(node, f.AtLeast | f.Above) else node.args
        if 0 not in node.args:
            sides = f.Plus(small, f.term(TIGHTENING) * f.Magnitude(small)), large
            change = _MOVED if isinstance(node, f.Equal) else _TIGHTENED
            yield change, type(node)(*(sides[::-1] if isinstance(node, f.AtLeast | f.Above) else sides))
    for place, part in enumerate(node.args):
        premise = isinstance(node, f.Indicator | f.Not) or (isinstance(node, f.Implies) and place == 0)
        raised = exponent or (isinstance(node, f.Power) and place == 1)
        edits = _edits(part, concluded=concluded and not premise, exponent=raised)
        for change, edited in edits if mutants.may_edit(node, place) else ():
            with suppress(InputError):  # The shapes may no longer fit, as in A >> 1.
                yield change, type(node)(*node.args[:place], edited, *node.args[place + 1 :])


def _swaps(part: Formula, alike: Callable[[Quantity, Quantity], bool]) -> Iterator[tuple[str, Formula]]:
    """Yield the statement with each quantity and the next one to appear exchanged."""
    order = dict.fromkeys(node for node in sympy.preorder_traversal(part) if isinstance(node, Quantity))
    for first, second in pairwise(order):
        if alike(first, second):
            yield f"swap {first.name} and {second.name}", part.xreplace({first: second, second: first})


def is_weaker(mutant: Mutant) -> bool:
    """Return whether z3 shows that the mutant, wherever it is defined, follows from the original and its setting.

    Each array stands for one arbitrary entry of it, and each sum or minimum of entries for an unknown.
    """
    forms, unknowns = NormalForms(), dict[Node, Quantity]()

    def scalar(node: Node) -> Any:
        if isinstance(node, f.Precedes):
            return scalar(f.expansion(node))
        if isinstance(node, Reduction) or mutants.is_opaque(node):
            key = forms.of(node) if not is_lemma(mutant.original) else node
            unknown = unknowns.setdefault(key, Quantity(f"reduction{len(unknowns)}", ""))
            return f.Magnitude(unknown) if isinstance(node, f.Norm) else unknown
        return type(node)(*map(scalar, node.args)) if node.args else node

    stated = scalar(mutant.claim.states)
    facts = [*map(scalar, mutant.claim.hypotheses), *obligations(stated)]
    if mutant.dropped is not None:
        return follows(scalar(mutant.dropped), facts, Scope())
    facts.append(scalar(mutant.original.states))
    return follows(stated, facts + power_laws([stated, *facts]), Scope())
