"""Convert users' arrays, tensors and frames to checked float64 arrays."""

import hashlib
import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ibverify.errors import InputError
from ibverify.numerics.memory import require_fit

Array: TypeAlias = NDArray[np.float64]
Spectrum: TypeAlias = NDArray[np.complex128]
Indices: TypeAlias = NDArray[np.intp]

_SURELY_FITS = 1 << 26


def as_numpy(name: str, values: Any) -> NDArray[Any]:
    """Convert an array, a tensor, a sparse matrix, a pandas object or lists of these to a numpy array.

    A masked or missing entry becomes NaN, or an empty string among text. Errors call the argument `name`.
    """
    if hasattr(values, "detach"):
        _require_room(name, values.shape)
        tensor = values.detach().cpu().to_dense()  # Until it is dense, GPyTorch's lazy matrix is no tensor.
        return np.asarray((tensor.double() if tensor.is_floating_point() else tensor).numpy(force=True))
    if hasattr(values, "toarray"):
        _require_room(name, values.shape)
        return np.asarray(values.toarray())
    if isinstance(values, np.ma.MaskedArray) and values.dtype.names is None and np.ma.is_masked(values):
        return np.where(values.mask, "" if values.dtype.kind in "US" else np.nan, as_numpy(name, values.data))
    if isinstance(values, list | tuple):
        kinds = set(map(type, values))
        if not kinds <= {float, int, bool} and kinds != {str}:
            return _from_entries(name, values)
    array = _stacked(name, values)
    return _from_entries(name, array.tolist()) if array.dtype.kind == "O" and array.ndim else array


def _from_entries(name: str, entries: Sequence[Any]) -> NDArray[Any]:
    """Stack entries of any types, each converted on its own so that no mask or missing value is overlooked."""
    converted = [_entry(name, entry) for entry in entries]
    if any(isinstance(entry, str) for entry in converted):
        converted = ["" if isinstance(entry, float) and math.isnan(entry) else entry for entry in converted]
    return _stacked(name, converted)


def _stacked(name: str, values: object) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name} is ragged. Give every row the same length.") from None


def _entry(name: str, entry: object) -> object:
    if entry is None or entry is np.ma.masked or type(entry).__name__ in ("NAType", "NaTType"):
        return math.nan
    if isinstance(entry, str | int | float | np.generic):
        return entry
    return float(entry) if isinstance(entry, Fraction | Decimal) else as_numpy(name, entry)


def _require_room(name: str, shape: Sequence[int]) -> None:
    """Refuse a sparse array that would not fit in memory once it is dense."""
    size = 8 * math.prod(shape)
    if size > _SURELY_FITS:
        require_fit(size, f"Holding {name} as a dense array", "Give fewer samples or features.")


def real_array(name: str, values: object) -> Array:
    """Convert to a float64 array, and refuse one that is empty or holds anything but finite real numbers."""
    array = as_numpy(name, values)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, but its type is {array.dtype}. Convert it first.")
    if array.size == 0:
        raise InputError(f"{name} is empty (shape {array.shape}). Give at least one sample.")
    array = array.astype(np.float64, copy=False)
    finite = np.isfinite(array)
    if not finite.all():
        place = tuple(int(index) for index in np.argwhere(~finite)[0])
        found = "nan, masked or missing" if np.isnan(array[place]) else array[place]
        raise InputError(f"{name}{list(place)} is {found}. Remove or replace values that are not finite.")
    return array


def sha256_of(values: Array) -> str:
    """Return a checksum of an array's entries."""
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()


def norm(values: NDArray[Any]) -> float:
    """Return the Euclidean norm of all entries, safe from overflow and underflow in the squares."""
    largest = float(np.abs(values).max())
    return largest * float(np.linalg.norm(np.abs(values).ravel() / largest)) if largest > 0 else largest
