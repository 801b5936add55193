"""Measure predictors at and near the optimum of Eq. 5. Their cost alone says which are minimisers."""

from dataclasses import dataclass

import numpy as np

from ibverify.errors import SolverError
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.attack import distances
from ibverify.numerics.cnn.readout import best_readout
from ibverify.numerics.cnn.regulariser import cheapest_representation
from ibverify.numerics.cnn.solver import CERTIFIED_GAP, MaxMargin
from ibverify.studies.cnn.optimum import checked_optimum
from ibverify.theory.cnn import consequences
from ibverify.theory.cnn import robustness as claims
from ibverify.theory.cnn.vocabulary import beta_norm, eps, global_minimiser, margin, theta_sq
from ibverify.verify.cnn import generators
from ibverify.verify.cnn.generators import Problem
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
    if least >= 1 - CERTIFIED_GAP and weights.cost <= best.cost_lower_bound * (1 + CERTIFIED_GAP):
        return True
    if least < 1 - _CLEARLY:
        return False
    own = cheapest_representation(network.predictor(weights), best.kernel_sizes, starts=0)
    return False if own.cost_lower_bound > best.cost * (1 + _CLEARLY) else None


_STRETCHED = [StretchedOptimum(Problem(np.array([[2.0, -1.0, 0.0]]), (2,)), stretch) for stretch in (0.5, 1.001)]


@measures(
    claims.robustness_of_minimiser,
    consequences.problems_agree,
    over=stretched_optima,
    cases=_STRETCHED,
    examples=20,
    search=0,
)
def optimum_under_certified_kernels(instance: StretchedOptimum) -> Measurement:
    """Measure the margin, robustness and norm of a network whose kernels are certified to be optimal.

    The solver supplies only the kernels and the certificate, so no margin here was set to 1 by rescaling.
    """
    z, shape = instance.problem.z, instance.problem.architecture
    with separability_assumed():
        best = checked_optimum(z, shape, starts=1)
        if not best.certified_global:
            raise SolverError("The optimum has no certificate.")
        optimal = best_readout(z, best.weights.kernels).weights
    weights = Weights(optimal.output * instance.stretch, optimal.kernels).balanced()
    beta = network.predictor(weights)
    least, robustness = network.outputs(weights, z).min(), distances(beta, z).min()
    error = 2 * CERTIFIED_GAP + rounding_of(z, best)  # What `is_minimiser` lets pass.
    optimal_sq = optimal.balanced().squared_norm
    costs = best.cost_lower_bound * (1 - error), best.cost * (1 + error)
    return Measurement(
        {
            global_minimiser: is_minimiser(z, weights, best),
            margin: around(least, error * abs(least)),
            eps: around(robustness, error * robustness),
            beta_norm: rounded(norm(beta)),
            theta_sq: rounded(weights.squared_norm),
            consequences.optimal_sq: around(optimal_sq, 2 * error * optimal_sq),
            consequences.optimal_R: between(*(shape.squared_norm_at(cost) for cost in costs)),
        }
    )
