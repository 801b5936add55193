"""The swept values as cells of a table, which are equal only where the values are."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

_LONGEST = 40


def labelled(grid: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return each point of a grid with a cell for each of its values."""
    columns = {name: _column([point[name] for point in grid]) for name in grid[0]}
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _column(values: list[Any]) -> list[Any]:
    """Return a cell for each value. If two that differ print alike, every cell also gets its value's place."""
    keys = [_key(value) for value in values]
    distinct = dict(zip(keys, values, strict=True))
    cells = {key: _cell(value, place) for place, (key, value) in enumerate(distinct.items(), start=1)}
    if len(set(cells.values())) < len(cells):
        cells = {key: f"{cell} ({place})" for place, (key, cell) in enumerate(cells.items(), start=1)}
    return [cells[key] for key in keys]


def _key(value: Any) -> object:
    """Return what two values share only if they are equal and of one type, or else are the same object."""
    if isinstance(value, list | tuple):
        return type(value), *map(_key, value)
    try:
        hash(value)
    except TypeError:
        return id(value)
    return type(value), value


def _cell(value: Any, place: int) -> Any:
    """Return a value as a cell. One that is neither a number nor short text is named by its place in the list."""
    if isinstance(value, int | float | str | None):
        return value
    if isinstance(value, Real):
        return value.item() if hasattr(value, "item") else float(value)
    text = str(getattr(value, "__name__", value))
    if text == "<lambda>" or len(text) > _LONGEST or "\n" in text or " at 0x" in text:
        return f"{type(value).__name__} {place}"
    return text
