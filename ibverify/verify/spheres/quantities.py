"""What a conjecture about the spheres speaks of, measured on one instance by fresh solves."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from ibverify.errors import InputError, SolverError, require_real
from ibverify.language.formula import Named
from ibverify.language.interval import Interval, Rational, rational
from ibverify.numerics.arrays import Array
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.kernels import NeuralKernel
from ibverify.theory.spheres.ball_kernel import precision
from ibverify.theory.spheres.vocabulary import a_adv, gamma
from ibverify.verify.spheres.generators import TrainingSet
from ibverify.verify.spheres.regression import BallRegression, solved_in_floats

MOST_POINTS = 4000
MOST_IN_BALLS = 8
DEEPEST = 50

_SAFETY_FACTOR = 4  # On the first-order error bars of a floating-point solve.


@dataclass(frozen=True)
class Points:
    """One instance of a conjecture. The first `n_inner` of the directions lie on the inner sphere.

    `beta`, `r1` and `r2` are exact numbers such as "0.1" or "1/3", so that a hypothesis can fix them.
    """

    kernel: str
    depth: int
    beta: str
    r1: str
    r2: str
    n_inner: int
    directions: Array


def exact_number(text: str) -> Fraction:
    """Read a decimal or a fraction exactly, or raise `InputError`."""
    if not re.fullmatch(r"[0-9]{1,400}((\.[0-9]{1,400})?(e[-+]?[0-9]{1,2})?|/[1-9][0-9]{0,400})", text):
        raise InputError(f"{text[:40]!r} is neither a decimal nor a fraction.")
    return Fraction(text)


def written(number: Fraction) -> str:
    """Write a fraction as a short decimal if that is exact, and else as p/q."""
    short = f"{float(number):.12g}"
    return short if Fraction(short) == number else str(number)


def measured(points: Points, *, bias_free: bool) -> tuple[dict[str, Any], bool]:
    """Return an instance's quantities by name, and whether they are certified.

    On many points, `gamma_C` and `s_C` take further solves and are measured only with `bias_free`.
    """
    beta, r1, r2 = map(exact_number, (points.beta, points.r1, points.r2))
    if points.directions.ndim != 2 or not 0 <= points.n_inner <= len(points.directions) <= MOST_POINTS:
        raise InputError(f"directions must have from n_inner to {MOST_POINTS} rows.")
    require_real("depth", points.depth, 2, DEEPEST)
    if not (0 < float(r1) < float(r2) and points.directions.any(axis=1).all()):
        raise SolverError("The radii must be positive and in order, and no direction may be zero.")
    count, dim = points.directions.shape
    labels = np.repeat([1.0, -1.0], [points.n_inner, count - points.n_inner])
    kernel, spheres = NeuralKernel(points.kernel, points.depth, float(beta)), Spheres(dim, float(r1), float(r2))
    data = TrainingSet(kernel, spheres, points.directions, labels, np.ones(dim), 1)
    certified = count <= MOST_IN_BALLS
    if certified:
        solved = _in_balls(data, rational(beta), (rational(r1), rational(r2)))
    else:
        solved = solved_in_floats(data, _SAFETY_FACTOR, bias_free=bias_free)
    values, (total,) = {symbol.name: value for symbol, value in solved.items()}, solved[gamma]
    values |= {"g": total and Interval.point(beta**2) * total, "beta": beta, "r1": r1, "r2": r2}
    values |= {"t1": r1 / (r2 - r1), "t2": r2 / (r2 - r1), "d": dim, "depth": points.depth}
    values |= {"n": count, "n_inner": points.n_inner, "n_outer": count - points.n_inner}
    return values | {kind: points.kernel == kind for kind in ("ntk", "nngp")}, certified


def _in_balls(data: TrainingSet, beta: Rational, radii: tuple[Rational, Rational]) -> dict[Named, Any]:
    with precision():
        model = BallRegression(data, radii)
        total = sum(model.solve(beta), arb(0))
        if not total.is_finite():
            raise SolverError("K(X,X) may be singular.")
        return {gamma: (Interval.from_ball(total),), a_adv: model.adversarial_accuracy(beta), **model.bias_free_sums()}
