"""A point gets what the script set up, and only rows that repeat each other are averaged."""

import importlib
import sys
from argparse import Namespace
from dataclasses import make_dataclass

import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn
from torch.nn.utils import parametrizations, prune

import ibverify
from ibverify.sweeps.isolation import seeds_at


def values(function, **arguments):
    return [row["value"] for row in ibverify.sweep(function, **arguments).records()]


@pytest.mark.parametrize(
    ("given", "part"),
    [
        (np.ones(1), lambda it: it),
        (torch.ones(1), lambda it: it),
        ((np.ones(1), np.zeros(1)), lambda it: it[0]),
        ({"rates": [1]}, lambda it: it["rates"]),
        (Namespace(rates=[1]), lambda it: it.rates),
        (make_dataclass("Frozen", ["rates"], frozen=True)([1]), lambda it: it.rates),
        (torch.nn.LayerNorm(1), lambda it: it.weight.data),
    ],
)
def test_a_change_to_an_argument_reaches_no_other_point(given, part):
    def scaled(n, shared):
        part(shared)[0] *= n
        return part(shared)[0]

    assert values(scaled, n=[2, 3, 5], shared=given) == [2, 3, 5]


def test_an_optimiser_still_trains_its_module_and_starts_anew():
    def trained(steps, model, optimiser):
        for _ in range(steps):
            optimiser.zero_grad()
            model.bias.sum().backward()
            optimiser.step()
        return model.bias[0]

    model = torch.nn.LayerNorm(1)
    optimiser = torch.optim.SGD(model.parameters(), lr=1, momentum=0.5)
    assert values(trained, steps=[2, 1], model=model, optimiser=optimiser) == [-2.5, -1]


@pytest.mark.parametrize("jobs", [1, 2])
def test_points_that_share_a_generator_draw_in_turn(jobs):
    expected, rng = np.random.default_rng(0).normal(size=6).tolist(), np.random.default_rng(0)
    assert values(lambda run: rng.normal(), run=range(2), jobs=jobs) == expected[:2]
    assert values(lambda run, held: held["rng"].normal(), run=range(2), held={"rng": rng}, jobs=jobs) == expected[2:4]
    (law := stats.norm()).random_state = rng
    assert values(lambda run, law: law.rvs(), run=range(2), law=[law], jobs=jobs) == expected[4:]


def test_workers_follow_the_scripts_seed_and_dtype(tmp_path):
    torch.set_default_dtype(torch.float64)
    try:
        seeds = [seeds_at(place)["torch"] for place in (0, 1)]
        expected = [torch.rand((), generator=torch.Generator().manual_seed(seed)).item() for seed in seeds]
        assert values(lambda run: torch.rand(()), run=[0, 1], jobs=2, store=tmp_path) == expected
    finally:
        torch.set_default_dtype(torch.float32)
    assert expected[0] != expected[1]
    assert not list(tmp_path.glob("units/point*"))


def test_seeds_whose_rows_do_not_correspond_are_not_averaged():
    def scores(*orders):
        def rows(seed):
            return [{"method": name, "score": "ab".index(name) * 10 + seed} for name in orders[seed]]

        return [row[-1] for row in ibverify.sweep(rows, seed=[0, 1]).table().rows]

    assert scores("ab", "ab") == ["0.5 (0 to 1)", "10.5 (10 to 11)"]
    assert scores("ab", "ba") == ["0", "10", "11", "1"]
    assert scores("aa", "a") == ["0", "0", "1"]


@pytest.mark.parametrize(
    "change",
    [
        lambda model: prune.l1_unstructured(model[0], "weight", 0.5),
        lambda model: parametrizations.spectral_norm(model[0]),
        lambda model: model[0].requires_grad_(False),
        lambda model: model.bfloat16(),
        lambda model: model.eval(),
        lambda model: model[0].register_forward_hook(lambda layer, inputs, output: output + 1),
        lambda model: model.insert(1, nn.Tanh()),
    ],
)
def test_a_change_to_a_modules_layers_reaches_no_other_point(change):
    def measured(changes, model):
        torch.manual_seed(1)
        if changes:
            change(model)
        loss = model(torch.randn(4, 2, dtype=model[0].bias.dtype)).exp().sum()
        loss.backward()
        return (loss + sum(weight.grad.abs().sum() for weight in model.parameters() if weight.requires_grad)).item()

    def build():
        torch.manual_seed(0)
        return nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Linear(3, 1))

    expected = [measured(changes, build()) for changes in (True, False, True)]
    assert expected[0] != expected[1]
    assert values(measured, changes=[True, False, True], model=build()) == expected


HELPERS = """
import os, threading
import numpy as np

lock, rate, data, rng = threading.Lock(), 1, {"x": np.ones(3), "names": {"a", "b"}}, np.random.default_rng(0)

class Settings:
    rate = 1

def scaled(n):
    with lock:
        return {"value": n * rate * Settings.rate * data["x"][0], "process": os.getpid()}

def drawn(run):
    return rng.normal()
"""


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    (tmp_path / "sweep_helpers.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("sweep_helpers")
    del sys.modules["sweep_helpers"]


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda helpers: setattr(helpers, "rate", 5), "rate"),
        (lambda helpers: helpers.data["x"].fill(5), "data"),
        (lambda helpers: setattr(helpers.Settings, "rate", 5), "Settings.rate"),
    ],
)
def test_what_the_script_set_in_a_module_holds_with_two_jobs(helpers, caplog, change, name):
    change(helpers)
    assert values(helpers.scaled, n=[1, 2], jobs=2) == [5, 10]
    assert f"sweep_helpers.{name} has another value" in caplog.text


def test_a_module_that_is_as_imported_runs_on_workers(helpers):
    processes = {row["process"] for row in ibverify.sweep(helpers.scaled, n=[1, 2], jobs=2).records()}
    assert helpers.scaled(1)["process"] not in processes


def test_points_that_share_a_modules_generator_draw_in_turn(helpers):
    assert values(helpers.drawn, run=range(4), jobs=2) == np.random.default_rng(0).normal(size=4).tolist()


@pytest.mark.parametrize("network", [{"model": nn.Linear(2, 1)}, {"kernels": (2,)}])
def test_a_run_that_two_swept_seeds_share_counts_once(network):
    options = {"data": ([[2, 1], [1, 3], [-1, -2]], [1, 1, -1]), "epochs": [1], **network}
    overlapping = ibverify.sweep(ibverify.train, seed=[0, 1], seeds=2, **options)
    assert overlapping.table().rows == ibverify.sweep(ibverify.train, seeds=3, **options).table().rows


def test_a_lazy_layer_starts_anew_at_each_point():
    assert values(lambda n, layer: layer(torch.ones(n)).numel() * n, n=[2, 3], layer=nn.LazyLinear(1)) == [2, 3]
