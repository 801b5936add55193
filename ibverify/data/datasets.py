"""Labelled data for the linear CNNs: the MNIST digits that ship with the package, or a user's files or arrays."""

import hashlib
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ibverify.data.readers import mini_imagenet
from ibverify.data.readers.arrays import from_arrays
from ibverify.data.readers.formats import read_path
from ibverify.data.readers.request import Request, listed, parse_classes, parse_scale, parse_shape
from ibverify.data.readers.samples import Places, Samples, counted
from ibverify.errors import InputError, NotSeparableError, require_integer, suggestion
from ibverify.numerics.arrays import Array, as_numpy, real_array

MNIST = "mnist01"
MINI_IMAGENET = mini_imagenet.NAME

_ARRAYS = "(x, y)"


@dataclass(frozen=True, eq=False)
class Dataset:
    """`z` holds y·x, and `y` the signs.

    `classes` says which label took which sign, `scaling` what became of the values, and `notes` whatever else the
    reader decided or left out. `places` gives each sample's row or file.
    """

    name: str
    z: Array
    classes: str
    scaling: str
    y: Array = field(default_factory=lambda: np.ones(0))
    places: Places | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not len(self.y):
            object.__setattr__(self, "y", np.ones(len(self.z)))

    @property
    def x(self) -> Array:
        """A new array."""
        return self.z * _column(self.y, self.z)

    @property
    def description(self) -> str:
        shape = "x".join(map(str, self.z.shape[1:]))
        samples = f"{counted(len(self.z), 'image' if self.z.ndim == 3 else 'signal')} of size {shape}"
        return " ".join((f"{self.name}: {samples}, {self.scaling}; labels {self.classes}.", *self.notes))

    def place(self, index: int) -> str:
        """What the user calls this sample, such as `row 24` or `cats/7.png`."""
        return self.places[index] if self.places else f"x[{index}]"

    @contextmanager
    def naming_samples(self) -> Iterator[None]:
        """Give a `NotSeparableError` about `z` the user's names, and the plainest certificate there is."""
        try:
            yield
        except NotSeparableError as error:
            if error.names:
                raise
            plain = _zero_or_clash(self.z)
            certificate, residual = (plain, 0.0) if plain else (error.certificate, error.residual)
            names = {index: self.place(index) for index in certificate}
            first, last = min(certificate), max(certificate)
            cause = ""
            if len(plain) == 1:
                cause = f"{names[first]} is zero everywhere, so it lies on every boundary"
            elif plain and self.y[first] != self.y[last]:
                cause = f"{names[first]} and {names[last]} are the same point under both labels"
            raise NotSeparableError(certificate, residual, names, self.name, cause) from None


DataLike: TypeAlias = str | os.PathLike[str] | Dataset | tuple[ArrayLike, ArrayLike]
"""Whatever `load_dataset` reads: a dataset's name, a path, a loaded `Dataset`, or samples and labels as `(x, y)`."""


def signed_samples(x: Any, y: Any) -> Array:
    """z = y·x."""
    samples, labels = real_array("x", x).view(), as_numpy("y", y)
    labels = labels if labels.dtype.kind in "US" else real_array("y", labels)
    if len(classes := np.unique(labels)) > 2:
        shown = ", ".join(map(str, classes[:10])) + (", ..." if len(classes) > 10 else "")
        raise InputError(f"y must hold two classes, or ±1, but holds {len(classes)}: {shown}. Select two classes.")
    samples.flags.writeable = False
    places = Places("x[{}]", range(len(samples) if samples.ndim else 0))
    read = from_arrays("The data", samples, labels, places, Request(), signed=True)
    return np.multiply(read.x, _column(read.selection.signs, read.x), out=read.x)


def is_local(source: DataLike) -> bool:
    """Whether `load_dataset` needs no download for it. Asks no server."""
    return source != MINI_IMAGENET or mini_imagenet.is_cached()


