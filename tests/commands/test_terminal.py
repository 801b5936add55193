"""What the commands say, and how."""

import logging
import os
import re
import warnings
from dataclasses import replace
from types import SimpleNamespace

import pytest
import typer.core

import ibverify
from ibverify import terminal
from ibverify.output.figure import Figure, Panel, Series


@pytest.fixture(scope="module")
def run():
    return ibverify.check("cnn.eq43", "cnn.linearity", examples=3)


def test_a_glob_is_one_of_claims_on_windows_too(cli, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cnn.eq43.txt").touch()
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    status, out, _ = cli("list", "cnn.eq43*")
    assert (status, "cnn.eq43.corrected" in out) == (0, True)
    assert "needs quotes" in cli("list", "cnn.eq43.txt")[2]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Theorem 3", ["cnn.thm3", "spheres.thm3"]),
        ("thm. 6", ["cnn.thm6", "spheres.thm6"]),
        ("lemma4", ["cnn.lemma4", "spheres.lemma4"]),
        ("Figure 2", ["cnn.fig2", "spheres.fig2"]),
        ("Equation (43)", ["cnn.eq43"]),
    ],
)
def test_a_place_is_looked_up_in_every_paper(cli, typed, meant):
    assert set(meant) <= set(re.findall(r"(\S+) \(", cli("show", typed)[2]))


def test_the_counter_has_one_total_which_includes_the_premises():
    seen = []
    ibverify.check("spheres.cor2_1", examples=2, progress=lambda done, total, name: seen.append((done, total, name)))
    assert [entry[:2] for entry in seen] == [(done, len(seen)) for done in range(len(seen))]
    assert "spheres.lemma2-proof" in [name for *_, name in seen]


def test_other_libraries_warnings_stay_text(capsys, monkeypatch):
    monkeypatch.setattr(logging, "lastResort", logging.lastResort)
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        terminal.show_log()
        warnings.warn("Glyph \x1b[2J", stacklevel=1)
        logging.lastResort.handle(logging.makeLogRecord({"msg": "font \x1b[2J", "levelno": logging.WARNING}))
    assert capsys.readouterr().err == "UserWarning: Glyph \\x1b[2J\nfont \\x1b[2J\n"


def test_matplotlib_never_sees_a_control_character():
    name = "\x1b[31m$"
    panel = Panel(name, name, (Series(name, [0], [1]),), name, x_names=(name,))
    with warnings.catch_warnings(record=True) as caught:
        Figure("figure", name, "", (panel,)).render("png")
    assert caught == []


def test_a_remark_on_a_proof_stands_beside_its_verdict(run, capsys, tmp_path):
    remarked = replace(run, claims=tuple(replace(result, remarks=(f"Not compared: {result.id}",)) for result in run))
    terminal.show_run(remarked, details=False)
    assert re.findall(r"(\S+) +proved\n +note +Not compared", capsys.readouterr().out) == ["cnn.linearity"]
    page = ibverify.report(remarked, out=tmp_path).read_text(encoding="utf-8")
    assert "Not compared: cnn.linearity</em></span></summary>" in page


def test_each_name_in_the_json_is_an_attribute(run, tmp_path):
    run.save(tmp_path)
    replay = ibverify.replay(tmp_path / "counterexamples" / "cnn.eq43.json")
    results = run, ibverify.StoredRun.read(tmp_path), replay, replay.counterexample, ibverify.default_settings("*eq43")
    for result in (*results, ibverify.Mutations((), (), 0), ibverify.Tightness((), 0), ibverify.list_claims()):
        assert [name for name in result.to_json() if not hasattr(result, name)] == []
        assert not hasattr(result, "no_such_name")
    assert (run.examples, run.device, replay.document) == (3, run.settings.device, "replay")


def test_matters_of_wording_are_counted_apart_from_errors(cli, tmp_path):
    out = " ".join(cli("check", "cnn.eq43", "spheres.input_activation*", "--examples", 3, "--out", tmp_path)[1].split())
    assert (out.count("Does not hold"), out.count("A matter of wording, not an error")) == (1, 1)
    assert "1 refuted statement and 1 matter of wording" in out
    assert "Matters of wording, and no errors: 1." in ibverify.report(tmp_path, out=tmp_path).read_text("utf-8")
