"""Each kind of hole that the checker closes, beside a right proof of the same shape that it must accept."""

import math
from dataclasses import replace
from fractions import Fraction

import pytest
import sympy

from ibverify.language import building as arrays
from ibverify.language.binders import (
    Count,
    Family,
    Index,
    Infimum,
    Limit,
    ProofError,
    Variable,
    bind,
    define,
    every,
    for_all,
    recursive,
)
from ibverify.language.claim import Claim, Paper
from ibverify.language.formula import Condition, Quantity, equal, exp, implies, least, sqrt, total
from ibverify.proofs import rules
from ibverify.proofs.checker import Checker
from ibverify.proofs.exposition import exposition
from ibverify.proofs.narrowing import further_assumptions
from ibverify.proofs.proof import Entries, Lemma, Proof, at
from ibverify.theory.cnn.proofs import robustness
from ibverify.theory.cnn.vocabulary import global_minimiser

a, b, size = Quantity("a", ""), Quantity("b", ""), Quantity("size", "")
x, y, n, u = Variable("x"), Variable("y"), Count("n"), Family("u")
ratio = define("ratio", [x], x / x)
norm = define("norm", [u], sqrt(total(n, lambda i: u(i) ** 2)))


def lemma(states, *hypotheses):
    return Proof(Lemma("toy", states, hypotheses))


def claim(states, *given):
    return Claim(id="toy", title="", source=Paper("", "").at(""), states=states, given=given)


def rejected(proof, message):
    with pytest.raises(ProofError, match=message):
        Checker().check(proof)


def accepted(proof):
    assert Checker().check(proof).statement is not None


def shown(proof):
    return "\n".join(line.text() for _, lines in exposition(proof) for line in lines)


def test_no_function_takes_itself():
    diagonal = define("D", [u], u(u) + 1)
    proof = Proof(claim(a <= 5))
    proof.qed(proof.have(for_all([u], equal(diagonal(u), u(u) + 1)), diagonal), at({u: diagonal}))
    rejected(proof, r"step 1: u\(u\) has an argument of the wrong kind")


def test_nor_does_it_through_another_function_or_a_lemma():
    outer, inner = Family("F"), Family("G")
    rejected(lemma(equal(outer(inner) + inner(outer), inner(outer) + outer(inner))), "wrong kind")
    general = lemma(outer(u) <= outer(u) + 1)
    rejected(lemma(x <= x).qed(general({u: outer})), "step 1: .*wrong kind")
    accepted(lemma(outer(lambda i: i) <= outer(lambda i: i) + 1).qed(general({u: lambda i: i})))


@pytest.mark.parametrize(
    ("meanings", "message"),
    [
        ({a: sympy.Symbol("x") ** 2}, "the meaning of a: .* cannot stand for a number"),
        ({a: x > 0}, "the meaning of a"),
        ({a: u}, "the meaning of a"),
        ({a: Entries(x, u)}, "whole number of entries"),
        ({a: Entries(n, lambda i: sympy.Symbol("x"))}, "the meaning of a"),
        ({sqrt(a**2): a}, "compound term"),
    ],
)
def test_a_meaning_fits_its_quantity(meanings, message):
    proof = Proof(claim(sqrt(a**2) >= a), meanings)
    rejected(proof, message)
    assert "cannot be read" in shown(proof)


def test_a_condition_means_a_statement():
    good = Condition("good", "")
    rejected(Proof(claim(good), {good: x}), "the meaning of good: .* is not a statement")


def test_a_rule_captures_nothing():
    error = rules.gauss(lambda v: v - rules.point, lambda v: v - rules.point, 1, 1, 1)
    rejected(lemma(error <= 50).qed(rules.gaussians_rescale(error, 1, 1, 2, 1)), "gaussians_rescale needs that")


def test_a_statement_captures_nothing_of_a_meaning():
    rejected(Proof(Lemma("toy", for_all([x], a >= x)), {a: x}), "does not follow")


