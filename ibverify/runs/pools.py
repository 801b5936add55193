"""Other processes that make calls: local ones, or the workers of a Dask cluster."""

import atexit
import gc
import logging
import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from functools import partial
from itertools import count
from typing import Any, TypeAlias

from ibverify.errors import IbverifyError, InputError, require_integer
from ibverify.numerics.device import usable_cores

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_PROCESS = 12
_BYTES_FOR_A_PROCESS = 1 << 30
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_MOST_ON_A_GPU = 4  # Each process holds its own context in the GPU's memory.

_log = logging.getLogger("ibverify")


class Processes:
    """Worker processes on this machine, which start with the first call.

    loky starts fresh interpreters that do not import `__main__`, so a script needs no guard.
    """

    def __init__(self, jobs: int) -> None:
        self.size, self.most_sent = jobs, 2 * jobs
        self._executor: Any = None

    def submit(self, call: Callable[[], Any]) -> Any:
        """Send a call, and return its future."""
        from loky import ProcessPoolExecutor

        if not self._executor:
            # loky replaces a worker that has grown, as one does by loading torch or data. That loses no work.
            warnings.filterwarnings("ignore", "A worker was restarted while", UserWarning, "loky")
            self._executor = ProcessPoolExecutor(self.size, initializer=partial(_serve, os.getpid()), env=_ONE_THREAD)
        try:
            return self._executor.submit(call)
        except BrokenExecutor:
            self.close()
            return self.submit(call)

    def result(self, future: Any) -> Any:
        """Wait for the list that a call returns. It is empty if the call's process died."""
        return [] if isinstance(future.exception(), BrokenExecutor) else future.result()

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
        self._executor = None


def useful_jobs(seconds: Sequence[float], device: str) -> int:
    """Return how many processes to use for units of these durations, where the user has not said.

    A process must have enough work to repay its start, and enough memory. A daemon may have no children.
    """
    if sum(seconds) < 2 * _SECONDS_FOR_A_PROCESS or multiprocessing.current_process().daemon:
        return 1
    import psutil

    by_work = int(sum(seconds) // _SECONDS_FOR_A_PROCESS)
    by_memory = psutil.virtual_memory().available // _BYTES_FOR_A_PROCESS
    return max(1, min(usable_cores(), by_work, by_memory, _MOST_ON_A_GPU if device == "cuda" else by_work))


def collect_less() -> None:
    """Collect cycles seldom, and not at all on exit, in a process that does nothing but check claims.

    sympy, scipy and torch make hundreds of thousands of objects that stay for good. Walking them again and again
    takes a third of a small check. A library call leaves its caller's collector alone.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _serve(parent: int) -> None:
    """Prepare a worker: it leaves Ctrl-C to its parent, and ends with it even if that is killed."""
    import psutil

    def watch() -> None:
        try:
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_less()
    threading.Thread(target=watch, daemon=True).start()


class Cluster:
    """The workers of a Dask scheduler. They take calls in order, and it hands those of a lost worker to another."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--cluster needs Dask. Install ibverify with its extra `cluster`.") from None
        try:
            self._client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address} ({error}). Start one with `dask scheduler`, and give "
                "the address that it prints."
            ) from None
        if not self._client.nthreads():
            _log.warning("Waiting for a worker. Start one with `dask worker %s --nthreads 1`.", address)
        self.size = max(1, len(self._client.nthreads()))
        self.most_sent = self.size + 500  # Workers may still join, and some clusters grow with the work that waits.
        self._address, self._places = address, count()

    def submit(self, call: Callable[[], Any]) -> Any:
        return self._client.submit(call, pure=False, priority=-next(self._places))

    def result(self, future: Any) -> Any:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker:
            return []
        except IbverifyError:
            raise
        except Exception as error:
            raise InputError(
                f"The cluster at {self._address} failed with {type(error).__name__}: {error}. Check that its "
                "scheduler runs and that its workers have this ibverify. With --out, the same command resumes."
            ) from None

    def close(self) -> None:
        self._client.close()


Pool: TypeAlias = Processes | Cluster


def pool_for(jobs: int, cluster: str | None, most: int) -> Pool | None:
    """Return the workers that the user asked for, at `most` so many local ones, or None to work in this process."""
    if require_integer("jobs", jobs, 1) > 1 and cluster:
        raise InputError("--jobs uses this machine and --cluster uses Dask's workers. Give one of them.")
    if cluster:
        return Cluster(cluster)
    return Processes(min(jobs, most)) if jobs > 1 else None
