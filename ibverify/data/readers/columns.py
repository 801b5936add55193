"""Decide which of a table's columns holds the labels, and which merely number the rows."""

import re
from dataclasses import dataclass

import numpy as np

from ibverify.data.readers.cells import number
from ibverify.data.readers.heading import LABEL_NAMES
from ibverify.data.readers.samples import quoted, some
from ibverify.errors import InputError
from ibverify.numerics.arrays import Array

_INDEX_NAME = re.compile(r"|unnamed: \d+(\.\d+)?|level_0|index|idx|#|(.*[_ ])?id")
_FEW_CLASSES = 20


@dataclass(frozen=True)
class Columns:
    """The names of a table's columns, as messages show them and flags give them. `names` is empty without a header."""

    source: str
    width: int
    names: tuple[str, ...]

    def name(self, column: int) -> str:
        """Return a column's name in lower case, or an empty string if it has none."""
        return self.names[column].lower() if self.names else ""

    def title(self, column: int) -> str:
        """Describe a column for a message, counting from 1 as an editor does."""
        return f"column {column + 1}" + (f" ({quoted(self.names[column])})" if self.name(column) else "")

    def argument(self, column: int) -> str:
        """Return the word by which a flag can name this column."""
        own = self.names[column] if self.names else ""
        if re.fullmatch(r"[^\W\d]\w{0,30}", own) and self.names.count(own) == 1:
            return own
        return {0: "first", self.width - 1: "last"}.get(column, str(column))

    def find(self, flag: str, wanted: str | int, among: list[int]) -> int:
        """Return the column that `flag` means by `wanted`.

        A name comes before a position. `first` and `last` are the ends of `among`, the columns still in use.
        """
        word = str(wanted).strip()
        if isinstance(wanted, str):
            named = [column for column, name in enumerate(self.names) if name == word]
            named = named or [column for column, name in enumerate(self.names) if name.lower() == word.lower()]
            if len(named) > 1:
                raise InputError(f"{self.source} has several columns named {quoted(word)}. Give {flag} an index.")
            if named:
                return named[0]
        if word.lower() in ("first", "last"):
            return among[0 if word.lower() == "first" else -1]
        if re.fullmatch("-?[0-9]{1,9}", word) and -self.width <= int(word) < self.width:
            return int(word) % self.width
        names = f"one of {some([quoted(name) for name in self.names])}, " if self.names else ""
        raise InputError(
            f"{self.source} has no column {quoted(word)}{'' if self.names else ', and no header'}. "
            f"Give {flag} {names}first, last, or an index from 0 to {self.width - 1}."
        )


@dataclass(frozen=True, eq=False)
class Content:
    """A table's cells as one matrix of numbers.

    `words` lists the distinct cells of each column of text. In such a column, `values` holds positions in that list.
    """

    columns: Columns
    values: Array
    words: dict[int, list[str]]

    def levels(self, column: int) -> Array:
        """Return the distinct finite numbers in a column."""
        values = self.values[:, column]
        return np.unique(values[np.isfinite(values)])

    def variety(self, column: int) -> int:
        """Count the distinct cells of a column that are not missing."""
        return len(set(self.words[column]) - {""}) if column in self.words else len(self.levels(column))

    def is_whole(self, column: int) -> bool:
        return column not in self.words and not np.any(self.levels(column) % 1)


def index_columns(content: Content, among: list[int], by_counting: bool) -> list[int]:
    """Find the columns that identify the rows and are no features.

    These are the ones named like an index and, with `by_counting`, a first column that counts the rows. Where that
    column could as well be a feature, the user is asked.
    """
    columns, rows = content.columns, len(content.values)
    found = []
    for column in among if columns.names else ():
        name = columns.name(column)
        if (
            _INDEX_NAME.fullmatch(name)
            and (name or column == among[0])
            and (column in content.words or content.is_whole(column))
        ):
            # Frames that were joined repeat their index.
            repeats = (not name or name.startswith("unnamed")) and column not in content.words
            if content.variety(column) == rows or (repeats and content.variety(column) > 2):
                found.append(column)
    first = among[0]
    if found or not by_counting or rows < 3 or not content.is_whole(first) or content.variety(first) < rows:
        return found
    values = content.values[:, first]
    counting = values.min() in (0, 1) and np.ptp(values) == rows - 1
    if counting and rows >= 5 and not columns.names and values.min() == 0:
        return [first]
    if (counting and (rows >= 5 or not columns.names)) or (rows >= 20 and np.all(np.diff(values) > 0)):
        raise InputError(
            f"{columns.source}: {columns.title(first)} counts up like an index, but could be a feature. Leave it out "
            f"with --ignore-columns {columns.argument(first)}, or keep it with --ignore-columns none."
        )
    return []


def label_column(content: Content, among: list[int], classes: tuple[str, ...] | None) -> int:
    """Find the column of labels, or ask the user if several qualify.

    It is the one named as labels; or else the column of text; or else the first or last one, if it holds classes.
    """
    columns, rows = content.columns, len(content.values)
    named = [column for column in among if columns.name(column) in LABEL_NAMES - {"y"}]
    text = [column for column in among if column in content.words and content.variety(column)]
    repeating = [column for column in text if content.variety(column) < rows or rows <= 3]
    y = [column for column in among if columns.name(column) == "y" and (column in text or content.is_whole(column))]
    y = [column for column in y if "x" not in map(columns.name, among) or column == among[-1]]
    if holding := [column for column in text if classes and set(classes) <= set(content.words[column])]:
        repeating = holding
    elif repeating and rows > 2:
        # Text beside a numeric label, such as a patient's sex, must not take its place.
        repeating += [column for column in {*y, among[-1]} if content.is_whole(column) and content.variety(column) == 2]
    candidates = named or repeating or y or _numeric_ends(content, among, classes) or text
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise InputError(
            f"{columns.source}: no column is named as the labels, and neither the first nor the last holds classes. "
            "Name their column with --label-column."
        )
    raise InputError(
        f"{columns.source}: the labels could be in {' or '.join(map(columns.title, candidates[:4]))}. Choose with "
        f"{' or '.join(f'--label-column {columns.argument(column)}' for column in candidates[:4])}."
    )


def _numeric_ends(content: Content, among: list[int], classes: tuple[str, ...] | None) -> list[int]:
    """Return those of the first and last column of numbers that could hold classes."""
    numeric = [column for column in among if column not in content.words]
    if not numeric:
        return []
    first, last = numeric[0], numeric[-1]
    levels = {end: set(content.levels(end).tolist()) for end in (first, last) if content.is_whole(end)}
    if classes and (holding := [end for end in levels if {number(name, "point") for name in classes} <= levels[end]]):
        return holding
    few = [end for end in levels if len(levels[end]) <= _FEW_CLASSES]
    pairs = [end for end in few if len(levels[end]) == 2]
    # Labels usually come last, so the first column wins only where the last cannot be labels, or is a blank pixel.
    if pairs == [first]:
        return [end for end in few if levels[end] != {0}]
    return pairs or [end for end in few if len(levels[end]) > 1][-1:] or few[-1:]
