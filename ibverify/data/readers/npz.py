"""Read an .npz file with arrays `x` and `y`."""

import math
import tokenize
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ibverify.data.readers import streams
from ibverify.data.readers.arrays import from_arrays
from ibverify.data.readers.limits import MOST_VALUES, require_at_most, require_size
from ibverify.data.readers.request import Request
from ibverify.data.readers.samples import Samples, quoted, some
from ibverify.errors import InputError

_REMEDY = "Write it with numpy.savez(path, x=samples, y=labels)."
_DAMAGE = (ValueError, EOFError, RuntimeError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error)
_LONGEST_HEADER = 10_000


def read_npz(path: Path, name: str, request: Request) -> Samples:
    """Read the samples and labels of an .npz file, which may be gzipped."""
    request.refuse_table_flags(name, "an .npz file")
    if streams.is_gzipped(path):
        streams.require_unpacked_bytes(path, name)
    try:
        with (
            streams.opened(path) as stream,
            zipfile.ZipFile(stream) as archive,
            warnings.catch_warnings(action="ignore"),
        ):
            x, y = (_array(archive, member, name) for member in [_member(archive, key, name) for key in "xy"])
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{name} is not an .npz file of numbers ({error}). {_REMEDY}") from None
    return from_arrays(name, x, y, request, signed=True)


def _member(archive: zipfile.ZipFile, key: str, name: str) -> str:
    """Find an array's entry in the archive, by its name in either case."""
    for member in (f"{key}.npy", f"{key.upper()}.npy"):
        if member in archive.namelist():
            return member
    if arrays := [quoted(member.removesuffix(".npy")) for member in archive.namelist() if member.endswith(".npy")]:
        raise InputError(f"{name} holds the arrays {some(arrays)}, not x and y. {_REMEDY}")
    raise InputError(f"{name} is a zip archive or a workbook, without arrays. Unpack it, or save the sheet as CSV.")


def _array(archive: zipfile.ZipFile, member: str, name: str) -> NDArray[Any]:
    """Read one array, after checking that its header is true and within the limits."""
    if archive.getinfo(member).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{member} is not compressed as numpy does it")
    with archive.open(member) as stream:
        old = npy.read_magic(stream) == (1, 0)
        if int.from_bytes(stream.read(2 if old else 4), "little") > _LONGEST_HEADER:
            raise ValueError(f"the header of {member} is too long")
        stream.seek(npy.MAGIC_LEN)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
        if dtype.hasobject:
            raise ValueError(f"{member} holds Python objects, as ragged rows become, and these are never unpickled")
        require_size(name, math.prod(shape[:1]), math.prod(shape[1:]))
        declared, held = math.prod(shape) * dtype.itemsize, archive.getinfo(member).file_size - stream.tell()
        require_at_most(name, declared, 8 * MOST_VALUES, f"bytes in {member}")
        if declared != held:
            raise ValueError(f"{member} declares {declared:,} bytes and holds {held:,}")
        stream.seek(0)
        return np.asarray(npy.read_array(stream, allow_pickle=False))
