"""The driver on an explorer of a user's own, whose one statement fails only at a large size and in a narrow valley."""

from dataclasses import dataclass

import numpy as np
import pytest

from ibverify.claims import Claim, Measurement, Paper, Quantity, exact
from ibverify.verify.conjectures.search import ConjectureSearch
from ibverify.verify.engine.explorer import Explorer
from ibverify.verify.engine.laboratory import Laboratory
from ibverify.verify.engine.settings import Settings
from ibverify.verify.engine.strategies import SearchedExperiment
from ibverify.verify.engine.verdicts import examine

height = Quantity("height", "at most n, which it is at (2, -3)")


@dataclass(frozen=True)
class Point:
    n: int
    x: float
    y: float


def peak(n, x, y):
    return n / (1 + 100 * (x + y + 1) ** 2 + (x - 2) ** 2)


class Peaks(Explorer):
    axes = shown = ("n",)
    limits, instance_type = "", Point
    effort, tolerances = 0.5, (0.25,)

    def grid(self):
        n = np.array([1, 2, 3, 4, 8, 16, 32])
        return {"n": n, "size": n, "looseness": 0 * n, "estimated": n, "tier": np.array([0, 0, 0, 0, 1, 2, 3])}

    def sample(self, sizes, rng, count):
        return rng.standard_normal((count, 2))

    def estimate(self, sizes, vectors, tolerance):
        assert (self.effort, tolerance) == (0.5, 0.25)
        return [{"height": peak(sizes["n"], *vectors.T)}]

    def instance(self, sizes, vector):
        return Point(sizes["n"], *map(float, vector))

    def measure(self, point):
        return Measurement({height: exact(peak(point.n, point.x, point.y))}, certified=True)

    def rounder(self, point):
        return (Point(point.n, round(point.x, digits), round(point.y, digits)) for digits in range(3))


def examined(bound):
    explorer = Peaks(Claim(id="peak", title="", source=Paper("Me", "Notes").at("1"), states=height <= bound))
    experiment = SearchedExperiment(**vars(explorer.experiment()), strategy=ConjectureSearch(explorer, 0))
    return examine(explorer.claim, [experiment], Laboratory(Settings(examples=5)))


@pytest.mark.parametrize(("bound", "n"), [(1.9, 2), (15.5, 16), (31, 32)])
def test_sizes_grow_while_the_slack_falls_and_the_find_is_shrunk(bound, n):
    assert examined(bound).counterexample.instance == {"n": n, "x": 2, "y": -3}


def test_a_slack_that_still_falls_at_the_largest_size_is_reported():
    result = examined(40)
    assert result.verdict == "tested"
    assert result.remarks[0] == "The decided instances had n = 1 to 4, 8, 16, 32."
    assert "still falling" in result.remarks[1]
