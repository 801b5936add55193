"""Units in other processes: local ones, or the workers of a Dask cluster.

A worker is sent the names of units and the settings as JSON, and answers in JSON. It must run the same code, but has
its own build of torch and resolves the device "auto" itself.
"""

import json
import logging
import multiprocessing
import os
import signal
import threading
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeAlias

from ibverify.errors import InputError
from ibverify.numerics.device import resolve_device, usable_cores
from ibverify.output.result import as_json
from ibverify.theory.ledger import find_claim
from ibverify.verify.engine.experiment import experiments_for
from ibverify.verify.engine.settings import Settings
from ibverify.verify.runs.collector import collect_less
from ibverify.verify.runs.examiner import Examiner
from ibverify.verify.runs.provenance import code_version, versions
from ibverify.verify.runs.units import Outcome, Unit, decode, encode

Task: TypeAlias = Sequence[Unit]
"""Units that share measurements, and so go to one worker."""

Finished: TypeAlias = Iterator[tuple[Unit, Outcome, float]]

Answers: TypeAlias = Iterator[tuple[int, str | None]]
"""The place of each call in its list with the text that it returned, or with None if its process died."""

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_PROCESS = 12
_BYTES_FOR_A_PROCESS = 1 << 30
_MOST_ON_A_GPU = 4  # Each process holds its own context in the GPU's memory.
_ONE_AT_A_TIME = threading.Lock()  # flint's precision is global, so a worker's threads must take turns.
_DIED = "The process that ran it died, perhaps for lack of memory. Run it again, with fewer --jobs."

_log = logging.getLogger("ibverify")


@contextmanager
def as_worker(code: str) -> Iterator[None]:
    """Wait for this worker's turn, and refuse the work unless it runs the code with this checksum."""
    with _ONE_AT_A_TIME:
        if code != code_version(with_torch=False):
            theirs = ", ".join(f"{name} {version}" for name, version in versions().items())
            raise InputError(
                f"A worker runs other code than this command ({theirs}). Install the same ibverify and the same "
                "libraries everywhere, and restart the workers."
            )
        yield


def perform(names: list[str], settings: str, code: str) -> str:
    """Do the named units in a worker, and return their outcomes and CPU times, and where they ran, as JSON."""
    with as_worker(code):
        examiner = _examiner(settings)
        timed = (examiner.timed(Unit.named(name)) for name in names)
        units = [(encode(outcome), seconds) for outcome, seconds in timed]
        return as_json({"units": units, "device": examiner.settings.device, "torch": versions()["torch"]})


@lru_cache(maxsize=1)
def _examiner(settings: str) -> Examiner:
    asked = Settings(**json.loads(settings))
    return Examiner(replace(asked, device=resolve_device(asked.device)))


def _load(claim_ids: list[str]) -> None:
    """Import in a worker what these claims need, while its parent does the same."""
    for claim_id in claim_ids:
        experiments_for(find_claim(claim_id))


class Pool(ABC):
    """Other processes that do units. `size` is how many work at once.

    `places` are the pairs of a device and a version of torch with which they have worked so far.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.places: set[tuple[str, str]] = set()

    def prepare(self, units: Sequence[Unit]) -> None:  # noqa: B027
        """Get ready for these units, without waiting."""

    def _answers(self, task: Task, text: str) -> Finished:
        answer = json.loads(text)
        self.places.add((answer["device"], answer["torch"]))
        return (
            (unit, decode(unit, data), seconds) for unit, (data, seconds) in zip(task, answer["units"], strict=True)
        )

    @abstractmethod
    def run(self, tasks: Sequence[Task], settings: Settings) -> Finished:
        """Yield each unit with its outcome and its seconds, in the order in which they finish."""

    @abstractmethod
    def close(self) -> None:
        """Abandon whatever still runs."""


class Processes(Pool):
    """Worker processes on this machine."""

    def __init__(self, jobs: int) -> None:
        super().__init__(jobs)
        self._executor: Any = None

    def prepare(self, units: Sequence[Unit]) -> None:
        if not self._executor:
            executor = self._started(len(units))
            for _ in range(min(self.size, len(units))):
                executor.submit(_load, [unit.claim.id for unit in units])

    def _started(self, tasks: int) -> Any:
        """loky starts fresh interpreters that do not import `__main__`, so a script needs no guard."""
        from loky import ProcessPoolExecutor

        if not self._executor:
            # loky replaces a worker that has grown, as one does by loading torch or data. That loses no work.
            warnings.filterwarnings("ignore", "A worker was restarted while", UserWarning, "loky")
            self._executor = ProcessPoolExecutor(
                min(self.size, tasks), initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
            )
        return self._executor

    def each(self, function: Callable[..., str], calls: Sequence[tuple[Any, ...]]) -> Answers:
        """Call a function with each of these arguments. The calls that a death has cut short come last."""
        futures, unfinished = {}, []
        for place, arguments in enumerate(calls):
            try:
                futures[self._started(len(calls)).submit(function, *arguments)] = place
            except BrokenExecutor:
                unfinished.append(place)
        for future in as_completed(futures):
            try:
                yield futures[future], future.result()
            except BrokenExecutor:
                unfinished.append(futures[future])
        if unfinished:
            self.close()
        yield from ((place, None) for place in unfinished)

    def run(self, tasks: Sequence[Task], settings: Settings) -> Finished:
        """Yield the outcomes. If a process dies, each unfinished unit is tried alone, to find the one at fault."""
        unfinished = []
        for place, text in self.each(perform, [_arguments(task, settings) for task in tasks]):
            if text is None:
                unfinished.append(tasks[place])
            else:
                yield from self._answers(tasks[place], text)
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


def useful_jobs(seconds: Sequence[float], device: str) -> int:
    """Return how many processes to use for units of these durations, where the user has not said.

    A process must have enough work to repay its start, and enough memory. A daemon may have no children.
    """
    if sum(seconds) < 2 * _SECONDS_FOR_A_PROCESS or multiprocessing.current_process().daemon:
        return 1
    import psutil

    by_work = int(sum(seconds) // _SECONDS_FOR_A_PROCESS)
    by_memory = psutil.virtual_memory().available // _BYTES_FOR_A_PROCESS
    return max(
        1, min(usable_cores(), by_work, by_memory, _MOST_ON_A_GPU if resolve_device(device) == "cuda" else by_work)
    )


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
        super().__init__(max(1, len(self._client.nthreads())))
        self._address = address

    def run(self, tasks: Sequence[Task], settings: Settings) -> Finished:
        for place, text in self.each(perform, [_arguments(task, settings) for task in tasks]):
            if text is None:
                yield from ((unit, unit.failed(_DIED), 0.0) for unit in tasks[place])
            else:
                yield from self._answers(tasks[place], text)

    def each(self, function: Callable[..., str], calls: Sequence[tuple[Any, ...]]) -> Answers:
        """Call a function with each of these arguments, the earlier ones first."""
        import distributed

        if not self._client.nthreads():
            _log.warning("Waiting for a worker. Start one with `dask worker %s --nthreads 1`.", self._address)
        futures = {
            self._client.submit(function, *arguments, pure=False, priority=-place): place
            for place, arguments in enumerate(calls)
        }
        for future in distributed.as_completed(futures, loop=self._client.loop):
            try:
                yield futures[future], future.result()
            except distributed.KilledWorker:
                yield futures[future], None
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
    return [unit.name for unit in task], json.dumps(settings.to_json()), code_version(with_torch=False)
