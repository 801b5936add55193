"""The quantities of Bachmann, Moosavi-Dezfooli and Hofmann's paper. K = C + β², with C homogeneous."""

from ibverify.theory.claim import Paper
from ibverify.theory.formula import Quantity
from ibverify.theory.spheres.names import MEANINGS

PAPER = Paper(
    "Bachmann, Moosavi-Dezfooli and Hofmann",
    "Uniform Convergence, Adversarial Spheres and a Simple Remedy",
    "We read text extracted from the paper, without its figures and appendix. So a typo may be the extraction's, and "
    "a hypothesis may stand in the appendix.",
)

n, n_inner, n_outer, r1, r2, beta, gamma, a_adv = (
    Quantity(name, MEANINGS[name]) for name in ("n", "n_inner", "n_outer", "r1", "r2", "beta", "gamma", "a_adv")
)
q = Quantity("q", "the probability of the inner sphere")

g = beta**2 * gamma
first_threshold = r1 / (r2 - r1)
second_threshold = r2 / (r2 - r1)

RADII = (r1 > 0, r1 < r2)
