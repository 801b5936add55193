"""Tell from a table's first rows how it is laid out: separator, title, header, and which columns hold text."""

import csv
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from ibverify.data.readers.cells import cleaned, is_number, is_word
from ibverify.data.readers.heading import find_heading
from ibverify.data.readers.limits import require_size
from ibverify.data.readers.rows import Row, fits, is_remark, rows_of
from ibverify.data.readers.streams import Text
from ibverify.errors import InputError

_SEPARATORS = "\t;|, "


@dataclass(frozen=True)
class Layout:
    """How a table is laid out.

    The samples start at row `start`, and `body` holds the first of them. `names` is empty without a header.
    """

    separator: str
    width: int
    start: int
    names: tuple[str, ...]
    text_columns: frozenset[int]
    body: list[list[str]]
    notes: tuple[str, ...]


def find_layout(text: Text, header: bool | None) -> Layout:
    """Work out the layout, and refuse a table past the limits. `header` is what the user says, if anything."""
    head = text.head()
    scores = {separator: _plausibility(head, separator) for separator in _SEPARATORS}
    # The later ones also occur inside cells, as in `1,5` or `class 1`, so they must win clearly.
    separator = next((mark for mark, score in scores.items() if score > 0.55 * max(scores.values())), None)
    if separator is None:
        raise InputError(
            f"{text.name} holds no rows of numbers with a label. Give one sample a row, with its values and its label "
            "separated by commas, semicolons, tabs or spaces."
        )
    require_size(
        text.name, 1, max(len(line.split()) - 1 if separator == " " else line.count(separator) for line in head)
    )
    rows = _first_rows(head, separator)
    numeric = [cells for _, cells in rows if any(map(is_number, cells)) and not is_remark(cells)]
    if not numeric:
        raise InputError(f"{text.name}: a quotation mark is not closed, or a cell is huge. Repair the first rows.")
    width = _width(rows, numeric)
    full = [cells[:width] for cells in numeric if fits(cells, width)]
    words = frozenset(column for column, cells in enumerate(zip(*full, strict=True)) if _holds_text(cells))
    heading = find_heading(text.name, rows, width, words, header)
    body = [cells[:width] for _, cells in rows[heading.length :] if fits(cells, width)]
    if not body:
        raise InputError(f"{text.name} has a header but no samples. Save the data again, or give --no-header.")
    start = rows[heading.length][0]
    require_size(text.name, text.count_rows(start), width - 1)
    return Layout(separator, width, start, heading.names, words, body, heading.notes)


def _first_rows(head: list[str], separator: str) -> list[Row]:
    """Split the first lines into cleaned cells, up to any quotation that they leave open."""
    rows: list[Row] = []
    with suppress(csv.Error):
        for number, cells in rows_of(head, separator):
            rows.append((number, list(map(cleaned, cells))))
    return rows


def _plausibility(head: list[str], separator: str) -> float:
    """Score a separator by the share of numbers among the cells, summed over the rows that it splits."""
    rows = _first_rows([line if len(line) < 2000 else line[:2000] + "\n" for line in head], separator)
    filled = [[cell for cell in cells if cell] for _, cells in rows if not is_remark(cells)]
    return sum(sum(map(is_number, cells)) / len(cells) for cells in filled if len(cells) > 1)


def _width(rows: list[Row], numeric: list[list[str]]) -> int:
    """Return the commonest number of columns, without the empty ones that trailing separators make."""
    width = Counter(map(len, numeric)).most_common(1)[0][0]
    alike = [cells for _, cells in rows if fits(cells, width)]
    while not any(cells[width - 1] for cells in alike):
        width -= 1
    return width


def _holds_text(cells: tuple[str, ...]) -> bool:
    """Tell whether a column holds text, from its first cells. The very first may be its name."""
    rest = cells[1:] or cells
    distinct = set(rest)
    words = {cell for cell in distinct if is_word(cell)}
    if not words:
        return not any(rest)
    count = sum(cell in words for cell in rest)
    return count > sum(map(is_number, rest)) or (len(distinct) == 2 and count > 1)
