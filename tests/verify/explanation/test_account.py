"""An explanation follows the run's own verdicts and numbers."""

from dataclasses import replace

import pytest

import ibverify
from ibverify.language.claim import Claim, Paper
from ibverify.language.formula import Quantity, all_of, any_of, equal, implies, sqrt
from ibverify.language.notation import as_text
from ibverify.verify.engine.counterexample import Counterexample, Rigour
from ibverify.verify.engine.results import Verdict
from ibverify.verify.explanation.account import explanation_of, headline
from ibverify.verify.explanation.passage import prose, typeset, words
from ibverify.verify.explanation.violation import violations

x, y = Quantity("x", "a number"), Quantity("y", "another")


@pytest.fixture(scope="module")
def eq43():
    return ibverify.check("cnn.eq43*")


@pytest.mark.parametrize(
    ("statement", "values", "numbers"),
    [
        (x <= y, {"x": [[3, 4]], "y": [[1, 2]]}, ["3 > 2"]),
        (x > y, {"x": [[1, 1]], "y": [[1, 1]]}, ["1 = 1"]),
        (x <= y, {"x": [[1.0000001] * 2], "y": [[1, 1]]}, ["1.0000001 > 1"]),
        (2 * x >= y, {"x": [[5, 5], [1, 1], [0, 0]], "y": [[3, 3]]}, ["2 < 3"]),
        (implies(x > 2, all_of(y > 0, x <= y)), {"x": [[1, 1], [4, 4]], "y": [[0.5, 0.5]]}, ["4 > 0.5"]),
        (any_of(equal(x, 1), equal(y, 1)), {"x": [[2, 2]], "y": [[3, 3]]}, ["2 ≠ 1", "3 ≠ 1"]),
        (x <= y, {"x": [[1, 1]], "y": [[1, 1]]}, []),
        (x <= y, {"x": [[float("inf")] * 2], "y": [None]}, []),
    ],
)
def test_the_violated_comparison_is_given_in_numbers(statement, values, numbers):
    claim = Claim(id="mine", title="Mine", source=Paper("Me", "Notes").at("Lemma 1"), states=statement)
    found = Counterexample("mine", "", Rigour.EXACT, as_text(statement), {}, values)
    assert [violation.numbers for violation in violations(claim, found)] == numbers


def test_nothing_is_said_to_survive_unless_the_correction_holds(eq43):
    printed, correction = eq43
    assert explanation_of(printed, eq43).survives
    for others in ([], [replace(correction, verdict=Verdict.INCONCLUSIVE)]):
        told = explanation_of(printed, others)
        assert (told.headline, told.survives.text) == ("Eq. 43 does not hold as printed", "")


def test_a_story_tells_the_numbers_of_the_run(eq43):
    result = eq43["cnn.eq43"]
    values = result.counterexample.values | {"delta": [[2, 2]], "shrunk_beta": [[1 / 9, 1 / 9]]}
    told = explanation_of(replace(result, counterexample=replace(result.counterexample, values=values)))
    assert "δ = 2" in told.example.text
    assert "0.1111" in told.violation.text
    assert told.numbers == "0.1111 ≠ 0.3333"


def test_an_instance_that_a_story_cannot_describe_is_told_plainly(eq43):
    result = eq43["cnn.eq43"]
    instance = result.counterexample.instance | {"weights": {"output": [1, 2], "kernels": [[3]]}}
    told = explanation_of(replace(result, counterexample=replace(result.counterexample, instance=instance)))
    assert "output = [1, 2]" in told.example.text
    assert told.figure is None


@pytest.mark.parametrize("verdict", Verdict)
def test_every_headline_speaks_of_the_variant(eq43, verdict):
    result = eq43["cnn.eq43"]
    claim = replace(result.claim, id="mine", source=Paper("Me", "Notes").at("Theorem 1", differs="fixed steps"))
    text = headline(replace(result, claim=claim, verdict=verdict), eq43["cnn.eq43.corrected"])
    assert text.startswith("A variant of Theorem 1 (fixed steps) ")
    assert "as printed" not in text
    assert "a variant of Theorem 1 (fixed steps)" in repr(ibverify.show(claim))


def test_no_headline_calls_a_definition_proved():
    assert (
        headline(ibverify.check("cnn.homogeneity")["cnn.homogeneity"]) == "The statement about Definition 9 is proved"
    )


def test_differs_must_be_text():
    with pytest.raises(ibverify.InputError, match="a few words"):
        Paper("Me", "Notes").at("Theorem 1", differs=True)


def test_a_formula_that_no_line_could_hold_stays_plain_text():
    long = sum((x * y for _ in range(30)), x)
    assert [len(typeset(term).parts) for term in (long, sqrt(x), sqrt(long))] == [3, 3, 1]


def test_formulas_are_read_in_our_own_text_only():
    passage = prose("So $β̄^(1/(L + 1)) ≤ 1e-08$.") + words(" It costs $5 or $6.")
    assert passage.text == "So β̄^(1/(L + 1)) ≤ 1e-08. It costs $5 or $6."
    assert passage.parts == ("So ", r"\bar{\beta }^{1/(L + 1)} \le  1\cdot 10^{-8}", ". It costs $5 or $6.")
