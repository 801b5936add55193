"""A table's lines as rows of cells."""

import csv
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from ibverify.data.readers.cells import cleaned, is_number, is_word

Row: TypeAlias = tuple[int, list[str]]


def rows_of(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Those that are not blank, each with the number of its first line."""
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
    """A comment, or the fence around text copied from Markdown."""
    if not cells[0].startswith(("#", "```")) or not is_word(cells[0]):
        return False
    return cells[0][:2] in ("#", "# ") or not any(is_number(cleaned(cell)) for cell in cells[1:])


def fits(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not any(cells[width:])
