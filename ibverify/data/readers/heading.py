"""Tell apart what stands above a table's first sample: a title, comments, a header, units."""

import math
from dataclasses import dataclass
from itertools import pairwise

from ibverify.data.readers.cells import is_number, is_word
from ibverify.data.readers.cells import number as value_of
from ibverify.data.readers.rows import Row, fits, is_remark
from ibverify.data.readers.samples import counted, quoted
from ibverify.errors import InputError

LABEL_NAMES = {"label", "labels", "class", "classes", "target", "y"}
ROW_NAMES = "row.names"


@dataclass(frozen=True)
class Heading:
    """The first `length` rows that are not blank, which hold no samples. `names` is empty without a header."""

    length: int
    names: tuple[str, ...]
    notes: tuple[str, ...]


def find_heading(name: str, rows: list[Row], width: int, words: frozenset[int], header: bool | None) -> Heading:
    """Find where the samples start, and which row above them names the columns.

    `words` are the columns of text, and `header` is what the user says, if anything.
    """
    length = _prose_length(rows, width, words)
    headers = [(number, _as_names(cells, width)) for number, cells in rows[:length] if _as_names(cells, width)]
    if header is False:
        for number, cells in rows[:length][-1:]:
            if len(cells) == width and all(cells) and not is_remark(cells):
                raise InputError(f"{name}, row {number} holds names, not numbers. Leave out --no-header.")
        headers = []
    elif not headers and length < len(rows):
        (number, cells), (line, above) = rows[length], rows[length - 1] if length else (0, [""])
        one_short = len(above) == width - 1 and all(above) and not is_remark(above)
        several_names = sum(map(bool, above)) > 1 and not is_remark(above)
        numbered = _names_by_number(rows[length:], width) if fits(cells, width) else False
        if one_short and _has_row_names(rows[length:], bool(header) and numbered is False):
            headers = [(line, (ROW_NAMES, *above))]
        elif numbered or (header and fits(cells, width) and (numbered is None or not several_names)):
            headers, length = [(number, tuple(cells[:width]))], length + 1
        elif numbered is None:
            raise InputError(
                f"{name}, row {number} counts up like a header, but could be a sample. Give --header or --no-header."
            )
        elif several_names:
            from_r = " If the first column holds row names, as R writes them, give --header."
            raise InputError(
                f"{name}, row {line} has {counted(len(above), 'name')}, but row {number} has "
                f"{counted(len(cells), 'column')}. Correct the header, or give --no-header if it is a title."
                f"{from_r if one_short and not header else ''}"
            )
    chosen, names = max(headers, key=_header_rank, default=(0, ()))
    notes = [f"Row {chosen} is the header."] if headers else []
    skipped = [cells for number, cells in rows[:length] if number != chosen]
    if skipped:
        opening = quoted(" ".join(filter(None, skipped[0])))
        notes.append(f"Skipped {counted(len(skipped), 'row')} of text above the samples, from {opening}.")
    return Heading(length, names, tuple(notes))


def _prose_length(rows: list[Row], width: int, words: frozenset[int]) -> int:
    """Count the rows of text above the first sample.

    A row with a number in it counts only if a row without any follows. Otherwise it may be a damaged sample.
    """
    numeric = [column for column in range(width) if column not in words]

    def is_sample(cells: list[str]) -> bool:
        return (
            fits(cells, width) and not is_remark(cells) and 2 * sum(is_number(cells[c]) for c in numeric) > len(numeric)
        )

    first = next((at for at, (_, cells) in enumerate(rows) if is_sample(cells)), len(rows) - 1)
    labels = {cells[column] for _, cells in rows[first:] for column in words if column < len(cells)} - {""}

    def is_prose(cells: list[str]) -> bool:
        text = [cell for cell in cells if is_word(cell)]
        return not any(map(is_number, cells)) and len(text) > (0 if labels.isdisjoint(text) else 2)

    prose = [at + 1 for at, (_, cells) in enumerate(rows[:first]) if is_remark(cells) or is_prose(cells)]
    length = max(prose, default=0)
    # A row of units may hold nothing but the marks for having none.
    return length + 1 if 0 < length < first and set(rows[length][1]) <= {"", "-", "--", "none", "None"} else length


