"""The search space of conjectures about linear CNNs.

A vector holds the data's scale, the Hartley transforms of its samples, and for `eps_kkt` the starting kernels.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ibverify.errors import SolverError
from ibverify.language.claim import Claim
from ibverify.language.formula import Named
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn import rough
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.fourier import hartley
from ibverify.numerics.cnn.kkt import stationary_point
from ibverify.progress import Progress
from ibverify.studies.cnn.optimum import dense_optimum
from ibverify.verify.cnn import quantities, summaries
from ibverify.verify.cnn.generators import Problem
from ibverify.verify.cnn.illustration import illustrate
from ibverify.verify.cnn.quantities import Start
from ibverify.verify.cnn.robustness import dense_robustness, separability_assumed
from ibverify.verify.cnn.trapped_runs import SHALLOW_RUN
from ibverify.verify.engine.estimates import Estimates
from ibverify.verify.engine.explorer import Explorer, Illustration, Sizes, named, significant
from ibverify.verify.engine.measurement import Measurement

_LEAST_SEPARATION = 1e-4  # Of the data from the origin, relative to its size.
_DECADES = 3  # Of the data's scale, for each unit of its coordinate.
_MOST_WEIGHTS = 100
_LARGER = (((16, 24), (5, 6)), ((32, 64), (8, 12)), ((128, 256), (16,)))  # For each tier, lengths and sides.
_DEEPEST_ENCLOSED = {(1, 2): 4, (1, 3): 3, (1, 4): 2, (2, 4): 3}
"""By dimension and number of lags: beyond this depth, branch and bound seldom narrows the band."""


class CnnExplorer(Explorer):
    """Its sizes are architectures with a number of samples, and its estimates come from `numerics.cnn.rough`."""

    tolerances: tuple[float, ...] = (2e-3,)
    axes = ("dim", "s", "narrow_s", "L", "narrow_layers", "n", "samples")
    shown = ("dim", "n", "s", "L")
    limits = "The search reaches signals of length 256, images of side 32, and 20 layers; for eps_kkt, 100 weights."

    def __init__(self, claim: Claim) -> None:
        super().__init__(claim)
        self._stationary = not self.symbols.keys().isdisjoint(("eps_kkt", "local_minimum"))
        self._summaries = summaries.summaries_of(claim)
        self._optimal = bool(self._summaries) or not self.symbols.keys().isdisjoint(("eps", "cost"))
        inside = (size for summary in self._summaries for size in summary.term.atoms(Named) - {summary.vector})
        self.symbols |= {size.name: size for size in inside}
        self.instance_type = Start if self._stationary else Problem
        if self._stationary:  # Each estimate is then a run of Newton's method.
            self.population, self.effort = 4, 0.5
        elif "eps" in self.symbols or self._summaries:
            self.tolerances = (2e-3, 1e-4, 3e-2)

    def grid(self) -> Mapping[str, Array]:
        rows = []
        tiers = {shape: tier for tier, shape in self._larger()} | dict.fromkeys(self._architectures(), 0)
        for shape, samples in itertools.product(sorted(tiers, key=tiers.__getitem__), (1, 2, 4)):
            widest = max(shape.kernel_sizes)
            narrow = min(shape.kernel_sizes) if len(set(shape.kernel_sizes)) > 1 else 0
            entries = shape.n**shape.dim + sum(size**shape.dim for size in shape.kernel_sizes)
            if not self._stationary or entries <= _MOST_WEIGHTS:
                lags = quantities.lags(shape) if self._optimal and shape.depth > 1 else 0
                loose = lags > 1 and shape.depth > _DEEPEST_ENCLOSED.get((shape.dim, lags), 1)
                rows.append(
                    quantities.sizes(shape)
                    | {"s": widest, "samples": samples, "size": entries + samples * shape.n**shape.dim}
                    | {"narrow_s": narrow, "narrow_layers": shape.kernel_sizes.count(narrow)}
                    | {"looseness": 2 if loose else lags > 1, "estimated": samples <= 2, "tier": tiers[shape]}
                )
        return {name: np.array([row[name] for row in rows], dtype=float) for name in rows[0]}

    def _larger(self) -> Iterator[tuple[int, Architecture]]:
        """Yield the wider networks of each tier. They have one layer, since only then can `eps` be measured sharply."""
        for tier, (lengths, sides) in enumerate(() if self._stationary else _LARGER, start=1):
            for dim, side in (*((1, length) for length in lengths), *((2, side) for side in sides)):
                yield from ((tier, Architecture(side, dim, (width,))) for width in (2, side // 2, side))

    def _architectures(self) -> Iterator[Architecture]:
        depths = self.sizes_for(["L"], (1, 2, 3, 4) if self._stationary else (1, 2, 3, 4, 6, 8, 12, 20), 20)
        lengths, sides = ((1, 2, 3, 4, 5, 6), (1, 2, 3)) if self._stationary else ((*range(1, 10), 12), (1, 2, 3, 4))
        for dim, usual, most in ((1, lengths, 256), (2, sides, 32)):
            widths = self.sizes_for(["s", "prod_s"], usual, most)
            for side, depth in itertools.product(self.sizes_for(["n", "s", "prod_s"], usual, most), depths):
                for width in sorted({width for width in (*widths, side) if width <= side}):
                    if width > 1 or depth == 1 or "L" in self.symbols:
                        yield Architecture(side, dim, (width,) * depth)
                    mixed = "s" not in self.symbols and width <= 4 and depth <= 3
                    for narrow, count in itertools.product(range(1, width if mixed else 1), range(1, depth)):
                        yield Architecture(side, dim, (width,) * (depth - count) + (narrow,) * count)

    def sample(self, sizes: Sizes, rng: np.random.Generator, count: int) -> Array:
        shape = _architecture(sizes)
        z = _patterns(shape, rng, count * sizes["samples"]).reshape(count, sizes["samples"], -1)
        if sizes["samples"] > 1:  # A robust direction, and a cheap one that barely separates.
            trapped = rng.random(count) < 0.4
            z[trapped, 0] = np.eye(1, z.shape[2])
            z[trapped, 1, 0] = (shape.size_product ** (shape.dim / 2) * 10) ** -rng.random(trapped.sum())
        shared, kernels = rng.random(count) ** 3, []
        for size in shape.kernel_sizes if self._stationary else ():
            table = rough.kernel_table(size, shape.dim)
            picks = np.where(rng.random(count) < 0.8, shared, rng.random(count))
            kernels.append(table[(picks * len(table)).astype(int)].reshape(count, -1))
        return np.hstack([rng.normal(0, 0.2, (count, 1)), z.reshape(count, -1), *kernels])

    def estimate(self, sizes: Sizes, vectors: Array, tolerance: float) -> Sequence[Estimates]:
        spectra = _spectra(sizes, vectors)
        first, second = spectra[:, 0], spectra[:, min(1, sizes["samples"] - 1)]
        dense = rough.dense_robustness(first, second)
        dense[dense < _LEAST_SEPARATION * np.abs(spectra).max(axis=(1, 2))] = np.nan
        shared: dict[str, Any] = {"eps_dense": dense}
        if self._stationary:
            points = np.full((len(vectors), 2), np.nan)
            for row in np.flatnonzero(dense > 0):
                with suppress(SolverError):
                    point = stationary_point(*_start(sizes, vectors[row], 2))
                    points[row] = point.robustness, point.strict_minimum
            shared |= {"eps_kkt": points[:, 0], "local_minimum": points[:, 1]}
        if not self._optimal:
            return [shared]
        optima = rough.RoughOptima(first, second, _architecture(sizes), tolerance)
        if self._summaries:
            rivals = []
            for predictors in optima.predictors():
                eps = 1 / np.linalg.norm(predictors.reshape(len(vectors), -1), axis=1)
                own = {"cost": optima.cost, "eps": eps} | summaries.estimated(self.claim, predictors, sizes)
                rivals.append(shared | {name: values + 0 * dense for name, values in own.items()})
            return rivals
        ends = optima.least_robustness, optima.greatest_robustness
        return [shared | {"cost": optima.cost + 0 * dense, "eps": end + 0 * dense} for end in ends]

    def instance(self, sizes: Sizes, vector: Array) -> Problem | Start:
        z, kernels = _start(sizes, vector, sizes["samples"])
        if self._stationary:
            return Start(z, stationary_point(z, kernels).weights.kernels)
        return Problem(z, _architecture(sizes).kernel_sizes)

    def measure(self, instance: Problem | Start) -> Measurement:
        z, shape = instance.z, instance.architecture
        if len(z) == shape.size_product == 1 and z.any() and not self._summaries:
            return Measurement(named(self.claim, quantities.sizes(shape) | quantities.of_one_sample(z)), certified=True)
        with separability_assumed():
            dense = dense_optimum(z)
            known = quantities.of_stationary_point(instance) if isinstance(instance, Start) else {"local_minimum": None}
            measurement: Measurement
            if self._optimal:
                measurement = quantities.reading(self.claim, z, dense, quantities.best_point(z, shape), known)
            else:
                known |= quantities.sizes(shape) | {"eps_dense": dense_robustness(z, dense)}
                measurement = Measurement(named(self.claim, known))
        measurement.remarks = (_SAMPLES, *_KINDS.get(known["local_minimum"], ()))
        kernels = known.get("kernels")
        if kernels:
            measurement.remarks += (_own_kernels(kernels),)
        return measurement

    def rounder(self, instance: Problem | Start) -> Iterator[Problem | Start]:
        if isinstance(instance, Start):
            kernels = tuple(
                (kernel / kernel.flat[np.abs(kernel).argmax()]).round(2) + 0.0 for kernel in instance.kernels
            )
            instance = Start(instance.z, kernels)
        z = instance.z
        whole = (np.round(z / np.abs(z).max() * top) + 0.0 for top in (1, 2, 3, 4, 5, 7, 10, 20, 50, 100, 1000))
        for rounded in itertools.chain(whole, (significant(z, digits) for digits in (1, 2, 3, 4, 6))):
            if rounded.reshape(len(z), -1).any(axis=1).all():
                yield replace(instance, z=rounded)

    def special(self, sizes: Sizes) -> Iterator[Problem]:
        """Yield an impulse, a constant and an alternating sample, each as a dataset of its own."""
        shape = _architecture(sizes)
        places = np.indices(shape.input_shape).sum(axis=0)
        for sample in () if self._stationary else (places == 0, places >= 0, (-1) ** places):
            yield Problem(np.array([sample], dtype=float), shape.kernel_sizes)

    def landmarks(self) -> Sequence[Start]:
        """Return the one-layer local minimum below Theorem 6's band, whose basin is too narrow for the search."""
        return [Start(SHALLOW_RUN.z, SHALLOW_RUN.start.kernels)] if self._stationary else []

    def work(self, sizes: Sizes) -> float:
        return float(1 + sizes["n"] ** sizes["dim"] / 200 + sizes["s"] ** sizes["dim"] / 20)

    def illustrate(self, data: Any, kernels: Any, seed: int, progress: Progress | None) -> Illustration:
        drawn = illustrate(self.claim, data, kernels, seed, progress)
        return replace(drawn, instances=()) if self._stationary else drawn


