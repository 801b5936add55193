"""Local search over any family of powers q(ω), such as networks with channels or mixtures of networks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.optimize import minimize

from ibverify.errors import InputError, SolverError
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.kernel_search import MEMORY, SquaredCost
from ibverify.numerics.cnn.svm import Separator
from ibverify.numerics.cnn.working_set import WorkingSet

Family: TypeAlias = Callable[[Array], tuple[Array, Callable[[Array], Array]]]
"""From a vector of parameters to q, and to the map from a weight on the frequencies to the gradient of Σ weight·q."""

_BLOCKED = 1e4  # Stands for log ∞, so that the line search steps back.
_FIRST_ITERATIONS = 15


@dataclass(frozen=True)
class Witness:
    """Multipliers λ ≥ 0 of sum 1, one for each sample, and the `energy` |ζ|² of Σλz.

    A network of margin 1 whose unit kernels have the power q has 1 ≤ β·Σλz ≤ cost·√(Σ energy·q).
    """

    multipliers: Array
    energy: Array

    @classmethod
    def of(cls, samples: WorkingSet, separator: Separator) -> "Witness":
        total, multipliers = separator.multipliers.sum(), np.zeros(samples.count)
        multipliers[samples.members[separator.support]] = separator.multipliers / total
        return cls(multipliers, samples.dual_energy(separator) / total**2)


def minimise(squared_cost: SquaredCost, family: Family, start: Array, iterations: int) -> Array:
    """Minimise log cost² by L-BFGS from `start`, and return the parameters reached."""

    def objective(parameters: Array) -> tuple[float, Array]:
        q, pull_back = family(parameters)
        try:
            value, pull = squared_cost(q)
        except (InputError, SolverError):
            value = np.inf
        if not 0 < value < np.inf:
            return _BLOCKED, np.zeros_like(parameters)
        return float(np.log(value)), -pull_back(pull / value)

    options = {"maxiter": iterations, "maxfun": 2 * iterations, "maxcor": MEMORY, "ftol": 1e-16, "gtol": 1e-10}
    return np.asarray(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)


def settle(
    samples: WorkingSet, family: Family, start: Array, iterations: int, cost: SquaredCost | None = None
) -> tuple[Array, Separator]:
    """Descend on the working set, and again whenever the rest of the data has a say.

    Return the parameters, with the SVM's solution on all samples for their power.
    """
    parameters, steps = start, iterations if len(samples.members) == samples.count else _FIRST_ITERATIONS
    samples.solve(family(start)[0])
    while True:
        parameters, members = minimise(cost or samples.squared_cost, family, parameters, steps), len(samples.members)
        separator = samples.solve(family(parameters)[0])
        if len(samples.members) == members and steps >= iterations:
            return parameters, separator
        steps = iterations if len(samples.members) == members else min(2 * steps, iterations)
