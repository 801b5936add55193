"""A point gets what the script set up, and only rows that repeat each other are averaged."""

from argparse import Namespace

import numpy as np
import pytest
import torch
from scipy import stats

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
