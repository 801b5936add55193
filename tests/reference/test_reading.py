"""The reference evaluator gives the manual's meanings, and says "unknown" where it cannot be sure."""

import pytest

from ibverify.errors import DisagreementError
from ibverify.reference.reading import Truth, judge

HEAD = "for a: real; for x: vector(n); for M, P: matrix(2, 2); let f(v) = v @ P @ v; let r(v) = relu(v) - relu(-v); "
INSTANCE = {"a": "1/3", "x": [1, -0.5], "M": [[1, 2], [0, 3]], "P": [[2, 1], [1, 2]]}
ROOT = "about 1.41421356237309504880168872421, a root of x^2 - 2"


def near(term, value):
    return f"show max(abs({term} - ({value}))) < 1e-20"


TRUE = [
    "let p = -2; show 10^p == 0.01",
    "show 3 * a == 1, 0.1 + 0.2 == 0.3, 0^0 == 1, n == 2, -7 % 3 == 2, 8^(2/3) == 4, 2⁻² = \\frac{1}{4}",
    "show sum(2^k for k in range(-2, 1)) == 7/4",
    "show sum(x for i in range(0)) == 0 * x, prod(M for i in range(3, 1)) == eye(2), for i < 0: 1 < 0",
    "show prod(M + i * P for i in range(2)) == M @ (M + P), M^(-1) @ M == eye(2), det(M) == 3",
    "show not (x >= 0 or x <= 0), [x >= 0 or x <= 0] == 1, x != abs(x)",
    "show 1 / 0 == 1 or a > 0",
    "show a < 0 => log(-a) == 1",
    "show P >> 0, outer(x, x) >> 0, not M << 0",
    "show roll(x, 1)[0] == x[1], conv(x, x)[1] == -1, floor(-a) == -1, ceil(a) == 1, sign(x)[1] == -1",
    "show sum(x[p[0]] * 2 + x[p[1]] for p in permutations(n)) == 3/2, factorial(20) > 2^61",
    "let y[0] = 1; let y[t + 1] = y[t] + z[t + 1]; let z[0] = 0; let z[t + 1] = t; show y[600] == 1 + 300 * 599",
    "let y[0] = a; let y[t + 1] = y[t]^2; show 0 < y[40] < 1e-100",
    "show (1 + exp(-1000) - 1) * exp(1000) > 0.5",
    "show im(fft(0 * x) + x) == 0, re(x) == x, conj(a) == a",
    "show exp(-1e30) > 0, 1e30 + 1e-30 > 1e30",
    "show 0.8 < E(g[0]^2 for g in normal(1)) < 1.2",
    "show 1.5 < E(g @ g for g in normal(2)) < 2.5",
    near("grad(f, x)", "2 * P @ x"),
    near("grad(r, 0)", "1"),
    "let h(v) = grad(f, v) @ x; " + near("grad(h, x)", "2 * P @ x"),
    "let d(A) = det(A); " + near("grad(d, 0 * M + 1)[0, 1]", "-1"),
    near("eigvals(P)[1] + eigmin(M)", "4"),
    near("sqrtm(M) @ sqrtm(M)", "M"),
    near("expm(logm(P))", "P"),
    near("logm(M - diag(diag(M)) + eye(2))", "M - diag(diag(M))"),
    "let A = M - M.T - 1e9 * eye(2); show 0 < tr(sqrtm(A)) < 1, 3.14 < logm(A)[0, 1] < pi",
    near("outer(x, x)^1.5", "outer(x, x) * ||x||"),
    near("norm(P, nuc) + norm(P, 2) + svals(P)[1]", "8"),
    near("fft(x)[1] * sqrt(2)", "1.5"),
    near("ifft(fft(x))", "x"),
]
NO_VALUE = [
    "a / 0",
    "sqrt(-a)",
    "(-a)^0.5",
    "0^(-1)",
    "log(0)",
    "inv(outer(x, x))",
    "x[2]",
    "x[-1]",
    "x[a]",
    "sqrtm(-P)",
]
NO_VALUE += ["min(i for i in range(0))", "eigvals(M - M.T)", "0 * (1 / 0)", "[M >> 0]", "logm(outer(x, x))"]
UNKNOWN = [
    "show sqrt(2)^2 == 2",
    "show floor(sqrt(2)^2) == 2",
    "show (1 + exp(-5000) - 1) * exp(5000) > 0.5",
    "show relu(log(1 + 1e-100^8)) * 1e100^8 > 0.5",
    "show tanh((sqrt(2)^2 - 2) * 1e100^8)^2 < 0.5",
    "let g(v) = abs(v); show grad(g, 0) <= 2",
    "let g(v) = abs(v - sqrt(2)); show grad(g, sqrt(2)) <= 2",
    "let g(v) = v * 25 / 14; show -grad(g, a) == -25 / 14",
    "let g(v) = v^3; show grad(g, 0) == 0",
    "let g(v) = tanh(1e100^8 * v) / 1e100^8; show grad(g, 0) > 0.5",
    "show E(g[0] + exp(22 * g[0] - 242) for g in normal(1)) > 0.5",
    "show E([7 < g[0] < 7.01] * 1e20 for g in normal(1)) > 1",
    "show sum(i * j for i in range(10000) for j in range(10000)) > 0",
    "show factorial(1e9) > 0",
    "show a <= O(1)",
    "show min(v^2 for v: real) >= -1",
]


