import json
from pathlib import Path

import numpy as np
import pytest
from flint import arb

from ibverify import InputError, SingularKernelError, neural_kernel
from ibverify.numerics.device import tensor
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.factorisation import factorise
from ibverify.numerics.spheres.kernels import NeuralKernel
from ibverify.numerics.spheres.regression import Regression
from ibverify.numerics.spheres.spectrum import sphere_spectrum
from ibverify.numerics.spheres.sweep import Sweep
from ibverify.theory.spheres.ball_kernel import bias_free_kernels, precision

REFERENCE = json.loads((Path(__file__).parents[1] / "data" / "neural-tangents-kernels.json").read_text())


@pytest.mark.parametrize(("kind", "tolerance"), [("nngp", 1e-13), ("ntk", 1e-7)])
def test_neural_tangents_reference(kind, tolerance):
    """The reference's own NTK is off by 1e-9 on parallel pairs."""
    assert len(REFERENCE["cases"]) == 48
    for case in REFERENCE["cases"]:
        x = REFERENCE["inputs"][case["inputs"]]
        found = neural_kernel(x, x, kind, case["depth"], case["beta"], negative_slope=case["negative_slope"])
        assert found == pytest.approx(np.array(case[kind]), abs=tolerance, rel=0)


@pytest.mark.parametrize("slope", [0, 0.2, -1, -0.999, 1])
@pytest.mark.parametrize("depth", [1, 2, 3, 20])
def test_aligned_pairs_keep_their_digits(slope, depth):
    x, tilt = np.array([1.0, 1, 1]), np.array([0.3, -0.7, 0.1])
    others = np.array([side * x + size * tilt for side in (1, 2.5, -1) for size in (0, 1e-12, 1e-8, 1e-4, 0.3)])
    with precision():
        balls = [bias_free_kernels(list(map(arb, x)), list(map(arb, other)), depth, slope) for other in others]
    for kind, column in zip(("nngp", "ntk"), zip(*balls, strict=True), strict=True):
        expected = np.array([float(ball) for ball in column])
        found = neural_kernel(x, others, kind, depth, 0, negative_slope=slope)[0]
        assert found == pytest.approx(expected, abs=1e-13 * np.abs(expected).max(), rel=0)


@pytest.mark.parametrize("slope", [0, 0.2, -1])
@pytest.mark.parametrize(("dim", "depth"), [(2, 3), (100, 2), (100, 6), (100, 7), (1000, 3), (5, 50)])
def test_parallel_and_antipodal_pairs_lie_within_1e_12_of_the_enclosure(slope, dim, depth):
    """The comparison is in ball arithmetic too. Tilts of 0.13 and 0.15 lie either side of the change of method."""
    x, tilt = np.linalg.qr(np.random.default_rng(dim).standard_normal((dim, 2)))[0].T * np.sqrt(dim)
    others = np.array([side * (x + size * tilt) for side in (1, 1.11, -1, -0.3) for size in (0, 1e-9, 0.13, 0.15)])
    kernels = [neural_kernel(x, others, kind, depth, 0, negative_slope=slope)[0] for kind in ("nngp", "ntk")]
    with precision():
        for other, *found in zip(others, *kernels, strict=True):
            balls = bias_free_kernels(list(map(arb, x)), list(map(arb, other)), depth, slope)
            for value, ball, row in zip(found, balls, kernels, strict=True):
                assert abs(ball - value) < 1e-12 * row[0]


@pytest.mark.parametrize("slope", [0, 0.2, -1])
@pytest.mark.parametrize("depth", [2, 6])
def test_all_angles_stay_within_the_error_that_regression_assumes(slope, depth):
    angles = np.linspace(0.1, np.pi - 0.1, 150)
    others = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    found = neural_kernel([1, 0], others, "ntk", depth, 0, negative_slope=slope)[0]
    allowed = 32 * depth * 2.0**-53 * neural_kernel([1, 0], None, "ntk", depth, 0, negative_slope=slope).item()
    with precision():
        for other, value in zip(others, found, strict=True):
            assert abs(bias_free_kernels([arb(1), arb(0)], list(map(arb, other)), depth, slope)[1] - value) < allowed


@pytest.mark.parametrize("depth", [3, 9])
def test_blocks_and_symmetry_change_no_entry(depth):
    x = np.random.default_rng(0).standard_normal((450, 3))
    rows = np.vstack([neural_kernel(part, x, depth=depth) for part in np.split(x, 30)])
    np.testing.assert_allclose(neural_kernel(x, depth=depth), rows, rtol=0, atol=1e-13)


def test_the_printed_scaling():
    x = np.random.default_rng(0).standard_normal((5, 9))
    assert neural_kernel(x, depth=1, beta=2, input_scale="sqrt-d") == pytest.approx(x @ x.T / 3 + 4)
    assert neural_kernel(x, input_scale="sqrt-d") == pytest.approx(neural_kernel(x * 3**0.5))