def _has_row_names(rows: list[Row], confirmed: bool) -> bool:
    """Tell whether the first column names the rows, as in R's write.table, whose header leaves that column out.

    Numbers other than 1, 2, 3... could be a feature that the header forgot, so the user must have `confirmed` them.
    """
    names = [cells[0] for _, cells in rows if not is_remark(cells)]
    evident = all(map(is_word, names)) or names == [str(count + 1) for count in range(len(names))]
    return len(set(names)) == len(names) and (confirmed or (evident and len(names) > 2))


def _as_names(cells: list[str], width: int) -> tuple[str, ...]:
    """Return a row's cells as the columns' names, or nothing if it cannot be a header."""
    if cells[0].startswith("#") and (cells[0] != "#" or len(cells) > width):  # numpy.savetxt
        cells = [cells[0].lstrip("# "), *cells[1:]] if cells[0] != "#" else cells[1:]
    return tuple(cells[:width]) if fits(cells, width) and sum(map(bool, cells)) > 1 else ()


def _header_rank(header: tuple[int, tuple[str, ...]]) -> tuple[bool, int, int]:
    """Rank a row as the header, against a title, names of groups and units."""
    number, names = header
    return any(name.lower() in LABEL_NAMES for name in names), len(set(names) - {""}), number


def _names_by_number(rows: list[Row], width: int) -> bool | None:
    """Tell whether the first row, which has numbers in it, is a header such as the 0,1,2 that pandas writes.

    Returns None if it could as well be a sample.
    """
    cells, below = rows[0][1][:width], [cells[:width] for _, cells in rows[1:] if fits(cells, width)]
    words = [(column, cell) for column, cell in enumerate(cells) if is_word(cell)]
    if any(row[column] == cell for row in below for column, cell in words):
        return False
    if any(cell.lower() in LABEL_NAMES or cell == "Unnamed: 0" for _, cell in words):
        return True
    numbers = list(filter(is_number, cells))
    counting = len(numbers) > 1 and numbers == [str(step) for step in range(len(numbers))]
    if counting and (len(numbers) > 3 or not cells[0] or (words and len(numbers) > 2)):
        return True
    if _is_joined_count(numbers) and not cells[0]:
        return True
    if len(numbers) > 2 and (counting or numbers == [str(step + 1) for step in range(len(numbers))]):
        return None
    # Samples may count up too, but then the first resembles the others.
    stands_out = bool(below) and any(all(row[column] != cell for row in below) for column, cell in enumerate(cells))
    if stands_out and _is_joined_count(numbers) and (len(numbers) > 3 or len(below) > 2):
        return None
    if stands_out and len(below) > 2 and _is_scale(cells) and not any(map(_is_scale, below)):
        fractional = all(any(is_number(cell) and not cell.lstrip("+-").isdigit() for cell in row) for row in below)
        return None if fractional or len(numbers) > 5 else False
    return False


def _is_joined_count(numbers: list[str]) -> bool:
    """Tell whether these count from 0 once or several times, as 0,1,2,0 does where pandas has joined two frames."""
    whole = [int(cell) for cell in numbers if cell.isdecimal() and len(cell) < 10]
    counts = all(after in (0, before + 1) for before, after in pairwise([-1, *whole]))
    return counts and len(whole) == len(numbers) > 1 and whole.count(0) <= 3


def _is_scale(cells: list[str]) -> bool:
    """Tell whether a row's numbers, but for one at an end, go in equal steps, as years or wavelengths do."""
    numbers = (value_of(cell, "point") for cell in cells)
    values = [value for value in numbers if value is not None and math.isfinite(value)]
    steps = [after - before for before, after in pairwise(values)]
    return any(
        len(run) > 1 and run[0] != 0 and all(math.isclose(step, run[0], rel_tol=1e-6) for step in run)
        for run in (steps, steps[1:], steps[:-1])
    )
