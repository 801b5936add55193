"""Convert users' arrays and tensors to checked float64 arrays."""

import hashlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ibverify.errors import InputError

Array: TypeAlias = NDArray[np.float64]
Spectrum: TypeAlias = NDArray[np.complex128]
Indices: TypeAlias = NDArray[np.intp]


def as_numpy(name: str, values: object) -> NDArray[Any]:
    """Convert an array, a tensor or nested lists to a numpy array. Errors call the argument `name`."""
    if hasattr(values, "detach"):
        tensor = values.detach().cpu()
        values = (tensor.double() if tensor.is_floating_point() else tensor).numpy()
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name} is ragged. Give every row the same length.") from None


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
        raise InputError(f"{name}{list(place)} is {array[place]}. Remove or replace values that are not finite.")
    return array


def sha256_of(values: Array) -> str:
    """Return a checksum of an array's entries."""
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()


def norm(values: NDArray[Any]) -> float:
    """Return the Euclidean norm of all entries, safe from overflow and underflow in the squares."""
    largest = float(np.abs(values).max())
    return largest * float(np.linalg.norm(np.abs(values).ravel() / largest)) if largest > 0 else largest
