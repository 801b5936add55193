"""Decide which of a table's columns holds the labels, and ask the user where that is unclear."""

import re

import numpy as np

from ibverify.data.readers.cells import number
from ibverify.data.readers.columns import TRUTHS, Content
from ibverify.data.readers.features import is_marked_as_remarks
from ibverify.data.readers.heading import LABEL_NAMES
from ibverify.data.readers.request import Request
from ibverify.data.readers.samples import some
from ibverify.errors import InputError
from ibverify.numerics.arrays import Array

_FEW_CLASSES = 20
# Wider tables hold pixels or counts. Some of their columns have two values by chance, and their labels are at an end.
_NARROW = 60
_LIKE_LABELS = re.compile(r"(.*[_ .])?(y|label|class|target|category|kind|type|species|diagnosis|outcome|result)")


def find_label_column(content: Content, among: list[int], request: Request) -> int:
    """Return the column of labels: the one that the user gave, or else the only one of `among` that qualifies."""
    columns = content.columns
    if request.label_column is None:
        candidates = _candidates(content, among, request.classes)
    else:
        given = columns.find("--label-column", request.label_column, among)
        if given not in among:
            raise InputError(
                f"{columns.source}: {columns.title(given)} is empty, ignored or an index, so it cannot hold the "
                "labels. Choose another with --label-column, or keep it with --ignore-columns none."
            )
        candidates = [given]
    if not candidates:
        raise InputError(
            f"{columns.source}: no column is named as the labels, and neither the first nor the last holds classes. "
            "Name their column with --label-column."
        )
    last = candidates[-1]
    group = [] if request.keeps_every_column else _one_hot_group(content, among, last)
    if set(candidates) <= set(group):
        others = ",".join(columns.argument(column) for column in group if column != last)
        raise InputError(
            f"{columns.source}: {some([columns.title(column) for column in group], 4)} look like one-hot labels, so "
            f"as features the others would give one away. Give --label-column {columns.argument(last)} with "
            f"--ignore-columns {others}, or with --ignore-columns none if they are features."
        )
    if len(candidates) > 1:
        shown = candidates if len(candidates) <= 4 else [*candidates[:3], last]
        raise InputError(
            f"{columns.source}: the labels could be in {' or '.join(map(columns.title, shown))}. Choose with "
            f"{' or '.join(f'--label-column {columns.argument(column)}' for column in shown)}."
        )
    return last


def _candidates(content: Content, among: list[int], classes: tuple[str, ...] | None) -> list[int]:
    """List the columns that have the best claim to be the labels.

    These are the ones named as labels; or else those of text; or else the one named y; or else an end that holds
    classes. A column that qualifies only by its content must also have no rival.
    """
    columns, rows = content.columns, len(content.values)
    named = [column for column in among if columns.name(column) in LABEL_NAMES - {"y"}]
    if named:
        return named
    text = [column for column in among if column in content.words and content.variety(column)]
    wanted = {name.casefold() for name in classes or ()}
    holding = [column for column in text if wanted and wanted <= set(map(str.casefold, content.words[column]))]
    if holding:
        return holding
    among = [column for column in among if not is_marked_as_remarks(content, column)]
    words = [column for column in text if column in among]
    words = [column for column in words if content.variety(column) <= 2 or not content.holds_amounts(column)]
    repeating = [column for column in words if content.variety(column) < rows or rows <= 3]
    y = [column for column in among if columns.name(column) == "y" and (column in text or content.is_whole(column))]
    y = [column for column in y if "x" not in map(columns.name, among) or column == among[-1]]
    if repeating:
        # Text beside numeric labels, such as a patient's sex, must not take their place.
        beside = [column for column in (*y, among[-1]) if rows > 2 and content.is_pair(column)]
        return sorted({*repeating, *beside, *_rivals(content, among, repeating[-1], classes)})
    if y:
        return y
    ends = _numeric_ends(content, among, classes)
    return sorted({*ends, *_rivals(content, among, ends[-1], classes)}) if ends else text


def _rivals(content: Content, among: list[int], guess: int, classes: tuple[str, ...] | None) -> list[int]:
    """List the columns of two whole numbers that could be the labels just as well as `guess`."""
    columns = content.columns
    bare_text = not columns.names and guess in content.words and not content.holds_truths(guess)
    if len(among) > _NARROW or len(content.values) < 4 or (bare_text and guess in (among[0], among[-1])):
        return []
    if _LIKE_LABELS.fullmatch(columns.name(guess)):
        among = [column for column in among if _LIKE_LABELS.fullmatch(columns.name(column))]
    return [column for column in among if content.is_pair(column) and (not classes or _holds(content, column, classes))]


def _holds(content: Content, column: int, classes: tuple[str, ...]) -> bool:
    """Tell whether a column of numbers holds both of these classes."""
    return {TRUTHS.get(name.lower(), number(name, "point")) for name in classes} <= set(content.levels(column).tolist())


def _numeric_ends(content: Content, among: list[int], classes: tuple[str, ...] | None) -> list[int]:
    """Return those of the first and last column of numbers that could hold classes."""
    numeric = [column for column in among if column not in content.words]
    levels = {end: set(content.levels(end).tolist()) for end in numeric[:1] + numeric[-1:] if content.is_whole(end)}
    holding = [end for end in levels if classes and _holds(content, end, classes)]
    if holding:
        return holding
    few = [end for end in levels if len(levels[end]) <= _FEW_CLASSES]
    pairs = [end for end in few if len(levels[end]) == 2]
    # Labels usually come last, so the first column wins only where the last cannot be labels, or is a blank pixel.
    if pairs == numeric[:1]:
        return [end for end in few if levels[end] != {0}]
    return pairs or [end for end in few if len(levels[end]) > 1][-1:] or few[-1:]


def _one_hot_group(content: Content, among: list[int], column: int) -> list[int]:
    """Find the neighbouring columns of 0 and 1, this one included, of which exactly one is 1 in every row.

    Returns nothing if there are none, or if the column's name or a few rows make that a matter of chance.
    """
    total = _indicator(content, column)
    if total is None or len(total) < 4 or np.ptp(total) == 0 or content.columns.name(column) in LABEL_NAMES:
        return []
    group, at = [column], among.index(column)
    for neighbours in (reversed(among[:at]), among[at + 1 :]):
        for neighbour in neighbours:
            values = _indicator(content, neighbour)
            if values is None or np.any(total + values > 1):
                break
            total, group = total + values, [*group, neighbour]
            if not np.any(total == 0):
                return sorted(group)
    return []


def _indicator(content: Content, column: int) -> Array | None:
    """Return a column's values if they are all 0 or 1, or false or true. Missing ones are NaN."""
    if content.holds_truths(column):
        return content.spread(column, [TRUTHS.get(word.lower(), np.nan) for word in content.words[column]])
    return content.values[:, column] if content.is_whole(column) and set(content.levels(column)) <= {0, 1} else None
