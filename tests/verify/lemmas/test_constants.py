"""A constant passes only if it has settled, and its growth is placed and named rightly."""

import math
import re
from pathlib import Path

import pytest
from flint import fmpq

import ibverify
from ibverify.language.lemmas.clauses import read_lemmas
from ibverify.verify.lemmas.growth import Growth, Trend
from ibverify.verify.lemmas.paths import DEEPEST, root

TEXT = (Path(__file__).parents[2] / "data" / "growth.lemmas").read_text("utf-8")
LEMMAS = {lemma.id: lemma for lemma in read_lemmas(TEXT)}
QUICK = {
    "discount": "C grows as g → 1",
    "between_two": "C grows as [ab] → ",
    "along_a_curve": "C grows as d → ∞, n → ∞",
    "odd_sizes": "C grows as n → ∞",
    "iterated_log": "C grows as x → ∞",
    "attention": "C grows as x → .*∞",
    "levels_off_late": r"C = 1e\+05 was enough",
    "log_vanishes_at_one": "C = 1.443 was enough from size 2 on",
    "a_constant_is_for_all_sizes": "no C will do",
    "irrational_pole": "C grows as x → 1.414",
    "removable_pole": "C = 0.5 was enough",
    "logistic_loss_is_not_strongly_convex": "c falls as x → -?∞",
    "log_against_a_small_power": "C = 134[34] was enough",
    "two_sizes_with_a_log": r"C grows like log\(n\)",
    "tied_sizes": "C grows like",
    "contraction_to_a_third": "C = 0.6667 was enough",
    "wave": "C grows as x → -?∞",
}


def listed_verdicts():
    for name, verdict in re.findall(r"(?m)^lemma (\w+) +#.*\b(tested|not_reproduced|inconclusive)$", TEXT):
        for seed in range(2):
            marks = () if seed == 0 and name in QUICK else pytest.mark.soak
            yield pytest.param(name, seed, verdict, marks=marks, id=f"{name}-{seed}")


def test_every_statement_has_a_verdict():
    assert {case.values[0] for case in listed_verdicts()} == LEMMAS.keys() >= QUICK.keys()


@pytest.mark.parametrize(("name", "seed", "verdict"), [*listed_verdicts()])
def test_listed_verdicts(name, seed, verdict):
    result = ibverify.lemma(LEMMAS[name], seed=seed, examples=10).result
    assert result.verdict == verdict, result.detail
    assert re.match(QUICK.get(name, ""), result.evidence)


def test_an_end_is_drawn_and_stored(tmp_path):
    found = ibverify.lemma(LEMMAS["horizon_with_a_log"])
    ((panel,),) = (figure.panels for figure in found.figures)
    (series,) = panel.series
    assert series.label == "as g → 1"
    assert series.y[-1] == pytest.approx(2 * series.y[-2], rel=0.01)
    assert found.result.constant["greatest"] == series.y[-1]
    found.save(tmp_path)
    assert list(tmp_path.rglob("constant-horizon_with_a_log.png"))


def growth(law, doublings):
    return Growth("n", {2**k: law(2**k) for k in range(doublings + 1)})


@pytest.mark.parametrize("doublings", [8, 14])
@pytest.mark.parametrize(
    ("law", "trend"),
    [
        (lambda n: 1 - 1 / n, Trend.BOUNDED),
        (lambda n: 3 - n**-0.5, Trend.BOUNDED),
        (lambda n: 1 - 1 / math.log(n + 1), Trend.BOUNDED),
        (lambda n: 1 / n, Trend.BOUNDED),
        (lambda n: 1 + 0.005 * math.sin(n), Trend.BOUNDED),
        (lambda n: n**0.1, Trend.GROWING),
        (lambda n: 100 + n.bit_length(), Trend.GROWING),
        (lambda n: 1 + n / 1e6, Trend.GROWING),
        (lambda n: math.log(math.log(n + 2)), Trend.UNCLEAR),
        (lambda n: n / (1 + n / 1e6), Trend.UNCLEAR),
        (lambda n: 100 + math.log(math.log(n + 2)), Trend.UNCLEAR),
    ],
)
def test_growth_is_told_from_levelling_off(law, trend, doublings):
    assert growth(law, doublings).trend() is trend


def test_growth_that_a_number_in_the_statement_may_end_is_unclear():
    assert growth(lambda n: min(math.log(n), 20), 14).trend(scale=20) is Trend.UNCLEAR
    assert growth(lambda n: n / 20, 14).trend(scale=20) is Trend.GROWING


@pytest.mark.parametrize(
    ("law", "name"),
    [
        (lambda n: 5 + math.sqrt(n), "n^0.5"),
        (lambda n: (n - 1) / 2, "n^1"),
        (lambda n: 3 + math.log(n), "log(n)"),
        (lambda n: math.sqrt(1 + math.log(n)), "sqrt(log(n))"),
        (lambda n: n * math.log(n), ""),
        (lambda n: math.sqrt(n) / math.log(n + 1), ""),
        (lambda n: math.log(n) ** 2, ""),
        (lambda n: math.log(n) ** 0.75, ""),
    ],
)
def test_a_law_is_named_only_if_it_is_the_law(law, name):
    assert growth(law, 14).law() == name


@pytest.mark.parametrize("power", [1, 2, 5])
def test_a_root_of_any_order_is_found_to_the_full_depth(power):
    found = root(lambda x: (x**2 - 2) ** power, fmpq(6, 5))
    assert abs(found**2 - 2) < fmpq(2) ** -(DEEPEST + 50)
    assert root(lambda x: (3 * x - 1) ** power, fmpq(1)) == fmpq(1, 3)
