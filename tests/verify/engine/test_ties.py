"""`proved` needs a proof that is tied to the measurements. Each claim here passes its own tests."""

import math
from dataclasses import dataclass
from fractions import Fraction

import pytest

import ibverify
from ibverify.claims import (
    Claim,
    Condition,
    Entries,
    Measurement,
    Paper,
    Proof,
    Quantity,
    equal,
    exp,
    indicator,
    language,
    measures,
    rounded,
    rules,
    smaller,
    total,
)

a, eta, before, after, v = (Quantity(name, "") for name in ("a", "eta", "before", "after", "v"))
x, y, d, w = language.Variable("x"), language.Variable("y"), language.Count("d"), language.Family("w")
SQUARES = total(d, lambda i: w(i) ** 2)
EXAMPLE = {a: 1, eta: 1, before: 1, after: 0, x: 1, y: 1, d: 1, w: lambda i: 1}
LOSS, NEXT = a * x**2 / 2, a * (x - eta * a * x) ** 2 / 2
STABLE = eta * a <= 2


@dataclass(frozen=True)
class Step:
    a: float
    eta: float
    x: float


def small_steps(draw):
    """These never raise the loss, as steps above 2/a would."""
    return Step(draw.real("a", 0.5, 3), draw.real("eta", 0, 0.5), draw.real("x", -3, 3))


def checked(meanings, *steps, states=after <= before, given=(), model=(), objects=None, more=None):
    """Check a proof about one gradient step on a·x²/2. `objects` and `more` take the step and its two losses."""
    claim = Claim(id="step", title="", source=Paper("", "").at(""), given=(a > 0, eta >= 0, *given), states=states)

    @measures(claim, over=small_steps, examples=20, search=0)
    def measure(step: Step) -> Measurement:
        curvature, size, start = Fraction(step.a), Fraction(step.eta), Fraction(step.x)
        losses = curvature * start**2 / 2, curvature * (start - size * curvature * start) ** 2 / 2
        values = {a: curvature, eta: size, before: losses[0], after: losses[1]} | (more(step, *losses) if more else {})
        return Measurement(values, certified=True, objects=objects and objects(step, *losses))

    proof = Proof(claim, meanings, model, EXAMPLE)
    return ibverify.check(proof.qed(*(proof.have(*step) for step in steps)))["step"]


def the_start(step, *_):
    return {x: step.x, d: 1, w: [step.x]}


def the_fall(_, first, second):
    return {x: first, y: math.sqrt(first - second), d: 1, w: [math.sqrt(first - second)]}


@pytest.mark.parametrize("objects", [None, the_start])
def test_the_right_proof_is_proved_with_objects_and_without(objects):
    result = checked({before: LOSS, after: NEXT}, ((1 - eta * a) ** 2 <= 1,), given=(STABLE,), objects=objects)
    assert (result.verdict, result.remarks, result.assumes) == ("proved", (), ())


@pytest.mark.parametrize("objects", [None, the_fall], ids=["bare", "with objects"])
@pytest.mark.parametrize(
    "meanings",
    [
        {before: x, after: x - y**2},
        {after: before - y**2},
        {after: before - abs(y)},
        {before: after + y**2},
    ],
    ids=str,
)
def test_meanings_that_are_the_conclusion_tie_nothing(meanings, objects):
    if meanings.get(after) == before - abs(y) and objects:
        objects = lambda _, first, second: {y: first - second}  # noqa: E731
    result = checked(meanings, objects=objects)
    assert result.verdict == "tested"
    assert "could have contradicted the meaning of" in result.remarks[0]
    assert "must give y" in result.remarks[0]


def test_the_theorem_that_was_proved_stands_beside_the_verdict():
    (remark,) = checked({before: x, after: x - y**2}).remarks
    assert "It shows only that a > 0 and eta >= 0 => x - y^2 <= x." in remark


@pytest.mark.parametrize(
    "meanings",
    [{before: x + y**2, after: x - y**2}, {after: before - (eta * y) ** 2}, {after: before - y**2 / (1 + y**2) * 100}],
    ids=str,
)
def test_nor_in_disguise(meanings):
    assert checked(meanings).verdict == "tested"


def test_nor_through_a_measured_helper():
    root = Quantity("root", "")
    result = checked(
        {after: before - root**2}, more=lambda _, first, second: {root: rounded(math.sqrt(first - second))}
    )
    assert (result.verdict, "must give root" in result.remarks[0]) == ("tested", True)


