"""Read the text of a table's cell as a number or a label."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ibverify.data.readers.request import Request

_MISSING = {"", "?", "na", "n/a", "nan", "-nan", "null", "<na>", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"}
_NO_NUMBER = _MISSING | {"none", "-", "--", ".", "missing", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"}
_FULL_WIDTH = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}
_PLAIN_SIGNS = str.maketrans(
    _FULL_WIDTH | {"−": "-"} | dict.fromkeys("\xa0\u2009\u202f", " ") | dict.fromkeys("\0\x1a\u200b\ufeff", "")
)
_SPACES = " '’"


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    """Match a number with this decimal mark, whose thousands may be set off by `group` or by spaces."""
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})++|\d++)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{mark}]\d*+)?|[{mark}]\d++)(?:[eE][+-]?\d++)?")


_NUMBER = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}
_AMOUNT = re.compile(r"(?:\W{0,3}|[A-Z]{3} )\d[\d.,' ]*+(?:[eE][+-]?\d++)?(?:\D{1,8}\d?)?")
_PLAIN = {"point": str.maketrans("", "", "," + _SPACES), "comma": str.maketrans(",", ".", "." + _SPACES)}


def cleaned(cell: str) -> str:
    """Strip a cell of spaces and invisible characters, and spell accents, signs and full-width forms in one way."""
    if cell.isascii() and cell.isprintable():
        return cell.strip()
    return unicodedata.normalize("NFC", cell.translate(_PLAIN_SIGNS)).strip()


def number(cell: str, decimal: str) -> float | None:
    """Convert a cleaned cell: to NaN if it marks a missing value, and to None if it is text."""
    if _NUMBER[decimal].fullmatch(cell):
        return float(cell.translate(_PLAIN[decimal]))
    return math.nan if cell.lower() in _NO_NUMBER else None


def is_number(cell: str) -> bool:
    """Tell whether a cleaned cell is a number under either decimal mark."""
    return bool(_NUMBER["point"].fullmatch(cell) or _NUMBER["comma"].fullmatch(cell))


def is_word(cell: str) -> bool:
    """Tell whether a cleaned cell is text, and so neither a number nor the mark of a missing one."""
    return cell.lower() not in _NO_NUMBER and not is_number(cell)


def is_amount(cell: str) -> bool:
    """Tell whether a cleaned cell is a number, perhaps with a unit, a currency or brackets: `5 kg`, `$12`, `(3.5)`."""
    return bool(_AMOUNT.fullmatch(cell))


def decimal_marks(cells: Iterable[str]) -> tuple[str | None, str | None]:
    """Find the decimal mark that these cells use.

    Returns the mark and None if some cell can be read in only one way. Otherwise it returns None and a cell such as
    1,234 that reads both ways, if there is one.
    """
    doubtful = None
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
            if len(marks) == 1:
                return marks[0], None
            if marks and (doubtful is None or "," in cell):
                doubtful = cell
    return None, doubtful


def not_a_number(cell: str, argument: str) -> str:
    """End a message about a cell that should hold a number. `argument` names its column in a flag."""
    remedy = "Write it as in -1350.75, without brackets or a unit" if is_amount(cell) else "Correct it"
    return f"which is not a number. {remedy}, or leave the column out with --ignore-columns {argument}."


def as_labels(words: Sequence[str], request: Request, decimal: str = "point") -> NDArray[Any]:
    """Convert cells to labels: to numbers if all are numbers, so that 1, +1 and 1.0 are one class.

    A missing label becomes NaN or an empty string.
    """
    meant = {
        word: "" if word.lower() in _MISSING and word not in (request.classes or ()) else word for word in set(words)
    }
    values = {word: number(meaning, decimal) for word, meaning in meant.items()}
    if all(value is not None and (math.isfinite(value) or not meant[word]) for word, value in values.items()):
        return np.array([values[word] for word in words], dtype=float)
    return np.array([meant[word] for word in words], dtype=np.dtypes.StringDType())
