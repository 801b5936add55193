"""Questions to z3 about a lemma at fixed sizes, where it is written out over single numbers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
import sympy

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import ProofError
from ibverify.language.claim import Claim
from ibverify.language.entries import Objects, boxed, entrywise
from ibverify.language.formula import Expr, Formula, Node
from ibverify.language.interval import Interval
from ibverify.language.variables import TypedLemma, variables_of
from ibverify.proofs.arithmetic import Answer, is_polynomial, patience, solve
from ibverify.proofs.definedness import obligations
from ibverify.proofs.lowering.definitions import LoweringWithDefinitions
from ibverify.proofs.lowering.lemmas import LONGEST, LoweredLemma, extent
from ibverify.proofs.lowering.terms import Array, Lowering, NotLowerableError
from ibverify.proofs.proof import Proof
from ibverify.proofs.provers.driver import accepted
from ibverify.verify.lemmas.instances import Instance, Sizes, polynomial_of, written_number

_MOST_FOR_Z3 = 5  # With more unknowns than this, z3 seldom ends on a statement that is not linear or an identity.
_MOST_NUMBERS = 12


@dataclass(frozen=True)
class Lead:
    """An instance that z3 suggests. If it `is_certain`, the lemma fails there, or so near that rounding may hide it."""

    instance: Instance
    is_certain: bool


def proved_at(claim: Claim, sizes: Sizes) -> LoweredLemma | None:
    """Return the lemma at these sizes if z3 soon proves it there. That changes no verdict, so no more is tried."""
    with suppress(NotLowerableError, ProofError), patience(2):
        lowered = LoweredLemma(claim, sizes)
        if len(lowered.unknowns) < _MOST_FOR_Z3 and lowered.is_scalar:
            is_true = all(solve([~goal, *lowered.facts]).is_possible is False for goal in lowered.goals)
            return lowered if is_true and accepted(Proof(lowered.lemma)) else None
    return None


def leads_at(claim: Claim, sizes: Sizes, rng: np.random.Generator) -> list[Lead]:
    """Return what z3 finds at these sizes: instances that violate the lemma, and one on which it has no value.

    A count that is not among the `sizes` may be any whole number from 1.
    """
    leads = []
    with suppress(NotLowerableError, ProofError), patience(2 if sizes else 10):
        lowered = LoweredLemma(claim, sizes)
        is_linear = all(extent(part)[1] <= 1 for part in (*lowered.facts, *lowered.goals))
        is_small = len(lowered.unknowns) <= (_MOST_FOR_Z3 - 1 if sizes else _MOST_NUMBERS)
        if not (lowered.is_scalar and (is_small or is_linear)):
            return []
        arrays = {symbol: _entries(lowered.terms, symbol) for symbol in variables_of(claim)}
        wanted = [entry for array in arrays.values() for entry in array.flat]
        facts = [*lowered.facts, *(need for fact in lowered.facts for need in obligations(fact))]
        facts += _drawn_at_random(claim, arrays, rng)
        for goal in lowered.goals:
            is_easy = isinstance(goal, f.Equal) or extent(goal)[1] <= 1
            needs = [*obligations(goal)]
            questions = [[~goal, *needs, *lowered.needs], *([[~f.all_of(*needs)]] if needs else [])]
            for question in questions if is_easy or len(lowered.unknowns) <= _MOST_FOR_Z3 else ():
                answer = solve([*question, *facts], wanted)
                if answer.is_possible:
                    is_exact = all(map(is_polynomial, (*question, *facts)))
                    is_violation = question is questions[0] or bool(answer.polynomials and not lowered.needs)
                    leads.append(Lead(_instance(arrays, answer), is_exact and is_violation))
    return leads


def _entries(terms: Lowering, node: Node) -> Objects:
    """Return the lowered entries of a term whose sizes are known."""
    dims = tuple(map(int, terms.dims(node)))
    entries = [terms.entry(node, *map(f.term, place)) for place in np.ndindex(dims)]
    return boxed(entries if dims else entries[0], dims)


def _drawn_at_random(claim: Claim, arrays: Mapping[Any, Objects], rng: np.random.Generator) -> list[Formula]:
    """State random values for the variables "for almost all", and for those that are chosen before them."""
    first = claim.chosen_first if isinstance(claim, TypedLemma) else frozenset()
    drawn = [array for it, array in arrays.items() if it.type != "count" and (it.generic or it.name in first)]
    unknowns = {unknown for array in drawn for entry in array.flat for unknown in entry.atoms(f.Named)}
    prime = 1_000_003
    return [
        f.equal(number, Fraction(round(prime * rng.standard_normal()), prime))
        for number in sorted(unknowns, key=lambda unknown: unknown.serial)
    ]


def _instance(arrays: Mapping[Any, Objects], solution: Answer) -> Instance:
    """Return the instance in a solution that gives a value to each entry of the variables."""

    def written(entry: Expr) -> int | float | str:
        number = solution.values[entry]
        return written_number(Fraction(int(number.p), int(number.q)), solution.polynomials.get(entry))

    counts = {it.name: int(solution.values[array.item()]) for it, array in arrays.items() if it.type == "count"}
    return counts | {
        it.name: entrywise(written)(array).tolist() for it, array in arrays.items() if it.name not in counts
    }


def are_equal(sides: Sequence[Node], instance: Instance, values: Mapping[Any, Any]) -> bool:
    """Return whether z3 shows two terms to be equal, on an instance of fractions and roots of polynomials.

    `values` are its exact values, in which such a root is an interval.
    """
    facts: list[Formula] = []

    def term(written: object, value: Interval) -> Expr:
        low, high = (f.term(sympy.Rational(int(end.p), int(end.q))) for end in (value.low, value.high))
        if low == high:
            return low
        root, coefficients = lang.Variable("root"), polynomial_of(written)
        facts.extend([root >= low, root <= high])
        if coefficients:
            facts.append(f.equal(reduce(lambda rest, it: rest * root + it, coefficients[::-1], 0 * root), 0))
        return root

    def array(name: str, value: int | Objects) -> Array:
        if isinstance(value, int):
            return lambda: f.term(value)
        terms = entrywise(term)(np.array(instance[name], object), value)
        return lambda *place: terms[tuple(map(int, place))]

    small = {it: value for it, value in values.items() if isinstance(value, int) or value.size <= _MOST_NUMBERS}
    with suppress(NotLowerableError), patience(2):
        terms = LoweringWithDefinitions({it: array(it.name, value) for it, value in small.items()}, LONGEST)
        equal = entrywise(f.Equal)(*(_entries(terms, side) for side in sides))
        return solve([~f.all_of(*equal.flat), *facts]).is_possible is False
    return False