@pytest.mark.parametrize(
    ("meanings", "model"), [({after: before - SQUARES}, ()), ({}, (equal(after + SQUARES, before),))], ids=str
)
def test_nor_through_a_family_that_is_computed_to_fit(meanings, model):
    steps = (SQUARES >= 0, rules.termwise), (equal(after + SQUARES, before), *model)
    result = checked(meanings, *steps[: 1 + len(model)], model=(d >= 1, *model), objects=the_fall)
    assert (result.verdict, "must give w" in result.remarks[0]) == ("tested", True)


@pytest.mark.parametrize(("objects", "verdict"), [(None, "tested"), (the_start, "proved")])
def test_an_equation_that_is_all_that_was_compared_needs_objects(objects, verdict):
    states = equal(after, (1 - eta * a) ** 2 * before)
    assert checked({before: LOSS, after: NEXT}, states=states, objects=objects).verdict == verdict


def test_a_meaning_that_is_copied_from_the_conclusion():
    assert checked({before: LOSS}, states=before >= 0, objects=the_start).verdict == "proved"
    twice = {"states": equal(v, 2 * a), "more": lambda step, *_: {v: 2 * Fraction(step.a)}}
    assert checked({v: 2 * a}, **twice).verdict == "tested"


@pytest.mark.parametrize(
    "meaning",
    [smaller(LOSS, NEXT), LOSS - abs(LOSS - NEXT), indicator(eta * a <= 2) * NEXT],
    ids=["smaller", "abs", "indicator"],
)
@pytest.mark.parametrize("objects", [None, the_start], ids=["bare", "with objects"])
def test_a_case_that_no_instance_reaches(meaning, objects):
    result = checked({before: LOSS, after: meaning}, objects=objects)
    assert (result.verdict, "No instance bears it out where" in result.remarks[0]) == ("tested", True)


def test_cases_that_are_reached_or_that_the_hypotheses_rule_out():
    given = (STABLE,)
    assert checked({before: LOSS, after: indicator(STABLE) * NEXT}, given=given, objects=the_start).verdict == "proved"
    assert checked({before: a * abs(x) ** 2 / 2, after: NEXT}, given=given, objects=the_start).verdict == "proved"


def test_a_meaning_that_was_not_compared_names_the_objects_to_supply():
    meanings = {before: a * SQUARES / 2, after: a * (1 - eta * a) ** 2 * SQUARES / 2}
    steps = (SQUARES >= 0, rules.termwise), ((1 - eta * a) ** 2 <= 1,)
    result = checked(meanings, *steps, given=(STABLE,), model=(d >= 1,))
    assert (result.verdict, "Supply d, w as" in result.remarks[0]) == ("tested", True)
    result = checked(
        meanings, *steps, given=(STABLE,), model=(d >= 1,), objects=lambda step, *_: {d: 2, w: [step.x, 0]}
    )
    assert result.verdict == "proved"


FLOW = exp(-2 * eta * a) <= 1, *(rules.exponential(t, -t) for t in (2 * eta * a, -2 * eta * a)), rules.exponential(0, 0)


@pytest.mark.parametrize(
    ("meanings", "steps"),
    [
        ({before: LOSS, after: (1 - eta * a) * LOSS}, []),
        ({before: a * SQUARES / 2, after: a * (1 - eta * a) * SQUARES / 2}, [(SQUARES >= 0, rules.termwise)]),
        ({before: LOSS, after: LOSS * exp(-2 * eta * a)}, [FLOW]),
    ],
    ids=["no square", "no square for vectors", "gradient flow"],
)
def test_a_wrong_meaning_is_an_alarm_even_without_objects(meanings, steps):
    result = checked(meanings, *steps, model=(d >= 1,))
    assert (result.verdict, result.evidence) == ("inconclusive", "meanings differ")


def test_a_model_that_assumes_the_conclusion_is_refused_even_with_objects():
    result = checked({after: before - y}, model=(y >= 0,), objects=lambda _, first, second: {y: first - second})
    assert (result.verdict, result.evidence, result.remarks) == ("inconclusive", "proof failed", ())


def test_a_model_that_bounds_a_length_is_refused_even_with_objects():
    result = checked(
        {v: Entries(d, w)}, states=v <= abs(v), model=(d <= 3,), objects=the_start, more=lambda *_: {v: [1]}
    )
    assert "d <= 3 does not follow" in result.detail


def test_a_condition_whose_meaning_any_truth_would_fit():
    large = Condition("large", "")
    result = checked({large: y >= 1}, states=a >= 0, given=(large,), more=lambda *_: {large: True})
    assert (result.verdict, "the meaning of large" in result.remarks[0]) == ("tested", True)
