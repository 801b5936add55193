"""Options that several commands take. Typer builds a command's flags from its signature, so they are added to that."""

import functools
import inspect
from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import Annotated, TypeVar

from typer import Option

T = TypeVar("T")


def flag(name: str, kind: object, metavar: str | None, text: str, *spelling: str, default: object = None) -> Parameter:
    """Make the parameter from which Typer builds one flag."""
    annotation = Annotated[kind, Option(*spelling, metavar=metavar, help=text)]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def takes(name: str, flags: Sequence[Parameter]) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Replace a command's parameter `name` by these flags. It then receives those that were given, as a dict."""

    def decorate(command: Callable[..., T]) -> Callable[..., T]:
        @functools.wraps(command)
        def with_flags(**arguments: object) -> T:
            values = {each.name: arguments.pop(each.name) for each in flags}
            given = {each.name: values[each.name] for each in flags if values[each.name] is not each.default}
            return command(**arguments, **{name: given})

        return replace_parameter(with_flags, name, flags)

    return decorate


def replace_parameter(wrapper: Callable[..., T], name: str, flags: Sequence[Parameter]) -> Callable[..., T]:
    """Drop a parameter from the signature that a command's wrapper shows, and add these flags at its end."""
    parameters = [*(each for each in inspect.signature(wrapper).parameters.values() if each.name != name), *flags]
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
