"""A user's own claims, in a file, a script or a notebook. A file is a program, so it runs only when it is named."""

import hashlib
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from ibverify.errors import IbverifyError, InputError
from ibverify.theory.claim import Claim

T = TypeVar("T")

# Python's own names, and those in which a notebook keeps the outputs of earlier cells.
_HIDDEN = re.compile(r"__.*|_\d+|_oh|Out").fullmatch


class ClaimFileError(InputError):
    """The user's own code failed. The message names the file and the line."""


@dataclass(frozen=True, eq=False)
class ClaimFile:
    """Python code of the user's that has run. `name` is its path as first given, and `namespace` its globals."""

    name: str
    path: Path
    namespace: dict[str, Any]

    def members(self, kind: type[T]) -> tuple[T, ...]:
        """Return its top-level values of this type, also those in a list, tuple or dict, in order."""
        values = (item for name, value in self.namespace.items() if not _HIDDEN(name) for item in _opened(value))
        return tuple(dict.fromkeys(value for value in values if isinstance(value, kind)))

    def blame(self, error: BaseException) -> ClaimFileError:
        """Return the error as one line, which names the deepest place in this code that led to it."""
        frames = traceback.walk_tb(error.__traceback__)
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


def load_file(name: str) -> ClaimFile:
    """Run a file of claims, unless this process has run the same content at the same path."""
    try:
        path = Path(name).resolve()
        source = path.read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot read {name}: {cause}. Give the path of a Python file of claims.") from None
    _loaded[path, source] = _loaded.pop((path, source)) if (path, source) in _loaded else _run(name, path, source)
    return _loaded[path, source]


def file_holding(claim: Claim) -> ClaimFile | None:
    """Return the file named last that holds this claim, or else the script or notebook that measures it."""
    return next((file for file in reversed(_loaded.values()) if claim in file.members(Claim)), measured_in.get(claim))


def _run(name: str, path: Path, source: bytes) -> ClaimFile:
    """Run the source as a module of its own, with its prints on stderr."""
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
        with redirect_stdout(sys.stderr):
            exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[module.__name__]
        raise file.blame(error) from error
    finally:
        _running.remove(path)
    return file


def _opened(value: object) -> Iterator[object]:
    """Yield a value, or the items of a list, tuple or dict. An experiment is followed by its claims."""
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else (value,):
        yield item
        # An experiment's claims need no name of their own.
        if is_dataclass(item) and isinstance(claims := getattr(item, "claims", None), tuple):
            yield from claims
