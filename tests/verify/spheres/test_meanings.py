"""The spheres' proofs speak of what is measured, and a proof about something else is told apart."""

import inspect
from itertools import islice

import pytest

import ibverify
from ibverify.language.evaluation import Outcome, judge
from ibverify.proofs.checker import Checker
from ibverify.theory.spheres import proofs
from ibverify.theory.spheres.proofs import (
    PROOFS,
    bias,
    decomposition,
    expected_kernel,
    homogeneity,
    parametrisation,
    projection,
)
from ibverify.verify.engine.laboratory import Laboratory
from ibverify.verify.engine.meanings import compare_meanings
from ibverify.verify.engine.settings import Settings
from ibverify.verify.experiments import experiments_for

LABORATORY = Laboratory(Settings())


def compared(proof):
    claim = proof.target
    generated = [each for each in experiments_for(claim) if each.generate]
    drawn = ([*LABORATORY.cases(each), *islice(LABORATORY.draws(each), 14)] for each in generated)
    measured = [sample.measurement for samples in drawn for sample in samples if sample.measurement]
    return compare_meanings(
        proof, [each for each in measured if judge(claim, each.values).outcome is Outcome.SATISFIED]
    )


def rewritten(monkeypatch, module, name, right, wrong):
    """Replace a piece of the module's source until the test ends, and return its proof of this name."""
    source, namespace = inspect.getsource(module), {}
    assert right in source
    exec(source.replace(right, wrong), namespace)
    for key in vars(module).keys() & namespace.keys():
        monkeypatch.setattr(module, key, namespace[key])
    return namespace[name]


@pytest.mark.parametrize("proof", PROOFS, ids=lambda proof: proof.target.id)
def test_every_meaning_and_the_whole_model_are_compared(proof):
    check = compared(proof)
    assert (check.mismatch, check.uncompared) == ("", ())


def test_theorem_1_is_not_proved_by_a_right_proof_about_another_ntk(monkeypatch):
    change = "theta * gauss(slope, slope, a, c, d) + product", "7 * theta * gauss(slope, slope, a, c, d) - product"
    proof = rewritten(monkeypatch, homogeneity, "THEOREM_1", *change)
    monkeypatch.setattr(proofs, "PROOFS", (proof,))
    Checker().check(proof)
    (result,) = ibverify.check("spheres.thm1", examples=3, jobs=1)
    assert result.verdict == "inconclusive"
    assert "By the proof's meanings ntk" in result.detail


@pytest.mark.parametrize(
    ("module", "name", "change"),
    [
        (homogeneity, "THEOREM_1", ("u(m) * v(m)) / divisor", "u(m) * v(m))")),
        (projection, "COROLLARY", ("K(x, point(i)) * a(i)", "2 * K(x, point(i)) * a(i)")),
        (bias, "LEMMA_4", ("equal(applied(c)(i), 1)", "equal(applied(c)(i), 2)")),
        (expected_kernel, "THEOREM_5", ("second * U(other, m)) + beta**2", "second * U(other, m))")),
        (expected_kernel, "THEOREM_5", ("lambda other: kernel(omega, other)", "lambda other: kernel(other, other)")),
        (parametrisation, "FIRST_LAYER", ("/ sqrt(d) + beta * B(omega)", "/ d + beta * B(omega)")),
        (parametrisation, "INPUT_SCALE", ("printed, root * beta", "printed, beta")),
        (decomposition, "LEMMA_7", ("along(k, column) / mu(k)),", "along(k, column) * mu(k)),")),
    ],
    ids=["first layer", "predictor", "Lemma 4", "no bias", "one direction", "unit", "printed bias", "eigenfunction"],
)
def test_a_proof_about_something_else_is_a_mismatch(module, name, change, monkeypatch):
    assert compared(rewritten(monkeypatch, module, name, *change)).mismatch
