"""The discrete Fourier transform, and the complex numbers that only it makes.

No reading knows complex numbers. A complex term is read through `real_and_imaginary`, which splits it in two real ones.
"""

from dataclasses import replace

from ibverify.language.nodes import Expr
from ibverify.language.notation import Notation, Writer, Written, call, pattern
from ibverify.language.operators.arithmetic import (
    Magnitude,
    Negative,
    OnArrays,
    Power,
    Quotient,
    Times,
    written_in_bars,
)
from ibverify.language.operators.arrays import Item, OfVector
from ibverify.language.operators.base import NUMBER, TWO, ZERO, Derived, Shape, expansion, shape_of
from ibverify.language.operators.binders import Sum
from ibverify.language.operators.functions import Root
from ibverify.language.operators.logic import Equal, Formula, all_of


class Cosines(OfVector, written=pattern("re(fft({0}))")):
    """The real part of the unitary DFT of a real vector."""


class Sines(OfVector, written=pattern("im(fft({0}))")):
    """The imaginary part of the unitary DFT of a real vector."""


class _Transform(OfVector):
    takes_complex = True

    def shape_from(self, *shapes: Shape) -> Shape:
        return replace(shapes[0], is_complex=True)


class Fourier(_Transform, written=call("fft")):
    """The unitary DFT."""


class InverseFourier(_Transform, written=call("ifft")): ...


class Conjugate(OnArrays, written=call("conj")):
    takes_complex = True


class Modulus(OnArrays, Derived, written=pattern("|{0}|", "{{|{0}|}}")):
    """The absolute value of real or complex entries."""

    def expand(self, *operands: Expr) -> Expr:
        return Root(squared_moduli(*operands)) if shape_of(*operands).is_complex else Magnitude(*operands)

    def write(self, writer: Writer) -> Written:
        return written_in_bars(self, writer)


class RealPart(OnArrays, Derived, written=call("re")):
    def expand(self, *operands: Expr) -> Expr:
        return real_and_imaginary(*operands)[0]


class ImaginaryPart(OnArrays, Derived, written=call("im")):
    def expand(self, *operands: Expr) -> Expr:
        return real_and_imaginary(*operands)[1]


class ComplexEqual(Formula, Derived, takes=(NUMBER, NUMBER), written=Notation("infix", 4, " = ", " = ")):
    def expand(self, *operands: Expr) -> Formula:
        # Each part is resolved against the moduli, since one of them may be 0 throughout.
        size = Root(Sum(squared_moduli(operands[0])))
        left, right = map(real_and_imaginary, operands)
        return all_of(*(Equal(a + size, b + size) for a, b in zip(left, right, strict=True)))


def real_and_imaginary(node: Expr) -> tuple[Expr, Expr]:
    """Return the real and the imaginary part of a term, as real terms of its shape."""
    if not shape_of(node).is_complex:
        return node, Times(ZERO, node)
    if isinstance(node, Derived):
        return real_and_imaginary(expansion(node))
    a, b = real_and_imaginary(node.args[0])
    if isinstance(node, Fourier):
        return Cosines(a) - Sines(b), Sines(a) + Cosines(b)
    if isinstance(node, InverseFourier):
        return Cosines(a) + Sines(b), Cosines(b) - Sines(a)
    if isinstance(node, Conjugate):
        return a, -b
    if isinstance(node, Negative | Item | Sum):
        return node.func(a, *node.args[1:]), node.func(b, *node.args[1:])
    c, d = real_and_imaginary(node.args[1])
    if isinstance(node, Times):
        return Times(a, c) - Times(b, d), Times(a, d) + Times(b, c)
    if isinstance(node, Quotient):
        size = squared_moduli(node.args[1])
        return (Times(a, c) + Times(b, d)) / size, (Times(b, c) - Times(a, d)) / size
    return node.func(a, c), node.func(b, d)


def squared_moduli(node: Expr) -> Expr:
    """Return the square of the absolute value of each entry."""
    if not shape_of(node).is_complex:
        return Power(node, TWO)
    real, imaginary = real_and_imaginary(node)
    return Power(real, TWO) + Power(imaginary, TWO)
