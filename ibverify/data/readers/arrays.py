"""Read samples that arrive as one array, with an array of labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ibverify.data.readers.missing import select_complete
from ibverify.data.readers.request import Request
from ibverify.data.readers.samples import Places, Samples
from ibverify.errors import InputError


def from_arrays(
    name: str, x: NDArray[Any], y: NDArray[Any], request: Request, place: str = "x[{}]", *, signed: bool = False
) -> Samples:
    """Check samples `x` and labels `y`, and select two classes.

    `place` is the pattern that names a sample in messages, and `signed` is as for `select`. The result may share the
    memory of `x` if that is writeable.
    """
    if x.dtype.kind not in "biuf":
        raise InputError(f"{name}: x must hold real numbers, but its type is {x.dtype}. Convert it first.")
    if x.ndim < 2 or x.size == 0:
        raise InputError(f"{name}: x has shape {x.shape}. Give N signals as (N, n), or N images as (N, n, n).")
    if y.shape not in ((len(x),), (len(x), 1), (1, len(x))):
        raise InputError(f"{name}: x has {len(x)} samples but y has shape {y.shape}. Give one label each.")
    if y.dtype.kind not in "biufUS":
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
    return Samples(np.require(chosen, np.float64, ["C", "W"]), selection, places)
