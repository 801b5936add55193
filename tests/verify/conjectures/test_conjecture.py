import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ibverify
from ibverify.runs.examiner import Examiner
from ibverify.runs.units import ProofCheck
from ibverify.verify.cnn.illustration import illustrate
from ibverify.verify.conjectures import vectors
from ibverify.verify.conjectures.derivation import derivation, known_of
from ibverify.verify.conjectures.statement import Statement, listed
from ibverify.verify.conjectures.vocabulary import vocabularies

MANUAL = (Path(__file__).parents[3] / "docs" / "conjectures.md").read_text(encoding="utf-8")
ODD = "eps^2 * (2^L - (2^L - 1) * (1 - cos(pi/n))^L) >= {} * eps_dense^2"
QUANTISED = "a_adv == n_outer/n * [g > t1] + n_inner/n * [g > {} * t2]"
PAPERS_SPHERES = "d == 100, beta == 0.1, r1 == 1, r2 == 1.11"

FALSE = [
    ("cnn", "eps >= eps_dense / sqrt(s)", "dim <= 1"),
    ("cnn", "eps >= eps_dense / s", "dim <= 1, L <= 3"),
    ("cnn", "eps >= eps_dense / sqrt(prod_s)", ()),
    ("cnn", "eps >= 1.01 * eps_dense / prod_s^(dim/2)", "s >= 2"),
    ("cnn", "eps >= 1.02 * eps_dense / prod_s^(dim/2)", "s >= 2, L == 3"),
    ("cnn", "eps >= 1.05 * eps_dense / 3", "s == 3, L == 2, dim == 1"),
    ("cnn", "eps <= 0.999 * eps_dense", "s >= 2, L >= 2"),
    ("cnn", "eps >= eps_dense / 2", "L == 1, dim == 1"),
    ("cnn", "eps >= eps_dense / 20", ()),
    ("cnn", ODD.format(1.02), "dim = 1, s = 2, n % 2 = 1, L = 1"),
    ("cnn", "eps < eps_dense", ()),
    ("cnn", "eps * cost <= 0.95", "s >= 2"),
    ("cnn", "eps <= 1000", ()),
    ("cnn", "eps_kkt >= eps_dense / prod_s^(dim/2)", ()),
    ("cnn", "eps_kkt >= eps_dense / 100", "local_minimum"),
    ("cnn", "eps_kkt >= eps_dense / sqrt(s)", "local_minimum, L = 1, dim = 1"),
    ("spheres", "a_adv == 0 or a_adv == 1/2 or a_adv == 1", ()),
    ("spheres", "a_adv == 0", "g < 1.001 * t1"),
    ("spheres", QUANTISED.format(1.01), ()),
    ("spheres", "g >= 0", "n_inner == n_outer, r1 == 1, r2 == 1.11"),
    ("spheres", "a_adv < 1", f"n == 1000, {PAPERS_SPHERES}"),
]
TRUE = [
    ("cnn", "eps_dense / prod_s^(dim/2) <= eps <= eps_dense", ()),
    ("cnn", "eps >= eps_dense / sqrt(s)", "dim <= 1, L == 1"),
    ("cnn", "eps >= eps_dense / s^(L*dim/2)", "s >= 2, L == 3"),
    ("cnn", ODD.format(1), "dim = 1, s = 2, n % 2 = 1"),
    ("cnn", "prod_s^(-dim/2) <= eps * cost <= 1", ()),
    ("cnn", "eps == eps_dense", "s == 1"),
    ("cnn", "eps >= eps_dense / prod_s", "s >= 5, L >= 2"),
    ("cnn", "eps >= 0.7", "eps_dense >= 1, s == 2, L == 1, dim == 1"),
    ("cnn", "eps_kkt <= eps_dense", ()),
    ("spheres", QUANTISED.format(1), ()),
    ("spheres", "g > r2 / (r2 - r1) => a_adv == 1", ()),
    ("spheres", "gamma == gamma_C / (1 + beta^2 * s_C)", ()),
    ("spheres", "a_adv == 0", "beta == 0"),
    ("spheres", "g > t1", "a_adv > 0"),
]


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("paper", "statement", "given"), FALSE + TRUE)
def test_verdicts_over_seeds(paper, statement, given, seed, tmp_path):
    found = ibverify.conjecture(paper, statement, given=given, seed=seed)
    passed = "tested" if "cos(" in statement else "proved"
    assert found.verdict == ("refuted" if (paper, statement, given) in FALSE else passed), found
    if found.result.counterexample:
        found.save(tmp_path)
        assert ibverify.replay(tmp_path / "counterexamples" / f"{paper}.conjecture.json").exit_code == 0


