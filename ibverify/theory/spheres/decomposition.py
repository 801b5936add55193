"""The predictor as a sum over the eigenvectors of the kernel matrix."""

from ibverify.language.claim import Claim
from ibverify.language.formula import Quantity, all_of, equal, total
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

f_kept = Quantity("f_kept", "the sum of (v . y) phi over an index set of eigenvectors")
f_rest = Quantity("f_rest", "that sum over the other eigenvectors")
f_refitted = Quantity("f_refitted", "kernel regression on the part of y in the span of the set's eigenvectors")

any_split = Claim(
    id="spheres.split",
    title="Any index set splits the predictor, and its part is regression on the projected labels",
    source=PAPER.at("Section 6.2, clean and noisy parts"),
    states=all_of(equal(f, f_kept + f_rest), equal(f_kept, f_refitted)),
    uses=(spectral_decomposition,),
    resolution=1e-6,
    note="For an invertible K(X,X).",
)
