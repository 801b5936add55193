"""Runs the study `spheres-split` as a user would, and holds its parts against numpy's eigenvectors."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from ibverify.numerics.device import current_device
from ibverify.numerics.seeds import random_stream
from ibverify.studies.spheres.split import spheres_split
from ibverify.theory.spheres import decomposition, homogeneity
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, around
from ibverify.verify.spheres.agreement import require_accuracy, require_close, singular_only_if_confirmed
from ibverify.verify.spheres.reference.kernels import Regression, Setting

_ERROR = 1e-8  # Of a prediction. The calls' condition numbers are below 1e5.


@dataclass(frozen=True)
class SplitCall:
    """The arguments of one call of `spheres_split`. An empty `keep` asks for the dominant eigenfunction."""

    setting: Setting
    kernel: str
    beta: float
    n: int
    test_points: int
    keep: tuple[int, ...] = ()


# The first is the default call on fewer points.
CALLS = [
    SplitCall(Setting(depth=2), "nngp", 0.0316, 400, 1100),
    SplitCall(Setting(3, 12, 0.8, 1.1, 0.4, 0.3, "sqrt-d"), "ntk", 0.4, 60, 200, keep=(1, 3, 14, 15, 40)),
]


@measures(decomposition.any_split, cases=CALLS)
def split_beside_reference(call: SplitCall) -> Measurement:
    """Check a split against the reference, and measure the reference's parts at a test point."""
    reference = Regression(call.setting, call.kernel, call.n, call.test_points, random_stream(0, "spheres", 0))
    matrix = reference.rows["train"] + call.beta**2
    with singular_only_if_confirmed(lambda: matrix):
        result = spheres_split(
            call.keep or None,
            **asdict(call.setting),
            kernel=call.kernel,
            beta=call.beta,
            n=call.n,
            seeds=1,
            test_points=call.test_points,
            device=current_device(),
        )
    values, vectors = (part[..., ::-1] for part in np.linalg.eigh(matrix))
    alignments = reference.labels @ vectors
    numbers = call.keep or (int(np.abs(alignments).argmax()) + 1,)
    require_close("An eigenvalue", result.eigenvalues[0], values / call.n, 1e-8)
    require_close("An alignment", result.alignments[0], np.abs(alignments) / math.sqrt(call.n), absolute=1e-6)
    require_close("The number of a kept eigenfunction", result.kept[0], numbers)
    kept = np.isin(np.arange(1, call.n + 1), numbers)
    parts = {
        "clean": vectors @ (kept * alignments / values),
        "noisy": vectors @ (~kept * alignments / values),
        "whole": reference.coefficients(call.n, call.beta),
    }
    for (part, coefficients), accuracies in zip(parts.items(), result.accuracies[0], strict=True):
        for name, found in zip(reference.rows, accuracies, strict=True):
            scores = reference.scores(name, coefficients, call.beta)
            require_accuracy(f"The {part} part's {name} accuracy", found, scores)
    refitted = np.linalg.solve(matrix, vectors @ (kept * alignments))
    symbols = decomposition.f_kept, decomposition.f_rest, homogeneity.f, decomposition.f_refitted
    row = reference.rows["test"][0] + call.beta**2
    return Measurement(
        {symbol: around(row @ each, _ERROR) for symbol, each in zip(symbols, (*parts.values(), refitted), strict=True)}
    )
