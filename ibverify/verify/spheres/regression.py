"""Kernel regression on the spheres by fresh solves, with the projected points evaluated directly."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, arb_mat

from ibverify.errors import SingularKernelError
from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.numerics.spheres.regression import Estimate, Regression
from ibverify.theory.evaluation import Entries
from ibverify.theory.formula import Named
from ibverify.theory.interval import Ball, Rational
from ibverify.theory.spheres import accuracy, homogeneity
from ibverify.theory.spheres.ball_kernel import bias_free_kernels, dot, precision
from ibverify.theory.spheres.vocabulary import a_adv, beta, gamma, n, n_inner, n_outer, q, r1, r2
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, around, between, exact, rounded
from ibverify.verify.spheres.generators import TrainingSet, large_training_sets, on_circle, small_training_sets

_CLAIMS = (
    homogeneity.projected_kernel,
    homogeneity.projected_prediction,
    homogeneity.bias_shrinks_gamma,
    accuracy.quantised_by_probability,
    accuracy.quantised_accuracy,
)


def setting_of(data: TrainingSet) -> dict[Named, Any]:
    inner, spheres = int((data.labels > 0).sum()), data.spheres
    own, other = (spheres.r1, spheres.r2)[:: data.probe_label]
    return {
        n: len(data.labels),
        n_inner: inner,
        n_outer: len(data.labels) - inner,
        q: exact(spheres.q),
        r1: exact(spheres.r1),
        r2: exact(spheres.r2),
        beta: exact(data.kernel.beta),
        homogeneity.r: exact(own),
        homogeneity.r_other: exact(other),
    }


def accuracy_between(certain: int, possible: int, count: int) -> Entries:
    return between(Fraction(certain, count), Fraction(possible, count))


class BallRegression:
    """Regression in ball arithmetic, for a handful of points. Use it within `precision()`."""

    def __init__(self, data: TrainingSet) -> None:
        self.data = data
        self.points = [
            self.place(direction, label) for direction, label in zip(data.directions, data.labels, strict=True)
        ]
        self.bias_free = [self.row(point) for point in self.points]

    def place(self, direction: Array, label: float) -> list[Ball]:
        entries = [arb(entry) for entry in direction.tolist()]
        radius = self.data.spheres.r1 if label > 0 else self.data.spheres.r2
        return [entry * radius / dot(entries, entries).sqrt() for entry in entries]

    def row(self, x: list[Ball]) -> list[Ball]:
        """C(x, X)."""
        kernel = self.data.kernel
        which = ("nngp", "ntk").index(kernel.kind)
        return [bias_free_kernels(x, point, kernel.depth, kernel.negative_slope)[which] for point in self.points]

    def solve(self, bias: Rational | float, targets: Array) -> list[Ball]:
        """(C + bias²)⁻¹·targets. The entries are NaN if the matrix may be singular."""
        matrix = arb_mat([[entry + arb(bias) * bias for entry in row] for row in self.bias_free])
        return list(matrix.solve(arb_mat([[target] for target in targets.tolist()]), nonstop=True).entries())

    def predict(self, bias: float, coefficients: list[Ball], row: list[Ball]) -> Ball:
        return dot([entry + arb(bias) * bias for entry in row], coefficients)

    def projected_rows(self) -> list[list[Ball]]:
        pairs = zip(self.data.directions, self.data.labels, strict=True)
        return [self.row(self.place(direction, -label)) for direction, label in pairs]

    def adversarial_accuracy(self, bias: float, coefficients: list[Ball], rows: list[list[Ball]]) -> Entries:
        labels = self.data.labels.tolist()
        scores = [self.predict(bias, coefficients, row) * -label for row, label in zip(rows, labels, strict=True)]
        wrong = sum(score <= 0 for score in scores)
        return accuracy_between(sum(score > 0 for score in scores), len(scores) - wrong, len(scores))


@measures(*_CLAIMS, over=small_training_sets, cases=[on_circle([0, 180], [4], beta=1)], examples=150)
def regression_in_balls(data: TrainingSet) -> Measurement:
    bias = data.kernel.beta
    with precision():
        model = BallRegression(data)
        coefficients = model.solve(bias, data.labels)
        own, other = (model.row(model.place(data.probe, side * data.probe_label)) for side in (1, -1))
        values: dict[Named, Any] = {
            homogeneity.k: [entry + arb(bias) * bias for entry in own],
            homogeneity.k_projected: [entry + arb(bias) * bias for entry in other],
            gamma: sum(coefficients),
            homogeneity.gamma_C: sum(model.solve(0, data.labels)),
            homogeneity.s_C: sum(model.solve(0, np.ones(len(data.labels)))),
            homogeneity.f: model.predict(bias, coefficients, own),
            homogeneity.f_projected: model.predict(bias, coefficients, other),
            a_adv: model.adversarial_accuracy(bias, coefficients, model.projected_rows()),
        }
    return Measurement({**setting_of(data), **values}, certified=True)


@measures(*_CLAIMS, over=large_training_sets, examples=30)
def regression_in_floats(data: TrainingSet) -> Measurement:
    spheres, labels = data.spheres, data.labels
    points = spheres.place(data.directions, labels)
    model = Regression(data.kernel, points, labels)
    own, other = (spheres.place(data.probe[None], np.array([side * data.probe_label])) for side in (1, -1))
    projected = model.predict(spheres.place(data.directions, -labels))
    scores = -labels * projected.values
    estimates: dict[Named, Estimate] = {
        gamma: model.coefficient_sum(),
        homogeneity.f: model.predict(own),
        homogeneity.f_projected: model.predict(other),
    }
    values: dict[Named, Any] = {homogeneity.gamma_C: None, homogeneity.s_C: None}
    largest = data.kernel.beta**2 + data.kernel.depth * spheres.r2**2 / spheres.dim
    for symbol, point in ((homogeneity.k, own), (homogeneity.k_projected, other)):
        values[symbol] = rounded(data.kernel(tensor(point), tensor(points[:3])).cpu().numpy(), largest)
    try:
        for symbol, targets in ((homogeneity.gamma_C, labels), (homogeneity.s_C, np.ones_like(labels))):
            estimates[symbol] = Regression(replace(data.kernel, beta=0), points, targets).coefficient_sum()
    except SingularKernelError:
        pass  # Only Lemma 4 needs the inverse of C, and its quantities stay unknown.
    values |= {symbol: around(estimate.values, estimate.errors) for symbol, estimate in estimates.items()}
    certain, possible = (int((scores > sign * projected.errors).sum()) for sign in (1, -1))
    return Measurement({**setting_of(data), **values, a_adv: accuracy_between(certain, possible, len(labels))})
