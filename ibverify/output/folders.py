"""Writing files into a folder of results, so that none is left half written and none of the user's is replaced."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from ibverify.errors import InputError

_MANIFEST = ".ibverify-files"
_LOCK = ".ibverify-lock"
_PARTIAL = ".ibverify-partial"


def reserve_folder(folder: str | Path, names: Iterable[str] = ("results.json",)) -> set[str]:
    """Raise `InputError` now if these files could not be written without loss. Return those written there before."""
    with _locked(Path(folder)) as path:
        tempfile.TemporaryFile(dir=path).close()
        return _own_files(path, names)


def write_files(folder: str | Path, contents: Mapping[str, bytes]) -> None:
    """Write files into a folder. Each appears whole or not at all, and replaces only a file that ibverify wrote."""
    with _locked(Path(folder)) as path:
        ours = _own_files(path, contents)
        if not ours >= contents.keys():
            _replace(path, _MANIFEST, "".join(f"{name}\n" for name in sorted({*ours, *contents})).encode())
        for name, content in contents.items():
            _replace(path, name, content)


def write_file(path: str | Path, content: bytes) -> None:
    """Write a file that the user named outright."""
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)
    except OSError as error:
        raise _unwritable(Path(path), error) from None


@contextmanager
def _locked(path: Path) -> Iterator[Path]:
    """Create the folder, and keep other processes out of it. The system lifts the lock of one that is killed."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(path / _LOCK):
            yield path
    except OSError as error:
        raise _unwritable(path, error) from None


def _own_files(path: Path, wanted: Iterable[str]) -> set[str]:
    """Return the names that ibverify has written in the folder, and refuse a `wanted` one that the user has taken."""
    manifest = path / _MANIFEST
    ours = set(manifest.read_text(errors="replace").splitlines()) if manifest.exists() else set()
    for name in wanted:
        if name not in ours and os.path.lexists(path / name):
            raise InputError(f"{path / name} exists and is not ibverify's. Move it, or choose another folder.")
    return ours


def _replace(folder: Path, name: str, content: bytes) -> None:
    """Write to a temporary file and rename it, so that a crash leaves the old content or the new."""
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
