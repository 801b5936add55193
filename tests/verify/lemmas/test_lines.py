"""A proof that is typed line by line: `have`, `uses`, `expect proved` and a loop after a statement."""

import pytest

import ibverify
from ibverify.language.lemmas.clauses import read_lemmas
from ibverify.proofs.coq.compiler import coq_version
from ibverify.proofs.provers.driver import prove_typed
from ibverify.reference.reading import Truth, judge
from ibverify.runs.dispatch import _job
from ibverify.runs.examiner import Examiner
from ibverify.runs.units import Unit
from ibverify.verify.engine.settings import Settings

SQUARES = "sum(1 / t^2 for t in range(1, {0} + 1))"
BOUND = f"lemma bound; for T: count; have {SQUARES.format('T')} <= 2 - 1 / T; show {SQUARES.format('T')} < 2\n"
USER = f"lemma user; for n: count; uses bound; show {SQUARES.format('n')} / n < 2 / n; expect proved\n"


def checked(tmp_path, text):
    (tmp_path / "own.lemmas").write_text(text)
    return ibverify.check(tmp_path / "own.lemmas", examples=5)


def test_a_line_and_a_used_lemma_carry_a_proof(tmp_path):
    assert [result.verdict for result in checked(tmp_path, BOUND + USER)] == ["proved", "proved"]


@pytest.mark.soak
def test_what_rests_on_an_unproved_lemma_is_not_proved_and_the_step_that_is_left_is_named(tmp_path):
    run = checked(tmp_path, f"lemma bound; for T: count; show {SQUARES.format('T')} < 2\n{USER}")
    assert ([result.verdict for result in run], run.exit_code) == (["tested", "tested"], 1)
    assert "this step is left: for i < T: sum(" in " ".join(run["bound"].remarks)
    assert "It cannot use bound, which has no proof." in run["user"].remarks


@pytest.mark.soak
def test_an_unproved_line_leaves_the_lemma_tested():
    result = ibverify.lemma(f"for T: count; have T >= 1; have {SQUARES.format('T')} < 2; show T > 0", examples=5).result
    assert result.verdict == "tested"
    assert f"No proof was found of `have {SQUARES.format('T')} < 2`. The lines before it are proved." in result.remarks


@pytest.mark.parametrize(
    ("conclusion", "fared"),
    [("b^2 >= 0", "proved without it"), pytest.param("b > 0", "refuted", marks=pytest.mark.soak)],
)
def test_the_first_false_line_is_named_and_its_counterexample_replays(conclusion, fared, tmp_path):
    found = ibverify.lemma(f"for a, b: real; have a^2 >= 0; have a^2 > 0; have b > 1; show {conclusion}")
    result = found.result
    assert (result.verdict, result.counterexample.instance) == ("refuted", {"a": 0})
    assert result.remarks[0].startswith(f"The first false line is `have a^2 > 0`. The conclusion itself is {fared}")
    found.save(tmp_path)
    assert ibverify.replay(tmp_path / "counterexamples" / "lemma.json").verdict == "refuted"


def test_a_stored_result_depends_on_the_lemmas_behind_it():
    def inputs(first):
        *_, last = read_lemmas(f"lemma a; show {first}\nlemma b; uses a; show 1 > 0\nlemma c; uses b; show 1 > 0")
        return _job(Unit(last), Examiner(Settings()), is_kept=True).inputs

    assert inputs("2 > 1") == inputs("2 > 1") != inputs("2 < 1")


def test_a_loop_covers_the_last_part_and_those_that_name_its_variable():
    text = "for a: vector(T); for c: real; given c > 0, a[t] > 0, a[t + 1] > 0 for t in range(T - 1); show c > 0"
    (lemma,) = read_lemmas(text)
    assert [type(part).__name__ for part in lemma.given] == ["Above", "Every", "Every"]
    truths = [judge(text, {"T": 1, "a": [-1], "c": c}).hypotheses for c in (1, -1)]
    assert truths == [Truth.TRUE, Truth.FALSE]


EQUATIONS = "(exp(x) + y == 3 and y * z == sin(x) and z + x == 2.5) => x > 100"
OF_T = "for T: count; for a: vector(T); "


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (OF_T + "given sum(a[t] for t in range(T)) == 1, a[t] >= 0 for t in range(1, T); show sum(a) == 1", "proved"),
        (OF_T + "show sum(a[t]^2 for t in range(T)) < 0, a[t]^2 >= 0 for t in range(0)", "refuted"),
        (OF_T + "given a[t] >= 0, a[s] <= a[t] for t in range(T) for s in range(t); show a[0] >= 0", "proved"),
        ("for v: vector(n - 1); show n >= 2", "proved"),
        ("for v: vector(n - 1); have n >= 2; show n * (v @ v) >= 2 * (v @ v)", "proved"),
        pytest.param(f"for x, y, z: real; have x^2 >= 0; show {EQUATIONS}", "refuted", marks=pytest.mark.soak),
        pytest.param(f"for x, y, z: real; show x^2 >= 0, ({EQUATIONS})", "inconclusive", marks=pytest.mark.soak),
    ],
)
def test_a_part_keeps_its_meaning_beside_others(text, verdict):
    assert ibverify.lemma(text).verdict == verdict


def test_no_prover_breaks_off(tmp_path, caplog):
    first = "lemma a; for x: vector(n); show sum(x^2) >= x[0]^2\n"
    run = checked(tmp_path, first + "lemma b; for x: vector(n); uses a; show sum(x^2) + 1 >= x[0]^2")
    assert [result.verdict for result in run] == ["proved", "proved"]
    (false,) = read_lemmas("for T: count; show sum(1 / T for t in range(T)) == sum(1 / (t + 1) for t in range(T))")
    assert not prove_typed(false)
    assert "broke off" not in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("uses cnn.thm6; show 1 > 0", "No earlier lemma of this file is named 'cnn.thm6'"),
        ("lemma a; uses a; show 1 > 0", "No earlier lemma"),
        ("show 1 > 0; have 2 > 0", "Move it before `show`"),
        ("have 2 > 0", "states nothing"),
        ("for x: real; have x^2 >= 0; show x <= O(x)", "A constant is searched for"),
        ("show 1 > 0; expect proved; expect fails", "one `expect` clause"),
        ("for a: vector(T); for c: real; given c > 0 and a[t] <= c for t in range(T - 1); show c > 0", "state F once"),
        ("show 1 > 0; expect tested", "expect proved"),
    ],
)
def test_a_misplaced_clause_is_refused(text, message):
    with pytest.raises(ibverify.InputError, match=message):
        read_lemmas(text)


@pytest.mark.soak
@pytest.mark.skipif(not coq_version(), reason="Coq is not installed")
def test_coq_accepts_a_proof_by_lines_and_one_that_uses_it(tmp_path):
    (tmp_path / "own.lemmas").write_text(BOUND + USER)
    assert [each.certified for each in ibverify.certify(tmp_path / "own.lemmas").claims] == [True, True]
