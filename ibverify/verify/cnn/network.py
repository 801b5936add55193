"""Measure the literal network as a function of its input and of its weights."""

from dataclasses import dataclass

import numpy as np

from ibverify.language.evaluation import Entries
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.theory.cnn import network as claims
from ibverify.theory.cnn.vocabulary import beta, f
from ibverify.verify.cnn import generators
from ibverify.verify.cnn.fourier import gain_bound, network_inputs
from ibverify.verify.cnn.objects import objects_of
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, exact, rounded


@dataclass(frozen=True)
class ScaledNetwork:
    """A network, an input `x`, and a factor `alpha` for all the weights."""

    weights: Weights
    x: Array
    alpha: float


def scaled_networks(draw: Draw) -> ScaledNetwork:
    drawn = network_inputs(draw)
    return ScaledNetwork(drawn.weights, drawn.x, draw.real("alpha", -3, 3))


def _outputs(weights: Weights, batch: Array) -> Entries:
    return rounded(network.outputs(weights, batch), norm(weights.output) * gain_bound(weights) * norm(batch[0]))


@measures(claims.linear_in_input, claims.homogeneous_in_weights, over=scaled_networks)
def network_outputs(instance: ScaledNetwork) -> Measurement:
    """Run the network on x and on the unit vectors, and on x again with scaled weights."""
    weights, x = instance.weights, instance.x
    return Measurement(
        {
            **generators.sizes_of(weights.architecture),
            claims.x: exact(x),
            claims.alpha: exact(instance.alpha),
            f: _outputs(weights, x[None]),
            beta: _outputs(weights, np.eye(x.size).reshape(-1, *x.shape)),
            claims.f_scaled: _outputs(weights.with_entries(instance.alpha * weights.flat()), x[None]),
        },
        objects=objects_of(weights, x=x),
    )
