"""Measure the regulariser, on weights that the literal network is seen to turn into the predictor."""

import math
from dataclasses import dataclass

import numpy as np

from ibverify.errors import SolverError
from ibverify.language.evaluation import Entries
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Architecture, Weights
from ibverify.numerics.cnn.fourier import dft, realise
from ibverify.numerics.cnn.regulariser import cheapest_representation
from ibverify.theory.cnn import consequences, vocabulary
from ibverify.theory.cnn import regulariser as claims
from ibverify.theory.cnn.vocabulary import R, beta_norm, theta_sq
from ibverify.verify.cnn import generators
from ibverify.verify.cnn.agreement import CERTAINLY, require_ordered, require_same
from ibverify.verify.cnn.fourier import gain_bound
from ibverify.verify.cnn.objects import objects_of
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import ROUNDING, Measurement, around, between, rounded

_SUBNORMAL = 1e-300  # Below this, rounding is no longer relative.
_REALISED = 1e-11
_CERTIFICATE_ROUNDING = 1e-8


@dataclass(frozen=True)
class Predictor:
    """A predictor, and the kernel sizes of the network that is to compute it."""

    beta: Array
    kernel_sizes: tuple[int, ...]


def unbalanced_weights(draw: Draw) -> Weights:
    weights = generators.weights(draw, generators.architectures(draw))
    return Weights(weights.output * draw.magnitude("imbalance", 1e-2, 1e2), weights.kernels)


def predictors(draw: Draw) -> Predictor:
    shape = generators.architectures(draw, sides=(8, 4), depth=3)
    return Predictor(draw.array("beta", *shape.input_shape) * draw.magnitude("scale", 1e-3, 1e3), shape.kernel_sizes)


def measured_predictor(weights: Weights) -> Entries:
    """Measure the entries of the literal network's predictor."""
    return rounded(network.predictor(weights), norm(weights.output) * gain_bound(weights))


def enclosed_regulariser(beta: Array, kernel_sizes: tuple[int, ...]) -> tuple[Entries, Weights | None]:
    """Enclose R(beta): from below by a certificate, and from above by weights that do compute `beta`.

    Those weights are returned too, unless `beta` is zero.
    """
    if not beta.any():
        return between(0, 0), None
    found = cheapest_representation(beta, kernel_sizes)
    realised, terms = network.predictor(found.weights), norm(found.weights.output) * gain_bound(found.weights)
    require_same("The predictor that the weights were built for", beta, realised, CERTAINLY * terms + _SUBNORMAL)
    if not norm(realised - beta) <= _REALISED * norm(beta):
        raise SolverError("Rounding keeps the weights from computing the predictor that they were built for.")
    least = found.weights.architecture.squared_norm_at(found.cost_lower_bound)
    require_ordered("The regulariser", least, found.weights.squared_norm + _SUBNORMAL)
    most = found.weights.squared_norm
    return between(least * (1 - _CERTIFICATE_ROUNDING), most * (1 + _CERTIFICATE_ROUNDING)), found.weights


@measures(claims.balanced_norms, over=unbalanced_weights)
def rebalanced_layers(weights: Weights) -> Measurement:
    """Measure the weights before and after their layers are rescaled to equal norms."""
    norms = [norm(layer) for layer in weights.layers]
    balanced = weights.balanced() if all(norms) else None
    return Measurement(
        {
            **generators.sizes_of(weights.architecture),
            theta_sq: rounded(weights.squared_norm),
            claims.norm_product: rounded(math.prod(norms)) if balanced else 0,
            vocabulary.beta: measured_predictor(weights),
            claims.balanced_sq: balanced and rounded(balanced.squared_norm),
            claims.balanced_beta: balanced and measured_predictor(balanced),
        },
        objects=objects_of(weights),
    )


@measures(claims.fourier_form, over=unbalanced_weights)
def fourier_witnesses(weights: Weights) -> Measurement:
    """Measure the Fourier sum of the weights' unit kernels, and the weights that Eq. 63 builds from those kernels."""
    shape, beta = weights.architecture, network.predictor(weights)
    if not (beta.any() and all(layer.any() for layer in weights.layers)):
        raise SolverError("The predictor is zero, and its kernels need not have a direction.")
    units = [kernel / norm(kernel) for kernel in weights.kernels]
    gains = np.abs([dft(unit, shape.n) for unit in units])
    moduli, noise = np.abs(dft(beta, shape.n)), ROUNDING * norm(weights.output) * gain_bound(weights)
    passed = gains.all(axis=0)
    if (moduli[~passed] > noise).any() or (gains[:, passed] <= 2 * ROUNDING).any():
        raise SolverError("A kernel nearly blocks a frequency, so the Fourier sum is not resolved.")
    low, high = (
        float(np.sum((np.maximum(moduli + sign * noise, 0) / np.prod(gains - sign * ROUNDING, axis=0))[passed] ** 2))
        for sign in (-1, 1)
    )
    if not low > 0:
        raise SolverError("The predictor is within rounding of zero.")
    rebuilt = realise(beta, units)
    return Measurement(
        {
            **generators.sizes_of(shape),
            theta_sq: rounded(weights.squared_norm),
            claims.fourier_sum: between(low, high),
            vocabulary.beta: measured_predictor(weights),
            claims.rebuilt_sq: around(rebuilt.squared_norm, rebuilt.squared_norm * (high / low - 1)),
            claims.rebuilt_beta: measured_predictor(rebuilt),
        },
        objects=objects_of(weights),
    )


@measures(claims.regulariser_bounds, claims.regulariser_bounds_2d, over=predictors, examples=60, search=60)
def regulariser_of_predictor(instance: Predictor) -> Measurement:
    shape = Architecture.for_input(instance.beta.shape, instance.kernel_sizes)
    regulariser, weights = enclosed_regulariser(instance.beta, instance.kernel_sizes)
    return Measurement(
        {**generators.sizes_of(shape), beta_norm: rounded(norm(instance.beta)), R: regulariser},
        objects=objects_of(weights or shape, beta=instance.beta),
    )


def wide_predictors(draw: Draw) -> Predictor:
    """Draw a predictor for kernels as wide as the input. The first kernel is sometimes narrower."""
    shape = generators.architectures(draw, sides=(6, 3), depth=3)
    first = shape.n if draw.integer("full", 0, 4) else shape.kernel_sizes[0]
    beta = draw.array("beta", *shape.input_shape) * draw.magnitude("scale", 1e-2, 1e2)
    return Predictor(beta, (first, *(shape.n,) * (shape.depth - 1)))


_NARROW = Predictor(np.array([1.0, 0.0, 1.0, 0.0]), (2,))


@measures(consequences.full_width, over=wide_predictors, cases=[_NARROW], examples=30)
def regulariser_at_full_width(instance: Predictor) -> Measurement:
    beta = instance.beta
    moduli, noise = np.abs(dft(beta, len(beta))), ROUNDING * norm(beta) + _SUBNORMAL
    return Measurement(
        {
            **generators.sizes_of(Architecture.for_input(beta.shape, instance.kernel_sizes)),
            R: enclosed_regulariser(beta, instance.kernel_sizes)[0],
            consequences.b_abs: between(np.maximum(moduli - noise, 0), moduli + noise),
        }
    )
