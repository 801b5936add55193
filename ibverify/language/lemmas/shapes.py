"""The shape of each term of a lemma. Operands that do not fit, or could be read in two ways, are refused here."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NoReturn

import sympy

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language import slack
from ibverify.language.algebra import SYMPY
from ibverify.language.formula import Part
from ibverify.language.lemmas import arrays as ar
from ibverify.language.lemmas.variables import Shape, may_be_size
from ibverify.language.notation import as_text

NUMBER = Shape()
MATRIX_FUNCTIONS = (f.Exponential, f.Logarithm, f.Root, f.Sine, f.Cosine)
"""The functions of each entry that mathematicians also apply to a square matrix as a whole."""

_ON_COMPLEX = (f.Plus, f.Minus, f.Times, f.Quotient, f.Negative, ar.Item, ar.Fourier, ar.InverseFourier, ar.Conjugate)


@lru_cache(maxsize=1 << 16)
def shape_of(node: Part) -> Shape:
    """Return the shape of a term, or of the sides of a comparison. Raises `InputError` if its operands do not fit."""
    if isinstance(node, f.Named | sympy.Rational):
        return getattr(node, "shape", NUMBER)
    for need, operand in zip(getattr(node, "needs", ()), node.args, strict=False):
        if not _MEETS[need](operand, shape_of(operand)):
            _refuse(node, f"needs {need}, but {_short(operand)} is {shape_of(operand)}.")
    if isinstance(node, f.Derived):
        return shape_of(f.expansion(node))
    operands = node.args[1:] if isinstance(node, lang.Binder) else node.args
    shapes = [shape_of(operand) for operand in operands]
    if any(shape.is_list for shape in shapes) and not isinstance(node, ar.Item):
        _refuse(node, "cannot take a whole list or iteration. Take one item of it, as in x[t].")
    if any(shape.is_complex for shape in shapes) and not isinstance(node, (*_ON_COMPLEX, lang.Sum)):
        _refuse(node, "cannot take complex numbers. Take abs(...), norm(...), re(...) or im(...) first.")
    if isinstance(node, f.Unary | f.Binary | f.Formula | f.Indicator | f.Pi) and not isinstance(node, lang.Binder):
        return _broadcast(node, shapes)
    return SHAPES[type(node)](node, *shapes)


def same_size(first: Part, second: Part) -> bool:
    """Return whether two sizes are equal whatever the counts are."""
    return bool(first == second or sympy.expand(_polynomial(first) - _polynomial(second)) == 0)


def same_shape(first: Shape, second: Shape) -> bool:
    return len(first.dims) == len(second.dims) and all(map(same_size, first.dims, second.dims))


def require_unambiguous(node: Part) -> None:
    """Refuse an operation on matrices that could mean two things, and name the spelling of each."""
    if isinstance(node, MATRIX_FUNCTIONS) and _is_square(shape_of(node.args[0])):
        name, matrix = node.written.spellings[0], _short(node.args[0])
        twin = f"{name}m({matrix})" if name in ("exp", "log", "sqrt") else "its power series in @"
        _ambiguous(f"{twin} for the function of a matrix, or entrywise({name}, {matrix}) entry by entry")
    if not isinstance(node, f.Binary | f.Comparison):
        return
    kinds = [shape_of(operand).kind for operand in node.args]
    if "matrix" not in kinds:
        return
    left, right = map(_short, node.args)
    if isinstance(node, f.Times) and kinds == ["matrix", "matrix"]:
        _ambiguous(f"{left} @ {right} for the matrix product, or hadamard({left}, {right}) entry by entry")
    if isinstance(node, f.Quotient) and kinds[1] == "matrix":
        _ambiguous(f"inv({right}) for the inverse. Matrices cannot be divided entry by entry")
    if isinstance(node, f.Power):
        _ambiguous(f"matrix_power({left}, k) for a power of a matrix, or expm({right}) for its exponential")
    if isinstance(node, f.Plus | f.Minus) and "number" in kinds:
        _ambiguous("the number times eye(n) to add it to the diagonal. A number cannot be added to every entry")
    if type(node) in f.OPPOSITE:
        order, extreme = ("<<", "max") if isinstance(node, f.AtMost | f.Below) else (">>", "min")
        entries = f"{extreme}({left} - {right}) {node.written.text.strip()} 0"
        entries = entries if kinds[0] == kinds[1] else "min(...) or max(...) of the matrix"
        _ambiguous(f"{left} {order} {right} for the Loewner order, or {entries} entry by entry")


def _ambiguous(spellings: str) -> NoReturn:
    raise InputError(f"For matrices this could mean two things. Write {spellings}.")


def _refuse(node: Part, problem: str) -> NoReturn:
    name = node.written.spellings[0] if node.written.spellings else _short(node)
    raise InputError(f"{name} {problem}")


def _short(node: Part) -> str:
    text = as_text(node)
    text = (
        text
        if not isinstance(node, f.Operator) or node.written.precedence >= f.Power.written.precedence
        else f"({text})"
    )
    return text if len(text) <= 40 else f"{text[:37]}..."


def _polynomial(node: Part) -> sympy.Expr:
    if isinstance(node, f.Derived):
        return _polynomial(f.expansion(node))
    if isinstance(node, f.Plus | f.Minus | f.Times | f.Negative):
        return SYMPY[type(node)](*map(_polynomial, node.args))
    if isinstance(node, f.Smaller):
        return sympy.Min(*map(_polynomial, node.args))
    return node if isinstance(node, sympy.Rational) else sympy.Symbol(as_text(node), positive=True)


def _mismatch(node: Part, advice: str = "") -> NoReturn:
    found = " and ".join(f"{_short(operand)} is {shape_of(operand)}" for operand in node.args)
    raise InputError(f"The shapes do not fit: {found}.{advice}")


def _broadcast(node: Part, shapes: list[Shape]) -> Shape:
    """Return the one shape that the operands have, where a number goes with every entry."""
    first, *others = [shape for shape in shapes if shape.dims] or [NUMBER]
    if not all(same_shape(first, other) for other in others):
        _mismatch(node, " For a product of a matrix and a vector, write @." if isinstance(node, f.Times) else "")
    return Shape(first.dims, is_complex=any(shape.is_complex for shape in shapes))


def _product(node: Part, left: Shape, right: Shape) -> Shape:
    if not (left.dims and right.dims):
        _mismatch(node, " To multiply by a number, write *.")
    if not same_size(left.dims[-1], right.dims[0]):
        _mismatch(node, " The last size of the first must be the first size of the second.")
    return Shape(left.dims[:-1] + right.dims[1:])


def _reduced(node: Part, operand: Shape) -> Shape:
    if isinstance(node.args[0], lang.Terms):
        return operand
    return Shape(is_complex=operand.is_complex)


def _item(node: Part, whole: Shape, _: Shape) -> Shape:
    return Shape(whole.dims[1:], is_complex=whole.is_complex)


def _terms(node: Part, count: Shape, body: Shape) -> Shape:
    if not may_be_size(node.args[1]):
        raise InputError(f"A range needs a whole number that the sizes determine, and {_short(node.args[1])} is none.")
    return body


def _convolved(node: Part, kernel: Shape, signal: Shape) -> Shape:
    return signal if same_shape(kernel, signal) else _mismatch(node, " A circular convolution needs one length.")


def _objective(node: Part, objective: Shape, _: Shape) -> Shape:
    if objective.dims:
        raise InputError(f"An objective must be a number, but {_short(node.args[1])} is {objective}.")
    return shape_of(node.args[0][0])


def _is_square(shape: Shape) -> bool:
    return shape.kind == "matrix" and same_size(*shape.dims)


_MEETS: dict[str, Callable[[Part, Shape], bool]] = {
    "a number": lambda _, shape: shape == NUMBER,
    "a whole number": lambda node, _: may_be_size(node),
    "a vector": lambda _, shape: shape.kind == "vector",
    "a number or a vector": lambda _, shape: shape.kind in ("number", "vector"),
    "a matrix": lambda _, shape: shape.kind == "matrix",
    "a square matrix": lambda _, shape: _is_square(shape),
    "a vector or a square matrix": lambda _, shape: shape.kind == "vector" or _is_square(shape),
    "an array": lambda _, shape: bool(shape.dims),
}

SHAPES = f.Reading[Callable[..., Shape]](
    "a lemma",
    {
        f.MatMul: _product,
        **dict.fromkeys((lang.Sum, lang.Product, lang.Minimum, ar.MatrixProduct), _reduced),
        lang.Terms: _terms,
        lang.Every: lambda node, count, _: _terms(node, count, NUMBER),
        slack.LeastSlack: _reduced,
        ar.Derivative: lambda _, formula, *others: formula,
        ar.Item: _item,
        ar.Transpose: lambda _, shape: Shape(shape.dims[::-1]),
        ar.Eye: lambda node, _: Shape(node.args * 2),
        ar.Diagonal: lambda _, shape: Shape(shape.dims * 2 if shape.kind == "vector" else shape.dims[:1]),
        ar.Outer: lambda _, left, right: Shape(left.dims + right.dims),
        ar.Kronecker: lambda _, left, right: Shape(tuple(map(f.Times, left.dims, right.dims))),
        ar.Convolution: _convolved,
        ar.Eigenvalues: lambda _, shape: Shape(shape.dims[:1]),
        ar.SingularValues: lambda _, shape: Shape(shape.dims[:1] if _is_square(shape) else (f.Smaller(*shape.dims),)),
        **dict.fromkeys((ar.Fourier, ar.InverseFourier), lambda _, shape: replace(shape, is_complex=True)),
        **dict.fromkeys((ar.Determinant, ar.Definiteness, ar.Factorial, ar.Permuted, ar.Feasible), lambda *_: NUMBER),
        **dict.fromkeys(
            (
                *(ar.Roll, ar.Inverse, ar.MatrixExponential, ar.MatrixLogarithm, ar.MatrixPower, ar.Cosines, ar.Sines),
                *(ar.Conjugate, ar.Expectation, ar.OnSphere, ar.OnOrthogonalGroup),
            ),
            lambda _, first, *others: first,
        ),
        ar.Step: lambda _, offset, value, *starts: value,
        ar.Iteration: lambda node, *_: shape_of(node.shown[0]),
        ar.Minimiser: _objective,
    },
)
