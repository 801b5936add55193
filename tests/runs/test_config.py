import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import ibverify
from ibverify.ledger.index import all_claims
from ibverify.runs.config import read_settings, require_valid_changes


def configured(tmp_path, text):
    (tmp_path / "settings.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    return tmp_path / "settings.toml"


def test_a_file_changes_settings_and_flags_take_precedence(cli, tmp_path):
    text = """seed = 5
        examples = 7
        [claims."cnn.homogeneity"]
        examples = 3
        [claims."spheres.fig3"]
        n = 20
        kernel.beta = 0.2
    """
    claims = "cnn.linearity", "cnn.homogeneity", "spheres.fig3"
    run = json.loads(cli("check", *claims, "--config", configured(tmp_path, text), "--seed", 6, "--json")[1])
    linearity, homogeneity, figure = run["claims"]
    alone = (ibverify.check(name, seed=6, examples=count)[name] for name, count in zip(claims, (7, 3), strict=False))
    assert [run["seed"], linearity["instances"], homogeneity["instances"]] == [6, *(it.instances for it in alone)]
    assert homogeneity["instances"] < linearity["instances"] < 100
    assert figure["verdict"] == "not_reproduced"
    assert figure["remarks"][0] == "Settings changed: n = 20, kernel = { beta = 0.2 }."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sead = 1", "Did you mean seed?"),
        ("seed = 1.5", "whole number"),
        ("seed = ", "not valid TOML"),
        ("profile = []", "quick, paper"),
        ("claims = 3", "a table of its own"),
        ('[claims."cnn.fig22"]\nseeds = 1', "Did you mean cnn.fig2?"),
        ("[claims.cnn.fig2]\nseeds = 1", "in quotes"),
        ('[claims."cnn.fig2"]\nepoch = 1', "Did you mean epochs?"),
        ('[claims."cnn.fig2"]\nsizes = 3', "must be a list"),
        ('[claims."cnn.fig2"]\nsizes = []', "is empty"),
        ('[claims."cnn.fig2"]\nsizes = [3, 1]', "rising order"),
        ('[claims."spheres.fig2"]\nkernel.betta = 1', "Did you mean beta?"),
        ('[claims."spheres.fig2"]\nn = 2026-01-01', "type int"),
        ('[claims."spheres.ntk_limit"]\nbatch = 2', "false-alarm rate"),
        ('[claims."cnn.lemma5"]\nexamples = 0', "at least 1"),
    ],
)
def test_a_slip_in_the_file_is_named(cli, tmp_path, text, message):
    status, _, err = cli("check", "cnn.eq43", "--config", configured(tmp_path, text))
    assert status == 2
    assert message in err


@pytest.mark.parametrize("profile", ["quick", "paper"])
def test_every_printed_setting_is_accepted(cli, tmp_path, profile):
    printed = cli("settings", "--profile", profile)[1]
    assert not any(read_settings(configured(tmp_path, printed)).claims.values())
    settings = read_settings(configured(tmp_path, re.sub(r"(?m)^# (.*?)( or .*)?$", r"\1", printed)))
    require_valid_changes(settings, all_claims())
    assert len(settings.claims["cnn.fig2"]["sizes"]) == {"quick": 6, "paper": 28}[profile]


def test_the_paper_profile_says_how_long_it_will_take(cli):
    assert "roughly 1 minute" in cli("check", "cnn.eq43", "--profile", "paper")[2].splitlines()[0]


def test_photos_are_skipped_until_a_folder_is_named(tmp_path):
    assert ibverify.check("cnn.fig1.photos").exit_code == 3
    rng = np.random.default_rng(0)
    for index in range(12):
        (folder := tmp_path / "photos" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (4, 4, 3), dtype=np.uint8)).save(folder / f"{index}.png")
    text = f'[claims."cnn.fig1.photos"]\ndata = {json.dumps(str(tmp_path / "photos"))}\nside = 12\nsizes = [1, 2, 4]'
    (result,) = ibverify.check("cnn.fig1.photos", config=configured(tmp_path, text), store=tmp_path / "run")
    assert result.verdict == "tested"
    assert "12 images of size 12x12" in result.remarks[-1]
    assert not list(tmp_path.glob("run/units/*")), "the folder may change, so nothing computed from it is kept"


def test_junit_follows_the_exit_status(cli, tmp_path):
    path = tmp_path / "out" / "junit.xml"
    config = configured(tmp_path, '[claims."spheres.fig3"]\nn = 20')
    assert cli("check", "cnn.eq43", "cnn.fig1.ph*", "spheres.fig3", "--config", config, "--junit", path)[0] == 1
    cases = {case.get("name"): [part.tag for part in case][:-1] for case in ElementTree.parse(path).iter("testcase")}
    assert cases == {"cnn.eq43": [], "cnn.fig1.photos": ["skipped"], "spheres.fig3": ["failure"]}
    assert cli("check", "cnn.lemma13", "--timeout", 0.001, "--junit", path)[0] == 3
    assert ElementTree.parse(path).find("testsuite").get("errors") == "1"
    assert cli("check", "cnn.eq43", "--junit", config)[0] == 2
    assert "spheres.fig3" in config.read_text()
