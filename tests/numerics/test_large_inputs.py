"""Long signals and large kernels take the FFT, which must give what the direct sums give."""

import tracemalloc

import numpy as np
import pytest
import torch

import ibverify
from ibverify.errors import DisagreementError
from ibverify.numerics.cnn import fourier, network
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.lag_grams import samples_for
from ibverify.numerics.cnn.trainer import xavier


def samples(count, *shape):
    return np.random.default_rng(0).standard_normal((count, *shape)), np.resize([1, -1], count)


@pytest.mark.parametrize(("shape", "sizes"), [((9,), (4,)), ((6, 6), (2, 3)), ((5, 5), (5,))])
def test_the_solver_gives_the_same_by_fft(shape, sizes, monkeypatch):
    expected = ibverify.max_margin(samples(3, *shape), sizes, starts=1)
    monkeypatch.setattr(fourier, "by_matrix", lambda n, size: False)
    found = ibverify.max_margin(samples(3, *shape), sizes, starts=1)
    assert (found.cost, found.cost_lower_bound) == pytest.approx((expected.cost, expected.cost_lower_bound), rel=1e-5)


@pytest.mark.parametrize("most", [0, 600])
@pytest.mark.parametrize("shape", [Architecture(50, 1, (7, 2)), Architecture(7, 2, (3, 2))], ids=str)
def test_the_literal_network_gives_the_same_in_parts_and_by_fft(shape, most, monkeypatch):
    weights, x = xavier(shape, 0), samples(5, *shape.input_shape)[0]
    expected = network.outputs(weights, x), network.predictor(weights)
    monkeypatch.setattr(network, "_MOST_PRODUCTS", most)
    np.testing.assert_allclose(network.outputs(weights, x), expected[0], rtol=1e-10)
    np.testing.assert_allclose(network.predictor(weights), expected[1], rtol=1e-9)


def test_a_wrong_fft_is_caught_by_the_direct_sums(monkeypatch):
    monkeypatch.setattr(network, "_MOST_PRODUCTS", 0)
    monkeypatch.setattr(torch.Tensor, "conj", lambda self: self)
    with pytest.raises(DisagreementError, match="direct sum"):
        network.predictor(xavier(Architecture(50, 1, (7,)), 0))


@pytest.mark.parametrize("converges", [True, False])
def test_a_large_matrixs_top_eigenvalue_is_bounded_from_above(converges, monkeypatch):
    matrix = fourier.toeplitz(np.random.default_rng(0).random(2000), 200)
    monkeypatch.setattr(fourier, "_SMALL_TOEPLITZ", 0)
    if not converges:
        monkeypatch.setattr("scipy.sparse.linalg.eigsh", lambda *_, **__: ([matrix[0, 0]], None))
    assert -1e-14 < fourier.top_eigenvalue(matrix) / np.linalg.eigvalsh(matrix)[-1] - 1 < 2e-9


@pytest.mark.parametrize(("shape", "size"), [((8000,), 3), ((8000,), 8000), ((96, 96), 96)])
def test_no_array_grows_with_the_square_of_the_input(shape, size):
    """One such array would take 500 MB or more."""
    data = samples(2, *shape)
    tracemalloc.start()
    try:
        (run,) = ibverify.train(data, [size], epochs=1).results
        assert tracemalloc.get_traced_memory()[1] < 1e8
    finally:
        tracemalloc.stop()
    assert run.optimum.gap < 0.01


def test_a_few_long_signals_store_no_table_of_harmonics():
    z = samples(3, 1 << 20)[0]
    assert samples_for(z, [Architecture(1 << 20, 1, (2000,))])._along.size == 1 << 20


def test_a_search_that_cannot_fit_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("ibverify.numerics.memory.memory_size", lambda device: 10**8)
    with pytest.raises(ibverify.InputError, match="fewer or smaller kernels"):
        ibverify.max_margin(samples(2, 300, 300), 300)


def test_a_large_array_is_read_in_place_and_left_unchanged():
    digits = ibverify.load_dataset("mnist01", limit=1500)
    x = digits.x
    x.flags.writeable = False
    assert ibverify.max_margin(x, digits.y, 2).cost == ibverify.max_margin(digits, 2).cost
    with pytest.raises(ibverify.InputError, match=r"1,?500"):
        ibverify.max_margin(x, digits.y[1:])
    x = digits.x
    x[700, 3, 4] = np.nan
    with pytest.raises(ibverify.InputError, match=r"x\[700, 3, 4\]"):
        ibverify.max_margin(x, digits.y)