def test_a_counterexample_of_depth_3_is_found_stored_and_replayed(cli, tmp_path):
    given = "--given", "dim <= 1, s == 2", "--given", "L <= 3, n <= 2"
    status, out, _ = cli("conjecture", "cnn", "eps ≥ eps_dense / s", *given, "--json", "--out", tmp_path)
    (claim,) = json.loads(out)["claims"]
    assert (status, claim["verdict"]) == (1, "refuted")
    instance = claim["counterexample"]["instance"]
    z = np.array(instance["z"])
    assert instance["kernel_sizes"] == [2, 2, 2]
    assert (z == z.round()).all()
    path = tmp_path / "counterexamples" / "cnn.conjecture.json"
    assert cli("replay", path)[0] == 0

    stored = json.loads(path.read_text())
    for text, status in (("eps >= eps_dense / 3", 1), ("__import__('os')", 2)):
        path.write_text(json.dumps(stored | {"conjecture": stored["conjecture"] | {"statement": text}}))
        assert cli("replay", path)[0] == status
    path.write_text(json.dumps(stored | {"conjecture": stored["conjecture"] | {"paper": "..errors"}}))
    assert "must be one of cnn, spheres" in cli("replay", path)[2]


def test_a_true_bound_is_tested_and_nearly_attained():
    found = ibverify.conjecture("cnn", ODD.format(1), given="s = 2, L = 1, dim = 1, n = 3", examples=5)
    assert (found.verdict, found.exit_code) == ("tested", 0)
    assert found.result.instances >= 5
    assert 0 <= found.result.least_slack < 0.005


@pytest.mark.parametrize(("paper", "statement", "given"), TRUE + FALSE[5::5])
def test_z3_derives_the_true_conjectures_that_the_ledger_implies(paper, statement, given):
    typed = Statement(paper, statement, listed(given))
    proof = derivation(typed.claim(), known_of(paper), typed.names())
    assert (proof is not None) == ((paper, statement, given) in TRUE and "cos(" not in statement)


def test_an_undefined_conjecture_is_not_derived():
    typed = Statement("cnn", "1 / (s - 1) == 1 / (s - 1)", ())
    assert derivation(typed.claim(), known_of("cnn"), typed.names()) is None


def test_a_derived_conjecture_names_its_premises_and_needs_them_proved(monkeypatch):
    def check():
        return ibverify.conjecture("spheres", "gamma * (1 + beta^2 * s_C) == gamma_C", given="n == 2", examples=5)

    result = check().result
    assert (result.verdict, result.evidence.partition(";")[0]) == ("proved", "z3 from spheres.lemma4")
    checked = Examiner._proof
    monkeypatch.setattr(
        Examiner, "_proof", lambda self, it: ProofCheck("it fails.") if it.id == "spheres.lemma4" else checked(self, it)
    )
    assert check().verdict == "tested"


@pytest.mark.soak
@pytest.mark.parametrize("paper", ["cnn", "spheres"])
def test_what_the_names_mean_holds_of_the_measurements(paper):
    known = known_of(paper)
    visible = [text for text in known.definitions if not re.search("|".join((*known.hidden, "^$")), text)]
    stated = ", ".join(f"({text})" if " or " in text else text for text in visible).replace(", eps_kkt > 0", "")
    assert ibverify.conjecture(paper, stated, given="n <= 3").verdict == "proved"  # So the search found no violation.


def test_equations_set_parameters_exactly_and_a_seed_repeats():
    def run():
        return ibverify.conjecture("spheres", "g <= t2", given=["r2 / r1 == 1.11", "3 * beta == 10", "n == 2"]).result

    found = run().counterexample
    assert (found.instance["beta"], found.rigour) == ("10/3", "interval")
    assert found.values["t2"] == [[111 / 11, 111 / 11]]
    assert run().counterexample == found


