"""Tell apart what stands above a table's first sample: a title, comments, a header, units."""

from dataclasses import dataclass

from ibverify.data.readers.cells import is_number, is_word
from ibverify.data.readers.rows import Row, fits, is_remark
from ibverify.data.readers.samples import counted, quoted
from ibverify.errors import InputError

LABEL_NAMES = {"label", "labels", "class", "classes", "target", "y"}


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
    headers = [(number, names) for number, cells in rows[:length] if (names := _as_names(cells, width))]
    if header is False:
        for number, cells in rows[:length][-1:]:
            if len(cells) == width and all(cells) and not is_remark(cells):
                raise InputError(f"{name}, row {number} holds names, not numbers. Leave out --no-header.")
        headers = []
    elif not headers and length < len(rows):
        number, cells = rows[length]
        above = rows[length - 1] if length else (0, [""])
        if len(above[1]) == width - 1 and all(above[1]) and _has_row_names(rows[length:]):
            headers = [(above[0], ("", *above[1]))]
        elif fits(cells, width) and (header or _names_by_number(name, rows[length:], width)):
            headers, length = [(number, tuple(cells[:width]))], length + 1
        elif sum(map(bool, above[1])) > 1 and not is_remark(above[1]):
            raise InputError(
                f"{name}, row {above[0]} has {counted(len(above[1]), 'name')}, but row {number} has "
                f"{counted(len(cells), 'column')}. Correct the header, or give --no-header if it is a title."
            )
    chosen, names = max(headers, key=_header_rank, default=(0, ()))
    notes = [f"Row {chosen} is the header."] if headers else []
    if skipped := [cells for number, cells in rows[:length] if number != chosen]:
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

    return max((at + 1 for at, (_, cells) in enumerate(rows[:first]) if is_remark(cells) or is_prose(cells)), default=0)


def _has_row_names(rows: list[Row]) -> bool:
    """Tell whether the first column numbers the rows, as in R's write.table, whose header leaves that column out."""
    return len(rows) > 2 and all(cells[0] == str(count) for count, (_, cells) in enumerate(rows, 1))


def _as_names(cells: list[str], width: int) -> tuple[str, ...]:
    """Return a row's cells as the columns' names, or nothing if it cannot be a header."""
    if cells[0].startswith("#") and (cells[0] != "#" or len(cells) > width):  # numpy.savetxt
        cells = [cells[0].lstrip("# "), *cells[1:]] if cells[0] != "#" else cells[1:]
    return tuple(cells[:width]) if fits(cells, width) and sum(map(bool, cells)) > 1 else ()


def _header_rank(header: tuple[int, tuple[str, ...]]) -> tuple[bool, int, int]:
    """Rank a row as the header, against a title, names of groups and units."""
    number, names = header
    return any(name.lower() in LABEL_NAMES for name in names), len(set(names) - {""}), number


def _names_by_number(name: str, rows: list[Row], width: int) -> bool:
    """Tell whether the first row, which has numbers in it, is a header such as the 0,1,2 that pandas writes."""
    (number, cells), below = rows[0], [cells for _, cells in rows[1:] if fits(cells, width)]
    cells = cells[:width]
    words = [(column, cell) for column, cell in enumerate(cells) if is_word(cell)]
    if any(row[column] == cell for row in below for column, cell in words):
        return False
    if any(cell.lower() in LABEL_NAMES or cell == "Unnamed: 0" for _, cell in words):
        return True
    numbers = list(filter(is_number, cells))

    def counts(values: list[str], origin: int = 0) -> bool:
        return len(values) > 1 and values == [str(origin + step) for step in range(len(values))]

    if counts(numbers) and (len(numbers) > 3 or not cells[0] or (words and len(numbers) > 2)):
        return True
    joined = len(numbers) > 3 and (
        (numbers[-1] == "0" and counts(numbers[:-1])) or (numbers[0] == "0" and counts(numbers[1:]))
    )
    if joined and not cells[0]:
        return True
    if joined or (len(numbers) > 2 and (counts(numbers) or counts(numbers, 1))):
        raise InputError(
            f"{name}, row {number} counts up like a header, but could be a sample. Give --header or --no-header."
        )
    return False
