"""Tries the two remedies of Section 6.2 on the same training sets: fewer eigenfunctions, and a larger bias."""

from dataclasses import dataclass, replace

import numpy as np

from ibverify.errors import require_integer
from ibverify.numerics.arrays import Array
from ibverify.numerics.seeds import random_stream
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.eigenfunctions import Eigenfunctions
from ibverify.numerics.spheres.kernels import NeuralKernel
from ibverify.numerics.spheres.regression import Regression
from ibverify.theory.spheres import figures as claims
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, exact
from ibverify.verify.engine.settings import Settings


@dataclass(frozen=True)
class Remedies:
    """A kernel whose bias is too small for n points, and a larger bias to try."""

    kernel: NeuralKernel
    larger_beta: float
    n: int
    seeds: int
    seed: int

    def __post_init__(self) -> None:
        require_integer("n", self.n, 2)
        require_integer("seeds", self.seeds, 1)


def remedies(settings: Settings) -> list[Remedies]:
    seeds = 8 if settings.profile == "paper" else 2
    return [Remedies(NeuralKernel("nngp", 2, 0.0316), 0.3, 500, seeds, settings.seed)]


@measures(claims.only_the_bias, cases=remedies)
def eigenfunctions_against_bias(case: Remedies) -> Measurement:
    """Measure the lesser of the training and the adversarial accuracy under each remedy."""
    spheres, by_sets, by_bias = Spheres(), [], []
    for run in range(case.seeds):
        points, labels = spheres.sample(case.n, random_stream(case.seed, "remedies", run))
        sets = (points, labels), (spheres.place(points, -labels), -labels)
        basis = Eigenfunctions(case.kernel, points)
        weights = basis.alignments(labels).values
        terms = np.stack([weights[:, None] * basis.at(x).values * y for x, y in sets], axis=1)
        by_sets.append(best_index_set(terms, np.abs(weights)))
        model = Regression(replace(case.kernel, beta=case.larger_beta), points, labels)
        by_bias.append(min(np.mean(model.values(x) * y > 0) for x, y in sets))
    remark = (
        f"The best sets of eigenfunctions found reach {min(by_sets):.2f} to {max(by_sets):.2f}, and all of them "
        f"with beta = {case.larger_beta:g} reach {min(by_bias):.2f}."
    )
    return Measurement({claims.by_index_set: exact(by_sets), claims.by_bias: exact(by_bias)}, remarks=(remark,))


def best_index_set(terms: Array, importance: Array) -> float:
    """Search for the set of eigenfunctions whose lesser accuracy is greatest, and return that accuracy.

    `terms` holds each eigenfunction's share of prediction times label, by eigenfunction, set of points and point.
    The search starts from the best of the sets that take the eigenfunctions in order of falling eigenvalue or of
    falling `importance`, and adds or drops one for as long as that helps.
    """

    def merits(scores: Array) -> Array:
        return np.asarray((scores > 0).mean(axis=2).min(axis=1))

    orders = np.arange(len(terms))[::-1], np.argsort(-importance)
    starts = np.array([merits(terms[order].cumsum(axis=0)) for order in orders])
    which, last = np.unravel_index(starts.argmax(), starts.shape)
    kept, best = np.isin(np.arange(len(terms)), orders[which][: last + 1]), starts.max()
    while True:
        changed = merits(terms[kept].sum(axis=0) + np.where(kept, -1, 1)[:, None, None] * terms)
        if not changed.max() > best:
            return float(best)
        kept[changed.argmax()] ^= True
        best = changed.max()
