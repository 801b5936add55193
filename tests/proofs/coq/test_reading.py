"""Coq reads each operator as we do, and proves what the checker accepts. A wrong reading would prove another claim."""

import re
import shutil
from fractions import Fraction

import pytest

import ibverify
from ibverify.errors import IbverifyError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.evaluation import Evaluation
from ibverify.proofs import rules
from ibverify.proofs.checker import Checker
from ibverify.proofs.coq.compiler import compiling
from ibverify.proofs.coq.notation import Writer, library
from ibverify.proofs.coq.project import Project, Source

from ..interpreter import grid_functions
from ..test_fuzz import Fuzzer

needs_coq = pytest.mark.skipif(not shutil.which("coqc"), reason="Coq is not installed")
x, y, z = map(lang.Variable, "xyz")


def refusals(project):
    with compiling(2, 600) as compiler:
        for name, source in project.sources.items():
            compiler.submit(name, source)
        return [answer.result() for answer in compiler.answers.values() if answer.result().reason]


def test_the_library_states_each_trusted_rule():
    text = "".join(library().values())
    assert [rule.name for rule in rules.TRUSTED if not re.search(f"Lemma {rule.name}[ _]", text)] == [
        "gaussians_rescale",
        "gaussian_moments",
    ]


@pytest.mark.parametrize(
    ("node", "text"),
    [
        (x - (y - z), "x - (y - z)"),
        (x / (y * z), "x / (y * z)"),
        (x / Fraction(1, 2), "x / (1/2)"),
        ((-x) ** 2, "(- x) ** 2"),
        ((x**y) ** -1, "(x ** y) ** (-1)"),
        (f.implies(f.implies(x > 0, y > 0), z > 0), "(x > 0 -> y > 0) -> z > 0"),
        (~((x > 0) | (y > 0)) & (z > 0), r"~ (x > 0 \/ y > 0) /\ z > 0"),
        (lang.for_all([lang.Variable("x")], x > 0), "forall (x_ : R), x > 0"),
    ],
)
def test_brackets_and_names_keep_the_meaning(node, text):
    assert Writer().readable(node) == text


def test_an_operator_without_a_reading_is_refused():
    with pytest.raises(ibverify.InputError, match="has no meaning in Coq"):
        Writer().text(x + 0.1234567890123456)


_COMPUTE = """From Coq Require Import Lia.
From Ibverify Require Import Rules.
Lemma int_part z x : IZR z <= x < IZR z + 1 -> Int_part x = z.
Proof. intro. unfold Int_part. rewrite <- (tech_up x (z + 1)); [lia | rewrite plus_IZR; lra ..]. Qed.
Ltac floors := repeat match goal with |- context [Int_part ?x] => first [FLOORS] end.
Ltac by_computing :=
  unfold sum, product, minimum; rewrite ?fold_literal; simpl; unfold of_nat; simpl;
  unfold remainder, ceiling, floor, indicator, power, Rmin, Rmax, Rabs;
  repeat match goal with |- context [if ?c then _ else _] => destruct c; try lra; try (exfalso; now auto) end;
  floors; cbv [powerRZ Pos.to_nat Pos.iter_op Nat.add pow]; lra."""


@needs_coq
@pytest.mark.soak
def test_coq_computes_the_values_that_we_do():
    numbers = [f.term(each) for each in (Fraction(-7, 2), -2, Fraction(3, 2), 3)]
    nodes = [kind(a) for kind in (f.Negative, f.Magnitude, f.Floor, f.Ceiling) for a in numbers]
    nodes += [kind(a, b) for kind in (f.Minus, f.Quotient, f.Smaller, f.Larger) for a in numbers for b in numbers]
    nodes += [f.Remainder(a, b) for a in numbers for b in numbers]
    nodes += [f.Power(f.term(a), f.term(b)) for a in (-2, Fraction(-1, 2)) for b in (-1, 0, 3)]
    nodes += [f.indicator(kind(a, numbers[2])) for kind in (*f.OPPOSITE, f.Equal) for a in numbers[1:]]
    values = {node: Fraction(str(Evaluation({}).value(node)[0].low)) for node in nodes}
    values |= {lang.total(3, lambda i: i + 2): 9, lang.product(3, lambda i: i + 2): 24, lang.least(3, lambda i: -i): -2}
    floors = " | ".join(f"rewrite (int_part ({whole}) x) by lra" for whole in range(-4, 5))
    pieces = [("tactics", _COMPUTE.replace("FLOORS", floors))]
    for node, value in values.items():
        stated = Writer().readable(f.equal(node, value))
        pieces.append((stated, f"Goal {stated}. by_computing. Qed."))
    for side, cell, by in ((s, m, a) for s in (2, 3) for m in range(9) for a in range(s * s)):
        stated = f"shift 3 {side} {cell} {by} = {int(grid_functions(3, 2)[rules.shift](side, cell, by))}"
        script = "unfold shift, floor, row, column. repeat (rewrite <- ?mult_IZR, <- ?plus_IZR, !Int_part_IZR). easy."
        pieces.append((stated, f"Goal {stated}. {script} Qed."))
    project = Project()
    project.start()
    project.sources["theorems/values.v"] = Source(("library/Rules.v",), tuple(pieces))
    assert refusals(project) == []


@needs_coq
@pytest.mark.soak
def test_coq_accepts_the_fuzzers_proofs_that_the_checker_does():
    fuzzer, checker, project = Fuzzer(1), Checker(), Project()
    while len(fuzzer.accepted) < 100:
        try:
            checker.check(proof := fuzzer.proof())
        except IbverifyError:
            continue
        fuzzer.accepted.append(proof)
        project.declare(proof)
    project.start()
    for proof in project.statements:
        project.add(proof)
    assert refusals(project) == []
