"""The checker must reject broken proofs. That it accepts the real ones is part of the ledger's run."""

from dataclasses import replace

import pytest

import ibverify
from ibverify.language.binders import (
    Count,
    Family,
    Infimum,
    ProofError,
    Variable,
    bind,
    define,
    every,
    for_all,
    recursive,
    total,
)
from ibverify.language.claim import Claim, Paper
from ibverify.language.formula import Condition, Quantity, equal, implies, sqrt
from ibverify.ledger import index as ledger
from ibverify.proofs import rules
from ibverify.proofs.checker import Checker
from ibverify.proofs.proof import Earlier, Lemma, Proof, Rule, at, identity
from ibverify.theory.cnn.proofs.network import LINEARITY
from ibverify.theory.spheres.expected_kernel import expected_gamma, rho
from ibverify.theory.spheres.proofs import bias, expected_kernel, projection
from ibverify.verify.lemmas import proving

x, y, n, u = Variable("x"), Variable("y"), Count("n"), Family("u")
SUM = total(n, lambda i: u(i))
NON_NEGATIVE = every(n, lambda i: u(i) >= 0)


def lemma(states, *hypotheses):
    return Proof(Lemma("toy", states, hypotheses))


def claim(states, *given):
    return Claim(id="toy", title="", source=Paper("", "").at(""), states=states, given=given)


def rejected(proof, message):
    with pytest.raises(ProofError, match=message):
        Checker().check(proof)


def test_a_correct_proof_is_accepted_with_its_rules():
    theorem = Checker().check(lemma(SUM >= 0, n >= 1, NON_NEGATIVE).qed(rules.termwise))
    assert theorem.rules == {rules.termwise}


def test_a_skipped_step():
    steps = [*LINEARITY.steps]
    steps[-1] = replace(steps[-1], reasons=steps[-1].reasons[1:])
    rejected(replace(LINEARITY, steps=steps), "induction needs that")


def test_a_reversed_inequality():
    rejected(lemma(SUM <= 0, n >= 1, NON_NEGATIVE).qed(rules.termwise), "termwise needs that")


@pytest.mark.parametrize(
    "states",
    [
        equal(x / x, 1),
        equal(1 / x - 1 / x, 0),
        equal(0 * sqrt(x), 0),
        equal(x**y, x**y),
        total(n, lambda i: 0 / u(i)) * 0 <= 0,
    ],
)
def test_a_term_that_may_be_undefined(states):
    rejected(lemma(states), "may be undefined")


def test_a_division_whose_divisor_is_shown_to_be_non_zero():
    assert Checker().check(lemma(equal(x / x, 1), x > 0))
    rejected(lemma(equal(x, x)).qed(identity(x / x, 1)), "may be undefined")
    rejected(lemma(equal(x, x)).qed(identity((x + y) ** 2, x**2 + y**2)), "no identity")


def test_a_missing_hypothesis():
    rejected(lemma(SUM >= 0, n >= 1).qed(rules.termwise), "termwise needs that")
    rejected(lemma(SUM >= 0, n >= 1).qed(NON_NEGATIVE, rules.termwise), "is not a hypothesis")
    positive = lemma(x >= 0, x > 1)
    rejected(lemma(y >= 0).qed(positive({x: y})), "toy needs that y > 1")


def test_theorem_5_does_not_go_through_without_rho():
    given = tuple(hypothesis for hypothesis in expected_gamma.given if rho not in hypothesis.atoms(Quantity))
    rejected(replace(expected_kernel.THEOREM_5, target=replace(expected_gamma, given=given)), "rho > 0|does not follow")


def test_a_cycle():
    first, second = lemma(x > 0), lemma(x > 0)
    first.qed(second())
    rejected(second.qed(first()), "used in its own proof")
    circular = lemma(x > 0)
    rejected(circular.qed(circular.have(x > 0, Earlier(1))), "does not come before")


def test_the_chain_must_end_in_the_claim():
    proof = lemma(x > 2, x > 1)
    rejected(proof.qed(proof.have(x > 0)), "step 2")
    other = replace(projection.LEMMA_2.target, states=bias.LEMMA_4.target.states)
    rejected(replace(projection.LEMMA_2, target=other), "does not follow")


