"""The prover for polynomials, fractions and roots: what it proves, how that reads, and that it proves nothing false."""

import random
import shutil
from fractions import Fraction

import pytest

from ibverify.language import formula as f
from ibverify.language.binders import Count, ProofError, Variable
from ibverify.language.parsing import parse
from ibverify.proofs import rules
from ibverify.proofs.arithmetic import Answer
from ibverify.proofs.checker import Checker
from ibverify.proofs.coq.compiler import compiling
from ibverify.proofs.coq.project import Project
from ibverify.proofs.exposition import exposition
from ibverify.proofs.proof import Lemma, Proof
from ibverify.proofs.provers.scalar import prove_scalar

NAMES = {**{name: Variable(name) for name in "abcdexyz"}, "m": Count("m"), "n": Count("n")}
a, b, c, x, y = (NAMES[name] for name in "abcxy")
POSITIVE = "a > 0", "b > 0", "c > 0"

TRUE = {
    "a square": ("2 * x * y <= x^2 + y^2",),
    "on the sphere": ("(x + y + z)^2 <= 3", "x^2 + y^2 + z^2 = 1"),
    "Nesbitt": ("a / (b + c) + b / (c + a) + c / (a + b) >= 3 / 2", *POSITIVE),
    "an equation": ("a + b + c >= 9", *POSITIVE, "a * b + b * c + c * a = a * b * c"),
    "Motzkin, which is no sum of squares": ("x^4 * y^2 + x^2 * y^4 + z^6 >= 3 * x^2 * y^2 * z^2",),
    "Schur": ("a^3 + b^3 + c^3 + 3*a*b*c >= a*b*(a + b) + b*c*(b + c) + c*a*(c + a)", "a >= 0", "b >= 0", "c >= 0"),
    "irrational points of equality": ("(a^2 + b^2 + c^2)^2 >= 3 * (a^3 * b + b^3 * c + c^3 * a)",),
    "a cyclic one": ("a^2 * b + b^2 * c + c^2 * a + a * b * c <= 4", *POSITIVE, "a + b + c = 3"),
    "strict": ("x^4 + y^4 + z^4 + d^4 + e^4 + 3 > 4 * x * y * z * d",),
    "strict by a hypothesis": ("a / (a + b) + b / (b + c) + c / (c + a) > 1", *POSITIVE),
    "a divisor of either sign": ("(x^2 + y^2) / (x - y)^2 >= 1 / 2", "not x = y"),
    "a negative divisor": ("x + 1 / x <= -2", "x < 0"),
    "a negative power": ("a^(-2) + 2 * a >= 3", "a > 0"),
    "roots": ("sqrt(a * b) + sqrt(b * c) + sqrt(c * a) <= a + b + c", *POSITIVE),
    "a root to square away": (
        "sqrt((a + b + c) * (1/a + 1/b + 1/c) + 7) >= 3 + 27*a*b*c / (a + b + c)^3",
        *POSITIVE,
    ),
    "two roots": ("sqrt(a^2 + x^2) + sqrt(b^2 + y^2) >= sqrt((a + b)^2 + (x + y)^2)",),
    "a fixed product": (
        "1/(1 + a)^2 + 1/(1 + b)^2 + 1/(1 + c)^2 + 1/(1 + d)^2 >= 1",
        *POSITIVE,
        "d > 0",
        "a*b*c*d = 1",
    ),
    "a cube root": ("(a * b * c)^(1/3) <= (a + b + c) / 3", *POSITIVE),
    "a step of induction": ("2 * sqrt(n) + 1 / sqrt(n + 1) <= 2 * sqrt(n + 1)", "n >= 0"),
    "hypotheses with denominators": (
        "y <= b/(n + 2)",
        "n >= 0",
        "b >= 0",
        "x <= b/(n + 1)",
        "y <= n/(n + 2) * x + b/(n + 2)^2",
    ),
    "a high power": ("x^40 + 1 >= 2 * x^20",),
    "abs": ("abs(x + y) / (1 + abs(x + y)) <= abs(x) / (1 + abs(x)) + abs(y) / (1 + abs(y))",),
    "min and max": ("min(a, b) * max(a, b) <= (a + b)^2 / 4",),
    "a chain under a premise": ("0 <= x and x <= 1 => 0 <= x * (1 - x) and x * (1 - x) <= 1 / 4",),
    "an equation to show": ("a^3 + b^3 + c^3 = 3 * a * b * c", "a + b + c = 0"),
    "a whole number": ("n^2 >= n",),
    "two whole numbers": ("m^2 + 2 * m + 1 <= n^2", "0 <= m", "m < n"),
    "eight variables": ("(a*x + b*y + c*z + d*e)^2 <= (a^2 + b^2 + c^2 + d^2) * (x^2 + y^2 + z^2 + e^2)",),
}


def lemma(goal, *hypotheses):
    return Lemma("lemma", parse(goal, NAMES), tuple(parse(text, NAMES) for text in hypotheses))


def text_of(proof):
    return "\n".join(line.text() for _, lines in exposition(proof) for line in lines)


