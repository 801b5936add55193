"""Labelled data for the linear CNNs: the MNIST digits that ship with the package, or a user's arrays."""

import zipfile
import zlib
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from ibverify.errors import InputError, suggestion
from ibverify.numerics.arrays import Array, as_numpy, real_array

MNIST = "mnist01"


@dataclass(frozen=True, eq=False)
class Dataset:
    """`z` holds y·x. `classes` says which label took which sign, and `scaling` what became of the values."""

    name: str
    z: Array
    classes: str
    scaling: str

    @property
    def description(self) -> str:
        shape = "x".join(map(str, self.z.shape[1:]))
        kind = "image" if self.z.ndim == 3 else "signal"
        samples = f"{len(self.z):,} {kind}{'s' * (len(self.z) > 1)} of size {shape}"
        return f"{self.name}: {samples}, {self.scaling}; labels {self.classes}."


def signed_samples(x: Any, y: Any) -> Array:
    """z = y·x."""
    return _labelled("arrays", x, y, "taken as they are").z


def load_dataset(source: str | Path | Dataset) -> Dataset:
    """`mnist01`, or the path of an .npz file that holds arrays `x` and `y`."""
    if isinstance(source, Dataset):
        return source
    if str(source) == MNIST:
        return _mnist()
    path = Path(source)
    remedy = f"Give {MNIST}, or a file written by numpy.savez(path, x=samples, y=labels)."
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            if not {"x", "y"} <= set(archive.files):
                raise InputError(f"{path} holds the arrays {archive.files}, not x and y. {remedy}")
            x, y = archive["x"], archive["y"]
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.{suggestion(path.name, [MNIST])} {remedy}") from None
    except (ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not an .npz file of numbers ({error}). {remedy}") from None
    return _labelled(str(path), x, y, "taken as they are")


@cache
def _mnist() -> Dataset:
    with (resources.files(__package__) / "datasets" / f"{MNIST}.npz").open("rb") as stream:
        archive = np.load(stream, allow_pickle=False)
        dataset = _labelled(MNIST, archive["x"] / 255, archive["y"], "pixels scaled to [0, 1]")
    dataset.z.flags.writeable = False
    return dataset


def _labelled(name: str, x: Any, y: Any, scaling: str) -> Dataset:
    samples, labels = real_array("x", x), as_numpy("y", y)
    if samples.ndim < 2:
        raise InputError(f"x has shape {samples.shape}. Give N signals as (N, n), or N images as (N, n, n).")
    if labels.shape not in ((len(samples),), (len(samples), 1)):
        raise InputError(f"x has {len(samples)} samples but y has shape {labels.shape}. Give one label each.")
    if labels.dtype.kind not in "US":
        labels = real_array("y", labels)
    classes = np.unique(labels).tolist()
    names = [f"{label:g}" if isinstance(label, float) else repr(label) for label in classes]
    if len(classes) == 2:
        signs, described = np.where(labels == classes[1], 1.0, -1.0), f"{names[0]} as -1, {names[1]} as +1"
    elif classes in ([1], [-1]):
        signs, described = labels, f"all {classes[0]:+g}"
    else:
        shown = ", ".join(names[:10]) + (", ..." if len(names) > 10 else "")
        raise InputError(f"y must hold two classes, or ±1, but holds {len(names)}: {shown}. Select two classes.")
    return Dataset(name, samples * signs.reshape(-1, *(1,) * (samples.ndim - 1)), described, scaling)
