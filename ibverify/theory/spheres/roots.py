"""Encloses a root of a function by bisection that trusts only certain signs."""

from collections.abc import Callable

from flint import fmpq

from ibverify.language.interval import Ball, Interval, Rational

_OCTAVES = 64
_HALVINGS = 30


def rising_root(function: Callable[[Rational], Rational | Ball]) -> Interval | None:
    """Enclose a positive root of a continuous function that rises through zero.

    The function returns rationals or balls. It is certainly negative at the interval's lower end and certainly
    positive at the upper. None means that no such pair was found between 2^±64.
    """
    exponents = [0, *(2**power for power in range(_OCTAVES.bit_length()))]
    low = next((end for end in (fmpq(1, 2**e) for e in exponents) if function(end) < 0), None)
    high = next((end for end in (fmpq(2**e) for e in exponents) if function(end) > 0), None)
    if low is None or high is None:
        return None
    while (high - low) * 2**_HALVINGS > low:
        # Far apart, the ends meet in their exponents first.
        octaves = int((high / low).floor()).bit_length() // 2
        middle = low * 2**octaves if high > 4 * low else (low + high) / 2
        # If the first point is the root itself, the second is not.
        for point in (middle, (low + middle) / 2):
            value = function(point)
            if value < 0 or value > 0:
                low, high = (point, high) if value < 0 else (low, point)
                break
        else:
            break
        beyond = (middle + high) / 2
        if point != middle and function(beyond) > 0:
            high = beyond
    return Interval(low, high)
