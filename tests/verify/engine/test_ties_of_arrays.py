"""Proofs about arrays whose meanings or model hold only of what the generator draws. Each claim passes its tests."""

from dataclasses import dataclass

import pytest

import ibverify
from ibverify.claims import (
    Claim,
    Entries,
    Measurement,
    Paper,
    Proof,
    Quantity,
    equal,
    language,
    larger,
    measures,
    rules,
    sqrt,
    total,
)
from ibverify.proofs.narrowing import require_whole_claim

v, out = Quantity("v", ""), Quantity("out", "")
x, y, n, w = language.Variable("x"), language.Variable("y"), language.Count("n"), language.Family("w")
POSITIVE, MIXED = [(1,), (2, 3), (4, 1, 2)], [(1,), (2, -3), (4, 1, -2)]
NOT_NEGATIVE = language.every(n, lambda i: w(i) >= 0)
SQUARES = total(n, lambda i: w(i) ** 2)


@dataclass(frozen=True)
class Vector:
    entries: tuple[int, ...]


def as_drawn(entries):
    return {n: len(entries), w: entries, x: entries[0]}


def checked(meaning, code, vectors, *, model=(), given=(), objects=as_drawn):
    """Check a proof of out >= 0, where `code` computes `out` from a vector."""
    claim = Claim(id="sign", title="", source=Paper("", "").at(""), given=given, states=out >= 0)

    @measures(claim, cases=[Vector(entries) for entries in vectors])
    def measure(vector: Vector) -> Measurement:
        return Measurement({v: vector.entries, out: code(vector.entries)}, objects=objects(vector.entries))

    example = {v: 1, x: 1, y: 1, n: 1, w: lambda i: 1}
    is_sum = isinstance(meaning, language.Sum)
    sizes = (n >= 1,) if is_sum or isinstance(meaning, Entries) else ()
    proof = Proof(claim, {out: meaning} | ({v: Entries(n, w)} if sizes else {}), (*sizes, *model), example)
    reasons = (*model, *([NOT_NEGATIVE] if given else []), rules.termwise(meaning >= 0)) if is_sum else ()
    return ibverify.check(proof.qed(*reasons))["sign"]


@pytest.mark.parametrize(
    ("meaning", "wrong", "right"),
    [
        (total(n, lambda i: abs(w(i))), sum, lambda it: sum(map(abs, it))),
        (total(n, lambda i: larger(w(i), 0)), sum, lambda it: sum(max(each, 0) for each in it)),
        (Entries(n, lambda i: abs(w(i))), list, lambda it: list(map(abs, it))),
        (sqrt(x**2), lambda it: it[0], lambda it: abs(it[0])),
    ],
    ids=["abs", "relu", "entries", "root of a square"],
)
def test_a_case_must_be_reached_inside_a_range_too(meaning, wrong, right):
    result = checked(meaning, wrong, POSITIVE)
    assert (result.verdict, "No instance bears it out where" in result.remarks[0]) == ("tested", True)
    assert checked(meaning, right, [*MIXED, (-1, 2)]).verdict == "proved"


def test_a_sum_of_one_term_could_be_anything():
    result = checked(SQUARES, lambda it: it[0] * it[-1], [(1,), (-2,), (3,)])
    assert (result.verdict, "where n > 1" in result.remarks[0]) == ("tested", True)


def test_a_bound_on_a_family_belongs_in_the_claim():
    assert "w(0) >= 0 bounds a quantity" in checked(total(n, w), sum, POSITIVE, model=(NOT_NEGATIVE,)).detail
    assert checked(total(n, w), sum, POSITIVE, given=(v >= 0,)).verdict == "proved"
    assert checked(total(n, lambda i: abs(w(i))), sum, POSITIVE, given=(v >= 0,)).verdict == "proved"


@pytest.mark.parametrize("equation", [equal(x, y**2), equal((x - 1) ** 2 + (y - 1) ** 2 + y, 1)], ids=str)
def test_an_equation_can_be_a_bound(equation):
    assert "bounds a quantity" in checked(2 * x + 1, lambda it: 3, POSITIVE, model=(equation,)).detail


def test_a_function_that_is_computed_to_fit_ties_nothing():
    vectors = [(4, 9), (16, 9), (25, 36)]
    fitted = checked(SQUARES, sum, vectors, objects=lambda it: {n: 2, w: lambda i: it[i] ** 0.5})
    assert (fitted.verdict, "must give w" in fitted.remarks[0]) == ("tested", True)
    drawn = checked(SQUARES, lambda it: it[0] ** 2 + it[1] ** 2, vectors, objects=lambda it: {n: 2, w: lambda i: it[i]})
    assert drawn.verdict == "proved"


def test_one_instance_among_many_can_differ():
    result = checked(x**2, lambda it: it[0] ** 2 + (it[0] == 42), [(number,) for number in range(1, 100)])
    assert result.evidence == "meanings differ"


def test_one_entry_among_many_can_differ():
    def code(entries):
        return [each**2 + (each == 6) for each in entries]

    assert checked(v**2, code, [tuple(range(1, 10))]).evidence == "meanings differ"


def test_a_claim_may_name_a_definition():
    twice = language.define("twice", [x], 2 * x)
    claim = Claim(id="twice", title="", source=Paper("", "").at(""), given=(v >= 0,), states=twice(v) >= 0)
    with pytest.raises(language.ProofError, match="v <= 1 does not follow"):
        require_whole_claim(Proof(claim, model=(v <= 1,), example={v: 1}))
