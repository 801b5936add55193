"""The base of every study's result."""

from abc import ABC
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import TYPE_CHECKING

from ibverify.output.result import Result


class StudyResult(Result, ABC):
    """A result on which each name in its JSON is also an attribute, so that the manual's names work in Python.

    Where the class has a field or property of that name, that is what one gets. Otherwise it is the JSON's value.
    """

    if not TYPE_CHECKING:  # A type checker would take any misspelt attribute for one of these.

        def __getattr__(self, name: str) -> object:
            # `copy` and `pickle` ask for private names before the fields exist, and `to_json` reads the class's own.
            if not name.startswith("_") and vars(self) and not hasattr(type(self), name):
                content = self.to_json()
                if name in content:
                    return content[name]
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.", name=name, obj=self)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.to_json()})


def bounds_text(lower: float | None, upper: float, digits: int) -> str:
    """Word an interval with so many significant digits, rounded outwards so that it still holds."""
    high = float(Context(digits, ROUND_CEILING).create_decimal(upper))
    if lower is None:
        return f"at most {high:g}"
    return f"{float(Context(digits, ROUND_FLOOR).create_decimal(lower)):g} to {high:g}"
