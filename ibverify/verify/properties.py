"""An experiment's generator as a Hypothesis strategy.

Verdict runs do not use this: Hypothesis mixes constants of imported modules into its draws, so its seed
alone does not repeat a run. It does reach corners that the seeded generators do not.
"""

from typing import Any

import numpy as np
from hypothesis import strategies
from hypothesis.extra.numpy import arrays

from ibverify.errors import InputError
from ibverify.numerics.arrays import Array
from ibverify.verify.engine.draws import Choice, Draw
from ibverify.verify.engine.experiment import Experiment


class _HypothesisDraw(Draw):
    def __init__(self, source: strategies.DrawFn) -> None:
        super().__init__()
        self._source = source

    def _pick(self, name: str, blank: Choice) -> Array:
        if blank.whole:
            return np.asarray(self._source(strategies.integers(int(blank.low), int(blank.high))), dtype=float)
        entries = strategies.floats(blank.low, blank.high)
        return self._source(arrays(np.float64, blank.values.shape, elements=entries, fill=strategies.nothing()))


def instances(experiment: Experiment[Any]) -> strategies.SearchStrategy[Any]:
    generate = experiment.generate
    if generate is None:
        raise InputError(f"{experiment.name} has fixed cases only. Run those as plain tests.")

    @strategies.composite
    def instance(source: strategies.DrawFn) -> Any:
        return generate(_HypothesisDraw(source))

    return instance()
