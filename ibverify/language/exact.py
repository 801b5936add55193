"""The reading of a lemma in exact and ball arithmetic, which alone can refute it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language import matrices, slack
from ibverify.language.entries import Objects, boxed, entrywise, folded, rearranging
from ibverify.language.evaluation import ENTRYWISE
from ibverify.language.formula import Part
from ibverify.language.interpreter import Interpreter, NoValueError, TooLargeError
from ibverify.language.interval import Interval, UndefinedError
from ibverify.language.lemmas import arrays as ar
from ibverify.language.lemmas import derived as de
from ibverify.language.lemmas.variables import is_of_sizes
from ibverify.language.undefined import OUTSIDE_DOMAIN

_MOST_OPERATIONS = 300_000
_ZERO, _ONE, _EITHER = Interval.point(0), Interval.point(1), Interval(fmpq(0), fmpq(1))


def _guarded(kind: type, operation: Callable[..., Interval]) -> Callable[..., Interval]:
    """Return the operation, which tells a value that is certainly undefined from one that is merely unknown."""

    def apply(*entries: Interval) -> Interval:
        if OUTSIDE_DOMAIN[kind](*entries):
            raise NoValueError
        return operation(*entries)

    return apply if kind in OUTSIDE_DOMAIN else operation


def _holds(surely: bool, possibly: bool) -> Interval:
    return _ONE if surely else _EITHER if possibly else _ZERO


_COMPARISONS: dict[type, Callable[[Interval, Interval], Interval]] = {
    f.AtMost: lambda a, b: _holds(a.high <= b.low, a.low <= b.high),
    f.Below: lambda a, b: _holds(a.high < b.low, a.low < b.high),
    f.AtLeast: lambda a, b: _holds(b.high <= a.low, b.low <= a.high),
    f.Above: lambda a, b: _holds(b.high < a.low, b.low < a.high),
    f.Equal: lambda a, b: _holds(a.high == b.low and a.low == b.high, a.low <= b.high and b.low <= a.high),
}

EXACT = f.Reading[Callable[..., Any]](
    "exact and ball arithmetic",
    {
        **{kind: entrywise(_guarded(kind, operation)) for kind, operation in (ENTRYWISE | _COMPARISONS).items()},
        **rearranging(_ZERO, _ONE),
        slack.BestSlack: entrywise(ENTRYWISE[f.Larger]),
        f.MatMul: matrices.product,
        ar.Convolution: matrices.convolution,
        lang.Minimum: folded(Interval.minimum),
        ar.Tanh: entrywise(Interval.tanh),
        ar.Determinant: matrices.determinant,
        ar.Inverse: matrices.inverse,
        de.Cofactors: matrices.cofactors,
        ar.MatrixExponential: matrices.exponential,
        ar.MatrixLogarithm: matrices.logarithm,
        ar.MatrixPower: matrices.real_power,
        ar.Eigenvalues: matrices.eigenvalues,
        ar.SingularValues: matrices.singular_values,
        ar.Definiteness: matrices.definiteness,
        ar.Cosines: lambda vector: matrices.fourier(vector, "real"),
        ar.Sines: lambda vector: matrices.fourier(vector, "imag"),
        ar.OnSphere: matrices.on_sphere,
        ar.OnOrthogonalGroup: matrices.on_orthogonal_group,
    },
)


class Exact(Interpreter[Objects]):
    """Each value is an array of intervals. `UndefinedError` means that it is unknown."""

    table = EXACT

    def __init__(self, values: Mapping[Part, Any]) -> None:
        super().__init__(values)
        self._operations = [0]  # One count for this interpreter and all those within it.

    def apply(self, kind: type, *operands: Any) -> Objects:
        self._operations[0] += 1
        if self._operations[0] > _MOST_OPERATIONS:
            raise TooLargeError
        return super().apply(kind, *operands)

    def work(self) -> int:
        """Return the number of operations so far."""
        return self._operations[0]

    def _evaluated(self, node: Part) -> Any:
        return boxed(self._enclosed(node)) if is_of_sizes(node) else super()._evaluated(node)

    def _truth(self, node: Part) -> Objects:
        """Let one part settle a statement although another has no value."""
        errors: list[Exception] = []
        parts = []
        for part in node.args:
            try:
                parts.append(self.value(part))
            except (NoValueError, UndefinedError) as error:
                errors.append(error)
                parts.append(np.broadcast_to(boxed(_EITHER), self.dims(part)))
        truth = self._joined(node, parts)
        if errors and not matrices.is_exact(truth):
            raise errors[0]
        return truth

    def number(self, value: Fraction) -> Objects:
        return boxed(Interval.point(value))

    def stacked(self, items: list[Objects]) -> Objects:
        return np.stack(items)

    def tidied(self, value: Objects) -> Objects:
        return entrywise(Interval.shortened)(value)

    def derivative(self, formula: Part, function: Part, doubts: Part) -> Objects:
        self.value(function)
        with suppress(NoValueError):
            if self.value(doubts).item() == _ZERO:
                return self.value(formula)
        raise UndefinedError("the function may have no gradient here")

    def whole_exponent(self, node: Part) -> int | None:
        power = self.value(node).item()
        return int(power.low.p) if not power.width and power.low.q == 1 else None


def intervals(values: Any) -> Objects:
    """Return an array of fractions as an array of intervals."""
    return entrywise(Interval.point)(np.asarray(values, dtype=object))
