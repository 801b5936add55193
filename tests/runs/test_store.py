"""Stored runs: resuming, damage, changed code, and other processes."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

import ibverify
from ibverify.ledger.index import find_claim
from ibverify.output.result import as_json
from ibverify.runs import dispatch, provenance, store, units
from ibverify.runs.examiner import Examiner
from ibverify.runs.record import StoredRun
from ibverify.verify.engine.settings import Settings

CLAIMS = ("cnn.linearity", "cnn.eq43", "cnn.eq46", "spheres.thm6*")
UNITS = 6
FIXTURE = Path(__file__).parents[1] / "data" / "run-v1"


@pytest.fixture(scope="module")
def reference():
    return ibverify.check(*CLAIMS).stored().content


@pytest.fixture
def computed(monkeypatch):
    names, perform = [], Examiner.perform
    monkeypatch.setattr(Examiner, "perform", lambda self, unit: names.append(unit.name) or perform(self, unit))
    return names


def test_a_finished_run_is_read_back_whole(tmp_path, computed, reference):
    for _ in range(2):
        assert ibverify.check(*CLAIMS, store=tmp_path).stored().content == reference
    assert len(computed) == len(set(computed)) == UNITS


def test_every_result_of_the_ledger_survives_storage(ledger_run):
    for result in ledger_run:
        text = as_json(units.encode(result))
        read = units.decode(units.Unit(result.claim), json.loads(text))
        assert as_json(units.encode(read)) == text
        assert as_json(read.to_json()) == as_json(result.to_json())
        assert [figure.as_csv() for figure in read.figures] == [figure.as_csv() for figure in result.figures]


@pytest.mark.parametrize("fault", ["interrupt", "full disk"])
def test_a_run_that_was_stopped_resumes(cli, tmp_path, monkeypatch, computed, reference, fault):
    def failing_sync(_):
        if len(computed) == 3:
            raise KeyboardInterrupt if fault == "interrupt" else OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", failing_sync)
        status, _, err = cli("check", *CLAIMS, "--out", tmp_path)
    assert (status, "resumes" in err) == (130, True) if fault == "interrupt" else (status, "space" in err) == (2, True)
    assert "not finished" in cli("report", tmp_path, "--out", tmp_path)[2]
    assert cli("check", *CLAIMS, "--out", tmp_path)[0] == 0
    assert len(computed) == UNITS + 1
    assert StoredRun.read(tmp_path).content == reference


@pytest.mark.parametrize(
    "damage", [lambda text: text[:100], lambda text: text.replace('"refuted"', '"tested"'), lambda _: "[]"]
)
def test_a_damaged_unit_is_named_and_recomputed(cli, tmp_path, computed, damage):
    cli("check", "cnn.eq43", "--out", tmp_path)
    (path,) = (tmp_path / "units").iterdir()
    path.write_text(damage(path.read_text()))
    status, out, err = cli("check", "cnn.eq43", "--out", tmp_path)
    assert (status, computed) == (0, ["cnn.eq43"] * 2)
    assert f"{path} is damaged" in err
    assert "refuted" in out
    assert "is damaged" not in cli("check", "cnn.eq43", "--out", tmp_path)[2]


def test_no_unit_answers_for_other_inputs(tmp_path, monkeypatch):
    claim, settings = find_claim("cnn.eq43"), Settings(device="cpu")
    ibverify.check(claim.id, store=tmp_path, device="cpu")

    def stored(claim, **changes):
        job = dispatch._job(units.Unit(claim), Examiner(replace(settings, **changes)), is_kept=True)
        return store.Store(tmp_path).load(job.inputs)

    assert stored(claim)
    for change in [{"seed": 1}, {"profile": "paper"}, {"examples": 3}, {"claims": {claim.id: {"search": 0}}}]:
        assert not stored(claim, **change)
    for name, other in (("_reads_data", True), ("describe", {}), ("code_version", "another")):
        with monkeypatch.context() as patch:
            patch.setattr(dispatch, name, lambda *_, other=other: other)
            assert not stored(claim, data=ibverify.load_dataset(([[1.0], [2.0]], [0, 1])))


def test_a_file_of_lemmas_resumes_and_only_an_edited_lemma_starts_again(tmp_path, computed):
    def run(last, **options):
        (tmp_path / "own.lemmas").write_text(
            "lemma rate; for x: vector(2); show norm(x, 1) <= O(norm(x))\n"
            f"lemma edited; let c = {last}; for x: real; show x^2 >= c\n"
        )
        return ibverify.check(tmp_path / "own.lemmas", examples=5, store=tmp_path / "kept", **options)

    def interrupt(done, total, name):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(1, progress=interrupt)
    first, again = run(1), run(1)
    assert (computed, first["edited"].verdict) == (["rate", "edited"], "refuted")
    assert again.stored().content == first.stored().content
    assert again["rate"].constant["greatest"] == pytest.approx(2**0.5, rel=1e-3)
    assert run(-1)["edited"].verdict.holds
    assert computed == ["rate", "edited", "edited", "edited-proof"]


def test_a_version_1_run_can_be_repeated_in_its_folder(tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "run")
    before = {path: path.read_bytes() for path in folder.glob("units/*")}
    assert ibverify.check("cnn.eq43", store=folder).exit_code == 0
    assert {path: path.read_bytes() for path in before} == before


def test_the_code_version_follows_every_source_file(tmp_path, monkeypatch):
    copy = shutil.copytree(provenance._PACKAGE, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    original = provenance.code_version()
    monkeypatch.setattr(provenance, "_PACKAGE", copy)
    assert provenance.code_version.__wrapped__() == original
    with (copy / "numerics" / "cnn" / "network.py").open("a") as source:
        source.write("\n")
    assert provenance.code_version.__wrapped__() != original


def test_a_time_out_is_not_kept(tmp_path):
    assert ibverify.check("cnn.lemma13", store=tmp_path, timeout=0.001).exit_code == 3
    assert not list(tmp_path.glob("units/*"))


@pytest.mark.skipif(os.name != "posix", reason="it sends SIGKILL")
@pytest.mark.soak
def test_two_processes_share_a_folder_though_one_is_killed(tmp_path, reference):
    command = [sys.executable, "-m", "ibverify", "check", *CLAIMS, "--out", tmp_path]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet) as victim:
        while victim.poll() is None and not list(tmp_path.glob("units/*")):
            time.sleep(0.002)
        victim.kill()
    assert victim.returncode == -signal.SIGKILL
    assert not (tmp_path / "results.json").exists()
    with subprocess.Popen(command, **quiet) as first, subprocess.Popen(command, **quiet) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert StoredRun.read(tmp_path).content == reference
    assert len(list(tmp_path.glob("units/*"))) == UNITS


def test_a_version_1_run_opens_whole(tmp_path):
    stored = json.loads((FIXTURE / "results.json").read_text(encoding="utf-8"))
    page = ibverify.report(FIXTURE, out=tmp_path).read_text(encoding="utf-8")
    assert StoredRun.read(tmp_path).content == stored
    assert all(f'id="{claim["id"]}"' in page for claim in stored["claims"])
    assert page.count("data:image/svg+xml") == len(stored["figures"]) == 1
    assert ibverify.replay(FIXTURE / "counterexamples" / "cnn.eq43.json").verdict == "refuted"
    for path in (FIXTURE / "units").iterdir():
        unit = json.loads(path.read_text(encoding="utf-8"))
        outcome = units.decode(units.Unit.named(unit["inputs"]["unit"]), unit["outcome"])
        assert_holds(json.loads(as_json(units.encode(outcome))), unit["outcome"])


def assert_holds(new, old):
    """Every field of the old form is in the new one, whose further fields are empty."""
    assert not any(new[name] for name in new.keys() - old.keys())
    for name, value in old.items():
        if isinstance(value, dict):
            assert_holds(new[name], value)
        else:
            assert new[name] == value
