"""Badly scaled data gets the right answer or "beyond float64", and never a false certificate."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
import sympy

import ibverify
from ibverify import NotSeparableError, SolverError, max_margin
from ibverify.numerics.cnn.svm import separate, separate_carefully


def exact(values):
    return sympy.Matrix([[sympy.Rational(Fraction(value)) for value in row] for row in np.atleast_2d(values).tolist()])


def exact_robustness(z, supports):
    """In rational arithmetic: the robustness from the first of these supports that meets the KKT conditions."""
    rows = exact(z)
    for support in supports:
        active = rows[list(support), :]
        gram = (active * active.T).to_DM().to_field()
        if gram.det():
            multipliers = gram.inv().to_Matrix() * sympy.ones(len(support), 1)
            if min(multipliers) >= 0 and min(rows * (active.T * multipliers)) >= 1:
                return float(sum(multipliers)) ** -0.5
    return 0.0


def assert_optimal(x, y, found):
    assert found.certified_global
    expected = exact_robustness(x * y[:, None], [np.flatnonzero(found.multipliers).tolist()])
    assert found.robustness == pytest.approx(expected, rel=1e-7, abs=0)


def table(seed, samples=40, columns=4):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((samples, columns))
    return x, np.sign(x @ rng.standard_normal(columns)), rng


@pytest.mark.parametrize("size", [1e6, 1e9, 1e12, 1e18, 1e40])
@pytest.mark.parametrize("samples", [40, 900])
def test_a_column_of_timestamps(size, samples):
    x, y, rng = table(samples, samples)
    x = np.insert(x, 2, np.round(size * rng.uniform(1, 1.1, len(x))), axis=1)
    assert_optimal(x, y, ibverify.margin((x, y)).results[0])


@pytest.mark.parametrize("seed", range(12))
def test_every_column_and_sample_on_a_scale_of_its_own(seed):
    x, y, rng = table(seed, 30, 6)
    x *= 10.0 ** rng.integers(-10, 11, 6)
    if seed % 2:
        x *= 10.0 ** rng.integers(-3, 4, (30, 1))
    assert_optimal(x, y, max_margin(x, y))


@pytest.mark.parametrize("size", [1e9, 1e15, 1e16, 1e30, 1e100])
def test_a_huge_constant_column_is_a_free_bias(size):
    assert max_margin([[1, size], [2, size]], [0, 1]).robustness == pytest.approx(0.5, rel=1e-9)


@pytest.mark.parametrize("sizes", [(2,), (2, 2)])
@pytest.mark.parametrize("size", [1e15, 1e16, 1e30, 1e250])
def test_kernels_that_mix_such_columns_are_beyond_float64_and_not_inseparable(sizes, size):
    with pytest.raises(SolverError, match="beyond float64"):
        max_margin([[1, size], [2, size]], [0, 1], sizes)


def test_kernels_on_moderately_scaled_columns_are_solved():
    x, y, rng = table(0)
    x = np.column_stack([x, 1e7 * rng.uniform(1, 1.1, len(x))])
    found = ibverify.margin((x, y), [2]).results[0]
    assert (y * (x @ found.predictor)).min() == pytest.approx(1, abs=1e-6)
    assert found.band[0] <= found.robustness <= found.band[1] * (1 + 1e-6)


@pytest.mark.parametrize("offset", [1e12, 1e14, 1e15])
def test_a_margin_in_the_last_digits_is_beyond_float64(offset):
    with pytest.raises(SolverError, match="beyond float64"):
        max_margin(offset + np.eye(2), [1, -1])


def test_small_tables_agree_with_exact_arithmetic():
    """Whole numbers with many zeros and ties, in columns of very different sizes.

    Two rows may cancel exactly in a huge column and leave a margin in a small one. Rounding one entry would change
    that answer, so it may be refused as beyond float64, but only as that.
    """
    outcomes = []
    for rng in map(np.random.default_rng, range(40)):
        z = rng.integers(-2, 3, (5, 3)) * 2.0 ** rng.choice([0, 0, 30, 55], 3)
        expected = exact_robustness(z, (each for count in (1, 2, 3) for each in combinations(range(5), count)))
        try:
            assert max_margin(z, np.ones(5)).robustness == pytest.approx(expected, rel=1e-9, abs=0)
            outcomes.append("solved")
        except NotSeparableError:
            assert expected == 0
            outcomes.append("inseparable")
        except SolverError:
            assert expected > 0
    assert min(outcomes.count("solved"), outcomes.count("inseparable")) >= 10
    assert len(outcomes) >= 38


def inseparable():
    x, y, rng = table(0, 300)
    labels = rng.permutation(y)
    yield x * [1, 1e15, 1e-12, 1], labels
    yield np.column_stack([x, x[:, 0], np.zeros(300), np.full(300, 1e9), x[:, 1] + x[:, 2]]), labels
    yield rng.random((300, 30)) * (rng.random((300, 30)) < 0.2) + np.eye(30)[np.arange(300) % 30], labels
    yield np.array([[0.1, 0.3], [0.3, 0.9]]), np.array([1, -1])
    digits = ibverify.load_dataset("mnist01", limit=60)
    yield np.vstack([digits.x, digits.x[7:8]]).reshape(61, -1), np.append(digits.y, -digits.y[7])


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize(("x", "y"), list(inseparable()), ids=["scaled", "dependent", "sparse", "decimal", "clash"])
def test_a_certificate_cancels_in_every_column(x, y, size):
    with pytest.raises(NotSeparableError) as refusal:
        max_margin(x, y, size)
    samples, shares = map(list, zip(*refusal.value.certificate.items(), strict=True))
    rows = (x * y[:, None])[samples]
    assert min(shares) > 0
    assert sum(shares) == pytest.approx(1)
    assert (np.abs(np.array(exact(shares) * exact(rows), dtype=float)) <= 1e-15 * (shares @ np.abs(rows))).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_careful_method_agrees_with_the_fast_one_from_any_guess(seed):
    x, y, rng = table(seed, 60, 12)
    z = np.vstack([x * y[:, None]] * 2)
    for guess in (None, np.array([3, 63]), rng.permutation(120)[:30]):
        assert separate_carefully(z, guess).w == pytest.approx(separate(z).w, rel=1e-8)


def test_sixty_layers_end_at_weights_that_the_literal_network_bears_out():
    digits = ibverify.load_dataset("mnist01", limit=200)
    found = ibverify.margin(digits, [(3,) * 60], starts=1)
    assert found.results[0].cost_lower_bound <= found.results[0].cost < 1e-15 * found.dense.cost


def test_the_dense_model_is_not_passed_off_as_the_result_of_searches_that_all_failed(monkeypatch):
    monkeypatch.setattr("ibverify.numerics.cnn.solver._settle", lambda *_: None)
    with pytest.raises(SolverError, match="No search"):
        max_margin([[2, 1, 0]], [1], (2, 2))
