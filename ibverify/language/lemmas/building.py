"""The language of lemmas for Python, which `ibverify.claims` offers as `arrays`.

A claim whose variables all come from `variable` needs no measuring function. Arithmetic and `@` are Python's own, each
function of a lemma is here under its typed name, and the rest of the syntax has the names below.

Example:
    >>> A = arrays.variable("A", "psd", arrays.variable("n", "count"))
    >>> claim = arrays.lemma("trace", arrays.tr(A @ A) <= arrays.tr(A) ** 2)
    >>> claim.title
    'tr(A @ A) <= tr(A)^2'
"""

from collections.abc import Callable, Sequence
from typing import Any

import sympy

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.claim import Claim, Paper
from ibverify.language.formula import Part
from ibverify.language.lemmas import arrays as ar
from ibverify.language.lemmas import derived as de
from ibverify.language.lemmas.clauses import how_it_is_measured
from ibverify.language.lemmas.expressions import CALLED, REDUCTIONS, norm_of, reduced
from ibverify.language.lemmas.expressions import entrywise as entrywise
from ibverify.language.lemmas.gradient import Gradient
from ibverify.language.lemmas.shapes import require_unambiguous, shape_of
from ibverify.language.lemmas.variables import ENDLESS, Shape, Typed, bound, listed
from ibverify.language.lemmas.variables import constant as constant
from ibverify.language.lemmas.variables import variable as variable
from ibverify.language.notation import as_text

_RENAMED: dict[str, type] = {
    "item": ar.Item,
    "transpose": ar.Transpose,
    "matrix_power": ar.MatrixPower,
    "modulus": de.Modulus,
    "precedes": de.Precedes,
    "complex_equal": de.ComplexEqual,
}


def __getattr__(name: str) -> Callable[..., Any]:
    """Return the builder of an operator. A reduction takes an array, a list, or a count and a function of the index."""
    if name in REDUCTIONS:
        return lambda values, body=None: reduced(REDUCTIONS[name], REDUCTIONS[name].over(values, body).args[0])
    if name not in CALLED and name not in _RENAMED:
        raise AttributeError(f"The language of lemmas has no {name!r}.")
    return lambda *operands: (CALLED | _RENAMED)[name](*map(f.term, operands))


def __dir__() -> list[str]:
    return sorted({*globals(), *CALLED, *REDUCTIONS, *_RENAMED})


def norm(operand: f.Term, order: "f.TermLike | str | None" = None) -> Part:
    """Return `norm(x)`, `norm(x, p)` or `norm(A, 2)`. The orders inf, fro and nuc are given as strings."""
    return norm_of(operand, str(order), lambda: None if order is None else f.term(order))


def grad(function: Callable[[Any], f.Term], point: f.Term) -> Part:
    """Return the gradient of a Python function of terms at a point, as in `grad(lambda v: v @ v, x)`."""
    parameter = bound("v", shape_of(point))
    return Gradient(sympy.Tuple(lang.Variable("f"), parameter), function(parameter), point)


def argmin(over: Typed, objective: f.Term, *constraints: f.Formula) -> Part:
    """Return any minimiser of a convex program in the variable `over`, which is bound by it."""
    symbol = bound(over.name, over.shape, over.type)
    parts = objective, f.all_of(*constraints or [f.equal(0, 0)])
    return ar.Minimiser(sympy.Tuple(symbol), *(part.xreplace({over: symbol}) for part in parts))


def optimum(over: Typed, objective: f.Term, *constraints: f.Formula) -> Part:
    """Return the least value of the same program."""
    return de.Optimum(argmin(over, objective, *constraints))


def expectation(n: "f.TermLike", body: Callable[[Any], f.Term]) -> Part:
    """Return the mean of a function of n independent standard normals, as in `expectation(n, lambda g: g @ g)`."""
    normals = bound("g", Shape((f.term(n),)))
    return ar.Expectation(sympy.Tuple(normals), body(normals))


def iterate(starts: "dict[str, f.TermLike]", step: Callable[..., Sequence[f.Term]]) -> list[Part]:
    """Return sequences with these starts, for `item` to index. `step(t, *sequences)` gives their next values."""
    symbols = [bound(name, listed(ENDLESS, shape_of(f.term(start)))) for name, start in starts.items()]
    t = lang.Index("t")
    pairs = zip(step(t, *symbols), starts.values(), strict=True)
    steps = [ar.Step(sympy.Tuple(t), de.ONE, value, f.term(start)) for value, start in pairs]
    return [ar.Iteration(sympy.Tuple(*symbols), f.term(place), *steps) for place in range(len(symbols))]


def lemma(name: str, states: f.Formula, *given: f.Formula, **options: Any) -> Claim:
    """Return the claim that `states` follows from what is `given`, after checking that all shapes fit.

    The `options` are further arguments of `Claim`, such as `expected="fails"`.
    """
    for statement in (states, *given):
        said_entrywise = {part.args[0] for part in f.formula(statement).atoms(de.Entrywise)}
        for part in sympy.postorder_traversal(f.formula(statement)):
            if isinstance(part, f.Operator):
                if part not in said_entrywise:
                    require_unambiguous(part)
                shape_of(part)
            elif isinstance(part, f.Quantity | f.Condition) and not isinstance(part, Typed):
                raise InputError(f"{part.name} has no type. Make each variable of a lemma with `arrays.variable`.")
    usual: dict[str, Any] = {"title": as_text(states), "source": Paper("Your lemmas", "Built in Python").at(name)}
    return Claim(id=name, states=states, given=given, **usual | how_it_is_measured(states, *given) | options)
