"""Read IDX, the format of MNIST: a file of images and a file of labels, side by side."""

import math
import re
import struct
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ibverify.data.readers import streams
from ibverify.data.readers.arrays import from_arrays, is_one_hot
from ibverify.data.readers.limits import require_size
from ibverify.data.readers.request import Request
from ibverify.data.readers.samples import Samples, some
from ibverify.errors import InputError

_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_ROLE = re.compile(r"images?|labels?|idx\d?(?:[\W_]int)?|ubyte|(?:gz|bz2|xz)$|[\W_]")
_USUAL = re.compile(r"idx\d-ubyte" + streams.COMPRESSED_SUFFIX)
_BLOCK = 1 << 22
_QMNIST_COLUMNS = 8


def is_idx(start: bytes) -> bool:
    """Tell from a file's first bytes whether it is an IDX file."""
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in _TYPES and 1 <= start[3] <= 4


def files_in(folder: Path) -> dict[Path, int]:
    """Map each IDX file to its number of axes, looking in the folder and where torchvision and Kaggle put them."""
    files = {}
    for pattern in ("*", "*ubyte/*", "raw/*idx*", "*MNIST/raw/*idx*"):
        for path in sorted(folder.glob(pattern)):
            if path.is_file() and not path.name.startswith("."):
                if _USUAL.search(path.name.lower()) and not is_idx(streams.opening(path, 4)):
                    raise InputError(f"{path} is named as an IDX file, but is none. Download it again.")
                with suppress(InputError, OSError):
                    start = streams.opening(path, 4)
                    if is_idx(start):
                        files[path] = start[3]
        if files:
            break
    return files


def read_idx(files: dict[Path, int], given: Path | None, name: str, request: Request) -> Samples:
    """Read the pair of `files` that the file `given` belongs to, or else the training pair."""
    request.refuse_table_flags(name, "IDX data")
    images, labels = _pair(files, given, name)
    y, x = _array(labels), _array(images)
    if len(x) != len(y):
        raise InputError(f"{images} holds {len(x):,} images, but {labels} holds {len(y):,} labels. Give a true pair.")
    note = f"Read from {images.name} and {labels.name}."
    if y.shape[1:] == (_QMNIST_COLUMNS,) and not is_one_hot(y):
        y, note = y[:, 0], f"{note} The class is the first of the labels' {_QMNIST_COLUMNS} columns, as in QMNIST."
    samples = from_arrays(name, x, y, request, "image {} (counted from 0)")
    return replace(samples, pixels=x.dtype == np.uint8).noting(note)


def _pair(files: dict[Path, int], given: Path | None, name: str) -> tuple[Path, Path]:
    """Choose a file of images and its file of labels.

    Files belong together if their names differ only in words such as `images` and `labels`. A file and its compressed
    copy count once.
    """
    images: dict[tuple[Path, str], Path] = {}
    labels: dict[tuple[Path, str], Path] = {}
    for path in sorted(files, key=lambda path: path != given):
        is_labels = files[path] == 1 or (files[path] == 2 and "label" in path.name.lower())
        (labels if is_labels else images).setdefault(_key(path), path)
    if not images or not labels:
        raise InputError(
            f"{name}: there is no IDX file of {'labels' if images else 'images'} beside "
            f"{some([path.name for path in files] or [name], 3)}. Put both files in one folder."
        )
    keys = [_key(given)] if given else [key for key in images if "train" in key[1]] or list(images)
    if len(keys) > 1:
        found = some([str(images[key]) for key in keys])
        raise InputError(f"{name} holds several IDX files of images: {found}. Give one of them as --data.")
    if keys[0] in images and keys[0] in labels:
        return images[keys[0]], labels[keys[0]]
    if len(images) == len(labels) == 1:
        return next(iter(images.values())), next(iter(labels.values()))
    raise InputError(
        f"{name}: no IDX file is named as the partner of {(labels | images).get(keys[0], given)}. Name a pair as in "
        "train-images-idx3-ubyte and train-labels-idx1-ubyte."
    )


def _key(path: Path) -> tuple[Path, str]:
    """Return what a file's path has in common with its partner's."""
    folder = path.parent.parent if path.parent.name.endswith("ubyte") else path.parent
    return folder, _ROLE.sub("", path.name.lower())


def _array(path: Path) -> NDArray[Any]:
    """Read one IDX file, block by block so that a false header takes no memory."""
    remedy = "Download or write it again."
    with streams.opened(path) as stream:
        _, _, kind, axes = stream.read(4)
        sides = stream.read(4 * axes)
        if len(sides) < 4 * axes:
            raise InputError(f"{path} ends inside its header. {remedy}")
        shape, dtype = struct.unpack(f">{axes}I", sides), np.dtype(_TYPES[kind])
        require_size(str(path), shape[0], math.prod(shape[1:]))
        declared, content = math.prod(shape) * dtype.itemsize, bytearray()
        for block in iter(lambda: stream.read(_BLOCK), b""):
            content += block
            if len(content) > declared:
                break
    if len(content) != declared:
        held = "more" if len(content) > declared else f"only {len(content):,}"
        raise InputError(f"{path} declares the shape {shape}, or {declared:,} bytes, but holds {held}. {remedy}")
    return np.frombuffer(content, dtype).reshape(shape)
