"""Rational bounds on the values of functions whose arguments vary little or not at all, by Taylor's theorem."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from flint import arb

from ibverify.language import formula as f
from ibverify.language.binders import ProofError, Variable
from ibverify.language.formula import Expr, Formula, term
from ibverify.proofs import calculus
from ibverify.proofs.proof import RuleUse
from ibverify.proofs.provers.elementary.algebra import ends, nested_atoms, variables
from ibverify.proofs.provers.elementary.regions import Reasons, Region, StuckError
from ibverify.proofs.provers.elementary.samples import Balls, Points

Box = Mapping[Variable, tuple[Expr, Expr]]
"""The least and the greatest value of each variable."""

_DIGITS = (1, 2, 3, 4, 6, 8, 12)


def by_enclosures(goal: Formula, region: Region, node: Expr) -> Reasons:
    """Bound each atom by decimals, if each variable lies between two rational numbers."""
    box = {}
    for x in variables(node):
        numbers = [end for end in ends(region.facts, x) if end.is_Rational]
        lower, upper = ([end for end in numbers if region.signs(x - end) == {side}] for side in (1, -1))
        if not lower or not upper:
            raise StuckError
        box[x] = max(lower), min(upper)
    steps: dict[Expr, Reasons] = {}
    for atom, (bounds, uses) in enclosures(node, box).items():
        where = region if variables(atom) else replace(region, premises=())
        steps[atom] = where.step(bounds, *(steps.get(each, []) for each in nested_atoms(atom)), where.cite(uses))
    if not steps:
        raise StuckError
    return region.step(goal, *steps.values())


def enclosures(node: Expr, box: Box) -> dict[Expr, tuple[Formula, list[RuleUse]]]:
    """Return bounds on the term's atoms, with as few digits as show it positive, and the rules for each."""
    if not _points(box).of(node)[0] > 0:
        return {}
    for digits in _DIGITS:
        points, found = _points(box), {}
        try:
            for atom in nested_atoms(node):
                if not isinstance(atom, Variable | f.Root):
                    low, high, reasons = _enclosed(atom, points, digits)
                    points.values[atom] = _ball(low, high)
                    found[atom] = (atom >= low) & (atom <= high), reasons
        except (ValueError, ProofError):
            continue
        if points.of(node)[0] > 0:
            return found
    return {}


def _ball(low: Expr, high: Expr) -> Balls:
    return np.array([arb(str(low)).union(arb(str(high)))])


def _points(box: Box) -> Points:
    return Points({x: _ball(*bounds) for x, bounds in box.items()}, 1)


def outward(ball: arb, digits: int, margin: float = 0) -> tuple[Expr, Expr]:
    """Return decimals that enclose a ball, and keep this many units of their last digit away from it."""
    if not abs(ball) < 10**40:
        raise ValueError("The value is too large, or is not defined.")
    low, high = (
        (ball.lower() * 10**digits - margin).lower().floor(),
        (ball.upper() * 10**digits + margin).upper().ceil(),
    )
    return term(int(low.unique_fmpz())) / 10**digits, term(int(high.unique_fmpz())) / 10**digits


def _enclosed(atom: Expr, points: Points, digits: int) -> tuple[Expr, Expr, list[RuleUse]]:
    """Return bounds on an atom, whose argument has been enclosed, and the rules from which they follow."""
    if isinstance(atom, f.Pi):
        return *outward(arb.pi(), min(digits, 9)), [calculus.known_range(atom)]
    (argument,) = atom.args
    if argument.is_Rational and not isinstance(atom, f.Logarithm | f.Arctangent):
        return *outward(points.of(atom)[0], digits, 0.25), [_series(atom, points, digits)]
    low, high = outward(points.of(argument)[0], digits + 1)
    if isinstance(atom, f.Sine | f.Cosine):
        middle = atom.func((low + high) / 2)
        value = points.of(middle)[0] + _ball((low - high) / 2, (high - low) / 2)[0]
        return *outward(value, digits, 0.25), [calculus.chord_slope(atom, middle), _series(middle, points, digits)]
    bounds = outward(points.of(atom.func(low))[0].union(points.of(atom.func(high))[0]), digits, 0.25)
    compared, reasons, extra = atom, [], 0
    if isinstance(atom, f.Arctangent):  # Its bounds hold because their tangents bound its argument.
        for sine, cosine in ((f.sin(end), f.cos(end)) for end in bounds):
            angle = f.Arctangent(sine / cosine)
            reasons += [_series(sine, points, digits), _series(cosine, points, digits)]
            reasons += [calculus.function_law(angle, angle), calculus.same_order(atom, angle)]
        return *bounds, reasons
    if isinstance(atom, f.Logarithm):  # Its bounds hold because their exponentials bound its argument.
        compared, (low, high) = f.exp(atom), bounds
        extra = max(0, int(-low) // 2)
        reasons.append(calculus.function_law(compared, compared))
    for end in (f.exp(low), f.exp(high)):
        reasons += [calculus.same_order(compared, end), _series(end, points, digits + extra)]
    return *bounds, reasons


def _series(value: Expr, points: Points, digits: int) -> RuleUse:
    """Return Taylor's theorem for a value at a rational number, with two digits more than are needed."""
    low, high = outward(points.of(value)[0], digits + 2, 0.25)
    calculus.taylor_degree(value, low, high)
    return calculus.taylor(value, low, high)
