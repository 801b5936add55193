"""The full ledger, run once."""

import pytest

import ibverify
from ibverify.output.result import as_json
from ibverify.theory.claim import Expectation, Kind
from ibverify.theory.ledger import all_claims, all_proofs


@pytest.mark.parametrize("claim", all_claims(), ids=lambda claim: claim.id)
def test_verdict_is_as_expected(ledger_run, claim):
    result = ledger_run[claim.id]
    if claim.id == "cnn.fig1.photos":
        assert result.verdict == "skipped", "the quick profile has no photos"
        return
    assert result.verdict.holds if claim.expected is Expectation.HOLDS else result.verdict.fails, result.detail
    assert result.instances > 0
    assert (result.counterexample is not None) == (result.verdict == "refuted")


def test_ids_are_unique_and_errata_have_corrections():
    ids = [claim.id for claim in all_claims()]
    assert len(ids) == len(set(ids))
    for claim in all_claims():
        assert set(claim.uses) <= set(all_claims())
        if claim.expected is Expectation.FAILS and claim.kind is Kind.UNIVERSAL:
            assert claim.erratum
            assert claim.correction_id in ids


def test_only_meanings_with_an_infimum_are_not_compared_in_full(ledger_run):
    proved = [result for result in ledger_run if result.verdict == "proved"]
    assert {result.claim for result in proved} == {proof.target for proof in all_proofs()}
    for remark in (remark for result in proved for remark in result.remarks if "taken on trust" in remark):
        for name in remark.partition(": ")[2].removesuffix(".").split("; "):
            assert name == "global_minimiser" or name.endswith("compared from above only)")


def test_a_claim_alone_gives_what_it_gives_in_the_full_run(ledger_run):
    for result in ibverify.check("cnn.lemma13", "spheres.thm5*"):
        assert result.to_json() == ledger_run[result.id].to_json()


def test_every_stored_counterexample_replays(ledger_run, tmp_path):
    refuted = [result for result in ledger_run if result.counterexample]
    assert refuted
    for result in refuted:
        path = tmp_path / "counterexample.json"
        path.write_text(as_json(result.counterexample.to_json()))
        assert ibverify.replay(path).counterexample == result.counterexample


def test_figure_2_has_both_transitions_where_the_reference_has_them(ledger_run):
    (figure,) = ledger_run["spheres.fig2"].figures
    adversarial, _, _, theorem5, ridge = figure.panels[0].series
    accuracy = dict(zip(adversarial.x, adversarial.y, strict=True))
    assert (accuracy[760], accuracy[910], accuracy[1060]) == (0, 0.5, 1)
    assert theorem5.x == pytest.approx([1310, 1614], abs=3)
    assert ridge.x == pytest.approx([826, 994], abs=3)


def test_the_false_alarm_rate_of_a_whole_run(ledger_run):
    assert 0 < ledger_run.to_json()["false_alarm"] <= 1e-4


def test_every_erratum_has_a_certified_witness(ledger_run):
    assert {result.counterexample.rigour for result in ledger_run if result.counterexample} == {"exact", "interval"}


def test_the_table_fits_80_columns(ledger_run):
    assert max(map(len, ledger_run.table().as_text().splitlines())) <= 80


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(20))
def test_every_seed_gives_the_expected_verdicts(seed):
    run = ibverify.check_all(seed=seed)
    assert run.exit_code == 0, run
