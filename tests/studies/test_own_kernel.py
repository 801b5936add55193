"""The spheres' study on a user's Gram function, with a ridge and noisy labels, against fresh linear solves."""

import json
from functools import partial

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

import ibverify
from ibverify import InputError
from ibverify.numerics.seeds import random_stream
from ibverify.numerics.spheres.distribution import Spheres

SMALL = {"n": 60, "dim": 4, "r2": 1.5, "seeds": 1, "test_points": 50}
NTK = partial(ibverify.neural_kernel, kind="ntk", depth=3, beta=0.3)


def laplace(x1, x2):
    return np.exp(-cdist(x1, x2))


@pytest.mark.parametrize(("ridge", "noise"), [(0, 0), (0.3, 0), (0.1, 0.2)])
@pytest.mark.parametrize(
    ("options", "gram"), [({"kernel": laplace}, laplace), ({"beta": 0.3}, NTK)], ids=["own", "ntk"]
)
def test_the_accuracies_are_those_of_kernel_ridge_regression(options, gram, ridge, noise):
    study = ibverify.spheres(ridge=ridge, label_noise=noise, **options, **SMALL)
    spheres, rng = Spheres(4, 1.0, 1.5, 0.5), random_stream(0, "spheres", 0)
    (test, truth), (x, y) = spheres.sample(50, rng), spheres.sample(60, rng)
    given = y * np.where(rng.spawn(1)[0].random(60) < noise, -1, 1)
    assert (given != y).any() == (noise > 0)
    for n in (7, 30, 60):
        dual = np.linalg.solve(gram(x[:n], x[:n]) + ridge * np.eye(n), given[:n])
        sets = {"train": (x[:n], given[:n]), "test": (test, truth), "adversarial": (spheres.place(x, -y)[:n], -y[:n])}
        for name, (points, labels) in sets.items():
            assert study.curve(name)[0, n - 1] == pytest.approx(np.mean(gram(points, x[:n]) @ dual * labels > 0))
        assert study.curve("gamma")[0, n - 1] == pytest.approx(dual.sum(), rel=1e-6)


def test_a_semi_homogeneous_function_gets_the_papers_predictions():
    own, ours = ibverify.spheres(kernel=NTK, **SMALL).to_json(), ibverify.spheres(beta=0.3, **SMALL).to_json()
    assert own["semi_homogeneous"] is True
    assert own["kernel"]["beta"] == pytest.approx(0.3)
    for key in ("measured", "theorem5", "effective_ridge"):
        assert own["critical_n"][key] == pytest.approx(ours["critical_n"][key], rel=1e-4)


@pytest.mark.parametrize(
    ("gram", "semi_homogeneous"),
    [
        (laplace, False),
        (lambda a, b: (1 + a @ b.T) ** 3, False),
        (lambda a, b: NTK(a, b) + 1e-3 * (a @ b.T) ** 2, False),
        (lambda a, b: torch.exp(-torch.cdist(a, b)), False),
        (lambda a, b: NTK(a * [1, 2, 3, 4], b * [1, 2, 3, 4]), True),
    ],
)
def test_other_kernels_get_no_predicted_sizes(gram, semi_homogeneous):
    found = ibverify.spheres(kernel=gram, ridge=1e-3, **SMALL).to_json()
    assert (found["semi_homogeneous"], found["critical_n"]["theorem5"]) == (semi_homogeneous, None)
    assert (found["thresholds"] is not None) == semi_homogeneous


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": lambda a, b: laplace(b, a)}, "returned shape"),
        ({"kernel": lambda a, b: 1.0}, "returned shape"),
        ({"kernel": lambda a, b: np.sqrt(a @ b.T)}, "NaN"),
        ({"kernel": cdist}, "not positive semidefinite"),
        ({"kernel": lambda a, b: np.tanh(3 * a @ b.T), "ridge": 1e3}, "not positive semidefinite"),
        ({"kernel": lambda a, b: laplace(a, 2 * b)}, "not symmetric"),
        ({"kernel": lambda a: a}, "raised TypeError"),
        ({"kernel": laplace, "depth": 2}, "Set yours in its function"),
        ({"ridge": -1}, "ridge"),
        ({"label_noise": 0.7}, "label_noise"),
    ],
)
def test_a_function_that_is_no_kernel_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        ibverify.spheres(**options, **SMALL)


def test_too_few_features_ask_for_a_ridge():
    with pytest.raises(ibverify.SingularKernelError, match="ridge"):
        ibverify.spheres(kernel=lambda a, b: a @ b.T, **SMALL)


@pytest.mark.parametrize("gram", [laplace, NTK], ids=["laplace", "ntk"])
def test_the_gpu_agrees_with_the_cpu(gpu, gram):
    options = {"kernel": gram, "ridge": 0.01, "label_noise": 0.1, **SMALL}
    cpu, cuda = (ibverify.spheres(device=device, **options) for device in ("cpu", "cuda"))
    for name in ("train", "test", "adversarial", "gamma"):
        np.testing.assert_allclose(cuda.curve(name), cpu.curve(name), rtol=1e-6)


def test_the_flags(cli, tmp_path):
    (file := tmp_path / "mine.py").write_text("def cubic(a, b):\n    return (1 + a @ b.T) ** 3\n")
    flags = "--ridge", 0.1, "--label-noise", 0.2, "--n", 20, "--seeds", 1, "--json"
    found = json.loads(cli("spheres", "--kernel", f"{file}:cubic", *flags)[1])
    assert (found["kernel"]["name"], found["ridge"], found["label_noise"]) == ("cubic", 0.1, 0.2)
    assert found["semi_homogeneous"] is False


