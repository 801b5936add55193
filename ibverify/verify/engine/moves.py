"""Moves that need no gradient: an evolution strategy, Nelder–Mead, and edits that simplify a generator's choices."""

from collections.abc import Callable, Iterator

import numpy as np

from ibverify.numerics.arrays import Array
from ibverify.verify.engine.draws import Choice, Choices

_LARGEST_EDITED = 64


def offspring(ranked: Array, count: int, rng: np.random.Generator, finest: float = -3.5) -> Array:
    """Return so many random variations of these points, which are in rows with the best first.

    This is one generation of an evolution strategy, for estimates that come cheaply in batches. Better points are more
    often parents. Nothing is known of the right step length, so it is spread evenly over the orders of magnitude from
    10^finest to 2. A step adds to some coordinates, multiplies them, or halves or zeroes them, since extreme instances
    are often sparse. Or it follows the difference of two other points, as in differential evolution, which finds the
    direction of a narrow valley.
    """
    parents, first, second = ranked[(rng.random((3, count)) ** 2 * len(ranked)).astype(int)]
    chosen = rng.random(parents.shape) < np.maximum(rng.random((count, 1)) ** 2, 1.5 / parents.shape[1])
    noise = chosen * rng.standard_normal(parents.shape) * 10 ** rng.uniform(finest, 0.3, (count, 1))
    style = rng.random((count, 1))
    steps = np.select(
        [style < 0.35, style < 0.6, style < 0.7],
        [noise, 3 * noise * parents, -parents * chosen * rng.integers(1, 3, (count, 1)) / 2],
        (first - second) * rng.uniform(0, 2, (count, 1)) + noise / 100,
    )
    return np.asarray(parents + steps)


def minimise_slack(
    start: Choices,
    slack_of: Callable[[Choices], float | None],
    budget: int,
    *,
    reach: float = 1.0,
    enough: float = -1.0,
) -> None:
    """Lower the slack by Nelder–Mead on the real choices, with the sizes held. `slack_of` sees every attempt.

    The method suits a generator, whose instances are measured one at a time and dearly, since it needs few of them.
    `reach` scales the first simplex, and the search ends early at a slack within `enough` of zero.
    """
    from scipy.optimize import OptimizeResult, minimize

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
    """Return the first simplex's edge for this choice. That of a single number points away from its nearer limit."""
    if choice.values.ndim:
        return 0.5 * float(np.abs(choice.values).max()) or 1.0
    inward = 1 if choice.values < (choice.low + choice.high) / 2 else -1
    return inward * (choice.high - choice.low) / 4


def simpler_choices(choices: Choices) -> Iterator[Choices]:
    """Yield the same choices with one of them simpler: a size smaller, an array rounder, or an entry 0 or ±1."""
    return ({**choices, name: each.with_values(values)} for name, each in choices.items() for values in _simpler(each))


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
