"""Matrices of intervals: products, inverses, eigenvalues and functions, each with a proven enclosure.

Rational matrices stay exact wherever the result is rational. Eigenvalues come from an approximate eigendecomposition,
whose residual bounds their error by Weyl's inequality.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import wraps
from itertools import combinations
from typing import Any

import mpmath
import numpy as np
from flint import acb, acb_mat, arb, arb_mat, arb_poly, ctx, fmpq, fmpq_mat, fmpq_poly

from ibverify.language.entries import Objects, boxed, entrywise
from ibverify.language.interval import Ball, Interval, Rational, UndefinedError, nearest_float, rational, working_bits
from ibverify.language.scalars import NoValueError

_BITS = 256
_DIGITS = 60
_MOST_IN_DIGITS = 10  # A larger matrix is diagonalised in float64, which gives wider enclosures.


def precisely(function: Callable[..., Any]) -> Callable[..., Any]:
    """Run the function at the working precision of this module."""

    @wraps(function)
    def run(*arguments: Any) -> Any:
        with ctx.workprec(max(_BITS, working_bits())):
            return function(*arguments)

    return run


def is_exact(array: Objects) -> bool:
    return all(entry.low == entry.high for entry in array.flat)


def ball(entry: Interval) -> Ball:
    return arb(entry.low) if entry.low == entry.high else arb(entry.low).union(arb(entry.high))


def _rationals(matrix: Objects) -> Any:
    return fmpq_mat(*matrix.shape, [entry.low for entry in matrix.flat])


def _balls(matrix: Objects) -> Any:
    return arb_mat(*matrix.shape, [ball(entry) for entry in matrix.flat])


def _interval(entry: Any) -> Interval:
    return Interval.from_ball(entry) if isinstance(entry, arb) else Interval(entry, entry)


def _intervals(matrix: Any) -> Objects:
    return boxed(map(_interval, matrix.entries()), (matrix.nrows(), matrix.ncols()))


@precisely
def product(left: Objects, right: Objects) -> Objects:
    convert = _rationals if is_exact(left) and is_exact(right) else _balls
    result = convert(np.atleast_2d(left)) * convert(right.reshape(len(right), -1))
    return _intervals(result).reshape(left.shape[:-1] + right.shape[1:])


@precisely
def convolution(kernel: Objects, signal: Objects) -> Objects:
    """Multiply the two as polynomials, and wrap the upper half of the result around."""
    n, is_rational = len(signal), is_exact(kernel) and is_exact(signal)
    first, second = (
        fmpq_poly([entry.low for entry in it]) if is_rational else arb_poly([*map(ball, it)]) for it in (kernel, signal)
    )
    full = first * second
    return boxed((_interval(full[place] + full[place + n]) for place in range(n)), (n,))


@precisely
def determinant(matrix: Objects) -> Objects:
    return boxed(_interval((_rationals if is_exact(matrix) else _balls)(matrix).det()))


@precisely
def inverse(matrix: Objects) -> Objects:
    try:
        return _intervals((_rationals if is_exact(matrix) else _balls)(matrix).inv())
    except ZeroDivisionError:
        raise NoValueError if is_exact(matrix) else UndefinedError("the matrix may be singular") from None


def cofactors(matrix: Objects) -> Objects:
    with suppress(NoValueError, UndefinedError):
        return entrywise(Interval.__mul__)(determinant(matrix), inverse(matrix).T)
    if len(matrix) == 1:
        return boxed([Interval.point(1)], (1, 1))
    places = list(np.ndindex(matrix.shape))
    minors = (determinant(np.delete(np.delete(matrix, i, 0), j, 1)).item() for i, j in places)
    return boxed(
        (-minor if sum(place) % 2 else minor for place, minor in zip(places, minors, strict=True)), matrix.shape
    )


@precisely
def exponential(matrix: Objects) -> Objects:
    if max(abs(entry).high for entry in matrix.flat) > 10**4:
        raise UndefinedError("the exponential has too many digits")
    return _intervals(_balls(matrix).exp())


@precisely
def fourier(vector: Objects, part: str) -> Objects:
    """Return the "real" or the "imag" part of the unitary DFT."""
    spectrum = acb.dft([acb(ball(entry)) for entry in vector])
    return boxed((_interval(getattr(entry, part) / arb(len(vector)).sqrt()) for entry in spectrum), vector.shape)


def may_be_symmetric(matrix: Objects) -> bool:
    """Return whether each entry overlaps its mirror image. Balls that do are taken to enclose a symmetric matrix."""
    return all(a.low <= b.high for a, b in zip(matrix.flat, matrix.T.flat, strict=True))


def is_definite(matrix: Objects) -> bool:
    """Return whether a rational symmetric matrix is positive semidefinite.

    Its characteristic polynomial has only real roots, so none is negative exactly if the coefficients alternate.
    """
    coefficients = _rationals(matrix).charpoly().coeffs()[::-1]
    return all((-1) ** k * it >= 0 for k, it in enumerate(coefficients))


@dataclass(frozen=True)
class _Decomposition:
    """A symmetric matrix is within `error` of U·diag(`middles`)·Uᵀ in the spectral and the Frobenius norm.

    U is orthogonal. Putting `vectors` in its place moves such a product by at most `skew` times the largest middle.
    `values` enclose the eigenvalues, in rising order.
    """

    middles: list[Rational]
    vectors: Any
    error: Rational
    skew: Rational
    values: list[Interval]


def _decomposed(matrix: Objects) -> _Decomposition:
    n, scale = len(matrix), max(abs(entry).high for entry in matrix.flat) or fmpq(1)
    scaled = [
        [(a.low + b.high) / 2 / scale for a, b in zip(*pair, strict=True)]
        for pair in zip(matrix, matrix.T, strict=True)
    ]
    if n <= _MOST_IN_DIGITS:
        with mpmath.workdps(_DIGITS if working_bits() <= _BITS else 2 * _DIGITS):
            found, columns = mpmath.eigsy(
                mpmath.matrix([[mpmath.mpf(int(x.p)) / int(x.q) for x in row] for row in scaled])
            )
            spectrum, entries = (
                [fmpq(*map(int, mpmath.libmp.to_rational(x._mpf_))) for x in it] for it in (found, columns)
            )
    else:
        found, columns = np.linalg.eigh([[nearest_float(x) for x in row] for row in scaled])
        spectrum, entries = ([rational(x) for x in it.ravel().tolist()] for it in (found, columns))
    middles, vectors = [value * scale for value in spectrum], arb_mat(n, n, entries)
    defect = _size(vectors.transpose() * vectors - _diagonal([1] * n))
    if defect > fmpq(1, 2):
        raise UndefinedError("the eigenvectors were not found")
    skew = defect * (2 + defect)
    error = _size(_balls(matrix) - vectors * _diagonal(middles) * vectors.transpose()) + skew * max(map(abs, middles))
    values = [Interval(middle - error, middle + error) for middle in sorted(middles)]
    return _Decomposition(middles, vectors, error, skew, _sharpened(matrix, values) if is_exact(matrix) else values)


def _sharpened(matrix: Objects, values: list[Interval]) -> list[Interval]:
    """Replace the enclosures of eigenvalues that are 0, a diagonal entry or a simple fraction by their exact values."""
    n = len(matrix)
    simple = (Fraction(int(value.low.p), int(value.low.q)).limit_denominator(1000) for value in values)
    for guess in {fmpq(0), *(entry.low for entry in matrix.diagonal()), *map(rational, simple)}:
        near = sum(value.low <= guess <= value.high for value in values)
        if near:
            shifted = _rationals(matrix) - fmpq_mat(n, n, [guess if i == j else 0 for i in range(n) for j in range(n)])
            if n - shifted.rank() == near:
                values = [Interval(guess, guess) if it.low <= guess <= it.high else it for it in values]
    return values


def _diagonal(entries: list[Any]) -> Any:
    return arb_mat([[entry if i == j else 0 for j in range(len(entries))] for i, entry in enumerate(entries)])


def _size(matrix: Any) -> Rational:
    """Return an upper bound on the Frobenius norm."""
    return Interval.from_ball(sum((entry.abs_upper() ** 2 for entry in matrix.entries()), arb(0)).upper().sqrt()).high


@precisely
def eigenvalues(matrix: Objects) -> Objects:
    if may_be_symmetric(matrix):
        return boxed(_decomposed(matrix).values, matrix.shape[:1])
    if not is_exact(matrix):
        return _real_eigenvalues(matrix)
    roots = [root for root, count in _rationals(matrix).charpoly().complex_roots() for _ in range(count)]
    if any(root.imag != 0 for root in roots):
        raise NoValueError
    values = sorted((Interval.from_ball(root.real) for root in roots), key=lambda value: value.low)
    return boxed(values, matrix.shape[:1])


def _real_eigenvalues(matrix: Objects) -> Objects:
    """Enclose distinct eigenvalues. One whose mirror image meets no other's enclosure is its own, and so real."""
    try:
        found = acb_mat(_balls(matrix)).eig()
    except ValueError:
        raise UndefinedError("the eigenvalues may not be distinct") from None
    if any(it.imag > 0 for it in found):
        raise NoValueError
    if any(a.real.overlaps(b.real) for a, b in combinations(found, 2)):
        raise UndefinedError("the eigenvalues may not be real")
    return boxed(sorted((Interval.from_ball(it.real) for it in found), key=lambda it: it.low), matrix.shape[:1])


