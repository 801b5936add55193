"""Read samples that arrive as one array, with an array of labels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ibverify.data.readers.cells import is_word
from ibverify.data.readers.missing import select_complete
from ibverify.data.readers.request import Request
from ibverify.data.readers.samples import Places, Samples, quoted
from ibverify.errors import InputError

# The names under which samples and their labels are stored, in order of preference.
PAIRS = (
    ("x", "y"),
    ("x_train", "y_train"),
    ("train_x", "train_y"),
    ("train_images", "train_labels"),
    ("images", "labels"),
    ("features", "labels"),
    ("data", "labels"),
    ("data", "target"),
    ("x_test", "y_test"),
    ("arr_0", "arr_1"),
)


def from_arrays(
    name: str, x: NDArray[Any], y: NDArray[Any], request: Request, place: str = "x[{}]", *, signed: bool = False
) -> Samples:
    """Check samples `x` and labels `y`, and select two classes.

    `place` is the pattern that names a sample in messages, and `signed` is as for `select`. The result may share the
    memory of `x` if that is writeable.
    """
    if x.dtype.kind not in "biuf":
        raise InputError(f"{name}: x must hold real numbers, but {_instead_of_numbers(x)}. Convert it first.")
    if x.ndim < 2 or x.size == 0:
        raise InputError(f"{name}: x has shape {x.shape}. Give N signals as (N, n), or N images as (N, h, w).")
    notes: tuple[str, ...] = ()
    if is_one_hot(y) and len(y) == len(x):
        y, notes = y.argmax(axis=1), ("The labels are one-hot, and each class is named by its column, counted from 0.",)
    if y.shape not in ((len(x),), (len(x), 1), (1, len(x))):
        raise InputError(f"{name}: x has {len(x)} samples but y has shape {y.shape}. Give one label each.")
    if y.dtype.kind not in "biufUST":
        raise InputError(f"{name}: y must hold numbers or words, but its type is {y.dtype}. Convert it first.")
    y = np.char.decode(y.ravel(), "utf-8", "backslashreplace") if y.dtype.kind == "S" else y.ravel()
    places, axes = Places(place, range(len(x))), tuple(range(1, x.ndim))
    # NaN and infinity show in a sample's extremes, which need no second array of the size of x.
    incomplete = ~(np.isfinite(x.min(axes)) & np.isfinite(x.max(axes)))

    def fault(row: int) -> str:
        entry = tuple(np.argwhere(~np.isfinite(x[row]))[0].tolist())
        return f"{places[row]} holds {x[row][entry]} at {list(entry)}"

    selection = select_complete(name, y, incomplete, fault, places, request, signed=signed)
    chosen = x if len(selection.rows) == len(x) else x[selection.rows]
    if x.ndim > 3 or (x.ndim == 3 and x.shape[1] != x.shape[2]):
        # An axis of length 1 is the only channel, wherever it stands.
        chosen = chosen.reshape(len(chosen), *([side for side in x.shape[1:] if side > 1] or [1]))
    return Samples(np.require(chosen, np.float64, ["C", "W"]), selection, places, notes=notes)


def find_pair(names: Iterable[str]) -> tuple[str, str] | None:
    """Pick the names of the samples and of their labels from the names of stored arrays, in either case."""
    known = {name.lower(): name for name in sorted(names)}
    return next(((known[x], known[y]) for x, y in PAIRS if x in known and y in known), None)


def is_one_hot(y: NDArray[Any]) -> bool:
    """Tell whether labels are rows of several entries, of which one is 1 and the others are 0."""
    if y.ndim != 2 or y.shape[1] < 2 or y.dtype.kind not in "biuf":
        return False
    return bool(np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all())


def _instead_of_numbers(x: NDArray[Any]) -> str:
    """Say what an array holds that is no number. One column of text turns a whole data frame into text."""
    if x.dtype.kind == "U":
        for place, entry in np.ndenumerate(x):
            word = str(entry)
            if is_word(word) and word not in ("True", "False"):
                return f"x{list(place)} is {quoted(word)}"
    return f"its type is {x.dtype}"
