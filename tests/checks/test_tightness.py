import json

import pytest

import ibverify


def assert_within_two_percent(results):
    assert [result["id"] for result in results] == ["cnn.lemma5"] * 2 + ["cnn.thm6.corrected"] * 2
    for result in results:
        assert (result["n"], result["kernels"], result["instance"]["kernel_sizes"]) == (4, [2], [2])
        assert 0 <= result["slack"] < 0.02, result


@pytest.mark.soak
def test_the_optimiser_reaches_both_sides_of_both_bands(cli):
    status, out, _ = cli("tightness", "cnn.lemma5", "cnn.thm6.corrected", "--n", 4, "--kernels", 2, "--json")
    assert status == 0
    assert_within_two_percent(json.loads(out)["results"])


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(1, 5))
def test_it_does_so_from_other_seeds(seed):
    assert_within_two_percent(ibverify.tightness("cnn.lemma5", "cnn.thm6.corrected", seed=seed).to_json()["results"])


def test_a_network_beyond_the_generators_is_refused(cli):
    status, _, err = cli("tightness", "--n", 99)
    assert status == 2
    assert "--n 4" in err
