"""The quantities of Bachmann, Moosavi-Dezfooli and Hofmann's paper. K = C + β², with C homogeneous."""

from ibverify.theory.claim import Paper
from ibverify.theory.formula import Quantity

PAPER = Paper(
    "Bachmann, Moosavi-Dezfooli and Hofmann",
    "Uniform Convergence, Adversarial Spheres and a Simple Remedy",
    "We read extracted text without its figures and appendix, so a typo may be the extraction's.",
)

n = Quantity("n", "the number of training points")
n_inner = Quantity("n_inner", "the number on the inner sphere, labelled +1")
n_outer = Quantity("n_outer", "the number on the outer sphere, labelled -1")
q = Quantity("q", "the probability of the inner sphere")
r1 = Quantity("r1", "the inner radius")
r2 = Quantity("r2", "the outer radius")
beta = Quantity("beta", "the standard deviation of the output bias")
gamma = Quantity("gamma", "the sum of the entries of K(X,X)^-1 y")
a_adv = Quantity("a_adv", "the accuracy on the training points projected to the other sphere")

g = beta**2 * gamma
first_threshold = r1 / (r2 - r1)
second_threshold = r2 / (r2 - r1)

RADII = (r1 > 0, r1 < r2)
