"""Measure rescaled weights, in exact and ball arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from ibverify.errors import SolverError
from ibverify.language.formula import Named
from ibverify.language.interval import Interval, rational
from ibverify.numerics.arrays import norm
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.theory.cnn import exact_network
from ibverify.theory.cnn import misprints as claims
from ibverify.theory.cnn.exact_network import Grid, dot, grid
from ibverify.theory.cnn.vocabulary import beta, theta_sq
from ibverify.verify.cnn import generators
from ibverify.verify.cnn.fourier import gain_bound
from ibverify.verify.cnn.regulariser import enclosed_regulariser
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, Objects, exact

_WELL_RESOLVED = 1e-4


@dataclass(frozen=True)
class Division:
    """Weights that are all divided by `divisor`, which is the root of 1 + delta of this `order`."""

    weights: Weights
    divisor: float
    order: int


def divisions(draw: Draw) -> Division:
    shape = generators.architectures(draw, sides=(5, 2), widest=(3, 2), depth=3)
    order = shape.depth + draw.one_of("order", (1, 1, 1, 0))
    return Division(generators.weights(draw, shape), draw.real("divisor", 0.8, 3), order)


def _predictor(layers: Sequence[Grid]) -> list[Interval]:
    """Enclose each entry of the predictor of these layers, of which the output weights come first."""
    output, *kernels = layers
    gain = exact_network.gain(output, len(kernels))
    return [gain * Interval.point(entry) for entry in exact_network.predictor(output, kernels).values()]


def _exact_values(instance: Division) -> dict[Named, object]:
    """Compute the predictor and the squared norm of the weights, before and after the division."""
    if not (instance.divisor > 0 and 0 < instance.order <= 100):
        raise SolverError("The divisor must be a positive root of small order.")
    divisor = rational(instance.divisor)
    layers = [grid(layer.tolist()) for layer in instance.weights.layers]
    shrunk = [{place: entry / divisor for place, entry in layer.items()} for layer in layers]
    return {
        **generators.sizes_of(instance.weights.architecture),
        claims.divisor: divisor,
        claims.delta: divisor**instance.order - 1,
        beta: _predictor(layers),
        theta_sq: sum(dot(layer, layer) for layer in layers),
        claims.shrunk_beta: _predictor(shrunk),
        claims.shrunk_sq: sum(dot(layer, layer) for layer in shrunk),
    }


def _objects(weights: Weights, cheapest: Weights | None) -> Objects:
    """Return the proofs' objects: the weights, and the `cheapest` that give the reduced predictor."""
    from ibverify.theory.cnn.proofs import misprints as proof
    from ibverify.verify.cnn.objects import objects_of

    sizes = objects_of(cheapest or weights.architecture)()
    kernels = [exact(kernel) for kernel in weights.kernels]
    return sizes and {**sizes, proof.outputs: exact(weights.output), proof.kernels: kernels}


_ONES = Weights(np.ones(1), (np.ones(1),))


@measures(
    claims.rescaling,
    claims.corrected_rescaling,
    claims.rescaled_cost,
    over=divisions,
    cases=[Division(_ONES, 2.0, 1), Division(_ONES, 2.0, 2)],
    examples=60,
    search=0,
)
def divided_weights(instance: Division) -> Measurement:
    """Measure a division exactly. The regulariser is known only if all kernels have size 1.

    There the predictor's norm fixes the product of the layers' norms, so by AM-GM equal norms are cheapest.
    """
    values: dict[Named, object] = _exact_values(instance) | dict.fromkeys((claims.cheapest_weights, claims.reduced_R))
    if instance.weights.architecture.size_product == 1:
        squares = [dot(layer, layer) for layer in (grid(layer.tolist()) for layer in instance.weights.layers)]
        product = Interval.point(np.prod(squares) / rational(instance.divisor) ** (2 * instance.order))
        values[claims.cheapest_weights] = len(set(squares)) == 1
        values[claims.reduced_R] = Interval.point(len(squares)) * product ** Interval.point(Fraction(1, len(squares)))
    return Measurement(values, certified=True, objects=partial(_objects, instance.weights, None))


_EDGES = (
    Division(_ONES, 1.001, 2),
    Division(_ONES, 2.0, 1),
    Division(_ONES, 1.0, 2),
    Division(_ONES, 0.5, 2),
    Division(Weights(np.zeros(1), (np.zeros(1),)), 2.0, 2),
    Division(Weights(np.ones(2), (np.ones(2), np.ones(2))), 1.5, 3),
)


@measures(claims.corrected_rescaled_cost, over=divisions, cases=_EDGES, examples=25, search=20)
def regulariser_after_division(instance: Division) -> Measurement:
    """Measure a division, with the regulariser of the reduced predictor from the solver."""
    weights, values = instance.weights, _exact_values(instance)
    predictor, terms = network.predictor(weights), norm(weights.output) * gain_bound(weights)
    if weights.flat().any() and not norm(predictor) > max(_WELL_RESOLVED * terms, 1e-100):
        raise SolverError("Rounding or underflow hides too much of the predictor.")
    reduced = predictor / instance.divisor**instance.order
    regulariser, cheapest = enclosed_regulariser(reduced, weights.architecture.kernel_sizes)
    return Measurement({**values, claims.reduced_R: regulariser}, objects=partial(_objects, weights, cheapest))
