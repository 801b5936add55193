"""The `sweep` function: one call for each combination of values, stored as soon as it is done."""

import inspect
import json
import logging
import math
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, fields, is_dataclass
from itertools import product
from numbers import Real
from pathlib import Path
from pickle import PicklingError
from typing import Any

import cloudpickle

from ibverify.errors import DisagreementError, IbverifyError, InputError, require_integer, suggestion
from ibverify.output.folders import reserve_folder, write_files
from ibverify.output.result import Result, as_json, document
from ibverify.progress import Progress
from ibverify.sweeps.identity import UnknownValueError, checksum
from ibverify.sweeps.result import Point, Sweep

_MOST_POINTS = 100_000
_DIED = "The process that ran it died, perhaps for lack of memory. Run it again, with fewer jobs."

_log = logging.getLogger("ibverify")


@dataclass(frozen=True)
class Call:
    """A function with its keyword arguments."""

    function: Callable[..., Any]
    arguments: dict[str, Any]


def sweep(
    function: Callable[..., Any],
    /,
    *,
    store: str | Path | None = None,
    jobs: int = 1,
    cluster: str | None = None,
    progress: Progress | None = None,
    **arguments: Any,
) -> Sweep:
    """Call a function with every combination of the values in some lists, and gather the results in one table.

    Args:
        function: A study such as `ibverify.spheres`, or your own function that returns a study's result, a number, a
            dict of numbers, or a list of such dicts.
        store: A folder that keeps each finished point. The same call resumes from it, and so does one with more values.
        jobs: The number of local processes.
        cluster: The address of a Dask scheduler, whose workers then do the work.
        progress: Called with the number of points done, their total, and a point's name.
        **arguments: The function's. A list or a range is swept. All else is passed as it is, tuples and arrays too.

    Returns:
        The points, the last list varying fastest. One at which a study refused or failed holds its `error`.

    Raises:
        InputError: If nothing is swept, or the function does not take these arguments.

    Example:
        >>> found = ibverify.sweep(ibverify.spheres_predict, depth=[2, 3], beta=[0.1, 0.2], n=2000)
        >>> [point.parameters for point in found.points][:2]
        [{'depth': 2, 'beta': 0.1}, {'depth': 2, 'beta': 0.2}]
    """
    _require_arguments(function, arguments)
    grid = combinations({name: values for name, values in arguments.items() if isinstance(values, list | range)})
    calls = [Call(function, arguments | parameters) for parameters in grid]
    name = getattr(function, "__name__", "function")
    return run_grid(name, grid, calls, store=store, jobs=jobs, cluster=cluster, progress=progress)


