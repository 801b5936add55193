"""Kernel regression on the spheres by fresh solves, with the projected points evaluated directly."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property

import numpy as np
from flint import arb, arb_mat
from numpy.typing import ArrayLike

from ibverify.errors import SingularKernelError
from ibverify.language.evaluation import Entries
from ibverify.language.formula import Named
from ibverify.language.interval import Ball, Rational, rational
from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.numerics.spheres.regression import Regression
from ibverify.theory.spheres import accuracy, homogeneity
from ibverify.theory.spheres.ball_kernel import bias_free_kernels, dot, precision, with_bias
from ibverify.theory.spheres.vocabulary import a_adv, beta, gamma, q
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import ROUNDING, Measurement, around, between, exact, rounded
from ibverify.verify.spheres.agreement import require_close, singular_only_if_confirmed
from ibverify.verify.spheres.generators import (
    TrainingSet,
    counts_and_radii,
    large_training_sets,
    on_circle,
    small_training_sets,
)

_REFERENCE_ERROR = 100  # In units of the float solve's error bar. The reference takes no care over its digits.

_CLAIMS = (
    homogeneity.projected_kernel,
    homogeneity.projected_prediction,
    homogeneity.bias_shrinks_gamma,
    accuracy.quantised_by_probability,
    accuracy.quantised_accuracy,
)


def setting_of(data: TrainingSet) -> dict[Named, object]:
    """Return the quantities that a training set fixes by itself: its counts, radii and bias."""
    radii = data.spheres.r1, data.spheres.r2
    own, other = radii if data.probe_label == 1 else reversed(radii)
    probe: dict[Named, object] = {homogeneity.r: exact(own), homogeneity.r_other: exact(other)}
    return {**counts_and_radii(data.labels, *radii), q: exact(data.spheres.q), beta: exact(data.kernel.beta), **probe}


def share_positive(certainly: ArrayLike, possibly: ArrayLike) -> Entries:
    """Enclose the share of some scores that are positive, given which certainly are and which may be."""
    return between(*(Fraction(int(np.count_nonzero(marks)), np.size(marks)) for marks in (certainly, possibly)))


class BallRegression:
    """Kernel regression in ball arithmetic, for a handful of points. Use it within `precision()`.

    The bias is an argument of each method, so that one matrix C serves many biases. `radii` replaces the
    training set's two radii, for those that no float holds exactly.
    """

    def __init__(self, data: TrainingSet, radii: tuple[Rational, Rational] | None = None) -> None:
        self.data, self.labels = data, data.labels.tolist()
        self._radii = radii or (data.spheres.r1, data.spheres.r2)
        self.points = list(map(self.place, data.directions, self.labels))
        self.bias_free = [self.row(point) for point in self.points]

    def place(self, direction: Array, label: float) -> list[Ball]:
        """Return the point in this direction on the sphere of this label."""
        entries = [arb(entry) for entry in direction.tolist()]
        return [entry * self._radii[int(label < 0)] / dot(entries, entries).sqrt() for entry in entries]

    def row(self, x: list[Ball]) -> list[Ball]:
        """Return the bias-free kernel C(x, X) between x and each training point."""
        return [self.between(x, point) for point in self.points]

    def between(self, x: list[Ball], other: list[Ball]) -> Ball:
        """Return the bias-free kernel C(x, other)."""
        kernel = self.data.kernel
        nngp, ntk = bias_free_kernels(x, other, kernel.depth, kernel.negative_slope)
        return ntk if kernel.kind == "ntk" else nngp

    def solve(self, bias: Rational | float, targets: list[float] | None = None) -> list[Ball]:
        """Return (C + bias²)⁻¹·targets, by default for the labels. It is NaN if the matrix may be singular."""
        matrix = arb_mat([with_bias(row, bias) for row in self.bias_free])
        return list(matrix.solve(arb_mat([[target] for target in targets or self.labels]), nonstop=True).entries())

    def bias_free_sums(self) -> dict[Named, Ball]:
        """Return γ_C and s_C, the two numbers through which Lemma 4 sees the training set."""
        return {homogeneity.gamma_C: sum(self.solve(0)), homogeneity.s_C: sum(self.solve(0, [1] * len(self.labels)))}

    def predict(self, bias: float, row: list[Ball]) -> Ball:
        """Return the prediction at the point that has this `row`."""
        return dot(with_bias(row, bias), self.solve(bias))

    @cached_property
    def _projected_rows(self) -> list[list[Ball]]:
        return [self.row(self.place(x, -label)) for x, label in zip(self.data.directions, self.labels, strict=True)]

    def adversarial_accuracy(self, bias: float) -> Entries:
        """Evaluate the predictor at each projected point, and return the share that gets the opposite label."""
        weights, rows = self.solve(bias), self._projected_rows
        scores = [dot(with_bias(row, bias), weights) * -label for row, label in zip(rows, self.labels, strict=True)]
        return share_positive([score > 0 for score in scores], [not score <= 0 for score in scores])


def projection_objects(model: BallRegression) -> dict[Named, object]:
    """Return the kernel, the points and the coefficients, as the proofs from Lemma 2 to Theorem 3 name them."""
    from ibverify.theory.spheres.proofs import projection

    data, bias = model.data, model.data.kernel.beta

    def kernel(*vectors: Callable[[int], float | None]) -> Ball | None:
        x, other = ([vector(m) for m in range(data.spheres.dim)] for vector in vectors)
        if None in x + other:
            return None
        with precision():
            x, other = [*map(arb, x)], [*map(arb, other)]
            rounding = ROUNDING * data.kernel.depth * (bias**2 + float((dot(x, x) * dot(other, other)).sqrt()))
            return model.between(x, other) + arb(bias**2, rounding)  # The points were rounded to floats.

    with precision():
        coefficients = model.solve(bias)
    if not all(entry.is_finite() for entry in coefficients):
        return {}
    return {
        projection.n: len(model.labels),
        projection.K: kernel,
        projection.X: data.points(),
        projection.x: data.probe_point()[0],
        projection.other: data.points()[0],
        projection.y: data.labels,
        projection.a: coefficients,
    }


def bias_objects(model: BallRegression) -> dict[Named, object]:
    """Return C(X,X) and the solutions at each bias, as the proofs of Lemma 4 and its consequences name them."""
    from ibverify.theory.spheres.proofs import bias as bias_proofs

    @cache
    def solution(bias: float) -> list[Ball]:
        with precision():
            return model.solve(rational(bias))

    with precision():
        for_ones = model.solve(0, [1] * len(model.labels))
    if not all(entry.is_finite() for entry in for_ones):
        return {}
    return {
        bias_proofs.n: len(model.labels),
        bias_proofs.C: model.bias_free,
        bias_proofs.y: model.data.labels,
        bias_proofs.a: lambda bias, i: solution(bias)[i] if 0 <= i < len(model.labels) else None,
        bias_proofs.b: solution(0),
        bias_proofs.c: for_ones,
    }


def solved_in_floats(data: TrainingSet, safety_factor: float = 1, *, bias_free: bool = True) -> dict[Named, Entries]:
    """Measure γ and a_adv by a solve in float64, and with `bias_free` also γ_C and s_C.

    The error bars are first-order estimates, multiplied by `safety_factor`.
    """

    def coefficient_sum(model: Regression) -> Entries:
        found = model.coefficient_sum()
        return around(found.values, safety_factor * found.errors)

    model = Regression(data.kernel, data.points(), data.labels)
    projected = model.predict(data.points(-1))
    scores, errors = -data.labels * projected.values, safety_factor * projected.errors
    values: dict[Named, Entries] = {gamma: coefficient_sum(model)}
    values[a_adv] = share_positive(scores > errors, scores > -errors)
    for symbol, targets in ((homogeneity.gamma_C, data.labels), (homogeneity.s_C, np.ones_like(data.labels))):
        values[symbol] = (None,)
        with suppress(SingularKernelError):  # C may be singular where K is not. Its two sums then stay unknown.
            if bias_free:
                values[symbol] = coefficient_sum(Regression(replace(data.kernel, beta=0), data.points(), targets))
    return values


@measures(*_CLAIMS, over=small_training_sets, cases=[on_circle([0, 180], [4], beta=1)], examples=150)
def regression_in_balls(data: TrainingSet) -> Measurement:
    """Measure the kernel and the predictor before and after projection, with proven error bars."""
    bias = data.kernel.beta
    with precision():
        model = BallRegression(data)
        own, other = (model.row(model.place(data.probe, side * data.probe_label)) for side in (1, -1))
        values = model.bias_free_sums() | {
            homogeneity.k: with_bias(own, bias)[0],
            homogeneity.k_projected: with_bias(other, bias)[0],
            gamma: sum(model.solve(bias)),
            homogeneity.f: model.predict(bias, own),
            homogeneity.f_projected: model.predict(bias, other),
            a_adv: model.adversarial_accuracy(bias),
        }
    return Measurement(
        setting_of(data) | values, certified=True, objects=lambda: projection_objects(model) | bias_objects(model)
    )


@measures(*_CLAIMS, over=large_training_sets, examples=30)
def regression_in_floats(data: TrainingSet) -> Measurement:
    """Measure the same on larger training sets, in float64."""
    with singular_only_if_confirmed(data.reference_kernel):
        values, model = solved_in_floats(data), Regression(data.kernel, data.points(), data.labels)
    coefficients, total = np.linalg.solve(data.reference_kernel(), data.labels), model.coefficient_sum()
    require_close("Regression's gamma", total.values, [coefficients.sum()], absolute=_REFERENCE_ERROR * total.errors)
    largest = data.kernel.beta**2 + data.kernel.depth * data.spheres.r2**2 / data.spheres.dim
    for side, k, f in ((1, homogeneity.k, homogeneity.f), (-1, homogeneity.k_projected, homogeneity.f_projected)):
        point = data.probe_point(side)
        prediction, row = model.predict(point), data.reference_kernel(point)
        for found in (prediction.values, model.values(point)):
            require_close("A prediction", found, row @ coefficients, absolute=_REFERENCE_ERROR * prediction.errors)
        values[k] = rounded(data.kernel(tensor(point), tensor(data.points()[:1])).cpu().numpy(), largest)
        values[f] = around(prediction.values, prediction.errors)
    return Measurement({**setting_of(data), **values})
