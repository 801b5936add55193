"""A proof's meanings against measurements: a wrong one is noticed, and a right one never is."""

import math
from fractions import Fraction
from itertools import islice

import numpy as np
import pytest

import ibverify
from ibverify.claims import Claim, Condition, Entries, Measurement, Paper, Proof, Quantity, exp, rounded, rules, total
from ibverify.language import formula as f
from ibverify.language.binders import (
    Count,
    Family,
    Infimum,
    Lambda,
    Limit,
    Variable,
    bind,
    define,
    every,
    for_all,
    recursive,
)
from ibverify.proofs.checker import Checker
from ibverify.proofs.mutation import redefined
from ibverify.theory.spheres.proofs import homogeneity
from ibverify.verify.engine.laboratory import Laboratory
from ibverify.verify.engine.meanings import MeaningCheck, compare_meanings
from ibverify.verify.engine.measurement import between, exact
from ibverify.verify.engine.settings import Settings
from ibverify.verify.experiments import experiments_for

a, b, w = Quantity("a", ""), Quantity("b", ""), Quantity("w", "")
x, t, n, u = Variable("x"), Variable("t"), Count("n"), Family("u")
AGREES = MeaningCheck()


def compared(meanings, values, objects=None, model=(), states=None):
    symbols = [symbol for symbol in values if isinstance(symbol, Quantity)]
    states = f.all_of(*(symbol <= symbol for symbol in symbols)) if states is None else states
    claim = Claim(id="toy", title="", source=Paper("", "").at(""), states=states)
    return compare_meanings(Proof(claim, meanings, model), [Measurement(values, objects=objects)])


def test_a_meaning_in_measured_quantities():
    assert compared({b: exp(a)}, {a: 1, b: rounded(math.e)}) == AGREES
    assert "b is 2.71828, but it is measured as 3 at a = 1" in compared({b: exp(a)}, {a: 1, b: 3}).mismatch


def test_z3_looks_for_the_numbers_that_are_not_supplied():
    meanings = {a: x**2, b: 2 * x**2}
    assert compared(meanings, {a: 2, b: 4}) == AGREES
    assert "the meaning of a and the meaning of b" in compared(meanings, {a: 2, b: 5}).mismatch
    assert "the model's x > 2" in compared(meanings, {a: 2, b: 4}, model=(x > 2,)).mismatch
    assert compared({a: 2 * n + x}, {a: 3}, model=(x >= 0, x <= Fraction(1, 2))).mismatch


def test_what_cannot_be_compared_is_named():
    found = compared({a: total(n, u), b: exp(x)}, {a: 1, b: -1}, model=(every(n, lambda i: u(i) > 0),))
    assert found == MeaningCheck("", ("a", "b", "the model's for i < n: u(i) > 0"))


def test_an_array_read_as_one_number():
    assert "reads a as one number" in compared({w: Entries(n, u)}, {w: [1, 2], a: [3, 4]}).mismatch
    assert compared({b: a * a}, {a: [1, 2], b: [1, 4]}) == AGREES  # With no array at all, it speaks of each entry.
    assert compared({b: a * a}, {a: [1, 2], b: [1, 5]}).mismatch


def test_a_real_read_as_whole():
    assert "reads a as a whole number" in compared({a: n}, {a: Fraction(1, 2)}).mismatch
    assert "whole number" in compared({a: Entries(n, Family("s", whole=True))}, {a: [1, Fraction(1, 2)]}).mismatch


def test_an_array_has_its_length_and_gives_its_entries():
    assert "length of w is 0" in compared({w: Entries(0, u)}, {w: [1, 2]}).mismatch
    meanings = {w: Entries(n, u), a: total(n, lambda i: u(i) ** 2)}
    assert compared(meanings, {w: [1, 2], a: 5}) == AGREES
    assert compared(meanings, {w: [1, 2], a: 3}).mismatch


@pytest.mark.parametrize("entries", [np.array([0.1, 0.2]), [Fraction(1, 10), 0.2], lambda i: (i + 1) / 10])
def test_objects_in_each_form(entries):
    objects = {n: 2, u: entries}
    assert compared({a: total(n, u)}, {a: Fraction(3, 10)}, lambda: objects) == AGREES
    assert compared({a: total(n, u)}, {a: Fraction(301, 1000)}, objects).mismatch
    assert "model assumes" in compared({}, {a: 1}, objects, (every(n, lambda i: u(i) > 0.15),)).mismatch


