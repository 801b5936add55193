"""Measure predictors at and near the optimum of Eq. 5. Their cost alone says which are minimisers."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from ibverify.errors import SolverError
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.attack import distances
from ibverify.numerics.cnn.readout import best_readout
from ibverify.numerics.cnn.regulariser import cheapest_representation
from ibverify.numerics.cnn.solver import CERTIFIED_GAP, MaxMargin
from ibverify.numerics.cnn.stationarity import margin_gradients
from ibverify.studies.cnn.optimum import checked_optimum
from ibverify.theory.cnn import consequences
from ibverify.theory.cnn import robustness as claims
from ibverify.theory.cnn.vocabulary import beta_norm, eps, global_minimiser, margin, theta_sq
from ibverify.verify.cnn import generators
from ibverify.verify.cnn.agreement import require_ordered
from ibverify.verify.cnn.generators import Problem
from ibverify.verify.cnn.objects import objects_of
from ibverify.verify.cnn.robustness import rounding_of, separability_assumed
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, around, between, rounded

_CLEARLY = 1e-4


@dataclass(frozen=True)
class StretchedOptimum:
    """A problem's optimal network, with its output weights multiplied by `stretch`."""

    problem: Problem
    stretch: float


def stretched_optima(draw: Draw) -> StretchedOptimum:
    shape = generators.architectures(draw, sides=(6, 3), widest=(4, 2), depth=2)
    problem = Problem(generators.separable_points(draw, shape), shape.kernel_sizes)
    return StretchedOptimum(problem, draw.magnitude("stretch", 0.7, 4) if draw.integer("stretched", 0, 1) else 1.0)


def is_minimiser(z: Array, weights: Weights, best: MaxMargin) -> bool | None:
    """Say whether these weights solve Eq. 5, of which `best` is the solver's answer. None means undecided.

    They do if they are feasible and meet the lower bound of `best`, both to within `CERTIFIED_GAP`. They do not if
    they are clearly infeasible, or if their predictor is certified to cost clearly more than `best`.
    """
    least = network.outputs(weights, z).min()
    if least > 0:
        require_ordered("The least cost", best.cost_lower_bound, weights.cost / least, 10 * rounding_of(z, best))
    if least >= 1 - CERTIFIED_GAP and weights.cost <= best.cost_lower_bound * (1 + CERTIFIED_GAP):
        return True
    if least < 1 - _CLEARLY:
        return False
    own = cheapest_representation(network.predictor(weights), best.kernel_sizes, starts=0)
    return False if own.cost_lower_bound > best.cost * (1 + _CLEARLY) else None


def _least_squared_norm(z: Array, optimal: Weights) -> float | None:
    """Solve Eq. 21 itself, by SLSQP in the literal network's weights. Return None if that fails.

    It starts from the optimum's directions, at a margin above 1 and with layers of unequal norms. So the value
    owes nothing to the balancing of Eq. 58-62 or to the cost of Eq. 71, on which the solver's optimum rests.
    """
    beta, degree = network.predictor(optimal), len(optimal.layers)
    unit = math.prod(map(norm, optimal.layers)) ** (1 / degree)  # In this unit the unknowns are near 1.
    scaled, start = z * unit**degree, [layer / norm(layer) * (1 + 0.1 * i) for i, layer in enumerate(optimal.layers)]
    feasible = {
        "type": "ineq",
        "fun": lambda flat: network.outputs(optimal.with_entries(flat), scaled) - 1,
        "jac": lambda flat: margin_gradients(scaled, optimal.with_entries(flat)),
    }
    found = minimize(
        lambda flat: (flat @ flat / 2, flat),
        np.concatenate([layer.ravel() for layer in start]),
        jac=True,
        method="SLSQP",
        constraints=feasible,
        options={"ftol": 1e-10, "maxiter": 30},
    )
    weights = optimal.with_entries(found.x * unit)
    if found.success and norm(network.predictor(weights) - beta) <= _CLEARLY * norm(beta):
        return weights.squared_norm
    return None


_STRETCHED = [StretchedOptimum(Problem(np.array([[2.0, -1.0, 0.0]]), (2,)), stretch) for stretch in (0.5, 1.001)]


@separability_assumed()
def _certified(problem: Problem) -> tuple[MaxMargin, Weights]:
    """Return the solver's certified optimum, and its kernels under the output weights of a literal SVM."""
    best = checked_optimum(problem.z, problem.architecture, starts=2)
    if not best.certified_global:
        raise SolverError("The optimum has no certificate.")
    return best, best_readout(problem.z, best.weights.kernels).weights


@measures(claims.robustness_of_minimiser, over=stretched_optima, cases=_STRETCHED, examples=20, search=0)
def optimum_under_certified_kernels(instance: StretchedOptimum) -> Measurement:
    """Measure the margin, robustness and norm of a network whose kernels are certified to be optimal.

    The solver supplies only the kernels and the certificate, so no margin here was set to 1 by rescaling.
    """
    z, (best, optimal) = instance.problem.z, _certified(instance.problem)
    weights = Weights(optimal.output * instance.stretch, optimal.kernels).balanced()
    beta = network.predictor(weights)
    least, robustness = network.outputs(weights, z).min(), distances(beta, z).min()
    error = 2 * CERTIFIED_GAP + rounding_of(z, best)  # What `is_minimiser` lets pass.
    return Measurement(
        {
            global_minimiser: is_minimiser(z, weights, best),
            margin: around(least, error * abs(least)),
            eps: around(robustness, error * robustness),
            beta_norm: rounded(norm(beta)),
        },
        objects=objects_of(weights, z=z, beta=beta, optimum=best),
    )


def feasible_optima(draw: Draw) -> StretchedOptimum:
    """Draw an optimum that is stretched, since floats cannot show that a margin of exactly 1 is at least 1."""
    return StretchedOptimum(stretched_optima(draw).problem, draw.magnitude("room", 1.001, 4))


@measures(consequences.problems_agree, over=feasible_optima, cases=_STRETCHED, examples=20, search=0)
def optima_of_both_problems(instance: StretchedOptimum) -> Measurement:
    """Measure the optimum of Eq. 22 by the solver's certificate, and that of Eq. 21 by a method of its own."""
    z, (best, optimal) = instance.problem.z, _certified(instance.problem)
    weights = Weights(optimal.output * instance.stretch, optimal.kernels).balanced()
    least, least_sq = network.outputs(weights, z).min(), _least_squared_norm(z, optimal)
    error = 2 * CERTIFIED_GAP + rounding_of(z, best)
    costs = best.cost_lower_bound * (1 - error), best.cost * (1 + error)
    return Measurement(
        {
            margin: around(least, error * abs(least)),
            theta_sq: rounded(weights.squared_norm),
            consequences.optimal_sq: least_sq and around(least_sq, 2 * error * least_sq),
            consequences.optimal_R: between(*map(optimal.architecture.squared_norm_at, costs)),
        }
    )