@precisely
def singular_values(matrix: Objects) -> Objects:
    gram = product(matrix.T, matrix) if len(matrix) >= len(matrix.T) else product(matrix, matrix.T)
    squares = reversed(_decomposed(gram).values)
    return boxed((Interval(max(it.low, fmpq(0)), it.high).sqrt() for it in squares), gram.shape[:1])


@precisely
def definiteness(matrix: Objects) -> Objects:
    least = _decomposed(entrywise(lambda a, b: (a + b) / Interval.point(2))(matrix, matrix.T)).values[0]
    if least.high >= 0 and not may_be_symmetric(matrix):
        raise NoValueError
    return boxed(least)


@precisely
def real_power(matrix: Objects, exponent: Objects) -> Objects:
    power = exponent.item()
    if power.low.ceil() <= power.high and _decomposed(matrix).values[0].low <= 0:
        raise UndefinedError("the exponent may be whole, and then the matrix may have any eigenvalues")
    if not may_be_symmetric(matrix):
        return _principal(matrix, lambda value: value ** acb(ball(power)))

    def moved(least: Interval, greatest: Interval, error: Interval) -> Interval:
        """Return how far the power can move when the matrix moves by `error`."""
        if power.low >= 1 or least.low > 0:
            slopes = (abs(power) * end ** (power - Interval.point(1)) for end in (least, greatest) if end.low > 0)
            return Interval.point(max((slope.high for slope in slopes), default=0)) * error
        if not 0 < power.low <= power.high < 1:
            raise UndefinedError("the matrix may be singular")
        return Interval.__pow__(error, power)  # By Ando's inequality, which also holds for singular matrices.

    return _function(matrix, lambda value: value**power, moved, is_strict=power.high < 0)


