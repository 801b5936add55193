"""A lemma written out over single numbers, for the provers to prove or for z3 to refute."""

from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ibverify.errors import InputError
from ibverify.language import formula as f
from ibverify.language.binders import ProofError
from ibverify.language.claim import Claim
from ibverify.language.formula import Formula
from ibverify.language.interpreter import NoValueError, TooLargeError
from ibverify.language.interval import UndefinedError
from ibverify.language.variables import TypedLemma, variables_of
from ibverify.proofs.arithmetic import is_polynomial, patience, solve
from ibverify.proofs.definedness import obligations
from ibverify.proofs.proof import Lemma, Proof
from ibverify.proofs.provers.driver import accepted, prove
from ibverify.verify.lemmas.instances import Instance, Sizes
from ibverify.verify.lemmas.written_out import WrittenOut

_MOST_FOR_Z3 = 5  # With more unknowns than this, z3 seldom ends on a statement that is not linear or an identity.
_MOST_LINEAR = 70
_FAILURES = (InputError, NoValueError, TooLargeError, UndefinedError, ProofError)


@dataclass(frozen=True)
class Lead:
    """An instance that z3 suggests. If it `is_certain`, the lemma fails there, or so near that rounding may hide it."""

    instance: Instance
    is_certain: bool


def proof_at(claim: Claim, sizes: Sizes) -> Proof | None:
    """Return an accepted proof at these sizes, if one is found. A count that is not among them may be any.

    A proof at given sizes changes no verdict, so it gets little effort.
    """
    with suppress(*_FAILURES), patience(2 if sizes else 30):
        written = WrittenOut(claim, sizes)
        if sizes and len(written.numbers) > _MOST_FOR_Z3 - 1:
            return None
        goals = [part for goal in (*written.goals, *dict.fromkeys(written.needs)) for part in f.conjuncts(goal)]
        lemma = Lemma(claim.id, f.all_of(*goals) if goals[1:] else goals[0], tuple(written.facts))
        if not sizes:
            return prove(lemma)
        if all(solve([~goal, *written.facts]).is_possible is False for goal in goals):
            return accepted(Proof(lemma))
    return None


def leads_at(claim: Claim, sizes: Sizes, rng: np.random.Generator) -> list[Lead]:
    """Return what z3 finds at these sizes: instances that violate the lemma, and one on which it has no value.

    A count that is not among the `sizes` may be any whole number from 1.
    """
    leads = []
    with suppress(*_FAILURES), patience(2 if sizes else 10):
        written = WrittenOut(claim, sizes, _MOST_LINEAR)
        if len(written.numbers) > (_MOST_FOR_Z3 - 1 if sizes else 12) and not written.is_linear:
            return []
        facts = [*written.facts, *(need for fact in written.facts for need in obligations(fact))]
        facts += _drawn_at_random(claim, written, rng)
        for goal in (part for whole in written.goals for part in f.conjuncts(whole)):
            needs = [*obligations(goal)]
            questions = [[~goal, *needs, *written.needs], *([[~f.all_of(*needs)]] if needs else [])]
            for question in questions if _is_tractable(goal, written) else ():
                answer = solve([*question, *facts], written.entries())
                if answer.is_possible:
                    is_exact = all(map(is_polynomial, (*question, *facts)))
                    is_violation = question is questions[0] or bool(answer.polynomials and not written.needs)
                    leads.append(Lead(written.instance(answer), is_exact and is_violation))
    return leads


def _drawn_at_random(claim: Claim, written: WrittenOut, rng: np.random.Generator) -> list[Formula]:
    """State random values for the variables "for almost all", and for those that are chosen before them."""
    first = claim.chosen_first if isinstance(claim, TypedLemma) else frozenset()
    drawn = [it for it in variables_of(claim) if it.type != "count" and (it.generic or it.name in first)]
    unknowns = {
        unknown for symbol in drawn for entry in written.values[symbol].flat for unknown in entry.atoms(f.Named)
    }
    prime = 1_000_003
    return [
        f.equal(number, Fraction(round(prime * rng.standard_normal()), prime))
        for number in written.numbers
        if number in unknowns
    ]


def _is_tractable(goal: Formula, written: WrittenOut) -> bool:
    return len(written.numbers) <= _MOST_FOR_Z3 or written.is_linear or _is_easy(goal)


def _is_easy(goal: Formula) -> bool:
    """Return whether a goal is an equation, or has no product of unknowns in it."""
    products = (
        it
        for it in goal.atoms(f.Times, f.Quotient, f.Power)
        if not any(part.is_Rational for part in it.args[isinstance(it, f.Quotient) :]) or isinstance(it, f.Power)
    )
    return isinstance(goal, f.Equal) or not any(True for _ in products)
