"""A table's rows as columns of numbers and of words."""

import csv
import sys
from array import array
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ibverify.data.readers.cells import cleaned, decimal_marks, number
from ibverify.data.readers.columns import Columns, Content
from ibverify.data.readers.layout import Layout
from ibverify.data.readers.rows import Row, is_remark, rows_of
from ibverify.data.readers.samples import Places, counted, quoted
from ibverify.data.readers.streams import Text
from ibverify.errors import InputError


class Parser:
    def __init__(self, text: Text, layout: Layout, columns: Columns, ignored: set[int], decimal: str | None) -> None:
        self.text, self.layout, self.columns = text, layout, columns
        self.wordy = sorted(layout.text_columns - ignored)
        self.others = sorted(layout.text_columns | ignored, reverse=True)
        self.numeric = sorted(set(range(layout.width)) - set(self.others))
        if not self.numeric:
            raise InputError(f"{text.name} has no column of numbers left. Give each sample's values as numbers.")
        self.decimal = decimal or self._mark([cells[column] for cells in layout.body for column in self.numeric])
        self.remarks: list[int] = []

    @property
    def notes(self) -> list[str]:
        notes = ["The decimal mark is a comma."] if self.decimal == "comma" else []
        if self.remarks:
            notes.append(f"Skipped {counted(len(self.remarks), 'comment')}, the first at row {self.remarks[0]}.")
        return notes

    def rows(self) -> Iterator[Row]:
        with self.text.lines() as lines:
            try:
                yield from (row for row in rows_of(lines, self.layout.separator) if row[0] >= self.layout.start)
            except csv.Error as error:
                raise self._open_quote(error.args[0]) from None

    def parse(self) -> tuple[Content, Places]:
        values, lines, width = array("d"), array("q"), self.layout.width
        words: dict[int, list[str]] = {column: [] for column in self.wordy}
        for line, cells in self.rows():
            if is_remark(cells):
                self.remarks.append(line)
                continue
            if len(cells) != width:
                self._trim(line, cells)
            for column, found in words.items():
                found.append(sys.intern(cleaned(cells[column])))
            for column in self.others:
                if "\n" in cells[column] and cells[column].count(self.layout.separator) >= width - 1:
                    raise self._open_quote(line)
                del cells[column]
            values.extend(self._numbers(line, cells))
            lines.append(line)
        if not lines:
            raise InputError(f"{self.text.name} holds no samples. Save the data again.")
        positions = {column: place for place, column in enumerate(self.numeric)}
        content = Content(self.columns, np.frombuffer(values).reshape(len(lines), -1), positions, words)
        return content, Places("row {}", np.frombuffer(lines, np.int64))

    def _trim(self, line: int, cells: list[str]) -> None:
        width = self.layout.width
        if len(cells) < width or cleaned("".join(cells[width:])):
            raise InputError(
                f"{self.text.name} is ragged: row {line} has {counted(len(cells), 'column')}, where other rows have "
                f"{width}. Repair or remove that row."
            )
        del cells[width:]

    def _numbers(self, line: int, cells: list[str]) -> list[float]:
        joined = "\n".join(cells)
        if self.decimal is None and ("." in joined or "," in joined):
            self.decimal = self._mark(list(map(cleaned, cells)))
        comma = self.decimal == "comma"
        # Python reads 1_0 as 10.
        if "_" not in joined and not (comma and "." in joined):
            with suppress(ValueError):
                return [float(cell.replace(",", ".")) for cell in cells] if comma else list(map(float, cells))
        return [self._number(line, column, cleaned(cell)) for column, cell in zip(self.numeric, cells, strict=True)]

    def _number(self, line: int, column: int, cell: str) -> float:
        if (value := number(cell, self.decimal or "point")) is not None:
            return value
        place = f"{self.text.name}: row {line}, {self.columns.title(column)} holds {quoted(cell)}"
        if decimal_marks([cell])[0]:
            raise InputError(
                f"{place}, but the decimal mark is a {self.decimal}. Use one mark throughout; --decimal says which."
            )
        header = " If the row holds names, give --header." if line == self.layout.start else ""
        raise InputError(
            f"{place}, which is not a number. Correct it, or leave the column out with --ignore-columns "
            f"{self.columns.argument(column)}.{header}"
        )

    def _mark(self, cells: list[str]) -> str | None:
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
