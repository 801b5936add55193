"""Lemmas of a written proof that are left to the provers."""

import subprocess
import sys
from dataclasses import replace

import pytest

from ibverify.claims import Claim, FoundProof, Lemma, Paper, Proof, Quantity, equal, exp, language
from ibverify.errors import InputError
from ibverify.proofs.checker import Checker

n, x = language.Count("n"), language.Variable("x")
A, u = language.Family("A", arity=2), language.Family("u")
BY_ROWS = language.total(n, lambda i: u(i) * language.total(n, lambda j: A(i, j)))
BY_COLUMNS = language.total(n, lambda j: language.total(n, lambda i: A(i, j) * u(i)))
TRANSPOSED = language.total(n, lambda j: language.total(n, lambda i: A(j, i) * u(i)))


def citing(statement, *hypotheses):
    found = FoundProof(Lemma("left to the provers", statement, hypotheses))
    return Proof(Lemma("written", statement, hypotheses)).qed(found())


@pytest.mark.parametrize(("statement", "rule"), [(equal(BY_ROWS, BY_COLUMNS), "swap_sums"), (exp(x) > x, None)])
def test_a_written_proof_cites_a_found_one(statement, rule):
    used = {each.name for each in Checker().check(citing(statement, n >= 1)).rules}
    assert rule in used if rule else used


@pytest.mark.parametrize("statement", [equal(BY_ROWS, TRANSPOSED), x**2 >= x])
def test_a_false_lemma_is_named(statement):
    with pytest.raises(language.ProofError, match="left to the provers, step 1: it does not follow"):
        Checker().check(citing(statement, n >= 1))


def test_what_the_provers_suggest_is_checked():
    found = FoundProof(Lemma("true", equal(BY_ROWS, BY_COLUMNS), (n >= 1,)))
    with pytest.raises(language.ProofError, match="does not follow"):
        Checker().check(replace(found, target=Lemma("false", equal(BY_ROWS, TRANSPOSED), (n >= 1,))))


def test_a_claim_is_refused():
    with pytest.raises(InputError, match="takes a Lemma"):
        FoundProof(Claim(id="a", title="", source=Paper("", "").at(""), states=Quantity("a", "") >= 0))


def test_importing_the_papers_proofs_loads_no_prover():
    code = "import sys, ibverify.theory.cnn.proofs, ibverify.theory.spheres.proofs; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, text=True).stdout
    assert "ibverify.proofs.delegation" in loaded
    assert "ibverify.proofs.provers" not in loaded
