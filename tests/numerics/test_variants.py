"""Channels, a bias, oblong shapes and other norms, against cvxpy and torch's own convolutions."""

import json
import math

import cvxpy as cp
import numpy as np
import pytest
import torch

import ibverify
from ibverify import InputError, NotSeparableError, induced_regulariser, max_margin


def random_data(count, shape, seed=0):
    return np.random.default_rng(seed).standard_normal((count, *shape)) + 0.5, np.resize([1.0, -1.0], count)


def through_channels(shape, kernel):
    """With enough channels, one layer's cost is the nuclear norm of the sum of its kernels' products with outputs."""
    cells = np.arange(math.prod(shape)).reshape(shape)
    products = cp.Variable((math.prod(kernel), cells.size))
    shifts = (np.roll(cells, lag, range(len(shape))).ravel() for lag in np.ndindex(kernel))
    return cp.normNuc(products), sum(products[row, shift] for row, shift in enumerate(shifts))


def convex_optimum(x, y, kernel, bias):
    cost, beta = through_channels(x.shape[1:], kernel)
    scores = x.reshape(len(x), -1) @ beta + (cp.Variable() if bias else 0)
    return cp.Problem(cp.Minimize(cost), [cp.multiply(y, scores) >= 1]).solve(cp.CLARABEL)


def literal_scores(found, x):
    hidden = torch.tensor(x)[:, None]
    for kernel in map(torch.tensor, found.weights.kernels):
        padded = torch.nn.functional.pad(hidden, (0, kernel.shape[3] - 1, 0, kernel.shape[2] - 1), mode="circular")
        hidden = torch.nn.functional.conv2d(padded, kernel) / math.sqrt(x[0].size)
    return np.tensordot(hidden.numpy(), found.weights.output, 3) + found.bias


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize(
    ("shape", "size", "kernel"),
    [((3, 5), "1x3", (1, 3)), ((4, 3), "3x2", (3, 2)), ((7,), 3, (3,)), ((3, 4), 1, (1, 1))],
)
def test_one_layer_with_enough_channels_is_the_convex_optimum(shape, size, kernel, bias):
    x, y = random_data(6, shape)
    found = max_margin(x, y, [size], channels=6, bias=bias)
    assert found.certified_global
    assert found.cost == pytest.approx(convex_optimum(x, y, kernel, bias), rel=1e-6)


def test_one_channel_lies_between_the_convex_optimum_and_its_own_cost():
    x, y = random_data(9, (3, 4), seed=3)
    found = max_margin(x, y, ["2x3"], bias=True)
    assert found.cost_lower_bound == pytest.approx(convex_optimum(x, y, (2, 3), bias=True), rel=1e-4)
    assert found.cost_lower_bound <= found.cost


@pytest.mark.parametrize(("sizes", "channels"), [(["1x3"], 4), (["2x1", 2], 2), (["2x3", "1x2", 1], 1)])
def test_the_weights_have_margin_one_in_torchs_convolutions(sizes, channels):
    x, y = random_data(6, (3, 5))
    found = max_margin(x, y, sizes, channels=channels, bias=True)
    scores = literal_scores(found, x)
    assert (y * scores).min() == pytest.approx(1)
    assert scores == pytest.approx(np.tensordot(x, found.predictor, 2) + found.bias)
    norms = math.prod(np.linalg.norm(layer) for layer in found.weights.layers)
    assert found.cost == pytest.approx(norms / 15 ** (len(sizes) / 2))


@pytest.mark.parametrize("norm", [1, 2, "inf"])
def test_robustness_is_the_length_of_the_shortest_attack(norm):
    x, y = random_data(4, (2, 3))
    found, change = max_margin(x, y, ["1x2"], bias=True), cp.Variable(6)
    attacks = (
        cp.Problem(
            cp.Minimize(cp.norm(change, norm)), [(row.ravel() + change) @ found.predictor.ravel() == -found.bias]
        )
        for row in x
    )
    assert found.robustness_in(norm) == pytest.approx(min(attack.solve(cp.CLARABEL) for attack in attacks), rel=1e-6)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e5, 1), (3, 1e-8), (3, 1e8)])
def test_a_bias_follows_the_data(offset, scale):
    found = max_margin((np.array([[1.0, 0], [2, 0], [4, 1]]) + offset) * scale, [1, -1, -1], bias=True)
    assert (found.robustness, found.bias) == pytest.approx((scale / 2, 3 + 2 * offset), rel=1e-6)


def test_mnist_with_sixteen_channels_is_certified():
    found = max_margin("mnist01", [9], channels=16)
    assert (found.cost, found.certified_global) == (pytest.approx(1.619856, abs=1e-6), True)


