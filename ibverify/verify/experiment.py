"""An experiment: where instances come from, and how claims' quantities are measured on one."""

import pkgutil
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Generic, TypeVar

from ibverify.errors import InputError
from ibverify.theory.claim import Claim
from ibverify.verify.draws import Draw
from ibverify.verify.measurement import Measurement
from ibverify.verify.settings import Settings

Instance = TypeVar("Instance")


class UnavailableError(InputError):
    """Raised by an experiment whose data or hardware is missing. Its claims are `skipped`."""


@dataclass(frozen=True, eq=False)
class Experiment(Generic[Instance]):
    """See `measures`."""

    name: str
    measure: Callable[[Instance], Measurement]
    claims: tuple[Claim, ...]
    generate: Callable[[Draw], Instance] | None
    cases: Callable[[Settings], Sequence[Instance]]
    examples: int
    search: int

    @property
    def instance_type(self) -> Any:
        hints = typing.get_type_hints(self.measure)
        return next(hint for name, hint in hints.items() if name != "return")


def measures(
    *claims: Claim,
    over: Callable[[Draw], Instance] | None = None,
    cases: Sequence[Instance] | Callable[[Settings], Sequence[Instance]] = (),
    examples: int = 100,
    search: int = 100,
) -> Callable[[Callable[[Instance], Measurement]], Experiment[Instance]]:
    """Make a measuring function the way these claims are observed. It measures, and never asserts.

    `cases` are fixed instances, such as known witnesses, and run first. `over` generates instances until
    `examples` of them have met a claim's hypotheses and been decided. `search` is the number of further
    measurements spent on driving each inequality toward a violation.
    """
    if not claims or (over is None and not cases):
        raise InputError("An experiment needs at least one claim, and a generator (`over`) or fixed `cases`.")
    fixed = cases if callable(cases) else lambda _: cases

    def decorate(measure: Callable[[Instance], Measurement]) -> Experiment[Instance]:
        return Experiment(measure.__name__, measure, claims, over, fixed, examples, search)

    return decorate


def experiments_in(*modules: ModuleType) -> tuple[Experiment[Any], ...]:
    found = (value for module in modules for value in vars(module).values() if isinstance(value, Experiment))
    return tuple(dict.fromkeys(found))


def experiments_for(claim: Claim) -> tuple[Experiment[Any], ...]:
    """Those of a claim in the ledger. They live in the subpackage of `verify` that its id begins with."""
    return tuple(experiment for experiment in _of_paper(claim.id.partition(".")[0]) if claim in experiment.claims)


@cache
def _of_paper(name: str) -> tuple[Experiment[Any], ...]:
    package = import_module(f"{__package__}.{name}")
    modules = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return experiments_in(*(import_module(module.name) for module in modules))
