"""Rational bounds on the values of functions whose arguments vary little or not at all, by Taylor's theorem."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from flint import arb

from ibverify.language import formula as f
from ibverify.language.binders import Variable
from ibverify.language.formula import Expr, Formula, term
from ibverify.proofs import calculus
from ibverify.proofs.proof import RuleUse
from ibverify.proofs.provers.elementary.algebra import nested_atoms
from ibverify.proofs.provers.elementary.regions import Points

Box = Mapping[Variable, tuple[Expr, Expr]]
"""The least and the greatest value of each variable."""

_DIGITS = (1, 2, 3, 4, 6, 8, 11)
_HIGHEST_DEGREE = 80


@dataclass(frozen=True)
class Enclosure:
    """The `bounds` on a value follow from these uses of rules, and from the enclosures of the values within it."""

    bounds: Formula
    reasons: list[RuleUse]


def enclosures(node: Expr, box: Box) -> dict[Expr, Enclosure] | None:
    """Return bounds on the term's atoms, with as few digits as make it positive in interval arithmetic."""
    if not _points(box).of(node)[0] > 0:
        return None
    for digits in _DIGITS:
        points, found = _points(box), {}
        try:
            for atom in nested_atoms(node):
                if not isinstance(atom, Variable | f.Root):
                    low, high, reasons = _enclosed(atom, points, digits)
                    points.values[atom] = _ball(low, high)
                    found[atom] = Enclosure((atom >= low) & (atom <= high), reasons)
        except ValueError:
            continue
        if points.of(node)[0] > 0:
            return found
    return None


def _ball(low: Expr, high: Expr) -> np.ndarray:
    return np.array([arb(str(low)).union(arb(str(high)))])


def _points(box: Box) -> Points:
    return Points({x: _ball(*ends) for x, ends in box.items()}, 1)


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
        return *outward(arb.pi(), digits), [calculus.known_range(atom)]
    (argument,) = atom.args
    if argument.is_Rational and not isinstance(atom, f.Logarithm):
        return *outward(points.of(atom)[0], digits, 0.25), [_series(atom, digits)]
    low, high = outward(points.of(argument)[0], digits + 1)
    if isinstance(atom, f.Sine | f.Cosine):
        middle = atom.func((low + high) / 2)
        value = points.of(middle)[0] + _ball((low - high) / 2, (high - low) / 2)[0]
        return *outward(value, digits, 0.25), [calculus.chord_slope(atom, middle), _series(middle, digits)]
    bounds = outward(points.of(atom.func(low))[0].union(points.of(atom.func(high))[0]), digits, 0.25)
    compared, reasons = atom, []
    if isinstance(atom, f.Logarithm):  # Its bounds hold because their exponentials bound its argument.
        compared, (low, high) = f.exp(atom), bounds
        reasons.append(calculus.function_law(compared, compared))
    for end in (f.exp(low), f.exp(high)):
        reasons += [calculus.same_order(compared, end), _series(end, digits)]
    return *bounds, reasons


def _series(value: Expr, digits: int) -> RuleUse:
    """Return Taylor's theorem for a value at a rational number, with an error well below the last digit."""
    c = arb(str(abs(value.args[0])))
    allowed = arb(10) ** -digits / 20 / (1 + c.exp() if isinstance(value, f.Exponential) else 1)
    for degree in range(_HIGHEST_DEGREE):
        if c ** (degree + 1) / math.factorial(degree) < allowed:
            return calculus.taylor(value, degree)
    raise ValueError("The series is too long.")
