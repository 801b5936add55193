"""Signs of polynomials with the Coq terms that prove them, and the products that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from ibverify.proofs.coq.signs import Clause, Polynomial, Sign


@dataclass(frozen=True, eq=False)
class Known:
    """A clause with the Coq term that proves it, in which the named facts `uses` occur. A name uses only itself."""

    clause: Clause
    term: str
    uses: "frozenset[str]"
    derivation: "tuple[Known, ...] | None" = None
    """The facts from which `lra` is to assert it, if anything needs it."""

    @property
    def sign(self) -> Sign:
        assert isinstance(self.clause, Sign)
        return self.clause

    @property
    def polynomial(self) -> Polynomial:
        return self.sign.polynomial


def named(name: str, clause: Clause, derivation: Sequence[Known] | None = None) -> Known:
    """Return the fact of this name."""
    return Known(clause, name, frozenset({name}), None if derivation is None else tuple(derivation))


@dataclass(frozen=True)
class Script:
    """Tactics that close a goal, and the names of the facts that they need."""

    text: str
    uses: frozenset[str]


def together(facts: Sequence[Known]) -> Script:
    """Return the term that proves all the facts at once."""
    term = reduce(
        lambda rest, fact: f"(conj {fact.term} {rest})", reversed(facts[:-1]), facts[-1].term if facts else "I"
    )
    return Script(term, frozenset().union(*(fact.uses for fact in facts)))


def times(first: Known, second: Known) -> Known:
    """Return the sign of a product, whose first factor is an inequality's."""
    relation, product = second.sign.relation, first.polynomial * second.polynomial
    if relation == "=":
        return multiple(first.polynomial, second)
    if relation == first.sign.relation == "<":
        return Known(Sign("<", product), f"(times_positive {first.term} {second.term})", first.uses | second.uses)
    terms = (f"(weaken {each.term})" if each.sign.relation == "<" else each.term for each in (first, second))
    return Known(Sign("<=", product), f"(times_nonnegative {' '.join(terms)})", first.uses | second.uses)


def scaled_by(positive: Known, fact: Known) -> Known:
    """Return the fact times a positive factor. `lra` multiplies by constants itself."""
    return fact if positive.polynomial.is_constant() else times(positive, fact)


def multiple(factor: Polynomial, equation: Known) -> Known:
    """Return the equation times any factor."""
    return Known(Sign("=", factor * equation.polynomial), f"(times_zero ({factor}) {equation.term})", equation.uses)


def square(root: Polynomial) -> Known:
    """Return that a square is not negative."""
    return Known(Sign("<=", root * root), f"(square_sign ({root}))", frozenset())


def monomial(powers: Sequence[int], signed: dict[int, Known], unknowns: Sequence[Polynomial]) -> Known | None:
    """Return the sign of a product of powers, if each is an even power of an unknown, or any of a `signed` fact."""
    factors: list[Known] = []
    for variable, power in enumerate(map(int, powers)):
        if variable in signed:
            factors += [signed[variable]] * power
        elif power % 2:
            return None
        elif power:
            factors.append(square(unknowns[variable] ** (power // 2)))
    return reduce(times, factors)
