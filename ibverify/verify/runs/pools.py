"""Units in other processes: local ones, or the workers of a Dask cluster.

A worker is sent the names of units and the settings as JSON, and answers in JSON. It must run the same code.
"""

import json
import logging
import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from functools import lru_cache
from typing import Any, TypeAlias

from ibverify.errors import InputError
from ibverify.output.result import as_json
from ibverify.verify.engine.settings import Settings
from ibverify.verify.runs.examiner import Examiner
from ibverify.verify.runs.provenance import code_version, versions
from ibverify.verify.runs.units import Outcome, Unit, decode, encode

Task: TypeAlias = Sequence[Unit]
"""Units that share measurements, and so go to one worker."""

Finished: TypeAlias = Iterator[tuple[Unit, Outcome, float]]

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_SECONDS_TO_CONNECT = 10
_ONE_AT_A_TIME = threading.Lock()  # flint's precision is global, so a worker's threads must take turns.
_DIED = "The process that ran it died, perhaps for lack of memory. Run it again, with fewer --jobs."

_log = logging.getLogger("ibverify")


def perform(names: list[str], settings: str, code: str) -> str:
    """Do the named units in a worker, and return their outcomes and CPU times as JSON."""
    with _ONE_AT_A_TIME:
        if code != code_version():
            theirs = ", ".join(f"{name} {version}" for name, version in versions().items())
            raise InputError(
                f"A worker runs other code than this command ({theirs}). Install the same ibverify and the same "
                "libraries everywhere, and restart the workers."
            )
        timed = (_examiner(settings).timed(Unit.named(name)) for name in names)
        return as_json([(encode(outcome), seconds) for outcome, seconds in timed])


@lru_cache(maxsize=1)
def _examiner(settings: str) -> Examiner:
    return Examiner(Settings(**json.loads(settings)))


class Pool(ABC):
    """Other processes that do units. `size` is how many work at once."""

    size: int

    @abstractmethod
    def run(self, tasks: Sequence[Task], settings: Settings) -> Finished:
        """Yield each unit with its outcome and its seconds, in the order in which they finish."""

    @abstractmethod
    def close(self) -> None:
        """Abandon whatever still runs."""


class Processes(Pool):
    """Worker processes on this machine."""

    def __init__(self, jobs: int) -> None:
        self.size = jobs
        self._executor: Any = None

    def run(self, tasks: Sequence[Task], settings: Settings) -> Finished:
        """Yield the outcomes. If a process dies, each unfinished unit is tried alone, to find the one at fault."""
        from loky import ProcessPoolExecutor

        self._executor = self._executor or ProcessPoolExecutor(
            min(self.size, len(tasks)), initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        futures = {self._executor.submit(perform, *_arguments(task, settings)): task for task in tasks}
        unfinished = []
        for future in as_completed(futures):
            try:
                yield from _answers(futures[future], future.result())
            except BrokenExecutor:
                unfinished.append(futures[future])
        if unfinished:
            self.close()
        if unfinished and len(tasks) == 1 == len(tasks[0]):
            yield tasks[0][0], tasks[0][0].failed(_DIED), 0.0
        elif unfinished:
            _log.warning("A worker process died. The unfinished work is now done one unit at a time.")
            for unit in (unit for task in unfinished for unit in task):
                yield from self.run([[unit]], settings)

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
        self._executor = None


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
    threading.Thread(target=watch, daemon=True).start()


class Cluster(Pool):
    """The workers of a Dask scheduler, which itself hands a lost worker's tasks to another."""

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
        self._address, self.size = address, max(1, len(self._client.nthreads()))

    def run(self, tasks: Sequence[Task], settings: Settings) -> Finished:
        import distributed

        if not self._client.nthreads():
            _log.warning("Waiting for a worker. Start one with `dask worker %s --nthreads 1`.", self._address)
        futures = {
            self._client.submit(perform, *_arguments(task, settings), pure=False, priority=-place): task
            for place, task in enumerate(tasks)
        }
        for future in distributed.as_completed(futures, loop=self._client.loop):
            try:
                yield from _answers(futures[future], future.result())
            except distributed.KilledWorker:
                yield from ((unit, unit.failed(_DIED), 0.0) for unit in futures[future])
            except InputError:
                raise
            except Exception as error:
                raise InputError(
                    f"The cluster at {self._address} failed with {type(error).__name__}: {error}. Check that its "
                    "scheduler runs and that its workers have this ibverify. With --out, the same command resumes."
                ) from None

    def close(self) -> None:
        self._client.close()


def _arguments(task: Task, settings: Settings) -> tuple[list[str], str, str]:
    return [unit.name for unit in task], json.dumps(settings.to_json()), code_version()


def _answers(task: Task, text: str) -> Finished:
    return ((unit, decode(unit, data), seconds) for unit, (data, seconds) in zip(task, json.loads(text), strict=True))
