"""Hold a table's columns and cells, whether they came from a file or from memory."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ibverify.data.readers.cells import is_amount, is_word
from ibverify.data.readers.samples import Places, quoted, some
from ibverify.errors import InputError
from ibverify.numerics.arrays import Array

TRUTHS = {"false": 0.0, "true": 1.0}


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
    `places` names the rows, and `decimal` is the decimal mark, if the table shows one.
    """

    columns: Columns
    values: Array
    words: dict[int, list[str]]
    places: Places
    decimal: str | None = None

    def levels(self, column: int) -> Array:
        """Return the distinct finite numbers in a column."""
        values = self.values[:, column]
        return np.unique(values[np.isfinite(values)])

    def variety(self, column: int) -> int:
        """Count the distinct cells of a column that are not missing."""
        return len(set(self.words[column]) - {""}) if column in self.words else len(self.levels(column))

    def is_whole(self, column: int) -> bool:
        return column not in self.words and not np.any(self.levels(column) % 1)

    def is_pair(self, column: int) -> bool:
        """Tell whether a column holds exactly two whole numbers, as labels would."""
        return self.is_whole(column) and self.variety(column) == 2

    def holds_amounts(self, column: int) -> bool:
        """Tell whether a column of text is mostly numbers, perhaps written with units or brackets."""
        return 2 * sum(map(is_amount, self.words[column])) >= self.variety(column) > 0

    def holds_truths(self, column: int) -> bool:
        return column in self.words and {word.lower() for word in self.words[column] if is_word(word)} == set(TRUTHS)

    def filled(self, column: int) -> int:
        """Count the cells that are not empty in a column of text."""
        return int(self.spread(column, [bool(word) for word in self.words[column]]).sum())

    def spread(self, column: int, meanings: ArrayLike) -> NDArray[Any]:
        """Give each cell in a column of text the entry of `meanings` that stands where its word does in `words`."""
        return np.take(np.asarray(meanings), self.values[:, column].astype(np.intp))
