"""From a comparison of terms to a polynomial, by clearing denominators, and from its certificate back to a reason."""

from collections.abc import Iterator, Sequence

import sympy

from ibverify.language import formula as f
from ibverify.language.formula import ONE, Expr, Formula, Node
from ibverify.language.notation import as_text
from ibverify.proofs import rules
from ibverify.proofs.certificates import (
    SIGNS,
    Fractions,
    Polynomial,
    Sign,
    atoms_of,
    gap_of,
    implies_sign,
    known_signs,
    sign_of,
    subterms,
)
from ibverify.proofs.proof import RuleUse
from ibverify.proofs.provers.coordinates import Coordinates, Signed, power_of, product_of, written
from ibverify.proofs.provers.squares import Budget, Search

_RELATIONS = {Sign.NOT_NEGATIVE: f.AtLeast, Sign.POSITIVE: f.Above, Sign.ZERO: f.Equal}


def signed(term: Expr, sign: Sign) -> Formula:
    """State that a term has this sign."""
    return _RELATIONS[sign](term, f.term(0))


def exponent_of(atom: Node) -> sympy.Rational | None:
    """Return the exponent of a root, or of another power that is a fraction."""
    if isinstance(atom, f.Power) and atom.args[1].is_Rational and not atom.args[1].is_Integer:
        return atom.args[1]
    return sympy.S.Half if isinstance(atom, f.Root) else None


class Cleared:
    """A comparison and the facts at hand, as polynomials in their atoms. All the divisors must be known not to be 0.

    `factor`·gap is the polynomial `numerator`, and the factor is positive by the `signs`.
    """

    def __init__(self, goal: Formula, facts: Sequence[Formula]) -> None:
        self.goal, facts = goal, [fact for fact in facts if type(fact) in SIGNS]
        atoms = sorted(atoms_of(map(gap_of, (goal, *facts))), key=lambda atom: (-_depth(atom), as_text(atom)))
        self.atoms = [*(atom for atom in atoms if atom.args), ONE, *(atom for atom in atoms if not atom.args)]
        self.fractions = Fractions(self.atoms)
        self.weights: dict[Expr, int] = {}
        for atom in reversed(atoms):
            self.weights[atom] = self._weight(atom)
        self.signs: list[Formula] = []
        self.facts: list[Signed] = []
        whole = [fact for fact in facts if self.fractions.of(gap_of(fact))[1].is_one()]
        self.space = self._space(whole)
        self.space = self.space if whole == facts else self._space(facts)
        bounds = [gap_of(fact) for fact in facts if not isinstance(fact, f.Equal)]
        self.numerator, self.factor = self._cleared(gap_of(goal), bounds)
        self.search = Search(self.space, self.numerator, is_strict=SIGNS[type(goal)] is Sign.POSITIVE)

    def _weight(self, atom: Expr) -> int:
        """Return the degree that an atom has by its operand."""
        exponent = 1 if isinstance(atom, f.Magnitude | f.Smaller | f.Larger) else exponent_of(atom)
        if exponent is None or not set(atoms_of(atom.args[:1])) <= set(self.weights):
            return 1
        weights = [self.weights.get(each, 1) for each in self.atoms]
        top, bottom = (
            max((sum(map(int.__mul__, weights, map(int, powers))) for powers in part.monoms()), default=0)
            for part in self.fractions.of(atom.args[0])
        )
        return max(1, int(sympy.ceiling((top - bottom) * exponent)))

    def _space(self, facts: Sequence[Formula]) -> Coordinates:
        self.facts = []
        for fact in facts:
            numerator, factor = self._cleared(gap_of(fact))
            self.facts.append(Signed(numerator, product_of([factor, gap_of(fact)]), SIGNS[type(fact)]))
        self.signs += (signed(gap_of(fact), SIGNS[type(fact)]) for fact in facts)
        return Coordinates(self.fractions, self.atoms, self.weights, self.facts)

    def _cleared(self, gap: Expr, others: Sequence[Expr] = ()) -> tuple[Polynomial, Expr]:
        """Return a term's numerator and a positive denominator. A factor of unknown sign is taken to an even power.

        The denominator is a multiple of those of the `others`, without which they could not be added to the term.
        """
        numerator, denominator = self.fractions.of(gap)
        for other in others:
            missing = self.fractions.of(other)[1] / self.fractions.of(other)[1].gcd(denominator)
            numerator, denominator = numerator * missing, denominator * missing
        constant, parts = denominator.factor()
        numerator, factors = numerator / constant, []
        for part, power in parts:
            term = self.written(part)
            if self.plain_sign(-part):
                numerator, part, term = numerator * (-1) ** power, -part, self.written(-part)
            elif not self.plain_sign(part):
                numerator, term, power = numerator * part ** (power % 2), power_of(term, 2), (power + 1) // 2
            self.signs.append(signed(term, Sign.POSITIVE))
            factors.append(power_of(term, power))
        return numerator, product_of(factors)

    def written(self, polynomial: Polynomial) -> Expr:
        """Return a polynomial in the atoms as a term."""
        return written(polynomial, self.atoms)

    def plain_sign(self, polynomial: Polynomial) -> Sign:
        """Return the sign that a polynomial in the atoms has term by term, or as a multiple of a fact."""
        return self.space.sign_of(self.space.reduced(self.space.of(polynomial)))

    def is_plain(self) -> bool:
        """Return whether the goal holds term by term."""
        return implies_sign(self.plain_sign(self.numerator), SIGNS[type(self.goal)])

    def reason(
        self, factors: Sequence[Expr], total: Expr, *signs: Formula, goal: Formula | None = None
    ) -> RuleUse | None:
        """Return the reason that the factors times the numerator are the total, if the total's sign is enough.

        For another `goal`, its gap takes the numerator's place.
        """
        factor = product_of([self.factor, *factors] if goal is None else factors)
        goal = self.goal if goal is None else goal
        used = set(subterms([factor, total]))
        facts = {fact.args[0]: fact for fact in sorted((*self.signs, *signs), key=lambda fact: SIGNS[type(fact)])}
        needed = [fact for term, fact in facts.items() if term in used and not term.is_Rational]
        known = known_signs(needed)
        if sign_of(factor, known) is not Sign.POSITIVE or not implies_sign(sign_of(total, known), SIGNS[type(goal)]):
            return None
        return rules.by_signs(goal, factor, total, *needed)

    def reasons(self, effort: int, budget: Budget) -> Iterator[tuple[RuleUse, Expr, list[Expr]]]:
        """Yield reasons for the goal. Each needs a term to be positive, and lists those that are 0 where it is not."""
        for found in self.search.certificates(effort, budget):
            signs = [signed(base, Sign.POSITIVE) for base, _ in found.powers]
            reason = self.reason([power_of(*power) for power in found.powers], found.total, *signs)
            if reason is not None:
                yield reason, found.powers[-1][0] if found.vanishing else ONE, found.vanishing


def by_form(goal: Formula, facts: Sequence[Formula]) -> RuleUse | None:
    """Return the reason that a comparison holds as it is written, such as (x − y)² + 1 > 0, if it does."""
    gap, parts = gap_of(goal), set(subterms([gap_of(goal)]))
    signs = [signed(gap_of(fact), SIGNS[type(fact)]) for fact in facts if type(fact) in SIGNS and gap_of(fact) in parts]
    is_enough = implies_sign(sign_of(gap, known_signs(signs)), SIGNS[type(goal)])
    return rules.by_signs(goal, ONE, gap, *signs) if is_enough else None


def _depth(node: Node) -> int:
    return 1 + max(map(_depth, node.args), default=0)
