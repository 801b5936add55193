"""A user's own claims, in a file, a script or a notebook. A file is a program, so it runs only when it is named."""

import hashlib
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from ibverify.deadline import OutOfTime, deadline
from ibverify.errors import IbverifyError, InputError
from ibverify.language.claim import Claim

T = TypeVar("T")

_SECONDS_TO_LOAD = 600.0
_SECONDS_FOR_IMPORTS = 5.0  # Even under a shorter time-out, a file may import its libraries.
# Python's own names, and those in which a notebook keeps the outputs of earlier cells.
_HIDDEN = re.compile(r"__.*|_\d+|_oh|Out").fullmatch


class ClaimFileError(InputError):
    """The user's own code failed. The message names the file and the line."""


@dataclass(eq=False)
class ClaimFile:
    """Python code of the user's that has run. `name` is its path as first given, and `namespace` its globals."""

    name: str
    path: Path
    namespace: dict[str, Any]
    _directory: str | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        """Surround a call into this code, so that its prints go to stderr and an `os.chdir` holds for it alone."""
        outside = os.getcwd()
        try:
            if self._directory:
                os.chdir(self._directory)
            with redirect_stdout(sys.stderr):
                yield
        finally:
            self._directory = None
            with suppress(FileNotFoundError):  # It may have removed the directory that it was in.
                self._directory = None if os.getcwd() == outside else os.getcwd()
            os.chdir(outside)

    def members(self, kind: type[T]) -> tuple[T, ...]:
        """Return its top-level values of this type, also those in a list, tuple or dict, in order."""
        values = (item for name, value in self.namespace.items() if not _HIDDEN(name) for item in _opened(value))
        return tuple(dict.fromkeys(value for value in values if isinstance(value, kind)))

    def blame(self, error: BaseException, origin: BaseException | None = None) -> ClaimFileError:
        """Return the error as one line, which names the deepest place in this code that led to it, or to `origin`."""
        frames = traceback.walk_tb((origin or error).__traceback__)
        lines: list[int | None] = [line for frame, line in frames if frame.f_code.co_filename == str(self.path)]
        text = str(error)
        if isinstance(error, SyntaxError) and not lines:
            lines, text = [error.lineno], error.msg
        cause = text if isinstance(error, IbverifyError) else f"{type(error).__name__}: {text}".removesuffix(": ")
        return ClaimFileError(self.name + (f", line {lines[-1]}" if lines and lines[-1] else "") + f": {cause}")


_loaded: dict[tuple[Path, bytes], ClaimFile] = {}
_running: set[Path] = set()
measured_in: dict[Claim, ClaimFile] = {}
"""For each claim, the code that last gave it a measuring function. `measures` fills this."""


def load_file(name: str, timeout: float | None = None) -> ClaimFile:
    """Run a file of claims, unless this process has run the same content at the same path.

    This is the only place where such a file is read. It may take as long as a claim does under this `timeout`.
    """
    try:
        path = Path(name).resolve()
        source = path.read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot read {name}: {cause}. Give the path of a .py or .lemmas file.") from None
    key, seconds = (path, source), max(timeout or _SECONDS_TO_LOAD, _SECONDS_FOR_IMPORTS)
    if key not in _loaded:
        _loaded[key] = (
            _read(name, path, source) if path.suffix.lower() == ".lemmas" else _run(name, path, source, seconds)
        )
    _loaded[key] = _loaded.pop(key)
    return _loaded[key]


def file_holding(claim: Claim) -> ClaimFile | None:
    """Return the file named last that holds this claim, or else the script or notebook that measures it."""
    return next((file for file in reversed(_loaded.values()) if claim in file.members(Claim)), measured_in.get(claim))


def _read(name: str, path: Path, source: bytes) -> ClaimFile:
    """Read a file of lemmas, which is text and no program."""
    from ibverify.language.lemmas.clauses import read_lemmas

    try:
        text = source.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text. Save it in that encoding.") from None
    return ClaimFile(name, path, {"__file__": str(path), "lemmas": read_lemmas(text, name)})


def _run(name: str, path: Path, source: bytes, seconds: float) -> ClaimFile:
    """Run the source as a module of its own, for at most these seconds."""
    if path in _running:
        raise InputError('The file checks itself while it loads. Put that call under `if __name__ == "__main__":`.')
    module = ModuleType(f"ibverify_claims_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}")
    module.__file__ = str(path)
    file = ClaimFile(name, path, vars(module))
    # Dataclasses look their module up by name, and a script expects to import its neighbours.
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    _running.add(path)
    try:
        with file.running(), deadline(seconds):
            exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit, OutOfTime) as error:
        del sys.modules[module.__name__]
        if isinstance(error, OutOfTime):
            advice = "Move slow work into a measuring function, or raise --timeout."
            raise file.blame(InputError(f"It is still loading after {seconds:g} s. {advice}"), error) from None
        raise file.blame(error) from error
    finally:
        _running.remove(path)
    return file


def _opened(value: object) -> Iterator[object]:
    """Yield a value, or the items of a list, tuple or dict. An experiment is followed by its claims."""
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else (value,):
        yield item
        # An experiment's claims need no name of their own.
        claims = getattr(item, "claims", None) if is_dataclass(item) else None
        if isinstance(claims, tuple):
            yield from claims