def test_a_rule_with_the_wrong_arguments():
    rejected(lemma(x <= x).qed(rules.am_gm(x)), "step 1: am_gm does not take these arguments")
    rejected(lemma(x <= x, n >= 1).qed(rules.cauchy_schwarz(n, x, u)), "step 1: .*wrong kind")


def test_an_index_is_never_negative():
    (once,) = recursive(["once"], [], [0], lambda level, previous: [1])
    i = Index("i")
    proof = lemma(x <= 5, equal(i, -1))
    proof.qed(proof.have(equal(once(i + 1), 1) & equal(once(0), 0), once), proof.have(equal(once(i + 1), once(0))))
    rejected(proof, "index outside")


def test_a_division_behind_a_definition():
    rejected(Proof(claim(b <= 1), {b: ratio(a)}).qed(ratio), r"step 1: a term may be undefined.*not \(a = 0\)")
    accepted(Proof(claim(b <= 1, a > 0), {b: ratio(a)}, example={a: 1}).qed(ratio))
    twice = define("twice", [y], 2 * ratio(y - 1))
    rejected(lemma(twice(x) <= twice(x), x > 0), "may be undefined")
    accepted(lemma(twice(x) <= twice(x), x > 1))


def test_a_lemma_may_leave_that_to_the_proof_that_uses_it():
    bounded = lemma(ratio(x) <= 1).qed(ratio)
    rejected(bounded, "may be undefined")
    rejected(Proof(claim(b <= 1), {b: ratio(a)}).qed(bounded({x: a})), "may be undefined")
    accepted(Proof(claim(b <= 1, a > 0), {b: ratio(a)}, example={a: 1}).qed(bounded({x: a})))


def test_a_division_in_a_function_that_is_passed_on():
    inverses = norm(lambda i: 1 / u(i))
    rejected(lemma(inverses <= inverses, n >= 1), "may be undefined")
    accepted(lemma(inverses <= inverses, n >= 1, every(n, lambda i: u(i) > 0)))
    spread = rules.gauss(lambda v: sqrt(v), lambda v: v, 1, 0, 1)
    rejected(lemma(spread <= spread), "may be undefined")


@pytest.mark.parametrize("covariance", [(1, 5, 1), (-1, 0, -1), (1, x, 1), (x, 0, 1)])
def test_a_gaussian_expectation_needs_a_valid_covariance(covariance):
    expectation = rules.gauss(u, u, *covariance)
    (iterated,) = recursive(["iterated"], [], [1], lambda level, before: [before() * expectation])
    for term in (expectation, define("E", [], expectation)(), iterated(n)):
        rejected(lemma(term <= term, n >= 0), "may be undefined")
    valid = rules.gauss(u, u, 1, x, 1)
    accepted(lemma(valid <= valid, x >= -1, x <= 1))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_rounded_float_is_any_number_within_its_rounding_error(sign):
    root = math.sqrt(2)  # The float is above the root, and math.sqrt(3) is below its own.
    rejected(lemma(x * x > 2, equal(x, sign * root)), "does not follow")
    rejected(lemma(x * x < 3, equal(x, sign * math.sqrt(3))), "does not follow")
    accepted(lemma(abs(x * x - 2) < Fraction(1, 10**14), equal(x, sign * root)))
    accepted(lemma(x + 1 > sign * root, x >= sign * root))


def test_a_division_in_a_recursion():
    (newton,) = recursive(["newton"], [y], [1], lambda level, before: [(before(y) + y / before(y)) / 2])
    rejected(lemma(newton(n, x) <= newton(n, x), n >= 0), "may be undefined")
    positive = rules.induction(every(n, lambda k: newton(k, x) > 0))
    accepted(lemma(newton(n, x) > 0, n >= 0, x > 0).qed(newton, positive))


