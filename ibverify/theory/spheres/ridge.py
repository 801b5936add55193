"""A heuristic that brings Theorem 5's closed form from the expected kernel to the expectation of γ."""

from fractions import Fraction

from ibverify.language.claim import Claim, Kind
from ibverify.language.formula import Quantity, equal
from ibverify.theory.spheres.expected_kernel import expected_gamma
from ibverify.theory.spheres.vocabulary import PAPER

TOLERANCE = Fraction(1, 100)

gamma_sampled = Quantity("gamma_sampled", "the expectation of gamma over training sets with alternating labels")
gamma_ridge = Quantity("gamma_ridge", "Theorem 5's closed form with the effective ridge for delta, give or take 1%")

effective_ridge = Claim(
    id="spheres.extra.effective_ridge",
    title="With the effective ridge for delta, Theorem 5 gives the expectation of gamma",
    source=PAPER.at("Theorem 5"),
    kind=Kind.STATISTICAL,
    states=equal(gamma_sampled, gamma_ridge),
    uses=(expected_gamma,),
    resolution=0.1,
    false_alarm=1e-5,
    note=(
        "The ridge kappa solves kappa = sum over k >= 1 of N_k lambda_k kappa / (kappa + n lambda_k), for C's "
        "eigenvalues and multiplicities on the unit sphere. A heuristic, tried at d = 100, beta = 0.1 and n >= 100. "
        "The samples' error bars are about 2%, so a pass rules out a gap of a few percent and cannot confirm 1%."
    ),
)
