"""The spheres' experiments reach the cases that they are meant to, and fail when the numerics are wrong."""

import numpy as np
import pytest

import ibverify
from ibverify.language.evaluation import Evaluation, Outcome, Truth, judge
from ibverify.language.formula import equal
from ibverify.numerics.device import tensor
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.finite import Networks
from ibverify.numerics.spheres.kernels import NeuralKernel
from ibverify.theory.spheres import infinite_width, mercer, ridge
from ibverify.theory.spheres.vocabulary import first_threshold, g, second_threshold
from ibverify.verify.spheres import expected_kernel, sampled_gamma
from ibverify.verify.spheres import infinite_width as wide
from ibverify.verify.spheres.mercer import Harmonic, PolynomialKernel, operator_on_one_harmonic, rank_on_circles

ERRATA = ("input_scale", "input_activation", "invariance", "g_increasing", "thm6", "eigenvalue_count")


@pytest.mark.parametrize("name", ERRATA)
def test_an_erratum_is_refuted_rigorously(name):
    (result,) = ibverify.check(f"spheres.{name}")
    assert result.counterexample.rigour in ("exact", "interval")


def test_fixed_cases_lie_exactly_on_both_thresholds():
    measured = [expected_kernel.regression_on_the_axes.measure(case) for case in expected_kernel.ON_THE_THRESHOLDS]
    for threshold in (first_threshold, second_threshold):
        assert any(Evaluation(each.values).truth(equal(g, threshold)) is Truth.TRUE for each in measured)


def test_the_block_system_agrees_with_the_whole_matrix():
    kernel = expected_kernel.FALLING_GAMMA[0]
    assert expected_kernel.gamma_by_blocks(kernel, 2, 5) == expected_kernel.exact_gamma(kernel, 2, 5)


def test_the_two_by_two_blocks_give_the_whole_operators_eigenvalues():
    spheres, count = Spheres(2, 1.0, 2.0, 0.3), 400
    angles = 2 * np.pi * np.arange(count) / count
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    roots = np.sqrt(np.repeat([spheres.q, 1 - spheres.q], count) / count)
    matrix = ibverify.neural_kernel(np.vstack([circle, 2 * circle]), kind="nngp", depth=2, beta=1.0)
    spectrum = np.linalg.eigvalsh(matrix * np.outer(roots, roots))
    for degree, symbol in ((0, mercer.lambda_high), (0, mercer.lambda_low), (2, mercer.lambda_high)):
        measured = operator_on_one_harmonic.measure(Harmonic(PolynomialKernel((), 1.0, spheres), True, degree))
        assert np.abs(spectrum / measured.values[symbol][0].floats()[0] - 1).min() < 1e-6


def test_ranks_count_the_harmonics():
    cubic = PolynomialKernel((0.0, 0.0, 1.0, 1.0), 1.0, Spheres(dim=2))
    assert (rank_on_circles(cubic, (1.0,)), rank_on_circles(cubic, (1.0, 2.0))) == (7, 8)


def test_the_last_layers_gradients_give_the_outputs_covariance():
    count, points = 100_000, np.array([[1.0, 0.5], [-0.3, 2.0]])
    networks = Networks.sample(count, [2, 4], 0.5, 0.0, np.random.default_rng(0))
    outputs = np.array([networks(x).numpy() for x in tensor(points)])
    assert outputs @ outputs.T / count == pytest.approx(networks.kernels(points)["nngp"].mean(axis=0), abs=0.03)


def test_narrow_networks_stay_within_half_the_allowance_for_their_bias():
    width = 8
    for limit, samples in wide.sampled_kernels(3, width, 1000, seed=0).values():
        assert np.abs(samples.mean(axis=(0, 1)) - limit).max() < 0.5 / width


def test_a_recursion_for_another_activation_is_refuted(monkeypatch):
    monkeypatch.setattr(wide, "NeuralKernel", lambda *arguments: NeuralKernel(*arguments, negative_slope=0.3))
    monkeypatch.setattr(wide, "_NARROW_BATCH", 10)
    values = wide.kernels_of_random_networks.measure(wide.Ensemble(2, 64, 20, 0)).values
    for claim in (infinite_width.nngp_limit, infinite_width.ntk_limit):
        assert judge(claim, values).outcome is Outcome.VIOLATED


def test_theorem_5_without_the_ridge_is_told_apart(monkeypatch):
    predicted = sampled_gamma.predicted_gamma
    monkeypatch.setattr(sampled_gamma, "predicted_gamma", lambda *case, with_ridge: predicted(*case, with_ridge=False))
    case = sampled_gamma.Repeats(NeuralKernel("nngp", 2, 0.1), 100, 50, 0)
    values = sampled_gamma.gamma_over_many_training_sets.measure(case).values
    assert judge(ridge.effective_ridge, values).outcome is Outcome.VIOLATED


@pytest.mark.parametrize("size", [5e-324, 1e-160, 1.0, 1e300])
def test_a_direction_of_any_length_lands_on_its_sphere(size):
    placed = Spheres(2, 1.0, 2.0).place(np.array([[0.0, size], [size, size]]), np.array([1.0, -1.0]))
    assert np.linalg.norm(placed, axis=1) == pytest.approx([1, 2], rel=1e-15)
