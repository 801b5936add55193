"""Certificates for a homogeneous polynomial: multiplier·target = Σ hypotheses·squares + multiples of the equations.

Where the coordinates have signs, a monomial is a product of distinct coordinates times a square. So the monomials of
one degree fall into classes by their odd powers, and each class is the basis of one block of squares. Other hypotheses
multiply blocks of their own. The equations take no unknowns, since everything is reduced by them.

Not every non-negative polynomial is such a sum. By the theorems of Pólya and Reznick a positive one becomes so, once it
is multiplied by a high enough power of Σx or of Σx².
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, islice
from math import lcm, prod
from operator import ge
from typing import TypeAlias

import flint
import numpy as np

from ibverify.language import formula as f
from ibverify.language.formula import Expr
from ibverify.proofs.certificates import Polynomial, Sign
from ibverify.proofs.division import leading, pseudo_divided
from ibverify.proofs.provers.coordinates import Coordinates, Signed, content_of, power_of, sum_of, written

_Powers: TypeAlias = tuple[int, ...]
_Summand: TypeAlias = tuple[flint.fmpq, list[Expr]]
_Layout: TypeAlias = list[tuple[tuple[Signed, ...], _Powers, list[_Powers]]]
"""For each block: the hypotheses and the monomial that multiply its squares, and its basis."""

_HIGHEST_MULTIPLIER = 4
_MOST_MONOMIALS = 3000
_MOST_WITHOUT_EQUATIONS = 500  # A larger program that ignores an equation about its variables seldom has a solution.


@dataclass(frozen=True)
class Certificate:
    """The identity multiplier·target = `total`. The multiplier is a product of the `powers`, each of a positive base.

    The last base is positive only unless all the `vanishing` terms are 0, if any are listed.
    """

    powers: list[tuple[Expr, int]]
    total: Expr
    vanishing: list[Expr]


@dataclass
class Budget:
    """The work that is left for one lemma. A program costs the square of its unknowns, about 5 million a second."""

    left: int


class Search:
    """The search for certificates of one target, which remembers the programs that have failed."""

    def __init__(self, space: Coordinates, target: Polynomial, *, is_strict: bool) -> None:
        self.space, self.target, self.is_strict = space, space.of(target), is_strict
        self._tried, self._powers = set[tuple[str, int]](), list[tuple[Expr, int]]()
        for equation in space.equations:
            self._clear(equation.polynomial)
        self.rest = space.reduced(self.target)
        self.places = _places(self.rest, *(space.reduced(fact.polynomial) for fact in space.inequalities))
        self.has_equations = False
        for equation in space.equations * 2:  # One that only defines a variable which does not occur says nothing.
            if _places(space.context.term(1, equation.polynomial.monomial(0))) & self.places:
                self.places |= _places(equation.polynomial)
                self.has_equations = True
        self.is_constrained = self.has_equations or bool(space.inequalities)

    def _clear(self, equation: Polynomial) -> None:
        """Multiply the target by a power of the equation's leading coefficient, if that lets it eliminate a variable.

        So abc = ab + bc + ca makes the target homogeneous, as it says that the number 1 is abc/(ab + bc + ca).
        """
        space, place = self.space, min(_places(equation), default=0)
        lead = leading(equation, place)[0]
        lead = lead / lead.leading_coefficient()
        if not lead.is_constant() and space.sign_of(lead) is Sign.POSITIVE:
            repeats = pseudo_divided(space.reduced(self.target), equation, place, lead)[0]
            if repeats and place not in _places(space.reduced(lead**repeats * self.target)):
                self.target *= lead**repeats
                self._powers.append((space.written(lead), repeats))

    def certificates(self, effort: int, budget: Budget) -> Iterator[Certificate]:
        """Yield certificates from programs with at most `effort` unknowns, those with a lower multiplier first."""
        space = self.space
        if space.is_evident(self.rest):
            yield self._certificate(space.unit, 0, [], self.rest)
        for degree in range(_HIGHEST_MULTIPLIER + 1 if effort and budget.left > 0 else 0):
            is_whole = True
            for base, exponent in self._multipliers(degree):
                target = space.reduced(base**exponent * self.target)
                layout, plain, is_whole = self._layout(target, effort)
                key = str(base**exponent), sum(len(basis) for *_, basis in layout)
                cost = _unknowns(layout) * (_unknowns(layout) + 200)
                if key not in self._tried and cost <= budget.left:
                    self._tried.add(key)
                    budget.left -= cost
                    found = self._solved(target - plain, layout) if layout else None
                    if found is not None:
                        yield self._certificate(base, exponent, found, plain)
            if not is_whole:
                return

    def _multipliers(self, degree: int) -> Iterator[tuple[Polynomial, int]]:
        """Yield multipliers of this degree, each as a base and an exponent. A power of 1 only allows higher terms."""
        space = self.space
        if degree == 0 or (self.is_constrained and _places(space.reduced(space.unit)) <= self.places):
            yield space.unit, degree
        variables = [space.variables[place] for place in self.places if space.weights[place] == 1]
        with_signs = [variable.polynomial for variable in variables if variable.sign]
        if degree and with_signs and (len(with_signs) == len(variables) or degree == 1):
            yield sum(with_signs), degree
        elif degree and variables and degree % 2 == 0:
            yield sum(variable.polynomial**2 for variable in variables), degree // 2

    def _monomials(self, degree: int, places: Sequence[int]) -> Iterator[_Powers]:
        """Yield the monomials of this degree in these coordinates that are plainly not negative."""
        if degree == 0:
            yield (0,) * len(self.space.variables)
        elif places and degree > 0:
            place, weight = places[0], self.space.weights[places[0]]
            for power in reversed(range(0, degree // weight + 1, 1 if self.space.variables[place].sign else 2)):
                for others in self._monomials(degree - power * weight, places[1:]):
                    yield *others[:place], power, *others[place + 1 :]

    def _layout(self, target: Polynomial, effort: int) -> tuple[_Layout, Polynomial, bool]:
        """Return the blocks, the terms of the target that need none, and whether the effort allowed all blocks."""
        space, degree, nothing = self.space, self.space.degree(target), 0 * target
        factors: list[tuple[Signed, ...]] = [(), *((fact,) for fact in space.inequalities)]
        pairs = list(combinations(space.inequalities, 2))
        for products in (factors + pairs, factors) if self.is_constrained else ():
            layout = []
            for facts in products:
                left = degree - sum(space.degree(fact.polynomial) for fact in facts)
                monomials = islice(self._monomials(left, sorted(self.places)), effort + 1)
                layout += self._classes(facts, list(monomials))
                if _unknowns(layout) > effort:
                    break
            else:
                return layout + self._strict_blocks(degree), nothing, True
        if self.has_equations and effort > _MOST_WITHOUT_EQUATIONS:
            return [], nothing, False
        near = self._nearest(target)
        counts = range(1, min(len(near), effort) + 1)
        count = bisect_right(counts, effort, key=lambda count: _unknowns(self._classes((), near[:count])))
        layout = self._classes((), near[:count])
        reached = {
            tuple(a + b + c for a, b, c in zip(odd, first, second, strict=True))
            for _, odd, basis in layout
            for first in basis
            for second in basis
        }
        plain = space.context.from_dict({powers: value for powers, value in target.terms() if powers not in reached})
        if not space.is_evident(plain):
            return [], nothing, count == len(near) and not self.is_constrained
        layout += [((), powers, [(0,) * len(powers)]) for powers in near[count:] if powers in reached]
        return layout + self._strict_blocks(degree), plain, count == len(near) and not self.is_constrained

    def _nearest(self, target: Polynomial) -> list[_Powers]:
        """Return the monomials that squares may have, first those of the target that are near a term without a sign."""
        terms = {tuple(map(int, powers)): value for powers, value in target.terms()}
        good = {powers: None for powers, value in terms.items() if value > 0 and self.space.has_sign(powers)}
        bad, everything = np.array([each for each in terms if each not in good]), np.array(list(terms))
        if not len(bad) or len(terms) > _MOST_MONOMIALS:
            return []
        monomials = islice(self._monomials(self.space.degree(target), sorted(self.places)), _MOST_MONOMIALS)
        low, high = everything.min(axis=0), everything.max(axis=0)
        inside = [each for each in {**good, **dict.fromkeys(monomials)} if (low <= each).all() and (each <= high).all()]
        return sorted(inside, key=lambda each: (each not in terms, abs(bad - each).sum(axis=1).min()))

    def _classes(self, facts: tuple[Signed, ...], monomials: Sequence[_Powers]) -> _Layout:
        """Sort monomials into blocks by their odd powers. What the equations can rewrite is in no basis."""
        rewritten = [tuple(map(int, equation.polynomial.monomial(0))) for equation in self.space.equations]
        classes = defaultdict(list)
        for powers in monomials:
            half = tuple(power // 2 for power in powers)
            if not any(all(map(ge, half, each)) for each in rewritten):
                classes[tuple(power % 2 for power in powers)].append(half)
        return [(facts, odd, basis) for odd, basis in classes.items()]

    def _strict_blocks(self, degree: int) -> _Layout:
        """Return positive summands for a strict inequality: a power of each strict hypothesis, and of each pair."""
        space, none = self.space, (0,) * len(self.space.variables)
        layout: _Layout = []
        for first in space.strict if self.is_strict else ():
            for second in space.strict:
                times, left = divmod(degree - space.degree(first.polynomial), space.degree(second.polynomial) or 1)
                layout += [((first, *[second] * times), none, [none])] if times >= 0 and not left else []
        return layout

    def _solved(self, target: Polynomial, layout: _Layout) -> list[tuple[Polynomial, _Summand]] | None:
        """Return summands that add up to the target, each as a polynomial and as it is written."""
        from ibverify.proofs.provers.semidefinite import Block, decompose

        space = self.space

        def product(weight: Polynomial, first: Polynomial, second: Polynomial) -> Polynomial:
            return space.reduced(weight * first * second)

        monomial_of = partial(space.context.term, 1)
        weights = [prod((fact.polynomial for fact in facts), start=monomial_of(odd)) for facts, odd, _ in layout]
        blocks = [
            Block(list(map(monomial_of, basis)), partial(product, weight))
            for weight, (_, _, basis) in zip(weights, layout, strict=True)
        ]
        found = decompose(target, blocks)
        if found is None:
            return None
        summands = []
        for weight, (facts, odd, _), squares in zip(weights, layout, found, strict=True):
            for coefficient, root in squares:
                common = root.term_content()
                rest, terms = space.shortest(root / common)
                content, monomial = content_of(rest), monomial_of(odd) * common**2
                square = power_of(written(rest / content, terms), 2)
                factors = [*(fact.term for fact in facts), space.written(monomial), square]
                summands.append((coefficient * weight * root**2, (coefficient * content**2, factors)))
        return summands

    def _certificate(
        self, base: Polynomial, exponent: int, squares: list[tuple[Polynomial, _Summand]], plain: Polynomial
    ) -> Certificate:
        space, terms = self.space, [variable.term for variable in self.space.variables]
        multiples = space.divided(base**exponent * self.target - plain - sum(value for value, _ in squares))[1]
        monomials = [(value, list(map(power_of, terms, map(int, powers)))) for powers, value in plain.terms()]
        summands = [*(summand for _, summand in squares), *monomials, *multiples]
        common = lcm(*(int(value.q) for value, _ in summands))  # Coq is far quicker with whole coefficients.
        total = sum_of([(common * value, factors) for value, factors in summands])
        powers = [(f.term(common), 1), *self._powers]
        if base == space.unit:
            return Certificate(powers, total, [])
        vanishing = [] if space.sign_of(base) is Sign.POSITIVE else [terms[place] for place in sorted(_places(base))]
        return Certificate([*powers, (space.written(base), exponent)], total, vanishing)


def _places(*polynomials: Polynomial) -> set[int]:
    return {place for polynomial in polynomials for place, degree in enumerate(polynomial.degrees()) if degree > 0}


def _unknowns(layout: _Layout) -> int:
    return sum(len(basis) * (len(basis) + 1) // 2 for *_, basis in layout)
