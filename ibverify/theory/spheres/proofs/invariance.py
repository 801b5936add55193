"""The projection keeps a point's direction and exchanges the two radii, so it keeps a balanced distribution."""

from fractions import Fraction

from ibverify.language.binders import Count, Family, Variable
from ibverify.language.formula import Expr, equal, indicator
from ibverify.proofs.proof import Entries, Proof
from ibverify.theory.spheres import uniform_convergence as claims
from ibverify.theory.spheres.vocabulary import q

regions, inner, outer = Count("regions"), Variable("r1"), Variable("r2")
share = Family("share", "share(i, r): the probability of the directions whose point of norm r is in region i", arity=2)


def _projected(radius: Expr) -> Expr:
    """Return the norm of P(x), with P as Section 4.2 prints it."""
    return radius * (indicator(equal(radius, inner)) * outer / inner + indicator(equal(radius, outer)) * inner / outer)


def _masses(first: Expr, second: Expr) -> Entries:
    """Return the regions' probabilities, if the norm is `first` with probability q, whatever the direction."""
    return Entries(regions, lambda i: q * share(i, first) + (1 - q) * share(i, second))


INVARIANCE = Proof(
    claims.invariant,
    {claims.mass: _masses(inner, outer), claims.mass_projected: _masses(_projected(inner), _projected(outer))},
    (inner > 0, inner < outer),
    {q: Fraction(1, 2), inner: 1, outer: 2},
)