def test_a_recursion_has_a_level_from_0():
    (ones,) = recursive(["ones"], [], [1], lambda level, before: [before()])
    rejected(lemma(ones(n) <= ones(n)), "n >= 0")
    rejected(lemma(ones(x) <= ones(x), x >= 0), "must be a whole number")


def test_a_minimum_an_infimum_and_a_limit_must_exist():
    lowest, limit = bind(Infimum, [y], y >= x, y), bind(Limit, [y], (2 * y + 1) / y)
    for term in (least(n, u), lowest, limit, bind(Infimum, [y], y >= 0, 1 / y)):
        rejected(lemma(term <= term), "may be undefined")
    accepted(lemma(least(n, u) <= least(n, u), n >= 1))
    accepted(lemma(equal(lowest, x)).qed(rules.infimum_between(lowest, x, x)))
    accepted(lemma(equal(limit, 2)).qed(rules.rational_limit(limit, 1, 2, 0, 1)))


def minimiser(relation):
    best, rival = Condition("best", ""), Variable("rival")
    cost = define("R", [x], bind(Infimum, [y], y >= 0, (x - 6) ** 2 + y))
    meaning = for_all([rival], relation(cost(a), cost(rival)))
    return best, meaning, rival, cost


def test_a_hypothesis_about_an_infimum_must_not_contradict_itself():
    best, meaning, rival, _ = minimiser(lambda own, other: own < other)
    rejected(Proof(claim(a <= 5, best), {best: meaning}).qed(meaning, at({rival: a})), "hypotheses: they contradict")
    best, meaning, rival, cost = minimiser(lambda own, other: own <= other)
    accepted(Proof(claim(b >= 0, best), {best: meaning, b: cost(0) - cost(a)}).qed(meaning, at({rival: 0})))


def test_nor_what_a_rule_says_of_the_infimum():
    lowest = bind(Infimum, [y], y >= 0, y)
    proof = Proof(claim(a <= 5, b > 1), {b: lowest})
    cases = [implies(side, a <= 5) for side in (a > 7, a <= 7)]
    proof.qed(*(proof.have(case, lowest > 1, rules.infimum_between(lowest, 0, 0)) for case in cases))
    rejected(proof, "contradict")


def test_theorem_6_for_a_minimiser_that_is_better_than_itself():
    strict = robustness.MINIMISER.args[1]
    (rival,), (feasible, cheaper) = strict.args[0], strict.args[1].args
    meaning = robustness.MINIMISER.args[0] & for_all([rival], implies(feasible, cheaper.args[0] < cheaper.args[1]))
    proof = replace(robustness.THEOREM_6, meanings={**robustness.MEANINGS, global_minimiser: meaning}, steps=[])
    rejected(proof.qed(meaning, at({rival: robustness.beta})), "contradict")


@pytest.mark.parametrize(
    ("meanings", "model", "example"),
    [
        ({}, (a > 0,), {a: 1}),
        ({}, (a > 0, exp(a) >= exp(a)), {a: 1}),
        ({}, (equal(abs(a), a),), {a: 1}),
        ({}, (a > x * x,), {a: 1, x: 0}),
        ({}, (equal(a, x), x >= 0), {a: 1, x: 1}),
        ({}, (for_all([x], x * x + a > 0),), {a: 1}),
        ({}, (define("D", [x], x + 1)(a) > 1,), {a: 1}),
        ({a: x}, (x > 0,), {x: 1}),
        ({a: n}, (n >= 1,), {n: 1}),
        ({a: Entries(n, u)}, (every(n, lambda i: u(i) > 0),), {n: 1, u: lambda i: 1}),
    ],
)
def test_a_model_cannot_narrow_the_claim(meanings, model, example):
    rejected(Proof(claim(a + 1 > 0), meanings, model, example), "model: .*may not narrow")


