"""Lemmas get their right verdicts, and their counterexamples stand on their own."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ibverify
from ibverify.language.lemmas.clauses import read_lemmas

ROOT = Path(__file__).parents[3]
SQUARE = "for A, B: psd(n); given A << B; show A^2 << B^2"
QUICK = {
    *("square_is_monotone", "kl_triangle", "heavy_ball_descends", "only_far_out", "only_on_the_boundary"),
    *("golden_thompson_3", "sparse_is_as_robust", "gaussian_maximum_without_the_2", "relu_keeps_psd"),
    *("nesbitt", "cauchy_schwarz_3", "norms_are_equivalent", "direction_is_slow"),
}


def listed_verdicts():
    """Yield each lemma of the test data and the examples with the verdict that its file or its comment gives."""
    for path in (*sorted(ROOT.glob("tests/data/lemmas/*.lemmas")), *sorted(ROOT.glob("examples/*.lemmas"))):
        text = path.read_text("utf-8")
        for lemma in read_lemmas(text):
            named = re.search(rf"(?m)^lemma {lemma.id} +#.*\b(proved|not_reproduced)$", text)
            is_false = path.stem == "false" or lemma.expected == "fails"
            verdict = named[1] if named else "refuted" if is_false else "tested"
            verdict = "proved" if lemma.expected == "proved" else verdict
            for seed in range(5 if path.stem in ("true", "false", "constants") else 1):
                marks = (
                    () if seed == 0 and lemma.id in (*QUICK, "online_gradient_descent", "chung") else pytest.mark.soak
                )
                yield pytest.param(lemma, seed, verdict, marks=marks, id=f"{lemma.id}-{seed}")


@pytest.mark.parametrize(("lemma", "seed", "verdict"), [*listed_verdicts()])
def test_listed_verdicts(lemma, seed, verdict, tmp_path, capsys):
    found = ibverify.lemma(lemma, seed=seed)
    assert found.verdict == verdict, found
    if counterexample := found.result.counterexample:
        assert (counterexample.rigour == "observed") == bool(re.search(r"argmin\(|E\(", lemma.text))
        found.save(tmp_path)
        assert ibverify.replay(tmp_path / "counterexamples" / f"{lemma.id}.json").verdict == "refuted"
        exec(counterexample.code, {})
        assert capsys.readouterr().out.endswith("holds: False\n")


@pytest.mark.parametrize(
    ("text", "verdict", "says"),
    [
        ("for x: real; show log(x) <= x - 1", "inconclusive", "log(x) has no real value"),
        ("for x: real; given x > 1, x < 0; show x == 5", "inconclusive", "contradict"),
        ("for x, y: real; given exp(x) + exp(y) == 3; show x <= 1", "refuted", ""),
        pytest.param("for x: real; show x / x == 1", "inconclusive", "undefined", marks=pytest.mark.soak),
        ("for x, y: real; given x^2 + y^2 == 1; show x + y <= 1.4", "refuted", ""),
        ("for x, y: real; given x^2 + y^2 == 1; show x + y <= 1.42", "proved", ""),
        ("for x: vector(n); given n >= 10; show prod(cos(x)) >= -0.9", "refuted", ""),
        ("for x: real; show exp(x) >= 1 + x + 1e-12", "refuted", ""),
        ("for x: vector(n); show fft(conv(x, x)) == fft(x) * fft(x)", "refuted", ""),
        pytest.param("for almost all x: real; show x^2 > 0", "tested", "", marks=pytest.mark.soak),
        ("for almost all x: real; show x > -1", "refuted", ""),
        ("for x: real; constant C; show x^2 <= C * abs(x)", "not_reproduced", "ever more extreme"),
        ("for n: count; show E(max(g) for g in normal(n)) <= O(sqrt(log(n + 1)))", "tested", ""),
        ("for x: vector(2); constant c; show norm(x, inf) >= c * norm(x)", "tested", ""),
    ],
)
def test_edge_cases(text, verdict, says):
    result = ibverify.lemma(text, examples=10).result
    assert (result.verdict, says in result.detail) == (verdict, True), result


def test_the_command_prints_small_integers_and_a_program_that_needs_only_numpy(cli, tmp_path):
    status, out, _ = cli("lemma", SQUARE, "--out", tmp_path)
    assert status == 1
    assert re.search(r"n = 2, A = \[\[-?\d, -?\d\], \[-?\d, -?\d\]\], B = \[\[-?\d, -?\d\], \[-?\d, -?\d\]\]", out)
    shown = dict(re.findall(r'\$ [^\n]*lemma "(.*?)"\n([^$`]*)', (ROOT / "README.md").read_text("utf-8")))
    assert shown.pop(SQUARE) in out
    assert [output in cli("lemma", text)[1] for text, output in shown.items()] == [True]
    program = tmp_path / "counterexamples" / "lemma.py"
    assert "ibverify" not in program.read_text()
    assert "holds: False" in subprocess.run([sys.executable, program], capture_output=True, text=True).stdout

    stored = json.loads((path := program.with_suffix(".json")).read_text())
    for change, status in (({}, 0), ({"B": stored["instance"]["A"]}, 1), ({"A": [[1, 2], [2, 1]]}, 3), ({"n": 3}, 2)):
        path.write_text(json.dumps(stored | {"instance": stored["instance"] | change}))
        assert cli("replay", path)[0] == status


def test_a_program_that_is_not_convex_is_bad_input(cli):
    status, _, err = cli("lemma", "for x: vector(n); show min(-norm(v) for v: vector(n) if norm(v - x) <= 1) <= 0")
    assert (status, "convex" in err) == (2, True)


def test_a_constant_leads_with_its_growth_and_is_drawn(cli, tmp_path):
    text = "for n: count; show sum(k for k in range(n)) <= O(n)"
    status, out, _ = cli("lemma", text, "--out", tmp_path)
    assert (status, "C grows like n^1 (not_reproduced)" in out) == (1, True)
    constant = json.loads((tmp_path / "results.json").read_text())["claims"][0]["constant"]
    assert constant["by_size"]["16"] == 7.5
    assert constant["greatest"] == max(constant["by_size"].values())
    assert constant["exponent"] == pytest.approx(1, abs=0.01)
    assert list(tmp_path.rglob("constant-lemma.png"))


@pytest.fixture
def file(tmp_path):
    text = "lemma square\nfor x: real\nshow x^2 + 1 >= 2 * x\n\nlemma cube\nfor x: real; show x^3 >= 0\nexpect fails\n"
    (tmp_path / "my.lemmas").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    return tmp_path / "my.lemmas"


def test_a_file_is_checked_shown_and_mutated(cli, file):
    status, out, _ = cli("check", file, "--json")
    assert (status, [claim["verdict"] for claim in json.loads(out)["claims"]]) == (0, ["proved", "refuted"])
    assert r"{{x}}^{2} + 1 \ge" in cli("show", file, "--latex")[1]
    mutants = ibverify.mutate(f"{file}::square")
    assert ({it.change for it in mutants.weaker}, mutants.survived) == ({"constant 1 to 2"}, [])
    assert len(mutants.killed) >= 3


def test_pytest_collects_a_file(file):
    file.write_text(file.read_text("utf-8-sig").replace("expect fails", ""))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", file.name]
    assert "1 failed, 1 passed" in subprocess.run(command, cwd=file.parent, capture_output=True, text=True).stdout


def test_the_search_runs_on_a_gpu(gpu):
    text = "for x: vector(3); given x > 0; show norm(softmax(x) - 1/3) >= 1e-9 + abs(eigmin(outer(x, x)))"
    assert (found := ibverify.lemma(text, device="cuda")).verdict == "refuted", found.result.detail
    assert ibverify.lemma("for x: vector(2); show norm(x, 1) <= O(norm(x))", device="cuda").verdict == "tested"