@precisely
def logarithm(matrix: Objects) -> Objects:
    if not may_be_symmetric(matrix):
        return _principal(matrix, acb.log)
    return _function(matrix, Interval.log, lambda least, _, error: error / least, is_strict=True)


def _principal(matrix: Objects, function: Callable[[Any], Any]) -> Objects:
    """Apply a function with a cut along the negative axis to a matrix with distinct eigenvalues off that cut."""
    if is_exact(matrix):
        roots = (root for root, _ in _rationals(matrix).charpoly().complex_roots())
        if any(root.imag == 0 and root.real < 0 for root in roots):
            raise NoValueError
    try:
        values, left, right = acb_mat(_balls(matrix)).eig(left=True, right=True)
    except ValueError:
        raise UndefinedError("the eigenvalues may not be distinct") from None
    if not all(value.real > 0 or value.imag > 0 or value.imag < 0 for value in values):
        raise UndefinedError("an eigenvalue may be 0 or negative")
    images = acb_mat([[function(it) if i == j else 0 for j in range(len(values))] for i, it in enumerate(values)])
    return _intervals((right * images * left).real)


def _function(
    matrix: Objects, function: Callable[[Interval], Interval], moved: Callable[..., Interval], *, is_strict: bool
) -> Objects:
    """Apply a function to the eigenvalues of a matrix that is positive semidefinite, or definite if `is_strict`."""
    found = _decomposed(matrix)
    if found.values[0].high < 0 or (is_strict and found.values[0].high == 0):
        raise NoValueError
    if found.values[0].low < 0:
        raise UndefinedError("the matrix may not be positive semidefinite")
    middles, error = [max(middle, fmpq(0)) for middle in found.middles], found.error - min(*found.middles, fmpq(0))
    ends = max(min(middles) - 2 * error, fmpq(0)), max(middles) + error
    images = [function(Interval.point(middle)) for middle in middles]
    radius = moved(*map(Interval.point, (*ends, error))).high + found.skew * max(abs(image).high for image in images)
    centre = _intervals(found.vectors * _diagonal([*map(ball, images)]) * found.vectors.transpose())
    return entrywise(Interval.__add__)(centre, boxed(Interval(-radius, radius)))


