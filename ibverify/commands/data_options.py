"""Declare the flags that say how --data is read. `reads_data` gives all of them to a command."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from typer import Option

T = TypeVar("T")

Reading: TypeAlias = dict[str, Any]
"""Keyword arguments for `load_dataset`."""


def _flag(name: str, kind: object, metavar: str | None, text: str, *spelling: str) -> inspect.Parameter:
    """Make the parameter from which Typer builds one flag."""
    annotation = Annotated[kind, Option(*spelling, metavar=metavar, help=text)]  # type: ignore[valid-type]
    default = False if kind is bool else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


_FLAGS = [
    _flag("classes", str | None, "A,B", "The two classes to take: A as -1 and B as +1."),
    _flag("label_column", str | None, "COLUMN", "A table's labels: a name, first, last, or an index counted from 0."),
    _flag("shape", str | None, "NxN", "Read each row as an image, such as 28x28. Image files are resized to it."),
    _flag("scale", str | None, "DIVISOR", "Divide the values by a number such as 255, by their max, or by none."),
    _flag("limit", int | None, "N", "At most N samples: the first of each class, in equal parts."),
    _flag("ignore_columns", str | None, "A,B,...", "A table's columns to leave out, named as for --label-column."),
    _flag("header", bool | None, None, "Whether a table's first row holds names, if that is unclear."),
    _flag("decimal", Literal["point", "comma"] | None, None, "A table's decimal mark, if that is unclear."),
    _flag("encoding", str | None, "NAME", "A text file's encoding, such as cp1251, if it is not Unicode or Western."),
    _flag("drop_missing", bool, None, "Leave out the samples that have missing values.", "--drop-missing"),
]


def reads_data(command: Callable[..., T]) -> Callable[..., T]:
    """Replace a command's parameter `reading` by the flags. It then receives those that were given."""

    @functools.wraps(command)
    def with_flags(**arguments: object) -> T:
        reading = {flag.name: value for flag in _FLAGS if (value := arguments.pop(flag.name)) is not flag.default}
        return command(**arguments, reading=reading)

    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "reading"]
    vars(with_flags)["__signature__"] = inspect.Signature([*own, *_FLAGS])
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *_FLAGS)}
    return with_flags


def as_flags(reading: Reading) -> tuple[str, ...]:
    """Turn the reading options back into command-line words, for a command that repeats the run."""
    words: list[str] = []
    for name, value in reading.items():
        flag = ("--no-" if value is False else "--") + name.replace("_", "-")
        words += [flag] if isinstance(value, bool) else [flag, str(value)]
    return tuple(words)