def test_objects_that_fall_short_give_no_mismatch():
    for entries in ([1], [1, math.nan], lambda i: 1 / i, "text"):
        assert compared({a: total(n, u)}, {a: 7}, {n: 2, u: entries}) == MeaningCheck("", ("a",))


def test_a_long_recursion_and_a_long_sum_stay_cheap():
    (squared,) = recursive(["squared"], [], [Fraction(1, 3)], lambda level, before: [before() * (1 - before())])
    assert compared({a: squared(n)}, {a: 1}, {n: 40}).mismatch
    nested = total(n, lambda i: total(n, lambda j: i * j))
    assert compared({a: nested}, {a: 1}, {n: 2000}) == MeaningCheck("", ("a",))


def test_for_all_is_sampled():
    homogeneous = (for_all([t], f.implies(t > 0, f.equal(u(2 * t), 2 * u(t)))),)
    assert compared({}, {a: 1}, {u: abs}, homogeneous) == AGREES
    assert compared({}, {a: 1}, {u: math.tanh}, homogeneous).mismatch
    best = Condition("best", "")
    strict = {best: for_all([t], (a - 1) ** 2 < (t - 1) ** 2)}
    assert "best is False" in compared(strict, {a: 1, best: True}, states=f.implies(best, a > 0)).mismatch


def test_an_infimum_is_compared_from_both_sides():
    lowest = {a: bind(Infimum, [t], t >= 1, t * t)}
    assert compared(lowest, {a: 1}) == AGREES
    assert compared(lowest, {a: Fraction(1, 2)}) == MeaningCheck("", ("a",))  # No point attains the measured bound.
    assert "a is at most 1" in compared(lowest, {a: 2}).mismatch


def test_a_better_point_beside_the_supplied_minimiser_is_found():
    def least_norm(floor):
        return {a: bind(Infimum, [u], total(2, u) >= floor, total(2, lambda i: u(i) ** 2))}

    assert compared(least_norm(2), {a: 2}, {u: [1, 1]}) == AGREES
    assert "a is at most" in compared(least_norm(1), {a: 2}, {u: [1, 1]}).mismatch
    assert compared(least_norm(2), {a: 2}).uncompared == ("a",)


def test_a_minimiser_must_meet_a_certified_bound():
    best, rival = Condition("best", ""), Variable("rival")
    cost = define("cost", [x], bind(Infimum, [t], t >= 0, (x - 1) ** 2 + t + 1))
    meanings, states = {best: for_all([rival], cost(a) <= cost(rival))}, f.implies(best, a > 0)

    def at(value, objects):
        return compared(meanings, {a: value, best: True}, objects, states=states)

    assert at(1, {cost(a): between(0.999, 1.001)}) == AGREES
    assert (at(1, None).uncompared, at(1, None).wanted) == (("cost(a)",), ("cost(a)",))
    assert at(1, {cost(a): between(0.5, 0.501)}).uncompared == ("cost(a)",)
    assert at(3, {cost(a): 5}).uncompared == ("best",)


def test_a_wide_error_bar_or_a_zero_compares_nothing():
    for scale in (1, 1e-9):
        assert compared({b: 2 * a}, {a: exact(scale), b: between(0, 100 * scale)}).uncompared == ("b",)
        assert compared({b: 2 * a}, {a: exact(scale), b: rounded(2 * scale)}) == AGREES
    assert compared({a: x**2, b: 2 * x**2}, {a: 1, b: between(1, 3)}).uncompared == ("b",)
    claim = Claim(id="toy", title="", source=Paper("", "").at(""), states=a >= 0)
    measurements = [Measurement({a: 0}, objects={n: 1, u: [0]}), Measurement({a: 5})]
    assert compare_meanings(Proof(claim, {a: total(n, u)}), measurements).uncompared == ("a",)


def test_z3_is_told_the_parts_that_can_be_evaluated():
    meanings = {b: x**2, w: x**2 * exp(a)}
    assert compared(meanings, {a: 1, b: 2, w: rounded(2 * math.e)}) == AGREES
    assert compared(meanings, {a: 1, b: 2, w: 5}).mismatch


@pytest.mark.parametrize("extra", [0, 1])
def test_an_equation_in_the_proof_bounds_an_infimum_from_below_too(extra):
    lowest = bind(Infimum, [t], t >= x, t)
    claim = Claim(id="toy", title="", source=Paper("", "").at(""), states=a >= 0)
    proof = Proof(claim, {a: lowest + extra})
    proof.have(f.equal(2 * lowest, x + x), rules.infimum_between(lowest, x, x))
    found = compare_meanings(proof, [Measurement({a: 2}, objects={x: 2})])
    assert "a cannot be 2" in found.mismatch if extra else found == AGREES


