"""Showing that a polynomial is not positive, by cutting its domain into cones.

A cone is where some linear forms, its sides, are not negative. If the polynomial has no positive coefficient when it is
written in those, it is not positive there. Otherwise the cone is cut where two sides are equal, and in each part their
difference takes the place of the larger. For a symmetric inequality, this is the usual "let a ≥ b ≥ c".
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from itertools import combinations
from operator import add, mul
from typing import TypeAlias

import flint

from ibverify.proofs.coq.known import Known, named, times
from ibverify.proofs.coq.signs import Polynomial, Sign

_MOST_CUTS = 40
_MOST_TERMS = 150

Cuts: TypeAlias = "dict[tuple[int, int], Cuts]"
"""Nothing for a cone that needs no cut. Otherwise the cuts of its two parts, by their larger and smaller side."""


@dataclass(frozen=True)
class Cone:
    """The `form` is the polynomial in the `sides`, and is homogeneous. Each of the `rays` lies in all sides but one."""

    sides: Sequence[Known]
    form: Polynomial
    rays: Sequence[tuple[int, ...]]

    def gap(self, larger: int, smaller: int) -> Polynomial:
        """Return the difference of two sides."""
        return self.sides[larger].polynomial - self.sides[smaller].polynomial

    def part(self, larger: int, smaller: int, gap: Known | None = None) -> "Cone":
        """Return the part in which one side is at least another. `gap` is the fact that says so, once it has a name."""
        sides, rays, change = list(self.sides), list(self.rays), list(self.form.context().gens())
        sides[larger] = gap or named("", Sign("<=", self.gap(larger, smaller)))
        rays[smaller] = tuple(map(add, rays[smaller], rays[larger]))
        change[larger] = change[larger] + change[smaller]
        return Cone(sides, self.form.compose(*change), rays)

    def terms(self) -> Iterator[Known]:
        """Yield the sign of each product of sides that the polynomial has."""
        for powers in self.form.monoms():
            yield reduce(times, (side for side, power in zip(self.sides, powers, strict=True) for _ in range(power)))

    def positive_terms(self) -> int:
        return sum(coefficient > 0 for coefficient in self.form.coeffs())

    def closeness(self, first: int, second: int) -> Fraction:
        """Return the squared cosine of the angle between two rays."""
        a, b = self.rays[first], self.rays[second]
        return Fraction(sum(map(mul, a, b)) ** 2, sum(map(mul, a, a)) * sum(map(mul, b, b)))


def cone_of(polynomial: Polynomial, variables: Sequence[int], sides: Sequence[Known]) -> Cone:
    """Return the cone of a polynomial in these variables, which stand for the sides. One more side is the number 1."""
    places, degree = range(len(sides)), polynomial.total_degree()
    context = flint.fmpq_mpoly_ctx.get(("side", len(sides)), "lex")
    terms = {(*(powers[i] for i in variables), degree - sum(powers)): each for powers, each in polynomial.terms()}
    return Cone(sides, context.from_dict(terms), [tuple(int(i == j) for j in places) for i in places])


def cuts_for(cone: Cone, is_empty: Callable[[Sequence[Known]], bool]) -> "Cuts | None":
    """Return cuts after which no part has a positive term, unless it is empty. None if too many are needed."""
    whole: Cuts = {}
    waiting, made = [(cone, whole)], 0
    for each, cuts in waiting:
        if each.positive_terms() and not is_empty(each.sides):
            pairs = list(combinations((place for place, degree in enumerate(each.form.degrees()) if degree > 0), 2))
            made = made + 1
            if made > _MOST_CUTS or len(each.form) > _MOST_TERMS or not pairs:
                return None
            best = _best_cut(each, pairs)
            waiting += ((each.part(*pair), cuts.setdefault(pair, {})) for pair in (best, best[::-1]))
    return whole


def _best_cut(cone: Cone, pairs: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """Halve the widest angle, so that the cones shrink. Among equals, leave the fewest positive terms."""

    def cost(pair: tuple[int, int]) -> tuple[Fraction, int]:
        return cone.closeness(*pair), cone.part(*pair).positive_terms() + cone.part(*pair[::-1]).positive_terms()

    return min(pairs, key=cost)
