from functools import reduce

import cvxpy as cp
import numpy as np
import pytest
import torch

import ibverify
from ibverify import InputError, NotSeparableError, max_margin
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.enclosure import enclose_minimisers
from ibverify.numerics.cnn.working_set import WorkingSet


def planted(seed, samples, *shape):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((samples, *shape))
    return x, np.sign(x.reshape(samples, -1) @ rng.standard_normal(x[0].size))


@pytest.mark.parametrize(("shape", "sizes"), [((3,), (3, 3)), ((6,), (2, 2, 2)), ((3, 3), (2, 3)), ((5, 5), (2, 2))])
def test_no_weights_cost_less_than_the_bound_for_deep_networks(shape, sizes):
    for seed in range(5):
        x, y = planted(seed, 1 + seed, *shape)
        cheapest = max_margin(x, y, sizes, seed=1, starts=8).cost
        assert max_margin(x, y, sizes, starts=1).cost_lower_bound <= cheapest * (1 + 1e-9)


@pytest.mark.soak
def test_the_uncertified_mnist_rows_are_matched_or_beaten():
    rows = {7: 1.697750, (3, 3): 1.027451, (3, 3, 3): 0.561493, (5, 5): 0.856523}
    for result, cost in zip(ibverify.margin("mnist01", list(rows)).results, rows.values(), strict=True):
        assert result.cost <= cost + 1e-6


def test_certified_mnist_rows():
    rows = {
        1: (2.7461525, 0.3641458),
        2: (1.9795296, 0.3137257),
        3: (1.8222145, 0.2964946),
        5: (1.7337482, 0.2851929),
        28: (1.2923591, 0.2205354),
    }
    found = ibverify.margin("mnist01", list(rows))
    assert len(found.dataset.z) == 12665
    for result, expected in zip(found.results, rows.values(), strict=True):
        assert result.certified_global
        assert (result.cost, result.robustness) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("seed", "n", "size"), [(0, 5, 1), (1, 5, 2), (2, 6, 3), (3, 7, 5), (4, 6, 6)])
def test_one_layer_in_1d_agrees_with_the_semidefinite_program(seed, n, size):
    x, y = planted(seed, 12, n)
    gram = cp.Variable((n + size, n + size), PSD=True)  # Of the output weights and the kernel.
    beta = cp.hstack([sum(gram[(m - j) % n, n + j] for j in range(size)) for m in range(n)])
    optimum = cp.Problem(cp.Minimize(cp.trace(gram) / 2), [(y[:, None] * x) @ beta >= 1]).solve(cp.CLARABEL)
    found = max_margin(x, y, (size,))
    assert found.certified_global
    assert found.cost == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize(("shape", "sizes"), [((6,), (2, 3)), ((4, 4), (2,)), ((4, 4), (3, 1, 2))])
def test_the_weights_realise_a_feasible_predictor(shape, sizes):
    x, y = planted(0, 150, *shape)
    found = max_margin(x, y, sizes)
    assert (y * network.outputs(found.weights, x)).min() == pytest.approx(1)
    assert network.predictor(found.weights) == pytest.approx(found.predictor)
    assert found.weights.squared_norm == pytest.approx(found.weights.architecture.squared_norm_at(found.cost))
    assert 0 < found.cost_lower_bound <= found.cost


@pytest.mark.parametrize("scale", [1e-200, 1e-8, 1, 1e8, 1e200])
def test_the_datas_scale_does_not_matter(scale):
    assert max_margin(scale * np.eye(2), [1, -1]).robustness == pytest.approx(scale / np.sqrt(2), rel=1e-12, abs=0)
    x, y = planted(1, 9, 5)
    assert max_margin(scale * x, y, 3).cost * scale == pytest.approx(max_margin(x, y, 3).cost, rel=1e-8)


@pytest.mark.parametrize("gap", [1e-4, 1e-7])
def test_barely_separable_data_is_separated(gap):
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    assert max_margin(np.array([[1, gap], [1, -gap]]) @ turn, [1, -1]).robustness == pytest.approx(gap, rel=1e-6)


@pytest.mark.parametrize(
    ("x", "y"),
    [([[1, 0], [2, 0]], [1, -1]), ([[0, 0], [1, 1]], [1, -1]), (planted(0, 300, 4)[0], planted(1, 300, 4)[1])],
)
def test_inseparable_data_comes_with_a_certificate(x, y):
    with pytest.raises(NotSeparableError, match="not separable through the origin") as caught:
        max_margin(x, y, (2,))
    shares = caught.value.certificate
    assert min(shares.values()) > 0
    assert sum(shares.values()) == pytest.approx(1)
    assert sum(share * y[i] * np.array(x[i]) for i, share in shares.items()) == pytest.approx(0, abs=1e-12)


