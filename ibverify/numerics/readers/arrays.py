"""Samples that arrive as one array, with an array of labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ibverify.errors import InputError
from ibverify.numerics.readers.request import Request
from ibverify.numerics.readers.samples import Places, Samples, counted, select

_BLOCK = 1 << 20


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
    unlabelled = y == "" if y.dtype.kind == "U" else ~np.isfinite(y)
    missing = unlabelled | _not_finite(x)
    if request.classes and not request.drop_missing and not unlabelled.any():
        missing &= np.isin(np.arange(len(y)), select(name, y, places, replace(request, limit=None)).rows)
    notes: tuple[str, ...] = ()
    if missing.any():
        first, count = int(missing.argmax()), counted(int(missing.sum()), "sample")
        if not request.drop_missing or missing.all():
            cause = "has no label" if unlabelled[first] else f"holds {x[first][~np.isfinite(x[first])][0]}"
            raise InputError(
                f"{name}: {places[first]} {cause}. Values are missing or not finite (NaN, inf) in {count}. "
                "Repair them, or leave those samples out with --drop-missing."
            )
        notes = (f"Dropped {count} with missing values, the first at {places[first]}.",)
    kept = np.flatnonzero(~missing)
    selection = select(name, y[kept], places.of(kept), request, signed=signed)
    rows = kept[selection.rows]
    chosen = np.require(x if len(rows) == len(x) else x[rows], np.float64, ["C", "W"])
    return Samples(chosen, selection, places.of(rows), notes=notes)


def _not_finite(x: NDArray[Any]) -> NDArray[np.bool_]:
    found = np.zeros(len(x), dtype=bool)
    if x.dtype.kind == "f":
        step = max(1, _BLOCK // x[0].size)
        for start in range(0, len(x), step):
            found[start : start + step] = ~np.isfinite(x[start : start + step]).all(axis=tuple(range(1, x.ndim)))
    return found