EXPLORER = CnnExplorer

_SAMPLES = "The rows of z are the samples, each multiplied by its label."
_KINDS: dict[bool | None, tuple[str, ...]] = {
    True: ("The stationary point is a strict local minimum, so training can end there.",),
    False: ("The stationary point is a saddle, which training usually leaves. Try --given local_minimum.",),
}


def _own_kernels(kernels: Sequence[Array]) -> str:
    """Return a remark that gives a stationary point's kernels, which an instance's rounded ones are only near."""
    scaled = [((kernel / kernel.flat[np.abs(kernel).argmax()]).round(6) + 0.0).tolist() for kernel in kernels]
    return f"Up to scale, its kernels are {scaled}. Those of the instance are where Newton's method starts."


def _architecture(sizes: Sizes) -> Architecture:
    narrow = sizes["narrow_layers"]
    return Architecture(sizes["n"], sizes["dim"], (sizes["s"],) * (sizes["L"] - narrow) + (sizes["narrow_s"],) * narrow)


def _patterns(shape: Architecture, rng: np.random.Generator, count: int) -> Array:
    """Return transforms of noise, of a few frequencies, or of an impulse or a comb on a constant, slightly noisy."""
    cells = shape.n**shape.dim
    noise, style = rng.standard_normal((count, cells)), rng.random((count, 1))
    few = np.zeros((count, *shape.input_shape))
    for present in (1.0, rng.random(count) < 0.6, rng.random(count) < 0.3):
        anywhere = rng.integers(shape.n, size=(shape.dim, count))
        places = np.choose(rng.integers(3, size=anywhere.shape), [0, shape.n // 2, anywhere])
        few[(np.arange(count), *places)] += present * rng.standard_normal(count)
    periods = (shape.n, max(shape.kernel_sizes))
    combs = np.array([(np.indices(shape.input_shape) % period == 0).all(axis=0) for period in periods], dtype=float)
    combs = hartley(combs, shape.dim).reshape(2, cells)[rng.integers(2, size=count)]
    combs[:, 0] += rng.standard_normal(count) * 10 ** rng.uniform(-3, 0, count)
    shaped = np.where(style < 0.65, few.reshape(count, cells), combs) + noise * 10 ** rng.uniform(-4, -1, (count, 1))
    return np.where(style < 0.3, noise / math.sqrt(cells), shaped)


def _spectra(sizes: Sizes, vectors: Array) -> Array:
    """Return the data in each vector, as an array indexed by vector, sample and frequency.

    Samples beyond the second are turned to the side of the first two, which mostly keeps the data separable.
    """
    cells = sizes["n"] ** sizes["dim"]
    spectra = vectors[:, 1 : 1 + sizes["samples"] * cells].reshape(len(vectors), -1, cells).copy()
    if sizes["samples"] > 2:
        middle = (spectra[:, :2] / (np.linalg.norm(spectra[:, :2], axis=2, keepdims=True) + 1e-300)).sum(axis=1)
        spectra[:, 2:] *= np.sign(spectra[:, 2:] @ middle[:, :, None])
    scale = 10 ** np.clip(_DECADES * vectors[:, 0], -30, 30) / (np.abs(spectra).max(axis=(1, 2)) + 1e-200)
    return np.asarray(spectra * scale[:, None, None])


def _start(sizes: Sizes, vector: Array, samples: int) -> tuple[Array, list[Array]]:
    shape, spectra = _architecture(sizes), _spectra(sizes, vector[None])[0]
    entries, kernels = vector[1 + spectra.size :], []
    for size in shape.kernel_sizes if len(entries) else ():
        kernels.append(entries[: size**shape.dim].reshape((size,) * shape.dim))
        entries = entries[size**shape.dim :]
    return hartley(spectra[:samples].reshape(-1, *shape.input_shape), shape.dim), kernels
