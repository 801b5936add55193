"""Local processes and a Dask cluster give the serial results, also when a worker is killed."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

import ibverify
from ibverify.verify.engine.settings import Settings
from ibverify.verify.runs import pools
from ibverify.verify.runs.record import StoredRun
from ibverify.verify.runs.units import Unit

CLAIMS = ("cnn.linearity", "cnn.eq4*", "cnn.lemma13", "spheres.invariance*", "spheres.lemma2", "spheres.fig3")


@pytest.fixture(scope="module")
def serial():
    return StoredRun.of(ibverify.check(*CLAIMS, examples=20)).content


def test_jobs_give_the_serial_results_though_a_worker_is_killed(serial, monkeypatch):
    monkeypatch.setattr("ibverify.verify.runs.runner.usable_cores", lambda: 2)
    killed = []

    def kill_one(done, total, name):
        if done == 1 and not killed:
            killed.append(next(child for child in psutil.Process().children() if "LokyProcess" in str(child.cmdline())))
            killed[0].kill()

    run = ibverify.check(*CLAIMS, examples=20, jobs=2, progress=kill_one)
    assert killed
    assert StoredRun.of(run).content == serial


def test_a_unit_that_kills_its_process_is_inconclusive(monkeypatch):
    monkeypatch.setattr(pools, "perform", exec)
    monkeypatch.setattr(pools, "_arguments", lambda *_: ("import os; os._exit(1)", {}))
    monkeypatch.setattr(pools, "_serve", abs)
    pool = pools.Processes(2)
    outcomes = list(pool.run([[Unit.named("cnn.eq43"), Unit.named("cnn.eq46")]], Settings()))
    assert [(outcome.verdict, "died" in outcome.detail) for _, outcome, _ in outcomes] == [("inconclusive", True)] * 2


def test_a_worker_with_other_code_is_refused():
    with pytest.raises(ibverify.InputError, match="other code"):
        pools.perform(["cnn.eq43"], json.dumps(Settings().to_json()), "another")


def test_a_cluster_gives_the_serial_results_though_a_worker_is_killed(serial, tmp_path):
    distributed = pytest.importorskip("distributed")
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", tmp_path / "scheduler.json"]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = {name: start("worker", "--nthreads", "1", "--no-nanny", "--name", name) for name in "ab"}
        client = stack.enter_context(distributed.Client(scheduler_file=tmp_path / "scheduler.json", timeout=120))
        client.wait_for_workers(2, timeout=120)

        def kill_a_busy_one(done, total, name):
            if done == 1 and len(workers) == 2:
                busy = next(address for address, tasks in client.processing().items() if tasks)
                workers.pop(client.scheduler_info()["workers"][busy]["name"]).kill()

        run = ibverify.check(*CLAIMS, examples=20, cluster=client.scheduler.address, progress=kill_a_busy_one)
    assert len(workers) == 1
    assert StoredRun.of(run).content == serial


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_scheduler_that_does_not_answer_is_a_clear_error(cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(pools, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        status, _, err = cli("check", "cnn.eq43", "--cluster", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert status == 2
    assert "dask scheduler" in err
