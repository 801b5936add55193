"""The intervals that a conjecture's verdict rests on, against values known in closed form."""

import numpy as np
import pytest

from ibverify.errors import SolverError
from ibverify.language.evaluation import Outcome, judge
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.kkt import stationary_point
from ibverify.numerics.cnn.one_layer import norm_range
from ibverify.numerics.cnn.solver import solve_from
from ibverify.numerics.cnn.working_set import WorkingSet
from ibverify.studies.cnn.optimum import checked_optimum
from ibverify.verify.cnn.generators import Problem
from ibverify.verify.cnn.quantities import Start
from ibverify.verify.conjectures.statement import Statement
from ibverify.verify.spheres.quantities import Points


def measured(paper, statement, instance):
    explorer = Statement(paper, statement, ()).explorer()
    values = explorer.measure(instance).values
    ends = {symbol.name: value[0].floats() if isinstance(value, tuple) else value for symbol, value in values.items()}
    return ends, judge(explorer.claim, values).outcome


@pytest.mark.parametrize(
    ("z", "sizes", "eps_sq"),
    [
        ([[2, -1, 2, 0, 0]], (2,), 338 / 47),
        ([[2, -1, 2, 0, 0]], (3,), 867 / 113),
        ([[3, -2, -2], [-3, -1, 2]], (2, 2), 62001 / 63134),
        ([[3, -2, -2], [-3, -1, 2]], (2, 2, 2), 225 / 158),
    ],
)
def test_eps_holds_the_known_minimiser(z, sizes, eps_sq):
    ends, outcome = measured("cnn", f"eps^2 == {eps_sq}", Problem(np.array(z, float), sizes))
    assert ends["eps"][0] <= eps_sq**0.5 <= ends["eps"][1]
    assert outcome is Outcome.SATISFIED


@pytest.mark.parametrize("side", [2, 8])
def test_eps_covers_minimisers_that_differ(side):
    """For an impulse every kernel is optimal, from the dense predictor down to the constant one."""
    ends, outcome = measured("cnn", "eps <= eps_dense", Problem(np.eye(1, side), (side,)))
    assert ends["eps"][0] <= side**-0.5
    assert ends["eps"][1] >= 1
    assert outcome is Outcome.UNDECIDED


@pytest.mark.parametrize(("side", "dim", "size"), [(9, 1, 7), (6, 1, 3), (4, 2, 3)])
def test_the_spectral_gap_holds_the_eigenvector_of_an_explicit_matrix(side, dim, size):
    z = np.random.default_rng(side).standard_normal((side,) * dim) + 0.3
    shifts = np.array([np.roll(z, lag, range(dim)).ravel() for lag in np.ndindex((size,) * dim)])
    kernel = np.linalg.svd(shifts)[0][:, 0]
    hidden = (kernel @ shifts).reshape(z.shape)
    lags = zip(kernel, np.ndindex((size,) * dim), strict=True)
    beta = sum(weight * np.roll(hidden, np.negative(lag), range(dim)) for weight, lag in lags) / (hidden**2).sum()
    low, high = norm_range(z[None], checked_optimum(z[None], Architecture(side, dim, (size,))), 1e-13)
    assert low <= np.linalg.norm(beta) <= high < 1.001 * low


def test_the_spectral_gap_does_not_trust_a_point_that_is_not_optimal():
    z = np.array([[2.0, -1.0]])
    saddle = solve_from(WorkingSet(z), Architecture(2, 1, (2,)), [np.ones((1, 2))])
    low, high = norm_range(z, saddle, 1e-13)
    assert saddle.robustness == pytest.approx(0.5**0.5)
    assert low <= 2**0.5 / 3 <= high


@pytest.mark.parametrize(
    ("z", "kernels", "ratio_sq", "minimum"),
    [
        ([[2, -1]], [[1, 0.9], [0.9, 1]], 1 / 10, True),
        ([[2, -1]], [[1, 0.99]], 1 / 10, False),
        ([[4, 1, 4, 1], [17, 15, 17, 15]], [[2.2, -5.2, 2]], 1849 / 6205, True),
    ],
)
def test_eps_kkt_at_the_traps(z, kernels, ratio_sq, minimum):
    start = Start(np.array(z, float), tuple(np.array(kernel, float) for kernel in kernels))
    ends, outcome = measured("cnn", f"(eps_kkt / eps_dense)^2 == {ratio_sq} or local_minimum and n < 0", start)
    assert (ends["local_minimum"], outcome) == (minimum, Outcome.SATISFIED)
    assert ends["eps_kkt"][0] / ends["eps_dense"][1] <= ratio_sq**0.5 <= ends["eps_kkt"][1] / ends["eps_dense"][0]


def test_a_stationary_point_that_is_not_isolated_is_refused():
    with pytest.raises(SolverError):
        stationary_point(np.array([[1.0, 0.0]]), [np.array([1.0, 0.3])])


def test_the_spheres_witness_of_theorem_3():
    angles = np.radians([0, 180, 4])
    points = Points("nngp", 2, "1", "1", "1.11", 2, np.stack([np.cos(angles), np.sin(angles)], axis=1))
    ends, outcome = measured("spheres", "a_adv == 1/3 and r2 == 111/100 and t1 < g < t2", points)
    assert ends["g"] == pytest.approx((9.593, 9.593), abs=1e-3)
    assert outcome is Outcome.SATISFIED
