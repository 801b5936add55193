"""Every universal claim as a Hypothesis property, on each experiment that measures it."""

from collections import Counter

import pytest
from hypothesis import given

from ibverify.language.claim import Expectation, Kind
from ibverify.language.evaluation import Outcome
from ibverify.ledger.index import all_claims
from ibverify.verify.engine.laboratory import measure
from ibverify.verify.engine.settings import Settings
from ibverify.verify.engine.trial import judge_sample
from ibverify.verify.experiments import experiments_for
from ibverify.verify.properties import instances

UNIVERSAL = [claim for claim in all_claims() if claim.kind is Kind.UNIVERSAL]


def check_property(claim, experiment, outcomes):
    def holds_on(instance):
        judgement = judge_sample(claim, measure(experiment, instance))
        outcomes[judgement.outcome] += 1
        assert judgement.outcome is not Outcome.VIOLATED, f"{claim.id} is violated"

    for case in experiment.cases(Settings()):
        holds_on(case)
    if experiment.generate:
        given(instances(experiment))(holds_on)()


# These train networks or solve many programs. The run of the ledger tests them in CI.
SLOW = ("cnn.thm3.corrected", "cnn.thm10", "cnn.thm10.relu", "cnn.extra.excess_cost", "spheres.thm3.corrected")
HOLDING = [
    pytest.param(claim, id=claim.id, marks=[pytest.mark.soak] if claim.id in SLOW else [])
    for claim in UNIVERSAL
    if claim.expected is Expectation.HOLDS
]


@pytest.mark.parametrize("claim", HOLDING)
def test_no_instance_violates(claim):
    outcomes = Counter()
    for experiment in experiments_for(claim):
        check_property(claim, experiment, outcomes)
    assert outcomes[Outcome.SATISFIED], f"no instance was decided: {outcomes}"


@pytest.mark.parametrize("claim", [c for c in UNIVERSAL if c.expected is Expectation.FAILS], ids=lambda c: c.id)
def test_an_erratum_fails_as_a_property(claim):
    def check_everywhere():
        for experiment in experiments_for(claim):
            check_property(claim, experiment, Counter())

    with pytest.raises(AssertionError, match="is violated"):
        check_everywhere()
