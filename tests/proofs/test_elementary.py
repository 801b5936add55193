"""Bounds with exp, log, powers, sin and cos are proved, in Coq too, and false ones near them are not."""

import random
from fractions import Fraction

import mpmath
import pytest

from ibverify.language import formula as f
from ibverify.language.binders import Count, Lambda, ProofError, Variable, bind
from ibverify.language.notation import as_text
from ibverify.language.parsing import parse
from ibverify.proofs import calculus, rules
from ibverify.proofs.checker import Checker
from ibverify.proofs.coq.project import Project
from ibverify.proofs.proof import Lemma, Proof, RuleUse
from ibverify.proofs.provers.elementary.search import prove_elementary

from .coq.test_reading import needs_coq, refusals
from .interpreter import UNDEFINED, value

NAMES = {name: Variable(name) for name in "abpqrxy"} | {"n": Count("n")}
x, y, n = NAMES["x"], NAMES["y"], NAMES["n"]

# Each is "hypotheses; ... ; conclusion". The quick ones take one method each.
QUICK = [
    "n >= 1; log(n + 1) - log(n) >= 1 / (n + 1)",
    "b > 0; a * b <= exp(a) + b * log(b) - b",
    "x <= 1; exp(x) <= 1 + x + x^2",
    "x > 0; log(1 + x) < x",
    "x >= 0; log(1 + x) <= sqrt(x)",
    "x >= 0; sin(x) >= x - x^3 / 6",
    "exp(pi) > pi^exp(1) and cos(1) < 0.541",
    "0 <= x; x <= 1; n >= 1; (1 - x)^n <= exp(-n * x)",
    "x > 0; log(1 + 1 / x) >= 2 / (2 * x + 1)",
    "cos(2 * x) == 1 - 2 * sin(x)^2",
    "log(1 + exp(x)) <= max(x, 0) + log(2)",
]
LONG = [
    "x > -1; x / (1 + x) <= log(1 + x) <= x",
    "x >= 0; (1 + x) * log(1 + x) - x >= x^2 / (2 + 2 * x / 3)",
    "(exp(x) + exp(-x)) / 2 <= exp(x^2 / 2)",
    "0 < p < 1; 0 < q < 1; p * log(p / q) + (1 - p) * log((1 - p) / (1 - q)) >= 2 * (p - q)^2",
    "0 <= p <= 1; log(1 - p + p * exp(x)) - p * x <= x^2 / 8",
    "0 <= x < 3; exp(x) - 1 - x <= x^2 / (2 * (1 - x / 3))",
    "0 <= x <= 1; exp(x) / (1 + x)^(1 + x) <= exp(-x^2 / 3)",
    "p > 0; q > 0; p + q == 1; -p * log(p) - q * log(q) <= log(2)",
    "x > 0; x * log(x) >= -1 / exp(1)",
    "exp(x) >= 2 * x + 0.6",
    "x >= 0; x - x^3 / 3 <= tanh(x) <= x",
    "0 <= x <= pi / 2; sin(x) >= 2 * x / pi",
    "abs(x) <= pi / 2; cos(x) <= exp(-x^2 / 2)",
    "abs(x) <= 1 / 4; exp(-x) / sqrt(1 - 2 * x) <= exp(2 * x^2)",
    "a > 0; b > 0; p > 1; a * b <= a^p / p + b^(p / (p - 1)) * (p - 1) / p",
    "0 < p < 1; 0 < q < 1; r >= log(1 / q) / p; (1 - p)^r <= q",
    "0 < a < b; sqrt(a * b) < (b - a) / (log(b) - log(a))",
    "x > 0; log(x) >= 2; x >= 7",
    "x >= 0; x / (1 + x^2) <= atan(x) <= x",
    "x > 0; atan(x) >= pi / 2 - 1 / x and atan(2) < 1.108",
    "log((exp(x) + exp(-x)) / 2) >= abs(x) - log(2)",
    "0 <= x <= 1 / 4; -log(1 - 4 * x^2) / 2 <= 8 * log(4 / 3) * x^2",
]


