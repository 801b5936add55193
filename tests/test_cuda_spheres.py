import numpy as np
import pytest
import torch

import ibverify

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")


def on_both(function, *arguments, **options):
    return [function(*arguments, device=device, **options) for device in ("cpu", "cuda")]


@pytest.mark.parametrize("options", [{"depth": 12}, {"negative_slope": -1}, {"kind": "nngp", "input_scale": "sqrt-d"}])
def test_kernels_agree_on_parallel_and_antipodal_pairs(options):
    x = np.random.default_rng(0).standard_normal((100, 50))
    cpu, cuda = on_both(ibverify.neural_kernel, np.vstack([x, 1.11 * x, -x]), **options)
    np.testing.assert_allclose(cuda, cpu, rtol=0, atol=1e-12 * cpu.max())


@pytest.mark.parametrize("options", [{}, {"direct": True}, {"sizes": 20}, {"beta": (0.01, 1)}])
def test_sweeps_agree_over_several_panels(options):
    cpu, cuda = on_both(ibverify.spheres, n=2500, seeds=1, **options)
    for name in ("train", "test", "adversarial", "g"):
        np.testing.assert_allclose(cuda.curve(name), cpu.curve(name), rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("parametrisation", ["standard", "ntk"])
def test_training_agrees(parametrisation):
    cpu, cuda = on_both(ibverify.spheres_train, parametrisation=parametrisation, width=200, max_steps=30)
    for name in ("output_bias", "residual"):
        np.testing.assert_allclose(cuda.curve(name), cpu.curve(name), rtol=1e-3, atol=1e-4)


def test_splits_agree():
    cpu, cuda = on_both(ibverify.spheres_split, n=300, seeds=2)
    assert cuda.kept == cpu.kept
    np.testing.assert_allclose(cuda.accuracies, cpu.accuracies)


def test_a_size_beyond_the_gpu_is_refused():
    with pytest.raises(ibverify.InputError, match="the GPU has"):
        ibverify.spheres(n=10**7, device="cuda")
