"""The search space of conjectures about the spheres.

A vector holds the logarithms of r1, of r2/r1 − 1 and of β, and then the directions if they are few. More are
drawn from the seed among the sizes. The estimates take Lemma 4 and Theorem 3 as a short cut, which no measurement does.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from ibverify.errors import SolverError
from ibverify.language.claim import Claim
from ibverify.language.evaluation import Evaluation
from ibverify.language.formula import Named, Node
from ibverify.language.interval import Interval
from ibverify.language.isolation import definitions
from ibverify.numerics.arrays import Array
from ibverify.numerics.spheres.kernels import NeuralKernel
from ibverify.verify.engine.estimates import Estimates, value
from ibverify.verify.engine.explorer import Explorer, Sizes, named, significant
from ibverify.verify.engine.measurement import Measurement
from ibverify.verify.spheres.quantities import (
    DEEPEST,
    MOST_IN_BALLS,
    MOST_POINTS,
    Points,
    exact_number,
    measured,
    written,
)

_PARAMETERS = ("beta", "r2", "r1")
_SIZES = ("n", "n_inner", "n_outer", "d", "depth")
_MOST_MOVED = 40  # Entries of the directions.
_LARGER = [401, 1001]  # Numbers of points that are searched only while the slack falls.
_WORST_CONDITION = 1e8


class SpheresExplorer(Explorer):
    """Its sizes are kernels with a dimension and a number of points on each sphere."""

    axes = ("n", "n_inner", "d", "depth", "ntk")
    shown = ("n", "d", "depth")
    limits = f"The search reaches {MOST_POINTS} points, dimensions from 2 to 1000, and depths from 2 to {DEEPEST}."
    instance_type = Points

    def __init__(self, claim: Claim) -> None:
        super().__init__(claim)
        self._pinned = definitions(claim.given, _PARAMETERS, (*_PARAMETERS, *_SIZES))

    def grid(self) -> Mapping[str, Array]:
        inner, outer = (self.sizes_for([name], (0, 1, 2, 3, 4), MOST_POINTS) for name in ("n_inner", "n_outer"))
        splits = set(itertools.product(inner, outer))
        for count in self.sizes_for(["n"], (1, 2, 3, 4, 6, 8, 12, 24, 60, 160), MOST_POINTS) + _LARGER:
            shares = (count * quarters // 4 for quarters in range(5))
            splits |= {(part, count - part) for part in (*shares, count // 3, *inner, *(count - k for k in outer))}
        splits |= {(count, count) for count in (*inner, *outer)}
        usable = [split for split in sorted(splits) if min(split) >= 0 and 1 <= sum(split) <= MOST_POINTS]
        dims = self.sizes_for(["d"], (2, 3, 5, 10, 30, 100), 1000)
        depths = self.sizes_for(["depth"], (2, 3, 4, 6, 10), DEEPEST)
        split, d, depth, ntk = (axis.ravel() for axis in np.meshgrid(range(len(usable)), dims, depths, (0, 1)))
        n_inner, n_outer = np.array(usable)[split].T
        n = n_inner + n_outer
        size = n * d + depth + 10 * (n_inner * n_outer == 0)  # One with both labels says more.
        columns = {"n": n, "n_inner": n_inner, "n_outer": n_outer, "d": d, "depth": depth, "ntk": ntk, "nngp": 1 - ntk}
        tier = np.isin(n, _LARGER) * np.searchsorted(_LARGER, n, side="right")
        return columns | {"tier": tier} | {"size": size, "looseness": np.zeros_like(n), "estimated": np.ones_like(n)}

    def sample(self, sizes: Sizes, rng: np.random.Generator, count: int) -> Array:
        parameters = rng.normal([0, -0.2, 0], [0.3, 0.5, 0.5], (count, 3))
        parameters[rng.random(count) < 0.05, 2] = -6  # No bias.
        return np.hstack([parameters, rng.standard_normal((count, _moved(sizes)))])

    def estimate(self, sizes: Sizes, vectors: Array, tolerance: float) -> Sequence[Estimates]:
        known = self._parameters(sizes, vectors)
        r1, r2, beta = known["r1"], known["r2"], known["beta"]
        if _moved(sizes):
            sums = _block_sums(sizes, vectors[:, 3:].reshape(len(vectors), sizes["n"], -1))
        else:
            sums = _drawn_block_sums(tuple(sizes.items()))
        inner, mixed, outer = sums[:, 0, 0] / r1**2, sums[:, 0, 1] / (r1 * r2), sums[:, 1, 1] / r2**2
        ordered = np.where((r1 > 0) & (r1 < r2) & (beta >= 0), 1, np.nan)
        gamma_C, s_C = (inner - outer) * ordered, (inner + 2 * mixed + outer) * ordered
        gamma = gamma_C / (1 + beta**2 * s_C)
        g, t1, t2 = beta**2 * gamma, r1 / (r2 - r1), r2 / (r2 - r1)
        a_adv = (sizes["n_outer"] * (g > t1) + sizes["n_inner"] * (g > t2)) / sizes["n"] + 0 * g
        derived = {"gamma": gamma, "g": g, "a_adv": a_adv, "gamma_C": gamma_C, "s_C": s_C, "t1": t1, "t2": t2}
        return [{name: each * ordered for name, each in known.items()} | derived]

    def _parameters(self, sizes: Sizes, vectors: Array) -> dict[str, Any]:
        r1, gap, beta = 10 ** np.clip(2 * vectors[:, :3].T, [[-12], [-6], [-12]], 12)
        known = {"r1": r1, "r2": r1 * (1 + gap), "beta": beta * (beta > 1e-11)}
        for _ in self._pinned:
            for name, term in self._pinned.items():
                known[name] = value(term, {**sizes, **known}) + 0 * r1
        if "r1" in self._pinned and not any("r2" in _names(term) for term in self._pinned.values()):
            known["r2"] = known["r2"] if "r2" in self._pinned else known["r1"] * (1 + gap)
        return known

    def instance(self, sizes: Sizes, vector: Array) -> Points:
        with np.errstate(all="ignore"):
            known = {name: f"{each[0]:.9g}" for name, each in self._parameters(sizes, vector[None]).items()}
        directions = vector[3:].reshape(sizes["n"], -1) if _moved(sizes) else _drawn(sizes)
        kind = "ntk" if sizes["ntk"] else "nngp"
        return self._pin(
            Points(kind, sizes["depth"], known["beta"], known["r1"], known["r2"], sizes["n_inner"], directions)
        )

    def special(self, sizes: Sizes) -> Iterator[Points]:
        """Yield one set of directions with no bias and with a great one."""
        directions = np.random.default_rng(sizes["seed"]).standard_normal(_moved(sizes))
        for log_bias in (-6, 2) if self.work(sizes) < 2 else ():
            with suppress(SolverError):
                yield self.instance(sizes, np.concatenate([[0, -0.5, log_bias], directions]))

    def _pin(self, points: Points) -> Points:
        """Set what the hypotheses define, exactly where that is a fraction."""
        count, dim = points.directions.shape
        known: dict[str, Any] = dict(
            zip(_SIZES, (count, points.n_inner, count - points.n_inner, dim, points.depth), strict=True)
        )
        try:
            known |= {name: exact_number(getattr(points, name)) for name in _PARAMETERS}
        except ValueError:
            raise SolverError("A radius or the bias is out of range.") from None
        for name, term in [*self._pinned.items()] * len(self._pinned):
            values = {symbol: (Interval.point(known[symbol.name]),) for symbol in term.atoms(Named)}
            (found,) = Evaluation(values).value(term)
            if found and not found.width and (found.low == 0 or 1e-40 < found.floats()[0] < 1e40):
                known[name] = Fraction(int(found.low.p), int(found.low.q))
        return replace(points, beta=written(known["beta"]), r1=written(known["r1"]), r2=written(known["r2"]))

    def measure(self, instance: Points) -> Measurement:
        values, certified = measured(instance, bias_free=not self.symbols.keys().isdisjoint(("gamma_C", "s_C")))
        return Measurement(named(self.claim, values), certified=certified)

    def rounder(self, instance: Points) -> Iterator[Points]:
        beta, r1, r2 = (float(exact_number(text)) for text in (instance.beta, instance.r1, instance.r2))
        units = instance.directions / np.abs(instance.directions).max(axis=1, keepdims=True)
        tops = (1, 2, 5, 10, 100, 1000) if len(units) <= MOST_IN_BALLS else (1000,)
        for top, digits in sorted(itertools.product(tops, (1, 2, 3, 5)), key=lambda pair: pair[0] * 10 ** pair[1]):
            for scale in (r1, 1.0):  # Scaling the radii and the bias alike changes little.
                inner, gap, bias = (Fraction(f"{number / scale:.{digits}g}") for number in (r1, r2 - r1, beta))
                directions = np.round(units * top) + 0.0
                yield self._pin(
                    replace(
                        instance, beta=written(bias), r1=written(inner), r2=written(inner + gap), directions=directions
                    )
                )

    def work(self, sizes: Sizes) -> float:
        n, d = sizes["n"], sizes["d"]
        return 1 + (
            n * n * d / 2000 if n <= MOST_IN_BALLS else n * n * sizes["depth"] / 2e5 + n * d / 1e4 + (n / 700) ** 3
        )


EXPLORER = SpheresExplorer


def _names(term: Node) -> set[str]:
    return {symbol.name for symbol in term.atoms(Named)}


def _moved(sizes: Sizes) -> int:
    """Return how many entries of the directions the search moves: all of them if they are few, and otherwise none."""
    entries = sizes["n"] * sizes["d"]
    return entries if entries <= _MOST_MOVED and sizes["n"] <= MOST_IN_BALLS else 0


def _drawn(sizes: Sizes) -> Array:
    return significant(np.random.default_rng(sizes["seed"]).standard_normal((sizes["n"], sizes["d"])), 5)


@lru_cache(maxsize=1024)
def _drawn_block_sums(items: tuple[tuple[str, int], ...]) -> Array:
    return _block_sums(dict(items), _drawn(dict(items))[None])


def _block_sums(sizes: Sizes, directions: Array) -> Array:
    """Sum the inverse of C on the unit sphere over its 2 × 2 blocks of labels, for each set of directions."""
    units = directions / np.linalg.norm(directions, axis=2, keepdims=True)
    cosines = np.nan_to_num(units @ units.transpose(0, 2, 1), nan=1.0)
    angles = np.arccos(np.clip(cosines, -1, 1)) * ~np.eye(sizes["n"], dtype=bool)
    kernel = NeuralKernel("ntk" if sizes["ntk"] else "nngp", sizes["depth"], 0.0)
    matrices = kernel.at_angles(torch.from_numpy(angles), sizes["d"]).numpy()
    diagonal = matrices[0, 0, 0]
    members = np.repeat(np.eye(2), [sizes["n_inner"], sizes["n_outer"]], axis=0)
    solved = np.linalg.solve(matrices + 1e-13 * diagonal * np.eye(sizes["n"]), members[None])
    usable = np.abs(solved).max(axis=(1, 2), keepdims=True) * diagonal * sizes["n"] < _WORST_CONDITION
    return np.where(usable, members.T @ solved, np.nan)
