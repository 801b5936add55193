import json
from dataclasses import replace

import numpy as np
import pytest

import ibverify
from ibverify.theory.cnn.robustness import robustness_bounds
from ibverify.theory.cnn.vocabulary import eps, eps_dense
from ibverify.verify.cnn import own_data
from ibverify.verify.engine.laboratory import Laboratory
from ibverify.verify.engine.settings import Settings
from ibverify.verify.engine.verdicts import examine


def saved(path, *shape, scale=1.0):
    rng = np.random.default_rng(0)
    x = scale * rng.standard_normal((30, *shape))
    np.savez(path, x=x, y=np.sign(x.reshape(30, -1) @ rng.standard_normal(x[0].size)))
    return path


@pytest.mark.parametrize(("shape", "scale"), [((6,), 1e-6), ((3, 3), 1e6), ((1,), 1.0)])
def test_the_bounds_are_decided_on_a_users_data(tmp_path, shape, scale):
    settings = Settings(data=ibverify.load_dataset(saved(tmp_path / "own.npz", *shape, scale=scale)))
    for experiment in (own_data.optimum_on_own_data, own_data.minimiser_on_own_data):
        result = examine(experiment.claims[-1], [experiment], Laboratory(settings))
        assert result.undecided == 0
        assert result.instances >= min(shape[0], 2)


def test_a_wrong_bound_is_refuted_on_it(tmp_path):
    settings = Settings(data=ibverify.load_dataset(saved(tmp_path / "own.npz", 40)))
    wrong = replace(robustness_bounds, states=eps >= eps_dense)
    assert examine(wrong, [own_data.minimiser_on_own_data], Laboratory(settings)).verdict == "refuted"


def test_the_command_says_what_it_read_and_never_reuses_other_data(cli, tmp_path):
    remarks = []
    for scale in (1, 2):
        arguments = "--data", saved(tmp_path / "own.npz", 6, scale=scale), "--limit", 20, "--out", tmp_path / "run"
        status, out, err = cli("check", "cnn.extra.cheap_predictor", "--examples", 2, "--json", *arguments)
        assert status == 0
        assert "20 signals of size 6" in err
        remarks.append(json.loads(out)["claims"][0]["remarks"])
    assert remarks[0] != remarks[1]
    stored = json.loads((tmp_path / "run" / "results.json").read_text())
    assert stored["claims"][0]["display"]["command"].endswith("own.npz --limit 20")
    assert (tmp_path / "run" / "cnn-own-data.png").exists()


def test_data_that_cannot_be_used_is_refused(cli, tmp_path):
    np.savez(tmp_path / "clash.npz", x=[[1, 0], [2, 0]], y=[1, -1])
    assert "not separable" in cli("check", "cnn.thm6.upper", "--data", tmp_path / "clash.npz")[2]
    assert "cnn.lemma5" in cli("check", "spheres.thm1", "--data", tmp_path / "clash.npz")[2]
    assert "Name one with --data" in cli("check", "cnn.lemma5", "--limit", 5)[2]
