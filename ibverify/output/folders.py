"""Writing results into a folder, so that nothing is lost, half written or stale.

A folder holds one result: `results.json` and the files that belong to it. Another kind of result is refused. A new
result of the same kind first moves the earlier one aside, whole. Beside the result lie working files, from which a
command resumes. The manifest lists the files that ibverify has written, a result's with its checksum, so that a file
which the user has put there or edited is never replaced.
"""

import errno
import hashlib
import json
import logging
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path, PurePath
from typing import Any

from ibverify.errors import InputError

RESULTS = "results.json"
UNITS = "units"

_MANIFEST = ".ibverify-files"
_COMMAND = ".ibverify-command"
_EARLIER = ".ibverify-earlier"
_LOCK = ".ibverify-lock"
_PARTIAL = ".ibverify-partial"
_WORKING = (f"{UNITS}/", "checkpoint.npz")
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)

_log = logging.getLogger("ibverify")


def reserve_folder(
    folder: str | Path, names: Iterable[str] = (RESULTS,), *, kind: str = "", command: str = ""
) -> set[str]:
    """Raise `InputError` now if these files could not be written without loss. Return those written there before.

    With the `kind` of document or the `command` that is to write them, the results of any other are refused too.
    """
    with _locked(Path(folder)) as path:
        tempfile.TemporaryFile(dir=path).close()
        manifest = _manifest(path)
        _require_ours(path, manifest, names)
        _require_same(path, kind, _document(path).get("document", kind))
        if (path / RESULTS).exists() and (path / _COMMAND).exists():
            _require_same(path, command, (path / _COMMAND).read_text(errors="replace"))
        return set(manifest)


def note_command(folder: str | Path, command: str) -> None:
    """Record which command has saved the folder's result, so that another can be refused before it does its work."""
    with _locked(Path(folder)) as path:
        _replace(path, _COMMAND, command.encode())


def write_result(folder: str | Path, files: Mapping[str, bytes], keep: Collection[str] = ()) -> None:
    """Write the files of a result, `results.json` last. The files named in `keep` stay as they are.

    A file whose name the user has taken gets another, because by now the work is done.
    """
    with _locked(Path(folder)) as path:
        manifest, earlier, new = _manifest(path), _document(path), json.loads(files[RESULTS])
        _require_ours(path, manifest, [RESULTS])
        _require_same(path, new.get("document", ""), earlier.get("document", ""))
        if earlier != new:
            _move_aside(path, manifest, keep)
        names = sorted((name for name in files if name not in keep), key=lambda name: name == RESULTS)
        free = {name: _free_name(path, manifest, name) for name in names}
        for name in (name for name in names if free[name] != name):
            _log.warning("%s is yours and stays as it is. The new one is %s.", path / name, path / free[name])
        _write(path, manifest, {free[name]: files[name] for name in names})


def write_files(folder: str | Path, contents: Mapping[str, bytes]) -> None:
    """Write single files, such as working files. Each appears whole or not at all, and replaces only one of ours."""
    with _locked(Path(folder)) as path:
        manifest = _manifest(path)
        _require_ours(path, manifest, contents)
        _write(path, manifest, contents)


def write_unit(folder: str | Path, name: str, content: bytes) -> None:
    """Write a piece of finished work, whole or not at all.

    Its name holds a checksum, so it is no file of the user's. The manifest leaves it out, or each of many pieces would
    cost more than the one before.
    """
    with _locked(Path(folder)) as path:
        _replace(path, f"{UNITS}/{name}", content)


def free_names(folder: str | Path, names: Iterable[str]) -> dict[str, str]:
    """Return the name under which `write_result` would write each of these files, for a document that cites them."""
    with _locked(Path(folder)) as path:
        manifest = _manifest(path)
        return {name: _free_name(path, manifest, name) for name in names}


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
    from filelock import FileLock

    try:
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(path / _LOCK):
            yield path
    except OSError as error:
        raise _unwritable(path, error) from None


def _manifest(path: Path) -> dict[str, set[str]]:
    """Return the names that ibverify has written, each with the checksums that it may have, or none if any will do."""
    text = (path / _MANIFEST).read_text(encoding="utf-8", errors="replace") if (path / _MANIFEST).exists() else ""
    rows = (line.split("\t") for line in text.splitlines() if line)
    return {name: set(sums) for name, *sums in rows if not PurePath(name).anchor and ".." not in PurePath(name).parts}


def _document(path: Path) -> dict[str, Any]:
    """Return the folder's `results.json`, or nothing if it is missing or damaged."""
    with suppress(FileNotFoundError, ValueError, RecursionError):
        document = json.loads((path / RESULTS).read_bytes())
        if isinstance(document, dict):
            return document
    return {}


def _is_users(path: Path, manifest: Mapping[str, set[str]], name: str) -> bool:
    """Tell whether a file exists that the user has put there or edited. A damaged `results.json` counts as ours."""
    if not os.path.lexists(path / name):
        return False
    if name not in manifest or not (path / name).is_file():
        return True
    is_edited = bool(manifest[name]) and _checksum((path / name).read_bytes()) not in manifest[name]
    return is_edited and name != RESULTS


def _require_ours(path: Path, manifest: Mapping[str, set[str]], names: Iterable[str]) -> None:
    for name in names:
        if _is_users(path, manifest, name):
            cause = "has been edited since ibverify wrote it" if name in manifest else "exists and is not ibverify's"
            raise InputError(f"{path / name} {cause}. Move it, or choose another folder.")


def _require_same(path: Path, ours: str, theirs: str) -> None:
    if ours and theirs and ours != theirs:
        raise InputError(
            f"{path} holds the results of another command ({theirs}), which would be lost. "
            f"Choose another folder, such as {path / ours}."
        )


def _free_name(path: Path, manifest: Mapping[str, set[str]], name: str) -> str:
    stem, ending = os.path.splitext(name)
    names = chain([name], (f"{stem}-{number}{ending}" for number in count(2)))
    return next(each for each in names if not _is_users(path, manifest, each))


def _move_aside(path: Path, manifest: dict[str, set[str]], keep: Collection[str]) -> None:
    """Move the earlier result's files to a numbered folder, `results.json` first, and forget their names."""
    names = [name for name in manifest if not (name.startswith(_WORKING) or name in keep)]
    names = [name for name in names if (path / name).exists() and not _is_users(path, manifest, name)]
    folders = (path / _EARLIER / str(number) for number in count(1))
    target = next(folder for folder in folders if not folder.exists())
    for name in sorted(names, key=lambda name: name != RESULTS):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).rename(target / name)
        del manifest[name]
    if names:
        _log.info("The earlier results are now in %s.", target)


def _write(path: Path, manifest: dict[str, set[str]], contents: Mapping[str, bytes]) -> None:
    """List the files in the manifest, and then write them. Old and new content are both ours, in case of a crash."""
    before = dict(manifest)
    for name, content in contents.items():
        versions = [content, (path / name).read_bytes()] if (path / name).exists() else [content]
        manifest[name] = set() if name.startswith(_WORKING) else set(map(_checksum, versions))
    if manifest != before:
        lines = ("\t".join([name, *sorted(sums)]) + "\n" for name, sums in sorted(manifest.items()))
        _replace(path, _MANIFEST, "".join(lines).encode())
    for name, content in contents.items():
        _replace(path, name, content)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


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
    if error.errno in _NO_LOCKS:
        return InputError(
            f"Cannot lock {path}, because its file system has no locks ({error.strerror}). Choose a folder on a "
            "local disk, or have this one mounted with locks."
        )
    return InputError(f"Cannot write to {path}: {error.strerror}. Choose a writable folder with free space.")
