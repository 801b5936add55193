"""The two kinds of term that no formula evaluates: minimisers of convex programs, and Gaussian expectations.

Their error bars are estimates, so a counterexample that rests on one is only `observed`.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from torch import Tensor

from ibverify.errors import InputError
from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.numerics.seeds import random_stream
from ibverify.theory.formula import Part
from ibverify.theory.lemmas import arrays as ar
from ibverify.theory.lemmas.clauses import FALSE_ALARM
from ibverify.theory.lemmas.variables import free_symbols, is_whole
from ibverify.verify.statements.lemmas.interpreter import Interpreter, TooLargeError, parameters_of
from ibverify.verify.statements.lemmas.tape import Recorder, Slot

_WORK_OF_AN_ESTIMATE = 5000.0
_MOST_SAMPLES, _FEWEST_SAMPLES, _QUICK_SAMPLES = 1_600_000, 20_000, 4000
_WANTED_ERROR = 0.02  # Relative to the mean. The sample doubles until its error is below this.
_MOST_NUMBERS = 6_000_000
_MOST_LOOKS = 10_000  # More expectations than a search evaluates, so that their chances to miss add up to less.


class EstimatingRecorder(Recorder):
    """A recorder that can also put programs and expectations on its tape."""

    def opaque(self, node: Part) -> Slot:
        """Solve or sample for each instance in turn. No gradient passes through that."""
        parameters = parameters_of(node)

        def one_by_one(*tensors: Tensor) -> Tensor:
            arrays = [each.detach().cpu().numpy() for each in tensors]
            rows = [
                {it: array[row % len(array)] for it, array in zip(parameters, arrays, strict=True)}
                for row in range(max(map(len, arrays), default=1))
            ]
            return tensor(np.array([estimate(node, self, row.__getitem__, precise=False)[0] for row in rows]))

        slot = self.tape.record(one_by_one, *map(self.value, parameters))
        if not slot.is_constant:
            self.tape.has_gradient = False
            self.tape.work_for_each += 0 if isinstance(node, ar.Feasible) else _WORK_OF_AN_ESTIMATE
        return slot


def estimate(
    node: Part, interpreter: Interpreter[Any], floats_of: Callable[[Part], Array], *, precise: bool
) -> tuple[Array, Array]:
    """Return the value of a `Minimiser`, a `Feasible` or an `Expectation` with its error, or NaN if there is none.

    `floats_of` gives the value of each of its parameters. Unless it is `precise`, the error is not to be relied on.
    """
    sizes = tuple((symbol, interpreter.whole(symbol)) for symbol in free_symbols(node) if is_whole(symbol))
    data = [(parameter, np.asarray(floats_of(parameter))) for parameter in parameters_of(node)]
    if not all(np.isfinite(values).all() for _, values in data):
        return (np.full(interpreter.dims(node), math.nan),) * 2
    frozen = tuple((parameter, values.shape, values.tobytes()) for parameter, values in data)
    values, errors, is_feasible = _estimated(
        node.args[0] if isinstance(node, ar.Feasible) else node, sizes, frozen, precise
    )
    return (np.asarray(is_feasible), np.zeros(())) if isinstance(node, ar.Feasible) else (values, errors)


@lru_cache(maxsize=512)
def _estimated(node: Part, sizes: Any, frozen: Any, precise: bool) -> tuple[Array, Array, float]:
    data = {parameter: np.frombuffer(content).reshape(shape) for parameter, shape, content in frozen}
    if isinstance(node, ar.Expectation):
        return *_sampled(node, dict(sizes), data, precise), 1.0
    from ibverify.verify.statements.lemmas.programs import minimiser

    return minimiser(node, dict(sizes), data, precise=precise)


def _sampled(node: Part, sizes: dict[Part, int], data: dict[Part, Array], precise: bool) -> tuple[Array, Array]:
    """Return an expectation with its error, from a sample that is the same for the same data."""
    (symbol,), body = node.args
    outside = Recorder(sizes, {}, 0)
    (n,), entries = outside.dims(symbol), math.prod(outside.dims(node))
    if (most := min(_MOST_SAMPLES, _MOST_NUMBERS // max(n, entries))) < _FEWEST_SAMPLES:
        raise TooLargeError
    if any(symbol in free_symbols(inner) for inner in body.atoms(ar.Expectation, ar.Minimiser)):
        raise InputError(
            "An expectation or a program cannot depend on the normals of an outer expectation. For two vectors, take "
            "one g in normal(2 * n) and use its entries."
        )
    rng = random_stream(0, "normal", [values.tobytes() for values in data.values()] if precise else 0)
    batches: list[Array] = []
    while True:
        for _ in range(max(1, len(batches))):
            normals = rng.standard_normal((_FEWEST_SAMPLES if precise else _QUICK_SAMPLES, n))
            recorder = Recorder(sizes, {symbol: tensor(normals)}, 2000)
            recorder.know({part: recorder.tape.add(tensor(values)[None]) for part, values in data.items()})
            batches.append(recorder.value(body).recorded.cpu().numpy())
        samples = np.concatenate(batches)
        if symbol not in free_symbols(body):
            return samples[0], 1e-12 * np.abs(samples[0])
        mean, error = _mean_with_error(samples)
        is_sharp = len(batches) >= 8 and (error <= _WANTED_ERROR * np.abs(mean).max()).all()
        if not precise or is_sharp or 2 * len(samples) > most:
            return mean, error


def _mean_with_error(samples: Array) -> tuple[Array, Array]:
    """Return the mean with Student's interval, or with NaN where the sample shows that this interval is unsafe."""
    from scipy.special import stdtrit

    mean, squares = samples.mean(axis=0), (samples - samples.mean(axis=0)) ** 2
    # A heavy tail, or an event too rare to have been seen often, makes the interval too narrow.
    is_unsafe = squares.max(axis=0) >= 0.02 * squares.sum(axis=0)
    quantile = -stdtrit(len(samples) - 1, FALSE_ALARM / _MOST_LOOKS / 2 / mean.size)
    error = quantile * np.sqrt(squares.mean(axis=0) / len(samples)) + 1e-12 * np.abs(samples).max(axis=0)
    return mean, np.where(is_unsafe, math.nan, error)
