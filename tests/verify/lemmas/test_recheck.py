"""A run's finding about an instance is held to the reference evaluator."""

import pytest

from ibverify.claims import arrays
from ibverify.errors import DisagreementError
from ibverify.language.lemmas.clauses import read_lemmas
from ibverify.verify.lemmas.recheck import reference_sides, require_agreement

(LEMMA,) = read_lemmas("for x: real; for p: simplex(2); given x > p[0]; show 1 / (x - 2) < x <= 4")


@pytest.mark.parametrize(
    ("x", "p", "violated", "objection"),
    [
        (3, [1, 0], True, "the conclusion holds"),
        (5, [1, 0], False, "the conclusion fails"),
        (2, [1, 0], True, "the conclusion has no value"),
        (0, [1, 0], True, "a hypothesis is false"),
        (5, [1, 1], True, "p is not of its type"),
    ],
)
def test_a_certain_difference_is_an_alarm(x, p, violated, objection):
    with pytest.raises(DisagreementError, match=objection):
        require_agreement(LEMMA, {"x": x, "p": p}, violated=violated)


def test_errors_that_happen_to_cancel_raise_no_alarm():
    (lemma,) = read_lemmas(
        "let w = argmin(norm(v) for v: vector(2) if sum(v) >= 2); for k: count; show w[0] <= w[1] * k"
    )
    for unit in range(1, 12):
        require_agreement(lemma, {"k": 1}, violated=False, minimisers={"w": [1 + unit * 2e-5, 1 - unit * 2e-5]})
    with pytest.raises(DisagreementError, match="is beaten"):
        require_agreement(lemma, {"k": 1}, violated=False, minimisers={"w": [0, 4]})


def test_the_sides_come_in_the_order_of_the_text():
    hypotheses, conclusion = reference_sides(LEMMA, {"x": 6, "p": [1, 0]})
    found = [(it.left.value, it.relation, it.right.value) for it in (*hypotheses, *conclusion)]
    assert found == [(6, ">", 1), (0.25, "<", 6), (6, "<=", 4)]


def test_a_lemma_built_in_python_is_read_from_its_printed_form():
    n = arrays.variable("n", "count")
    v, A = arrays.variable("v", "vector", n), arrays.variable("A", "psd", n, length=2)
    (walk,) = arrays.iterate({"x": v}, lambda t, x: [arrays.item(x, t) - arrays.grad(lambda u: u @ u, v)])
    other = arrays.grad(lambda u: u @ arrays.item(A, 1) @ u, v)
    claim = arrays.lemma("built", arrays.sum(n, lambda i: arrays.item(arrays.item(walk, 2) + other, i)) < 0, v > 0)
    for last, violated in (([[2]], True), ([[1]], False)):
        instance = {"n": 1, "v": [1], "A": [[[0]], last]}
        require_agreement(claim, instance, violated=violated)
        with pytest.raises(DisagreementError):
            require_agreement(claim, instance, violated=not violated)
