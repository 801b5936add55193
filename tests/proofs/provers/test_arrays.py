"""The prover for vectors and matrices of any size, and the lowering that it reads."""

import subprocess
import sys

import pytest

import ibverify
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.lemmas.clauses import read_lemmas
from ibverify.proofs import rules
from ibverify.proofs.checker import Checker
from ibverify.proofs.coq.compiler import coq_version
from ibverify.proofs.lowering.lemmas import LoweredLemma
from ibverify.proofs.proof import Proof
from ibverify.proofs.provers.driver import prove_typed

XY, SQUARE = "for x, y: vector(n); ", "for A, B: matrix(n, n); "
WEIGHTS = "for p: simplex(n); for x: vector(n); "
ORDERED = "for A, B: symmetric(n); for C: matrix(n, m); given A << B; "

# Each statement is true with the first of the two words in its place, and false with the second.
QUICK = [
    (XY + "show x @ x {} 0", ">=", ">"),
    (XY + "show (x @ y)^2 <= {} * (x @ x) * (y @ y)", "1", "0.99"),
    (XY + "show max(x + y) {} max(x) + max(y)", "<=", ">="),
    (SQUARE + "show tr(A @ B @ A.T) == tr({})", "A.T @ A @ B", "A @ A.T @ B"),
    ("for A, B: {}(n); given A << B; show 0 <= tr(A) <= tr(B)", "psd", "symmetric"),
]
SLOW = [
    (XY + "for H: psd(n); for c: real; given {}(H) <= c; show x @ H @ x <= c * x @ x", "eigmax", "eigmin"),
    (XY + "for H: psd(n); for c: real; given eigmin(H) >= c; show x @ H @ x {} c * x @ x", ">=", "<="),
    (XY + "for A: matrix(m, n); for c: real; given norm(A, 2) <= c; show norm(A @ x) <= {} * norm(x)", "c", "c^2"),
    ("for Q: orthogonal(n); show norm(Q, 2) <= {}", "1", "-1"),
    (XY + "for c: real; show mean((x - c)^2) == mean((x - mean(x))^2) {} (mean(x) - c)^2", "+", "-"),
    (XY + "for c: real; given c > {}; show norm(x + y)^2 <= (1 + c) * norm(x)^2 + (1 + 1 / c) * norm(y)^2", "0", "-1"),
    (XY + "for z: vector(n); show norm(x - z) <= norm(x - y) {} norm(y - z)", "+", "-"),
    (XY + "show norm(x, 1) <= sqrt({}) * norm(x)", "n", "n - 1"),
    (XY + "show norm(x, inf) <= norm(x) <= {} * norm(x, inf)", "sqrt(n)", "2"),
    (XY + "show x @ y <= norm(x, 1) * {}", "norm(y, inf)", "max(y)"),
    (XY + "show max(x) <= logsumexp(x) <= max(x) + {}", "log(n)", "5"),
    (XY + "given y > 0; show sum(x)^2 / sum(y) {} sum(x^2 / y)", "<=", "<"),
    (XY + "show x[0]^2 <= x @ {}", "x", "y"),
    ("for x, y: vector(50); show (x @ y)^2 {} (x @ x) * (y @ y)", "<=", "<"),
    (WEIGHTS + "show exp(p @ x) <= {}", "p @ exp(x)", "mean(exp(x))"),
    (WEIGHTS + "show 1 / n <= p @ p <= {}", "1", "1 / 2"),
    (WEIGHTS + "given p > 0; show -sum(p * log(p)) <= {}", "log(n)", "3"),
    ("for p: simplex(n); for q: {}(n); given p > 0, q > 0; show sum(p * log(p / q)) >= 0", "simplex", "vector"),
    (SQUARE + "show {} * tr(A.T @ B) <= norm(A, fro)^2 + norm(B, fro)^2", "2", "3"),
    (SQUARE + "for x: vector(n); show norm(A @ x) <= norm({}, fro) * norm(x)", "A", "B"),
    (SQUARE + "show A.T @ {} >> 0", "A", "A.T"),
    ("for A: psd(n); for B: {}(n); show tr(A @ B) >= 0", "psd", "symmetric"),
    (ORDERED + "show C.T @ A @ C {} C.T @ B @ C", "<<", ">>"),
    ("for Q: {}; for x: vector(n); show norm(Q @ x) == norm(x)", "orthogonal(n)", "matrix(n, n)"),
    ("for A: {}; for x: vector(n); let f(v) = v @ A @ v / 2; show grad(f, x) == A @ x", "psd(n)", "matrix(n, n)"),
    (
        SQUARE + "for c: real; let D = A - c * B; show D.T @ D + c * (A.T @ B + {}) == A.T @ A + c^2 * B.T @ B",
        "B.T @ A",
        "A.T @ B",
    ),
]

