"""Writing a polynomial as a sum of squares times hypotheses, which shows that it is not negative where they hold.

A semidefinite program suggests the squares, and they are rounded to fractions. Nothing here is trusted: the result is a
list of reasons for the proof checker.
"""

import itertools
import warnings
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, TypeAlias

import cvxpy as cp
import numpy as np
import sympy

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language import slack
from ibverify.language.formula import Formula, Part
from ibverify.proofs.proof import Lemma, Proof, Reason

Monomial: TypeAlias = tuple[int, ...]
Polynomial: TypeAlias = dict[Monomial, Fraction]

_MOST_MONOMIALS = 60
_HIGHEST_DEGREE = 8
_DENOMINATORS = (1, 2, 4, 6, 12, 60, 840, 10**4, 10**6)

_root, _factor = lang.Variable("root"), lang.Variable("factor")
_SQUARE = Proof(Lemma("a square times a non-negative factor", _factor * _root**2 >= 0, (_factor >= 0,)))


def squares_for(goal: Formula, facts: list[Formula], numbers: list[lang.Variable]) -> list[Reason] | None:
    """Return reasons from which a polynomial inequality follows by linear reasoning, if any are found."""
    if not isinstance(goal, f.AtMost | f.AtLeast) or (target := _gap(goal, numbers)) is None:
        return None
    degree = max(map(sum, target), default=0)
    signs = [(part, gap) for part in facts if type(part) in f.OPPOSITE and (gap := _gap(part, numbers))]
    factors = [(f.term(1), {(0,) * len(numbers): Fraction(1)})]
    factors += [(f.Minus(*slack.ordered_sides(part)[::-1]), gap) for part, gap in signs if max(map(sum, gap)) <= degree]
    bases = [_basis(target, len(numbers), degree - max(map(sum, gap)), is_alone=not factors[1:]) for _, gap in factors]
    if degree > _HIGHEST_DEGREE or not 0 < max(map(len, bases)) <= _MOST_MONOMIALS:
        return None
    blocks = [(factor, gap, basis) for (factor, gap), basis in zip(factors, bases, strict=True) if basis]
    # For each monomial, the entries of the Gram matrices that add to its coefficient, with their weights.
    sources: dict[Monomial, list[tuple[int, int, int, Fraction]]] = defaultdict(
        list, {monomial: [] for monomial in target}
    )
    for block, (_, gap, basis) in enumerate(blocks):
        for (i, a), (j, b), (c, weight) in itertools.product(enumerate(basis), enumerate(basis), gap.items()):
            sources[tuple(map(sum, zip(a, b, c, strict=True)))].append((block, i, j, weight))
    for grams in _rounded(_suggested(target, sources, [len(basis) for *_, basis in blocks]), target, sources):
        roots = [_roots(gram) for gram in grams]
        if None not in roots:
            return [
                _SQUARE({_factor: factor, _root: _term(row, basis, numbers)})
                for (factor, _, basis), rows in zip(blocks, roots, strict=True)
                for row in rows or ()
            ]
    return None


def _gap(inequality: Any, numbers: list[lang.Variable]) -> Polynomial | None:
    """Return the larger side less the smaller, if that is a polynomial."""
    plain = {number: f.Quantity(f"x{place}", "") for place, number in enumerate(numbers)}
    small, large = slack.ordered_sides(inequality)
    try:
        polynomial = sympy.Poly(
            f.as_sympy(f.Minus(large, small).xreplace(plain)), *map(f.as_sympy, plain.values()), domain="QQ"
        )
    except (InputError, sympy.polys.polyerrors.BasePolynomialError):
        return None
    return {monomial: Fraction(int(value.p), int(value.q)) for monomial, value in polynomial.terms() if value}


def _basis(target: Polynomial, count: int, degree: int, *, is_alone: bool) -> list[Monomial]:
    """Return the monomials of at most half this degree that the squares can contain."""
    degrees = (
        range(degree // 2, degree // 2 + 1) if len(set(map(sum, target))) == 1 and is_alone else range(degree // 2 + 1)
    )
    choices = (choice for k in degrees for choice in itertools.combinations_with_replacement(range(count), k))
    basis = [tuple(map(choice.count, range(count))) for choice in itertools.islice(choices, 10 * _MOST_MONOMIALS)]
    while is_alone:  # A monomial whose square is neither in the target nor a product of two others cannot occur.
        mixed = {tuple(map(sum, zip(a, b, strict=True))) for a, b in itertools.combinations(basis, 2)}
        kept = [it for it in basis if (square := tuple(2 * power for power in it)) in target or square in mixed]
        basis, is_alone = kept, len(kept) < len(basis)
    return basis


def _suggested(target: Polynomial, sources: dict[Monomial, list[Any]], sizes: list[int]) -> list[Any]:
    """Return Gram matrices in floats whose squares add up to the target, or none."""
    grams = [cp.Variable((size, size), PSD=True) for size in sizes]
    offsets = np.cumsum([0, *(size**2 for size in sizes)])
    weights = np.zeros((len(sources), offsets[-1]))
    for row, entries in enumerate(sources.values()):
        for block, i, j, weight in entries:
            weights[row, offsets[block] + i * sizes[block] + j] += weight
    coefficients = [float(target.get(monomial, 0)) for monomial in sources]
    problem = cp.Problem(
        cp.Minimize(0), [weights @ cp.hstack([cp.vec(gram, order="C") for gram in grams]) == coefficients]
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # An inaccurate solution may still round to an exact one.
        try:
            problem.solve(solver=cp.CLARABEL)
        except cp.SolverError:
            return []
    return [gram.value for gram in grams if gram.value is not None]


def _rounded(grams: list[Any], target: Polynomial, sources: dict[Monomial, list[Any]]) -> Iterator[list[Any]]:
    """Yield rational Gram matrices near these that add up to the target exactly. The first takes up what is missing."""
    for denominator in _DENOMINATORS if grams else ():
        exact = [
            np.vectorize(lambda x, q=denominator: Fraction(round(x * q), q), otypes=[object])((it + it.T) / 2)
            for it in grams
        ]
        for monomial, entries in sources.items():
            missing = target.get(monomial, 0) - sum(weight * exact[block][i, j] for block, i, j, weight in entries)
            free = [(i, j) for block, i, j, _ in entries if block == 0]
            if missing and not free:
                break
            for i, j in free:
                exact[0][i, j] += Fraction(missing) / len(free)
        else:
            yield exact


def _roots(gram: Any) -> list[Any] | None:
    """Return vectors of whose outer squares the matrix is a positive combination, or None if it is not semidefinite."""
    rows = []
    for place in range(len(gram)):
        row = gram[place]
        if row[place] < 0 or (row[place] == 0 and any(row)):
            return None
        if row[place]:
            rows.append(row / row[place])
            gram = gram - np.outer(row, rows[-1])
    return rows


def _term(coefficients: Any, basis: list[Monomial], numbers: list[lang.Variable]) -> Part:
    total: Part = f.term(0)
    for coefficient, monomial in zip(coefficients, basis, strict=True):
        if coefficient:
            summand = f.term(coefficient)
            for number, power in zip(numbers, monomial, strict=True):
                summand = f.Times(summand, number**power) if power else summand
            total = f.Plus(total, summand)
    return total
