"""How the user asks for data to be read: the flags, checked and parsed."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any, Literal

from ibverify.errors import InputError, require_integer

_TABLES_ONLY = ("label_column", "ignore_columns", "header", "decimal")


@dataclass(frozen=True)
class Request:
    classes: tuple[str, ...] | None = None
    label_column: str | int | None = None
    shape: tuple[int, ...] | None = None
    scale: float | Literal["max"] | None = None
    limit: int | None = None
    ignore_columns: tuple[str, ...] = ()
    header: bool | None = None
    decimal: str | None = None
    drop_missing: bool = False

    @property
    def flags(self) -> list[str]:
        """Those that were given."""
        return [flag(field.name) for field in fields(self) if getattr(self, field.name) != field.default]

    def refuse_table_flags(self, name: str, kind: str) -> None:
        for given in self.flags:
            if given in map(flag, _TABLES_ONLY):
                raise InputError(f"{given} is for CSV and TSV tables, and {name} is {kind}. Leave it out.")


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def listed(given: Any) -> tuple[str, ...]:
    """From "a,b", or from a sequence."""
    parts = given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
    return tuple(str(part).strip() for part in parts)


def parse_classes(given: Any) -> tuple[str, ...]:
    names = listed(given)
    if len(names) != 2 or not all(names) or names[0] == names[1]:
        raise InputError(f"--classes {given!r} does not name two different classes. Write it as --classes cat,dog.")
    return names


def parse_shape(given: Any) -> tuple[int, ...]:
    if isinstance(given, str):
        if not re.fullmatch(r"\s*[0-9]{1,9}(\s*[xX×,*]\s*[0-9]{1,9})?\s*", given):
            raise InputError(f"--shape {given!r} is not a shape. Write 28x28 for images, or 784 for signals.")
        given = [int(side) for side in re.findall("[0-9]+", given)]
    sides = tuple(require_integer("--shape", side, 1) for side in (given if isinstance(given, Iterable) else [given]))
    if len(sides) not in (1, 2) or len(set(sides)) != 1:
        shown = "x".join(map(str, sides))
        raise InputError(f"--shape {shown} is not square, and the bounds are for square images. Write it as 28x28.")
    return sides


def parse_scale(given: Any) -> float | Literal["max"]:
    """The divisor. Whoever writes 1/255 means to divide by 255."""
    text = str(given).strip().lower()
    if text == "max":
        return "max"
    with suppress(ValueError):
        divisor = 1.0 if text == "none" else float(text.removeprefix("1/"))
        if math.isfinite(divisor) and divisor > 0:
            return divisor
    raise InputError(f"--scale {given!r} is not a divisor. Give a positive number such as 255, or max, or none.")
