"""Read LIBSVM's sparse text: a label, then `index:value` for each value that is not zero."""

import math
import re
from array import array

import numpy as np

from ibverify.data.readers.cells import as_labels, cleaned
from ibverify.data.readers.limits import MOST_SAMPLES, require_at_most, require_size
from ibverify.data.readers.missing import select_complete
from ibverify.data.readers.request import Request
from ibverify.data.readers.samples import Places, Samples, quoted
from ibverify.data.readers.streams import COMPRESSED_SUFFIX, Text
from ibverify.errors import InputError
from ibverify.numerics.arrays import Array

_PAIRS = re.compile(r"(?:\s++[0-9]{1,18}+:[^\s:,;_]++)*+\s*+")
_START = re.compile(r"\s*+([^\s:]++)(?:\s++qid:\S++)?")


def is_libsvm(text: Text) -> bool:
    """Tell whether a text is in LIBSVM's format, by its extension or by most of its first lines."""
    if re.search(r"\.(libsvm|svm|svmlight)" + COMPRESSED_SUFFIX, text.path.name.lower()):
        return True
    lines = [cleaned(line).partition("#")[0] for line in text.head()]
    votes = []
    for line in lines:
        if ":" in line or len(line.replace(",", " ").replace(";", " ").split(None, 1)) > 1:
            start = _START.match(line)
            votes.append(bool(start and ":" in line and _PAIRS.fullmatch(line, start.end())))
    return any(votes) and 2 * sum(votes) >= len(votes)


def read_libsvm(text: Text, request: Request) -> Samples:
    """Read the chosen samples into a dense array. Indices count from 1, unless one is 0 or a comment says so."""
    name = text.name
    request.refuse_table_flags(name, "a LIBSVM file", text=True)
    require_at_most(name, text.count_rows(), MOST_SAMPLES, "samples")
    words, numbers, counts, indices, values = [], array("q"), array("q"), array("q"), array("d")
    first = 1
    for number, whole in enumerate(text.lines(), 1):
        line, _, comment = cleaned(whole.rstrip()).partition("#")
        if "zero-based" in comment:  # scikit-learn's header
            first = 0
        if line.strip() and not line.startswith("```"):
            label, own, entries = _parsed(line, f"{name}, row {number}")
            words.append(label)
            numbers.append(number)
            counts.append(len(own))
            indices.extend(own)
            values.extend(entries)
    if not values:
        raise InputError(f"{name} holds no index:value pair. Write each sample as in `+1 1:0.5 3:2`.")
    columns, data = np.frombuffer(indices, np.int64), np.frombuffer(values)
    owners = np.repeat(np.arange(len(counts)), counts)
    first = min(first, int(columns.min()))
    width = max(int(columns.max()) + 1 - first, math.prod(request.shape or (1,)))
    warning = _serial_numbers(name, data[columns == 0], len(counts), int(columns.max()))
    places, broken = Places("row {}", np.frombuffer(numbers, np.int64)), ~np.isfinite(data)

    def fault(row: int) -> str:
        entry = np.argmax(broken & (owners == row))
        return f"{places[row]}, index {columns[entry]} holds {data[entry]}"

    incomplete = np.isin(np.arange(len(counts)), owners[broken])
    selection = select_complete(name, as_labels(words, request), incomplete, fault, places, request)
    require_size(name, len(selection.rows), width, "It is held as a dense array. Use --limit, or fewer features.")
    x, taken = np.zeros((len(selection.rows), width)), np.isin(owners, selection.rows)
    x[np.searchsorted(selection.rows, owners[taken]), columns[taken] - first] = data[taken]
    note = f"Read as LIBSVM, with indices from {first}."
    return Samples(x, selection, places, notes=(note, *warning, *text.notes))


def _serial_numbers(name: str, at_zero: Array, rows: int, last_index: int) -> tuple[str, ...]:
    """Refuse LIBSVM's form for a Gram matrix, in which index 0 numbers the samples, and warn of what may be a part.

    `at_zero` holds the values at index 0.
    """
    if rows < 3 or len(np.unique(at_zero)) < rows or not all(value >= 1 and value.is_integer() for value in at_zero):
        return ()
    if at_zero.max() == rows == last_index:
        raise InputError(
            f"{name} is a precomputed kernel: index 0 numbers the samples, and the others hold their Gram matrix. "
            "Give the samples' features instead."
        )
    return ("Warning: index 0 is read as a feature, but looks like the serial numbers of a precomputed kernel.",)


def _parsed(line: str, place: str) -> tuple[str, list[int], list[float]]:
    """Split a line into its label, indices and values."""
    start = _START.match(line)
    if not start or line[start.end() : start.end() + 1] == ":":
        raise InputError(f"{place} has no label. Write each sample as in `+1 1:0.5 3:2`.")
    rest = line[start.end() :]
    pieces = rest.replace(":", " ").split()
    try:
        if not _PAIRS.fullmatch(rest):
            raise ValueError
        indices, values = list(map(int, pieces[::2])), list(map(float, pieces[1::2]))
    except ValueError:
        wrong = next((pair for pair in rest.split() if not _is_pair(pair)), rest)
        raise InputError(f"{place}: {quoted(wrong)} is not an index:value pair such as 3:0.5. Correct it.") from None
    if len(set(indices)) < len(indices):
        ordered = np.sort(indices)
        raise InputError(f"{place} gives index {ordered[np.argmin(np.diff(ordered))]} twice. Keep one value.")
    return start[1], indices, values


def _is_pair(pair: str) -> bool:
    try:
        float(pair.partition(":")[2])
    except ValueError:
        return False
    return bool(_PAIRS.fullmatch(f" {pair}"))
