"""The printed program shows a violation on its own, with the hypotheses, where floats could not."""

import ast

import pytest

from ibverify.reference.printing import program

ROOT = "about 1.41421356237309504880168872421, a root of x^2 - 2"
CASES = [
    ("for x: vector(2); show x >= 0 or x <= 0", {"x": [1, -1]}),
    ("for x: vector(2); show not (not x >= 0) or x != x", {"x": [1, -1]}),
    ("for n: count; show factorial(n) <= 10^n", {"n": 25}),
    ("for x: real; show exp(x) >= 1 + x + 1e-17", {"x": 0}),
    ("for x: real; show exp(x) <= 1 + x", {"x": 1e-60}),
    ("for n: count; show n^(-1) + 2^(-1) * (n / 3) < 0.5", {"n": 3}),
    ("for T: count; let x[0] = 1; let x[t + 1] = x[t] + 1 / x[t]; show x[T] <= 30", {"T": 2000}),
    (
        "for sys, np, lambda, number, given, step, total: real; show sum(sys + np for left in range(2)) * lambda"
        " + number + given < step + total",
        dict.fromkeys(("sys", "np", "lambda", "number", "given", "step", "total"), 1),
    ),
    ("for x: real; given x^2 == 2; show x + 2 / x > 2 * sqrt(2)", {"x": ROOT}),
    ("for p: simplex(3); given sum(p) == 1, max(p) <= 1 / 3; show sum(p * log(p)) >= -1", {"p": ["1/3"] * 3}),
    ("for x: real; given 1 / x > 1 or x == 0; let y = log(x); show x > 0 and y < 0", {"x": 0}),
    ("for x, y: real; show x > 0 => x * y > 0", {"x": 1, "y": -1}),
    ("for A, B: psd(2); given A << B; show sqrtm(B^4) >> A^2", {"A": [[1, 1], [1, 1]], "B": [[2, 1], [1, 1]]}),
    ("for x: vector(n); let f(v) = logsumexp(v); show norm(grad(f, x)) >= 1", {"x": [1, 2], "n": 2}),
    ("for Q: orthogonal(2); show sqrtm(Q) == Q", {"Q": [[0, 1], [-1, 0]]}),
    ("for x: vector(2); show fft(conv(x, x)) == fft(x) * fft(x)", {"x": [1, 0]}),
    ("for A[2]: matrix(1, 1); show prod(A[i] for i in range(0)) == sum(A)", {"A": [[[1]], [[2]]]}),
]


def run(code, capsys):
    exec(code, {})
    return capsys.readouterr().out


@pytest.mark.parametrize(("text", "instance"), CASES)
def test_the_program_shows_the_violation(text, instance, capsys):
    code = program(text, instance)
    assert run(code, capsys).endswith("holds: False\n")
    assert "ibverify" not in code
    assert ("given = " in code) == ("; given" in text or "=>" in text)


def test_the_program_checks_the_hypotheses_and_the_conclusion(capsys):
    code = program("for x: real; given x > 0; show x^2 >= x", {"x": 0.5})
    assert run(code, capsys) == "hypotheses: True\nleft: 1/4 \nright: 1/2\nholds: False\n"
    assert run(code.replace("0.5", "2"), capsys).endswith("holds: True\n")
    code = program("for x: real; given x > 0; show x >= 1", {"x": 0.5})
    assert run(code.replace("0.5", "-1"), capsys) == "hypotheses: False\nleft: -1 \nright: 1\nholds: True\n"


def test_a_simple_lemma_gets_a_short_program_with_only_what_it_needs():
    text = "for x, y: vector(n); show norm(softmax(x) - softmax(y)) <= 0.49 * norm(x - y)"
    code = program(text, {"n": 2, "x": [0, 0.1], "y": [0.1, 0]})
    assert [node.name for node in ast.parse(code).body if isinstance(node, ast.FunctionDef)] == ["norm", "softmax"]
    assert len(code.splitlines()) <= 25


def test_a_minimiser_is_given_by_its_numbers(capsys):
    code = program("let c = max(-v^2 + v for v: real); show c <= 0.2", {}, {"c": 0.5})
    assert run(code, capsys).endswith("holds: False\n")


def test_there_is_no_program_where_the_reference_sees_no_violation():
    assert program("for x: real; show x >= 0", {"x": 1}) == ""
    assert program("let f(v) = abs(v); show grad(f, 0) == 1", {}) == ""
