import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import ibverify

STORED = Path(__file__).parents[1] / "data" / "checkpoint-v1"


@pytest.fixture
def data(tmp_path):
    x = [[2, 1, 0, 0], [1, 3, -1, 0], [0, -2, 1, -1], [-1, 0, 0, -2], [1, 1, 1, 1]]
    np.savez(tmp_path / "data.npz", x=x, y=[1, 1, -1, -1, 1])
    return tmp_path / "data.npz"


def test_the_normalised_mode_reaches_the_optimum_where_the_papers_does_not(data):
    paper, normalised = (ibverify.train(data, [1, 2], mode=mode, epochs=100) for mode in ("paper", "normalised"))
    for slow, fast in zip(paper.results, normalised.results, strict=True):
        assert fast.robustness == pytest.approx(fast.optimum.robustness, rel=0.02)
        assert 0 <= fast.cost_above_optimum < 0.01 < slow.cost_above_optimum
        assert fast.kkt_residual < slow.kkt_residual


def test_the_command(cli, data, tmp_path):
    arguments = (
        "train",
        "--data",
        data,
        "--kernels",
        "2,2",
        "--sweep",
        "s=1..2",
        "--seeds",
        2,
        "--seed",
        5,
        "--epochs",
        3,
    )
    results = json.loads(cli(*arguments, "--json", "--out", tmp_path / "out")[1])["results"]
    assert [(run["kernels"], run["seed"]) for run in results] == [(k, s) for k in ([2, 2], [1], [2]) for s in (5, 6)]
    assert {(run["steps"], run["stopped_by"]) for run in results} == {(3, "epochs")}
    assert any(run["margin"] < 0 for run in results)
    assert all((run["margin"] > 0) == (run["kkt_residual"] is not None) and run["robustness"] >= 0 for run in results)
    assert (tmp_path / "out" / "train.png").exists()
    assert max(map(len, cli(*arguments)[1].splitlines())) <= 80


@pytest.mark.soak
def test_a_killed_training_resumes_to_the_same_result(data, tmp_path):
    options = ["--data", str(data), "--kernels", "2", "--batch-size", "1", "--step-size", "1e-5", "--device", "cpu"]
    command = [
        sys.executable,
        "-m",
        "ibverify",
        "train",
        *options,
        "--epochs",
        "100000000",
        "--out",
        str(tmp_path / "run"),
    ]
    checkpoint = tmp_path / "run" / "checkpoint.npz"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not checkpoint.exists() and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    with np.load(checkpoint) as stored:
        epochs = json.loads(str(stored["header"]))["epoch"] + 30
    settings = {"epochs": epochs, "batch_size": 1, "step_size": 1e-5, "device": "cpu"}
    first_epochs = []
    resumed = ibverify.train(
        data, [2], checkpoint=checkpoint.parent, progress=lambda done, *_: first_epochs.append(done), **settings
    )
    assert first_epochs[1] == epochs - 30
    assert resumed.to_json() == ibverify.train(data, [2], **settings).to_json()


def test_a_version_1_checkpoint_resumes(data, tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "run")
    with pytest.raises(ibverify.InputError, match="at epoch 30"):
        ibverify.train(data, [2, (2, 3)], epochs=29, mode="normalised", checkpoint=folder)
    (resumed, _), (fresh, _) = (
        ibverify.train(data, [2, (2, 3)], epochs=31, mode="normalised", checkpoint=place).results
        for place in (folder, None)
    )
    assert resumed.robustness == pytest.approx(fresh.robustness, rel=1e-2)


def test_another_trainings_checkpoint_is_refused_and_kept(data, tmp_path):
    ibverify.train(data, [2], epochs=2, checkpoint=tmp_path)
    before = (tmp_path / "checkpoint.npz").read_bytes()
    with pytest.raises(ibverify.InputError, match="other kernels, mode"):
        ibverify.train(data, [3], mode="normalised", checkpoint=tmp_path)
    assert (tmp_path / "checkpoint.npz").read_bytes() == before
    (tmp_path / "checkpoint.npz").write_bytes(before[:-200])
    with pytest.raises(ibverify.InputError, match="damaged"):
        ibverify.train(data, [2], checkpoint=tmp_path)


def test_inseparable_data_is_refused_before_training(tmp_path):
    np.savez(tmp_path / "data.npz", x=[[1, 0], [2, 0]], y=[1, -1])
    with pytest.raises(ibverify.NotSeparableError):
        ibverify.train(tmp_path / "data.npz", epochs=10**9)


def test_more_runs_than_fit_in_memory_are_refused_at_once(cli):
    status, _, err = cli("train", "--seeds", 10**12)
    assert status == 2
    assert "GB" in err
    assert "fewer seeds" in err


@pytest.mark.parametrize(
    ("kernels", "scale", "stopped_by", "words"),
    [
        ((2,) * 9, 1, "stalled", "stalled at the saddle"),
        ((2,) * 30, 1, "stalled", "stalled at the saddle"),
        ((2,), 1e-7, "stalled", "--scale max"),
        ((2,), 1e3, "overflow", "--scale max"),
    ],
)
def test_a_run_that_got_nowhere_says_so_and_its_advice_works(kernels, scale, stopped_by, words):
    data = scale * np.array([[2, 1, 0, 0], [1, 3, -1, 0], [1, 2, 1, -1]]), [1, 1, -1]
    trained = ibverify.train(data, [kernels], epochs=100)
    assert trained.results[0].stopped_by == stopped_by
    (warning,) = trained.to_json()["warnings"]
    assert words in warning
    assert "--mode normalised" in warning
    assert warning in repr(trained)
    advised = ibverify.train(ibverify.load_dataset(data, scale="max"), [kernels], epochs=40, mode="normalised")
    assert advised.results[0].margin > 0
    assert not advised.warnings


def test_a_batch_size_is_refused_where_there_are_no_batches(cli):
    status, _, err = cli("train", "--mode", "normalised", "--batch-size", 64)
    assert status == 2
    assert "--batch-size" in err
