"""A robustness that is not certified is shown roughly, beside a range that holds."""

import re
from dataclasses import replace

import numpy as np
import pytest

import ibverify
from ibverify.output.table import bounds_text

X = np.random.default_rng(0).standard_normal((4, 3, 3))
DATA = X, [1, 1, -1, -1]


@pytest.mark.parametrize("norm", [1, 2, "inf"])
@pytest.mark.parametrize("options", [{}, {"channels": 2, "bias": True}], ids=str)
def test_the_range_from_a_worse_predictor_holds_the_certified_optimum(norm, options):
    study = ibverify.margin(DATA, [1, 3, "1x3"], norm=norm, **options)
    for best in study.results:
        assert best.certified_global
        lower, upper = study.robustness_range(replace(best, cost=1.01 * best.cost))
        assert lower <= best.robustness_in(norm) <= upper * (1 + 1e-6)


def test_tables_give_an_uncertified_optimum_two_digits_and_its_range():
    training = ibverify.train(DATA, [(2, 2, 2), 1], epochs=1)
    deep, dense = training.optima.results
    assert (deep.certified_global, dense.certified_global) == (False, True)
    for study, column in ((training.optima, 1), (training, 3)):
        rough, certain = (row[column] for row in study.table().rows)
        value, lower, upper = map(float, re.fullmatch(r"~(\S+) \((\S+) to (\S+)\)", rough).groups())
        assert value == float(f"{deep.robustness:.2g}")
        assert lower <= study.records()[0]["optimum_at_least"] < deep.robustness < dense.robustness <= upper
        assert float(certain) == pytest.approx(dense.robustness, rel=1e-3)


def test_bounds_are_rounded_outwards():
    assert bounds_text(0.1299, 0.1301, 2) == "0.12 to 0.14"
    assert (bounds_text(None, 2.001, 3), bounds_text(0, np.inf, 3)) == ("at most 2.01", "0 to inf")
