"""Samples that arrive as one array, with an array of labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ibverify.data.readers.missing import not_finite, select_complete
from ibverify.data.readers.request import Request
from ibverify.data.readers.samples import Places, Samples
from ibverify.errors import InputError


def from_arrays(
    name: str, x: NDArray[Any], y: NDArray[Any], places: Places, request: Request, *, signed: bool = False
) -> Samples:
    """The result may share `x`'s memory if that is writeable."""
    if x.dtype.kind not in "biuf":
        raise InputError(f"{name}: x must hold real numbers, but its type is {x.dtype}. Convert it first.")
    if x.ndim < 2 or x.size == 0:
        raise InputError(f"{name}: x has shape {x.shape}. Give N signals as (N, n), or N images as (N, n, n).")
    if y.shape not in ((len(x),), (len(x), 1), (1, len(x))):
        raise InputError(f"{name}: x has {len(x)} samples but y has shape {y.shape}. Give one label each.")
    if y.dtype.kind not in "biufUS":
        raise InputError(f"{name}: y must hold numbers or words, but its type is {y.dtype}. Convert it first.")
    y = np.char.decode(y.ravel(), "utf-8", "backslashreplace") if y.dtype.kind == "S" else y.ravel()

    def fault(row: int) -> str:
        entry = tuple(np.argwhere(~np.isfinite(x[row]))[0].tolist())
        return f"{places[row]} holds {x[row][entry]} at {list(entry)}"

    selection = select_complete(name, y, not_finite(x), fault, places, request, signed=signed)
    rows = selection.rows
    return Samples(
        np.require(x if len(rows) == len(x) else x[rows], np.float64, ["C", "W"]), selection, places.of(rows)
    )