def test_nor_can_it_narrow_one_quantity_through_another():
    rejected(Proof(claim(b > a / 2), model=(a > 0, equal(b, a + 1)), example={a: 1, b: 2}), "may not narrow")


gap, other, m = Variable("gap"), Variable("other"), Count("m")


@pytest.mark.parametrize(
    ("meanings", "model"),
    [
        ({b: a - gap}, (gap >= 0,)),
        ({b: a - gap}, (gap >= 0, gap <= 7)),
        ({b: a - gap - other}, (gap >= 0, other >= 0)),
        ({b: a - gap}, (gap >= other, other >= 0)),
        ({b: a - gap}, (equal(gap, other), other >= 0)),
        ({b: a - gap}, (for_all([x], gap + x * x >= 0),)),
        ({b: a - gap}, (define("D", [x], x + 1)(gap) >= 1,)),
        ({b: a * gap}, (gap <= 1, a * gap <= a)),
        ({a: x, b: x - gap}, (gap >= 0,)),
        ({}, (equal(b, a - gap), gap >= 0)),
        ({}, (b <= gap, gap <= a)),
        ({b: a - size}, (size >= 0,)),
        ({b: a - u(0)}, (u(0) >= 0, u(0) <= 7)),
        ({b: a - total(n, u)}, (total(n, u) >= 0, total(n, u) <= 7)),
        ({b: Entries(n, lambda i: a - u(i))}, (every(n, lambda i: u(i) >= 0),)),
    ],
)
def test_nor_can_it_assume_the_conclusion_through_other_symbols(meanings, model):
    example = {a: 0, b: 0, size: 0, x: 1, gap: 0, other: 0, n: 1, u: lambda i: 0}
    rejected(Proof(claim(b <= a), meanings, model, example), "model: .*(may not narrow|own statement)")


def test_nor_can_the_meaning_of_a_condition():
    stable = Condition("stable", "")
    rejected(Proof(claim(b <= a, stable), {stable: a - b >= 0}, example={a: 1, b: 1}), "own statement")
    accepted(Proof(claim(b <= a, stable), {stable: a - b >= 1}, example={a: 2, b: 1}))


@pytest.mark.parametrize("meaning", [Entries(n, u), total(n, u), total(2 * n, u)], ids=["array", "sum", "even"])
@pytest.mark.parametrize(
    "model",
    [
        (n <= 3,),
        (n <= 10**6,),
        (n >= 2,),
        (equal(n, 2),),
        (~equal(n, 4),),
        (n <= m, m <= 1000),
        (n * x <= 1000, x >= 1),
        (every(n, lambda i: i <= 2),),
        (total(n, lambda i: 1) <= 3,),
        (equal(total(n, u), n), total(n, u) <= 3),
    ],
    ids=str,
)
def test_a_model_cannot_bound_a_size(meaning, model):
    example = {n: 2, m: 2, x: 1, u: lambda i: 1}
    rejected(Proof(claim(a <= a + 1), {a: meaning}, model, example), "model: .*may not narrow")


def test_a_size_may_be_bounded_by_the_claim_or_by_another_size():
    accepted(Proof(claim(a <= a + 1, size <= 3), {a: Entries(n, u), size: n}, (n >= 1, n <= 3), {n: 1}))
    accepted(Proof(claim(a <= a + 1), {a: total(n, u) + total(m, u)}, (m <= n,), {n: 1, m: 1}))
    (halved,) = recursive(["halved"], [], [1], lambda level, before: [before() / 2])
    accepted(Proof(claim(a <= a + 1), {a: halved(n)}, (n >= 0,), {n: 1}))
    rejected(Proof(claim(a <= a + 1), {a: halved(n)}, (n >= 0, n <= 5), {n: 1}), "n <= 5 does not follow")


def test_a_model_cannot_be_the_conclusion():
    for model in (x * x <= 5, 2 * x * x <= 10):
        rejected(Proof(claim(a <= 5), {a: x * x}, (model,), {x: 1}), "assumes the claim's own statement")


