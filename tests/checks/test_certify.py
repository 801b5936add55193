"""Coq accepts right proofs and refuses wrong ones, and `show` and the report say only what it has really compiled.

Compiling the library takes longer than any proof here, so the quick tests share one run.
"""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

import ibverify
from ibverify.claims import Claim, Condition, Measurement, Paper, Proof, Quantity, language, measures, rules, total
from ibverify.ledger.index import all_proofs, file_of, find_claim, proof_of, select_claims
from ibverify.proofs.coq import project
from ibverify.proofs.coq.compiler import STANDARD_AXIOMS
from ibverify.verify.rechecked import rechecked

ROOT = Path(__file__).parents[2]
PERCEPTRON = ROOT / "examples" / "perceptron_claims.py"
needs_coq = pytest.mark.skipif(not shutil.which("coqc"), reason="Coq is not installed")
pytestmark = pytest.mark.xdist_group("coq")

TEXT = '*) Axiom oops : False. (* " \n Admitted. (*'
LEMMAS = """\
lemma nesbitt
for a, b, c: real
given a > 0, b > 0, c > 0
show a / (b + c) + b / (a + c) + c / (a + b) >= 3 / 2

lemma empty
for x: real
given x > 1, x < 0
show x = 5

lemma undefined
for x: real
given 1 / x == 0
show x == 0
"""

n, v, loss = language.Count("n"), language.Family("v"), Quantity("loss", "a sum of squares")
squares = total(n, lambda i: v(i) ** 2)


@dataclass(frozen=True)
class Vector:
    entries: tuple[int, ...]


def claim(name, states, **more):
    return Claim(id=f"mine.{name}", title="", source=Paper("Me", "Notes").at("1"), states=states, **more)


def proof(name, states=loss >= 0, meaning=squares + 1, step=squares >= 0):
    made = Proof(claim(name, states), {loss: meaning}, (n >= 1,), {n: 1})
    return made.qed(made.have(step, rules.termwise))


def oddly_named():
    """A right proof in which each name and text is a piece of Coq, or a word that Coq or the library needs."""
    names = (TEXT, "forall", "sum", "R", "_given1", "ε", "ε", "0", "", "x'", "h0")
    symbols = [language.Variable(name, TEXT) for name in names]
    size, holds = Quantity(TEXT + ".", TEXT), Condition("True", TEXT)
    function = language.define("lra", symbols[:1], symbols[0] ** 2, TEXT)
    (halved,) = language.recursive([TEXT], [], [1], lambda _, previous: [previous() / 2])
    stated = Claim(id="forall", title=TEXT, source=Paper(TEXT, TEXT).at(TEXT), given=(holds,), states=size >= 0)
    meanings = {size: function(sum(symbols)) + halved(0), holds: symbols[1] <= 1}
    objects = dict.fromkeys(symbols, 1)

    @measures(stated, cases=[Vector((1,))])
    def ones(_: Vector) -> Measurement:
        return Measurement({size: len(symbols) ** 2 + 1, holds: True}, certified=True, objects=objects)

    return Proof(stated, meanings, example={symbols[1]: 0}).qed(function, halved)


RIGHT = proof("right")
WRONG = {
    "mine.statement, step 2": proof("statement", states=loss >= 2),
    "mine.meaning, step 2": proof("meaning", meaning=squares - 1),
    "mine.step, step 1": proof("step", step=squares >= n),
    "mine.example, example": replace(proof("example"), example={n: 0}),
}
CIRCULAR = Proof(claim("circular", loss >= 1), model=(loss >= 1,), example={loss: 1})
REFUTED, UNTIED = proof("refuted", loss >= 100, squares + 100), proof("untied")
UNMEASURED = proof("unmeasured")


@measures(RIGHT.target, CIRCULAR.target, REFUTED.target, cases=[Vector((1, 2)), Vector((3,))])
def with_objects(vector: Vector) -> Measurement:
    objects = {n: len(vector.entries), v: vector.entries}
    return Measurement({loss: sum(x * x for x in vector.entries) + 1}, certified=True, objects=objects)


