"""Powers, precision and shortening of intervals, against mpmath."""

import random
from fractions import Fraction

import mpmath
import pytest
from flint import arb

from ibverify.language.interval import Interval, UndefinedError, precision, rational, working_bits

point = Interval.point


def real(value):
    return mpmath.mpf(int(rational(value).p)) / int(rational(value).q)


@pytest.mark.parametrize(
    ("base", "exponent"),
    [
        (Fraction(99, 100), 10**6),
        (Fraction(-99, 100), 10**6 + 1),
        (Fraction(101, 100), -(10**6)),
        (1 + Fraction(1, 10**12), 10**12),
        (1 - Fraction(1, 10**300), 10**300),
        (3, Fraction(4001, 2)),
        (2, -20_000),
    ],
    ids=range(7),
)
def test_a_large_power_is_enclosed_tightly(base, exponent):
    power = point(base) ** point(exponent)
    with mpmath.workdps(1000):
        assert real(power.low) <= real(base) ** real(exponent) <= real(power.high)
    assert power.width <= power.least_magnitude / 10**30


@pytest.mark.parametrize(
    ("base", "exponent", "power"),
    [
        (4, Fraction(1, 2), 2),
        (8, Fraction(2, 3), 4),
        (Fraction(27, 8), Fraction(-1, 3), Fraction(2, 3)),
        (1, Fraction(10**30, 7), 1),
        (-1, 10**30 + 1, -1),
        (0, 10**30, 0),
        (0, 0, 1),
        (-5, 0, 1),
    ],
)
def test_a_rational_power_is_exact(base, exponent, power):
    assert point(base) ** point(exponent) == point(power)


@pytest.mark.parametrize("exponent", [10**6, 10**15, 10**400], ids=range(3))
def test_a_power_too_small_to_hold_keeps_its_sign_and_one_too_large_is_unknown(exponent):
    small = point(2) ** point(-2 * exponent)
    assert 0 == small.low < small.high < rational(2) ** -1000
    assert point(Fraction(-1, 2)) ** point(2 * exponent + 1) == -small
    with pytest.raises(UndefinedError):
        point(3) ** point(exponent)


def test_a_ball_with_a_tiny_middle_or_radius_is_covered():
    tiny = arb(2) ** -(10**6)
    around_one, around_zero = Interval.from_ball(arb(1, tiny)), Interval.from_ball(arb(tiny, 1))
    assert around_one.low < 1 < around_one.high
    assert around_zero.low <= -1
    assert around_zero.high > 1


def test_a_power_of_intervals_covers_the_powers_of_their_points():
    rng = random.Random(0)
    for _ in range(300):
        bases = sorted(Fraction(rng.randint(-30, 60), 30) for _ in range(3))
        exponents = [rng.choice([-1, 1]) * rng.randint(0, 10 ** rng.randint(0, 7))] * 3
        if bases[0] > 0 and rng.random() < 0.7:
            exponents = sorted(exponents[0] + Fraction(rng.randint(-9, 9), 6) for _ in range(3))
        try:
            power = Interval(*map(rational, bases[::2])) ** Interval(*map(rational, exponents[::2]))
        except UndefinedError:
            assert abs(exponents[1]) > 10_000 or (bases[0] <= 0 <= bases[2] and exponents[0] < 0)
            continue
        with mpmath.workdps(120):
            value = real(bases[1]) ** real(exponents[1])
            assert real(power.low) - abs(value) / 10**100 <= value <= real(power.high) + abs(value) / 10**100


def test_precision_is_raised_inside_the_block_only():
    with precision(1000), precision(200):
        assert working_bits() == 1000
        values = [point(2).sqrt(), point(2).log(), point(2).exp(), point(2).sin(), Interval.pi()]
    assert all(0 < value.width < rational(2) ** -990 for value in values)
    assert working_bits() == 128
    assert point(2).sqrt().width > rational(2) ** -140


def test_shortening_rounds_outward_at_the_working_precision():
    long = point(Fraction(2, 3) ** 20_000 + 1)
    short = long.shortened()
    assert short.low <= long.low <= short.high
    assert short.high.height_bits() < 1100
    with precision(4000):
        assert 0 < long.shortened().width < rational(2) ** -4000
    assert point(Fraction(1, 3)).shortened() == point(Fraction(1, 3))
    assert Interval(rational(0), long.high).shortened().low == 0
