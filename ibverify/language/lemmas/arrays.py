"""The operators on vectors and matrices that each reading must know. Those of `derived` are defined by these."""

from typing import ClassVar

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.claim import Claim
from ibverify.language.formula import ATOM, NUMBER, TRUTH, Notation, Operator, Part, Sort, Term, call
from ibverify.language.formula import Tanh as Tanh
from ibverify.language.lemmas.variables import WholeNumber
from ibverify.language.notation import as_text

ONE, TWO = (NUMBER,), (NUMBER, NUMBER)
BOUND = Sort.SYMBOLS


def pattern(text: str, latex: str = "") -> Notation:
    """Return a notation that needs no brackets around it, and has no name by which it is called."""
    return Notation("pattern", ATOM, text, latex or text)


class OnArrays(Term, Operator, takes=ONE):
    """An operator of lemmas. `needs` says in words what each operand must be, and `shapes` checks that."""

    needs: ClassVar[tuple[str, ...]] = ()


class OfVector(OnArrays):
    needs = ("a vector",)


class OfMatrix(OnArrays):
    needs = ("a matrix",)


class OfSquare(OnArrays):
    needs = ("a square matrix",)


class Item(OnArrays, takes=TWO, written=pattern("{head}[{1}]", "{{{head}}}_{{{1}}}")):
    """An entry of a vector, a row of a matrix, an item of a list or a step of an iteration, counted from 0."""

    needs = ("an array", "a whole number")


class Transpose(OfMatrix, written=pattern("{head}.T", r"{{{head}}}^{{\top}}")): ...


class Roll(OnArrays, takes=TWO, written=call("roll")):
    needs = ("a vector", "a whole number")


class Eye(OnArrays, written=call("eye")):
    needs = ("a whole number",)


class Diagonal(OnArrays, written=call("diag")):
    """The matrix with a vector on its diagonal, or the diagonal of a square matrix."""

    needs = ("a vector or a square matrix",)


class Outer(OnArrays, takes=TWO, written=call("outer")):
    needs = ("a vector", "a vector")


class Kronecker(OnArrays, takes=TWO, written=call("kron")):
    needs = ("a matrix", "a matrix")


class Convolution(OnArrays, takes=TWO, written=call("conv")):
    """Entry m is the sum of k[j]·x[m − j], with the indices taken around the circle."""

    needs = ("a vector", "a vector")


class Determinant(OfSquare, written=call("det")): ...


class Inverse(OfSquare, written=call("inv")): ...


class MatrixExponential(OfSquare, written=call("expm")): ...


class MatrixLogarithm(OfSquare, written=call("logm")):
    """It is defined for symmetric matrices that are positive definite."""


class MatrixPower(OnArrays, takes=TWO, written=Notation("infix", f.Power.written.precedence, "^", "^")):
    """A whole power of any square matrix, or a real power of one that is positive semidefinite."""

    needs = ("a square matrix", "a number")


class MatrixProduct(lang.Reduction, written=call("prod", latex=r"\prod{subscripted}")):
    """The product of square matrices over a range, in order."""


class Eigenvalues(OfSquare, written=call("eigvals")):
    """In rising order. They are defined only where all of them are real."""


class SingularValues(OfMatrix, written=call("svals")):
    """In falling order."""


class Definiteness(OfSquare, written=pattern("eigmin({0})", r"\lambda_{{\min}}({0})")):
    """The least eigenvalue of a symmetric matrix.

    For any other it is that of the symmetric part if this is negative, since every convention then denies that the
    matrix is positive semidefinite. Otherwise the conventions differ, and it is undefined.
    """


class Cosines(OfVector, written=pattern("re(fft({0}))")):
    """The real part of the unitary DFT of a real vector."""


class Sines(OfVector, written=pattern("im(fft({0}))")):
    """The imaginary part of the unitary DFT of a real vector."""


class Fourier(OfVector, written=call("fft")):
    """The unitary DFT. Like the next two it is complex, and is read only through `derived.real_and_imaginary`."""


class InverseFourier(OfVector, written=call("ifft")): ...


class Conjugate(OnArrays, written=call("conj")): ...


class Factorial(OnArrays, WholeNumber, written=call("factorial")):
    needs = ("a whole number",)


class Permuted(OnArrays, WholeNumber, takes=(NUMBER,) * 3, written=call("permutation")):
    """permutation(n, k, j) is entry j of the k-th permutation of 0, ..., n − 1 in dictionary order."""

    needs = ("a whole number",) * 3


class Step(lang.Binder, takes=(BOUND, NUMBER, NUMBER, NUMBER, ...), written=pattern("{2}")):
    """How one sequence goes on: ((t,), k, its value at t + k, and its values at 0, 1, ... if it has any)."""

    sort = Sort.SEQUENCE


class Iteration(Term, lang.Binder, takes=(BOUND, NUMBER, Sort.SEQUENCE, ...), written=pattern("{0}")):
    """One of several sequences that may use each other: (their symbols, the place of this one, a `Step` for each)."""

    @property
    def shown(self) -> tuple[Part, ...]:
        return (self.args[0][self.args[1]],)


class Minimiser(
    Term,
    lang.Binder,
    takes=(BOUND, NUMBER, TRUTH),
    written=pattern("argmin({0} for {1}: {2} if {3})", r"\mathrm{{argmin}}\{{{0} \mid {1}\colon {2},\ {3}\}}"),
):
    """Any minimiser of a convex program: ((its variable,), the objective, the constraints)."""

    @property
    def shown(self) -> tuple[Part, ...]:
        (symbol,), objective, constraints = self.args
        sizes = ", ".join(map(as_text, symbol.shape.dims[: 1 + (symbol.type == "matrix")]))
        return objective, symbol, f"{symbol.type}({sizes})" if sizes else symbol.type, constraints


class Feasible(OnArrays, written=call("feasible")):
    """1 if the program of a `Minimiser` has a feasible point, and 0 if it has none."""


class Expectation(
    Term,
    lang.Binder,
    takes=(BOUND, NUMBER),
    written=pattern("E({0} for {1} in normal({2}))", r"\mathrm{{E}}_{{{1} \sim N(0, I_{{{2}}})}}({0})"),
):
    """The mean of the body over a vector of independent standard normals, which is the one bound symbol."""

    @property
    def shown(self) -> tuple[Part, ...]:
        (symbol,), body = self.args
        return body, symbol, symbol.shape.dims[0]


class Derivative(OnArrays, takes=(NUMBER,) * 3, written=pattern("{0}")):
    """A gradient: (its formula, the function's value, the number of kinks at which the formula may be wrong).

    It has no value where the function has none. Where there is such a kink, or the formula has no value, it is unknown.
    """


class OnSphere(OfVector, written=pattern("normalised({0})")):
    """A vector over its length. In exact arithmetic it is a rational point of the unit sphere near that one."""


class OnOrthogonalGroup(OfSquare, written=pattern("orthogonalised({0})")):
    """A matrix with its columns made orthonormal. In exact arithmetic it is a rational orthogonal matrix near that."""


def is_estimated(lemma: Claim) -> bool:
    """Return whether a lemma has a convex program or an expectation, whose error bars are only estimates."""
    return any(part.atoms(Minimiser, Expectation) for part in (lemma.states, *lemma.hypotheses))