def test_a_model_may_describe_objects_define_a_quantity_and_repeat_a_hypothesis():
    accepted(Proof(claim(a <= b), {a: x * x / 4, b: y * y}, (equal(y, x / 2),), {x: 2, y: 1}))
    accepted(Proof(claim(a <= 2 * a, a > 0), {a: x * x}, (x > 0,), {x: 1}))
    accepted(Proof(claim(b >= 0, a >= 0), {b: y + 1}, (y >= 0, equal(y * y, a)), {a: 4, y: 2}))
    accepted(Proof(claim(b <= a, a >= 1), model=(b >= 0, equal(b * b, a)), example={a: 4, b: 2}))
    accepted(Proof(claim(a + 1 / a >= 2, a >= Fraction(1, 2)), model=(a > 0,), example={a: 1}))
    mean = total(n, lambda i: u(i) ** 2) / n
    accepted(Proof(claim(a * size >= 0), {a: mean, size: n}, (n >= 1,), {n: 1}).qed(rules.termwise(mean.args[0] >= 0)))


def test_show_prints_all_that_is_assumed():
    good, whole = Condition("good", ""), Count("size")
    text = shown(Proof(claim(size * a >= 0, good), {size: whole, good: ratio(a) > 0}, (y > 0,), {a: 1, y: 3}))
    for line in ("size takes whole values only", "a: any one real number", "ratio(x) = x / x", "y > 0", "a = 1; y = 3"):
        assert line in text


@pytest.mark.parametrize("meanings", [{a: abs(a)}, {a: abs(b), b: a}, {a: Entries(n, lambda i: abs(a))}])
def test_a_meaning_cannot_lead_back_to_its_quantity(meanings):
    rejected(Proof(claim(a >= 0, b >= 0), meanings, example={a: 1, b: 1}), "leads back to it")
    accepted(Proof(claim(b >= a), {a: a, b: abs(a)}))


def test_a_model_cannot_leave_out_a_size_of_0_that_the_claim_names():
    ones = total(n, lambda i: 1)
    proof = Proof(claim(b >= 1, size >= 0), {size: n, b: ones}, (n >= 1,), {n: 1}).qed(rules.termwise(equal(ones, n)))
    rejected(proof, "model: n >= 1 does not follow")
    accepted(replace(proof, target=claim(b >= 1, size >= 1)))


@pytest.mark.parametrize(
    ("meanings", "model", "assumed"),
    [
        ({a: n}, (), ["whole values for a"]),
        ({a: Entries(2, u)}, (), ["a length of 2 for a"]),
        ({}, (equal(a, x * x),), ["a = x * x"]),
        ({b: y * y}, (a > total(n, lambda i: u(i)),), ["a > sum(i < n: u(i))"]),
        ({a: Entries(n, u), b: y}, (n >= 1, x > 0, y > -1), []),
    ],
)
def test_what_a_proof_may_assume_of_a_quantity_is_named(meanings, model, assumed):
    assert further_assumptions(Proof(claim(a >= 0, b >= 0), meanings, model)) == assumed


def test_the_arrays_of_a_lemma_are_not_read_as_numbers():
    first, second = (0 * arrays.variable(name, "vector", arrays.variable(f"n_{name}", "count")) + 1 for name in "vw")
    for states in (arrays.norm(first) <= arrays.norm(second), first @ first <= second @ second, first <= first):
        rejected(Proof(claim(states)), "arrays of lemmas")


def test_a_typed_variable_ranges_over_its_whole_type():
    real = arrays.variable("t", "real")
    rejected(Proof(claim(real >= 0), {real: x * x}), "t is any real by its type")
    rejected(Proof(claim(real >= 0), model=(equal(real, x * x),), example={real: 1, x: 1}), "t is any real by its type")
    accepted(Proof(claim(real * real >= 0)))
