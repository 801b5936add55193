"""What a proof is written in: its symbols, ranges and quantifiers, and the functions that it defines.

`ibverify.claims` offers this module as `language`. The operators themselves are declared in `operators.binders`.
"""

from collections.abc import Callable, Sequence

from ibverify.language.operators.arithmetic import TermLike, term
from ibverify.language.operators.base import free_symbols as free_symbols
from ibverify.language.operators.binders import *  # noqa: F403
from ibverify.language.operators.binders import (
    Apply,
    Count,
    Definition,
    Every,
    ForAll,
    Index,
    Lambda,
    Local,
    Minimum,
    Product,
    ProofError,
    Recursion,
    Sum,
    bind,
)
from ibverify.language.operators.logic import Formula, formula
from ibverify.language.operators.logic import Whole as Whole


def total(values: TermLike, body: Callable[[Index], TermLike] | None = None) -> Sum:
    """Return the sum of an array's entries, `total(x)`, or of `body` below a count, `total(n, lambda i: i**2)`."""
    return Sum.over(values, body)


def least(values: TermLike, body: Callable[[Index], TermLike] | None = None) -> Minimum:
    """Return the least of an array's entries, `least(x)`, or of `body` below a count, `least(n, lambda i: -i)`."""
    return Minimum.over(values, body)


product, every = Product.over, Every.over


def for_all(symbols: Sequence[Local], body: Formula) -> Formula:
    """State that `body` holds for all values of the `symbols`, which are variables, counts or families.

    Example:
        >>> x = Variable("x")
        >>> never_negative = for_all([x], x**2 >= 0)
    """
    return bind(ForAll, symbols, formula(body))


def define(name: str, parameters: Sequence[Local], body: TermLike, meaning: str = "") -> Definition:
    """Give a name to a function. A step that cites the name sees the body, and any other step only the name.

    Args:
        name: How the function is printed.
        parameters: The variables, counts or families that it takes.
        body: Its value, as a term in the parameters.
        meaning: Words that `show` prints beside the definition.

    Example:
        >>> x = Variable("x")
        >>> loss = define("loss", [x], x**2 / 2)
        >>> statement = loss(3) >= 0
    """
    function = bind(Lambda, parameters, term(body))
    return Definition(name, meaning, arity=len(parameters), body=function, ambient=free_symbols(function))


def recursive(
    names: Sequence[str],
    parameters: Sequence[Local],
    bases: Sequence[TermLike],
    steps: Callable[..., Sequence[TermLike]],
) -> list[Recursion]:
    """Define functions of a level and some parameters by recursion on the level.

    Args:
        names: How each function is printed.
        parameters: What each takes after the level.
        bases: The value of each at level 0.
        steps: `steps(level, *previous)` returns the value of each at level + 1. It is handed the functions at the
            previous level only, so the recursion is always well founded.

    Returns:
        The functions, in the order of their names.

    Example:
        >>> x = Variable("x")
        >>> (halved,) = recursive(["halved"], [x], [x], lambda level, previous: [previous(x) / 2])
    """
    functions = [Recursion(name, arity=1 + len(parameters)) for name in names]
    level = Count("l")
    previous = [lambda *arguments, function=function: function(level, *arguments) for function in functions]
    for function, base, step in zip(functions, bases, steps(level, *previous), strict=True):
        function.base = bind(Lambda, parameters, term(base))
        function.step = bind(Lambda, [level, *parameters], term(step))
        function.group = tuple(functions)
        calls = [call for call in function.step.atoms(Apply) if call.args[0] in functions]
        passed = (argument for call in function.step.atoms(Apply) for argument in call.args[1:])
        if any(call.args[1] != level for call in calls) or not set(functions).isdisjoint(passed):
            raise ProofError(f"The step of {function.name} may use the functions at the previous level only.")
    ambient = frozenset().union(*(free_symbols(part) for each in functions for part in (each.base, each.step)))
    for function in functions:
        function.ambient = ambient | set(functions)
    return functions
