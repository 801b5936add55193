"""Local processes and a Dask cluster give the serial results, also when a worker is killed."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import ExitStack, closing

import psutil
import pytest

import ibverify
from ibverify.runs import dispatch, pools, provenance, stored_map
from ibverify.runs.stored_map import Job, StoredMap

CLAIMS = ("cnn.linearity", "cnn.eq43*", "spheres.invariance*", "spheres.cor2_1", "spheres.fig3")


@pytest.fixture(scope="module")
def serial():
    return ibverify.check(*CLAIMS, examples=20).stored().content


def test_jobs_give_the_serial_results_though_a_worker_is_killed(serial, monkeypatch):
    monkeypatch.setattr("ibverify.runs.runner.usable_cores", lambda: 2)
    killed = []

    def kill_one(done, total, name):
        if done == 1 and not killed:
            killed.append(next(child for child in psutil.Process().children() if "LokyProcess" in str(child.cmdline())))
            killed[0].kill()

    run = ibverify.check(*CLAIMS, examples=20, jobs=2, progress=kill_one)
    assert killed
    assert run.stored().content == serial


def test_a_unit_that_kills_its_process_is_inconclusive(monkeypatch):
    monkeypatch.setattr(dispatch, "_perform_named", lambda *_: os._exit(1))
    run = ibverify.check("cnn.eq43", "cnn.eq46", jobs=2)
    assert [(result.verdict, "died" in result.detail) for result in run] == [("inconclusive", True)] * 2


def test_a_death_costs_one_job_though_more_are_waiting():
    def job(n):
        return Job(n, "", lambda: os._exit(1) if n == 1 else ([n], True))

    with closing(StoredMap(None, pools.Processes(2), None)) as work:
        work.compute([job(n), job(n + 1)] for n in range(0, 20, 2))
    assert work.outcomes == {n: None if n == 1 else [n] for n in range(20)}


def test_a_worker_that_has_grown_is_replaced_without_a_warning(monkeypatch, recwarn):
    monkeypatch.setenv("LOKY_MAX_MEMORY_LEAK_SIZE", "1e6")
    monkeypatch.setattr(pools, "_serve", abs)

    def grow():
        sys.kept = [*getattr(sys, "kept", ()), b"x" * 10**7]
        time.sleep(0.4)
        return os.getpid(), True

    with closing(StoredMap(None, pools.Processes(1), None)) as work:
        work.compute([Job(n, "", grow)] for n in range(6))
    workers = work.outcomes
    assert len(workers) == 6
    assert None not in workers.values()
    assert len(set(workers.values())) > 1
    assert not [warning for warning in recwarn if "worker" in str(warning.message)]


def test_a_worker_with_other_code_is_refused():
    with pytest.raises(ibverify.InputError, match="other code"):
        stored_map._work([], "another", "")


@pytest.mark.soak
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
    assert run.stored().content == serial


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_scheduler_that_does_not_answer_is_a_clear_error(cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(pools, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        status, _, err = cli("check", "cnn.eq43", "--cluster", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert status == 2
    assert "dask scheduler" in err


def test_a_clusters_workers_have_their_own_torch(monkeypatch, tmp_path):
    sent = []

    class OtherBuild(pools.Cluster):
        size = most_sent = 1

        def __init__(self, address):
            pass

        def close(self):
            provenance.code_version.cache_clear()

        def submit(self, call):
            sent.append(future := Future())
            with monkeypatch.context() as worker:
                self.close()
                worker.setitem(provenance.versions(), "torch", "2.4.0+cu121")
                future.set_result(call())
            self.close()
            return future

        def result(self, future):
            return future.result()

    monkeypatch.setattr(pools, "Cluster", OtherBuild)
    for _ in range(2):
        run = ibverify.check("cnn.eq43", cluster="a stand-in", store=tmp_path, device="cpu")
        assert (len(sent), run.provenance["workers"], run.exit_code) == (1, ["cpu, torch 2.4.0+cu121"], 0)
    assert "workers" not in ibverify.check("cnn.eq43", store=tmp_path, device="cpu").provenance


def test_processes_are_started_only_where_they_pay(monkeypatch):
    monkeypatch.setattr(pools, "usable_cores", lambda: 3)
    monkeypatch.setattr(pools, "_BYTES_FOR_A_PROCESS", 1)
    assert [pools.useful_jobs([1.0] * seconds, "cpu") for seconds in (0, 20, 30, 1000)] == [1, 1, 2, 3]
    monkeypatch.setattr(pools, "_BYTES_FOR_A_PROCESS", 1 << 60)
    assert pools.useful_jobs([1.0] * 1000, "cpu") == 1


def test_a_script_needs_no_main_guard_and_one_job_starts_nothing(tmp_path):
    (tmp_path / "script.py").write_text(
        "import ibverify, psutil\n"
        "from ibverify.runs import dispatch, pools\n"
        "dispatch.expected_seconds, pools._BYTES_FOR_A_PROCESS, pools.usable_cores = lambda *_: 50, 1, lambda: 2\n"
        "def progress(*_): print(any('LokyProcess' in str(each.cmdline()) for each in psutil.Process().children()))\n"
        "for jobs in (1, None): run = ibverify.check('cnn.eq43', 'cnn.eq46', jobs=jobs, progress=progress)\n"
        "print(run.exit_code)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["False", "False", "True", "True", "0"], done.stderr
