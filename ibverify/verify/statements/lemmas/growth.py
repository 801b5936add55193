"""Whether a sequence of constants, taken at sizes that double, stays bounded. Finitely many sizes only suggest that."""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np

_FEWEST_SIZES = 5


class Trend(Enum):
    BOUNDED = "bounded"
    UNCLEAR = "unclear"
    GROWING = "growing"


@dataclass(frozen=True)
class Growth:
    """The least constant that was found at each value of the count, or counts, called `name`."""

    name: str
    by_size: dict[int, float]

    @property
    def exponent(self) -> float:
        """The slope of log C against the log of the size, over the last three doublings."""
        last = [(size, value) for size, value in self.by_size.items() if 0 < value < math.inf][-4:]
        logs = np.log(last)
        return round(float(np.polyfit(logs[:, 0], logs[:, 1], 1)[0]), 3) + 0.0 if len(last) > 1 else 0.0

    @property
    def trend(self) -> Trend:
        """A bounded constant rises by less with each doubling, where even a logarithm rises by the same amount."""
        values = list(self.by_size.values())
        if len(values) < _FEWEST_SIZES:
            return Trend.UNCLEAR
        rise = values[-1] - values[-3]
        if self._ratio >= 0.93 and (rise > 0.05 * values[-1] or self._is_steady):
            return Trend.GROWING
        return Trend.BOUNDED if self._ratio <= 0.8 or rise <= 0.02 * values[-1] else Trend.UNCLEAR

    def law(self, *, is_inverted: bool = False) -> str:
        """Return in words how the constant grows, or how its inverse falls."""
        size = self.name.rpartition(" = ")[2]  # Counts that grow together are named "m = n".
        if self._ratio < 1.08:
            return f"{'1/' if is_inverted else ''}log({size})"
        return f"{size}^{round(-self.exponent if is_inverted else self.exponent, 2):g}"

    @property
    def _ratio(self) -> float:
        """The factor by which the rise over one doubling has lately changed from one doubling to the next."""
        early, middle, late = list(self.by_size.values())[-5::2]
        if late <= middle:
            return 0.0
        return math.sqrt((late - middle) / (middle - early)) if middle > early else 0.9

    @property
    def _is_steady(self) -> bool:
        values = np.array(list(self.by_size.values())[-_FEWEST_SIZES:])
        rises = np.diff(values)
        return bool(rises.min() > max(1e-4 * values[-1], 0) and (rises[1:] > 0.9 * rises[:-1]).all())
