"""The whole language of statements under one name: its operators, and the functions that build them in Python.

Whatever can be typed in a conjecture can be built from here, and `ibverify.claims` offers the same functions to users.
"""

from collections.abc import Callable

from ibverify.language import operators as op
from ibverify.language.algebra import as_function as as_function
from ibverify.language.algebra import as_sympy as as_sympy
from ibverify.language.algebra import from_sympy as from_sympy
from ibverify.language.binders import least as least
from ibverify.language.binders import total as total
from ibverify.language.operators import *  # noqa: F403


def _builder(kind: type[op.Unary | op.Binary], meaning: str) -> Callable[..., op.Term]:
    """Return a function that applies this operator to terms or plain numbers."""

    def build(*operands: op.TermLike) -> op.Term:
        return kind(*map(op.term, operands))

    build.__doc__ = f"Return the term for {meaning}. The operands are terms or numbers, and arrays go entry by entry."
    return build


sqrt = _builder(op.Root, "the square root, as in `sqrt(x + 1) <= 2`")
log = _builder(op.Logarithm, "the natural logarithm, as in `log(x + 1) <= 2`")
exp = _builder(op.Exponential, "the exponential, as in `exp(x + 1) <= 2`")
cos = _builder(op.Cosine, "the cosine, as in `cos(x + 1) <= 2`")
sin = _builder(op.Sine, "the sine, as in `sin(x + 1) <= 2`")
floor = _builder(op.Floor, "the floor, as in `floor(x + 1) <= 2`")
ceil = _builder(op.Ceiling, "the ceiling, as in `ceil(x + 1) <= 2`")
smaller = _builder(op.Smaller, "the smaller of two values, as in `smaller(x, 1) <= y`")
larger = _builder(op.Larger, "the larger of two values, as in `larger(x, 0) <= y`")
pi = op.Pi()


def indicator(condition: op.Formula) -> op.Term:
    """Return the term that is 1 where `condition` holds and 0 elsewhere, as in `total(indicator(score > 0))`."""
    return op.Indicator(op.formula(condition))
