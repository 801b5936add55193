"""Ways in which a false or undefined claim could pass, or a true one be refuted."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest

import ibverify
from ibverify.claims import (
    Claim,
    Measurement,
    Paper,
    Quantity,
    SolverError,
    around,
    covering,
    equal,
    exact,
    implies,
    log,
    measures,
    sqrt,
)
from ibverify.language.notation import as_text
from ibverify.language.parsing import parse
from ibverify.runs.runner import run_claims
from ibverify.verify.engine.settings import Settings

x, y = Quantity("x", ""), Quantity("y", "")


@dataclass(frozen=True)
class Pair:
    x: float
    y: float


def exactly(pair):
    return Measurement({x: exact(pair.x), y: exact([pair.y, 1.0])}, certified=True)


def checked(states, draw_x=lambda draw: draw.real("x", -1, 1), given=(), measure=exactly, seed=0):
    claim = Claim(id="toy", title="", source=Paper("A", "B").at("1"), states=states, given=given)
    experiment = measures(claim, over=lambda draw: Pair(draw_x(draw), draw.real("y", 0, 1)), examples=20, search=0)
    return run_claims([claim], Settings(seed=seed, device="cpu"), lambda _: [experiment(measure)])["toy"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("states", "draw_x"),
    [
        (x < 1000, lambda draw: draw.integer("x", 0, 1000)),
        (x > 0, lambda draw: draw.integer("x", 0, 1000)),
        (~equal(x, 0), lambda draw: draw.real("x", 0, 1)),
        (x**2 > 0, lambda draw: draw.real("x", -1, 1)),
        (x > 0.001, lambda draw: draw.magnitude("x", 1e-3, 1e3) * (1 - 1e-12)),
        (x**2 > 0, lambda draw: float(np.abs(draw.array("x", 9)).sum())),
    ],
)
def test_ends_and_zero_come_first(states, draw_x, seed):
    assert checked(states, draw_x, seed=seed).verdict == "refuted"


@pytest.mark.parametrize(
    ("states", "term"),
    [(x / x <= 1, "x / x"), (sqrt(x) >= 0, "sqrt(x)"), (log(y) <= 0, "log(y)"), (x**-2 > 0, "x^(-2)")],
)
def test_a_statement_that_is_undefined_under_its_hypotheses_is_no_pass(states, term):
    result = checked(states)
    assert result.verdict == "inconclusive"
    assert f"{term} has no real value" in result.detail
    assert "on the instance x = " in result.detail


def test_a_guard_keeps_a_statement_defined():
    assert checked(sqrt(x) >= 0, given=(x >= 0,)).verdict == "tested"
    assert checked(implies(y > 0, log(y) <= 0) & ((x <= 0) | (1 / x > 0))).verdict == "tested"


@pytest.mark.parametrize(
    "states",
    [equal(x * (1 / 3) * 3, x), equal(x * (0.1 + 0.2), x * 0.3), equal(x * math.sqrt(2) * math.sqrt(2), 2 * x)],
)
def test_a_float_that_python_has_rounded_refutes_nothing(states):
    assert checked(states).verdict == "tested"


def test_a_short_float_is_its_decimal():
    assert checked(equal(x * 0.3333 * 3, x)).counterexample.rigour == "exact"


def test_numpy_numbers_and_latex_fractions_are_read():
    assert as_text(np.int64(2) * x + np.float32(0.5) <= np.int64(1)) == "2 * x + (1/2) <= 1"
    assert parse(r"\frac{x}{1 + y} \le \left(\tfrac{1}{2}\right)", {"x": x, "y": y}) == (x / (1 + y) <= Fraction(1, 2))


def test_implementations_that_differ_on_a_few_instances_raise_an_alarm():
    def twice(pair):
        return Measurement({x: covering(around(pair.x, 1e-9), around(pair.x + (pair.y > 0.9), 1e-9))})

    result = checked(x <= 5, measure=twice)
    assert (result.verdict, result.evidence) == ("inconclusive", "disagreement")
    assert "Independent measurements" in result.detail


def test_too_many_undecided_instances_are_no_pass():
    def mostly_failing(pair):
        if pair.y > 0.17:
            raise SolverError("No luck.")
        return exactly(pair)

    result = checked(x <= 5, measure=mostly_failing)
    assert (result.verdict, "too many. No luck." in result.detail) == ("inconclusive", True)
    assert result.undecided > 50


@pytest.mark.parametrize(
    ("statement", "given", "verdicts", "says"),
    [
        ("(1-s)^(1/3) >= 0", "L == 1, dim == 1", {"inconclusive"}, "(1 - s)^(1/3) has no real value"),
        *(
            pytest.param(*row, marks=pytest.mark.soak)
            for row in [
                ("(s-1)^(-2) >= 0", (), {"inconclusive"}, "has no real value for s = 1"),
                ("eps >= eps_dense/5", "L == 1", {"refuted"}, ""),
                ("eps >= eps_dense/(2*s^(1/4))", "L == 1, dim == 1", {"refuted"}, ""),
                ("eps >= eps_dense/9", "L == 1, dim == 1", {"refuted"}, ""),
                ("eps > eps_dense/sqrt(s)", "L == 1, dim == 1, s >= 2", {"refuted", "inconclusive"}, ""),
            ]
        ),
    ],
)
def test_a_false_or_undefined_conjecture_is_no_pass(statement, given, verdicts, says):
    result = ibverify.conjecture("cnn", statement, given=given).result
    assert result.verdict in verdicts
    assert says in result.detail
