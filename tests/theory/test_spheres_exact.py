"""The exact tools behind the spheres' claims, each against a known answer or an independent method."""

import math

import numpy as np
import pytest
from flint import arb, fmpq, fmpq_mat

from ibverify.ledger.index import select_claims
from ibverify.numerics.spheres.kernels import NeuralKernel
from ibverify.numerics.spheres.spectrum import sphere_spectrum
from ibverify.theory.spheres.ball_kernel import precision
from ibverify.theory.spheres.coverage import COVERAGE
from ibverify.theory.spheres.exact_network import fitted_readout, on_unit_sphere
from ibverify.theory.spheres.flow import total_change
from ibverify.theory.spheres.harmonics import polynomial_eigenvalue, relu_eigenvalue
from ibverify.theory.spheres.roots import rising_root


@pytest.mark.parametrize("root", [fmpq(1), fmpq(2), fmpq(3, 2), fmpq(1, 3), fmpq(10**15), fmpq(1, 10**15)], ids=str)
def test_a_root_is_bracketed_narrowly_even_if_a_trial_point_hits_it(root):
    found = rising_root(lambda x: x - root)
    assert found.low < root < found.high
    assert found.width < root / 10**8


def test_no_root_is_claimed_without_two_certain_signs():
    assert rising_root(lambda x: x / (1 + x) - 1) is None
    assert rising_root(lambda x: arb("nan")) is None


def test_a_blurred_root_keeps_a_wide_bracket():
    found = rising_root(lambda x: arb(x - 3) + arb(0, 0.5))
    assert found.low <= fmpq(5, 2)
    assert found.high >= fmpq(7, 2)


def test_the_flow_ends_at_the_planted_solution():
    # K·(1, 2) = (4, 5), so residuals of −(4, 5) end with a change of 3·1 + 7·2.
    with precision():
        change = total_change([[arb(2), arb(1)], [arb(1), arb(2)]], [arb(3), arb(7)], [arb(-4), arb(-5)])
    assert change.contains(17)
    assert change.rad() < 1e-20


def test_a_flow_under_a_singular_kernel_never_settles():
    with precision():
        assert total_change([[arb(1)] * 2] * 2, [arb(1)] * 2, [arb(1), arb(-1)]) is None


@pytest.mark.parametrize("dim", [2, 3, 6])
def test_eigenvalues_agree_with_floating_point_quadrature(dim):
    expected = sphere_spectrum(NeuralKernel("nngp", 2, 0.0), dim, degree=4).eigenvalues
    assert [float(relu_eigenvalue(dim, k)) for k in range(5)] == pytest.approx(expected, abs=1e-13)
    assert [polynomial_eigenvalue([0, 1], dim, k) for k in range(3)] == [0, fmpq(1, dim), 0]
    assert polynomial_eigenvalue([0, 0, 1], dim, 2) == fmpq(2, dim * (dim + 2))


def test_the_mean_of_the_relu_kernel_on_the_circle():
    assert float(relu_eigenvalue(2, 0)) == pytest.approx(1 / math.pi**2, rel=1e-14)


def test_stereographic_points_have_length_one():
    assert sum(entry**2 for entry in on_unit_sphere([fmpq(2, 7), fmpq(-5)])) == 1


def test_the_fitted_readout_is_the_nearest_that_fits():
    features, start, targets = [[1, 2, 0], [0, 1, 3]], [[1], [0], [2]], [[1], [-1]]
    fitted = fitted_readout(*map(fmpq_mat, (features, start, targets)))
    nearest = start + np.linalg.pinv(features) @ (targets - np.dot(features, start))
    assert [float(entry) for entry in fitted.entries()] == pytest.approx(nearest.ravel())
    assert fitted_readout(fmpq_mat([[1, 2, 0], [2, 4, 0]]), fmpq_mat(start), fmpq_mat(targets)) is None


def test_coverage_names_every_claim_once_and_every_numbered_item():
    named = [claim_id for _, entry in COVERAGE if isinstance(entry, tuple) for claim_id in entry]
    assert sorted(named) == sorted(claim.id for claim in select_claims(["spheres.*"]))
    numbered = {"Definition 1", "Corollary 2.1"} | {f"Figure {number}" for number in range(1, 8)}
    numbered |= {f"Theorem {number}" for number in (1, 3, 5, 6)} | {f"Lemma {number}" for number in (2, 4, 7)}
    assert numbered <= {place for place, _ in COVERAGE}