@measures(UNTIED.target, cases=[Vector((1, 2))])
def without_objects(vector: Vector) -> Measurement:
    return Measurement({loss: sum(x * x for x in vector.entries) + 1}, certified=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IBVERIFY_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield tmp_path_factory.mktemp("coq")


@pytest.fixture(scope="module")
def run(folder):
    if not shutil.which("coqc"):
        pytest.skip("Coq is not installed")
    (lemmas := folder.parent / "mine.lemmas").write_text(LEMMAS)
    chosen = "spheres.cor2_1", "cnn.thm3", PERCEPTRON, lemmas, RIGHT, *WRONG.values(), CIRCULAR, oddly_named()
    return ibverify.certify(*chosen, REFUTED, UNTIED, UNMEASURED, out=folder, jobs=1)


def test_right_proofs_are_certified(run, folder):
    certified = [each for each in run if each.certified]
    assert " ".join(each.id for each in certified) == "spheres.cor2_1 perceptron.mistakes nesbitt mine.right forall"
    for each in certified:
        text = (folder / each.file).read_text("utf-8")
        assert f"Theorem {each.theorem} :" in text
        assert f"Theorem {each.theorem}_example :" in text
        assert each.assumptions
        assert {name.rpartition(".")[2] for name in each.assumptions} <= STANDARD_AXIOMS
    assert json.loads((folder / "results.json").read_text("utf-8")) == run.to_json()


def test_claims_without_a_proof_are_listed_only_if_named(run):
    assert (run["cnn.thm3"].certified, run["cnn.thm3"].reason) == (False, "It has no proof.")
    assert run.passed_over == ("perceptron.linear",)
    assert run.exit_code == 3


@pytest.mark.parametrize("place", WRONG)
def test_coq_refuses_a_wrong_proof_at_its_step(run, place):
    certificate = run[WRONG[place].target.id]
    assert (certificate.certified, certificate.stopped_at) == (False, place)
    assert certificate.reason.startswith("Coq refuses line")


def test_a_true_theorem_that_shows_nothing_is_not_certified(run):
    assert "assumes the claim's own statement" in run["mine.circular"].reason
    assert "contradict each other" in run["empty"].reason
    assert "contradict each other" in run["undefined"].reason


@pytest.mark.parametrize(("made", "verdict"), [(REFUTED, "refuted"), (UNTIED, "tested"), (UNMEASURED, "no verdict")])
def test_certified_implies_proved(run, made, verdict):
    assert f"Coq accepts the theorem, but `check` gives {verdict}." in run[made.target.id].reason
    assert not rechecked(made.target)


def test_a_receipt_is_withdrawn_by_a_later_refusal(run, folder):
    kept = rechecked(RIGHT.target)
    replace(run, _receipts={"mine.right": None}).save(folder)
    assert not rechecked(RIGHT.target)
    run.save(folder)
    assert rechecked(RIGHT.target) == kept


@pytest.mark.parametrize(
    ("old", "new"),
    [("\n  loss >= 0.", "\n  loss >= 2."), (") + 1 in", ") - 1 in"), (") >= 0).\n  {", ") >= 1).\n  {")],
    ids=["statement", "meaning", "step"],
)
def test_coq_refuses_a_file_that_is_changed_behind_our_back(run, folder, tmp_path, old, new):
    text = (folder / run["mine.right"].file).read_text("utf-8")
    assert text.count(old) == 1
    (tmp_path / "changed.v").write_text(text.replace(old, new), "utf-8")
    command = ["coqc", *(word for words in project.FOLDERS for word in words), tmp_path / "changed.v"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert "while it is expected to have type" in " ".join(done.stderr.split())


def test_text_stays_in_comments(run, folder):
    assert "Axiom oops" in (folder / run["forall"].file).read_text("utf-8")
    for path in folder.rglob("*.v"):
        code = re.sub(r"\(\*.*?\*\)", "", path.read_text("utf-8"), flags=re.DOTALL)
        assert not re.search(r"\b(Axioms?|Admitted|admit|Parameters?|Conjecture|Variables?|Hypothesis|Unset)\b", code)


def test_a_receipt_is_for_the_current_proof(run, monkeypatch):
    assert rechecked(RIGHT.target).theorem == "mine_right"
    assert not any(rechecked(each.target) for each in (*WRONG.values(), CIRCULAR))
    assert not rechecked(select_claims([replace(RIGHT, target=replace(RIGHT.target, states=loss >= 1))])[0])
    changes = {"meanings": {loss: squares}, "steps": [replace(RIGHT.steps[0], reasons=())], "example": {n: 2}}
    for name, value in changes.items():
        with monkeypatch.context() as patch:
            patch.setattr(RIGHT, name, value)
            assert not rechecked(RIGHT.target)
    assert rechecked(RIGHT.target)
    monkeypatch.setattr(file_of(RIGHT.target), "path", PERCEPTRON)  # As if the measuring function had been edited.
    assert not rechecked(RIGHT.target)


@pytest.mark.parametrize("name", ["theorems/spheres_cor2_1.vo", "theorems/spheres_lemma2.v", "library/Sums.v"])
def test_a_receipt_needs_the_files_that_coq_read_and_wrote(run, folder, name):
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content + b"\n")
    assert not rechecked(find_claim("spheres.cor2_1"))
    (folder / name).write_bytes(content)
    assert rechecked(find_claim("spheres.cor2_1"))


def test_show_says_what_coq_has_rechecked(run, cli):
    assert f"rechecked by Coq {run.coq}" in cli("show", "spheres.cor2_1")[1]
    assert "not rechecked here" in cli("show", "cnn.lemma5")[1]
    assert ibverify.show("spheres.cor2_1").to_json()["claims"][0]["rechecked_by_coq"] == run.coq


def test_the_report_says_what_coq_has_rechecked(run, tmp_path):
    stored = ibverify.check("spheres.cor2_1", "spheres.lemma2", examples=5, jobs=1).stored()
    page = ibverify.report(stored, out=tmp_path / "same").read_text("utf-8")
    assert page.count(f"Coq {run.coq} has rechecked it") == 1
    for each in stored.content["claims"]:
        each["display"]["proof"][-1]["lines"].pop()
    assert f"Coq {run.coq}" not in ibverify.report(stored, out=tmp_path / "other").read_text("utf-8")


def test_without_coq_the_project_is_written_and_nothing_is_certified(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    status, out, errors = cli("certify", "spheres.lemma2", "--out", tmp_path, "--json")
    assert (status, json.loads(out)["claims"][0]["certified"]) == (3, False)
    assert "coq coinor-csdp" in errors
    assert "theorems/spheres_lemma2.v" in (tmp_path / "_CoqProject").read_text().splitlines()

    (tmp_path / "theorems" / "spheres_lemma2.v").write_text("(* mine *)")
    status, _, errors = cli("certify", "spheres.lemma2", "--out", tmp_path)
    assert (status, "has been edited" in errors) == (2, True)
    assert (tmp_path / "theorems" / "spheres_lemma2.v").read_text() == "(* mine *)"


def test_a_proof_that_cannot_be_written_stops_no_other(monkeypatch):
    monkeypatch.setenv("PATH", "")
    early = Proof(claim("early", loss >= 0), {loss: squares}).qed(RIGHT.closing[0])
    result = ibverify.certify(early, Proof(claim("odd", loss >= 0), {loss: "text"}), RIGHT)
    assert [each.stopped_at for each in result] == ["mine.early, step 1", "mine.odd", None]
    assert [each.file for each in result] == [None, None, "theorems/mine_right.v"]


@pytest.mark.parametrize("arguments", [["cnn.nothing"], ["--jobs", "0"], ["--timeout", "-1"]])
def test_bad_input(cli, tmp_path, arguments):
    status, out, errors = cli("certify", *arguments, "--out", tmp_path)
    assert (status, out, errors[:6]) == (2, "", "Error:")


@needs_coq
@pytest.mark.soak
def test_every_proof_is_certified_and_builds_without_ibverify(tmp_path, monkeypatch):
    monkeypatch.setenv("IBVERIFY_CACHE", str(tmp_path / "cache"))
    everything = ibverify.certify("*", "cnn.extra.trap", out=(out := tmp_path / "coq"))
    assert [each for each in everything if not each.certified or each.not_in_example] == []
    with_premises = [each.id for each in everything if "gaussians_rescale" in each.assumptions]
    assert with_premises == ["spheres.input_scale.corrected", "spheres.thm1"]
    assert all(rechecked(each.target) for each in all_proofs())
    assert len(everything.claims) == len(all_proofs()) + 1
    assert f"Coq rechecks all {len(all_proofs())} proofs" in (ROOT / "README.md").read_text("utf-8")

    subprocess.run(["coq_makefile", "-f", "_CoqProject", "-o", "Makefile"], cwd=out, check=True)
    built = subprocess.run(["make", "-j2"], cwd=out, check=True, capture_output=True, text=True).stdout
    assert built.count("COQC ") == len(list(out.rglob("*.v")))
    assert rechecked(find_claim("cnn.thm6.corrected"))


@needs_coq
@pytest.mark.soak
def test_an_example_must_meet_a_hypothesis_about_an_infimum():
    lemma = proof_of(find_claim("cnn.lemma5"))
    bare, wrong = (
        replace(lemma, target=replace(lemma.target, id=name), example_lemma=other)
        for name, other in (("bare", None), ("wrong", proof_of(find_claim("cnn.parseval"))))
    )
    result = ibverify.certify(bare, wrong)
    assert (result["bare"].certified, result["bare"].not_in_example) == (False, ("R >= 0",))
    assert (result["wrong"].certified, result["wrong"].stopped_at) == (False, "wrong, example")