def load_dataset(
    source: DataLike,
    *,
    classes: str | Sequence[Any] | None = None,
    label_column: str | int | None = None,
    shape: str | int | Sequence[int] | None = None,
    scale: str | float | None = None,
    limit: int | None = None,
    ignore_columns: str | Sequence[str | int] | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    drop_missing: bool = False,
    progress: Callable[[int, int, str], None] | None = None,
) -> Dataset:
    """Read `mnist01`, `mini-imagenet`, an .npz, CSV, TSV or LIBSVM file, or a folder of IDX files or of images.

    The arguments are the command line's flags. The first of `classes` takes -1, `scale` is a divisor or "max", and
    `limit` takes the first samples of each class in equal parts. The result's `description` says what was read.
    """
    if decimal not in (None, "point", "comma"):
        raise InputError(f"--decimal must be point or comma, not {decimal!r}.")
    request = Request(
        None if classes is None else parse_classes(classes),
        label_column,
        None if shape is None else parse_shape(shape),
        None if scale is None else parse_scale(scale),
        None if limit is None else require_integer("--limit", limit, 2),
        () if ignore_columns is None else listed(ignore_columns),
        header,
        decimal,
        drop_missing,
    )
    if isinstance(source, Dataset):
        if request.flags:
            raise InputError(f"{request.flags[0]} cannot change a Dataset. Give it when the file is read.")
        return source
    if isinstance(source, tuple | list) and len(source) == 2:
        request.refuse_table_flags(_ARRAYS, "a pair of arrays")
        x, y = as_numpy("x", source[0]).view(), as_numpy("y", source[1])
        x.flags.writeable = False  # So it is copied before it is scaled and signed.
        places = Places("x[{}]", range(len(x) if x.ndim else 0))
        return _dataset(_ARRAYS, from_arrays(_ARRAYS, x, y, places, request, signed=True), request)
    if not isinstance(source, str | os.PathLike) or source == "":
        raise InputError(f"The data must be {MNIST}, {MINI_IMAGENET}, a path, or samples and labels as a pair (x, y).")
    name = str(source)
    if name == MNIST:
        return _dataset(name, _digits(request), request) if request.flags else _mnist()
    if source == MINI_IMAGENET:
        request.refuse_table_flags(name, "a set of images")
    path = mini_imagenet.fetch(progress) if source == MINI_IMAGENET else Path(os.path.expanduser(source))
    try:
        return _dataset(name, read_path(path, name, request), request)
    except OSError as error:
        near = suggestion(path.name, [MNIST, MINI_IMAGENET]) if isinstance(error, FileNotFoundError) else ""
        raise InputError(
            f"Cannot read {error.filename or name}: {error.strerror or error}.{near} "
            f"Give {MNIST}, {MINI_IMAGENET}, or the path of a data file or folder."
        ) from None


@cache
def _mnist() -> Dataset:
    dataset = _dataset(MNIST, _digits(Request()), Request())
    dataset.z.flags.writeable = dataset.y.flags.writeable = False
    return dataset


def _digits(request: Request) -> Samples:
    request.refuse_table_flags(MNIST, "a set of images")
    with (resources.files("ibverify.data") / "shipped" / f"{MNIST}.npz").open("rb") as stream:
        archive = np.load(stream, allow_pickle=False)
        x, y = archive["x"], archive["y"]
    return replace(from_arrays(MNIST, x, y, Places("x[{}]", range(len(x))), request), pixels=True)


def _dataset(name: str, samples: Samples, request: Request) -> Dataset:
    """Works in place, since a second copy of many photos may not fit."""
    x, selection = _shaped(name, samples, request), samples.selection
    scaling = _scale(name, x, samples.pixels, request)
    x *= _column(selection.signs, x)
    return Dataset(
        name, x, selection.classes, scaling, selection.signs, samples.places, samples.notes + selection.notes
    )


def _shaped(name: str, samples: Samples, request: Request) -> Array:
    x, shape = samples.x, request.shape
    own = x.shape[1:] if x.ndim < 4 else tuple(side for side in x.shape[1:] if side > 1) or (1,)
    shown = "x".join(map(str, x.shape[1:]))
    if shape and x.ndim == 3 and shape == own[:1]:
        shape = own  # For images, --shape 64 is short for 64x64.
    if shape and (math.prod(shape) != math.prod(own) or (len(own) > 1 and len(shape) > 1 and shape != own)):
        raise InputError(
            f"--shape {'x'.join(map(str, shape))} does not fit {name}, whose samples have size {shown}. Only image "
            "files are resized. Correct the shape, or leave out other columns with --ignore-columns."
        )
    shape = shape or own
    if len(shape) > 2 or len(set(shape)) > 1:
        raise InputError(
            f"{name}: {samples.places[0]} and the other samples have size {shown}, so they are neither signals nor "
            f"square images of one channel. Crop or convert them, or read them as signals with --shape {x[0].size}."
        )
    return x.reshape(len(x), *shape)


def _scale(name: str, x: Array, pixels: bool, request: Request) -> str:
    if request.scale is None and not pixels:
        return "taken as they are"
    largest = max(float(x.max()), -float(x.min()))
    divisor = (largest or 1.0) if request.scale == "max" else request.scale or 255.0
    if largest and not 0 < largest / divisor < math.inf:
        raise InputError(f"--scale {divisor:g} takes the values of {name} out of float64's range. Use --scale max.")
    x /= divisor
    if pixels:
        return f"pixels scaled to [0, {255 / divisor:.6g}]"
    return "taken as they are" if divisor == 1 else f"divided by {divisor:.15g}"


def _column(signs: Array, like: Array) -> Array:
    return signs.reshape(-1, *(1,) * (like.ndim - 1))


def _zero_or_clash(z: Array) -> dict[int, float]:
    """The certificate made of a zero sample, or of two that cancel; empty if there is none."""
    seen: dict[bytes, int] = {}
    for index, sample in enumerate(z):
        if not sample.any():
            return {index: 1.0}
        # Adding to zero turns -0.0 into 0.0.
        if (other := seen.get(hashlib.sha256((0.0 - sample).tobytes()).digest())) is not None:
            return {other: 0.5, index: 0.5}
        seen.setdefault(hashlib.sha256((0.0 + sample).tobytes()).digest(), index)
    return {}
