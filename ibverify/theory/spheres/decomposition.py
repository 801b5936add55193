"""The predictor as a sum over the eigenvectors of the kernel matrix."""

from ibverify.theory.claim import Claim
from ibverify.theory.formula import Quantity, equal, total
from ibverify.theory.spheres.homogeneity import f
from ibverify.theory.spheres.vocabulary import PAPER

alignment = Quantity("alignment", "for each unit eigenvector v of K(X,X), the product v . y")
phi = Quantity("phi", "for each eigenvector, with eigenvalue mu, the estimated eigenfunction v . K(X,x) / mu")

spectral_decomposition = Claim(
    id="spheres.lemma7",
    title="The predictor is a sum of estimated eigenfunctions",
    source=PAPER.at("Lemma 7"),
    states=equal(f, total(alignment * phi)),
    resolution=1e-6,
    note="For an invertible K(X,X).",
)
