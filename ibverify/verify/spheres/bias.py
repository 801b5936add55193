"""One training set at many biases, each by a fresh solve in ball arithmetic."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from flint import arb, arb_mat

from ibverify.errors import require_real
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.theory.formula import Named
from ibverify.theory.interval import Ball, Rational
from ibverify.theory.spheres import bias as claims
from ibverify.theory.spheres import critical, homogeneity
from ibverify.theory.spheres.ball_kernel import precision
from ibverify.theory.spheres.roots import rising_root
from ibverify.theory.spheres.vocabulary import a_adv, gamma
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, covering, exact
from ibverify.verify.spheres import generators
from ibverify.verify.spheres.generators import TrainingSet, exact_threshold, on_circle
from ibverify.verify.spheres.regression import BallRegression, setting_of

_HUGE_BIAS = 2.0**24


@dataclass(frozen=True)
class TwoBiases:
    data: TrainingSet
    beta_other: float

    def __post_init__(self) -> None:
        require_real("beta_other", self.beta_other, 0, 1e100)


@dataclass(frozen=True)
class Threshold:
    """`second` chooses r2/(r2 − r1) over r1/(r2 − r1)."""

    data: TrainingSet
    second: bool


FALLING_G = TwoBiases(on_circle([0, 45], [90, 315], beta=0.5), 1.0)

# a_adv is 0 at the first bias and 1 at the second.
_RECOVERY = [TwoBiases(on_circle([0], [4], beta=own), other) for own, other in ((0.0, 3.0), (3.0, 0.0), (3.0, 3.0))]

# For one inner point g tends to 1. These radii put the first threshold just beyond, just within and far within it.
_ONE_POINT = [
    Threshold(replace(on_circle([0], [], beta=30), spheres=Spheres(2, *radii)), second=False)
    for radii in ((1.0, 1.99), (1.0, 2.01), (4.0, 100.0))
]


def pairs_of_biases(draw: Draw) -> TwoBiases:
    return TwoBiases(generators.small_training_sets(draw), draw.magnitude("beta_other", 0.03, 100))


def thresholds_to_reach(draw: Draw) -> Threshold:
    """Half of the sets have their directions bunched, which raises the limit of g past both thresholds."""
    data = generators.small_training_sets(draw)
    if draw.integer("bunched", 0, 1):
        directions = draw.magnitude("spread", 1e-3, 0.1) * data.directions
        directions[:, 0] += 1
        data = replace(data, directions=directions)
    return Threshold(data, bool(draw.integer("second", 0, 1)))


@measures(
    claims.g_always_rises,
    claims.g_rises,
    claims.accuracy_never_falls,
    over=pairs_of_biases,
    cases=[FALLING_G, *_RECOVERY],
    examples=50,
    search=30,
)
def regression_at_two_biases(pair: TwoBiases) -> Measurement:
    data = pair.data
    values: dict[Named, Any] = {claims.beta_other: exact(pair.beta_other)}
    with precision():
        model = BallRegression(data)
        rows = model.projected_rows()
        for bias, total, accuracy in (
            (data.kernel.beta, gamma, a_adv),
            (pair.beta_other, claims.gamma_other, claims.a_adv_other),
        ):
            coefficients = model.solve(bias, data.labels)
            values |= {total: sum(coefficients), accuracy: model.adversarial_accuracy(bias, coefficients, rows)}
        values[homogeneity.gamma_C] = sum(model.solve(0, data.labels))
    return Measurement({**setting_of(data), **values}, certified=True)


@measures(critical.capacity_limit, critical.critical_bias, over=thresholds_to_reach, cases=_ONE_POINT, search=30)
def bias_that_reaches_a_threshold(threshold: Threshold) -> Measurement:
    data = threshold.data
    level = exact_threshold(data.spheres.r1, data.spheres.r2, second=threshold.second)
    with precision():
        model = BallRegression(data)

        def g_at(bias: Rational | float) -> Ball:
            return arb(bias) * bias * sum(model.solve(bias, data.labels))

        values: dict[Named, Any] = {
            critical.level: level,
            critical.g_limit: covering(_unpenalised_intercept(model), g_at(_HUGE_BIAS)),
            critical.critical_beta: rising_root(lambda bias: g_at(bias) - level),
            gamma: sum(model.solve(data.kernel.beta, data.labels)),
            homogeneity.gamma_C: sum(model.solve(0, data.labels)),
            homogeneity.s_C: sum(model.solve(0, np.ones(len(data.labels)))),
        }
    return Measurement({**setting_of(data), **values}, certified=True)


def _unpenalised_intercept(model: BallRegression) -> Ball:
    """Regression with K solves C·a + g = y and Σa = g/β². As β grows, the last equation becomes Σa = 0."""
    count = len(model.bias_free)
    bordered = arb_mat([*([*row, 1] for row in model.bias_free), [1] * count + [0]])
    targets = arb_mat([[target] for target in (*model.data.labels.tolist(), 0)])
    return bordered.solve(targets, nonstop=True)[count, 0]
