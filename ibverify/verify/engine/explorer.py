"""What the search for a counterexample needs from a paper: its `explorer.py` has a subclass named `EXPLORER`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np
import sympy

from ibverify.errors import InputError
from ibverify.language import formula as f
from ibverify.language.claim import Claim
from ibverify.language.formula import Node
from ibverify.numerics.arrays import Array
from ibverify.output.figure import Figure
from ibverify.output.table import Table
from ibverify.progress import Progress
from ibverify.verify.engine.estimates import Estimates, value
from ibverify.verify.engine.experiment import Experiment
from ibverify.verify.engine.measurement import Measurement

Sizes: TypeAlias = Mapping[str, int]
"""The whole numbers of an instance, which is a row of the grid, and a `seed` for whatever else is not searched."""
Frame: TypeAlias = Sizes
"""Another name for `Sizes`, which subclasses may import."""


class LooseMeasurement(Measurement):
    """A measurement whose intervals may be much wider than the solver's own answer, which `likely` holds."""

    likely: Measurement | None = None


@dataclass(frozen=True)
class Illustration:
    """A conjecture on a dataset. `instances` are parts of it that may refute it, and `doubt` says if it seems to."""

    description: str
    table: Table
    figure: Figure
    results: tuple[dict[str, Any], ...]
    instances: tuple[Any, ...] = ()
    doubt: str = ""


class Explorer(ABC):
    """Describes a paper's instances to the search. Each is a choice of sizes and a vector of moderate real numbers.

    The search moves those vectors by `estimate`, which is quick and may be wrong. Only `measure` is evidence.
    """

    axes: ClassVar[tuple[str, ...]]
    """The columns of the grid that tell its rows apart."""
    shown: ClassVar[tuple[str, ...]]
    """The columns whose range a verdict reports."""
    limits: ClassVar[str]
    """The sizes that the grid can hold, in words."""

    instance_type: type
    population = 40
    effort = 1.0
    """A factor on the amount of search."""
    tolerances: tuple[float, ...] = (0.0,)
    """The values to give `estimate`, the usual one first.

    Answers that are this near to the best one are rivals, so a greater tolerance asks for clearer instances.
    """

    def __init__(self, claim: Claim) -> None:
        self.claim = claim

    @abstractmethod
    def grid(self) -> Mapping[str, Array]:
        """Return a table with a row for each choice of sizes: the axes, every name that they fix, and three more.

        Counterexamples of less `size` are preferred. `looseness` is 0 where measurements are sharp, 1 where they
        often decide, and 2 where they seldom do. Rows without `estimated` are measured but not searched.

        An optional column `tier` marks larger sizes with 1, 2, ..., which are searched while the slack still falls.
        """

    @abstractmethod
    def sample(self, sizes: Sizes, rng: np.random.Generator, count: int) -> Array:
        """Return so many random vectors for these sizes, one in each row."""

    @abstractmethod
    def estimate(self, sizes: Sizes, vectors: Array, tolerance: float) -> Sequence[Estimates]:
        """Estimate the names that the sizes do not fix, for each vector. Several sets are rival answers."""

    @abstractmethod
    def instance(self, sizes: Sizes, vector: Array) -> Any:
        """Return the instance that sizes and a vector stand for, as a dataclass of `instance_type`."""

    @abstractmethod
    def measure(self, instance: Any) -> Measurement:
        """Measure the claim's names on an instance. A `SolverError` leaves the instance undecided."""

    @abstractmethod
    def rounder(self, instance: Any) -> Iterator[Any]:
        """Yield instances nearby that are easier to read, the easiest first."""

    def special(self, sizes: Sizes) -> Iterable[Any]:
        """Return the instances of these sizes at which bounds tend to be attained, such as an impulse."""
        return ()

    def landmarks(self) -> Sequence[Any]:
        """Return known extreme instances, which are always measured."""
        return ()

    def work(self, sizes: Sizes) -> float:
        """Return the cost of a measurement, where 1 is that of a small instance."""
        return 1.0

    def illustrate(self, data: Any, kernels: Any, seed: int, progress: Progress | None) -> Illustration:
        """Measure and draw the conjecture on a dataset, for a paper that takes one."""
        raise InputError("These conjectures take no dataset. Leave out --data, --kernels and --sweep.")

    def experiment(self) -> Experiment[Any]:
        """Return the experiment that measures instances. It has no source of them."""
        return Experiment("conjecture", self.measure, (self.claim,), None, lambda _: (), 1, 0)

    @cached_property
    def symbols(self) -> dict[str, f.Named]:
        return {symbol.name: symbol for symbol in self.claim.symbols}

    def sizes_for(self, names: Sequence[str], usual: Sequence[int], most: int) -> list[int]:
        """Return the usual sizes, and those next to a constant that one of these names is compared with."""
        found = set(usual)
        for part in (self.claim.states, *self.claim.given):
            for comparison in part.atoms(f.Comparison):
                if any(symbol.name in names for symbol in comparison.atoms(f.Named)):
                    for constant in filter(math.isfinite, _constants(comparison)):
                        found |= {round(constant) + step for step in (-1, 0, 1)}
        return sorted(size for size in found if min(usual) <= size <= most)[: len(usual) + 12]


def named(claim: Claim, values: Mapping[str, Any]) -> dict[f.Named, Any]:
    """Return those of the values that the claim speaks of, by symbol."""
    return {symbol: values[symbol.name] for symbol in claim.symbols}


def _constants(node: Node) -> Iterator[float]:
    if isinstance(node, f.Term | sympy.Rational) and not node.atoms(f.Named):
        with np.errstate(all="ignore"):
            yield float(value(node, {}))
    else:
        for part in node.args:
            yield from _constants(part)


def significant(values: Array, digits: int) -> Array:
    """Return the values rounded to so many digits of the largest."""
    return np.asarray(np.round(values, digits - 1 - math.floor(math.log10(np.abs(values).max() or 1))) + 0.0)
