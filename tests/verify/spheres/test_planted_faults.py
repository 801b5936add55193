"""A fault planted in the spheres' numerics raises an alarm in some claim. A crash does not count."""

import inspect
import textwrap
from dataclasses import replace

import numpy as np
import pytest
import torch

from ibverify.errors import DisagreementError
from ibverify.ledger.index import select_claims
from ibverify.numerics.spheres import factorisation
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.eigenfunctions import Eigenfunctions
from ibverify.numerics.spheres.finite import Networks
from ibverify.numerics.spheres.kernels import NeuralKernel
from ibverify.numerics.spheres.mlp import Mlp
from ibverify.numerics.spheres.regression import Regression
from ibverify.numerics.spheres.spectrum import SphereSpectrum
from ibverify.numerics.spheres.sweep import Sweep
from ibverify.studies.spheres.predictions import Predictor
from ibverify.studies.spheres.transitions import Transitions
from ibverify.theory.spheres.ball_kernel import bias_free_kernels
from ibverify.verify.engine.laboratory import Laboratory
from ibverify.verify.engine.settings import Settings
from ibverify.verify.engine.verdicts import examine
from ibverify.verify.experiments import experiments_for
from ibverify.verify.spheres import invariance, sweep_study
from ibverify.verify.spheres.agreement import require_accuracy, require_close


@pytest.fixture
def plant(monkeypatch):
    """Give a function that replaces a piece of another function's source, until the test ends."""

    def plant(function, right, wrong):
        source = textwrap.dedent(inspect.getsource(function)).removeprefix("@property\n")
        assert source.count(right) == 1
        namespace = dict(function.__globals__)
        exec(source.replace(right, wrong), namespace)
        monkeypatch.setattr(function, "__code__", namespace[function.__name__].__code__)

    return plant


def examined(name, experiments=None):
    (claim,) = select_claims([f"spheres.{name}"])
    return examine(claim, experiments or experiments_for(claim), Laboratory(Settings(examples=40)))


TANGENT = "torch.addcmul(cosine, tangent, 1 - kappa * torch.lerp(phi, math.pi - phi, flipped))"

FAULTS = {
    "certified NTK": ("thm1", bias_free_kernels, "tangent * (slope + bent * both_positive)", "tangent"),
    "deep float NTK": ("thm1", NeuralKernel._profile, TANGENT, "cosine + tangent"),
    "leaky variance": ("thm1", NeuralKernel._variance.fget, "(1 + self.negative_slope**2) / 2", "1 / 2"),
    "NaN at parallel points": ("thm1", NeuralKernel._block_profile, "magnitudes.max() <= _NEARLY_ALIGNED", "True"),
    "radius of the projection": ("thm3.corrected", Sweep._adversarial, "** self._labels", "** -self._labels"),
    "training set for test set": (
        "thm3.corrected",
        Sweep.__init__,
        "self._polar = polar",
        "self._test, self._test_labels = training, self._labels; self._polar = polar",
    ),
    "Theorem 5 times 0.1": ("fig4", Predictor._g, "np.square(bias) * gamma", "0.1 * np.square(bias) * gamma"),
    "the same in --predict": ("extra.critical_n", Predictor._g, "np.square(bias) *", "0.1 * np.square(bias) *"),
    "the ridge's remainder": ("extra.critical_n", SphereSpectrum.effective_ridge, "remainder / kappa", "0"),
    "projection stays put": ("invariance.corrected", Spheres.place, "self.r1, self.r2", "self.r1, self.r1"),
    "sample on a half": ("invariance.corrected", Spheres.sample, "rng.standard_normal", "rng.random"),
    "printed projection": ("invariance.corrected", invariance._projection, "else outer / inner", "else 1"),
    "momentum": ("extra.nearly_fitted", Mlp.fit, "velocity.mul_(momentum)", "velocity.mul_(0.9 * momentum)"),
    "a lost batch": ("split", Eigenfunctions.parts, "values.append(weights", "values.append((first == 0) * weights"),
    "autograd's activation": ("bias_parametrisation", Networks.__call__, "self.negative_slope", "0"),
    "plain predictions": ("cor2_1", Regression.values, "@ self._coefficients", "@ self._coefficients * 1.02"),
    "a false singularity": ("lemma4", factorisation._finish, "return int(failed_at)", "return int(width % 2)"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_raises_the_alarm(fault, plant):
    name, *change = FAULTS[fault]
    plant(*change)
    result = examined(name)
    assert (result.verdict, result.evidence) == ("inconclusive", "disagreement"), result.detail


@pytest.mark.parametrize(
    "change",
    [
        (Sweep.over_biases, "tensor(betas) ** 2", "1.02 * tensor(betas) ** 2"),
        (NeuralKernel._block_profile, "(1 - magnitudes)", "(1 + magnitudes)"),
        (factorisation._finish_by_scipy, "blas.dtrsm(1.0", "blas.dtrsm(2.0"),
    ],
    ids=["over beta", "a deep kernel that looks singular", "the factorisation for large n"],
)
def test_the_other_paths_of_the_sweep_are_held_against_the_reference(change, plant):
    plant(*change)
    small_calls = replace(sweep_study.sweep_beside_fresh_solves, cases=lambda _: sweep_study.CALLS[1:])
    assert examined("thm3.corrected", [small_calls]).evidence == "disagreement"


@pytest.mark.parametrize("name", ["fig6", "ntk_constant", "last_layer"])
def test_no_trend_is_shown_by_training_that_stopped_early(name, plant):
    plant(Mlp.fit, "worst <= descent.tolerance", "taken == 2")
    result = examined(name)
    assert result.verdict == "inconclusive"
    assert "did not fit" in result.detail


def test_no_trend_is_shown_by_an_ill_conditioned_sweep(monkeypatch):
    monkeypatch.setattr(Transitions, "warning", "The kernel matrix is ill-conditioned.")
    result = examined("fig3")
    assert result.verdict == "inconclusive"
    assert "ill-conditioned" in result.detail


def test_training_every_layer_does_not_pass_for_the_last_layer_alone(monkeypatch):
    monkeypatch.setattr(torch.nn.Parameter, "requires_grad_", lambda parameter, _wanted: parameter)
    assert examined("last_layer").verdict == "not_reproduced"


@pytest.mark.parametrize(
    ("found", "expected"), [(np.nan, 1), (1, None), (None, 1), (np.inf, 1), ([1, 1], 1), (1.02, 1)]
)
def test_a_missing_or_misshapen_value_disagrees(found, expected):
    with pytest.raises(DisagreementError, match="literal reference"):
        require_close("It", found, expected, 0.01)


def test_only_a_score_within_rounding_of_zero_may_count_either_way():
    scores = np.array([1.0, 1e-9, -1.0, -1.0])
    for found in (0.25, 0.5):
        require_accuracy("It", found, scores)
    for found in (0.0, 0.75):
        with pytest.raises(DisagreementError):
            require_accuracy("It", found, scores)
