import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest

import ibverify
from ibverify.output.figure import Figure, Panel, Series
from ibverify.output.result import as_json
from ibverify.theory.formula import Quantity
from ibverify.theory.notation import as_latex
from ibverify.verify.report.graph import graph_of, reach_of_errata
from ibverify.verify.report.mathml import typeset
from ibverify.verify.report.scatter import scatter
from ibverify.verify.runs.record import schema

FIXTURE = Path(__file__).parents[2] / "data" / "run-v1" / "results.json"
HOSTILE = '"><script>alert(1)</script>$\\input{x}%&'


@pytest.fixture(scope="module")
def folder(ledger_run, tmp_path_factory):
    return ibverify.report(ledger_run, out=tmp_path_factory.mktemp("report")).parent


@pytest.fixture(scope="module")
def stored(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))


def compiles(table):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", table.name]
    done = subprocess.run(command, cwd=table.parent, capture_output=True, text=True, errors="replace", check=False)
    return done.returncode == 0 and "Overfull" not in done.stdout


def test_both_forms_of_a_run_follow_the_schema(ledger_run, stored):
    jsonschema.validate(stored, schema())
    jsonschema.validate(json.loads(as_json(ledger_run.to_json())), schema())
    assert set(stored) == set(schema()["properties"])
    assert set(stored["claims"][0]) == set(schema()["$defs"]["claim"]["properties"])


def test_every_figure_comes_in_three_forms(folder, stored):
    names = {figure["name"] for figure in stored["figures"]}
    assert names >= {"cnn-fig1-kernel", "cnn-fig1-depth", "cnn-fig2", "cnn-predictors", "cnn-perturbations"}
    assert names >= {"spheres-phase", *(f"spheres-fig{number}" for number in range(1, 8))}
    for name in names:
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    rows = list(csv.DictReader((folder / "cnn-fig1-kernel.csv").read_text(encoding="utf-8").splitlines()))
    assert float(rows[0]["y"]) == pytest.approx(0.3641458, abs=1e-7)


def test_plots_show_violations_for_refuted_claims_alone(stored):
    for claim in stored["claims"]:
        fails = [point[2] for sides in claim["display"]["sides"] for point in sides["points"]]
        assert bool(fails) == (claim["verdict"] != "skipped"), claim["id"]
        assert any(fails) == (claim["verdict"] == "refuted"), claim["id"]


def test_a_point_above_the_diagonal_has_the_larger_left_side():
    drawn = scatter({"points": [[1e3, 1, True], [5, 5, False]]})
    (x, y, _), (failing_x, failing_y, _) = drawn.points
    assert (x == y, failing_y > failing_x) == (True, True)
    assert dict(map(reversed, drawn.ticks))["1e3"] == failing_y


def test_every_formula_is_typeset(stored):
    for shown in (claim["display"] for claim in stored["claims"]):
        steps = (line[1] for section in shown["proof"] for line in section["lines"] if line[1])
        for latex in (*shown["given"], *shown["states"], *steps):
            assert typeset(latex).startswith("<math>"), latex
            assert "\\" not in typeset(latex), latex


def test_the_graph_shows_what_an_erratum_touches(stored):
    claims = [claim for claim in stored["claims"] if claim["id"].startswith("cnn.")]
    reach = {refuted["id"]: [claim["id"] for claim in reached] for refuted, reached in reach_of_errata(claims)}
    assert (reach["cnn.thm3"], reach["cnn.thm6"]) == (["cnn.thm6"], [])
    nodes = {node.claim["id"]: node for node in graph_of(claims).nodes}
    assert all(nodes[used].x + nodes[used].width < node.x for node in nodes.values() for used in node.claim["uses"])
    assert not any(a.x == b.x and 0 <= a.y - b.y < a.height for a in nodes.values() for b in nodes.values() if a != b)


def test_the_latex_table_compiles(folder):
    assert compiles(folder / "verdicts.tex")


def test_text_in_a_stored_run_stays_text(tmp_path):
    run = json.loads(FIXTURE.read_text(encoding="utf-8"))
    claim = run["claims"][0]
    claim |= dict.fromkeys(("title", "place", "note", "detail"), HOSTILE + "λ")
    claim["display"] |= {"states": [rf"\text{{{HOSTILE}}}", r"\href{javascript:alert(1)}{x}", "{{^"]}
    claim["display"] |= {"given": [as_latex(Quantity(HOSTILE, "") > 0)], "command": HOSTILE}
    run["figures"][0]["title"] = run["closing"] = HOSTILE
    (tmp_path / "run.json").write_text(json.dumps(run))
    page = ibverify.report(tmp_path / "run.json", out=tmp_path).read_text(encoding="utf-8")
    assert (page.count("<script"), 'href="javascript' in page) == (1, False)
    assert r"\input" not in (tmp_path / "verdicts.tex").read_text(encoding="utf-8")
    figure = Figure("a", "$^$", "", (Panel("$_$", "=1+1", (Series("@SUM(A1)", [1], [-2]),)),))
    assert figure.files()["a.csv"].decode().splitlines()[1].startswith("'=1+1,'@SUM(A1),curve,1,-2")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda run: run.update(format_version=2), "Upgrade"),
        (lambda run: run.pop("summaries"), "short form"),
        (lambda run: run["claims"][0].pop("display"), "damaged at $.claims[0]"),
        (lambda run: run["figures"][0].update(name="../escape"), "damaged at $.figures[0].name"),
        (lambda run: run["figures"][0]["panels"][0]["series"][0].update(x=[]), "cannot be drawn"),
    ],
)
def test_a_damaged_run_is_refused(cli, tmp_path, change, message):
    run = json.loads(FIXTURE.read_text(encoding="utf-8"))
    change(run)
    (tmp_path / "run.json").write_text(json.dumps(run))
    status, _, err = cli("report", tmp_path / "run.json", "--out", tmp_path / "report")
    assert status == 2
    assert message in err


def test_the_page_in_a_browser(folder, stored):
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    address, complaints, requests = (folder / "index.html").as_uri(), [], []
    with sync_api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=offline).new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(f"{address}#cnn.thm6")
        assert page.locator("[id='cnn.thm6'] math").first.is_visible()
        links = "[...document.querySelectorAll('a')].map(a => a.getAttribute('href'))"
        assert page.evaluate(f"{links}.filter(link => !document.getElementById(link.slice(1)))") == []
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")

        page.select_option("select", "refuted")
        assert page.locator(".claim:visible").count() == sum(c["verdict"] == "refuted" for c in stored["claims"])
        page.fill("input", "BOLAND theorem")
        assert page.locator(".claim:visible").count() == 2
        page.click(".graph a[href='#cnn.lemma5']")
        assert page.locator("[id='cnn.lemma5'] .plot").first.is_visible()

        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf())) > 20, "claims are printed in full"
        page.set_viewport_size({"width": 360, "height": 740})
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert complaints == []
    assert [url for url in requests if not url.startswith((address, "data:"))] == []
