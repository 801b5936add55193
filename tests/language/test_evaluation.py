import math
import operator
from fractions import Fraction

import mpmath
import pytest
from flint import arb
from hypothesis import given
from hypothesis import strategies as st

from ibverify import InputError
from ibverify.language.claim import Claim, Paper
from ibverify.language.evaluation import judge
from ibverify.language.formula import Condition, Quantity, any_of, equal, implies, indicator, sqrt, total
from ibverify.language.interval import Interval, UndefinedError, rational
from ibverify.verify.engine.measurement import Measurement, around, between, exact

x, y, known = Quantity("x", ""), Quantity("y", ""), Condition("known", "")


def judged(states, left, right=0, given=(), condition=True):
    claim = Claim(id="t", title="", source=Paper("", "").at(""), states=states, given=given)
    return judge(claim, Measurement({x: left, y: right, known: condition}).values)


@pytest.mark.parametrize(
    ("states", "left", "right", "outcome"),
    [
        (x <= y, between(0, 1), between(1, 2), "satisfied"),
        (x <= y, between(2.5, 3), between(1, 2), "violated"),
        (x <= y, between(0, 1.5), between(1, 2), "undecided"),
        (x <= y, between(2, 3), between(1, 2), "undecided"),
        (x <= y, around(1, 1e-12), 1, "satisfied"),
        (x < y, around(1, 1e-12), 1, "undecided"),
        (x < y, 1, 1, "violated"),
        (equal(x, y), around(1, 1e-12), 1, "satisfied"),
        (equal(x, y), around(1, 1e-3), 1, "undecided"),
        (equal(x, y), around(1 + 1e-11, 1e-12), 1, "violated"),
        (equal(x, y), around(0, 1e-12), 0, "undecided"),
        (~equal(x, y), around(1, 1e-12), 1, "undecided"),
        (equal(x, y), around([1, 0], 1e-12), [1, 0], "satisfied"),
        (equal(x, y), around([1e12, 1], [1e12, 1]), [1, 1], "undecided"),
        (x <= y, [1, 5], 3, "violated"),
        (x <= y, exact([math.nan, 5]), 3, "violated"),
        (x <= y, exact([math.nan, 1]), 3, "undecided"),
        (x <= y, exact(math.inf), 3, "undecided"),
        (x <= y, arb(1, 0.5), arb(1.2, 0.5), "undecided"),
        (x**2 >= 0, arb(0, 1), 0, "satisfied"),
        (equal(x / x, 1), 0, 0, "undecided"),
        (equal(1 / x - 1 / x, 0), 0, 0, "undecided"),
        (sqrt(x) < 0, -1, 0, "undecided"),
        (equal(sqrt(x) ** 2, x), 2, 0, "satisfied"),
        (equal(total(x), 6), [1, 2, 3], 0, "satisfied"),
        (equal(indicator(x > y), 0), 1, 1, "satisfied"),
        (equal(indicator(x > y), 0), around(1, 1e-12), 1, "undecided"),
        (implies(equal(x, 1), y > 0), around(1, 1e-12), 0, "undecided"),
        (any_of(equal(x, 0), 1 / x > 0), 0, 0, "satisfied"),
        (x**y > 0, 2, 10**9, "undecided"),
    ],
)
def test_three_valued_outcomes(states, left, right, outcome):
    assert judged(states, left, right).outcome.value == outcome


@pytest.mark.parametrize(
    ("hypothesis", "left", "condition", "outcome"),
    [
        (x > 0, 1, True, "violated"),
        (x > 0, 0, True, "outside the hypotheses"),
        (x >= 1, around(1, 1e-15), True, "undecided"),
        (known, 1, None, "undecided"),
        (known, 1, False, "outside the hypotheses"),
    ],
)
def test_a_violation_needs_hypotheses_that_certainly_hold(hypothesis, left, condition, outcome):
    assert judged(x < 0, left, given=(hypothesis,), condition=condition).outcome.value == outcome


def test_slack_is_taken_at_the_end_furthest_from_a_violation():
    assert judged((x <= y) & equal(y, 4), between(1, 3), 4).slacks == (0.75, None)


def test_unusable_measurements_are_refused():
    with pytest.raises(InputError, match="no error bar"):
        Measurement({x: 0.1})
    with pytest.raises(InputError, match="empty"):
        Measurement({x: []})
    with pytest.raises(InputError, match="different lengths"):
        judged(x <= y, [1, 2], [1, 2, 3])


FRACTIONS = st.fractions(-9, 9, max_denominator=7)
POINTS_IN_INTERVALS = st.lists(FRACTIONS, min_size=3, max_size=3).map(sorted)


@given(POINTS_IN_INTERVALS, POINTS_IN_INTERVALS, st.sampled_from(["add", "sub", "mul", "truediv", "pow"]))
def test_an_interval_operation_covers_every_point(first, second, name):
    operation = getattr(operator, name)
    try:
        result = operation(*(Interval(rational(low), rational(high)) for low, _, high in (first, second)))
    except UndefinedError:
        assert (name == "truediv" and second[0] <= 0 <= second[2]) or (name == "pow" and first[0] <= 0)
        return
    with mpmath.workdps(80):
        value = operation(*(mpmath.mpf(point.numerator) / point.denominator for point in (first[1], second[1])))
        low, high = (mpmath.mpf(int(end.p)) / int(end.q) for end in (result.low, result.high))
        assert low - 1e-60 <= value <= high + 1e-60


def test_rational_arithmetic_is_exact():
    third = Interval.point(Fraction(1, 3))
    assert third + third + third == Interval.point(1)
