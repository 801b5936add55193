"""The operators of lemmas that are defined by others, so that no reading needs an entry for them."""

from functools import reduce
from typing import Any

import sympy

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language import slack
from ibverify.language.formula import NUMBER, Derived, Part, call, infix
from ibverify.language.lemmas import arrays as ar
from ibverify.language.lemmas.arrays import BOUND, TWO, OfMatrix, OfSquare, OfVector, OnArrays, pattern
from ibverify.language.lemmas.shapes import same_shape, shape_of

ZERO, ONE, HALF = sympy.Integer(0), sympy.Integer(1), sympy.Rational(1, 2)


class Let(f.Term, lang.Binder, Derived, takes=(BOUND, NUMBER), written=pattern("{0}")):
    """A value that is printed as its name: ((the name,), the value)."""

    def expand(self, *operands: Part) -> Part:
        return operands[1]


class Call(f.Term, lang.Binder, Derived, takes=(BOUND, NUMBER, ...), written=pattern("{head}({rest})")):
    """A function at its arguments: ((its name, its parameters), its body, the arguments)."""

    def expand(self, *operands: Part) -> Part:
        (_, *parameters), body, *arguments = operands
        return body.xreplace(dict(zip(parameters, arguments, strict=True)))

    @property
    def shown(self) -> tuple[Part, ...]:
        return self.args[0][0], *self.args[2:]


class Relu(OnArrays, Derived, written=call("relu")):
    def expand(self, *operands: Part) -> Part:
        return f.Larger(*operands, ZERO)


class Sigmoid(OnArrays, Derived, written=call("sigmoid")):
    def expand(self, *operands: Part) -> Part:
        (x,) = operands
        return f.exp(f.Smaller(x, ZERO)) / (1 + f.exp(-f.Magnitude(x)))  # No exponential here can overflow.


class Sign(OnArrays, Derived, written=call("sign")):
    def expand(self, *operands: Part) -> Part:
        return f.indicator(f.Above(*operands, ZERO)) - f.indicator(f.Below(*operands, ZERO))


class Maximum(lang.Reduction, Derived, written=call("max", latex=r"\max{subscripted}")):
    def expand(self, *operands: Part) -> Part:
        (x,) = operands
        return -lang.Minimum(
            lang.Terms(*x.args[:2], f.Negative(x.args[2])) if isinstance(x, lang.Terms) else f.Negative(x)
        )


class Mean(lang.Reduction, Derived, written=call("mean", latex=r"\mathrm{{mean}}{subscripted}")):
    def expand(self, *operands: Part) -> Part:
        (x,) = operands
        if isinstance(x, lang.Terms):
            return lang.Sum(x) / f.Larger(x.args[1], ZERO)
        return lang.Sum(x) / reduce(f.Times, shape_of(x).dims or [ONE])


class LogSumExp(OfVector, Derived, written=call("logsumexp")):
    def expand(self, *operands: Part) -> Part:
        (x,) = operands
        return Maximum(x) + f.log(f.total(f.exp(x - Maximum(x))))


class Softmax(OfVector, Derived, written=call("softmax")):
    def expand(self, *operands: Part) -> Part:
        weights = f.exp(operands[0] - Maximum(*operands))
        return weights / f.total(weights)


class Length(OnArrays, Derived, written=call("norm", latex=r"\|{0}\|")):
    """The Euclidean norm."""

    needs = ("a number or a vector",)

    def expand(self, *operands: Part) -> Part:
        return f.sqrt(f.total(_squared_moduli(*operands)))


class VectorNorm(OnArrays, Derived, takes=TWO, written=call("norm", latex=r"\|{0}\|_{{{1}}}")):
    needs = ("a number or a vector", "a number")

    def expand(self, *operands: Part) -> Part:
        x, p = operands
        if p in (1, 2):
            return f.total(Modulus(x)) if p == 1 else Length(x)
        if p.is_Rational and p <= 8:
            return f.total(Modulus(x) ** p) ** (1 / p)
        largest = MaxNorm(x) + f.indicator(MaxNorm(x) <= 0)  # Dividing by it keeps large powers within floats.
        return largest * f.total((Modulus(x) / largest) ** p) ** (1 / p)


