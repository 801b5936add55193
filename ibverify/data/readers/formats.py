"""Choose the reader for a path. The content decides, since names mislead."""

import re
from pathlib import Path

from ibverify.data.readers import idx, libsvm, streams
from ibverify.data.readers.npz import npy_pair, read_npy, read_npz
from ibverify.data.readers.request import Request
from ibverify.data.readers.samples import Samples
from ibverify.data.readers.table import read_table
from ibverify.errors import InputError

_CONVERT = "Save the data as CSV, or with numpy.savez(path, x=samples, y=labels)."
_DECLARATION = rb"(?:\s|[%#].*\n)*@(relation|problemname)\s"  # The first line that is no comment.
_FOREIGN = (b"PAR1\x15", b"\x89HDF", b"MATLAB 5", b"\xd0\xcf\x11\xe0")
_OTHERS = {
    (b"\x89PNG", b"\xff\xd8\xff"): "is one image. Give a folder that has a subfolder of images for each class.",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): f"is a pickle, which could run code. {_CONVERT}",
    _FOREIGN: f"is a Parquet, HDF5, MATLAB or Excel file. {_CONVERT}",
    (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"\x1f\x8b"): "is compressed twice, or by zstd. Unpack it first.",
    (b"version https://git-lfs",): "is a Git LFS pointer, not the data. Run `git lfs pull`.",
    (b"<!DOCTYPE", b"<!doctype", b"<html"): "is a web page, not the data. Download the raw file.",
}


def read_path(path: Path, name: str, request: Request) -> Samples:
    """Read a file or folder in whichever format it has, or say what it is instead."""
    if path.is_dir():
        files = idx.files_in(path)
        if files:
            return idx.read_idx(files, None, name, request)
        if npy_pair(path):
            return read_npy(path, name, request)
        from ibverify.data.readers.images import read_images

        return read_images(path, name, request)
    if path.exists() and not path.is_file():
        raise InputError(f"{name} is a pipe or a device, and the data is read more than once. Save it to a file.")
    start = streams.opening(path)
    if not start:
        raise InputError(f"{name} is empty. Save the data again.")
    if start.startswith(b"\x93NUMPY"):
        return read_npy(path, name, request)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")) or ".npz" in path.name.lower()[-8:]:
        return read_npz(path, name, request)
    if idx.is_idx(start):
        return idx.read_idx(idx.files_in(path.parent), path, name, request)
    for marks, cause in _OTHERS.items():
        if start.startswith(marks):
            raise InputError(f"{name} {cause}")
    text = streams.read_text(path, name, request.encoding)
    declared = re.match(_DECLARATION, text.content[:1_000_000].replace(b"\r", b"\n"), re.IGNORECASE)
    if declared:
        kind = "Weka's ARFF" if declared[1].lower() == b"relation" else "sktime's .ts"
        raise InputError(
            f"{name} is in {kind} format. From the UCR archive, give the .txt or .tsv file. "
            "Otherwise save the data as CSV."
        )
    return libsvm.read_libsvm(text, request) if libsvm.is_libsvm(text) else read_table(text, request)