def with_white_noise(a, b=None):
    """As scikit-learn's `RBF() + WhiteKernel(0.25)`, which has the noise only when it is given one array."""
    return laplace(a, a) + 0.25 * np.eye(len(a)) if b is None else laplace(a, b)


def random_features(a, b):
    weights = np.random.default_rng().standard_normal((a.shape[1], 300))
    return np.cos(a @ weights) @ np.cos(b @ weights).T


@pytest.mark.parametrize(
    ("gram", "message"),
    [
        (lambda a, b: laplace(a, b) + 0.5 * np.eye(len(a), len(b)), "give ridge=0.5"),
        (lambda a, b: laplace(a, b) + 1e-9 * np.eye(len(a), len(b)), "give ridge=1e-09"),
        (lambda a, b: laplace(a, b) + (0.1 * np.eye(len(a)) if a is b else 0), "give ridge=0.1"),
        (lambda a, b: laplace(a, b) + (0.1 * np.eye(len(a)) if np.array_equal(a, b) else 0), "give ridge=0.1"),
        (with_white_noise, "give ridge=0.25"),
        (lambda a, b: np.exp(-cdist(a, b) / np.median(cdist(a, b))), "other points of the call"),
        (lambda a, b: laplace(a - a.mean(0), b - b.mean(0)), "other points of the call"),
        (lambda a, b: laplace(a, b) / len(a), "other points of the call"),
        (random_features, "from call to call"),
        (lambda a, b: {}["width"], r"raised KeyError: 'width' \(.*test_own_kernel.py, line \d+\)"),
        (lambda a, b: a.exp() @ b.exp(), r"raised RuntimeError: .*shapes.*test_own_kernel.py"),
    ],
)
def test_a_kernel_that_cannot_be_computed_in_tiles_is_refused_with_the_cause(gram, message):
    with pytest.raises(InputError, match=message):
        ibverify.spheres(kernel=gram, **SMALL)


class LazyMatrix:
    """As what a GPyTorch kernel returns: it has a few of a tensor's methods, and is evaluated on demand."""

    def __init__(self, a, b):
        self.shape, self.to_dense = (a.size(0), b.size(0)), lambda: torch.exp(-torch.cdist(a, b)).requires_grad_()
        self.detach = self.cpu = lambda: self


def by_products(a, b):
    return np.exp(-np.sqrt(np.maximum((a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T, 0)))


@pytest.mark.parametrize(
    "gram",
    [
        LazyMatrix,
        by_products,
        lambda a, b=None: laplace(a, a if b is None else b),
        lambda a, b: laplace(a, b).squeeze(),
        lambda a, b: by_products(a.astype("f4"), b.astype("f4")),
    ],
)
def test_one_kernel_in_any_form_gives_the_same_accuracies(gram):
    options = SMALL | {"n": 257, "ridge": 0.1, "sizes": 3}
    found, plain = (ibverify.spheres(kernel=kernel, **options) for kernel in (gram, laplace))
    np.testing.assert_array_equal(found.curve("adversarial"), plain.curve("adversarial"))


@pytest.mark.parametrize("constant", [0, 1])
def test_a_kernel_that_vanishes_between_distinct_points_is_not_semi_homogeneous(constant):
    def narrow(left, right):
        return np.exp(-((left[:, None] - right) ** 2).sum(axis=2)) + constant

    found = ibverify.spheres(kernel=narrow, dim=10, r1=500, r2=550, n=10, seeds=1, test_points=10)
    assert not found.semi_homogeneous
    assert not found.predicted


@pytest.mark.parametrize(("power", "semi_homogeneous"), [(1, True), (2, False)])
def test_float32_does_not_decide_whether_a_kernel_is_semi_homogeneous(power, semi_homogeneous):
    def rounded(left, right):
        return ((left @ right.T / 100 + 0.25) ** power).astype(np.float32)

    found = ibverify.spheres(kernel=rounded, n=10, seeds=1, test_points=10).kernel
    assert (found.semi_homogeneous, found.zonal) == (semi_homogeneous, True)
    assert found.beta == pytest.approx(0.5 * semi_homogeneous, abs=1e-5)


def test_a_kernel_may_hold_torchs_usual_float32_weights():
    def records(gram):
        return ibverify.spheres(kernel=gram, n=30, dim=5, seeds=1, test_points=50, ridge=0.01).records()

    weights = np.random.default_rng(0).standard_normal((5, 40)).astype(np.float32)
    held = torch.nn.Parameter(torch.from_numpy(weights))
    expected = records(lambda a, b: np.tanh(a @ weights) @ np.tanh(b @ weights).T)
    assert records(lambda a, b: torch.tanh(a @ held) @ torch.tanh(b @ held).T) == expected


@pytest.mark.parametrize("dim", [2, 3])
def test_a_kernel_with_a_scale_for_each_axis_gets_no_predicted_sizes(dim):
    def predicted(scales):
        return ibverify.spheres(
            kernel=lambda a, b: NTK(a * scales, b * scales), **SMALL | {"dim": dim, "n": 8}
        ).predicted

    assert predicted(np.ones(dim))
    assert not predicted(np.arange(1, dim + 1))
