"""What a conjecture about the spheres speaks of, measured on one instance by fresh solves."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from ibverify.errors import InputError, SingularKernelError, SolverError, require_real
from ibverify.numerics.arrays import Array
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.kernels import NeuralKernel
from ibverify.numerics.spheres.regression import Regression
from ibverify.theory.interval import Ball, Interval, rational
from ibverify.theory.spheres.ball_kernel import dot, precision
from ibverify.verify.engine.measurement import around
from ibverify.verify.spheres.generators import TrainingSet
from ibverify.verify.spheres.regression import BallRegression, accuracy_between

MOST_POINTS = 4000
MOST_IN_BALLS = 8
DEEPEST = 50

_CAUTION = 4  # On the first-order error bars of a floating-point solve.


@dataclass(frozen=True)
class Points:
    """`beta`, `r1` and `r2` are exact numbers such as "0.1" or "1/3", so that a hypothesis can fix them.

    The first `n_inner` of the directions lie on the inner sphere.
    """

    kernel: str
    depth: int
    beta: str
    r1: str
    r2: str
    n_inner: int
    directions: Array


def exact_number(text: str) -> Fraction:
    if not re.fullmatch(r"[0-9]{1,400}((\.[0-9]{1,400})?(e[-+]?[0-9]{1,2})?|/[1-9][0-9]{0,400})", text):
        raise InputError(f"{text[:40]!r} is neither a decimal nor a fraction.")
    return Fraction(text)


def written(number: Fraction) -> str:
    short = f"{float(number):.12g}"
    return short if Fraction(short) == number else str(number)


def measured(points: Points, *, bias_free: bool) -> tuple[dict[str, Any], bool]:
    """The values by name, and whether they are certified. `gamma_C` and `s_C` need `bias_free`."""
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
    values = _in_balls(_ExactRadii(data, r1, r2), beta) if certified else _in_floats(data, bias_free)
    gamma = values["gamma"]
    values |= {"g": gamma and Interval.point(beta**2) * gamma, "beta": beta, "r1": r1, "r2": r2}
    values |= {"t1": r1 / (r2 - r1), "t2": r2 / (r2 - r1), "d": dim, "depth": points.depth}
    values |= {"n": count, "n_inner": points.n_inner, "n_outer": count - points.n_inner}
    return values | {kind: points.kernel == kind for kind in ("ntk", "nngp")}, certified


class _ExactRadii(BallRegression):
    def __init__(self, data: TrainingSet, r1: Fraction, r2: Fraction) -> None:
        self.radii = rational(r1), rational(r2)
        with precision():
            super().__init__(data)

    def place(self, direction: Array, label: float) -> list[Ball]:
        entries = [arb(entry) for entry in direction.tolist()]
        factor = self.radii[int(label < 0)] / dot(entries, entries).sqrt()
        return [entry * factor for entry in entries]


def _in_balls(model: BallRegression, beta: Fraction) -> dict[str, Any]:
    labels, bias = model.data.labels, rational(beta)
    with precision():
        coefficients = model.solve(bias, labels)
        if not (gamma := sum(coefficients, arb(0))).is_finite():
            raise SolverError("K(X,X) may be singular.")
        return {
            "gamma": Interval.from_ball(gamma),
            "gamma_C": sum(model.solve(0, labels)),
            "s_C": sum(model.solve(0, np.ones(len(labels)))),
            "a_adv": model.adversarial_accuracy(bias, coefficients, model.projected_rows()),
        }


def _in_floats(data: TrainingSet, bias_free: bool) -> dict[str, Any]:
    labels = data.labels
    points = data.spheres.place(data.directions, labels)

    def coefficient_sum(model: Regression) -> Interval | None:
        estimate = model.coefficient_sum()
        return around(estimate.values, _CAUTION * estimate.errors)[0]

    model = Regression(data.kernel, points, labels)
    projected = model.predict(data.spheres.place(data.directions, -labels))
    counts = (int((-labels * projected.values > side * _CAUTION * projected.errors).sum()) for side in (1, -1))
    values = {"gamma": coefficient_sum(model), "a_adv": accuracy_between(next(counts), next(counts), len(labels))}
    for name, targets in (("gamma_C", labels), ("s_C", np.ones_like(labels))):
        values[name] = None
        with suppress(SingularKernelError):
            if bias_free:
                values[name] = coefficient_sum(Regression(replace(data.kernel, beta=0), points, targets))
    return values
