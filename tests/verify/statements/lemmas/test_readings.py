"""Torch, ball arithmetic and the printed numpy agree on every operator of lemmas, and what is printed parses back."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ibverify.theory import formula as f
from ibverify.theory.interval import UndefinedError
from ibverify.theory.lemmas import arrays as ar
from ibverify.theory.lemmas.clauses import read_lemmas
from ibverify.theory.lemmas.expressions import functions
from ibverify.theory.lemmas.variables import variables_of
from ibverify.theory.notation import as_text
from ibverify.verify.statements.lemmas.exact import EXACT, Exact
from ibverify.verify.statements.lemmas.floats import FLOATS
from ibverify.verify.statements.lemmas.instances import values_of
from ibverify.verify.statements.lemmas.interpreter import NoValueError
from ibverify.verify.statements.lemmas.snippet import numpy_lines
from ibverify.verify.statements.lemmas.tape import Recorder

HEAD = "for a: real; for x, y: vector(3); for M: matrix(3, 3); for P: pd(3); "
# In a pattern, {r} is any number, {v} any vector and {m} any matrix.
PATTERNS = {
    "r": [
        *(f"{name}({{v}})" for name in ("sum", "mean", "prod", "min", "max", "norm", "logsumexp")),
        *(f"norm({{v}}, {order})" for order in (1, 3, 20, "inf")),
        *(f"norm({{m}}, {order})" for order in (2, "fro", "nuc")),
        *("tr({m})", "trace({m})", "det({m})", "eigmin(P)", "eigmax({m}.T @ {m} * 0 + P)", "{v} @ {v}", "{v}[1]"),
        *("{r} * {r}", "{r} - {r}", "{r} / (2 + cos({r}))", "floor({r} + 1/1009)", "ceil({r} + 1/1009)", "M[0, 2]"),
        *("mod({r} + 1/1009, 2)", "[{r} < 1/1009]", "factorial(3)", "permutation(3, 4, 0)", "max({r}, {r})"),
        *("sum({v}[i] * i for i in range(3))", "max(x[p[0]] - y[p[1]] for p in permutations(3))"),
    ],
    "v": [
        *(f"{name}({{v}})" for name in ("abs", "sin", "cos", "tanh", "sigmoid", "relu", "softmax")),
        *(f"{name}(1 + {{v}}^2)" for name in ("sqrt", "log", "ln")),
        *("exp(sin({v}))", "sign({v} + 1/1009)", "roll({v}, -1)", "conv({v}, {v})", "diag({m})", "svals({m})"),
        *("abs(fft({v}) + 1/1009)", "re(fft({v}) * conj(fft({v})))", "im(ifft({v}))", "eigvals(P)"),
        *("{m} @ {v}", "{v} @ {m}", "{v} * {v}", "{r} * {v}", "{v} + {v}", "{m}[2]"),
    ],
    "m": [
        *("{m}.T", "{m} @ {m}", "{m}^2", "{m} - {r} * eye(3)", "outer({v}, {v})", "diag({v})", "hadamard({m}, {m})"),
        *("inv(P)", "P^(-2)", "sqrtm(P)", "logm(P)", "P^0.3", "expm(sin({m}))", "tr(kron({m}, {m})) * P"),
        "prod({m} + i * P for i in range(2))",
    ],
}
LEAVES = {"r": ["a", "2"], "v": ["x", "y"], "m": ["M", "P"]}
ENTRY = st.integers(-20, 20).map(lambda tenths: tenths / 10)
VECTOR = st.lists(ENTRY, min_size=3, max_size=3)
MATRIX = st.lists(VECTOR, min_size=3, max_size=3)
GRAM = MATRIX.map(lambda rows: (np.array(rows) @ np.array(rows).T + np.eye(3)).round(2).tolist())
INSTANCES = st.fixed_dictionaries({"a": ENTRY, "x": VECTOR, "y": VECTOR, "M": MATRIX, "P": GRAM})
SAMPLE = {"a": 0.7, "x": [1, -0.5, 2], "y": [0.3, 1.1, -1], "M": [[1, 2, 0], [-1, 0.5, 1], [0.2, 0, 3]]}
SAMPLE["P"] = [[2, 1, 0], [1, 3, 0.5], [0, 0.5, 1]]


def expressions(kind, depth):
    if not depth:
        return st.sampled_from(LEAVES[kind])
    parts = st.fixed_dictionaries({it: expressions(it, depth - 1).map("({})".format) for it in LEAVES})
    return st.builds(lambda pattern, found: pattern.format(**found), st.sampled_from(PATTERNS[kind]), parts)


def require_agreement(text, instance):
    (lemma,) = read_lemmas(f"{HEAD}show {text} == {text}")
    term, variables = lemma.states.args[0], variables_of(lemma)
    exact = Exact(values_of(instance, variables))
    low, high = np.moveaxis(np.array([entry.floats() for entry in exact.value(term).flat]), -1, 0)
    inputs = {it: torch.tensor([instance[it.name]], dtype=torch.float64) for it in variables}
    namespace = {"print": lambda *_: None}
    exec(numpy_lines(lemma.states, instance, exact), namespace)
    # Singular values near 0 are found only to the root of the working precision.
    tolerance = 1e-7 * (1 + np.abs(high).max())
    assert (high - low <= tolerance).all()
    for found in (Recorder({}, inputs, 10**4).value(term).recorded.numpy(), namespace["left"]):
        assert np.ravel(found) == pytest.approx(low, abs=tolerance)
    assert as_text(read_lemmas(f"{HEAD}show {as_text(lemma.states)}")[0].states) == as_text(lemma.states)


@pytest.mark.parametrize("pattern", [pattern for patterns in PATTERNS.values() for pattern in patterns])
def test_each_operator_has_one_meaning(pattern):
    require_agreement(pattern.format(r="a", v="(x - y)", m="M"), SAMPLE)


@settings(max_examples=30)
@given(st.sampled_from("rvm").flatmap(lambda kind: expressions(kind, 2)), INSTANCES)
def test_nested_operators_have_one_meaning(text, instance):
    require_agreement(text, instance)


def test_the_patterns_cover_every_function_and_the_two_tables_match():
    written = " ".join(pattern for patterns in PATTERNS.values() for pattern in patterns)
    assert {name for name in functions() if f"{name}(" not in written} == {"grad", "argmin", "argmax", "E", "O"}
    assert set(EXACT) ^ set(FLOATS) == {f.Pi, ar.Eye}  # The tape holds these two as constants.


@pytest.mark.parametrize(
    "body",
    [
        "v @ M @ v + norm(v)^3",
        "logsumexp(M @ v) + softmax(v) @ y",
        "sum(log(1 + exp(-M @ v))) + sum(sigmoid(v) * tanh(v))",
        "norm(relu(v), 1) + max(v) + v[0] / v[2] + norm(v, 20)",
        "det(P + outer(v, v)) + tr(inv(P + diag(v^2))^2)",
        "sum(sin(v[i]) * roll(v, 1)[i] for i in range(3))",
    ],
)
def test_grad_agrees_with_autograd(body):
    (lemma,) = read_lemmas(f"{HEAD}let f(v) = {body}; show grad(f, x) <= f(x)")
    inputs = {
        it: torch.tensor([SAMPLE[it.name]], dtype=torch.float64, requires_grad=True) for it in variables_of(lemma)
    }
    gradient, value = (Recorder({}, inputs, 10**4).value(side).recorded for side in lemma.states.args)
    (expected,) = torch.autograd.grad(value, [tensor for it, tensor in inputs.items() if it.name == "x"])
    assert gradient.detach().numpy() == pytest.approx(expected.numpy())


@pytest.mark.parametrize("text", ["inv(0 * P)", "sqrtm(-P)", "logm(M)", "log(-a)", "1 / (a - a)", "x[1 + 2]"])
def test_an_undefined_term_gets_no_value(text):
    (lemma,) = read_lemmas(f"{HEAD}show {text} == {text}")
    with pytest.raises((NoValueError, UndefinedError)):
        Exact(values_of(SAMPLE, variables_of(lemma))).value(lemma.states.args[0])
