"""The fixed cases of the CNN paper show what they are there for, and its coverage table is complete."""

import re
from dataclasses import replace

import numpy as np
import pytest

from ibverify.language.evaluation import Outcome, judge
from ibverify.runs.runner import run_claims
from ibverify.theory.cnn import CLAIMS, exceptions, robustness
from ibverify.theory.cnn.coverage import COVERAGE
from ibverify.theory.cnn.vocabulary import eps, eps_dense
from ibverify.verify.cnn import training, witnesses
from ibverify.verify.engine.settings import Settings


def test_one_layer_can_train_to_below_the_band():
    values = training.limit_of_training.measure(training.SHALLOW_RUN).values
    assert judge(robustness.trained_robustness_bounds, values).outcome is Outcome.VIOLATED
    (low, high), dense = values[eps][0].floats(), values[eps_dense][0].floats()[0]
    assert low < dense * (1849 / 6205) ** 0.5 < high


def test_a_witness_with_kernels_that_are_not_optimal_is_no_witness():
    claim, experiment = exceptions.rises_with_depth, witnesses.two_depths
    (case,) = experiment.cases(Settings())
    wrong = replace(case, kernels=np.array([[1.0, 1.0], [10.0, 9.0]]))
    run = run_claims([claim], Settings(), lambda _: [replace(experiment, cases=lambda _: [wrong])])
    assert run[claim.id].verdict == "inconclusive"


@pytest.mark.parametrize(("kind", "last"), [("Eq.", 90), ("(?:Definition|Lemma|Theorem)", 16), ("Figure", 2)])
def test_coverage_has_every_numbered_item_in_order(kind, last):
    spans = (span for item, _ in COVERAGE for span in re.findall(rf"{kind} (\d+)-?(\d*)", item))
    numbers = [number for first, end in spans for number in range(int(first), int(end or first) + 1)]
    assert list(dict.fromkeys(numbers)) == list(range(1, last + 1))


def test_coverage_names_every_claim_of_the_paper_and_no_unknown_one():
    named = {claim_id for _, checks in COVERAGE if isinstance(checks, tuple) for claim_id in checks}
    assert {claim.id for claim in CLAIMS if not claim.is_extra} <= named <= {claim.id for claim in CLAIMS}
