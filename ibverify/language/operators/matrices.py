"""The operators of linear algebra: functions of a matrix, its spectrum, and the Loewner order."""

from collections.abc import Sequence
from functools import reduce

import sympy

from ibverify.errors import InputError
from ibverify.language.nodes import Expr
from ibverify.language.notation import Writer, Written, call, infix, pattern
from ibverify.language.operators.arithmetic import (
    RAISED,
    Magnitude,
    Minus,
    Negative,
    OnArrays,
    Outer,
    Plus,
    Quotient,
    Remainder,
    Times,
    Transpose,
    not_zero,
    summands,
    written_power,
)
from ibverify.language.operators.arrays import Diagonal, Eye, Item
from ibverify.language.operators.base import (
    HALF,
    NUMBER,
    ONE,
    SCALAR,
    ZERO,
    Derived,
    Lowerer,
    Operand,
    Shape,
    same_shape,
    shape_of,
)
from ibverify.language.operators.binders import Index, Reduction, Sum, Terms
from ibverify.language.operators.functions import Floor, Smaller
from ibverify.language.operators.logic import Above, AtLeast, Equal, Formula


class OfMatrix(OnArrays):
    needs = (Operand.MATRIX,)


class OfSquare(OnArrays):
    needs = (Operand.SQUARE,)


class Kronecker(OnArrays, takes=(NUMBER, NUMBER), written=call("kron")):
    needs = (Operand.MATRIX, Operand.MATRIX)

    def shape_from(self, *shapes: Shape) -> Shape:
        return Shape(tuple(map(Times, shapes[0].dims, shapes[1].dims)))

    def entry(self, lowering: Lowerer, *place: Expr) -> Expr:
        left, right = self.args
        pairs = list(zip(place, shape_of(right).dims, strict=True))
        block = (lowering.whole(Floor(Quotient(index, size))) for index, size in pairs)
        within = (lowering.whole(Remainder(index, size)) for index, size in pairs)
        return Times(lowering.entry(left, *block), lowering.entry(right, *within))


class Trace(OfSquare, Derived, written=call("tr", "trace")):
    def expand(self, *operands: Expr) -> Expr:
        return Sum(Diagonal(*operands))


class Determinant(OfSquare, written=call("det")):
    def shape_from(self, *shapes: Shape) -> Shape:
        return SCALAR

    def pullback(self, g: Expr) -> Sequence[Expr]:
        return [g * Cofactors(*self.args)]


class Cofactors(OfSquare, Derived, written=pattern("cofactors({0})", r"\mathrm{{cofactors}}({0})")):
    """The gradient of the determinant. That is linear in each entry, so adding 1 to one adds its cofactor."""

    def expand(self, *operands: Expr) -> Expr:
        (matrix,), i, j = operands, Index("i"), Index("j")
        n = shape_of(matrix).dims[0]
        unit = Outer(Item(Eye(n), i), Item(Eye(n), j))
        entry = (Determinant(matrix + unit) - Determinant(matrix)) * unit
        return Sum(Terms(sympy.Tuple(i), n, Sum(Terms(sympy.Tuple(j), n, entry))))


class Inverse(OfSquare, written=call("inv")):
    def domain(self) -> list[Formula]:
        return not_zero(Determinant(*self.args))

    def pullback(self, g: Expr) -> Sequence[Expr]:
        return [-(Transpose(self) @ g @ Transpose(self))]


class MatrixExponential(OfSquare, written=call("expm")): ...


class MatrixLogarithm(OfSquare, written=call("logm")):
    """It is defined for symmetric matrices that are positive definite."""

    def domain(self) -> list[Formula]:
        return positive_definite(*self.args)


class MatrixPower(OnArrays, takes=(NUMBER, NUMBER), written=RAISED):
    """A whole power of any square matrix, or a real power of one that is positive semidefinite."""

    needs = (Operand.SQUARE, Operand.NUMBER)

    def domain(self) -> list[Formula]:
        matrix, exponent = self.args
        if exponent.is_Integer:
            return [] if exponent >= 0 else Inverse(matrix).domain()
        if exponent.is_Rational and exponent > 0:
            return [Equal(matrix, Transpose(matrix)), Succeeds(matrix, ZERO)]
        return positive_definite(matrix)

    def write(self, writer: Writer) -> Written:
        return written_power(self, writer)


