"""The max-margin problem (Eq. 5) for networks with channels, a bias or oblong shapes, with a certificate.

It is solved as the paper's networks are: an SVM for fixed kernels, a local search over them, and a lower bound from the
multipliers. With one layer and enough channels every mixture of kernels is a network, so the problem is convex
(Jagadeesan, Razenshteyn and Gunasekar 2022) and the search ends at the bound.
"""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ibverify.errors import InputError, NotSeparableError, SolverError
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import solver
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.free_bias import FreeBias
from ibverify.numerics.cnn.hull import Hull
from ibverify.numerics.cnn.kernel_search import MEMORY
from ibverify.numerics.cnn.nearest_point import UNIT_ROUNDOFF
from ibverify.numerics.cnn.power_search import Witness, settle
from ibverify.numerics.cnn.solver import CERTIFIED_GAP, LocalMinimum, MaxMargin
from ibverify.numerics.cnn.variant import Variant
from ibverify.numerics.cnn.working_set import WorkingSet
from ibverify.numerics.device import single_blas_thread
from ibverify.numerics.memory import require_fit

_ITERATIONS = 600
_GREATEST_LOG_GAIN = 300


class OverlapError(NotSeparableError):
    """No hyperplane separates the data, even with a bias. The certificate gives each class the weight ½."""

    def _finding(self) -> str:
        named = [self.names.get(index, f"x[{index}]") for index in self.certificate]
        shown = ", ".join(named[:6]) + (f" and {len(named) - 6} more" if len(named) > 6 else "")
        return (
            f"{self.source} is not separable, even with a bias. Certificate: among {shown}, a weighted mean of one "
            f"class equals a weighted mean of the other, up to rounding (length {self.residual:.1e}). Check those "
            "samples' labels."
        )


@dataclass(frozen=True)
class Problem:
    """Labelled data that is ready for `solve_variant`. With a bias, `samples` are taken from their `centre`.

    No sample is longer than `longest`.
    """

    samples: WorkingSet
    signs: Array
    centre: Array | None
    longest: float

    @classmethod
    def of(cls, z: Array, signs: Array, bias: bool) -> "Problem":
        """Prepare the samples z = y·x, or raise `NotSeparableError`."""
        flat = z.reshape(len(z), -1)
        longest = float(np.abs(flat).max()) * math.sqrt(flat.shape[1])
        if not bias:
            _require_separable(flat)
            return cls(WorkingSet(z), signs, None, longest)
        if signs.min() == signs.max():
            raise InputError("With a bias, samples of one class need no predictor. Give both classes, or no bias.")
        x = flat * signs[:, None]
        centre = x.mean(axis=0)
        x -= centre
        try:
            _require_separable(np.column_stack([x, np.full(len(x), np.abs(x).max() or 1)]) * signs[:, None])
        except NotSeparableError as error:
            raise OverlapError(error.certificate, error.residual) from None
        return cls(FreeBias(x.reshape(z.shape), signs), signs, centre, longest)


def _require_separable(flat: Array) -> None:
    solver.solve(WorkingSet(flat), Architecture.for_input(flat.shape[1:], 1))


def require_room(variant: Variant) -> None:
    """Raise `InputError` if a search over these kernels cannot fit in memory, or in float64's range."""
    if variant.log_gain > _GREATEST_LOG_GAIN:
        raise InputError(f"The gain of {len(variant.kernel_shapes)} such layers is beyond float64. Use fewer layers.")
    spectra = sum(math.prod(shape[:2]) for shape in variant.layer_shapes) * math.prod(variant.input_shape)
    floats = (2 * MEMORY + 30) * sum(map(math.prod, variant.layer_shapes)) + 10 * spectra
    if floats > 1e7:
        require_fit(8 * floats, "Searching these kernels", "Use fewer channels, or fewer or smaller kernels.")


def solve_variant(problem: Problem, variant: Variant, *, seed: int = 0, starts: int = 4) -> MaxMargin:
    """Solve Eq. 5, trying up to `starts` kernels. The bound is that of the local searches' own multipliers."""
    require_room(variant)
    samples, rng, hull = problem.samples, np.random.default_rng(seed), Hull(variant.input_shape, variant.kernel_shapes)
    ends: list[tuple[LocalMinimum, Array, Array]] = []
    bound, multipliers = 0.0, np.zeros(samples.count)
    with single_blas_thread():
        for noise in (0, 0.3, *(10,) * (starts - 1)):  # First the dense model, as it is.
            with suppress(InputError, SolverError):  # These kernels block a frequency that the data needs.
                kernels = variant.start(rng, noise)
                if noise:
                    kernels = settle(samples, variant.power, kernels, _ITERATIONS)[0]
                q = variant.power(kernels)[0]
                separator = samples.solve(q)
                predictor, witness = samples.predictor(separator, q), Witness.of(samples, separator)
                minimum = LocalMinimum(norm(separator.w) / samples.scale, samples.scale / norm(predictor))
                if not any(math.isclose(minimum.cost, end[0].cost, rel_tol=CERTIFIED_GAP / 100) for end in ends):
                    ends.append((minimum, predictor, kernels))
                proved = hull.cost_bound(witness, thorough=False) / samples.scale
                if proved > bound:
                    bound, multipliers = proved, witness.multipliers
            if ends and bound >= min(end[0].cost for end in ends) * (1 - CERTIFIED_GAP):
                break
    if not ends:
        raise SolverError("The data is separable, but its margin is beyond float64. Bring its columns to one scale.")
    # The dense model is a minimum only if nothing is cheaper.
    ends = sorted(ends[1:] if any(end[0].cost < ends[0][0].cost for end in ends) else ends, key=lambda end: end[0].cost)
    return _checked(problem, variant, ends, bound, multipliers)


def _checked(
    problem: Problem, variant: Variant, ends: list[tuple[LocalMinimum, Array, Array]], bound: float, multipliers: Array
) -> MaxMargin:
    """Build the weights of the cheapest end, and recompute from them everything that is reported."""
    samples, signs, (_, wanted, kernels) = problem.samples, problem.signs, ends[0]
    margins = samples.margins(variant.predictor(variant.realise(wanted, kernels)))
    shift = 0.0 if problem.centre is None else float(margins[signs < 0].min() - margins[signs > 0].min()) / 2
    margins = margins + shift * signs
    margin = float(margins.min())
    if not abs(margin - 1) <= 1e-6:
        raise SolverError(f"The solver's point has least margin {margin:.9g} instead of 1, so it is rejected.")
    weights = variant.realise(wanted / margin / samples.scale, kernels)
    predictor, cost = variant.predictor(weights), weights.cost
    return MaxMargin(
        kernel_sizes=tuple(map(max, variant.kernel_shapes)),
        robustness=1 / norm(predictor),
        cost=cost,
        cost_lower_bound=solver.checked_bound(bound, cost, 0),
        certified_global=bound >= cost * (1 - CERTIFIED_GAP),
        predictor=predictor,
        weights=weights,
        multipliers=multipliers,
        nearest_sample=int(margins.argmin()),
        local_minima=tuple(end[0] for end in ends),
        bias=0.0 if problem.centre is None else shift / margin - float(problem.centre @ predictor.ravel()),
        rounding=UNIT_ROUNDOFF * cost * math.prod(map(math.prod, variant.kernel_shapes)) ** 0.5 * problem.longest,
        variant=variant,
    )
