"""Measure networks that need not be minimisers: any kernels, under output weights that an SVM supplies."""

from dataclasses import dataclass

import numpy as np

from ibverify.errors import SolverError
from ibverify.language.formula import Named
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import kernel_search, network
from ibverify.numerics.cnn.architecture import Architecture, Weights
from ibverify.numerics.cnn.attack import distances
from ibverify.numerics.cnn.fourier import response
from ibverify.numerics.cnn.readout import best_readout
from ibverify.numerics.cnn.working_set import WorkingSet
from ibverify.studies.cnn.optimum import checked_optimum, dense_optimum
from ibverify.theory.cnn import consequences as claims
from ibverify.theory.cnn.robustness import robustness_bounds
from ibverify.theory.cnn.vocabulary import eps, eps_dense, global_minimiser, margin
from ibverify.verify.cnn import generators
from ibverify.verify.cnn.agreement import require_ordered
from ibverify.verify.cnn.fourier import gain_bound
from ibverify.verify.cnn.minimisers import is_minimiser
from ibverify.verify.cnn.objects import objects_of
from ibverify.verify.cnn.robustness import dense_robustness, separability_assumed
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import ROUNDING, Measurement, around, between, rounded

_STATIONARY = 1e-12
_CLEARLY = 1e-6


@dataclass(frozen=True)
class Improved:
    """A network on the samples `z` that is on its way to an optimum.

    The kernels take `steps` steps of local search. The output weights are the SVM's for them, multiplied by `stretch`.
    """

    z: Array
    kernels: tuple[Array, ...]
    steps: int
    stretch: float


@dataclass(frozen=True)
class Filtered:
    """A network on the samples `z` whose output weights are the SVM's for its kernels, at norm 1, plus `tilt`."""

    z: Array
    kernels: tuple[Array, ...]
    tilt: Array


def improved_networks(draw: Draw) -> Improved:
    shape = generators.architectures(draw, sides=(32, 10), widest=(12, 5))
    z = generators.separable_points(draw, shape, most=12)
    kernels = generators.weights(draw, shape).kernels
    return Improved(z, kernels, draw.integer("steps", 0, 12), draw.real("stretch", 0.95, 1.25))


