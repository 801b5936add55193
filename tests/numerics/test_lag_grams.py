import numpy as np
import pytest

from ibverify import NotSeparableError
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.lag_grams import LagGrams, samples_for
from ibverify.numerics.cnn.solver import solve
from ibverify.numerics.cnn.svm import separate, separate_gram
from ibverify.numerics.cnn.working_set import WorkingSet


def smooth_samples(*shape):
    noise = np.random.default_rng(0).standard_normal((12, *shape))
    return 3 * (noise + np.roll(noise, 1, -1) + np.roll(noise, (1, 1), (1, -1)))


@pytest.mark.parametrize("shape", [(40,), (41,), (8, 8), (9, 9), (36, 36)])
@pytest.mark.parametrize("sizes", [(1,), (2,), (3,), (2, 2), (4,)], ids=str)
def test_the_optimum_is_that_of_the_working_set(shape, sizes, monkeypatch):
    """Size 4 reaches past the stored terms."""
    z, network = smooth_samples(*shape), Architecture.for_input(shape, sizes)
    expected = solve(WorkingSet(z), network, starts=1)
    monkeypatch.delattr(WorkingSet, "solve_members")
    found = solve(LagGrams(z, 2), network, starts=1)
    assert found.cost == pytest.approx(expected.cost, rel=1e-8)
    assert found.robustness == pytest.approx(expected.robustness, rel=1e-4)
    assert found.certified_global == expected.certified_global


def test_repeated_samples_are_separated_and_clashing_ones_are_not():
    z, network = smooth_samples(8, 8), Architecture(8, 2, (2,))
    assert solve(LagGrams(z[[*range(12), 0, 1]], 1), network).cost == pytest.approx(solve(WorkingSet(z), network).cost)
    with pytest.raises(NotSeparableError) as refusal:
        solve(LagGrams(np.concatenate([z, -z[3:4]]), 1), network)
    assert {index for index, share in refusal.value.certificate.items() if share > 1e-9} == {3, 12}


def test_the_gram_matrix_gives_the_separator_of_the_rows():
    rows = np.random.default_rng(1).standard_normal((30, 6)) + 2
    support, multipliers = separate_gram(rows @ rows.T)
    assert multipliers @ rows[support] == pytest.approx(separate(rows).w)


def test_only_few_large_samples_go_through_gram_matrices():
    wide, tall = np.ones((40, 256, 256)), np.ones((4000, 28, 28))
    assert type(samples_for(wide, [Architecture(256, 2, (2,))])) is LagGrams
    assert type(samples_for(tall, [Architecture(28, 2, (2,))])) is WorkingSet
