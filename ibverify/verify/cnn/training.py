"""Where training ends: exactly inside the trap, and by running it elsewhere."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ibverify.errors import SolverError
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.descent import SHARPNESS, flow_limit, gradient_descent
from ibverify.numerics.cnn.regulariser import cheapest_representation
from ibverify.numerics.cnn.stationarity import stationarity
from ibverify.theory.cnn import training as claims
from ibverify.theory.cnn.robustness import trained_robustness_bounds
from ibverify.theory.cnn.trap import trapped_limit
from ibverify.theory.cnn.vocabulary import cost, eps, eps_dense, least_cost, score, training_limit
from ibverify.theory.formula import Named
from ibverify.theory.interval import Interval
from ibverify.verify.cnn import generators
from ibverify.verify.cnn.robustness import checked_optimum, dense_optimum, dense_robustness, separability_assumed
from ibverify.verify.draws import Draw
from ibverify.verify.experiment import measures
from ibverify.verify.measurement import Measurement, around, between, exact

_STEPS = 400
_TIGHT = 100 / SHARPNESS  # A sample this far beyond the least margin has weight exp(−100) in the flow.
_SETTLING = 1e-5
_CLEARLY_STRICT = 1e-2


@dataclass(frozen=True)
class TrainingRun:
    z: Array
    start: Weights
    step_size: float


TRAPPED_RUN = TrainingRun(
    np.array([[2.0, -1.0]]), Weights(np.array([1.1, 0.9]), (np.array([1.0, 0.9]), np.array([0.9, 1.1]))), 0.1
)


def training_runs(draw: Draw) -> TrainingRun:
    shape = generators.architectures(draw, sides=(5, 3), widest=(4, 2), depth=2)
    z, start = generators.separable_points(draw, shape, most=3), generators.weights(draw, shape)
    size = draw.real("initial_norm", 0.3, 1.2)
    output, *kernels = (layer / (norm(layer) or 1) * size for layer in start.layers)
    longest = max(norm(sample) for sample in z)
    return TrainingRun(
        z / longest * draw.real("longest", 1, 4), Weights(output, tuple(kernels)), draw.real("step", 0.05, 0.4)
    )


@measures(claims.limit_is_global, trained_robustness_bounds, cases=[TRAPPED_RUN])
def limit_in_the_trap(run: TrainingRun) -> Measurement:
    """In exact arithmetic, by the argument in `theory.cnn.trap`."""
    z = [Fraction(entry) for entry in run.z.ravel()]
    layers = [[Fraction(entry) for entry in layer.ravel()] for layer in run.start.layers]
    limit = trapped_limit(z, layers, Fraction(run.step_size)) if run.z.shape == (1, 2) else None
    if limit is None:
        raise SolverError("This run is not known to lie in the trap.")
    length = Interval.point(limit[0] ** 2 + limit[1] ** 2).sqrt()
    radius, half = Interval.point(z[0] ** 2 + z[1] ** 2).sqrt(), Interval.point(Fraction(1, 2))
    # A predictor of one frequency costs half its norm, the least that Lemma 5 allows. The better of the two
    # frequencies is feasible, and by the same lemma nothing costs less than half of 1/‖z‖.
    one_frequency = half * Interval.point(Fraction(2) / (abs(z[0]) + abs(z[1])) ** 2).sqrt()
    return Measurement(
        {
            **generators.sizes_of(run.start.architecture),
            training_limit: True,
            cost: half * length,
            least_cost: one_frequency.hull(half / radius),
            eps: Interval.point(1) / length,
            eps_dense: radius,
        },
        certified=True,
    )


@measures(
    claims.limit_is_global,
    claims.limit_is_stationary,
    trained_robustness_bounds,
    over=training_runs,
    cases=[TRAPPED_RUN],
    examples=20,
    search=10,
)
def limit_of_training(run: TrainingRun) -> Measurement:
    """The limit's cost and robustness count only where it is a strict local minimum with a small residual."""
    z, shape = run.z, run.start.architecture
    fitted = gradient_descent(z, run.start, run.step_size, steps=_STEPS, until_log_loss=-2.0)
    limit = flow_limit(z, fitted.weights)
    point = stationarity(z, limit, _TIGHT)
    settling = _SETTLING * norm(limit.flat())
    values: dict[Named, Any] = {
        **generators.sizes_of(shape),
        training_limit: True,
        claims.theta: around(limit.flat(), settling),
        claims.pull: around(point.pull, settling),
        claims.multiplier: exact(point.multipliers),
        score: around(point.margins, 2 * _TIGHT),
        **dict.fromkeys((cost, least_cost, eps, eps_dense)),
    }
    if norm(point.pull - limit.flat()) <= settling and point.curvature >= _CLEARLY_STRICT:
        with separability_assumed():
            dense, rival = dense_optimum(z), checked_optimum(z, shape, starts=2)
        beta = network.predictor(limit)
        error = 20 / SHARPNESS / min(point.curvature, 1)
        least = cheapest_representation(beta, shape.kernel_sizes, starts=1).cost_lower_bound
        values[cost] = between(least * (1 - error), limit.cost * (1 + error))
        values[least_cost] = between(rival.cost_lower_bound * (1 - _SETTLING), rival.cost * (1 + _SETTLING))
        values[eps] = around(1 / norm(beta), error / norm(beta))
        values[eps_dense] = dense_robustness(z, dense)
    return Measurement(values)