class MaxNorm(OnArrays, Derived, written=pattern("norm({0}, inf)", r"\|{0}\|_{{\infty}}")):
    needs = ("a number or a vector",)

    def expand(self, *operands: Part) -> Part:
        return Maximum(Modulus(*operands))


class SpectralNorm(OfMatrix, Derived, written=pattern("norm({0}, 2)", r"\|{0}\|_{{2}}")):
    def expand(self, *operands: Part) -> Part:
        return ar.Item(ar.SingularValues(*operands), ZERO)


class FrobeniusNorm(OfMatrix, Derived, written=pattern("norm({0}, fro)", r"\|{0}\|_{{F}}")):
    def expand(self, *operands: Part) -> Part:
        return f.sqrt(f.total(_squared_moduli(*operands)))


class NuclearNorm(OfMatrix, Derived, written=pattern("norm({0}, nuc)", r"\|{0}\|_{{*}}")):
    def expand(self, *operands: Part) -> Part:
        return f.total(ar.SingularValues(*operands))


class Trace(OfSquare, Derived, written=call("tr", "trace")):
    def expand(self, *operands: Part) -> Part:
        return f.total(ar.Diagonal(*operands))


class Hadamard(OnArrays, Derived, takes=TWO, written=call("hadamard")):
    needs = ("an array", "an array")

    def expand(self, *operands: Part) -> Part:
        return f.Times(*operands)


class Entrywise(OnArrays, Derived, written=pattern("entrywise({0}, {1})", r"\mathrm{{entrywise}}({0}, {1})")):
    """Its operand, such as exp(A), with the word that this is meant entry by entry."""

    def expand(self, *operands: Part) -> Part:
        return operands[0]

    @property
    def shown(self) -> tuple[Part, ...]:
        return self.args[0].written.spellings[0], self.args[0].args[0]


class Cofactors(OfSquare, Derived, written=pattern("cofactors({0})", r"\mathrm{{cofactors}}({0})")):
    """The gradient of the determinant. That is linear in each entry, so adding 1 to one adds its cofactor."""

    def expand(self, *operands: Part) -> Part:
        (matrix,), i, j = operands, lang.Index("i"), lang.Index("j")
        n = shape_of(matrix).dims[0]
        unit = ar.Outer(ar.Item(ar.Eye(n), i), ar.Item(ar.Eye(n), j))
        entry = (ar.Determinant(matrix + unit) - ar.Determinant(matrix)) * unit
        return lang.Sum(lang.Terms(sympy.Tuple(i), n, lang.Sum(lang.Terms(sympy.Tuple(j), n, entry))))


class LeastEigenvalue(OfSquare, Derived, written=call("eigmin", latex=r"\lambda_{{\min}}({0})")):
    def expand(self, *operands: Part) -> Part:
        return ar.Item(ar.Eigenvalues(*operands), ZERO)


class GreatestEigenvalue(OfSquare, Derived, written=call("eigmax", latex=r"\lambda_{{\max}}({0})")):
    def expand(self, *operands: Part) -> Part:
        return ar.Item(ar.Eigenvalues(*operands), f.Minus(shape_of(*operands).dims[0], ONE))


class MatrixRoot(OfSquare, Derived, written=call("sqrtm")):
    def expand(self, *operands: Part) -> Part:
        return ar.MatrixPower(*operands, HALF)


class Modulus(OnArrays, Derived, written=pattern("|{0}|", "{{|{0}|}}")):
    """The absolute value of real or complex entries."""

    def expand(self, *operands: Part) -> Part:
        return f.sqrt(_squared_moduli(*operands)) if shape_of(*operands).is_complex else f.Magnitude(*operands)


class RealPart(OnArrays, Derived, written=call("re")):
    def expand(self, *operands: Part) -> Part:
        return real_and_imaginary(*operands)[0]


class ImaginaryPart(OnArrays, Derived, written=call("im")):
    def expand(self, *operands: Part) -> Part:
        return real_and_imaginary(*operands)[1]