def test_a_limit_is_taken_far_out():
    assert compared({a: bind(Limit, [t], (2 * t + 1) / t)}, {a: 2}) == AGREES
    assert compared({a: bind(Limit, [t], (2 * t + 1) / t)}, {a: Fraction(201, 100)}).mismatch
    assert compared({a: bind(Limit, [t], t)}, {a: 2}) == MeaningCheck("", ("a",))


@pytest.mark.parametrize("correlation", [-1, -0.3, 0, 0.9, 1])
def test_a_gaussian_expectation_is_the_arc_cosine_kernel(correlation):
    angle, meanings = math.acos(correlation), {a: rules.gauss(u, u, 4, x, 9)}
    relu = 6 * (math.sin(angle) + (math.pi - angle) * correlation) / math.tau
    for function, value in ((lambda v: max(v, 0), relu), (lambda v: float(v > 0), (math.pi - angle) / math.tau)):
        objects = {u: function, x: 6 * correlation}
        assert compared(meanings, {a: rounded(value, 1)}, objects) == AGREES
        assert compared(meanings, {a: rounded(value + 0.01)}, objects).mismatch


@pytest.mark.soak
def test_theorem_1_for_another_kernel():
    proof, tangent = homogeneity.THEOREM_1, homogeneity.KERNELS[3]
    symbols, step = tangent.step.args
    other = redefined(proof, tangent, step=Lambda(symbols, 7 * step.args[0] - step.args[1]))
    assert Checker().check(other)
    draws = Laboratory(Settings(device="cpu")).draws(experiments_for(proof.target)[0])
    measurements = [sample.measurement for sample in islice(draws, 20) if sample.instance.alpha > 0]
    assert compare_meanings(proof, measurements) == AGREES
    assert "meanings ntk" in compare_meanings(other, measurements).mismatch


FILE = """\
from dataclasses import dataclass
from fractions import Fraction as F
from ibverify.claims import *
a, b, w = Quantity("a", ""), Quantity("b", ""), Quantity("w", "")
n, W = language.Count("n"), language.Family("W")
claim = Claim(id="mine", title="", source=Paper("", "").at(""), given=(a >= 0,), states={states})
@dataclass(frozen=True)
class Point:
    a: float
@measures(claim, over=lambda draw: Point(draw.real("a", 1, 3)), examples=10, search=0)
def measure(point: Point) -> Measurement:
    return Measurement({values}, certified=True)
proof = {proof}
"""


@pytest.mark.parametrize(
    ("states", "values", "proof", "says"),
    [
        ("b >= a", "{a: F(point.a), b: 2 * F(point.a)}", "Proof(claim, {b: 2 * a}, example={a: 1})", ""),
        ("b >= a", "{a: F(point.a), b: 2 * F(point.a)}", "Proof(claim, {b: 3 * a}, example={a: 1})", "measured as"),
        (
            "a * a >= a",
            "{a: F(point.a)}",
            "Proof(claim, {a: n}, example={n: 1}).qed(rules.induction(language.every(n, lambda k: k * k >= k)))",
            "whole number",
        ),
        (
            "total(w * a) <= total(w) * a + 100",
            "{a: [F(point.a), 1], w: [1, 1]}",
            "Proof(claim, {w: Entries(n, W)}, (n >= 1,), {n: 1, a: 1})"
            ".qed(rules.termwise(equal(total(n, lambda i: W(i) * a), a * total(n, lambda i: W(i)))))",
            "as one number",
        ),
    ],
)
def test_a_mismatch_withholds_proved(tmp_path, states, values, proof, says):
    path = tmp_path / "my_claims.py"
    path.write_text(FILE.format(states=states, values=values, proof=proof), encoding="utf-8")
    result = ibverify.check(path)["mine"]
    assert (result.verdict == "proved") == (not says)
    assert says in result.detail


def test_what_a_proof_assumes_stands_beside_the_verdict(tmp_path, cli):
    proof = "Proof(claim, {w: Entries(2, lambda i: 1)}, example={a: 1}).qed(rules.termwise)"
    path = tmp_path / "my_claims.py"
    path.write_text(FILE.format(states="total(w) <= 2", values="{a: F(point.a), w: [1, 1]}", proof=proof))
    assert ibverify.check(path).to_json()["claims"][0]["assumes"] == ["a length of 2 for w"]
    assert "assumes  a length of 2 for w" in cli("check", path)[1]
