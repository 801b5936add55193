"""A map that stores each outcome as it finishes, and shares the work among processes. Checks and sweeps both use it."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from pickle import PicklingError
from queue import SimpleQueue
from typing import Any

import cloudpickle

from ibverify.errors import InputError
from ibverify.progress import Progress
from ibverify.runs.pools import Cluster, Pool
from ibverify.runs.provenance import code_version, versions
from ibverify.runs.reads import UNSEEN, Read, Recording
from ibverify.runs.store import Store

DIED = "The process that ran it died, perhaps for lack of memory. Run it again, with fewer --jobs."

_ONE_AT_A_TIME = threading.Lock()  # flint's precision is global, so a worker's threads must take turns.
_read_as_worker: set[Read] = set()  # A worker may outlive a map, and so does what it holds in memory.

_log = logging.getLogger("ibverify")


@dataclass(frozen=True)
class Job:
    """A `call` that returns an outcome which JSON can hold, and whether that is final. Only a final one is stored.

    The caller knows it by its `key`, and the user by its `name`.
    `inputs` hold all that the outcome depends on, apart from what the call reads,
    and a name for its file under "unit". Without them it is not stored. `files` are those that it may read unseen.
    """

    key: Any
    name: str
    call: Callable[[], tuple[Any, bool]]
    inputs: dict[str, Any] | None = None
    files: Sequence[Read] = ()


class StoredMap:
    """Collects the `outcomes` of jobs by their keys, from a folder or by doing them. None means that a process died.

    `progress` is told the number of outcomes, the number that is `planned`, and a job's name.
    """

    def __init__(self, folder: str | Path | None, pool: Pool | None, progress: Progress | None) -> None:
        self.store = None if folder is None else Store(folder)
        self.pool, self.planned, self._progress = pool, 0, progress or (lambda *_: None)
        self.outcomes: dict[Any, Any] = {}

    def missing(self, jobs: Iterable[Job], noun: str, accepts: Callable[[Any], bool] = bool) -> Iterator[Job]:
        """Take the stored outcome of each job, if it has one that the caller `accepts`, and yield the other jobs."""
        reused = []
        for job in jobs:
            found = self.store.load(job.inputs) if self.store and job.inputs else None
            reused.append(found is not None and accepts(found))
            if reused[-1]:
                self.outcomes[job.key] = found
            else:
                yield job
        if any(reused):
            _log.info("%d of %d %s are done already.", sum(reused), len(reused), noun)

    def compute(self, batches: Iterable[Sequence[Job]], *, here: bool = False, records_reads: bool = False) -> None:
        """Do jobs, and store each outcome at once. A batch goes to one worker, unless the work is to be done `here`.

        Batches are taken only as they are needed, so the first of very many starts at once. With `records_reads`,
        which is for a user's code, an outcome is stored with all that its process has read.
        """
        recording = Recording(set()) if self.store and records_reads else None
        if self.pool and not here:
            for job, answer in _answers_of(self.pool, iter(batches), recording.id if recording else ""):
                self._progress(len(self.outcomes), self.planned, job.name)
                self._keep(job, **answer)
        else:
            for job in chain.from_iterable(batches):
                self._progress(len(self.outcomes), self.planned, job.name)
                self._keep(job, **_answer(job.call, recording))

    def close(self) -> None:
        """Stop the workers."""
        if self.pool:
            self.pool.close()

    def _keep(self, job: Job, is_final: bool, reads: list[Read], written: set[str], **content: Any) -> None:
        self.outcomes[job.key] = content["outcome"]
        if self.store and reads:  # Even what a failed job has read may serve a later one.
            self.store.save_reads(reads, *content["recording"])
        for name in (name for kind, name, _ in reads if kind == UNSEEN):
            _log.warning("From here on the work cannot resume, because what %s reads cannot be seen.", name)
        if self.store and job.inputs and is_final:
            self.store.save(job.inputs, reads=[read for read in job.files if read[1] not in written], **content)


def _answer(call: Callable[[], tuple[Any, bool]], recording: Recording | None) -> dict[str, Any]:
    start = time.process_time()
    answer: dict[str, Any] = {"reads": [], "written": set()}
    with recording.running(answer) if recording else nullcontext():
        answer["outcome"], answer["is_final"] = call()
    return answer | {"seconds": time.process_time() - start}


def _answers_of(pool: Pool, batches: Iterator[Sequence[Job]], map_id: str) -> Iterator[tuple[Job, dict[str, Any]]]:
    """Yield each job with a worker's answer. Only a few batches are sent ahead, since each may hold a dataset.

    One death ends every local process. So the jobs that were cut short are tried again one by one, to find the cause.
    """

    def send(batch: Sequence[Job]) -> Any:
        try:
            calls = [cloudpickle.dumps(job.call) for job in batch]
        except (PicklingError, TypeError) as error:
            raise InputError(f"The call cannot be sent to a worker ({error}). Use one job.") from None
        return pool.submit(partial(_work, calls, code_version(with_torch=False), map_id))

    sent: dict[Any, Sequence[Job]] = {}
    finished, lost = SimpleQueue[Any](), list[Job]()
    while True:
        for batch in islice(batches, pool.most_sent - len(sent)):
            future = send(batch)
            sent[future] = batch
            future.add_done_callback(finished.put)
        if not sent:
            break
        future = finished.get()
        batch, answers = sent.pop(future), pool.result(future)
        lost += [] if answers else batch
        yield from zip(batch, answers, strict=False)
    if lost:
        _log.warning("A worker process died. Only the work that it dies of again is lost.")
    for job in lost:
        answers = [] if isinstance(pool, Cluster) else pool.result(send([job]))  # Dask has tried again already.
        yield job, answers[0] if answers else _answer(lambda: (None, False), None)


def _work(calls: list[bytes], code: str, map_id: str) -> list[dict[str, Any]]:
    """Make the pickled calls in a worker, if it runs the `code` with this checksum. Record reads for a `map_id`."""
    with _ONE_AT_A_TIME:
        if code != code_version(with_torch=False):
            theirs = ", ".join(f"{name} {version}" for name, version in versions().items())
            raise InputError(
                f"A worker runs other code than this command ({theirs}). Install the same ibverify and the same "
                "libraries everywhere, and restart the workers."
            )
        return [_answer(partial(_load_and_call, call), _recording_for(map_id)) for call in calls]


@lru_cache(maxsize=1)
def _recording_for(map_id: str) -> Recording | None:
    return Recording(_read_as_worker) if map_id else None


def _load_and_call(pickled: bytes) -> Any:
    """Loading may import the user's modules, and so is recorded too."""
    try:
        call = cloudpickle.loads(pickled)
    except ImportError as error:
        raise InputError(f"A worker cannot load the call ({error}). Install that there, or use one job.") from None
    return call()