UNDEFINED = [
    XY + "show sum(x / y) == sum(x / y)",
    XY + "given y[0] > 0; show (x / y)[0] == x[0] / y[0]",
    XY + "show x[1] == x[1]",
    XY + "show x[n] - x[n] == 0",
    XY + "show tr(outer(x, 1 / y) * 0) == 0",
    XY + "show min(x[i]^2 for i in range(n - 1)) >= 0",
    "for n: count; show tr(eye(n - 1)) == tr(eye(n - 1))",
    "for a: vector(n); let x[0] = 0; let x[t + 1] = x[t] + a[t]; show x[n + 1] == x[n + 1]",
    "for a: real; let x[0] = 1 / a; let x[t + 1] = 1; show x[2] == 1",
]


def proof_of(text):
    (lemma,) = read_lemmas(text)
    return prove_typed(lemma)


@pytest.mark.parametrize(
    ("text", "true", "false"), [*QUICK, *(pytest.param(*it, marks=pytest.mark.soak) for it in SLOW)]
)
def test_a_true_statement_is_proved_and_a_false_one_near_it_is_not(text, true, false):
    assert proof_of(text.format(true))
    assert not proof_of(text.format(false))


@pytest.mark.parametrize("text", UNDEFINED)
def test_a_statement_that_may_have_no_value_is_not_proved(text):
    assert not proof_of(text)


@pytest.mark.parametrize("text", [XY + "show x != y", XY + "show norm(tanh(x), 3) == 0"])
def test_what_is_out_of_reach_breaks_no_prover(text, caplog):
    assert (proof_of(text), caplog.text) == (None, "")


def test_contradictory_hypotheses_give_no_proved():
    text = XY + "given x @ x < 0; show x @ x == 5"
    assert proof_of(text)
    assert ibverify.lemma(text, examples=5).verdict == "inconclusive"


def test_an_iteration_is_lowered_to_a_recursion_that_induction_applies_to():
    (lemma,) = read_lemmas(
        "for u: vector(n); for T: count; let x[0] = u; let x[t + 1] = x[t] + u; show x[T] == (T + 1) * u"
    )
    lowered = LoweredLemma(lemma, {}).lemma
    (x,) = lowered.states.atoms(lang.Recursion)
    (last,) = (symbol for symbol in lang.free_symbols(lowered.states) if symbol.name == "T")
    proof = Proof(lowered)
    goal = f.conjuncts(lowered.states)[0]
    steps = proof.each(
        goal.length,
        lambda i: (goal.at(i), x, rules.induction(lang.every(last, lambda t: goal.at(i).xreplace({last: t})))),
    )
    assert rules.induction in Checker().check(proof.qed(steps)).rules


def test_the_run_keeps_the_proof_and_routine_steps_stand_aside():
    (lemma,) = read_lemmas("for A: matrix(m, n); show A.T @ A >> 0")
    result = ibverify.lemma(lemma).result
    assert (result.verdict, "termwise" in result.trusted_rules) == ("proved", True)
    main, _, aside = str(ibverify.show(lemma)).partition("Rearranging the sums")
    assert any(step.is_aside for step in result.proof.steps)
    assert ("swap_sums" in aside, "assume" in main) == (True, True)


def test_a_proved_lemma_loads_no_torch():
    code = f"import ibverify, sys; print(ibverify.lemma('{XY}show x @ x >= 0').verdict, 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "proved False\n"


@pytest.mark.soak
@pytest.mark.skipif(not coq_version(), reason="Coq is not installed")
def test_coq_accepts_each_proof_for_all_sizes(tmp_path):
    texts = (f"lemma case{number}\n{text.format(true)}\n" for number, (text, true, _) in enumerate(QUICK + SLOW))
    (tmp_path / "arrays.lemmas").write_text("".join(texts))
    found = ibverify.certify(tmp_path / "arrays.lemmas")
    assert {each.id: each.reason for each in found.claims if not each.certified} == {}
    assert len(found.claims) == len(QUICK + SLOW)
