import itertools

import numpy as np
import pytest
import torch

from ibverify import InputError, SolverError
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.descent import flow_limit, gradient_descent, log_loss
from ibverify.numerics.cnn.fourier import fast_predictor
from ibverify.numerics.cnn.regulariser import cheapest_representation
from ibverify.numerics.cnn.stationarity import stationarity
from ibverify.numerics.device import tensor


def random_weights(n, dim, sizes):
    rng = np.random.default_rng(0)
    return Weights(rng.standard_normal((n,) * dim), tuple(rng.standard_normal((s,) * dim) for s in sizes))


def test_convolution_is_a_scaled_circular_cross_correlation():
    assert network.convolve(tensor([1, 2, 3]), tensor([[1, 0, 0, 0]])).tolist() == [[0.5, 0, 1.5, 1]]


def test_2d_convolution_is_equation_13():
    weights = random_weights(4, 2, [3])
    h, (k,) = weights.output, weights.kernels
    expected = sum(k[a, b] * np.roll(h, (-a, -b), (0, 1)) for a, b in itertools.product(range(3), repeat=2)) / 4
    assert network.last_layer(weights, h) == pytest.approx(expected)


def test_a_kernel_wider_than_the_input_is_refused():
    with pytest.raises(InputError, match="wider than the input"):
        network.convolve(tensor([1, 2, 3]), tensor([[1, 0]]))


@pytest.mark.parametrize(("n", "dim", "sizes"), [(1, 1, [1]), (7, 1, [3, 7, 2]), (5, 2, [2, 5]), (4, 2, [3] * 9)])
def test_the_fast_predictor_is_the_literal_one(n, dim, sizes):
    weights = random_weights(n, dim, sizes)
    assert fast_predictor(weights) == pytest.approx(network.predictor(weights), rel=1e-9, abs=1e-14)


def test_regulariser_for_kernels_of_size_1():
    beta = random_weights(3, 2, [1]).output
    expected = 3 * (3**2 * np.linalg.norm(beta)) ** (2 / 3)
    assert cheapest_representation(beta, (1, 1)).weights.squared_norm == pytest.approx(expected)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_regulariser_for_size_2_against_a_scan(depth):
    beta = random_weights(5, 1, [1]).output
    power = 1 + np.linspace(-1, 1, 20001)[1:, None] * np.cos(2 * np.pi * np.arange(5) / 5)
    scanned = np.sqrt((np.abs(np.fft.fft(beta)) ** 2 / 5 / power**depth).sum(axis=1).min())
    found = cheapest_representation(beta, (2,) * depth)
    assert [found.cost_lower_bound, found.weights.cost] == pytest.approx([scanned, scanned], rel=1e-6)


def test_the_regularisers_certificate_leaves_a_real_gap_open():
    found = cheapest_representation(np.array([[4.0, 0, 0], [0, 1, 1], [0, 1, 1]]), (2,))
    assert found.weights.architecture.squared_norm_at(found.cost_lower_bound) == pytest.approx(24, rel=1e-6)
    assert found.weights.squared_norm == pytest.approx(25.426, abs=1e-3)


def test_log_loss_survives_extreme_margins():
    assert log_loss(torch.tensor([-710.0, 746.0], dtype=torch.float64)).item() == pytest.approx(710 - np.log(2))
    assert log_loss(torch.tensor([746.0], dtype=torch.float64)).item() == -746


def test_one_step_of_descent_by_hand():
    run = gradient_descent(np.array([[2.0]]), Weights(np.ones(1), (np.array([0.5]),)), 0.1, steps=1, until_log_loss=-9)
    assert run.weights.flat() == pytest.approx([1 + 0.1 / np.e, 0.5 + 0.2 / np.e])


def test_divergence_is_reported():
    with pytest.raises(SolverError, match="diverged"):
        gradient_descent(np.array([[1.0], [-2.0]]), random_weights(1, 1, [1]), 1e6, steps=9, until_log_loss=-9)


def test_the_flow_reaches_a_limit_that_finite_runs_stop_short_of():
    z = np.array([[2.0, 1, 0, 0]])
    fitted = gradient_descent(z, random_weights(4, 1, [4]), 0.2, steps=500, until_log_loss=-2).weights
    assert 1 / np.linalg.norm(network.predictor(flow_limit(z, fitted))) == pytest.approx(1.5, rel=1e-6)


def test_stationarity_tells_minima_saddles_and_other_points_apart():
    z = np.array([[2.0, -1]])
    deep, shallow = (Weights(np.ones(2), (np.ones(2),) * depth) for depth in (2, 1))
    for weights, strict in ((deep, True), (shallow, False)):
        point = stationarity(z, weights, 1e-6)
        assert point.pull == pytest.approx(weights.flat())
        assert (point.curvature > 0) == strict
    other = random_weights(2, 1, [2])
    assert stationarity(z, other, 1e-6).pull != pytest.approx(other.flat(), abs=0.01)
