"""Parse a table's rows into numbers and words."""

import csv
from array import array
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ibverify.data.readers.cells import cleaned, decimal_marks, not_a_number, number
from ibverify.data.readers.columns import Columns, Content
from ibverify.data.readers.layout import Layout
from ibverify.data.readers.rows import Row, is_remark, rows_of
from ibverify.data.readers.samples import Places, counted, quoted
from ibverify.data.readers.streams import Text
from ibverify.errors import InputError


class Parser:
    """Reads the samples of a table whose layout is known, and names the row and column of any fault.

    Ignored columns are read as text, so they may hold anything.
    """

    def __init__(self, text: Text, layout: Layout, columns: Columns, ignored: set[int], decimal: str | None) -> None:
        self.text, self.layout, self.columns = text, layout, columns
        self.wordy = sorted(layout.text_columns | ignored)
        numeric = sorted(set(range(layout.width)) - set(self.wordy))
        if not numeric:
            raise InputError(f"{text.name} has no column of numbers left. Give each sample's values as numbers.")
        self.decimal = decimal or self._mark([cells[column] for cells in layout.body for column in numeric])
        self.remarks: list[int] = []

    @property
    def notes(self) -> list[str]:
        notes = ["The decimal mark is a comma."] if self.decimal == "comma" else []
        if self.remarks:
            notes.append(f"Skipped {counted(len(self.remarks), 'comment')}, the first at row {self.remarks[0]}.")
        return notes

    def rows(self) -> Iterator[Row]:
        """Yield the rows from the first sample on."""
        try:
            yield from (row for row in rows_of(self.text.lines(), self.layout.separator) if row[0] >= self.layout.start)
        except csv.Error as error:
            raise self._open_quote(error.args[0]) from None

    def cell(self, line: int, column: int) -> str:
        """Look up a cell as it was written, for a message."""
        return cleaned(next(cells for number, cells in self.rows() if number == line)[column])

    def parse(self) -> Content:
        """Return the cells of all samples."""
        values, lines, width = array("d"), array("q"), self.layout.width
        codes: dict[int, dict[str, str]] = {column: {} for column in self.wordy}
        for line, cells in self.rows():
            if is_remark(cells):
                self.remarks.append(line)
                continue
            if len(cells) != width:
                self._trim(line, cells)
            for column, known in codes.items():
                if "\n" in cells[column] and cells[column].count(self.layout.separator) >= width - 1:
                    raise self._open_quote(line)
                cells[column] = known.setdefault(cleaned(cells[column]), str(len(known)))
            values.extend(self._numbers(line, cells))
            lines.append(line)
        if not lines:
            raise InputError(f"{self.text.name} holds no samples. Save the data again.")
        words = {column: list(known) for column, known in codes.items()}
        places = Places("row {}", np.frombuffer(lines, np.int64))
        return Content(self.columns, np.frombuffer(values).reshape(len(lines), -1), words, places, self.decimal)

    def _trim(self, line: int, cells: list[str]) -> None:
        """Drop the empty cells that follow the last column, and refuse a row of any other length."""
        width = self.layout.width
        if len(cells) < width or cleaned("".join(cells[width:])):
            raise InputError(
                f"{self.text.name} is ragged: row {line} has {counted(len(cells), 'column')}, where other rows have "
                f"{width}. Repair or remove that row."
            )
        del cells[width:]

    def _numbers(self, line: int, cells: list[str]) -> list[float]:
        """Convert a row's cells, by Python's quick `float` where that gives the right values."""
        joined = "\n".join(cells)
        if self.decimal is None and ("." in joined or "," in joined):
            self.decimal = self._mark(list(map(cleaned, cells)))
        comma = self.decimal == "comma"
        # Python reads 1_0 as 10.
        if "_" not in joined and not (comma and "." in joined):
            with suppress(ValueError):
                return [float(cell.replace(",", ".")) for cell in cells] if comma else list(map(float, cells))
        return [self._number(line, column, cleaned(cell)) for column, cell in enumerate(cells)]

    def _number(self, line: int, column: int, cell: str) -> float:
        value = number(cell, self.decimal or "point")
        if value is not None:
            return value
        place = f"{self.text.name}: row {line}, {self.columns.title(column)} holds {quoted(cell)}"
        if decimal_marks([cell])[0]:
            raise InputError(
                f"{place}, but the decimal mark is a {self.decimal}. Use one mark throughout; --decimal says which."
            )
        advice = " If the row holds " + ("units, remove it." if self.layout.names else "names, give --header.")
        cause = not_a_number(cell, self.columns.argument(column))
        raise InputError(f"{place}, {cause}{advice if line == self.layout.start else ''}")

    def _mark(self, cells: list[str]) -> str | None:
        """Return the decimal mark that these cells show, if any. Ask the user if it could set off thousands."""
        mark, doubtful = decimal_marks(cells)
        if doubtful and ("," in doubtful or self.layout.separator == ";"):
            raise InputError(
                f"{self.text.name}: the mark in {quoted(doubtful)} could set off decimals or thousands. "
                "Give the decimal mark with --decimal point or --decimal comma."
            )
        return "point" if doubtful else mark

    def _open_quote(self, line: int) -> InputError:
        return InputError(
            f"{self.text.name}, row {line}: a quotation mark is not closed, or a cell is huge. Repair it."
        )
