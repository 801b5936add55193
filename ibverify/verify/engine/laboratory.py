"""Generates and measures instances for a run, once each, so that claims share their measurements."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, count, repeat
from typing import Any

import numpy as np

from ibverify.errors import DisagreementError, SolverError
from ibverify.numerics.seeds import random_stream
from ibverify.verify.engine.draws import POINTS, Choices, Draw, RandomDraw, ReplayDraw, SpecialDraw, points_of
from ibverify.verify.engine.experiment import Experiment
from ibverify.verify.engine.instances import fingerprint
from ibverify.verify.engine.measurement import Measurement
from ibverify.verify.engine.settings import Settings


@dataclass(frozen=True, eq=False)
class Sample:
    """A measured instance.

    `choices` are those that a generator made for it, if one did. `failure` says why there is no measurement, and
    `is_case` that it is one of the experiment's fixed cases, whose remarks and figures the result shows. `is_alarm`
    says that two ways of measuring it disagreed.
    """

    experiment: Experiment[Any]
    instance: Any
    choices: Choices | None
    measurement: Measurement | None
    failure: str = ""
    is_case: bool = False
    is_alarm: bool = False


def measure(experiment: Experiment[Any], instance: Any, choices: Choices | None = None) -> Sample:
    """Measure one instance. A solver that gives up leaves it undecided, and any other exception is a crash."""
    try:
        with np.errstate(all="ignore"):  # NaN and ∞ become undefined entries.
            return Sample(experiment, instance, choices, experiment.measure(instance))
    except DisagreementError as error:
        return Sample(experiment, instance, choices, None, str(error), is_alarm=True)
    except SolverError as error:
        return Sample(experiment, instance, choices, None, str(error))


class Laboratory:
    """Remembers every measurement of a run.

    An instance always comes back as the same `Sample` object, so a repeat can be told by identity. `poll` is called
    before each measurement, and raises once the time is up.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.poll: Callable[[], None] = lambda: None
        self._samples: dict[tuple[Experiment[Any], bytes, bool], Sample] = {}
        self._drawn: dict[Experiment[Any], list[Sample]] = {}

    def cases(self, experiment: Experiment[Any]) -> Iterator[Sample]:
        """Yield the experiment's fixed cases."""
        return (self.measured(experiment, case, is_case=True) for case in experiment.cases(self.settings))

    def draws(self, experiment: Experiment[Any]) -> Iterator[Sample]:
        """Yield random instances without end. They depend on the seed and the experiment's name alone."""
        drawn = self._drawn.setdefault(experiment, [])
        for index in count():
            if index == len(drawn):
                rng = random_stream(self.settings.seed, experiment.name, index)
                drawn.append(self._generated(experiment, RandomDraw(rng)))
            self.poll()
            yield drawn[index]

    def special(self, experiment: Experiment[Any]) -> Iterator[Sample]:
        """Yield instances in which the generator's numbers are 0 or at the ends of their ranges, without end.

        First all of them are, then one at a time among random others, and then any mixture.
        """
        names = next(self.draws(experiment)).choices or {}
        single = ({name: point} for name in names for point in points_of(names[name]))
        plans = chain(({"*": point} for point in POINTS), single, repeat({"*": "any"}))
        for index, plan in enumerate(plans):
            rng = random_stream(self.settings.seed, experiment.name, "special", index)
            yield self._generated(experiment, SpecialDraw(rng, plan))

    def replayed(self, experiment: Experiment[Any], choices: Choices) -> Sample:
        """Return the instance that the generator builds from these choices."""
        return self._generated(experiment, ReplayDraw(choices))

    def _generated(self, experiment: Experiment[Any], draw: Draw) -> Sample:
        assert experiment.generate is not None
        return self.measured(experiment, experiment.generate(draw), draw.choices)

    def measured(
        self, experiment: Experiment[Any], instance: object, choices: Choices | None = None, *, is_case: bool = False
    ) -> Sample:
        """Return the sample of this instance, measuring it only if that has not been done."""
        self.poll()
        key = experiment, hashlib.sha256(fingerprint(instance).encode()).digest(), is_case
        if key not in self._samples:
            self._samples[key] = replace(measure(experiment, instance, choices), is_case=is_case)
        return self._samples[key]
