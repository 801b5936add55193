"""Induction proves statements of any length, and none of the false ones near them."""

import random
from fractions import Fraction

import pytest

import ibverify
from ibverify.language.lemmas.clauses import read_lemmas
from ibverify.proofs.coq.compiler import coq_version
from ibverify.proofs.provers.driver import prove_typed

T = "for T: count; "
ROOTS = "sum(1 / sqrt(t) for t in range(1, T + 1))"
HARMONIC = "sum(1 / t for t in range(1, T + 1))"

# Each text is true with the first filling and false with the second.
QUICK = [
    ("for x: real; for n: count; given x >= {}; show (1 + x)^n >= 1 + n * x", "-1", "-4"),
    (T + "for q: real; given 0 <= q < 1; let x[0] = {}; let x[t + 1] = q * x[t] + 1; show x[T] <= 1 / (1 - q)", 0, 2),
    ("for n: count; given n >= {}; show 2^n >= n^2", 4, 3),
]
SLOW = [
    (T + "show sum(1 / 2^t for t in range(T)) < {}", 2, 1.9999),
    ("for r: vector(T); for g: real; given 0 <= g < 1, r <= {}; show sum(t < T: g^t * r[t]) <= 1 / (1 - g)", 1, 1.01),
    (
        T + "have 1 / (t + 2)^2 <= 1 / (t + 1) - 1 / (t + 2) for t in range(T); show sum(t < T: 1 / (t + 2)^2) <= {}",
        1,
        0.6,
    ),
    (T + "show sum(t^2 for t in range(T + 1)) == T * (T + 1) * (2 * T + {}) / 6", "1", "T"),
    (T + f"show {ROOTS} <= 2 * sqrt(T) - {{}}", 1, 1.01),
    (T + f"show {HARMONIC} <= {{}} + log(T)", 1, 0.99),
    (T + f"show {HARMONIC} >= log(T + 1) * {{}}", 1, 1.01),
    (T + "for q: real; given 0 <= q < 1; show sum(q^t for t in range(T)) <= {} / (1 - q)", 1, 0.999),
    (T + "show sum(1 / (t * (t + 1)) for t in range(1, T + 1)) < {}", 1, 0.999999),
    ("for a: vector(n); given a >= {}; show prod(1 + a) >= 1 + sum(a)", 0, -0.1),
    (
        "for a: vector(T); given a > 0; show sum(t < T: a[t] / sqrt(sum(s < t + 1: a[s]))) <= {} * sqrt(sum(a))",
        2,
        1.9,
    ),
    (
        "for a: vector(T + 1); for q: real; given q >= {}, for t < T: a[t + 1] <= q * a[t]; show a[T] <= q^T * a[0]",
        0,
        -1,
    ),
    (T + "for u: vector(n); let x[0] = u; let x[t + 1] = x[t] / 2; show 4^T * norm(x[T])^2 == {} * u @ u", 1, 2),
    (T + "for s: real; given 0 <= s <= {}; let x[0] = s; let x[t + 1] = x[t] * (1 - x[t]); show 0 <= x[T] <= 1", 1, 2),
    (T + "let x[0] = 2; let x[t + 1] = x[t] / 2 + 1 / x[t]; show x[T]^2 >= {}", 2, 2.0001),
    ("for a: vector(T); let m[0] = 0; let m[t + 1] = m[t] + (a[t] - m[t]) / (t + {}); show m[T] == mean(a)", 1, 2),
    (
        "for a: vector(T + 1); for g: vector(T); given a >= {}, for t < T: a[t + 1] <= a[t] - g[t]^2; "
        "show sum(g^2) <= a[0]",
        0,
        -1,
    ),
]


def proof_of(text):
    return prove_typed(*read_lemmas(text))


@pytest.mark.parametrize(
    ("text", "true", "false"), [*QUICK, *(pytest.param(*it, marks=pytest.mark.soak) for it in SLOW)]
)
def test_a_true_statement_is_proved_and_a_false_one_near_it_is_not(text, true, false):
    assert proof_of(text.format(true))
    assert not proof_of(text.format(false))


def near_misses(seed):
    """Return a true statement about a random recursion or sum, and then false ones near it."""
    rng = random.Random(seed)
    q, b = Fraction(rng.randint(1, 9), 10), rng.randint(1, 5)
    head, left, right = rng.choice(
        [
            (f"let x[0] = 0; let x[t + 1] = {q} * x[t] + {b}; ", "x[T]", f"{b / (1 - q)} * (1 - ({q})^T)"),
            ("", f"sum({b} * t + {q} for t in range(T))", f"{b} * T * (T - 1) / 2 + {q} * T"),
            ("", f"sum(1 / ((t + {b}) * (t + {b + 1})) for t in range(T))", f"1 / {b} - 1 / (T + {b})"),
            ("", f"prod((t + {b + 1}) / (t + {b}) for t in range(T))", f"(T + {b}) / {b}"),
        ]
    )
    tiny, late = Fraction(1, 10 ** rng.randint(1, 9)), 10 ** rng.randint(2, 9)
    # The sides are equal, so each change makes the bound false exactly where the change is negative.
    changes = [f"- {tiny}", f"+ (T - 1) - {tiny}", f"+ {tiny} * ({late} - T)", f"+ (T - {b})^2 - {tiny}"]
    return [f"{T}{head}show {left} <= {right} {change}" for change in ("", *changes)]


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(25))
def test_no_bound_is_proved_that_fails_at_the_start_at_one_length_or_far_out(seed):
    true, *false = near_misses(seed)
    assert proof_of(true)
    assert [text for text in false if proof_of(text)] == []


@pytest.mark.soak
@pytest.mark.skipif(not coq_version(), reason="Coq is not installed")
def test_coq_accepts_each_proof_for_all_lengths(tmp_path):
    texts = (f"lemma case{number}\n{text.format(true)}\n" for number, (text, true, _) in enumerate(QUICK + SLOW))
    (tmp_path / "induction.lemmas").write_text("".join(texts))
    found = ibverify.certify(tmp_path / "induction.lemmas")
    assert {each.id: each.reason for each in found.claims if not each.certified} == {}
    assert len(found.claims) == len(QUICK + SLOW)
