"""Closed intervals with rational ends.

Sums, products and quotients are exact, so a tie between exact values is seen as a tie. Roots and
real powers go through flint's ball arithmetic and round outward, and so does a whole power with
very many digits.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral
from typing import Any, TypeAlias

from flint import arb, ctx, fmpq

from ibverify.errors import IbverifyError

Rational: TypeAlias = Any  # flint.fmpq
Ball: TypeAlias = Any  # flint.arb
Real: TypeAlias = "int | float | Fraction | Rational"

_BITS = ContextVar("bits", default=128)
_LEAST_EXPONENT = 2000
_MOST_BITS = 1 << 18
_EXTREME = 100_000  # No fraction is made of a number above 2 to this power, or below its inverse.
_TINY = fmpq(2) ** -_EXTREME


class UndefinedError(IbverifyError, ArithmeticError):
    """The result may not be a real number: a division by a possible zero, a NaN, a negative root."""


def working_bits() -> int:
    """Return the precision to which an operation rounds if its result is no fraction."""
    return _BITS.get()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Raise the working precision to at least this many bits."""
    token = _BITS.set(max(bits, working_bits()))
    try:
        yield
    finally:
        _BITS.reset(token)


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


def _dyadic(point: Ball) -> tuple[Rational, Rational]:
    """Return fractions below and above a binary number. They equal it, unless it is too small to hold."""
    mantissa, exponent = point.man_exp()
    magnitude = exponent + mantissa.bit_length()
    if magnitude > _EXTREME:
        raise UndefinedError("the value is too large to hold as a fraction")
    if magnitude < -_EXTREME:
        return (fmpq(0), _TINY) if mantissa > 0 else (-_TINY, fmpq(0))
    exact = fmpq(mantissa) * fmpq(2) ** int(exponent)
    return exact, exact


def _power(base: Rational, exponent: Rational) -> "Interval":
    """Return base^exponent, exactly if that is a fraction of a usable length. A negative base has a whole exponent."""
    if base < 0:
        size = _power(-base, exponent)
        return -size if exponent.p % 2 else size
    if exponent == 0 or base in (0, 1):
        return Interval.point(base if exponent else 1)
    if exponent.q <= base.height_bits() and abs(exponent) * base.height_bits() <= _MOST_BITS:
        degree = int(exponent.q)
        root = base if degree == 1 else fmpq(base.p.root(degree), base.q.root(degree))
        if root**degree == base:
            return Interval.point(root ** int(exponent.p))
    # The exponent multiplies the relative error of the base, so its digits are added to the precision.
    with ctx.workprec(working_bits() + abs(exponent).floor().bit_length()):
        power = Interval.from_ball(arb(base) ** arb(exponent))
    return Interval(max(power.low, fmpq(0)), power.high)


@dataclass(frozen=True, slots=True)
class Interval:
    """All real numbers from `low` to `high`. An operation covers every result, or raises `UndefinedError`."""

    low: Rational
    high: Rational

    def __post_init__(self) -> None:
        if self.low is not self.high and self.low > self.high:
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
        (low, high), (_, radius) = _dyadic(ball.mid()), _dyadic(ball.rad())
        low, high = low - radius, high + radius
        return cls(max(low, fmpq(0)) if ball > 0 else low, min(high, fmpq(0)) if ball < 0 else high)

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

    def shortened(self, bits: int = 0) -> "Interval":
        """Round outward if the ends have several times so many bits, so that a value which is fed back does not grow.

        By default about a thousand bits are kept.
        """
        bits = bits or working_bits() + 872
        if max(self.low.height_bits(), self.high.height_bits()) <= 3 * bits:
            return self
        with precision(bits):
            return self.under_rising(lambda end: end)

    def hull(self, other: "Interval") -> "Interval":
        """Return the narrowest interval that covers both."""
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def minimum(self, other: "Interval") -> "Interval":
        return Interval(min(self.low, other.low), min(self.high, other.high))

    def __add__(self, other: "Interval") -> "Interval":
        if self.low is self.high and other.low is other.high:
            return Interval.point(self.low + other.low)
        return Interval(self.low + other.low, self.high + other.high)

    def __sub__(self, other: "Interval") -> "Interval":
        return Interval(self.low - other.high, self.high - other.low)

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        if self.low.numerator >= 0:
            return self
        return -self if self.high <= 0 else Interval(fmpq(0), max(-self.low, self.high))

    def __mul__(self, other: "Interval") -> "Interval":
        if self.low is self.high and other.low is other.high:  # Comparing fractions costs more than multiplying them.
            return Interval.point(self.low * other.low)
        if self.low.numerator >= 0 and other.low.numerator >= 0:
            return Interval(self.low * other.low, self.high * other.high)
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return Interval(min(corners), max(corners))

    def __truediv__(self, other: "Interval") -> "Interval":
        if other.low <= 0 <= other.high:
            raise UndefinedError("the divisor may be zero")
        return self * Interval(1 / other.high, 1 / other.low)

    def __pow__(self, exponent: "Interval") -> "Interval":
        base = self
        if exponent.width == 0 and exponent.low.q == 1:
            if exponent.low < 0:
                return (Interval.point(1) / self) ** -exponent
            base = self if exponent.low.p % 2 else abs(self)
        elif self.low < 0 or (self.low == 0 and exponent.low <= 0):
            raise UndefinedError("a real power needs a positive base")
        # On this domain a power is monotone in each argument, so its extremes lie at corners.
        corners = [_power(end, power) for end in base._ends() for power in exponent._ends()]
        return Interval(min(c.low for c in corners), max(c.high for c in corners))

    def _ends(self) -> tuple[Rational, ...]:
        return (self.low,) if self.low == self.high else (self.low, self.high)

    def sqrt(self) -> "Interval":
        return self ** Interval.point(Fraction(1, 2))

    def log(self) -> "Interval":
        return self.under_rising(arb.log)

    def exp(self) -> "Interval":
        if self.low < -_LEAST_EXPONENT:  # Such a value has too many digits, but is known to be small and positive.
            return Interval(fmpq(0), Interval.point(max(self.high, fmpq(-_LEAST_EXPONENT))).exp().high)
        return self.under_rising(arb.exp)

    def cos(self) -> "Interval":
        return self.under(arb.cos)

    def sin(self) -> "Interval":
        return self.under(arb.sin)

    def floor(self) -> "Interval":
        return Interval(fmpq(self.low.floor()), fmpq(self.high.floor()))

    @classmethod
    def pi(cls) -> "Interval":
        with ctx.workprec(working_bits()):
            return cls.from_ball(arb.pi())

    def under_rising(self, function: Callable[[Ball], Ball]) -> "Interval":
        """Return the image under a rising function of balls, which the images of the ends bound."""
        with ctx.workprec(working_bits()):
            values = [Interval.from_ball(function(arb(end))) for end in self._ends()]
        return values[0].hull(values[-1])

    def under(self, function: Callable[[Ball], Ball]) -> "Interval":
        """Return an interval that covers the image under any function of balls."""
        with ctx.workprec(working_bits()):
            return Interval.from_ball(function(arb(self.low).union(arb(self.high))))