def filtered_networks(draw: Draw) -> Filtered:
    shape = generators.architectures(draw, sides=(8, 4), widest=(4, 3), depth=3)
    tilt = draw.array("tilt", *shape.input_shape) * (draw.integer("tilted", 0, 4) // 4)  # Zero four times in five.
    return Filtered(generators.separable_points(draw, shape), generators.weights(draw, shape).kernels, tilt)


def _unit(kernels: tuple[Array, ...]) -> list[Array]:
    """Scale each kernel to norm 1, without underflow."""
    if not all(kernel.any() for kernel in kernels):
        raise SolverError("A kernel is zero.")
    scaled = (kernel / np.abs(kernel).max() for kernel in kernels)
    return [kernel / norm(kernel) for kernel in scaled]


def _predictor(weights: Weights) -> tuple[Array, float]:
    """Return the predictor, and the factor by which it magnifies a relative error in the output weights."""
    beta = network.predictor(weights)
    if not beta.any():
        raise SolverError("The predictor is zero.")
    return beta, norm(weights.output) * gain_bound(weights) / norm(beta)


def _weights(instance: Improved) -> Weights:
    """Build the network that the instance describes."""
    z, kernels = instance.z, _unit(instance.kernels)
    if instance.steps:
        shape = Architecture.for_input(z.shape[1:], map(len, kernels))
        start = [kernel[None] for kernel in kernels]
        _, layers = kernel_search.descend(WorkingSet(z).squared_cost, start, shape, instance.steps)
        kernels = [layer[0] for layer in layers]
    with separability_assumed():
        return Weights(best_readout(z, kernels).weights.output * instance.stretch, tuple(kernels))


def _observed(z: Array, weights: Weights) -> dict[Named, object]:
    """Measure the margin, the cost and the robustness of the literal network with these weights."""
    beta, magnification = _predictor(weights)
    reach = magnification * max(norm(sample) for sample in z)
    return {
        **generators.sizes_of(weights.architecture),
        margin: rounded(network.outputs(weights, z).min(), reach * norm(beta)),
        claims.weights_cost: around(weights.cost, 100 * ROUNDING * weights.cost),  # It goes through logarithms.
        eps: rounded(distances(beta, z).min(), reach),
        eps_dense: dense_robustness(z),
    }


_SMOOTHING = np.ones(2)
_NEAR_AND_BEYOND_THE_BAND = (
    Improved(np.array([[1.01, 0.01, 1.01, 0.01]]), (_SMOOTHING,), 0, 1.001),
    Improved(np.array([[1.0, 1.0], [1.0, -0.29]]), (_SMOOTHING, _SMOOTHING), 0, 1.0001),
    Improved(np.array([[[1.01, 0.01], [0.01, 0.01]]]), (np.ones((2, 2)),), 0, 1.001),
    Improved(np.array([[2.0, -1.0]]), (np.ones(1),), 0, 0.5),
    Improved(np.array([[2.0, -1.0]]), (_SMOOTHING,), 0, 0.1),
    Improved(np.array([[2.0, -1.0]]), (_SMOOTHING,), 0, 1.001),
    Improved(np.array([[3.0, -1.0, -1.0]]), (np.array([1.0, 0.0]),), 0, 1.0001),
)


@measures(claims.cheap_predictor, over=improved_networks, cases=_NEAR_AND_BEYOND_THE_BAND, examples=40, search=20)
def cost_and_robustness(instance: Improved) -> Measurement:
    return Measurement(_observed(instance.z, _weights(instance)))


_LOCAL_OPTIMA = (
    Improved(np.array([[2.0, -1.0]]), (_SMOOTHING, _SMOOTHING), 0, 1.0),
    Improved(np.array([[5.0, -4.0]]), (_SMOOTHING, _SMOOTHING), 0, 1.0),
    Improved(np.array([[2.0, 1.0, 1.0]]), (np.array([1.0, -1.0]),), 0, 1.0),
)


@measures(robustness_bounds, claims.band_without_root, claims.odd_side_bound, cases=_LOCAL_OPTIMA)
def robustness_of_other_predictors(instance: Improved) -> Measurement:
    """Measure predictors that are the best for their kernels only, to show that the bounds need a global minimiser."""
    z, weights = instance.z, _weights(instance)
    minimal = is_minimiser(z, weights, checked_optimum(z, weights.architecture))
    # A certified cost does not pin the robustness, so only "no" is a usable answer here.
    values = {**_observed(z, weights), global_minimiser: False if minimal is False else None}
    objects = objects_of(weights, z=z, beta=network.predictor(weights), dense=dense_optimum(z).predictor)
    return Measurement(values, objects=objects)


def spectrum_and_robustness(instance: Filtered) -> Measurement:
    """Measure the extremes of the kernels' spectrum, the robustness, and whether the output weights are stationary.

    Output weights whose margin is within a share g of the widest lie within an angle √(2g) of the SVM's. That angle
    sets the error bar of the robustness.
    """
    z, kernels = instance.z, _unit(instance.kernels)
    with separability_assumed():
        best = best_readout(z, kernels)
    weights = Weights(best.weights.output / norm(best.weights.output) + instance.tilt, tuple(kernels))
    beta, magnification = _predictor(weights)
    longest = max(norm(sample) for sample in z)
    gap = 1 - network.outputs(weights, z).min() / norm(weights.output) / best.widest
    rounding = ROUNDING * gain_bound(weights) * longest / best.widest
    require_ordered("The widest margin for these kernels, over its bound,", 1 - gap, 1, rounding)
    stationary = True if gap <= _STATIONARY else False if gap > _CLEARLY + rounding else None
    angle = np.sqrt(2 * (_STATIONARY + rounding)) if stationary else ROUNDING
    moduli = np.abs([response(kernel, z.shape[1], kernel.ndim) for kernel in kernels])
    low, high = (
        np.prod(np.maximum(moduli + sign * ROUNDING, 0) ** 2, axis=0) / beta.size ** len(kernels) for sign in (-1, 1)
    )
    robustness, error = distances(beta, z).min(), 2 * angle * magnification * longest
    return Measurement(
        {
            claims.stationary_output: stationary,
            claims.q_min: between(low.min(), high.min()),
            claims.q_max: between(low.max(), high.max()),
            eps: between(max(robustness - error, 0), robustness + error),
            eps_dense: dense_robustness(z),
        }
    )


# Kantorovich's inequality is an equality when u has its energy at the two extreme frequencies, inversely to them.
_EXTREMAL = (
    Filtered(np.array([[3.0, -1.0]]), (np.array([3.0, 1.0]),), np.zeros(2)),
    Filtered(np.array([[5.0, -3.0]]), (np.array([3.0, 1.0]), np.array([3.0, 1.0])), np.zeros(2)),
    Filtered(np.array([[1.0, 0.0]]), (np.ones(1),), np.array([0.0, 1.0])),
)


@measures(claims.kantorovich, over=filtered_networks, cases=_EXTREMAL, examples=60, search=60)
def spectrum_of_any_kernels(instance: Filtered) -> Measurement:
    return spectrum_and_robustness(instance)