@pytest.mark.parametrize("name", TRUE)
def test_a_true_statement_is_proved(name):
    proof = prove_scalar(lemma(*TRUE[name]))
    assert proof is not None
    assert rules.by_signs in Checker().check(proof).rules


def test_a_proof_reads_as_an_identity_and_its_signs():
    assert "the identity x^2 + y^2 - 2*x*y = (x - y)^2, and the sign of each term" in text_of(
        prove_scalar(lemma(*TRUE["a square"]))
    ).replace(" * ", "*")


@pytest.mark.parametrize(
    "texts",
    [
        ("x^2 >= x",),
        ("x^2 + y^2 > 2 * x * y",),
        ("x / x >= 1",),
        ("sqrt(x)^2 >= x",),
        ("n^2 >= 2 * n",),
        ("(a * b)^(1/3) <= (a + b) / 3", "a > 0", "b > 0"),
    ],
)
def test_a_false_or_undefined_statement_gets_no_proof(texts):
    assert prove_scalar(lemma(*texts)) is None


@pytest.mark.parametrize(
    ("goal", "arguments", "complaint"),
    [
        (x**2 >= 2 * x, (1, (x - 1) ** 2), "not the same rational function"),
        (x**2 > 0, (1, x**2), "does not plainly have the sign"),
        (x**3 >= 0, (1, x**3), "does not plainly have the sign"),
        (x**2 - y**2 >= 0, (1, x**2 - y**2), "does not plainly have the sign"),
        (f.equal(x**2, 0), (1, x**2), "does not plainly have the sign"),
        (x >= 0, (x, x**2), "not plainly positive"),
        (x >= 1, (0, 0), "not plainly positive"),
        (x >= 0, (x, x**2, x > 0), "by_signs needs that x > 0"),
        (x >= 0, (1, x, x >= -1), "a sign is given as"),
        (x / x >= 1, (1, 0), "by_signs needs that not"),
    ],
)
def test_a_wrong_certificate_is_rejected(goal, arguments, complaint):
    with pytest.raises(ProofError, match=complaint):
        Checker().check(Proof(Lemma("wrong", goal)).qed(rules.by_signs(goal, *arguments)))


def near_misses(rng):
    """Return a true bound that is attained at a known point, and false statements that differ little from it."""
    variables = [a, b, c][: rng.randint(2, 3)]
    point = {variable: Fraction(rng.randint(1, 4), rng.randint(1, 2)) for variable in variables}

    def vanishing():
        first, second = rng.sample(variables, 2)
        terms = first * second, first + rng.randint(1, 3) * second, first**2 - second
        values = point[first] * point[second], point[first] + terms[1].args[1].args[0] * point[second]
        return rng.choice([terms[0] - values[0], terms[1] - values[1], terms[2] - (point[first] ** 2 - point[second])])

    edge = a - point[a]
    gap = vanishing() ** 2 + rng.randint(1, 3) * vanishing() ** 2 + edge**2 * edge + rng.randint(1, 3) * edge
    signs = [variable > 0 for variable in variables]
    equations = [f.equal(b * a, point[b] * point[a])] if rng.random() < 0.3 else []
    left, right = rng.choice([(gap + 1, 1), ((gap + a) / (a + b), a / (a + b)), (abs(edge) * gap + gap, 0)])
    facts = (*signs, *equations, edge >= 0)
    false = [
        Lemma("nudged", left >= right + Fraction(1, 10**9), facts),
        Lemma("strict", left > right, facts),
        Lemma("a hypothesis loosened", left >= right, (*facts[:-1], edge >= -Fraction(1, 10**9))),
    ]
    dropped = [] if equations else [Lemma("a hypothesis dropped", left >= right, facts[:-1])]
    return Lemma("true", left >= right, facts), false + dropped


@pytest.mark.parametrize(
    ("seeds", "work"), [(range(2), 10**6), pytest.param(range(2, 40), 2 * 10**6, marks=pytest.mark.soak)]
)
def test_no_false_statement_near_a_true_one_is_proved(seeds, work, monkeypatch):
    proved = 0
    for seed in seeds:
        true, false = near_misses(random.Random(seed))
        proof = prove_scalar(true)
        proved += proof is not None and bool(Checker().check(proof))
        with monkeypatch.context() as patch:
            patch.setattr("ibverify.proofs.provers.scalar._WORK", work)
            if seed % 3 == 1:  # z3 refutes most of them at once, which would leave the certificates untried.
                patch.setattr("ibverify.proofs.provers.scalar.solve", lambda *_: Answer(None))
            assert [each.id for each in false if prove_scalar(each) is not None] == [], seed
    assert proved >= 2 / 3 * len(seeds)


@pytest.mark.soak
@pytest.mark.skipif(not shutil.which("coqc"), reason="Coq is not installed")
def test_coq_accepts_the_proofs():
    project = Project()
    for texts in TRUE.values():
        project.declare(prove_scalar(lemma(*texts)))
    project.start()
    for proof in project.statements:
        project.add(proof)
    with compiling(2, 600) as compiler:
        for name, source in project.sources.items():
            compiler.submit(name, source)
        assert [answer.result() for answer in compiler.answers.values() if answer.result().reason] == []