def test_overlapping_classes_are_refused_with_a_bias_too():
    with pytest.raises(NotSeparableError, match="even with a bias"):
        max_margin([[1, 0], [2, 0], [3, 0]], [1, -1, 1], bias=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel_sizes": ["1x"]}, "a shape such as"),
        ({"kernel_sizes": ["3x1"]}, "wider than the input"),
        ({"channels": 0}, "channels"),
        ({"channels": 10**6, "kernel_sizes": [2, 2]}, "fewer channels"),
        ({"bias": "yes"}, "True or False"),
        ({"gap": 2}, "gap"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        max_margin(*random_data(2, (2, 3)), **options)


@pytest.mark.parametrize(("shape", "size", "kernel"), [((6,), 3, (3,)), ((3, 4), "2x3", (2, 3))])
def test_the_regulariser_of_one_layer_is_a_nuclear_norm(shape, size, kernel):
    predictor = random_data(1, shape)[0][0]
    cost, beta = through_channels(shape, kernel)
    expected = cp.Problem(cp.Minimize(cost), [beta == predictor.ravel()]).solve(cp.CLARABEL)
    found = induced_regulariser(predictor, [size], channels=4)
    assert (found.cost, found.cost_lower_bound) == pytest.approx((expected, expected), rel=1e-6)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_the_regulariser_of_size_two_matches_a_scan_over_the_kernels(depth):
    predictor = random_data(1, (5,))[0][0]
    powers = 1 + np.linspace(-1, 1, 20001)[1:-1, None] * np.cos(2 * np.pi * np.arange(5) / 5)
    expected = math.sqrt((np.abs(np.fft.fft(predictor, norm="ortho")) ** 2 / powers**depth).sum(axis=1).min())
    found = induced_regulariser(predictor, (2,) * depth)
    assert (found.cost, found.cost_lower_bound) == pytest.approx((expected, expected), rel=1e-6)


def test_the_regulariser_of_an_optimum_is_its_cost_and_that_of_zero_is_zero():
    found = max_margin(*random_data(4, (6,)), (3,))
    assert induced_regulariser(found.predictor, (3,)).cost == pytest.approx(found.cost, rel=1e-6)
    assert induced_regulariser(np.zeros(4), (2,)).cost == 0


def test_the_band_is_given_and_drawn_only_where_theorem_6_applies():
    data = random_data(4, (3, 3))
    mixed = ibverify.margin(data, [2, "1x3"])
    assert [found.band is not None for found in mixed.results] == [True, False]
    assert [list(series.x) for series in mixed.figures[0].panels[0].series] == [[0, 1], [0], [0]]
    for options, reason in (({"bias": True}, "a bias"), ({"channels": 2}, "2 channels"), ({"norm": 1}, "l1 norm")):
        study = ibverify.margin(data, [2], **options)
        assert len(study.figures[0].panels[0].series) == 1
        assert reason in study.description


@pytest.mark.parametrize("options", [{"channels": 2}, {"loss": "logistic"}], ids=str)
def test_training_a_variant_nears_its_optimum(options):
    x, y = random_data(4, (2, 3) if "channels" in options else (2, 2))
    (run,) = ibverify.train(
        (x, y), ["1x2" if "channels" in options else 2], mode="normalised", epochs=40, **options
    ).results
    assert run.margin == pytest.approx((y * literal_scores(run, x)).min() / np.linalg.norm(run.predictor))
    assert run.cost_above_optimum == pytest.approx(0, abs=0.01)


def test_the_flags(cli, tmp_path):
    x, y = random_data(4, (2, 3))
    np.savez(data := tmp_path / "oblong.npz", x=x, y=y)
    flags = "--data", data, "--kernels", "1x3", "--channels", 2, "--bias", "--norm", "inf"
    (result,) = json.loads(cli("margin", *flags, "--json", "--out", tmp_path / "out")[1])["results"]
    found = max_margin(x, y, ["1x3"], channels=2, bias=True)
    assert (result["kernels"], result["band"]) == (["1x3"], None)
    assert (result["bias"], result["robustness_in"]["inf"]) == pytest.approx((found.bias, found.robustness_in("inf")))
    assert json.loads(cli("train", *flags, "--epochs", 2, "--json")[1])["results"][0]["bias"] != 0
    np.save(tmp_path / "beta.npy", found.predictor)
    out = cli("regulariser", tmp_path / "beta.npy", "--kernels", "1x3", "--channels", 2, "--json")[1]
    assert json.loads(out)["cost"] == pytest.approx(found.cost, rel=1e-5)
    status, _, err = cli("check", "cnn.thm6.corrected", "--data", data, "--jobs", 1)
    assert status == 2
    assert "square" in err