def combinations(lists: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Return every way to take one value for each name, and refuse a grid that is empty or far too large."""
    if not lists:
        raise InputError("Nothing is swept. Give an argument as a list, such as depth=[2, 3] or beta=array.tolist().")
    if empty := [name for name, values in lists.items() if not values]:
        raise InputError(f"The list of values for {empty[0]} is empty. Give at least one.")
    if math.prod(len(values[: _MOST_POINTS + 1]) for values in lists.values()) > _MOST_POINTS:
        raise InputError(f"A sweep can have at most {_MOST_POINTS:,} points. Give fewer values.")
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def run_grid(
    name: str,
    grid: Sequence[dict[str, Any]],
    calls: Sequence[Call],
    *,
    store: str | Path | None,
    jobs: int,
    cluster: str | None,
    progress: Progress | None,
) -> Sweep:
    """Make the call for each point of the grid that is not in the store. The options are those of `sweep`."""
    if require_integer("jobs", jobs, 1) > 1 and cluster:
        raise InputError("jobs counts local processes, and a cluster has its own workers. Give one of them.")
    shown = [{key: _label(values[key], [it[key] for it in grid]) for key in values} for values in grid]
    files = _stored_names(store, calls) if store is not None else {}
    outcomes = {place: found for place, file in files.items() if store and (found := _load(Path(store) / file))}
    if outcomes:
        _log.info("%d of %d points are done already.", len(outcomes), len(calls))
    todo = [place for place in range(len(calls)) if place not in outcomes]

    def report(place: int) -> None:
        if progress:
            progress(len(outcomes), len(calls), Point(shown[place]).name)

    with closing(_outcomes(calls, todo, jobs, cluster, report)) as finished:
        for place, text in finished:
            outcomes[place] = outcome = json.loads(text)
            if store and place in files and not outcome.get("error"):
                stored = document("point", sha256=checksum(json.dumps(outcome).encode()), outcome=outcome)
                write_files(store, {files[place]: as_json(stored).encode()})
    points = tuple(Point(parameters, **outcomes[place]) for place, parameters in enumerate(shown))
    if all(point.error for point in points):
        raise InputError(f"Every point of the sweep failed. At {points[0].name}: {points[0].error}")
    return Sweep(name, points)


def perform(call: Call) -> str:
    """Make a call, and return the fields of its `Point` as JSON."""
    try:
        value = call.function(**call.arguments)
    except DisagreementError:
        raise
    except IbverifyError as error:
        return as_json({"error": str(error)})
    if isinstance(value, Result):
        told = {"description": value.description, "result": value.to_json()}
        return as_json({"records": value.records(), "keys": value.RECORD_KEYS, **told})
    return as_json({"records": [_record(each) for each in (value if isinstance(value, list) else [value])]})


def perform_in_worker(sent: bytes, code: str) -> str:
    """Make the call that this sweep's own process has pickled, if the worker has the same `code`."""
    from ibverify.verify.runs.pools import as_worker

    with as_worker(code):
        try:
            call = cloudpickle.loads(sent)
        except ImportError as error:
            raise InputError(f"A worker cannot load the call ({error}). Install that there, or use one job.") from None
        return perform(call)


@dataclass(frozen=True)
class _Parcel:
    """A call that reaches its worker as bytes. It is pickled only as it is sent, since it may hold a dataset."""

    call: Call

    def __reduce__(self) -> tuple[type[bytes], tuple[bytes]]:
        return bytes, (cloudpickle.dumps(self.call),)


def _outcomes(
    calls: Sequence[Call], todo: list[int], jobs: int, cluster: str | None, report: Callable[[int], None]
) -> Generator[tuple[int, str], None, None]:
    """Yield the place of each call that is still to do, with its outcome, as it finishes."""
    if not (todo and (cluster or jobs > 1)):
        for place in todo:
            report(place)
            yield place, perform(calls[place])
        return
    from ibverify.verify.runs.pools import Cluster, Processes
    from ibverify.verify.runs.provenance import code_version

    try:
        for place in todo:
            cloudpickle.dumps(calls[place])
    except (PicklingError, TypeError) as error:
        raise InputError(f"The function or an argument cannot be sent to a worker ({error}). Use one job.") from None
    sent = [(_Parcel(calls[place]), code_version(with_torch=False)) for place in todo]
    with closing(Cluster(cluster) if cluster else Processes(jobs)) as pool:
        for index, text in pool.each(perform_in_worker, sent):
            if text is None and not cluster:  # One death ends every process, so each call is tried again alone.
                ((_, text),) = pool.each(perform_in_worker, [sent[index]])
            report(todo[index])
            yield todo[index], text or as_json({"error": _DIED})


def _require_arguments(function: Callable[..., Any], arguments: dict[str, Any]) -> None:
    if not callable(function):
        raise InputError(f"sweep needs a function such as ibverify.spheres, and not a {type(function).__name__}.")
    signature = inspect.signature(function)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        hints = (suggestion(name, signature.parameters) for name in arguments if name not in signature.parameters)
        raise InputError(f"The function cannot be called so: {error}.{next(hints, '')}") from None


def _record(value: Any) -> dict[str, Any]:
    """Return a row for what a function gave that is no `Result`: a number, a dict, or a dataclass's plain fields."""
    if is_dataclass(value) and not isinstance(value, type):
        cells = {field.name: getattr(value, field.name) for field in fields(value) if field.repr}
        return {name: cell for name, cell in cells.items() if isinstance(cell, Real | str | None)}
    row = {}
    for name, cell in value.items() if isinstance(value, Mapping) else [("value", value)]:
        row[str(name)] = cell.tolist() if hasattr(cell, "tolist") else cell
        if not isinstance(row[str(name)], int | float | str | None):
            raise InputError(
                f"The function's {name} is a {type(cell).__name__}, which is no cell of a table. Return a study's "
                "result, a number, or a dict of numbers."
            )
    return row


def _label(value: Any, column: list[Any]) -> Any:
    """Return a swept value as a cell. One that is neither a number nor short text is named by its place in the list."""
    if isinstance(value, int | float | str | None):
        return value
    if isinstance(value, Real):
        return value.item() if hasattr(value, "item") else float(value)
    place = list(dict.fromkeys(map(id, column))).index(id(value)) + 1
    text = str(getattr(value, "__name__", value))
    if text == "<lambda>" or len(text) > 40 or "\n" in text or " at 0x" in text:
        return f"{type(value).__name__} {place}"
    return text


def _stored_names(store: str | Path, calls: Sequence[Call]) -> dict[int, str]:
    """Return the file for each call, by its place. Its name is a checksum of the call and of ibverify's code."""
    from ibverify.verify.runs.provenance import code_version

    reserve_folder(store, kind="sweep")
    # The points share most values, such as a large dataset, which are therefore read only once.
    values = {id(it): it for call in calls for it in (call.function, *call.arguments.values())}
    try:
        sums = {key: checksum(value).encode() for key, value in values.items()}
    except UnknownValueError as error:
        _log.warning("This sweep cannot resume, because it depends on a %s, which may change unseen.", error)
        return {}
    names = {}
    for place, call in enumerate(calls):
        arguments = sorted((name.encode(), sums[id(value)]) for name, value in call.arguments.items())
        key = checksum([code_version().encode(), sums[id(call.function)], arguments])
        names[place] = f"units/point.{key[:24]}.json"
    return names


def _load(path: Path) -> dict[str, Any] | None:
    """Return a stored outcome, or None if there is none or it is damaged."""
    if not path.exists():
        return None
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        stored = json.loads(path.read_bytes())
        if stored["sha256"] == checksum(json.dumps(stored["outcome"]).encode()):
            return dict(stored["outcome"])
    _log.warning("%s is damaged, and is computed again.", path)
    return None
