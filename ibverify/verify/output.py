"""What every command's result can do: show itself, become JSON, and be written to a folder."""

import html
import json
import math
import os
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from ibverify import __version__
from ibverify.errors import InputError
from ibverify.verify.figure import Figure
from ibverify.verify.table import Table

FORMAT_VERSION = 1

_MANIFEST = ".ibverify-files"
_LOCK = ".ibverify-lock"
_PARTIAL = ".ibverify-partial"


def document(kind: str, **content: Any) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "document": kind, "ibverify": __version__, **content}


def as_json(content: Any) -> str:
    """Strict JSON: a number that is not finite becomes null."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list | tuple | range):
            return [finite(item) for item in value]
        if hasattr(value, "tolist"):
            return finite(value.tolist())
        return None if isinstance(value, float) and not math.isfinite(value) else value

    text = json.dumps(finite(content), indent=1, allow_nan=False)
    # A list of numbers goes on one line. No string holds a line break, so none is touched.
    return re.sub(r'\[\n[^]["{]*\]', lambda match: "[" + " ".join(match[0][1:-1].split()) + "]", text) + "\n"


class Result(ABC):
    @abstractmethod
    def table(self) -> Table: ...

    @abstractmethod
    def to_json(self) -> dict[str, Any]: ...

    @property
    def description(self) -> str:
        """What was computed, where the table does not say."""
        return ""

    @property
    def figures(self) -> tuple[Figure, ...]:
        return ()

    def plot(self, ax: Any = None) -> Any:
        """Draw the first figure's main panel on matplotlib axes, new ones by default, and return them."""
        if not self.figures:
            raise InputError("This result has no figure. Check a figure's claim, such as cnn.fig1.kernel.")
        return self.figures[0].plot(ax)

    def files(self) -> dict[str, bytes]:
        contents = {"results.json": as_json(self.to_json()).encode()}
        for figure in self.figures:
            contents |= figure.files()
        return contents

    def save(self, folder: str | Path) -> None:
        """Write `results.json`, and each figure as PDF, PNG and CSV."""
        write_files(folder, self.files())

    def __repr__(self) -> str:
        return f"{self.description}\n{self.table().as_text()}".lstrip("\n")

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self.description)}</p>{self.table().as_html()}"


def reserve_folder(folder: str | Path, names: Iterable[str] = ("results.json",)) -> set[str]:
    """Make sure that these files can be written without loss. Returns those written there before."""
    with _locked(Path(folder)) as path:
        tempfile.TemporaryFile(dir=path).close()
        return _own_files(path, names)


def write_files(folder: str | Path, contents: Mapping[str, bytes]) -> None:
    """Each file appears whole or not at all, and only ibverify's own earlier files are replaced."""
    with _locked(Path(folder)) as path:
        ours = _own_files(path, contents)
        if not ours >= contents.keys():
            _replace(path, _MANIFEST, "".join(f"{name}\n" for name in sorted({*ours, *contents})).encode())
        for name, content in contents.items():
            _replace(path, name, content)


def write_file(path: str | Path, content: bytes) -> None:
    """A file that the user named outright."""
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)
    except OSError as error:
        raise _unwritable(Path(path), error) from None


@contextmanager
def _locked(path: Path) -> Iterator[Path]:
    """One process at a time. The system lifts the lock of a process that is killed."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(path / _LOCK):
            yield path
    except OSError as error:
        raise _unwritable(path, error) from None


def _own_files(path: Path, wanted: Iterable[str]) -> set[str]:
    manifest = path / _MANIFEST
    ours = set(manifest.read_text(errors="replace").splitlines()) if manifest.exists() else set()
    for name in wanted:
        if name not in ours and os.path.lexists(path / name):
            raise InputError(f"{path / name} exists and is not ibverify's. Move it, or choose another folder.")
    return ours


def _replace(folder: Path, name: str, content: bytes) -> None:
    target, partial = folder / name, folder / _PARTIAL
    try:
        target.parent.mkdir(exist_ok=True)
        partial.unlink(missing_ok=True)
        with partial.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write to {path}: {error.strerror}. Choose a writable folder with free space.")
