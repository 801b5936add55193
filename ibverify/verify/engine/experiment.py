"""An experiment: where instances come from, and how claims' quantities are measured on one."""

import inspect
import reprlib
import typing
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, is_dataclass, replace
from functools import cache, wraps
from pathlib import Path
from typing import Any, Generic, TypeVar

from ibverify.errors import (
    DisagreementError,
    InputError,
    NotSeparableError,
    SolverError,
    UnavailableError,
    require_integer,
)
from ibverify.language.claim import Claim
from ibverify.ledger.claim_files import ClaimFile, ClaimFileError, measured_in
from ibverify.ledger.index import file_of
from ibverify.numerics.seeds import random_stream
from ibverify.verify.engine.draws import Draw, RandomDraw
from ibverify.verify.engine.measurement import Measurement
from ibverify.verify.engine.settings import OnOwnData, Settings

Instance = TypeVar("Instance")


@dataclass(frozen=True, eq=False)
class Experiment(Generic[Instance]):
    """A measuring function with the claims that it serves and the source of its instances. `measures` builds one."""

    name: str
    measure: Callable[[Instance], Measurement]
    claims: tuple[Claim, ...]
    generate: Callable[[Draw], Instance] | None
    cases: Callable[[Settings], Sequence[Instance]]
    examples: int
    search: int

    @property
    def instance_type(self) -> type:
        """The dataclass of its instances: that of the measuring function's annotation, or else that of an instance."""
        annotated = _annotated_dataclass(self.measure)
        if annotated:
            return annotated
        if self.generate:
            return type(self.generate(RandomDraw(random_stream(0, self.name))))
        return type(next(iter(self.cases(Settings())), None))


# For each claim, its experiments by name, so that a notebook's cell that is run again replaces its earlier version.
_declared: dict[Claim, dict[str, tuple[ClaimFile, Experiment[Any]]]] = {}


def measures(
    *claims: Claim,
    over: Callable[[Draw], Instance] | None = None,
    cases: Sequence[Instance] | Callable[[Settings], Sequence[Instance]] = (),
    examples: int = 100,
    search: int = 100,
) -> Callable[[Callable[[Instance], Measurement]], Experiment[Instance]]:
    """Mark a function as the way in which claims are observed. It takes an instance and returns a `Measurement`.

    The function measures and never asserts. An instance is a dataclass, so that a counterexample can be stored.
    A `SolverError` or a `NotSeparableError` leaves that instance undecided.

    Args:
        claims: The claims whose quantities it measures.
        over: A generator, which builds one instance from a `Draw`.
        cases: Fixed instances, such as known witnesses, or a function of the run's settings that returns them.
        examples: How many generated instances must meet a claim's hypotheses and be decided.
        search: How many further measurements are spent on driving each inequality toward a violation.

    Returns:
        A decorator, which turns the function into an `Experiment`.

    Raises:
        InputError: If no claim is named, or there is neither a generator nor a case.

    Example:
        >>> from dataclasses import make_dataclass
        >>> x, Point = Quantity("x", "a number"), make_dataclass("Point", [("x", float)])
        >>> square = Claim(id="square", title="", source=Paper("Me", "Notes").at("1"), states=x**2 >= 0)
        >>> @measures(square, over=lambda draw: Point(draw.real("x", -1, 1)), examples=5)
        ... def measure_point(point: Point) -> Measurement:
        ...     return Measurement({x: exact(point.x)}, certified=True)
        >>> ibverify.check(square)["square"].verdict.value
        'tested'
    """
    if not claims or (over is None and not cases):
        raise InputError("An experiment needs at least one claim, and a generator (`over`) or fixed `cases`.")
    if not all(isinstance(claim, Claim) for claim in claims) or not (over is None or callable(over)):
        raise InputError("Write @measures(claim, ..., over=generator): the claims, then a function of a `Draw`.")
    require_integer("examples", examples, 1)
    require_integer("search", search, 0)
    fixed = cases if callable(cases) else lambda _: cases

    def decorate(measure: Callable[[Instance], Measurement]) -> Experiment[Instance]:
        experiment = Experiment(measure.__name__, measure, claims, over, fixed, examples, search)
        function = inspect.unwrap(measure)
        if hasattr(function, "__code__"):
            declared(experiment, function.__code__.co_filename, function.__globals__)
        return experiment

    return decorate


