"""Decide which of a table's columns are features, rather than an index or remarks, and read their text as numbers."""

import re

import numpy as np

from ibverify.data.readers.cells import is_word, not_a_number, number
from ibverify.data.readers.columns import TRUTHS, Content
from ibverify.data.readers.heading import ROW_NAMES
from ibverify.data.readers.samples import quoted
from ibverify.errors import InputError
from ibverify.numerics.arrays import Array

_INDEX_NAME = re.compile(r"(?i:|unnamed: \d+(\.\d+)?|level_0|index|idx|#|row_?names?|(.*[_ .])?id)|.*[a-z]I[dD]")
_REMARKS_NAME = re.compile(r"(.*[_ .])?(notes?|remarks?|comments?|memo)")


def index_columns(content: Content, among: list[int], by_counting: bool) -> list[int]:
    """Find the columns that identify the rows and are no features.

    These are the ones named like an index and, with `by_counting`, a first column that counts the rows. Where that
    column could as well be a feature, the user is asked.
    """
    columns, rows, first = content.columns, len(content.values), among[0]
    found = [column for column in among if columns.names and _is_named_index(content, column, first)]
    if found or not by_counting or rows < 3 or not content.is_whole(first) or content.variety(first) < rows:
        return found
    values = content.values[:, first]
    consecutive = np.ptp(values) == rows - 1
    if consecutive and rows >= 5 and not columns.names and values.min() == 0:
        return [first]
    counting = consecutive and (rows >= 5 or (values.min() in (0, 1) and not columns.names))
    if counting or (rows >= 20 and np.all(np.diff(values) > 0)):
        raise InputError(
            f"{columns.source}: {columns.title(first)} counts up like an index, but could be a feature. Leave it out "
            f"with --ignore-columns {columns.argument(first)}, or keep it with --ignore-columns none."
        )
    return []


def _is_named_index(content: Content, column: int, first: int) -> bool:
    """Tell whether a column is named like an index, or is the `first` and unnamed, and holds what an index would."""
    name = content.columns.names[column]
    if name == ROW_NAMES:
        return True
    if not _INDEX_NAME.fullmatch(name) or (not name and column != first):
        return False
    if column in content.words:
        return content.variety(column) == len(content.values)
    # Frames that were joined repeat their index.
    may_repeat = (not name or name.lower().startswith("unnamed")) and content.variety(column) > 2
    return content.is_whole(column) and (may_repeat or content.variety(column) == len(content.values))


def is_marked_as_remarks(content: Content, column: int) -> bool:
    """Tell whether a column of text is named as remarks or is mostly empty, so that it is neither labels nor values."""
    if column not in content.words or content.holds_amounts(column) or content.holds_truths(column):
        return False
    named = _REMARKS_NAME.fullmatch(content.columns.name(column))
    return bool(named) or 2 * content.filled(column) < len(content.values)


def is_free_text(content: Content, column: int) -> bool:
    """Tell whether a column's text is the same throughout, or reads like remarks.

    Text that repeats a few short values is a category, such as a patient's sex, which the user may mean as a feature.
    """
    if column not in content.words or content.holds_amounts(column):
        return False
    words = [word for word in content.words[column] if is_word(word)]
    if all(word.lower() in TRUTHS for word in words):
        return False
    return len(words) == 1 or 2 * len(words) > content.filled(column) or any(word.count(" ") > 1 for word in words)


def text_as_numbers(content: Content, column: int) -> Array:
    """Convert a feature that was read as text: true and false to 1 and 0, and numbers to their values.

    Any other text is refused, by the first cell that holds it.
    """
    columns, words = content.columns, content.words[column]
    values = [TRUTHS.get(word.lower(), number(word, content.decimal or "point")) for word in words]
    # With no decimal mark known, 1,234 could be either of two numbers.
    wrong = [value is None or ("," in word and not content.decimal) for word, value in zip(words, values, strict=True)]
    if not any(wrong):
        return content.spread(column, np.array(values, dtype=float))
    row = int(content.spread(column, wrong).argmax())
    word, argument = words[int(content.values[row, column])], columns.argument(column)
    if content.holds_amounts(column):
        place = f"{content.places[row]}, {columns.title(column)}"
        raise InputError(f"{columns.source}: {place} holds {quoted(word)}, {not_a_number(word, argument)}")
    raise InputError(
        f"{columns.source}: {columns.title(column)} holds text ({quoted(word)} in {content.places[row]}), and is not "
        f"the labels. Fill it with numbers, or leave it out with --ignore-columns {argument}."
    )