@pytest.mark.parametrize(
    ("statement", "given", "says"),
    [
        ("eps > 0", "s > n", "No sizes within reach"),
        ("eps_dense > 0", "eps_dense == 1, n == 2, s == 2, L == 1, dim == 1", "narrow range"),
        pytest.param("eps < eps_dense", "eps_dense < 0", "did not meet the hypotheses", marks=pytest.mark.soak),
        pytest.param("eps >= eps_dense / 40", "s == 3, L == 8, dim == 1", "probably false", marks=pytest.mark.soak),
    ],
)
def test_too_little_evidence_is_no_pass(statement, given, says):
    found = ibverify.conjecture("cnn", statement, given=given)
    assert (found.verdict, found.exit_code) == ("inconclusive", 3)
    assert says in found.result.detail


@pytest.mark.soak
def test_a_strict_inequality_between_equal_sides_is_no_pass():
    given = "n == 2, d == 2, depth == 2, ntk"
    found = ibverify.conjecture("spheres", "g < beta^2 * gamma + [r1 < 1]", given=f"{given}, beta > 0", examples=5)
    assert found.verdict == "inconclusive"
    assert "can be equal" in found.result.detail


@pytest.mark.soak
def test_a_tie_stays_inconclusive_if_the_premises_are_not_proved(monkeypatch):
    monkeypatch.setattr(Examiner, "_proof", lambda *_: ProofCheck("a step fails."))
    found = ibverify.conjecture("spheres", "g > t1", given="a_adv > 0")
    assert found.verdict == "inconclusive"
    assert "can be equal" in found.result.detail


@pytest.mark.parametrize(("typed", "misread"), [("eps_dense > 0", "eps_dense < 0"), ("eps_dense < 0", "eps_dense > 0")])
def test_a_misread_conjecture_is_an_alarm(typed, misread, monkeypatch):
    parse = vectors.parse
    monkeypatch.setattr(
        vectors, "parse", lambda text, *rest, **more: parse(text.replace(typed, misread), *rest, **more)
    )
    result = ibverify.conjecture("cnn", f"{typed} \\; ∧ n >= 1", given="n == 1, dim == 1, L == 1", examples=2).result
    assert (result.verdict, result.evidence, result.counterexample) == ("inconclusive", "disagreement", None)


def test_the_figure_has_the_bound_whichever_way_it_is_written(tmp_path):
    np.savez(tmp_path / "data.npz", x=[[2, -1, 2, 0, 0], [-4, 2, -4, 0, 0]], y=[1, -1])
    claim = Statement("cnn", "(eps / eps_dense)^2 * s^0.2 >= 1 and cost <= 1 / eps_dense", ()).claim()
    drawn = illustrate(claim, tmp_path / "data.npz", [1, 2, 3], 0, None)
    rows = list(csv.DictReader(drawn.figure.as_csv().splitlines()))
    heights = [[float(row["y"]) for row in rows if row["series"].startswith(start)] for start in ("(eps", "cost")]
    assert heights == [pytest.approx([3, 3 * 2**-0.1, 3 * 3**-0.1]), pytest.approx([1 / 3] * 3)]
    assert [result["outcome"] for result in drawn.results] == ["satisfied", "violated", "satisfied"]
    assert [lead.kernel_sizes for lead in drawn.instances] == [(2,)]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (("cnn", "eps >= epz"), "  eps >= epz\n         ^^^"),
        (("cnn", "eps > 0", "--given", "gamma > 0"), "gamma is no known name"),
        (("rnn", "eps > 0"), "one of cnn, spheres"),
        (("spheres", "g > 0", "--sweep", "s=1..3"), "take no dataset"),
        (("cnn", "eps > 0", "--limit", "5"), "Name one with --data"),
    ],
)
def test_bad_input(cli, arguments, says):
    status, out, err = cli("conjecture", *arguments)
    assert (status, out) == (2, "")
    assert says in err


def test_help_and_the_manual_list_every_name(cli):
    out = cli("conjecture", "--help")[1]
    for vocabulary in vocabularies().values():
        for name in (*vocabulary.numbers, *vocabulary.conditions, *vocabulary.vectors):
            assert f"\n    {name} " in out
            assert f"`{name}`" in MANUAL


def test_the_manuals_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    exec(example, scope := {})
    assert scope["found"].exit_code == 1


def test_the_pytest_plugin_and_the_vocabulary_load_no_numerical_library():
    code = "import sys, ibverify.pytest_plugin, ibverify.cli; print(*{'numpy', 'sympy', 'lark'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