def on_sphere(vector: Objects) -> Objects:
    """Return a rational unit vector near the direction of a rational one, with about as many digits."""
    length = product(vector, vector).item().sqrt()
    if length.low > 0 and not length.width:
        return entrywise(Interval.__truediv__)(vector, boxed(length))
    return _reflected(_floats(vector)[:, None], _grid(vector))[:, 0]


def on_orthogonal_group(matrix: Objects) -> Objects:
    """Return a rational orthogonal matrix near the one that Gram and Schmidt's method makes of this one."""
    orthogonal, triangle = np.linalg.qr(_floats(matrix))
    return _reflected(orthogonal * np.where(triangle.diagonal() < 0, -1, 1), _grid(matrix))


def _floats(array: Objects) -> Any:
    scale = max(abs(entry.low) for entry in array.flat) or 1
    return np.array([nearest_float(entry.low / scale) for entry in array.flat]).reshape(array.shape)


def _grid(array: Objects) -> int:
    return min(2 * max(int(max(abs(entry.low.p), entry.low.q)) for entry in array.flat), 10**15)


def _reflected(columns: Any, grid: int) -> Objects:
    """Return rational orthonormal columns near these. A reflection in a rational vector is exactly orthogonal."""
    n, count = columns.shape
    mirrors = []
    for j in range(count):
        target = columns[j:, j] / (np.linalg.norm(columns[j:, j]) or 1)
        sign = -1 if target[0] < 0 else 1
        normal = np.concatenate([np.zeros(j), np.round(grid * (target + sign * np.eye(1, n - j)[0]))])
        columns = columns - 2 * np.outer(normal, normal @ columns) / (normal @ normal)
        mirrors.append((fmpq_mat(n, 1, [int(entry) for entry in normal]), sign))
    result = fmpq_mat(n, count, [-mirrors[j][1] if i == j else 0 for i in range(n) for j in range(count)])
    for normal, _ in reversed(mirrors):
        result -= normal * (normal.transpose() * result) * (2 / (normal.transpose() * normal)[0, 0])
    return _intervals(result)
