"""Local processes and a Dask cluster give the serial results, also when a worker is killed."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

import ibverify
from ibverify.verify.engine.settings import Settings
from ibverify.verify.runs import pools, provenance, runner
from ibverify.verify.runs.record import StoredRun
from ibverify.verify.runs.units import Unit

CLAIMS = ("cnn.linearity", "cnn.eq43*", "spheres.invariance*", "spheres.cor2_1", "spheres.fig3")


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


def test_a_worker_that_has_grown_is_replaced_without_a_warning(monkeypatch, recwarn):
    monkeypatch.setenv("LOKY_MAX_MEMORY_LEAK_SIZE", "1e6")
    monkeypatch.setattr(pools, "_serve", abs)

    def grow():
        sys.kept = [*getattr(sys, "kept", ()), b"x" * 10**7]
        time.sleep(0.4)
        return str(os.getpid())

    pool = pools.Processes(1)
    workers = dict(pool.each(grow, [()] * 6))
    pool.close()
    assert len(workers) == 6
    assert None not in workers.values()
    assert len(set(workers.values())) > 1
    assert not [warning for warning in recwarn if "worker" in str(warning.message)]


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


def test_workers_have_their_own_torch_and_resolve_auto_themselves(monkeypatch, tmp_path):
    sent = []

    class GpuCluster(pools.Pool):
        def __init__(self, address):
            super().__init__(1)

        def close(self):
            pools._examiner.cache_clear()
            provenance.code_version.cache_clear()

        def run(self, tasks, settings):
            for task in tasks:
                sent.append(arguments := pools._arguments(task, settings))
                with monkeypatch.context() as worker, ThreadPoolExecutor(1) as thread:
                    self.close()
                    worker.setitem(provenance.versions(), "torch", "2.4.0+cu121")
                    worker.setattr(pools, "resolve_device", lambda name: "cuda")
                    worker.setattr("ibverify.numerics.device.resolve_device", lambda name: "cpu")
                    answer = thread.submit(pools.perform, *arguments).result()
                self.close()
                yield from self._answers(task, answer)

    monkeypatch.setattr(runner, "Cluster", GpuCluster)
    run = ibverify.check("cnn.eq43", cluster="a stand-in", store=tmp_path)
    assert (json.loads(sent[0][1])["device"], run.device, run.exit_code) == ("auto", "cuda", 0)
    assert run.provenance["workers"] == ["cuda, torch 2.4.0+cu121"]
    ibverify.check("cnn.eq43", cluster="a stand-in", store=tmp_path)
    ibverify.check("cnn.eq43", store=tmp_path)
    assert (len(sent), len(list(tmp_path.glob("units/*")))) == (1, 2), "each resumes from its own units alone"


def test_processes_are_started_only_where_they_pay(monkeypatch):
    monkeypatch.setattr(pools, "usable_cores", lambda: 3)
    monkeypatch.setattr(pools, "_BYTES_FOR_A_PROCESS", 1)
    assert [pools.useful_jobs([1.0] * seconds, "cpu") for seconds in (0, 20, 30, 1000)] == [1, 1, 2, 3]
    monkeypatch.setattr(pools, "_BYTES_FOR_A_PROCESS", 1 << 60)
    assert pools.useful_jobs([1.0] * 1000, "cpu") == 1


def test_a_script_needs_no_main_guard_and_one_job_starts_nothing(tmp_path):
    (tmp_path / "script.py").write_text(
        "import ibverify, psutil\n"
        "from ibverify.verify.runs import dispatch, pools\n"
        "dispatch.expected_seconds, pools._BYTES_FOR_A_PROCESS, pools.usable_cores = lambda *_: 50, 1, lambda: 2\n"
        "def progress(*_): print(any('LokyProcess' in str(each.cmdline()) for each in psutil.Process().children()))\n"
        "for jobs in (1, None): run = ibverify.check('cnn.eq43', 'cnn.eq46', jobs=jobs, progress=progress)\n"
        "print(run.exit_code)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["False", "False", "True", "True", "0"], done.stderr
