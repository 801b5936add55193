"""A user's own file of claims. It is a Python program, so it runs only when the user names it."""

import hashlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from ibverify.errors import IbverifyError, InputError
from ibverify.theory.claim import Claim

T = TypeVar("T")


class ClaimFileError(InputError):
    """The user's own code failed. The message names the file and the line."""


@dataclass(frozen=True, eq=False)
class ClaimFile:
    """`name` is the path as it was first given, and `digest` the SHA-256 of the content that ran."""

    name: str
    path: Path
    digest: str
    module: ModuleType

    def members(self, kind: type[T]) -> tuple[T, ...]:
        """Its top-level values of this type, also those in a list, tuple or dict, in order."""
        values = (item for name, value in vars(self.module).items() if name[:2] != "__" for item in _opened(value))
        return tuple(dict.fromkeys(value for value in values if isinstance(value, kind)))

    def blame(self, error: BaseException) -> ClaimFileError:
        """The error as one line, at the deepest place in this file that led to it."""
        frames = traceback.walk_tb(error.__traceback__)
        lines: list[int | None] = [line for frame, line in frames if frame.f_code.co_filename == str(self.path)]
        text = str(error)
        if isinstance(error, SyntaxError) and not lines:
            lines, text = [error.lineno], error.msg
        cause = text if isinstance(error, IbverifyError) else f"{type(error).__name__}: {text}".removesuffix(": ")
        return ClaimFileError(self.name + (f", line {lines[-1]}" if lines and lines[-1] else "") + f": {cause}")


_loaded: dict[tuple[Path, str], ClaimFile] = {}
_running: set[Path] = set()


def load_file(name: str) -> ClaimFile:
    """Run the file, unless this process has run the same content at the same path."""
    try:
        path = Path(name).resolve()
        source = path.read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot read {name}: {cause}. Give the path of a Python file of claims.") from None
    key = path, hashlib.sha256(source).hexdigest()
    _loaded[key] = _loaded.pop(key) if key in _loaded else _run(name, *key, source)
    return _loaded[key]


def file_holding(claim: Claim) -> ClaimFile | None:
    """Of the files that hold this claim, the one named last."""
    return next((file for file in reversed(_loaded.values()) if claim in file.members(Claim)), None)


def _run(name: str, path: Path, digest: str, source: bytes) -> ClaimFile:
    if path in _running:
        raise InputError('The file checks itself while it loads. Put that call under `if __name__ == "__main__":`.')
    module = ModuleType(f"ibverify_claims_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}")
    module.__file__ = str(path)
    file = ClaimFile(name, path, digest, module)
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
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else (value,):
        yield item
        # An experiment's claims need no name of their own.
        if is_dataclass(item) and isinstance(claims := getattr(item, "claims", None), tuple):
            yield from claims
