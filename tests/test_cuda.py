import numpy as np
import pytest
import torch

import ibverify

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")


def test_kernels_agree():
    x = np.random.default_rng(0).standard_normal((500, 3))
    assert ibverify.neural_kernel(x, device="cuda") == pytest.approx(ibverify.neural_kernel(x, device="cpu"), abs=1e-12)


def test_sweeps_agree():
    cpu, cuda = (ibverify.spheres(n=1100, seeds=2, device=device) for device in ("cpu", "cuda"))
    assert cuda.by_seed == cpu.by_seed


def test_the_ledger_is_as_expected():
    assert ibverify.check_all(device="cuda").exit_code == 0


@pytest.mark.parametrize("mode", ["paper", "paper-photos"])
def test_training_agrees(mode):
    cpu, cuda = (
        ibverify.train("mnist01", [3, (2, 5)], epochs=2, mode=mode, device=device) for device in ("cpu", "cuda")
    )
    for first, second in zip(cpu.results, cuda.results, strict=True):
        assert second.predictor == pytest.approx(first.predictor, rel=1e-6, abs=1e-9)
