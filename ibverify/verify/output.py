"""What every command's result can do: show itself, become JSON, and be written to a folder."""

import html
import json
import math
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ibverify import __version__
from ibverify.errors import InputError
from ibverify.verify.figure import Figure
from ibverify.verify.table import Table

FORMAT_VERSION = 1

_MANIFEST = ".ibverify-files"


def document(kind: str, **content: Any) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "document": kind, "ibverify": __version__, **content}


def as_json(content: Any) -> str:
    """Strict JSON: a number that is not finite becomes null."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [finite(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(finite(content), indent=1, allow_nan=False) + "\n"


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
    path = Path(folder)
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
        manifest = path / _MANIFEST
        ours = set(manifest.read_text(errors="replace").splitlines()) if manifest.exists() else set()
    except OSError as error:
        raise _unwritable(path, error) from None
    for name in names:
        if name not in ours and os.path.lexists(path / name):
            raise InputError(f"{path / name} exists and is not ibverify's. Move it, or choose another folder.")
    return ours


def write_files(folder: str | Path, contents: Mapping[str, bytes]) -> None:
    """Each file appears whole or not at all, and only ibverify's own earlier files are replaced."""
    path = Path(folder)
    listing = "".join(f"{name}\n" for name in sorted(reserve_folder(path, contents) | set(contents)))
    for name, content in {_MANIFEST: listing.encode(), **contents}.items():
        target = path / name
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
        try:
            target.parent.mkdir(exist_ok=True)
            try:
                partial.write_bytes(content)
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)
        except OSError as error:
            raise _unwritable(target, error) from None


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write to {path}: {error.strerror}. Choose a writable folder with free space.")
