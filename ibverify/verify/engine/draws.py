"""The choices that a generator of instances makes.

A generator is a function of a `Draw`, and takes all its randomness from it by name. So one generator
serves seeded runs, Hypothesis, the search for small slack and shrinking: the last two only edit the
recorded choices and replay them, and whatever they build is something the generator could have built.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

import numpy as np

from ibverify.errors import InputError
from ibverify.numerics.arrays import Array

T = TypeVar("T")

ARRAY_LIMIT = 8.0


@dataclass(frozen=True, eq=False)
class Choice:
    """One recorded draw: its `values`, the limits that they must stay within, and whether they are whole.

    A single number has the shape ().
    """

    values: Array
    low: float
    high: float
    whole: bool

    def with_values(self, values: Array) -> "Choice":
        return replace(self, values=np.asarray(values, dtype=float))


Choices: TypeAlias = Mapping[str, Choice]


class Draw(ABC):
    """The source of a generator's randomness. Each draw has a `name` of its own within the instance.

    Example:
        >>> def vectors(draw: Draw):
        ...     return draw.array("x", draw.integer("length", 1, 6))
    """

    def __init__(self) -> None:
        self.choices: dict[str, Choice] = {}

    def integer(self, name: str, low: int, high: int) -> int:
        """Draw a whole number from `low` to `high` inclusive. A counterexample is shrunk toward `low`."""
        return int(self._recorded(name, (), low, high, whole=True))

    def one_of(self, name: str, options: Sequence[T]) -> T:
        """Draw one of the `options`. A counterexample is shrunk toward the first."""
        return options[self.integer(name, 0, len(options) - 1)]

    def real(self, name: str, low: float, high: float) -> float:
        """Draw a number from `low` to `high`, both included."""
        return float(self._recorded(name, (), low, high, whole=False))

    def magnitude(self, name: str, low: float, high: float) -> float:
        """Draw a positive number from `low` to `high`, spread evenly over the orders of magnitude."""
        return float(10.0 ** self.real(name, math.log10(low), math.log10(high)))

    def array(self, name: str, *shape: int) -> Array:
        """Draw an array of this `shape`, of moderate size: Gaussian, small integers, sparse, or nearly periodic."""
        return self._recorded(name, shape, -ARRAY_LIMIT, ARRAY_LIMIT, whole=False)

    def _recorded(self, name: str, shape: tuple[int, ...], low: float, high: float, *, whole: bool) -> Array:
        if name in self.choices:
            raise InputError(f"The generator draws {name!r} twice. Give each draw a name of its own.")
        values = np.asarray(np.clip(self._pick(name, Choice(np.zeros(shape), low, high, whole)), low, high) + 0.0)
        self.choices[name] = Choice(values, low, high, whole)
        return values.copy()

    @abstractmethod
    def _pick(self, name: str, blank: Choice) -> Array:
        """Return the values for this draw. `blank` gives their shape and their limits."""


class RandomDraw(Draw):
    """Takes its choices from a numpy generator."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()
        self._rng = rng

    def _pick(self, name: str, blank: Choice) -> Array:
        rng, shape = self._rng, blank.values.shape
        if blank.whole:
            return np.asarray(rng.integers(int(blank.low), int(blank.high) + 1), dtype=float)
        if not shape:
            return np.asarray(rng.uniform(blank.low, blank.high))
        noise = rng.standard_normal(shape)
        style = rng.random()
        if style < 0.55:
            return noise
        if style < 0.7:
            return np.round(2 * noise)
        if style < 0.8:
            return noise * (rng.random(shape) < 0.4)
        period = rng.integers(1, 3)
        places = np.ix_(*(np.arange(side) % period for side in shape))
        return np.asarray(rng.standard_normal((period,) * len(shape))[places] + noise * 10 ** rng.uniform(-4, 0))


POINTS = ("low", "high", "zero")


def points_of(choice: Choice) -> tuple[str, ...]:
    """Return the special points that a draw has. An array's only one is zero."""
    if choice.values.ndim:
        return ("zero",)
    return POINTS if choice.low < 0 < choice.high else POINTS[:2]


class SpecialDraw(RandomDraw):
    """Puts some draws at special points, where inequalities tend to fail, and makes the others at random.

    `plan` gives the point for each name, and under "*" that for all single numbers. "any" picks one at random.
    """

    def __init__(self, rng: np.random.Generator, plan: Mapping[str, str]) -> None:
        super().__init__(rng)
        self._plan = plan

    def _pick(self, name: str, blank: Choice) -> Array:
        point = self._plan.get(name, None if blank.values.ndim else self._plan.get("*"))
        if point is None:
            return super()._pick(name, blank)
        point = str(self._rng.choice(points_of(blank))) if point == "any" else point
        return blank.values + {"low": blank.low, "high": blank.high, "zero": 0}[point]


class PinnedDraw(RandomDraw):
    """Fixes the named sizes, and draws plain Gaussian arrays, which favour no witness."""

    def __init__(self, rng: np.random.Generator, pins: Mapping[str, int]) -> None:
        super().__init__(rng)
        self._pins = pins

    def _pick(self, name: str, blank: Choice) -> Array:
        if name in self._pins:
            return np.asarray(float(self._pins[name]))
        return self._rng.standard_normal(blank.values.shape) if blank.values.ndim else super()._pick(name, blank)


class ReplayDraw(Draw):
    """Repeats recorded choices. An array whose shape has changed is cut, or repeated, to fit."""

    def __init__(self, recorded: Choices) -> None:
        super().__init__()
        self._source = recorded

    def _pick(self, name: str, blank: Choice) -> Array:
        if name not in self._source:
            return blank.values
        values, shape = self._source[name].values, blank.values.shape
        if values.ndim != len(shape) or not values.size:
            return np.resize(values, shape)
        return values[np.ix_(*(np.arange(new) % old for new, old in zip(shape, values.shape, strict=True)))]