def lemma(text):
    *hypotheses, conclusion = (parse(part, NAMES) for part in text.split(";"))
    return Lemma(text, conclusion, tuple(hypotheses))


def is_proved(target):
    proof = prove_elementary(target)
    try:
        return bool(proof and Checker().check(proof))
    except ProofError:
        return False


@pytest.mark.parametrize("text", [*QUICK, *(pytest.param(text, marks=pytest.mark.soak) for text in LONG)])
def test_a_textbook_bound_is_proved(text):
    Checker().check(prove_elementary(lemma(text)))


@needs_coq
@pytest.mark.soak
@pytest.mark.parametrize("texts", [QUICK, LONG], ids=["quick", "long"])
def test_coq_accepts_the_proofs(texts):
    project = Project()
    for text in texts:
        project.declare(prove_elementary(lemma(text)))
    project.start()
    for proof in project.statements:
        project.add(proof)
    assert refusals(project) == []


def test_only_the_needed_facts_are_cited():
    proof = prove_elementary(lemma("a > 0; b > 0; y == exp(x); log(a) - log(b) <= (a - b) / b"))
    assert proof.steps == []
    assert [reason.rule for reason in proof.closing if isinstance(reason, RuleUse)] == [rules.chord_slope]


@pytest.mark.parametrize("text", ["x^2 >= 0", "exp(floor(x)) > 0", "log(x) <= x", "exp(x) / (x - x) > 0"])
def test_there_is_no_proof_outside_the_provers_field_or_a_terms_domain(text):
    assert prove_elementary(lemma(text)) is None


# A true bound, a point at which its sides meet, and one beyond its hypotheses at which it fails.
TIGHT = [
    ("exp(x) >= 1 + x", "0", None),
    ("x <= 1; exp(x) <= 1 + x + x^2", "0", "1.8"),
    ("x >= -1 / 2; log(1 + x) >= x - x^2", "0", "-0.69"),
    ("x >= 0; sin(x) >= x - x^3 / 6", "0", "-0.001"),
    ("x >= 0; log(1 + x) <= x / sqrt(1 + x)", "0", "-0.001"),
    ("x > 0; x * log(x) >= x - 1", "1", None),
    ("x >= 0; x^(1 / 3) <= (x + 2) / 3", "1", None),
    ("x >= 0; tanh(x) <= x", "0", "-0.001"),
    ("cos(x) >= 1 - x^2 / 2", "0", None),
    ("0 <= x <= 1; exp(x) <= 1 + (exp(1) - 1) * x", "1", "1.000000001"),
]


def nearby_falsehood(rng):
    """Return a lemma that differs slightly from a true one, and a point at which it fails or is not defined."""
    text, tight, beyond = rng.choice(TIGHT)
    true, place = lemma(text), f.term(Fraction(tight))
    given, (small, large) = true.hypotheses, true.states.args[:: 1 if isinstance(true.states, f.AtMost) else -1]
    tiny, inside = f.term(Fraction(1, 10 ** rng.randint(6, 12))), f.term(Fraction(rng.randint(1, 127), 128))
    match rng.choice(["constant", "strict", "notch", "pole", "log"] + ["domain"] * 2 * bool(beyond)):
        case "constant":
            states = small + tiny <= large
        case "strict":
            states = small < large
        case "notch":
            states, place = small + f.larger(0, 9 - abs(x - inside) / tiny) <= large, inside
        case "pole":
            states, place = small <= large + tiny**2 / (x - inside) ** 2, inside
        case "log":
            given = (*given, ~f.equal(x, inside))
            states, place = small <= large + 9 - tiny**2 * f.exp(-2 * f.log(abs(x - inside))), inside + tiny / 9
        case _:
            states, place = true.states, f.term(Fraction(beyond))
            given = (x >= min(place, 0), x <= max(place, 1))
    change = {x: rng.choice([1, -1, 2, Fraction(1, 4)]) * y + rng.choice([0, 1, Fraction(-1, 2)])}
    scale, shift = change[x].args[0].args[0], change[x].args[1]
    hypotheses = tuple(each.xreplace(change) for each in given)
    return Lemma("false", states.xreplace(change), hypotheses), (place - shift) / scale