def test_the_zero_vector_gives_the_bias():
    assert neural_kernel([0, 0], [[0, 0], [1, 2]], beta=0.5).tolist() == [[0.25, 0.25]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "rbf"}, "ntk, nngp"),
        ({"depth": 0}, "depth"),
        ({"beta": np.nan}, "beta"),
        ({"x2": [[1.0]]}, "columns"),
        ({"x2": [1e308, 1e308]}, "overflows"),
        ({"input_scale": "n"}, "sqrt-d"),
        ({"depth": 10**9}, "at most 10,000"),
        ({"device": "tpu"}, "device"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        neural_kernel([[1e3, 2]], **options)


@pytest.mark.parametrize("points", [[[1, 0], [1.11, 0], [0, 1], [0, 1.11]], [[1, 2], [0, 1], [1, 2], [3, 1]]])
def test_a_singular_matrix_is_refused_with_its_cause(points):
    with pytest.raises(SingularKernelError, match=r"K\(X,X\) is singular: points \d and \d share a direction"):
        Regression(NeuralKernel(), np.array(points, float), np.array([1.0, -1, 1, -1]))


def drawn(spheres, n, tests):
    rng = np.random.default_rng(3)
    return spheres.sample(tests, rng), spheres.sample(n, rng)


def accuracy(model, points, labels):
    return np.mean(model.predict(points).values * labels > 0)


@pytest.mark.parametrize("direct", [True, False])
def test_the_sweep_is_a_fresh_solve_at_every_size_and_bias(direct):
    spheres = Spheres(dim=30, r2=1.3, q=0.4)
    test, (x, y) = drawn(spheres, 300, 280)
    sweep = Sweep(NeuralKernel(beta=0.2), spheres, 300, 280, np.random.default_rng(3), direct=direct)
    by_size, betas = sweep.over_sizes(), np.array([0.01, 0.1, 0.13, 5])
    points = [(by_size, n - 1, n, 0.2) for n in (1, 2, 30, 100, 130, 257, 300)]
    points += [(sweep.over_biases(betas), index, 300, beta) for index, beta in enumerate(betas)]
    points += [(sweep.over_sizes(np.array([7.0, 130, 257])), index, n, 0.2) for index, n in enumerate((7, 130, 257))]
    for curves, index, n, beta in points:
        model = Regression(NeuralKernel(beta=beta), x[:n], y[:n])
        assert curves.gamma[index] == pytest.approx(model.coefficient_sum().values[0], rel=1e-8)
        assert curves.train[index] == accuracy(model, x[:n], y[:n])
        assert curves.test[index] == accuracy(model, *test)
        assert curves.adversarial[index] == accuracy(model, spheres.place(x[:n], -y[:n]), -y[:n])
    assert {0, 0.6, 1} <= set(by_size.adversarial)


def test_the_shortcuts_agree_with_direct_evaluation_over_several_batches():
    direct, short = (
        Sweep(NeuralKernel(), Spheres(), 1100, 1100, np.random.default_rng(0), direct=flag) for flag in (True, False)
    )
    whole, sizes, betas = direct.over_sizes(), np.array([600.0, 900, 1100]), np.array([0.01, 0.1])
    assert np.array_equal(short.over_sizes().adversarial, whole.adversarial)
    assert np.array_equal(short.over_sizes(sizes).test, whole.test[[599, 899, 1099]])
    assert direct.over_both(sizes, betas).tolist() == [[0, 0, 0], [0, 0.5, 1]]


@pytest.mark.parametrize(("large", "panels"), [(8000, 5), (100, 3)])
def test_the_factor_over_several_panels(large, panels, monkeypatch):
    monkeypatch.setattr("ibverify.numerics.spheres.factorisation._LARGE", large)
    monkeypatch.setattr("ibverify.numerics.spheres.factorisation._MEDIUM", large)
    x = tensor(np.random.default_rng(0).standard_normal((800, 20)))
    matrix = NeuralKernel()(x, x)
    factor, lower = factorise(matrix, x), np.linalg.cholesky(matrix.numpy())
    assert len(factor.panels) == panels
    np.testing.assert_allclose(factor.times(x[:, 0]), lower @ x[:, 0].numpy(), atol=1e-10)
    np.testing.assert_allclose(lower @ factor.whiten(x).numpy(), x, atol=1e-10)
    np.testing.assert_allclose(matrix @ factor.solve(x), x, atol=1e-10)
    assert factor.condition == pytest.approx(np.linalg.cond(matrix.numpy()), rel=0.3)
    x[300] = x[3]
    with pytest.raises(SingularKernelError, match="points 3 and 300"):
        factorise(NeuralKernel()(x, x), x)


def test_a_matrix_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match=r"needs about 72,000\.\d GB"):
        neural_kernel(np.ones((3_000_000, 1)))


@pytest.mark.parametrize("beta", [100, 1000, 1e100])
def test_a_huge_bias_gives_the_float64_answer(beta):
    _, (x, y) = drawn(Spheres(), 200, 1)
    inverse = np.linalg.inv(neural_kernel(x, beta=0))
    gamma = Sweep(NeuralKernel(beta=beta), Spheres(), 200, 1, np.random.default_rng(3)).over_sizes().gamma[-1]
    assert beta**2 * gamma == pytest.approx((inverse @ y).sum() / inverse.sum(), rel=1e-6)


def test_a_size_that_cannot_fit_is_refused_at_once():
    with pytest.raises(InputError, match="GB"):
        Sweep(NeuralKernel(), Spheres(), 10**7, 1, np.random.default_rng(0))


def test_the_spectrum_on_the_circle_is_the_fourier_series():
    spectrum = sphere_spectrum(NeuralKernel("nngp", 2), dim=2)
    assert spectrum.eigenvalues == pytest.approx([1 / np.pi**2, 1 / 16, 1 / (9 * np.pi**2), 0])
    assert spectrum.multiplicities.tolist() == [1, 2, 2, 2]


def test_the_expected_kernel_is_the_mean_of_real_ones():
    x, _ = Spheres(dim=10).sample(1500, np.random.default_rng(0))
    inner, outer = x[::2], x[1::2]
    spectrum = sphere_spectrum(NeuralKernel(), dim=10)
    assert neural_kernel(inner, outer, beta=0).mean() == pytest.approx(1.11 * spectrum.rho, rel=5e-3)
    assert np.diag(neural_kernel(inner, beta=0)) == pytest.approx(spectrum.rho + spectrum.delta)
