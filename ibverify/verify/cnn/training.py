"""Measure where training ends: exactly inside the trap of `theory.cnn.trap`, and elsewhere by running it."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from ibverify.errors import SolverError
from ibverify.language.formula import Named
from ibverify.language.interval import Interval
from ibverify.numerics.arrays import norm
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.descent import SHARPNESS, descent_limit, flow_limit, gradient_descent
from ibverify.numerics.cnn.kkt import stationary_point
from ibverify.numerics.cnn.regulariser import cheapest_representation
from ibverify.numerics.cnn.stationarity import Stationarity, margin_gradients, stationarity
from ibverify.studies.cnn.optimum import checked_optimum
from ibverify.theory.cnn import training as claims
from ibverify.theory.cnn.consequences import kantorovich, stationary_output, trained_band_without_root
from ibverify.theory.cnn.robustness import trained_robustness_bounds
from ibverify.theory.cnn.trap import trapped_limit
from ibverify.theory.cnn.vocabulary import cost, eps, eps_dense, least_cost, score, training_limit
from ibverify.verify.cnn import generators
from ibverify.verify.cnn.agreement import CERTAINLY, require_ordered, require_same
from ibverify.verify.cnn.fixed_kernels import Filtered, spectrum_and_robustness
from ibverify.verify.cnn.quantities import Start, of_stationary_point
from ibverify.verify.cnn.robustness import dense_robustness, separability_assumed
from ibverify.verify.cnn.trapped_runs import DEEPLY_TRAPPED_RUN, SHALLOW_RUN, TRAPPED_RUN, TrainingRun
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, around, between, covering, exact

_STEPS = 400
_TIGHT = 100 / SHARPNESS  # A sample this far beyond the least margin has weight exp(−100) in the flow.
_SETTLING = 1e-5
_CLEARLY_STRICT = 1e-2
_VANISHED = -1000  # The logarithm of a loss that is 0 in float64.


_TIED_SAMPLES = TrainingRun(
    np.array([[1.0, -0.25], [1.0, 0.5], [1.0, 2.0]]), Weights(np.array([1.0, 0.1]), (np.ones(1),)), 0.2
)
"""All three samples end at margin 1. So the multipliers are not unique, and the shortest ones have a negative entry."""


def training_runs(draw: Draw) -> TrainingRun:
    shape = generators.architectures(draw, sides=(5, 3), widest=(4, 2), depth=2)
    z, start = generators.separable_points(draw, shape, most=3), generators.weights(draw, shape)
    size = draw.real("initial_norm", 0.3, 1.2)
    output, *kernels = (layer / (norm(layer) or 1) * size for layer in start.layers)
    longest = max(norm(sample) for sample in z)
    return TrainingRun(
        z / longest * draw.real("longest", 1, 4), Weights(output, tuple(kernels)), draw.real("step", 0.05, 0.4)
    )


def _fitted(run: TrainingRun) -> Weights:
    """Check a step of plain gradient descent, and run it until the loss is so low that every sample is classified."""
    moved = gradient_descent(run.z, run.start, run.step_size, steps=1, until_log_loss=-np.inf).weights
    losses, gradients = np.exp(-network.outputs(run.start, run.z)), margin_gradients(run.z, run.start)
    step = run.step_size * losses / len(losses)  # Eq. 19-20, for the mean loss.
    error = CERTAINLY * (norm(step @ np.abs(gradients)) + CERTAINLY * norm(run.start.flat()))
    require_same("The first step of gradient descent", moved.flat() - run.start.flat(), step @ gradients, error)
    return gradient_descent(run.z, run.start, run.step_size, steps=_STEPS, until_log_loss=-2.0).weights


def _kkt_terms(weights: Weights, point: Stationarity) -> dict[Named, object]:
    """Measure the terms of the KKT conditions, with error bars for a flow that stops just short of its limit."""
    settling = _SETTLING * norm(weights.flat())
    return {
        claims.theta: around(weights.flat(), settling),
        claims.pull: around(point.pull, settling),
        claims.multiplier: exact(point.multipliers),
        score: around(point.margins, 2 * _TIGHT),
    }


@measures(
    claims.limit_is_global,
    trained_robustness_bounds,
    trained_band_without_root,
    cases=[TRAPPED_RUN, DEEPLY_TRAPPED_RUN],
)
def limit_in_the_trap(run: TrainingRun) -> Measurement:
    """Compute the limit's cost and robustness in exact arithmetic, for a run that provably stays in the trap.

    The run is also trained, and must end where the argument says.
    """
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
    values: dict[Named, Interval] = {
        cost: half * length,
        least_cost: one_frequency.hull(half / radius),
        eps: Interval.point(1) / length,
        eps_dense: radius,
    }
    trained = limit_of_training.measure(run).values
    for quantity, value in values.items():
        covering(value, trained[quantity])  # It raises an alarm if they have no common point.
    return Measurement({**generators.sizes_of(run.start.architecture), training_limit: True, **values}, certified=True)


@measures(
    claims.limit_is_global,
    claims.homogeneous_limit,
    claims.limit_is_stationary,
    trained_robustness_bounds,
    over=training_runs,
    cases=[TRAPPED_RUN, SHALLOW_RUN, _TIED_SAMPLES],
    examples=20,
    search=0,
)
def limit_of_training(run: TrainingRun) -> Measurement:
    """Train to the limit, and measure the KKT conditions there.

    The limit's cost and robustness are given only where it is a strict local minimum with a small residual.
    """
    z, shape = run.z, run.start.architecture
    limit = flow_limit(z, _fitted(run))
    point = stationarity(z, limit, _TIGHT)
    settling = _SETTLING * norm(limit.flat())
    values: dict[Named, object] = {
        **generators.sizes_of(shape),
        training_limit: True,
        **_kkt_terms(limit, point),
        **dict.fromkeys((cost, least_cost, eps, eps_dense)),
    }
    if norm(point.pull - limit.flat()) <= settling and point.curvature >= _CLEARLY_STRICT:
        with separability_assumed():
            rival = checked_optimum(z, shape, starts=2)
        beta = network.predictor(limit)
        error = 20 / SHARPNESS / min(point.curvature, 1)
        least = cheapest_representation(beta, shape.kernel_sizes, starts=1).cost_lower_bound
        require_ordered("The cost of the limit", least, limit.cost, error)
        require_ordered("The least cost", rival.cost_lower_bound, limit.cost, error)
        values[cost] = between(least * (1 - error), limit.cost * (1 + error))
        values[least_cost] = between(rival.cost_lower_bound * (1 - _SETTLING), rival.cost * (1 + _SETTLING))
        values[eps] = around(1 / norm(beta), error / norm(beta))
        values[eps_dense] = dense_robustness(z)
    return Measurement(values)


def runs_on_one_sample(draw: Draw) -> TrainingRun:
    run = training_runs(draw)
    return replace(run, z=run.z[:1])


@measures(
    claims.homogeneous_limit,
    claims.limit_is_stationary,
    over=runs_on_one_sample,
    cases=[TRAPPED_RUN],
    examples=8,
    search=0,
)
def limit_of_descent(run: TrainingRun) -> Measurement:
    """Measure the KKT conditions wherever gradient descent itself comes to rest, with no flow to finish it."""
    if len(run.z) > 1 or not run.start.flat().any():
        raise SolverError("Growing steps need one sample, and a start that is not zero.")
    end = descent_limit(run.z, run.start)
    least = network.outputs(end.weights, run.z).min()
    limit = end.weights.with_entries(end.weights.flat() / (least if least > 0 else 1) ** (1 / len(run.start.layers)))
    reached = end.log_loss < _VANISHED or None
    return Measurement({training_limit: reached, **_kkt_terms(limit, stationarity(run.z, limit, _TIGHT))})


@measures(claims.homogeneous_limit, claims.limit_is_stationary, cases=[TRAPPED_RUN, SHALLOW_RUN])
def training_stopped_early(run: TrainingRun) -> Measurement:
    """Measure the weights as soon as they fit the data, to show that the KKT conditions need the limit."""
    fitted = _fitted(run)
    limit = flow_limit(run.z, fitted).flat()
    early = fitted.with_entries(fitted.flat() / network.outputs(fitted, run.z).min() ** (1 / len(fitted.layers)))
    elsewhere = norm(early.flat() - limit) > _TIGHT * norm(limit)
    return Measurement(
        {training_limit: False if elsewhere else None, **_kkt_terms(early, stationarity(run.z, early, _TIGHT))}
    )


@measures(kantorovich, cases=[TRAPPED_RUN, SHALLOW_RUN])
def spectrum_after_training(run: TrainingRun) -> Measurement:
    """Measure the kernels' spectrum and the robustness at the limit of training.

    The flow stops just short of its limit, so the output weights are solved afresh for the kernels there.
    """
    kernels = flow_limit(run.z, _fitted(run)).kernels
    return spectrum_and_robustness(Filtered(run.z, kernels, np.zeros_like(run.z[0])))


def starts_of_newton(draw: Draw) -> Start:
    shape = generators.architectures(draw, sides=(5, 3), widest=(3, 2), depth=2)
    return Start(generators.separable_points(draw, shape, most=3), generators.weights(draw, shape).kernels)


@measures(kantorovich, over=starts_of_newton, examples=15, search=0)
def spectrum_at_stationary_points(start: Start) -> Measurement:
    """Measure the kernels' spectrum and the robustness at a KKT point that Newton's method finds, saddles included."""
    kernels = stationary_point(start.z, start.kernels).weights.kernels
    measurement = spectrum_and_robustness(Filtered(start.z, kernels, np.zeros_like(start.z[0])))
    if measurement.values[stationary_output]:
        covering(measurement.values[eps], of_stationary_point(start)["eps_kkt"])  # An alarm if they differ.
    return measurement
