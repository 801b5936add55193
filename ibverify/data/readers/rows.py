"""Split a table's lines into rows of cells."""

import csv
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from ibverify.data.readers.cells import cleaned, is_number, is_word

Row: TypeAlias = tuple[int, list[str]]


def rows_of(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Yield the rows that are not blank, each with the number of its first line.

    A `csv.Error` raised here holds the number of the row that could not be split.
    """
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" \n") for line in lines)
    reader, number = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if cells and (cleaned(cells[0]) or cleaned("".join(cells))):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise csv.Error(number) from None


def is_remark(cells: list[str]) -> bool:
    """Tell whether a row is a comment, or the fence around text copied from Markdown."""
    if not cells[0].startswith(("#", "```")) or not is_word(cells[0]):
        return False
    return cells[0][:2] in ("#", "# ") or not any(is_number(cleaned(cell)) for cell in cells[1:])


def fits(cells: list[str], width: int) -> bool:
    """Tell whether a row has `width` cells, followed at most by empty ones."""
    return len(cells) >= width and not any(cells[width:])
