"""Closed intervals with rational ends.

Sums, products and quotients are exact, so a tie between exact values is seen as a tie. Roots and
real powers go through flint's ball arithmetic and round outward.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral
from typing import Any, TypeAlias

from flint import arb, ctx, fmpq

from ibverify.errors import IbverifyError

Rational: TypeAlias = Any  # flint.fmpq
Ball: TypeAlias = Any  # flint.arb
Real: TypeAlias = "int | float | Fraction | Rational"

_BITS = 128
_LARGEST_EXPONENT = 1000
_LEAST_EXPONENT = 2000
_MOST_BITS = 1 << 18


class UndefinedError(IbverifyError, ArithmeticError):
    """The result may not be a real number: a division by a possible zero, a NaN, a negative root."""


def rational(value: Real) -> Rational:
    """Return the exact value of an integer, fraction or float."""
    if isinstance(value, fmpq):
        return value
    if isinstance(value, Integral):
        return fmpq(int(value))
    if not isinstance(value, Fraction) and not math.isfinite(value):
        raise UndefinedError(f"{value} is not a real number")
    return fmpq(*value.as_integer_ratio())


def nearest_float(value: Rational) -> float:
    """Return the nearest float, which is infinite for a value beyond their range."""
    try:
        return int(value.p) / int(value.q)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def _dyadic(point: Ball) -> Rational:
    mantissa, exponent = point.man_exp()
    if abs(exponent) > 100 * _LARGEST_EXPONENT:
        raise UndefinedError("the value is too extreme to hold as a fraction")
    return fmpq(mantissa) * fmpq(2) ** int(exponent)


@dataclass(frozen=True, slots=True)
class Interval:
    """All real numbers from `low` to `high`. An operation covers every result, or raises `UndefinedError`."""

    low: Rational
    high: Rational

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise UndefinedError("the interval is empty")

    @classmethod
    def point(cls, value: Real) -> "Interval":
        """Return the interval that holds this one number."""
        exact = rational(value)
        return cls(exact, exact)

    @classmethod
    def from_ball(cls, ball: Ball) -> "Interval":
        if not ball.is_finite():
            raise UndefinedError("the ball is not finite")
        middle, radius = _dyadic(ball.mid()), _dyadic(ball.rad())
        return cls(middle - radius, middle + radius)

    @property
    def width(self) -> Rational:
        return self.high - self.low

    @property
    def least_magnitude(self) -> Rational:
        """The distance from 0 to the interval."""
        return abs(self).low

    def floats(self) -> tuple[float, float]:
        """Return the ends, each to the nearest float. They are for display, and not for further arithmetic."""
        return nearest_float(self.low), nearest_float(self.high)

    def hull(self, other: "Interval") -> "Interval":
        """Return the narrowest interval that covers both."""
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def minimum(self, other: "Interval") -> "Interval":
        return Interval(min(self.low, other.low), min(self.high, other.high))

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(self.low + other.low, self.high + other.high)

    def __sub__(self, other: "Interval") -> "Interval":
        return Interval(self.low - other.high, self.high - other.low)

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        if self.low >= 0:
            return self
        return -self if self.high <= 0 else Interval(fmpq(0), max(-self.low, self.high))

    def __mul__(self, other: "Interval") -> "Interval":
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return Interval(min(corners), max(corners))

    def __truediv__(self, other: "Interval") -> "Interval":
        if other.low <= 0 <= other.high:
            raise UndefinedError("the divisor may be zero")
        return self * Interval(1 / other.high, 1 / other.low)

    def __pow__(self, exponent: "Interval") -> "Interval":
        if abs(exponent).high > _LARGEST_EXPONENT:
            raise UndefinedError("the exponent is too large to evaluate")
        if exponent.width == 0 and exponent.low.q == 1:
            return self._whole_power(int(exponent.low.p))
        if self.low < 0 or (self.low == 0 and exponent.low <= 0):
            raise UndefinedError("a real power needs a positive base")
        # On this domain a power is monotone in each argument, so its extremes lie at corners.
        with ctx.workprec(_BITS):
            corners = [
                Interval.from_ball(arb(base) ** arb(power)) if base else Interval.point(0)
                for base in {self.low, self.high}
                for power in {exponent.low, exponent.high}
            ]
        return Interval(min(c.low for c in corners), max(c.high for c in corners))

    def _whole_power(self, power: int) -> "Interval":
        if power < 0:
            return Interval.point(1) / self._whole_power(-power)
        if power * max(self.low.height_bits(), self.high.height_bits()) > _MOST_BITS:
            raise UndefinedError("the power has too many digits")
        base = self if power % 2 else abs(self)
        return Interval(base.low**power, base.high**power)

    def sqrt(self) -> "Interval":
        if self.width == 0 and self.low >= 0 and (self.low.p * self.low.q).is_square():
            return Interval.point((self.low.p * self.low.q).isqrt() / fmpq(self.low.q))
        return self ** Interval.point(Fraction(1, 2))

    def log(self) -> "Interval":
        return self._at_ends(arb.log)

    def exp(self) -> "Interval":
        if self.low < -_LEAST_EXPONENT:  # Such a value has too many digits, but is known to be small and positive.
            return Interval(fmpq(0), Interval.point(max(self.high, fmpq(-_LEAST_EXPONENT))).exp().high)
        return self._at_ends(arb.exp)

    def tanh(self) -> "Interval":
        return self._at_ends(arb.tanh)

    def cos(self) -> "Interval":
        return self._on_ball(arb.cos)

    def sin(self) -> "Interval":
        return self._on_ball(arb.sin)

    def floor(self) -> "Interval":
        return Interval(fmpq(self.low.floor()), fmpq(self.high.floor()))

    @classmethod
    def pi(cls) -> "Interval":
        with ctx.workprec(_BITS):
            return cls.from_ball(arb.pi())

    def _at_ends(self, rising: Callable[[Ball], Ball]) -> "Interval":
        with ctx.workprec(_BITS):
            return Interval.from_ball(rising(arb(self.low))).hull(Interval.from_ball(rising(arb(self.high))))

    def _on_ball(self, function: Callable[[Ball], Ball]) -> "Interval":
        with ctx.workprec(_BITS):
            return Interval.from_ball(function(arb(self.low).union(arb(self.high))))