def test_contradictory_hypotheses_prove_nothing():
    a = Quantity("a", "")
    rejected(Proof(claim(a > 5, a > 1, a < 0), example={a: 2}), "example does not show")
    rejected(
        Proof(claim(a > 5), model=(n >= 1, NON_NEGATIVE, SUM < 0), example={n: 1, u: lambda i: 1}), "example does not"
    )
    assert Checker().check(Proof(claim(a > 0, a > 1), example={a: 2}))


def test_a_rule_of_ones_own_is_not_trusted():
    rejected(lemma(x > 0).qed(Rule("wish", "", lambda goal: ([], goal))), "not a trusted rule")


def test_a_constant_is_not_generalised():
    rejected(lemma(for_all([x], x > 0), x > 0), "does not follow")
    assert Checker().check(lemma(for_all([x], implies(x > y, x > 0)), y > 0))


def test_substitution_captures_nothing():
    some_is_larger = lemma(~for_all([y], y <= x)).qed(at({y: x + 1}))
    assert Checker().check(some_is_larger)
    rejected(lemma(x > x).qed(some_is_larger({x: y})), "does not follow")
    rows = Family("A", arity=2)
    nested = total(n, lambda i: total(n, lambda j: rows(i, i))), total(n, lambda i: total(n, lambda j: rows(i, j)))
    rejected(lemma(equal(*nested)), "does not follow")


def test_indices_stay_whole_and_in_range():
    rejected(lemma(u(x) >= 0, NON_NEGATIVE, x >= 0, x <= n - 1).qed(at(x)), "wrong kind")
    rejected(lemma(u(n) >= 0, NON_NEGATIVE, n >= 1).qed(at(n)), "does not follow")
    rejected(lemma(x >= 0).qed(lemma(n * n >= n * n)({n: x})), "cannot be replaced")
    rejected(lemma(total(x, lambda i: 1) >= 1, x > 0).qed(rules.termwise), "whole number of terms")


def test_what_a_definition_depends_on_cannot_be_replaced():
    plus_y = define("plus_y", [x], x + y)
    true = lemma(equal(plus_y(0), y)).qed(plus_y)
    rejected(lemma(equal(plus_y(0), 7)).qed(true({y: 7})), "depends on y")


def test_induction_needs_its_base():
    (ones,) = recursive(["ones"], [x], [1], lambda level, previous: [previous(x)])

    def proof(value):
        return lemma(equal(ones(n, 0), value), n >= 0).qed(
            ones, rules.induction(every(n, lambda k: equal(ones(k, 0), value)))
        )

    assert Checker().check(proof(1))
    rejected(proof(2), "induction needs that")


def test_an_infimum_of_nothing_has_no_bound():
    nothing = bind(Infimum, [x], x * x < 0, x)
    rejected(lemma(nothing >= 5).qed(rules.infimum_between(nothing, 5, 0)), "infimum_between needs that")


def test_a_sum_of_entries_is_not_one_entry():
    a = Quantity("a", "")
    rejected(Proof(claim(equal(total(a), a))), "count")
    rejected(lemma(x > 0).qed(lemma(Condition("c", ""), Condition("c", ""))()), "toy needs that c")


def test_the_required_claims_are_proved(ledger_run):
    required = """cnn.lemma16 cnn.homogeneity cnn.amgm cnn.fourier_bound cnn.lemma12 cnn.lemma5 cnn.lemma5.2d cnn.lemma4
        cnn.thm6.corrected spheres.thm1 spheres.lemma2 spheres.cor2_1 spheres.thm3.corrected spheres.lemma4
        spheres.thm5.corrected spheres.bias_limit spheres.lemma7 spheres.extra.critical_n spheres.extra.critical_beta"""
    proved = {result.id for result in ledger_run if result.verdict == "proved"}
    assert proved == {proof.target.id for proof in ledger.all_proofs()} >= set(required.split())
    unproved = {result.id for result in ledger_run if result.id.endswith(".corrected")} - proved
    assert unproved == {"cnn.thm3.corrected", "spheres.thm6.corrected", "spheres.eigenvalue_count.corrected"}
    assert "am_gm" in ledger_run["cnn.thm6.corrected"].trusted_rules


def test_a_rejected_proof_makes_its_claim_inconclusive_and_what_uses_it_unproved(monkeypatch):
    broken = replace(projection.LEMMA_2, closing=())
    monkeypatch.setattr(proving, "proof_of", lambda claim: broken if claim is broken.target else ledger.proof_of(claim))
    run = ibverify.check("spheres.lemma2", "spheres.cor2_1", examples=3)
    assert [result.verdict for result in run] == ["inconclusive", "tested"]
