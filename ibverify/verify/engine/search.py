"""Editing a generator's recorded choices: toward less slack, or toward a simpler counterexample."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from ibverify.numerics.arrays import Array
from ibverify.verify.engine.draws import Choice, Choices

_SHRINK_BUDGET = 150
_LARGEST_EDITED = 64


def minimise_slack(
    start: Choices,
    slack_of: Callable[[Choices], float | None],
    budget: int,
    *,
    reach: float = 1.0,
    enough: float = -1.0,
) -> None:
    """Nelder–Mead on the real choices, with the sizes held. `slack_of` sees, and keeps, every attempt.

    `reach` scales the first simplex, and the search ends early at a slack within `enough` of zero.
    """
    free = {name: choice for name, choice in start.items() if not choice.whole and choice.high > choice.low}
    if not free:
        return
    cuts = np.cumsum([choice.values.size for choice in free.values()])[:-1]
    first = np.concatenate([choice.values.ravel() for choice in free.values()])
    steps = np.concatenate([np.full(choice.values.size, _step(choice)) for choice in free.values()])

    def objective(flat: Array) -> float:
        edited = dict(start)
        for (name, choice), piece in zip(free.items(), np.split(flat, cuts), strict=True):
            edited[name] = choice.with_values(piece.reshape(choice.values.shape))
        slack = slack_of(edited)
        return 3.0 if slack is None else slack  # No slack is above 2.

    def stop_if_tight(intermediate_result: OptimizeResult) -> None:
        if abs(intermediate_result.fun) <= enough:
            raise StopIteration

    simplex = np.vstack([first, first + reach * np.diag(steps)])
    options = {"maxfev": budget, "initial_simplex": simplex, "adaptive": len(first) > 2, "fatol": 1e-12}
    minimize(objective, first, method="Nelder-Mead", options=options, callback=stop_if_tight)


def _step(choice: Choice) -> float:
    if choice.values.ndim:
        return 0.5 * float(np.abs(choice.values).max()) or 1.0
    inward = 1 if choice.values < (choice.low + choice.high) / 2 else -1
    return inward * (choice.high - choice.low) / 4


def shrink(start: Choices, violating: Callable[[Choices], Choices | None]) -> Choices:
    """Greedily make sizes smaller and numbers rounder.

    `violating` replays edited choices, and returns what the generator then chose if that still violates.
    """
    current, spent, improved = start, 0, True
    while improved:
        improved = False
        for name in list(current):
            candidates = _simpler(current[name]) if name in current else iter(())
            while (values := next(candidates, None)) is not None:
                if (spent := spent + 1) > _SHRINK_BUDGET:
                    return current
                if found := violating({**current, name: current[name].with_values(values)}):
                    current, improved = found, True
                    break
    return current


def _simpler(choice: Choice) -> Iterator[Array]:
    values = choice.values
    if choice.whole:
        for smaller in sorted({choice.low, (choice.low + float(values)) // 2, float(values) - 1}):
            if choice.low <= smaller < values:
                yield np.asarray(smaller)
        return
    for decimals in range(3):
        rounder = np.round(values, decimals)
        if (rounder == values).all():
            break
        if choice.low <= rounder.min() and rounder.max() <= choice.high:
            yield rounder
    if values.size <= _LARGEST_EDITED and choice.low <= 0 <= choice.high:
        for simple in (np.zeros_like(values), np.sign(values)):
            for place in np.flatnonzero(np.abs(values) > np.abs(simple)):
                edited = np.array(values)
                edited.flat[place] = simple.flat[place]
                if choice.low <= edited.flat[place] <= choice.high:
                    yield edited
