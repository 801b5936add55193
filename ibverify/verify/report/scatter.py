"""The measured sides of a comparison: in a few words, and as a small plot where that shows more than the words do."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from matplotlib.ticker import MaxNLocator

_DECADES_FOR_LOG = 2
_LARGEST = 1e300
_FEWEST_POINTS, _FEWEST_VALUES = 5, 3
_LETTER = 5.0  # The width of a tick label's letter, in the plot's units.


@dataclass(frozen=True)
class Scatter:
    """A plot whose positions run from 0 to 100. A point is (right side, left side, whether it violates)."""

    points: list[tuple[float, float, bool]]
    ticks: list[tuple[float, str]]

    @property
    def margin(self) -> float:
        """The room that the longest tick label needs."""
        return _LETTER * max((len(label) for _, label in self.ticks), default=0)


def deserves_plot(sides: dict[str, Any]) -> bool:
    """Tell whether both sides vary. An equation that holds is left out too, as its points only trace the diagonal."""
    points = sides["points"]
    if sides["relation"] == "=" and not any(fails for _, _, fails in points):
        return False
    counts = [len({f"{point[side]:.4g}" for point in points}) for side in (0, 1)]
    return min(counts) >= _FEWEST_VALUES and len({tuple(point) for point in points}) >= _FEWEST_POINTS


def in_words(sides: dict[str, Any]) -> str:
    """Return the range of each side, such as "0.2 to 0.9 against 1", and how often the comparison fails."""
    points = sides["points"]
    if not points:
        return ""
    lefts, rights, fails = zip(*points, strict=True)
    if len(points) == 1 and lefts != rights:
        digits = next(count for count in range(4, 18) if f"{lefts[0]:.{count}g}" != f"{rights[0]:.{count}g}")
        return f"{lefts[0]:.{digits}g} against {rights[0]:.{digits}g}" + (", a violation" if any(fails) else "")
    left, right = (" to ".join(dict.fromkeys(f"{end:.4g}" for end in (min(it), max(it)))) for it in (lefts, rights))
    text = f"{left} on both sides" if lefts == rights else f"{left} against {right}"
    return text + (f", violated by {sum(fails)} of {len(points)} values" if any(fails) else "")


def scatter(sides: dict[str, Any]) -> Scatter:
    """Place a comparison's points and ticks, on a logarithmic scale if they are positive and span decades."""
    rows = [row for row in sides["points"] if max(abs(row[0]), abs(row[1])) < _LARGEST]
    values = [value for row in rows for value in row[:2]] or [0]
    logarithmic = min(values) > 0 and max(values) > min(values) * 10**_DECADES_FOR_LOG
    scale = math.log10 if logarithmic else float
    low, high = scale(min(values)), scale(max(values))
    # Sides that agree to rounding are one point, not a cloud of noise.
    padding = 0.07 * (high - low) if high - low > 1e-6 * max(abs(low), abs(high), 1e-6) else abs(high) / 2 or 1
    low, high = low - padding, high + padding

    def place(value: float) -> float:
        return round(100 * (value - low) / (high - low), 1)

    for most in (4, 2, 1):  # Long labels leave room for fewer.
        marks = [it for it in MaxNLocator(most, integer=logarithmic).tick_values(low, high) if low <= it <= high]
        ticks = [(place(mark), f"1e{mark:.0f}" if logarithmic else f"{mark + 0.0:.7g}") for mark in marks]
        if all(b - a > _LETTER * (len(one + two) / 2 + 1) for (a, one), (b, two) in pairwise(ticks)):
            break
    points = dict.fromkeys((place(scale(right)), place(scale(left)), bool(fails)) for left, right, fails in rows)
    return Scatter(sorted(points, key=lambda point: point[2]), ticks)