@pytest.mark.parametrize("count", [12, pytest.param(200, marks=pytest.mark.soak)])
def test_no_false_statement_near_a_true_one_is_proved(count):
    rng = random.Random(count)
    for _ in range(count):
        false, place = nearby_falsehood(rng)
        with mpmath.workdps(60):
            point = {y: value(place, {})}
            assert all(value(each, point) for each in false.hypotheses)
            try:
                holds = value(false.states, point)
            except UNDEFINED:
                holds = False
        assert not holds, as_text(false.states)
        assert not is_proved(false), as_text(false.states)


@pytest.mark.parametrize(
    ("body", "symbol", "complaint"),
    [
        (-1 / x, x, "needs that not"),
        (f.log(x * x), x, "needs that"),
        (f.sqrt(x * x) - 9 * x**3, x, "needs that"),
        (abs(x), x, "does not apply"),
        (f.floor(x), x, "does not apply"),
        (x**-1, x, "does not apply"),
        (n, n, "does not apply"),
    ],
)
def test_the_derivative_rule_refuses_poles_kinks_and_whole_numbers(body, symbol, complaint):
    use = rules.monotone(x >= 0, bind(Lambda, [symbol], body), -1, 1)
    with pytest.raises(ProofError, match=complaint):
        Checker().check(Proof(Lemma("rises", x >= x)).qed(use))


def random_term(rng, depth):
    if depth == 0:
        return rng.choice([x, x, x, y, *map(f.term, (0, 1, 2, Fraction(-1, 3)))])
    kind = rng.choice([*calculus.CHAINED, f.Plus, f.Minus, f.Times, f.Quotient, f.Power])
    if kind is f.Power:
        return f.Power(random_term(rng, depth - 1), f.term(rng.randint(1, 4)))
    return kind(*(random_term(rng, rng.randrange(depth)) for _ in kind.takes))


def test_derivatives_agree_with_difference_quotients():
    rng, compared = random.Random(0), 0
    with mpmath.workdps(80):
        for _ in range(500):
            node, step = random_term(rng, 3), mpmath.mpf(10) ** -25
            point = {x: mpmath.mpf(rng.uniform(-2, 2)), y: mpmath.mpf(rng.uniform(0, 2))}
            try:
                if not all(value(need, point) for need in calculus.domain(node, x, f.Above)):
                    continue
                value(node.xreplace({x: f.term(Fraction(float(point[x])))}), point)
            except UNDEFINED:
                continue
            after, before = (value(node, point | {x: point[x] + side * step}) for side in (1, -1))
            assert mpmath.almosteq(value(calculus.derivative(node, x), point), (after - before) / (2 * step), 1e-20)
            compared += 1
    assert compared > 300


@needs_coq
@pytest.mark.soak
def test_coq_arrives_at_the_same_derivatives():
    rng, project = random.Random(1), Project()
    for number in range(40):
        use = rules.monotone(x >= 0, bind(Lambda, [x], random_term(rng, 3)), 0, y)
        needs, conclusion = use.rule.build(*use.arguments)
        project.declare(Proof(Lemma(f"slope {number}", conclusion, tuple(needs))).qed(*needs, use))
    project.start()
    for proof in project.statements:
        project.add(proof)
    assert refusals(project) == []


def test_taylor_confirms_true_bounds_and_no_others():
    rng = random.Random(0)
    with mpmath.workdps(60):
        for _ in range(40):
            node, unit = (
                rng.choice([f.exp, f.sin, f.cos])(Fraction(rng.randrange(-59, 60, 2), 7)),
                10 ** rng.randint(0, 12),
            )
            below = int(mpmath.floor(value(node, {}) * unit))
            low, high, far = (f.term(Fraction(below + step, unit)) for step in (-1, 2, 3))
            assert calculus.taylor_degree(node, low, high) >= 0
            for wrong in ((high - f.term(1) / unit, far), (low, low + f.term(1) / unit)):
                with pytest.raises(ProofError, match="no Taylor polynomial"):
                    calculus.taylor_degree(node, *wrong)