def test_tensors_and_any_two_labels_are_accepted():
    x, y = planted(0, 9, 4)
    expected = max_margin(x, y).predictor
    assert max_margin(torch.tensor(x, requires_grad=True), torch.tensor(y > 0)).predictor == pytest.approx(expected)
    assert max_margin(x.tolist(), np.where(y > 0, "b", "a")).predictor == pytest.approx(expected)


@pytest.mark.parametrize(
    ("x", "y", "sizes", "message"),
    [
        ([[1, np.nan]], [1], 1, r"x\[0, 1\] is nan"),
        ([[1, 2], [3]], [1, -1], 1, "ragged"),
        ([[1j, 2]], [1], 1, "real numbers"),
        ([1, 2], [1, -1], 1, "N signals"),
        (np.ones((1, 2, 3)), [1], "3x2", "wider"),
        (np.eye(3), [0, 1, 2], 1, "two classes"),
        (np.eye(2), [1], 1, "one label each"),
        (np.eye(2), [1, -1], 3, "wider"),
        (np.eye(2), [1, -1], (), "at least one"),
        (np.eye(2), [1, -1], (1.5,), "whole number"),
    ],
)
def test_bad_input_is_named(x, y, sizes, message):
    with pytest.raises(InputError, match=message):
        max_margin(x, y, sizes)


def enclosed(z, sizes):
    z = np.array(z, dtype=float)
    found = max_margin(z, np.ones(len(z)), sizes)
    enclosure = enclose_minimisers(WorkingSet(z), found.weights.architecture, found)
    return enclosure.least_norm, enclosure.greatest_norm


def test_the_enclosure_covers_every_minimiser_of_a_tie():
    for z in ([[1, 0]], [[1, 1e-7]]):
        least, greatest = enclosed(z, (2,))
        assert least <= 1
        assert greatest >= np.sqrt(2)


@pytest.mark.parametrize(
    ("z", "sizes", "squared"),
    [
        ([[2, -1, 2, 0, 0]], (2,), 338 / 47),
        ([[3, -2, -2], [-3, -1, 2]], (2, 2), 62001 / 63134),
        ([[3, -2, -2], [-3, -1, 2]], (2, 2, 2), 225 / 158),
    ],
)
def test_the_enclosure_is_narrow_around_known_minimisers(z, sizes, squared):
    least, greatest = enclosed(z, sizes)
    assert least <= squared**-0.5 <= greatest < 1.01 * least


@pytest.mark.parametrize("seed", range(12))
def test_the_enclosure_covers_the_best_of_many_local_searches(seed):
    shape, sizes = [((4,), (2,)), ((5,), (3,)), ((4,), (2, 2)), ((5,), (3, 2)), ((3, 3), (2,)), ((3,), (2, 2, 2))][
        seed % 6
    ]
    x, y = planted(seed, 3, *shape)
    z = x * y.reshape(-1, *(1,) * len(shape))
    least, greatest = enclosed(z, sizes)
    assert least <= 1 / max_margin(x, y, sizes, seed=1, starts=12).robustness <= greatest


@pytest.mark.parametrize(
    ("shape", "sizes"), [((7,), (3,)), ((5, 5), (3,)), ((4, 4), (4,)), ((4, 4), (2, 3)), ((9,), (2, 3, 2))]
)
def test_the_lower_bound_can_be_rechecked_from_the_multipliers(shape, sizes):
    x, y = planted(2, 200, *shape)
    found, dim = max_margin(5 * x, y, sizes, gap=1), len(shape)
    assert found.multipliers.min() >= 0
    u = np.tensordot(found.multipliers * y, 5 * x, axes=1)
    ways = reduce(np.convolve, map(np.ones, sizes))
    lags = np.ndindex((len(ways),) * dim)
    shifts = [np.sqrt(ways[list(lag)].prod()) * np.roll(u, lag, range(dim)).ravel() for lag in lags]
    bound = found.multipliers.sum() / np.linalg.norm(shifts, 2)
    assert found.cost_lower_bound == pytest.approx(bound, rel=1e-9)
    assert bound > 1.01 * max_margin(5 * x, y).cost / np.prod(sizes) ** (dim / 2), "no better than Lemma 5"


def test_the_perturbation_reaches_the_boundary():
    x, y = planted(3, 90, 4, 4)
    found = max_margin(x, y, (2, 2))
    moved = y[found.nearest_sample] * x[found.nearest_sample] + found.perturbation
    assert network.outputs(found.weights, moved[None]) == pytest.approx(0, abs=1e-9)
    assert np.linalg.norm(found.perturbation) == pytest.approx(found.robustness)


def test_distinct_local_minima_are_reported():
    found = max_margin([[3, -2, -2], [-3, -1, 2]], [1, 1], (2, 2, 2), starts=20)
    best, other = found.local_minima
    assert best.robustness**2 == pytest.approx(225 / 158)
    assert best.cost < other.cost
    assert found.local_minima[0].cost == pytest.approx(found.cost)
