"""Whether a sequence of constants stays bounded. Finitely many values only suggest that.

The constants are taken where a size doubles, so let r(j) be the rise over doubling number j. The sequence is bounded
exactly if the rises have a finite sum. A power of the size has rises that grow by a factor, and a logarithm has equal
ones. Shrinking rises are not enough, since those of log log are 1/j. So the rises are compared with j^-p, which has a
finite sum for p > 1, and the sequence counts as bounded from p = 1.5 on. One like 1 - 1/log has p = 2.
"""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ibverify.numerics.arrays import Array

FEWEST_SIZES = 5
_ROUNDING, _NOISE = 1e-9, 0.02  # A relative rise below this is none: in a smooth sequence, and in one from a search.
_LEAST_DECAY = 1.5
_LEAST_RATIO = 0.93  # Of one rise to the one before it, in a sequence that grows. That of √log n is 0.94 at n = 512.
_MODERATE = 8  # A `Need.scale` up to this hides no change of law.


class Trend(IntEnum):
    BOUNDED = 0
    UNCLEAR = 1
    GROWING = 2


@dataclass(frozen=True)
class Growth:
    """The least constant that was found at each value of the count, or counts, called `name`.

    `along` says what the other counts did meanwhile, or which values were taken, as in " with d = n^0.5".
    """

    name: str
    by_size: dict[int, float]
    along: str = ""

    @property
    def names(self) -> set[str]:
        """The counts that are equal to the size."""
        return set(self.name.split(" = "))

    @property
    def exponent(self) -> float:
        """The slope of log C against the log of the size, over the last three doublings."""
        last = [(float(size), value) for size, value in self.by_size.items() if 0 < value < math.inf][-4:]
        logs = np.log(last)
        return round(float(np.polyfit(logs[:, 0], logs[:, 1], 1)[0]), 3) + 0.0 if len(last) > 1 else 0.0

    def trend(self, scale: float = 1.0) -> Trend:
        """Return what the last five values say.

        Growth counts only once it has outrun the `scale` of the statement, at which min(log n, 20) stops growing.
        """
        if len(self.by_size) < FEWEST_SIZES:
            return Trend.UNCLEAR
        values, rises = list(self.by_size.values()), np.diff(self._last)
        early, late, level = rises[0] + rises[1], rises[2] + rises[3], abs(values[-1])
        if late <= level * (_ROUNDING if self._is_steady else _NOISE):
            return Trend.UNCLEAR if self._hides_a_power else Trend.BOUNDED
        is_unbroken = rises.min() > 0 and late >= _LEAST_RATIO**2 * early and rises[3] >= 0.9 * rises[2]
        if is_unbroken and (self._is_steady or late > 0.05 * level):
            has_outrun = scale <= _MODERATE or level >= scale * max(map(abs, values[:2]))
            return Trend.GROWING if has_outrun and not self._is_bending else Trend.UNCLEAR
        doublings = max(math.log2(max(self.by_size)), 4)
        return Trend.BOUNDED if late <= early * (1 - 2 / doublings) ** _LEAST_DECAY else Trend.UNCLEAR

    def law(self, *, is_inverted: bool = False) -> str:
        """Return the law by which the constant grows, or its inverse falls, if the data tell it from its neighbours.

        The rises of n^a grow by the factor 2^a with each doubling. With a logarithm beside the power, or any power of
        a logarithm but the first, that factor drifts, and no law is named.
        """
        size, over = self.name.rpartition(" = ")[2], "1/" if is_inverted else ""
        for values, logarithm in ((self._last, f"log({size})"), (self._last**2, f"sqrt(log({size}))")):
            rises = np.diff(values)
            exponents = np.diff(np.log(rises)) / np.diff(np.log([float(it) for it in self.by_size][-4:]))
            if np.abs(exponents).max() < 0.005:
                return over + logarithm
            if np.ptp(exponents) < 0.005 and exponents[-1] > 0.05 and logarithm.startswith("log"):
                return f"{size}^{round(-exponents[-1] if is_inverted else exponents[-1], 2):g}"
        return ""

    @property
    def _last(self) -> Array:
        return np.array(list(self.by_size.values())[-FEWEST_SIZES:])

    @property
    def _hides_a_power(self) -> bool:
        """Whether the last values fit n^a·(1 + c/n) over a power of log n or log(n + 1), with a > 0."""
        sizes, values = np.array(list(self.by_size.items())[-6:], dtype=float).T
        if len(sizes) < 6 or sizes[0] < 4 or not (np.isfinite(values) & (values > 0)).all():
            return False
        for logs in np.log([sizes, sizes + 1]):
            terms = np.column_stack([np.log(sizes), np.log(logs), sizes[0] / sizes, np.ones(6)])
            weights = np.linalg.lstsq(terms, np.log(values))[0]
            if weights[0] > 0.01 and np.abs(terms @ weights - np.log(values)).max() < 2e-4 * weights[0]:
                return True
        return False

    @property
    def _is_bending(self) -> bool:
        """Whether the slope on log-log axes falls ever faster, as it does before a constant levels off."""
        bends = np.diff(np.log(np.maximum(self._last, 1e-300)), 2)
        return bool(bends[2] < min(1.5 * bends[1], -1e-6) and bends[1] < 1.5 * bends[0] < 0)

    @property
    def _is_steady(self) -> bool:
        """Whether the values rise as smoothly as a formula does. The chance gains of a search do not."""
        rises = np.diff(self._last)
        return bool(rises.min() > 0 and np.ptp(np.diff(np.log(rises))) < 0.25)