class ComplexEqual(f.Formula, Derived, takes=TWO, written=infix(4, "=")):
    def expand(self, *operands: Part) -> Part:
        # Each part is resolved against the moduli, since one of them may be 0 throughout.
        size = f.total(_squared_moduli(operands[0]))
        left, right = map(real_and_imaginary, operands)
        return f.all_of(*(f.equal(a + f.sqrt(size), b + f.sqrt(size)) for a, b in zip(left, right, strict=True)))


class Precedes(f.Formula, Derived, takes=TWO, written=infix(4, "<<", r"\preceq", "⪯", "≼")):
    """The Loewner order: the second matrix less the first is positive semidefinite. Either may be the number 0."""

    @property
    def difference(self) -> Part:
        small, large = self.args[::-1] if isinstance(self, Succeeds) else self.args
        shapes = [shape_of(side) for side in self.args if side != 0]
        if not shapes or any(shape.kind != "matrix" for shape in shapes) or not same_shape(shapes[0], shapes[-1]):
            found = " and ".join(str(shape_of(side)) for side in self.args)
            raise InputError(
                f"The Loewner order compares square matrices of one size, or one with 0, not {found}. "
                "For a multiple of the identity, write c * eye(n)."
            )
        return large if small == 0 else f.Negative(small) if large == 0 else f.Minus(large, small)

    def expand(self, *operands: Part) -> Part:
        # The size of the matrices is added to both sides, so that slack and ties are measured against it.
        sizes: list[Part] = [f.total(f.Magnitude(part)) for side in operands for part in slack.summands(side)]
        size = reduce(f.Plus, sizes)
        return f.AtLeast(ar.Definiteness(self.difference) + size, size)


class Succeeds(Precedes, written=infix(4, ">>", r"\succeq", "⪰", "≽")): ...


class Optimum(
    ar.Feasible, Derived, written=pattern("min({0} for {1}: {2} if {3})", r"\min\{{{0} \mid {1}\colon {2},\ {3}\}}")
):
    """The least value of the program of a `Minimiser`.

    Like `Feasible` it comes from the solver, which knows it far more sharply than it knows the minimiser.
    """

    def expand(self, *operands: Part) -> Part:
        (symbol,), objective, _ = operands[0].args
        return objective.xreplace({symbol: operands[0]})

    @property
    def shown(self) -> Any:
        return self.args[0].shown


def over_items(values: Part) -> lang.Terms:
    """Return the items of a list as terms over a range."""
    index = lang.Index("i")
    return lang.Terms(sympy.Tuple(index), shape_of(values).dims[0], ar.Item(values, index))


def real_and_imaginary(node: Part) -> tuple[Part, Part]:
    """Return the real and the imaginary part of a term, as real terms of its shape."""
    if not shape_of(node).is_complex:
        return node, f.Times(ZERO, node)
    if isinstance(node, Derived):
        return real_and_imaginary(f.expansion(node))
    if isinstance(node, lang.Terms):
        real, imaginary = (lang.Terms(*node.args[:2], part) for part in real_and_imaginary(node.args[2]))
        return real, imaginary
    a, b = real_and_imaginary(node.args[0])
    if isinstance(node, ar.Fourier):
        return ar.Cosines(a) - ar.Sines(b), ar.Sines(a) + ar.Cosines(b)
    if isinstance(node, ar.InverseFourier):
        return ar.Cosines(a) + ar.Sines(b), ar.Cosines(b) - ar.Sines(a)
    if isinstance(node, ar.Conjugate):
        return a, -b
    if isinstance(node, f.Negative | ar.Item | lang.Sum):
        return type(node)(a, *node.args[1:]), type(node)(b, *node.args[1:])
    c, d = real_and_imaginary(node.args[1])
    if isinstance(node, f.Times):
        return f.Times(a, c) - f.Times(b, d), f.Times(a, d) + f.Times(b, c)
    if isinstance(node, f.Quotient):
        size = _squared_moduli(node.args[1])
        return (f.Times(a, c) + f.Times(b, d)) / size, (f.Times(b, c) - f.Times(a, d)) / size
    return type(node)(a, c), type(node)(b, d)


def _squared_moduli(node: Part) -> Part:
    parts = real_and_imaginary(node) if shape_of(node).is_complex else (node,)
    squares: list[Part] = [f.Power(part, sympy.Integer(2)) for part in parts]
    return reduce(f.Plus, squares)
