"""Read data that the caller holds in memory: a pair of arrays, a mapping of named arrays, or a data frame."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from ibverify.data.readers.arrays import find_pair, from_arrays
from ibverify.data.readers.request import Request
from ibverify.data.readers.samples import Samples, quoted, some
from ibverify.data.readers.table import from_columns
from ibverify.errors import InputError
from ibverify.numerics.arrays import as_numpy


@runtime_checkable
class Frame(Protocol):
    """A pandas DataFrame, as far as it is used here. pandas itself is never imported."""

    @property
    def columns(self) -> Any: ...

    def items(self) -> Any: ...


def read_pair(name: str, x: object, y: object, request: Request) -> Samples:
    """Read samples and labels into arrays that share no memory with the caller's."""
    request.refuse_table_flags(name, "a pair of arrays")
    samples = as_numpy("x", x).view()
    samples.flags.writeable = False
    return from_arrays(name, samples, as_numpy("y", y), request, signed=True)


def read_mapping(name: str, arrays: Mapping[str, object], request: Request) -> Samples:
    """Read the samples and labels among named arrays, as `numpy.load` and scikit-learn's loaders return them."""
    pair = find_pair(key for key in arrays if isinstance(key, str))
    if not pair:
        keys = some([quoted(str(key)) for key in arrays]) or "nothing"
        raise InputError(f"{name} holds {keys}, not x and y. Give samples and labels as a pair (x, y).")
    samples = read_pair(name, arrays[pair[0]], arrays[pair[1]], request)
    return samples.noting(f"Read the arrays {pair[0]} and {pair[1]}.")


def read_frame(name: str, frame: Frame, request: Request) -> Samples:
    """Read a data frame as a table. Its index is no feature."""
    names = [str(column) for column in frame.columns]
    return from_columns(name, names, [as_numpy(str(column), values) for column, values in frame.items()], request)
