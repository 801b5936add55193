"""Generates and measures instances for a run, once each, so that claims share their measurements."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from ibverify.errors import SolverError
from ibverify.numerics.seeds import random_stream
from ibverify.verify.engine.draws import Choices, Draw, RandomDraw, ReplayDraw
from ibverify.verify.engine.experiment import Experiment
from ibverify.verify.engine.instances import fingerprint
from ibverify.verify.engine.measurement import Measurement
from ibverify.verify.engine.settings import Settings


@dataclass(frozen=True, eq=False)
class Sample:
    """A measured instance. `choices` is None for a fixed case; `failure` says why there is no measurement."""

    experiment: Experiment[Any]
    instance: Any
    choices: Choices | None
    measurement: Measurement | None
    failure: str = ""


def measure(experiment: Experiment[Any], instance: Any, choices: Choices | None = None) -> Sample:
    """A solver that gives up leaves this instance undecided. Any other exception is a crash, and escapes."""
    try:
        with np.errstate(all="ignore"):  # NaN and ∞ become undefined entries.
            return Sample(experiment, instance, choices, experiment.measure(instance))
    except SolverError as error:
        return Sample(experiment, instance, choices, None, str(error))


class Laboratory:
    """An instance always comes back as the same `Sample` object, so a repeat can be told by identity."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.poll: Callable[[], None] = lambda: None
        self._samples: dict[tuple[Experiment[Any], bytes, bool], Sample] = {}
        self._drawn: dict[Experiment[Any], list[Sample]] = {}

    def cases(self, experiment: Experiment[Any]) -> Iterator[Sample]:
        return (self._sample(experiment, case, None) for case in experiment.cases(self.settings))

    def draws(self, experiment: Experiment[Any]) -> Iterator[Sample]:
        """An endless sequence that depends on the seed and the experiment's name alone."""
        drawn = self._drawn.setdefault(experiment, [])
        for index in count():
            if index == len(drawn):
                rng = random_stream(self.settings.seed, experiment.name, index)
                drawn.append(self._generated(experiment, RandomDraw(rng)))
            self.poll()
            yield drawn[index]

    def replayed(self, experiment: Experiment[Any], choices: Choices) -> Sample:
        return self._generated(experiment, ReplayDraw(choices))

    def _generated(self, experiment: Experiment[Any], draw: Draw) -> Sample:
        assert experiment.generate is not None
        return self._sample(experiment, experiment.generate(draw), draw.choices)

    def _sample(self, experiment: Experiment[Any], instance: Any, choices: Choices | None) -> Sample:
        self.poll()
        key = experiment, hashlib.sha256(fingerprint(instance).encode()).digest(), choices is None
        if key not in self._samples:
            self._samples[key] = measure(experiment, instance, choices)
        return self._samples[key]
