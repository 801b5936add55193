"""Where a comparison's measured sides lie on a small plot. The page draws it as SVG; its diagonal is the bound."""

import math
from dataclasses import dataclass
from typing import Any

from matplotlib.ticker import MaxNLocator

_DECADES_FOR_LOG = 2
_LARGEST = 1e300


@dataclass(frozen=True)
class Scatter:
    """A plot whose positions run from 0 to 100. A point is (right side, left side, whether it violates)."""

    points: list[tuple[float, float, bool]]
    ticks: list[tuple[float, str]]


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

    marks = [mark for mark in MaxNLocator(4, integer=logarithmic).tick_values(low, high) if low <= mark <= high]
    ticks = [(place(mark), f"1e{mark:.0f}" if logarithmic else f"{mark + 0.0:.7g}") for mark in marks]
    points = dict.fromkeys((place(scale(right)), place(scale(left)), bool(fails)) for left, right, fails in rows)
    return Scatter(sorted(points, key=lambda point: point[2]), ticks)
