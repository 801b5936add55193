"""The checks can fail: each planted fault must be caught, and never pass."""

from dataclasses import replace

import numpy as np
import pytest

import ibverify
from ibverify.numerics.cnn import network, solver, svm, working_set
from ibverify.numerics.spheres.kernels import NeuralKernel
from ibverify.theory.cnn import regulariser, robustness, trap
from ibverify.theory.cnn.vocabulary import L, R, beta_norm, dim, eps, eps_dense, n, prod_s
from ibverify.verify.cnn.regulariser import Predictor, regulariser_of_predictor
from ibverify.verify.engine.experiment import experiments_for
from ibverify.verify.engine.settings import Settings
from ibverify.verify.runs.runner import run_claims


@pytest.mark.parametrize(
    ("claim", "wrong"),
    [
        (regulariser.regulariser_bounds, n ** (-L / 2) * (R / (L + 1)) ** (L / 2) <= beta_norm),
        (robustness.robustness_bounds, eps_dense / prod_s ** (dim / 4) <= eps),
    ],
)
def test_a_wrong_exponent_is_refuted(claim, wrong):
    run = run_claims([replace(claim, states=wrong)], Settings(), lambda _: experiments_for(claim))
    assert run[claim.id].verdict == "refuted"
    assert run[claim.id].least_slack < 0
    assert run.exit_code == 1


def test_a_convolution_without_its_factor_is_caught(monkeypatch):
    convolve = network.convolve
    monkeypatch.setattr(network, "convolve", lambda kernel, batch: convolve(kernel, batch) * batch[0].numel() ** 0.5)
    run = ibverify.check("cnn.lemma16", "cnn.lemma13")
    assert [result.verdict for result in run] == ["refuted", "refuted"]
    assert run.exit_code == 1


def test_an_svm_that_returns_an_infeasible_point_is_caught(monkeypatch):
    def infeasible(rows, guess=None):
        found = svm.separate(rows, guess)
        return replace(found, w=0.9 * found.w)

    monkeypatch.setattr(working_set, "separate", infeasible)
    with pytest.raises(ibverify.SolverError, match=r"least margin 0\.9"):
        ibverify.max_margin(np.eye(2), [1, -1])
    run = ibverify.check("cnn.thm6.corrected", examples=5)
    assert run["cnn.thm6.corrected"].verdict == "inconclusive"
    assert run.exit_code == 3


def test_a_solver_that_misreports_its_point_is_caught(monkeypatch):
    solve = solver.solve

    def infeasible(*arguments, **options):
        found = solve(*arguments, **options)
        return replace(found, weights=replace(found.weights, output=0.9 * found.weights.output))

    monkeypatch.setattr(solver, "solve", infeasible)
    for result in ibverify.check("cnn.thm6.corrected", "cnn.fig1.kernel", examples=5):
        assert result.verdict == "inconclusive"
        assert "rejected" in result.detail


def test_a_generator_that_never_meets_the_hypotheses_is_inconclusive():
    images_only = replace(regulariser_of_predictor, generate=lambda draw: Predictor(draw.array("beta", 2, 2), (1,)))
    run = run_claims([regulariser.regulariser_bounds], Settings(examples=5), lambda _: [images_only])
    (result,) = run
    assert (result.verdict, result.instances, run.exit_code) == ("inconclusive", 0, 3)
    assert "did not meet the hypotheses" in result.detail


def test_a_wrong_float_kernel_does_not_pass_theorem_1(monkeypatch):
    profile = NeuralKernel._block_profile
    monkeypatch.setattr(NeuralKernel, "_block_profile", lambda *arguments: 1.001 * profile(*arguments))
    assert ibverify.check("spheres.thm1", examples=20)["spheres.thm1"].verdict == "inconclusive"


def test_without_the_trap_theorem_3_is_only_refuted_as_observed(monkeypatch):
    monkeypatch.setattr(trap, "_one_step_facts_hold", lambda: False)
    assert ibverify.check("cnn.thm3")["cnn.thm3"].counterexample.rigour == "observed"
