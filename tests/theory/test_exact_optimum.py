"""The rational solver and its certificates: they agree with the float solver, and refuse what is not optimal."""

import numpy as np
import pytest
from flint import fmpq

import ibverify
from ibverify.errors import SolverError
from ibverify.language.interval import Interval
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.regulariser import cheapest_representation
from ibverify.theory.cnn import exact_network, exact_relaxation
from ibverify.theory.cnn.exact_network import grid
from ibverify.theory.cnn.exact_optimum import nullity_if_semidefinite, optimum

GAPPED = [[4, 0, 0], [0, 1, 1], [0, 1, 1]]
TWO_POINTS = [[3, -2, -2], [-3, -1, 2]]


def solved(z, kernels):
    return optimum([grid(sample) for sample in z], [grid(kernel) for kernel in kernels])


@pytest.mark.parametrize("dim", [1, 2])
def test_the_rational_network_is_the_torch_network(dim):
    rng = np.random.default_rng(dim)
    output, *kernels = (rng.standard_normal((side,) * dim) for side in (3, 2, 3))
    beta = exact_network.predictor(grid(output.tolist()), [grid(kernel.tolist()) for kernel in kernels])
    gain = exact_network.gain(beta, 2).floats()[0]
    expected = network.predictor(Weights(output, tuple(kernels))).ravel()
    assert [gain * float(entry) for entry in beta.values()] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("z", "kernels", "squared_robustness"),
    [
        ([[2, -1, 2, 0, 0]], [[1, -1]], fmpq(338, 47)),
        ([[2, -1, 2, 0, 0]], [[1, -1, 1]], fmpq(867, 113)),
        (TWO_POINTS, [[1, 1]] * 2, fmpq(62001, 63134)),
        (TWO_POINTS, [[1, -1]] * 3, fmpq(225, 158)),
        ([[[3, 1], [1, 1]]], [[[1, 1], [1, 1]]], fmpq(9)),
    ],
)
def test_a_sole_minimiser_is_what_the_float_solver_finds(z, kernels, squared_robustness):
    exact = solved(z, kernels)
    assert (exact.is_global, exact.is_sole, exact.squared_robustness) == (True, True, squared_robustness)
    both_signs = np.concatenate([z, np.negative(z)]), [1] * len(z) + [-1] * len(z)
    found = ibverify.max_margin(*both_signs, [len(kernel) for kernel in kernels], starts=12)
    assert found.cost**2 == pytest.approx(float(exact.squared_cost))
    assert found.robustness**2 == pytest.approx(float(squared_robustness), rel=1e-5)


@pytest.mark.parametrize(
    ("z", "kernels"),
    [
        ([[2, -1, 2, 0, 0]], [[1, 1]]),
        ([[2, -1, 2, 0, 0]], [[1000, -1001, 1000]]),
        ([[2, -1]], [[1, 1]] * 2),
        (TWO_POINTS, [[1, -1]] * 2),
        (TWO_POINTS, [[1, 1]] * 3),
        (TWO_POINTS, [[1, 1], [100, 99]]),
        ([[100, 100], [100, -30]], [[1, 1]] * 2),
        ([[[3, 1], [1, 1]]], [[[1, 1], [1, 0]]]),
    ],
)
def test_other_kernels_get_no_certificate(z, kernels):
    found = solved(z, kernels)
    assert not found.is_global
    assert not found.is_sole


def test_a_tie_is_global_but_not_sole():
    found = solved([[1, 0]], [[2, 1]])
    assert (found.is_global, found.is_sole) == (True, False)
    assert list(found.predictor.values()) == [1, fmpq(4, 5)]
    assert not solved([[1, 0]], [[1, 1]] * 2).is_sole


def test_kernels_that_block_the_data_are_refused():
    with pytest.raises(SolverError, match="inseparable"):
        solved([[1, -1]], [[1, 1]])


@pytest.mark.parametrize(
    ("matrix", "nullity"),
    [
        ([[2, 1], [1, 2]], 0),
        ([[1, 1], [1, 1]], 1),
        ([[0, 0], [0, 0]], 2),
        ([[0, 0], [0, -1]], None),
        ([[-1, 0], [0, -1]], None),
    ],
)
def test_semidefiniteness(matrix, nullity):
    assert nullity_if_semidefinite(matrix) == nullity


def test_the_relaxation_is_pinned_only_by_optimal_channels():
    flat, chequered = grid([[1, 1], [1, 1]]), grid([[1, -1], [-1, 1]])
    assert exact_relaxation.relaxed_squared_cost(grid(GAPPED), [flat, chequered]) == Interval.point(16)
    assert exact_relaxation.relaxed_squared_cost(grid(GAPPED), [flat]).low == 0


@pytest.mark.parametrize("beta", [GAPPED, [[1, 2, 0], [-1, 3, 1], [0, 2, -2]]])
def test_branch_and_bound_proves_a_true_floor_and_no_false_one(beta):
    reached = cheapest_representation(np.array(beta, dtype=float), (2,), starts=10).weights.cost ** 2
    below, above = (fmpq(round(1000 * share * reached), 1000) for share in (0.9, 1.001))
    assert exact_relaxation.squared_cost_above(grid(beta), below).floats()[1] >= reached * (1 - 1e-9)
    with pytest.raises(SolverError, match="did not show"):
        exact_relaxation.squared_cost_above(grid(beta), above)
