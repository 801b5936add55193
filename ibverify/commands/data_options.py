"""The flags that say how --data is read. `reads_data` gives all of them to a command."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeAlias

from typer import Option

Classes = Annotated[str | None, Option(metavar="A,B", help="The two classes to take: A as -1 and B as +1.")]
LabelColumn = Annotated[
    str | None, Option(metavar="COLUMN", help="A table's labels: a name, first, last, or an index counted from 0.")
]
Shape = Annotated[
    str | None, Option(metavar="NxN", help="Read each row as an image, such as 28x28. Image files are resized to it.")
]
Scale = Annotated[
    str | None, Option(metavar="DIVISOR", help="Divide the values by a number such as 255, by their max, or by none.")
]
Limit = Annotated[int | None, Option(metavar="N", help="At most N samples: the first of each class, in equal parts.")]
IgnoreColumns = Annotated[
    str | None, Option(metavar="A,B,...", help="A table's columns to leave out, named as for --label-column.")
]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether a table's first row holds names, if that is unclear.")
]
Decimal = Annotated[Literal["point", "comma"] | None, Option(help="A table's decimal mark, if that is unclear.")]
DropMissing = Annotated[bool, Option("--drop-missing", help="Leave out the samples that have missing values.")]

Reading: TypeAlias = dict[str, Any]

_FLAGS = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
    for name, annotation, default in (
        ("classes", Classes, None),
        ("label_column", LabelColumn, None),
        ("shape", Shape, None),
        ("scale", Scale, None),
        ("limit", Limit, None),
        ("ignore_columns", IgnoreColumns, None),
        ("header", Header, None),
        ("decimal", Decimal, None),
        ("drop_missing", DropMissing, False),
    )
]


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the parameter `reading` by the flags. It receives those given, as arguments for `load_dataset`."""

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        reading = {flag.name: value for flag in _FLAGS if (value := arguments.pop(flag.name)) is not flag.default}
        command(**arguments, reading=reading)

    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "reading"]
    vars(with_flags)["__signature__"] = inspect.Signature([*own, *_FLAGS])
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *_FLAGS)}
    return with_flags


def as_flags(reading: Reading) -> tuple[str, ...]:
    """The words that were typed, for a command that repeats the run."""
    words: list[str] = []
    for name, value in reading.items():
        flag = "--" + "no-" * (value is False) + name.replace("_", "-")
        words += [flag] if isinstance(value, bool) else [flag, str(value)]
    return tuple(words)
