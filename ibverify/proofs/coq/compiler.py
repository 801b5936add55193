"""Running Coq on the files of a project, and reading its answers."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from ibverify.proofs.coq.project import FOLDERS, Source

STANDARD_AXIOMS = frozenset(
    {
        "classic",
        "constructive_indefinite_description",
        "functional_extensionality_dep",
        "propositional_extensionality",
        "sig_forall_dec",
        "sig_not_dec",
    }
)
"""The axioms of Coq's standard library that give its real numbers, classical logic and choice."""

HOW_TO_INSTALL = (
    "On Debian or Ubuntu, run `sudo apt-get install coq coinor-csdp`, and add `libcoq-stdlib` where there is such a "
    "package. Homebrew's is `rocq`, and opam's `rocq-prover`. Then run this command again."
)

_LONGEST_MESSAGE = 200
_CLOSED, _AXIOMS = "Closed under the global context", "Axioms:"
_NO_LIBRARY = re.compile(r"Cannot find a physical path|Unable to locate library")


@dataclass(frozen=True)
class Answer:
    """What came of one file. If it is not accepted, `place` names the step at which it stopped, and `reason` says why.

    Otherwise `compiled` is the file that Coq wrote, and `axioms` are the names that `Print Assumptions` gave.
    """

    place: str = ""
    reason: str = ""
    compiled: bytes = field(default=b"", repr=False)
    axioms: tuple[str, ...] = ()


def coq_command() -> list[str]:
    """Return the words that start Coq's compiler, or none if it is not installed. Rocq 9 may come without `coqc`."""
    if shutil.which("coqc"):
        return ["coqc"]
    return ["rocq", "compile"] if shutil.which("rocq") else []


def coq_version() -> str | None:
    """Return the version of Coq, or None if it is not installed."""
    command = coq_command()
    if not command:
        return None
    printed = subprocess.run([command[0], "--print-version"], capture_output=True, text=True, check=False).stdout
    return next(iter(printed.split()), None)


def axioms_in(output: str) -> tuple[str, ...] | None:
    """Return the axioms that one `Print Assumptions` lists at the end of Coq's output, or None if it is not understood.

    Coq either says that the theorem is closed, or lists each axiom as `name : type`, and indents what it has to wrap.
    """
    entries = re.sub(r"\n[ \t]+", " ", "\n".join(output.strip().splitlines())).splitlines()
    headings = [place for place, entry in enumerate(entries) if entry in (_CLOSED, _AXIOMS)]
    if len(headings) != 1:
        return None
    heading, *listed = entries[headings[0] :]
    names = [re.match(r"([\w.']+) : \S", entry) for entry in listed]
    if not all(names) or bool(names) != (heading == _AXIOMS):
        return None
    return tuple(sorted(name[1] for name in names if name))


@dataclass
class Compiler:
    """Compiles files in the background, each as soon as those that it needs are accepted. Get one from `compiling`."""

    folder: Path
    threads: ThreadPoolExecutor
    timeout: float
    answers: dict[str, Future[Answer]] = field(default_factory=dict)
    _running: set[subprocess.Popen[bytes]] = field(default_factory=set)
    _is_stopped: bool = False

    def submit(self, name: str, source: Source) -> None:
        """Start on a file. Those that it needs must have been submitted before."""
        self.answers[name] = self.threads.submit(self._answer, name, source)

    def stop(self) -> None:
        """Abandon whatever still runs or waits."""
        self._is_stopped = True
        for process in list(self._running):
            process.kill()

    def _answer(self, name: str, source: Source) -> Answer:
        for need in source.needs:
            if self.answers[need].result().reason:
                return self.answers[need].result()
        path, whole = self.folder / name, source.pieces[0][0]
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(source.text.encode())
        try:
            status, out, errors = self._run([*coq_command(), "-q", "-noglob", *chain(*FOLDERS), name])
        except subprocess.TimeoutExpired:
            return Answer(whole, f"Coq did not finish in {self.timeout:g} seconds. Raise --timeout.")
        if status != 0:
            before, _, message = errors.partition("Error:")
            lines = re.findall(r"(?m)^File .*, line (\d+),", before)
            words = " ".join(message.split()) or f"It ended with status {status}, perhaps for lack of memory."
            words = words if len(words) <= _LONGEST_MESSAGE else f"{words[:_LONGEST_MESSAGE]}..."
            if not source.needs and _NO_LIBRARY.search(words):
                return Answer(whole, f"Coq does not find its standard library. {HOW_TO_INSTALL}")
            if not lines:
                return Answer(whole, f"Coq failed: {words}")
            return Answer(source.place_of(int(lines[-1])), f"Coq refuses line {lines[-1]} of {name}: {words}")
        axioms = axioms_in(out) if re.search(r"(?m)^Print Assumptions ", source.text) else ()
        if axioms is None or not path.with_suffix(".vo").exists():
            return Answer(whole, f"Coq's answer is not understood: {out[-_LONGEST_MESSAGE:]!r}. Try Coq 8.16.")
        foreign = [each for each in axioms if each.rpartition(".")[2] not in STANDARD_AXIOMS]
        if foreign:
            return Answer(whole, f"It rests on {', '.join(foreign)}, which Coq has not proved.")
        return Answer(compiled=path.with_suffix(".vo").read_bytes(), axioms=axioms)

    def _run(self, command: list[str]) -> tuple[int, str, str]:
        """Return a command's status and what it printed. That goes to files, as its helpers may keep a pipe open."""
        with TemporaryFile() as out, TemporaryFile() as errors:
            process = subprocess.Popen(command, cwd=self.folder, stdout=out, stderr=errors, start_new_session=True)
            self._running.add(process)
            try:
                status = process.wait(0 if self._is_stopped else self.timeout)
            finally:
                self._running.discard(process)
                _end(process)
            out.seek(0)
            errors.seek(0)
            return status, out.read().decode(errors="replace"), errors.read().decode(errors="replace")


def _end(process: subprocess.Popen[bytes]) -> None:
    """End Coq together with any csdp that it started, which would otherwise run on after a tactic's time is up."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


@contextmanager
def compiling(jobs: int, timeout: float) -> Iterator[Compiler]:
    """Yield a compiler that works in a new folder, so that nothing compiled earlier can take part."""
    with TemporaryDirectory(prefix="ibverify-coq-") as folder, ThreadPoolExecutor(jobs) as threads:
        compiler = Compiler(Path(folder), threads, timeout)
        try:
            yield compiler
        finally:
            compiler.stop()