def declared(experiment: Experiment[Instance], filename: str, namespace: dict[str, Any]) -> Experiment[Instance]:
    """Record that the code with these globals measures the experiment's claims, and return the experiment."""
    file = ClaimFile(filename, Path(filename), namespace)
    for claim in experiment.claims:
        measured_in[claim] = file
        _declared.setdefault(claim, {})[experiment.name] = file, experiment
    return experiment


def own_data_cases(experiments: Sequence[Experiment[Any]]) -> list[OnOwnData]:
    """Return the cases of those experiments that read a user's dataset."""
    return [each.cases for each in experiments if isinstance(each.cases, OnOwnData)]


def users_experiments(claim: Claim) -> tuple[Experiment[Any], ...]:
    """Return the experiments of a claim that is not the ledger's, from the file or the notebook that measures it."""
    file = file_of(claim)
    if file and file is not measured_in.get(claim):
        found = tuple(_blaming(file, each) for each in file.members(Experiment) if claim in each.claims)
    else:
        found = tuple(_blaming(*declared) for declared in _declared.get(claim, {}).values())
    if not found:
        raise InputError(f"Nothing measures {claim.id}. Add a function decorated with @measures beside the claim.")
    if len({each.name for each in found}) < len(found):
        raise InputError(f"Two functions that measure {claim.id} have one name. Rename one of them.")
    return found


@cache
def _blaming(file: ClaimFile, experiment: Experiment[Any]) -> Experiment[Any]:
    """Return the same experiment, whose crashes name their line and whose side effects stay out of the run."""

    def guarded(function: Callable[[Any], Any], expected: Callable[[Any], bool], wanted: str) -> Callable[[Any], Any]:
        @wraps(function)
        def call(argument: Any) -> Any:
            try:
                with file.running():
                    result = function(argument)
            except NotSeparableError as error:  # The instance has no classifier to measure, so it is undecided.
                raise SolverError(str(error)) from error
            except (SolverError, UnavailableError, DisagreementError):
                raise
            except (Exception, SystemExit) as error:
                raise file.blame(error) from error
            if not expected(result):
                raise ClaimFileError(f"{_place(file, function)}: {wanted}, not {reprlib.repr(result)}.")
            return result

        return call

    annotated = _annotated_dataclass(experiment.measure)
    kinds = [annotated] if annotated else []
    wanted = annotated.__name__ if annotated else "one dataclass, by whose fields a counterexample is stored"

    def is_instance(value: object) -> bool:
        """Without an annotation, the first instance sets the type."""
        if not kinds and is_dataclass(type(value)):
            kinds.append(type(value))
        return type(value) in kinds

    return replace(
        experiment,
        measure=guarded(experiment.measure, lambda it: isinstance(it, Measurement), "It must return a Measurement"),
        generate=experiment.generate
        and guarded(experiment.generate, is_instance, f"The generator must return an instance of {wanted}"),
        cases=guarded(
            experiment.cases,
            lambda it: isinstance(it, Sequence) and all(map(is_instance, it)),
            f"The cases of {experiment.name} must be a list of instances of {wanted}",
        ),
    )


def _annotated_dataclass(measure: Callable[..., Measurement]) -> type | None:
    """Return the dataclass that a function's argument is annotated with, if it is and the name can be resolved."""
    with suppress(NameError, TypeError):
        for name, hint in typing.get_type_hints(measure).items():
            if name != "return":
                return hint if isinstance(hint, type) and is_dataclass(hint) else None
    return None


def _place(file: ClaimFile, function: Callable[..., Any]) -> str:
    code = getattr(function, "__code__", None)
    return f"{file.name}, line {code.co_firstlineno}" if code and code.co_filename == str(file.path) else file.name