class MatrixRoot(OfSquare, Derived, written=call("sqrtm")):
    def expand(self, *operands: Expr) -> Expr:
        return MatrixPower(*operands, HALF)


class MatrixProduct(Reduction, written=pattern("prod({0})", r"\prod{0}")):
    """The product of square matrices over a range, in order."""


class Eigenvalues(OfSquare, written=call("eigvals")):
    """In rising order. They are defined only where all of them are real."""

    def shape_from(self, *shapes: Shape) -> Shape:
        return Shape(shapes[0].dims[:1])

    def domain(self) -> list[Formula]:
        return [Equal(self.args[0], Transpose(*self.args))]


class LeastEigenvalue(OfSquare, Derived, written=call("eigmin", latex=r"\lambda_{{\min}}({0})")):
    def expand(self, *operands: Expr) -> Expr:
        return Item(Eigenvalues(*operands), ZERO)


class GreatestEigenvalue(OfSquare, Derived, written=call("eigmax", latex=r"\lambda_{{\max}}({0})")):
    def expand(self, *operands: Expr) -> Expr:
        return Item(Eigenvalues(*operands), Minus(shape_of(*operands).dims[0], ONE))


class SingularValues(OfMatrix, written=call("svals")):
    """In falling order."""

    def shape_from(self, *shapes: Shape) -> Shape:
        (matrix,) = shapes
        return Shape(matrix.dims[:1] if matrix.is_square else (Smaller(*matrix.dims),))


class Definiteness(OfSquare, written=pattern("eigmin({0})", r"\lambda_{{\min}}({0})")):
    """The least eigenvalue of a symmetric matrix.

    For any other it is that of the symmetric part if this is negative, since every convention then denies that the
    matrix is positive semidefinite. Otherwise the conventions differ, and it is undefined.
    """

    def shape_from(self, *shapes: Shape) -> Shape:
        return SCALAR

    def domain(self) -> list[Formula]:
        return [Equal(self.args[0], Transpose(*self.args))]


class Precedes(Formula, Derived, takes=(NUMBER, NUMBER), written=infix(4, "<<", r"\preceq", "⪯", "≼")):
    """The Loewner order: the second matrix less the first is positive semidefinite. Either may be the number 0."""

    args: tuple[Expr, Expr]

    @property
    def difference(self) -> Expr:
        small, large = self.args[::-1] if isinstance(self, Succeeds) else self.args
        shapes = [shape_of(side) for side in self.args if side != 0]
        if not shapes or any(shape.kind != "matrix" for shape in shapes) or not same_shape(shapes[0], shapes[-1]):
            found = " and ".join(str(shape_of(side)) for side in self.args)
            raise InputError(
                f"The Loewner order compares square matrices of one size, or one with 0, not {found}. "
                "For a multiple of the identity, write c * eye(n)."
            )
        if small == 0:
            return large
        return Negative(small) if large == 0 else Minus(large, small)

    def expand(self, *operands: Expr) -> Formula:
        least = Definiteness(self.difference)
        # The size of the matrices is added to both sides, so that slack and ties are measured against it.
        sizes: list[Expr] = [Sum(Magnitude(part)) for side in operands for part in summands(side)]
        size = reduce(Plus, sizes)
        return AtLeast(least + size, size)


class Succeeds(Precedes, written=infix(4, ">>", r"\succeq", "⪰", "≽")): ...


class OnOrthogonalGroup(OfSquare, written=pattern("orthogonalised({0})")):
    """A matrix with its columns made orthonormal. In exact arithmetic it is a rational orthogonal matrix near that."""


def positive_definite(matrix: Expr) -> list[Formula]:
    """Return statements that together say that a matrix is symmetric and positive definite."""
    return [Equal(matrix, Transpose(matrix)), Succeeds(matrix, ZERO), Above(Determinant(matrix), ZERO)]
