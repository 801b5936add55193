"""Read numpy's files: an .npz archive of samples and labels, a pair of .npy files, or one that holds a table."""

import math
import re
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ibverify.data.readers import streams
from ibverify.data.readers.arrays import PAIRS, find_pair, from_arrays
from ibverify.data.readers.limits import MOST_VALUES, require_at_most, require_size
from ibverify.data.readers.request import Request
from ibverify.data.readers.samples import Samples, quoted, some
from ibverify.data.readers.table import from_columns
from ibverify.errors import InputError

_REMEDY = "Write it with numpy.savez(path, x=samples, y=labels)."
_DAMAGE = (ValueError, EOFError, RuntimeError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error)
_LONGEST_HEADER = 10_000
_NPY_SUFFIX = re.compile(r"\.npy" + streams.COMPRESSED_SUFFIX, re.IGNORECASE)


def read_npz(path: Path, name: str, request: Request) -> Samples:
    """Read the samples and labels of an .npz file, which may be compressed once more."""
    request.refuse_table_flags(name, "an .npz file")
    streams.unpacked_size(path, name)
    with _naming_damage(name, ".npz"), streams.opened(path) as stream, zipfile.ZipFile(stream) as archive:
        members = {info.filename[:-4]: info for info in archive.infolist() if info.filename.endswith(".npy")}
        if not members:
            raise InputError(f"{name} is a zip archive or a workbook, without arrays. Unpack it, or save it as CSV.")
        pair = find_pair(members)
        if not pair:
            raise InputError(f"{name} holds the arrays {some(list(map(quoted, members)))}, not x and y. {_REMEDY}")
        x, y = (_member(archive, members[key], name) for key in pair)
    samples = from_arrays(name, x, y, request, signed=True)
    return samples if pair[0].lower() == "x" else samples.noting(f"Read the arrays {pair[0]} and {pair[1]}.")


def npy_pair(folder: Path, given: Path | None = None) -> tuple[Path, Path] | None:
    """Find a folder's .npy files of samples and of labels, by their names. One of them must be `given`, if that is."""
    files = {_NPY_SUFFIX.sub("", path.name).lower(): path for path in sorted(folder.glob("*.[nN][pP][yY]*"))}
    stem = _NPY_SUFFIX.sub("", given.name).lower() if given else None
    # Besides the usual names, any two that differ only in a word for their role, such as val_x and val_y.
    alike = [(x, re.sub(rf"(?<![a-z]){own}(?![a-z])", other, x)) for x in files for own, other in PAIRS]
    for x, y in (*PAIRS, *sorted(alike, key=lambda pair: "train" not in pair[0])):
        if x != y and x in files and y in files and stem in (None, x, y):
            return files[x], files[y]
    return None


def read_npy(path: Path, name: str, request: Request) -> Samples:
    """Read a folder's pair of .npy files, the pair that a file belongs to, or else that one file as a table."""
    pair = npy_pair(path) if path.is_dir() else npy_pair(path.parent, path)
    if pair and (request.label_column is None or path.is_dir()):
        request.refuse_table_flags(name, "a pair of .npy files")
        samples = from_arrays(name, _file(pair[0]), _file(pair[1]), request, signed=True)
        return samples.noting(f"Read from {pair[0].name} and {pair[1].name}.")
    table = _file(path)
    if table.dtype.names and table.ndim == 1:
        return from_columns(name, table.dtype.names, [table[field] for field in table.dtype.names], request)
    samples_only = request.label_column is None and re.match(r"(x|features|images)(?![a-z])", path.name.lower())
    if table.ndim != 2 or samples_only:
        raise InputError(
            f"{name} is an .npy file of shape {table.shape}, without labels. Save samples and labels side by side as "
            "x.npy and y.npy, or name a table's column of labels with --label-column."
        )
    return from_columns(name, (), list(table.T), request)


@contextmanager
def _naming_damage(name: str, suffix: str) -> Iterator[None]:
    """Turn whatever numpy and zipfile raise on a damaged file into one message."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{name} is not an {suffix} file of numbers ({error}). {_REMEDY}") from None


def _file(path: Path) -> NDArray[Any]:
    size = streams.unpacked_size(path, str(path))
    with _naming_damage(str(path), ".npy"), streams.opened(path) as stream:
        return _array(stream, size, path.name, str(path))


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> NDArray[Any]:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{member.filename} is not compressed as numpy does it")
    with archive.open(member) as stream:
        return _array(stream, member.file_size, member.filename, name)


def _array(stream: IO[bytes], size: int, file: str, name: str) -> NDArray[Any]:
    """Read the array in a stream of `size` bytes, after checking that its header is true and within the limits."""
    old = npy.read_magic(stream) == (1, 0)
    if int.from_bytes(stream.read(2 if old else 4), "little") > _LONGEST_HEADER:
        raise ValueError(f"the header of {file} is too long")
    stream.seek(npy.MAGIC_LEN)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise ValueError(f"{file} holds Python objects, as ragged rows become, and these are never unpickled")
    require_size(name, math.prod(shape[:1]), math.prod(shape[1:]))
    declared, held = math.prod(shape) * dtype.itemsize, size - stream.tell()
    require_at_most(name, declared, 8 * MOST_VALUES, f"bytes in {file}")
    if declared != held:
        raise ValueError(f"{file} declares {declared:,} bytes and holds {held:,}")
    stream.seek(0)
    return np.asarray(npy.read_array(stream, allow_pickle=False))
