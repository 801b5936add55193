"""The measured sides of a comparison: in a few words, and as a small plot where that shows more than the words do."""

import math
from dataclasses import dataclass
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
    """Place a comparison's points and ticks.

    Values that span decades get a logarithmic scale, which is linear around 0 if they are not all positive.
    """
    rows = [row for row in sides["points"] if max(abs(row[0]), abs(row[1])) < _LARGEST]
    values = [value for row in rows for value in row[:2]] or [0]
    sizes = sorted(map(abs, filter(None, values))) or [1]
    is_positive = min(values) > 0
    # The scale is linear below the unit, which lies under most values but above those that are only rounding.
    unit = sizes[0] if is_positive else max(sizes[len(sizes) // 4], 1e-12 * sizes[-1])
    is_logarithmic = sizes[-1] > unit * 10**_DECADES_FOR_LOG

    def scale(value: float) -> float:
        return (math.log(value) if is_positive else math.asinh(value / unit)) if is_logarithmic else value

    low, high = scale(min(values)), scale(max(values))
    # Sides that agree to rounding are one point, not a cloud of noise.
    padding = 0.07 * (high - low) if high - low > 1e-6 * max(abs(low), abs(high), 1e-6) else abs(high) / 2 or 1
    low, high = low - padding, high + padding

    def place(value: float) -> float:
        return round(100 * (scale(value) - low) / (high - low), 1)

    if is_logarithmic:
        powers = range(math.floor(math.log10(sizes[-1])), math.floor(math.log10(unit)) - 1, -1)
        labels = [f"{sign}1e{power}" for power in powers for sign in (("",) if is_positive else ("", "-"))]
        labels = labels if is_positive else ["0", *labels]
    else:
        labels = [f"{mark + 0.0:.7g}" for mark in MaxNLocator(4).tick_values(low, high)]
    ticks: list[tuple[float, str]] = []
    for label in labels:  # A label that would touch an earlier one is left out.
        at = place(float(label))
        if 0 <= at <= 100 and all(abs(at - b) > _LETTER * (len(label + other) / 2 + 1) for b, other in ticks):
            ticks.append((at, label))
    points = dict.fromkeys((place(right), place(left), bool(fails)) for left, right, fails in rows)
    return Scatter(sorted(points, key=lambda point: point[2]), ticks)
