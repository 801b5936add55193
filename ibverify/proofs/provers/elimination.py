"""Eliminating a variable by an equation, or square roots by squaring. Each leaves another inequality to prove.

Both multiply the goal's numerator by something positive, and then divide by equations. The quotients make the identity
by which the goal follows from the remainder's sign.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import flint

from ibverify.language import formula as f
from ibverify.language.binders import Variable
from ibverify.language.formula import ONE, Expr, Formula
from ibverify.proofs.certificates import SIGNS, Polynomial, Sign
from ibverify.proofs.division import leading, pseudo_divided
from ibverify.proofs.proof import RuleUse
from ibverify.proofs.provers.clearing import Cleared, exponent_of, signed
from ibverify.proofs.provers.coordinates import Signed, multiple_of, power_of, product_of, sum_of


@dataclass(frozen=True)
class Division:
    """The identity `factor`·dividend = `remainder` + `multiples`. By the `signs` the factor is positive."""

    factor: Expr
    remainder: Polynomial
    multiples: Expr
    signs: list[Formula]


def divided(cleared: Cleared, dividend: Polynomial, equations: dict[int, Signed]) -> Division:
    """Lower the degree in some atoms, each by its equation. The coefficient of its highest power there is positive."""
    factors, signs, quotients = [], [], list[Polynomial]()
    for place, equation in equations.items():
        lead = leading(equation.polynomial, place)[0]
        repeats, quotient = pseudo_divided(dividend, equation.polynomial, place, lead)
        dividend = lead**repeats * dividend - quotient * equation.polynomial
        quotients = [*(lead**repeats * each for each in quotients), quotient]
        factors.append(power_of(cleared.written(lead), repeats))
        signs.append(signed(cleared.written(lead), Sign.POSITIVE))
    pairs = zip(quotients, equations.values(), strict=True)
    multiples = sum_of([multiple_of(each.term, q, cleared.atoms) for q, each in pairs if not q.is_zero()])
    return Division(product_of(factors), dividend, multiples, signs)


def equation_for(cleared: Cleared, atom: Expr, degree: int) -> Signed | None:
    """Return a nonlinear equation of this degree in the atom, whose leading coefficient is plainly positive."""
    place = cleared.atoms.index(atom)
    for fact in cleared.facts:
        polynomial = fact.polynomial
        if fact.sign is Sign.ZERO and polynomial.degrees()[place] == degree and polynomial.total_degree() > 1:
            for equation in (fact, Signed(-polynomial, f.Negative(fact.term), Sign.ZERO)):
                if cleared.plain_sign(leading(equation.polynomial, place)[0]) is Sign.POSITIVE:
                    return equation
    return None


def following(cleared: Cleared, division: Division, factor: Expr, *signs: Formula) -> tuple[Formula, RuleUse | None]:
    """Return the sign of the remainder of factor·numerator, and the reason that the goal follows from it."""
    remainder = cleared.written(division.remainder)
    simpler = signed(remainder, SIGNS[type(cleared.goal)])
    total = f.Plus(remainder, division.multiples)
    return simpler, cleared.reason([division.factor, factor], total, simpler, *division.signs, *signs)


def substitution(
    cleared: Cleared, facts: Sequence[Formula]
) -> tuple[Formula, RuleUse, dict[Formula, list[RuleUse]]] | None:
    """Solve an equation for a variable, as abc = 1 for c, and put that into the goal and the facts.

    Return the new goal, the reason that the old one follows from it, and the new facts with their reasons.
    """
    for variable in reversed(cleared.atoms):
        if isinstance(variable, Variable) and not any(atom.args and atom.has(variable) for atom in cleared.atoms):
            equation = equation_for(cleared, variable, 1)
            if equation is not None:
                break
    else:
        return None
    equations = {cleared.atoms.index(variable): equation}
    new: dict[Formula, list[RuleUse]] = {fact: [] for fact in facts if not fact.has(variable)}
    for fact in cleared.facts:
        division = divided(cleared, fact.polynomial, equations)
        if fact.term.has(variable) and len(division.remainder) > 1:
            goal = signed(cleared.written(division.remainder), fact.sign)
            total = f.Minus(product_of([division.factor, fact.term]), division.multiples)
            new[goal] = list(filter(None, [cleared.reason([], total, *division.signs, goal=goal)]))
    simpler, reason = following(cleared, divided(cleared, cleared.numerator, equations), ONE)
    return None if reason is None else (simpler, reason, new)


def squaring(cleared: Cleared) -> tuple[Polynomial, Polynomial, Division] | None:
    """Write the numerator as X − Y such that X² − Y² has fewer products of square roots, and return all three.

    Y takes the products of roots whose coefficients are plainly negative, and X those that are plainly positive.
    """
    roots = [atom for atom in cleared.atoms if getattr(exponent_of(atom), "q", 1) == 2]
    found = {cleared.atoms.index(root): equation_for(cleared, root, 2) for root in roots}
    equations = {place: equation for place, equation in found.items() if equation is not None}

    def by_roots(polynomial: Polynomial) -> list[Polynomial]:
        parts = defaultdict[tuple[int, ...], dict[tuple[int, ...], flint.fmpq]](dict)
        for powers, value in polynomial.terms():
            parts[tuple(powers[place] % 2 for place in equations)][powers] = value
        return [polynomial.context().from_dict(terms) for terms in parts.values()]

    parts, whole = by_roots(cleared.numerator), cleared.numerator
    positive = sum((part for part in parts if cleared.plain_sign(part)), 0 * whole)
    negative = sum((part for part in parts if cleared.plain_sign(-part)), 0 * whole)
    for x in (positive, whole - negative) if 2 <= len(parts) <= 4 else ():
        division = divided(cleared, x * x - (x - whole) ** 2, equations)
        if x not in (0, whole) and len(by_roots(division.remainder)) < len(parts):
            return x, x - whole, division
    return None
