"""The norms of vectors and matrices."""

from collections.abc import Sequence

from ibverify.errors import InputError
from ibverify.language.nodes import Expr
from ibverify.language.notation import call, pattern
from ibverify.language.operators.arithmetic import Indicator, OnArrays
from ibverify.language.operators.arrays import Item, Maximum
from ibverify.language.operators.base import NUMBER, ZERO, Derived, Operand, shape_of
from ibverify.language.operators.binders import Sum
from ibverify.language.operators.fourier import Modulus, squared_moduli
from ibverify.language.operators.functions import Root
from ibverify.language.operators.matrices import OfMatrix, SingularValues

NAMED_ORDERS = ("inf", "infty", "fro", "nuc")


class Norm(OnArrays, Derived):
    """A norm, which is never negative."""


class _RootOfSquares(Norm):
    def expand(self, *operands: Expr) -> Expr:
        return Root(Sum(squared_moduli(*operands)))

    def pullback(self, g: Expr) -> Sequence[Expr]:
        return [g * self.args[0] / (self + Indicator(self <= 0))]


class Length(_RootOfSquares, written=call("norm", latex=r"\|{0}\|")):
    """The Euclidean norm."""

    needs = (Operand.NUMBER_OR_VECTOR,)


class VectorNorm(Norm, takes=(NUMBER, NUMBER), written=call("norm", latex=r"\|{0}\|_{{{1}}}")):
    needs = (Operand.NUMBER_OR_VECTOR, Operand.NUMBER)

    def expand(self, *operands: Expr) -> Expr:
        x, p = operands
        if p in (1, 2):
            return Sum(Modulus(x)) if p == 1 else Length(x)
        if p.is_Rational and p <= 8:
            return Sum(Modulus(x) ** p) ** (1 / p)
        largest = MaxNorm(x) + Indicator(MaxNorm(x) <= 0)  # Dividing by it keeps large powers within floats.
        return largest * Sum((Modulus(x) / largest) ** p) ** (1 / p)


class MaxNorm(Norm, written=pattern("norm({0}, inf)", r"\|{0}\|_{{\infty}}")):
    needs = (Operand.NUMBER_OR_VECTOR,)

    def expand(self, *operands: Expr) -> Expr:
        return Maximum(Modulus(*operands))


class SpectralNorm(OfMatrix, Norm, written=pattern("norm({0}, 2)", r"\|{0}\|_{{2}}")):
    def expand(self, *operands: Expr) -> Expr:
        return Item(SingularValues(*operands), ZERO)


class FrobeniusNorm(OfMatrix, _RootOfSquares, written=pattern("norm({0}, fro)", r"\|{0}\|_{{F}}")): ...


class NuclearNorm(OfMatrix, Norm, written=pattern("norm({0}, nuc)", r"\|{0}\|_{{*}}")):
    def expand(self, *operands: Expr) -> Expr:
        return Sum(SingularValues(*operands))


def norm_of(operand: Expr, order: Expr | str | None = None) -> Norm:
    """Return the norm of an `order`, which is a term or one of the `NAMED_ORDERS`."""
    if shape_of(operand).kind == "matrix":
        for name, kind in ((2, SpectralNorm), ("fro", FrobeniusNorm), ("nuc", NuclearNorm)):
            if order == name:
                return kind(operand)
        raise InputError(
            "A matrix has several norms. Write norm(A, 2) for the spectral norm, norm(A, fro) for Frobenius's, "
            "or norm(A, nuc) for the nuclear norm."
        )
    if order is None:
        return Length(operand)
    if order in ("inf", "infty"):
        return MaxNorm(operand)
    if isinstance(order, str):
        raise InputError(f"{order} is a norm of matrices. For a vector write norm(x), norm(x, p) or norm(x, inf).")
    if order.is_Rational and order <= 0:
        raise InputError("The p of a norm must be positive, or inf.")
    return VectorNorm(operand, order)
