import json
from dataclasses import replace

import pytest

import ibverify
from ibverify.checks import mutate
from ibverify.checks.mutants import is_weaker, mutants_of
from ibverify.language.binders import Variable
from ibverify.language.claim import Claim, Paper
from ibverify.language.formula import Quantity, equal
from ibverify.language.notation import as_text
from ibverify.proofs.checker import Checker
from ibverify.proofs.proof import Proof
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.laboratory import Laboratory
from ibverify.verify.engine.measurement import Measurement, exact
from ibverify.verify.engine.settings import Settings

x, y = Quantity("x", ""), Quantity("y", "")
SQUARES = Claim(id="toy", title="", source=Paper("", "").at(""), given=(x >= 1,), states=x <= y**2, setting=(y >= 1,))


def test_every_kind_of_mutant_is_derived():
    found = {mutant.change: mutant for mutant in mutants_of(SQUARES, lambda *_: True)}
    assert {change: as_text(mutant.claim.states) for change, mutant in found.items()} == {
        "flip a relation": "x >= y^2",
        "tighten by 5%": "x + (1/20) * |x| <= y^2",
        "exponent 2 to 3": "x <= y^3",
        "swap x and y": "y <= x^2",
        "drop x >= 1": "x <= y^2",
    }
    assert found["drop x >= 1"].claim.given == ()
    assert [change for change, mutant in found.items() if is_weaker(mutant)] == ["exponent 2 to 3"]


def fates(monkeypatch, claim, generate, measure):
    experiment = measures(claim, over=generate, examples=20, search=10)(measure)
    monkeypatch.setattr(mutate, "experiments_for", lambda _: [experiment])
    return {result.change: result.fate for result in mutate.statement_mutants(claim, Laboratory(Settings()))}


def test_a_weak_generator_leaves_survivors(monkeypatch):
    def measure(value):
        return Measurement({x: exact(value), y: 2})

    weak, strong = (
        fates(monkeypatch, SQUARES, lambda draw, top=top: draw.real("x", 1, top), measure) for top in (2, 4)
    )
    assert (weak["tighten by 5%"], strong["tighten by 5%"]) == ("survived", "killed")
    assert weak["drop x >= 1"] == "survived"


def test_an_undefined_quantity_and_a_crash_are_no_kill(monkeypatch):
    claim = replace(SQUARES, states=equal(y, x), setting=())
    for outside in (
        lambda value: Measurement({x: exact(value), y: None}),
        lambda value: Measurement({x: exact(value)}),
    ):

        def measure(value, outside=outside):
            return Measurement({x: exact(value), y: exact(value)}) if value >= 1 else outside(value)

        assert fates(monkeypatch, claim, lambda draw: draw.real("x", 0, 2), measure)["drop x >= 1"] == "survived"


def test_mutate_a_claim_and_its_proof(cli):
    status, out, _ = cli("mutate", "spheres.cor2_1", "--json")
    document = json.loads(out)
    assert (status, document["survived"]) == (0, [])
    assert {mutant["target"] for mutant in document["killed"]} == {"statement", "proof", "meanings"}
    changes = {mutant["change"]: mutant["reason"] for mutant in document["killed"]}
    assert "measured as" in changes["add 5% to the definition of f_K"]


def test_an_erratum_is_only_made_to_say_more():
    changes = {mutant.change for mutant in mutants_of(replace(SQUARES, expected="fails"), lambda *_: True)}
    assert changes == {"tighten by 5%", "drop x >= 1"}
    mutations = ibverify.mutate("cnn.eq43")
    assert mutations.killed
    assert not mutations.survived


@pytest.mark.parametrize("kind", ["trend", "existence"])
def test_a_trend_or_a_witness_must_tell_against_its_opposite(monkeypatch, kind):
    claim = replace(SQUARES, kind=kind, states=(x <= y**2) & equal(y, 2))
    experiment = measures(claim, cases=[1])(lambda value: Measurement({x: value, y: 2}, certified=True))
    monkeypatch.setattr(mutate, "experiments_for", lambda _: [experiment])
    found = {result.change: result.fate for result in mutate.statement_mutants(claim, Laboratory(Settings()))}
    assert found == {"flip a relation": "killed", "move a side": "killed"}


def test_a_meaning_that_nothing_pins_down_survives(monkeypatch):
    claim, hidden = replace(SQUARES, states=x >= 0, given=(), setting=()), Variable("t")
    proof = Proof(claim, {x: hidden**2})
    for objects, fate in ((None, "survived"), ({hidden: 2}, "killed")):
        experiment = measures(claim, cases=[4])(lambda value, objects=objects: Measurement({x: value}, objects=objects))
        monkeypatch.setattr(mutate, "experiments_for", lambda _, experiment=experiment: [experiment])
        found = mutate.assumption_mutants(proof, claim, Laboratory(Settings()), Checker())
        assert [result.fate for result in found] == [fate, fate]


def test_a_claim_without_its_data_is_passed_over_unless_it_is_named():
    mutations = ibverify.mutate("cnn.fig1.ph*", "cnn.eq43")
    assert mutations.passed_over == ("cnn.fig1.photos",)
    assert mutations.killed
    assert "cnn.fig1.photos" in mutations.description
    with pytest.raises(ibverify.UnavailableError, match="photos"):
        ibverify.mutate("cnn.fig1.photos", "cnn.eq43")


@pytest.mark.soak
def test_no_mutant_survives():
    mutations = ibverify.mutate()
    assert mutations.survived == []
    assert sum(result.target == "statement" for result in mutations.killed) >= 200