@pytest.mark.parametrize("text", TRUE)
def test_what_the_manual_says_holds(text):
    assert judge(HEAD + text, INSTANCE).conclusion is Truth.TRUE
    if "," not in text.partition("show")[2]:
        assert judge(HEAD + text.replace("show ", "show not (") + ")", INSTANCE).conclusion is Truth.FALSE


@pytest.mark.parametrize("term", NO_VALUE)
def test_what_has_no_value(term):
    assert judge(f"{HEAD}show {term} == 0", INSTANCE).conclusion is Truth.NO_VALUE


@pytest.mark.parametrize("text", UNKNOWN)
def test_what_cannot_be_told_is_unknown(text):
    assert judge(HEAD + text, INSTANCE).conclusion is Truth.UNKNOWN


def test_an_irrational_value_ties_in_an_equation_and_decides_an_inequality():
    found = judge("for x: real; given x^2 == 2; show x < 1.41421356237", {"x": ROOT})
    assert (found.hypotheses, found.conclusion) == (Truth.UNKNOWN, Truth.FALSE)


@pytest.mark.parametrize(
    ("kind", "member", "other"),
    [
        ("count", 3, 0),
        ("vector(2)", [1, 2], [1, 2, 3]),
        ("unit(n)", [0.6, 0.8], [1, 1]),
        ("simplex(n)", ["1/3", "2/3"], [2, -1]),
        ("stochastic(n)", [[0, 1], ["1/3", "2/3"]], [[0, "1/3"], [1, "2/3"]]),
        ("symmetric(n)", [[0, 1], [1, 0]], [[0, 1], [2, 0]]),
        ("psd(n)", [[1, 1], [1, 1]], [[0, 0], [0, -1]]),
        ("pd(n)", [[2, 1], [1, 1]], [[1, 1], [1, 1]]),
        ("orthogonal(n)", [[0.6, 0.8], [0.8, -0.6]], [[1, 1], [0, 1]]),
    ],
)
def test_a_value_must_have_its_type(kind, member, other):
    assert judge(f"for v: {kind}; show 1 > 0", {"v": member}).mistyped == ()
    assert judge(f"for v: {kind}; show 1 > 0", {"v": other}).mistyped == ("v",)


def test_a_supplied_minimiser_must_be_feasible_and_unbeaten():
    text = "let w = argmin(norm(v) for v: vector(2) if sum(v) >= 2); show w[0] <= 0.9"
    assert judge(text, {}, {"w": [0.99999, 1.00002]}).conclusion is Truth.FALSE
    for point, fault in (([0.5, 0.5], "breaks the constraints"), ([3, 1], "is beaten")):
        with pytest.raises(DisagreementError, match=fault):
            judge(text, {}, {"w": point})
