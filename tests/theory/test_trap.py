from fractions import Fraction

import numpy as np
import pytest

from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.descent import flow_limit, gradient_descent
from ibverify.theory.cnn.trap import trapped_limit


def limit(z, layers, step=0.1):
    return trapped_limit([Fraction(v) for v in z], [[Fraction(v) for v in layer] for layer in layers], Fraction(step))


@pytest.mark.parametrize("seed", range(4))
def test_real_training_ends_where_the_trap_says(seed):
    rng = np.random.default_rng(seed)
    z, layers = np.array([2, -1]) + rng.uniform(-0.1, 0.1, 2), rng.uniform(0.9, 1.1, (3, 2))
    fitted = gradient_descent(z[None], Weights(layers[0], tuple(layers[1:])), 0.1, steps=200, until_log_loss=-3)
    reached = network.predictor(flow_limit(z[None], fitted.weights))
    assert reached == pytest.approx([float(entry) for entry in limit(z, layers)], rel=1e-6)


@pytest.mark.parametrize(
    ("z", "layers", "step"),
    [
        ((2, -1), [(1, -1), (1, 1), (1, 1)], 0.1),
        ((2, -1), [(2, 1), (1, 1), (1, 1)], 0.1),
        ((1, -2), [(1, 1)] * 3, 0.1),
        ((2, -1), [(1, 1)] * 3, 4),
        ((2, -1), [(1, 1)] * 2, 0.1),
    ],
)
def test_nothing_is_claimed_outside_the_trap(z, layers, step):
    assert limit(z, layers, step) is None
