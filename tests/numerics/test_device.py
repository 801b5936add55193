import os
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
import torch

import ibverify
from ibverify.numerics.device import use_device

LATE_IMPORT = """
import os, sys
from ibverify.numerics import device

with device.use_device("auto"), device.single_thread():
    assert "torch" not in sys.modules
    place = device.tensor([1]).device.type
    import torch
    assert place == "cpu"
    assert torch.get_num_threads() == 1
assert torch.get_num_threads() == 2
assert os.environ["OMP_NUM_THREADS"] == "2" and "MKL_NUM_THREADS" not in os.environ
"""


def test_torch_loads_only_when_it_is_used_and_then_on_one_thread():
    environment = {name: value for name, value in os.environ.items() if name != "MKL_NUM_THREADS"}
    command = [sys.executable, "-c", LATE_IMPORT]
    done = subprocess.run(command, env=environment | {"OMP_NUM_THREADS": "2"}, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()


DATA = [[2, 1, 0, 0], [1, 3, -1, 0], [0, -2, 1, -1]], [1, 1, -1]
STUDIES = {
    "margin": lambda: ibverify.margin(DATA, [(2, 2)], starts=1).to_json(),
    "train": lambda: ibverify.train(DATA, [2], epochs=2, mode="normalised").to_json(),
    "spheres": lambda: ibverify.spheres(n=20, dim=30, seeds=1, test_points=5).to_json(),
    "predict": lambda: ibverify.spheres_predict().to_json(),
    "networks": lambda: ibverify.spheres_train(parametrisation="ntk", n=4, width=5, max_steps=3).to_json(),
    "split": lambda: ibverify.spheres_split(n=10, seeds=1, test_points=5).to_json(),
    "kernel": lambda: ibverify.neural_kernel(np.eye(3)).tolist(),
}


@pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)
def test_the_callers_torch_modes_change_no_result_and_are_kept(study):
    results = []
    for mode in (nullcontext(), torch.no_grad(), torch.inference_mode(), torch.device("meta"), torch.autocast("cpu")):
        with mode:
            before = torch.is_grad_enabled(), torch.empty(0).device, torch.is_autocast_enabled("cpu")
            results.append(study())
            assert (torch.is_grad_enabled(), torch.empty(0).device, torch.is_autocast_enabled("cpu")) == before
    assert all(result == results[0] for result in results)


def test_a_failed_allocation_on_the_host_is_a_message():
    with pytest.raises(ibverify.InputError, match="This machine ran out of memory"), use_device("cpu"):
        torch.empty(2**57)


def test_other_errors_of_torch_pass_through():
    with pytest.raises(RuntimeError, match="size"), use_device("cpu"):
        torch.ones(2) + torch.ones(3)


def test_modules_that_work_without_torch_import_without_it():
    modules = "cnn.network", "cnn.solver", "spheres.sweep", "spheres.regression", "spheres.eigenfunctions"
    code = f"import sys, {', '.join(f'ibverify.numerics.{name}' for name in modules)}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
