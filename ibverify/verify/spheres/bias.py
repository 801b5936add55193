"""Measures one training set at several output biases, each by a fresh solve in ball arithmetic."""

from dataclasses import dataclass, replace

from flint import arb, arb_mat

from ibverify.errors import require_real
from ibverify.language.interval import Ball, Rational
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.theory.spheres import bias as claims
from ibverify.theory.spheres import critical
from ibverify.theory.spheres.ball_kernel import precision
from ibverify.theory.spheres.roots import rising_root
from ibverify.theory.spheres.vocabulary import a_adv, gamma
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, covering, exact
from ibverify.verify.spheres import generators
from ibverify.verify.spheres.generators import TrainingSet, exact_threshold, on_circle
from ibverify.verify.spheres.regression import BallRegression, bias_objects, setting_of

_HUGE_BIAS = 2.0**24


@dataclass(frozen=True)
class TwoBiases:
    """A training set, with a second output bias to compare with its kernel's own."""

    data: TrainingSet
    beta_other: float

    def __post_init__(self) -> None:
        require_real("beta_other", self.beta_other, 0, 1e100)


@dataclass(frozen=True)
class Threshold:
    """A training set and a threshold of Theorem 3: r2/(r2 − r1) if `second`, and else r1/(r2 − r1)."""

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
    """Draw a training set and a threshold.

    Half of the sets have their directions bunched, which raises the limit of g past both thresholds.
    """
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
    """Measure γ and the adversarial accuracy at both biases."""
    data, own, other = pair.data, pair.data.kernel.beta, pair.beta_other
    with precision():
        model = BallRegression(data)
        values = model.bias_free_sums() | {claims.beta_other: exact(other)}
        values |= {gamma: sum(model.solve(own)), a_adv: model.adversarial_accuracy(own)}
        values |= {claims.gamma_other: sum(model.solve(other)), claims.a_adv_other: model.adversarial_accuracy(other)}
    return Measurement({**setting_of(data), **values}, certified=True, objects=lambda: bias_objects(model))


@measures(critical.capacity_limit, critical.critical_bias, over=thresholds_to_reach, cases=_ONE_POINT, search=30)
def bias_that_reaches_a_threshold(threshold: Threshold) -> Measurement:
    """Find the limit of g for a large bias, and by bisection the bias at which g reaches the threshold."""
    data = threshold.data
    level = exact_threshold(data.spheres.r1, data.spheres.r2, second=threshold.second)
    with precision():
        model = BallRegression(data)

        def g_at(bias: Rational | float) -> Ball:
            return arb(bias) * bias * sum(model.solve(bias))

        # At a finite bias g is short of its limit by the factor 1 + 1/(β²·s_C), and s_C ≥ 1/C(x,x).
        far_out, shortfall = g_at(_HUGE_BIAS), model.bias_free[0][0] / _HUGE_BIAS**2
        values = model.bias_free_sums() | {
            critical.level: level,
            critical.g_limit: covering(_unpenalised_intercept(model), far_out.union(far_out * (1 + shortfall))),
            critical.critical_beta: rising_root(lambda bias: g_at(bias) - level),
            gamma: sum(model.solve(data.kernel.beta)),
        }
    return Measurement(setting_of(data) | values, certified=True, objects=lambda: bias_objects(model))


def _unpenalised_intercept(model: BallRegression) -> Ball:
    """Return the limit of g as the bias grows, without using Lemma 4.

    Regression with K solves C·a + g = y and Σa = g/β². As β grows, the last equation becomes Σa = 0.
    """
    count = len(model.bias_free)
    bordered = arb_mat([*([*row, 1] for row in model.bias_free), [1] * count + [0]])
    targets = arb_mat([[target] for target in (*model.labels, 0)])
    return bordered.solve(targets, nonstop=True)[count, 0]
