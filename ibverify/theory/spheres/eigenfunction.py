"""How to read the estimated eigenfunctions of Section 6.2."""

from ibverify.language.claim import Claim
from ibverify.language.formula import Quantity, all_of, equal, sqrt
from ibverify.theory.spheres.decomposition import spectral_decomposition
from ibverify.theory.spheres.vocabulary import PAPER, n

phi_norm = Quantity("phi_norm", "for each estimated eigenfunction, its root mean square over the training points")
top_alignment = Quantity("top_alignment", "v . y for the dominant eigenvector v, whichever sign v is given")
top_phi = Quantity("top_phi", "the estimated eigenfunction of that v, at a point x")
f_clean = Quantity("f_clean", "kernel regression's prediction at x, fitted to the labels' projection v v^T y")

scale_and_sign = Claim(
    id="spheres.eigenfunction",
    title="An estimated eigenfunction has norm 1/sqrt(n), and takes its sign from v . y",
    source=PAPER.at("Section 6.2, estimated eigenfunctions"),
    setting=(n >= 1,),
    states=all_of(equal(phi_norm, 1 / sqrt(n)), equal(f_clean, top_alignment * top_phi)),
    uses=(spectral_decomposition,),
    resolution=1e-6,
    clarification=True,
    note=(
        "Lemma 7 is exact with this scale. An eigenvector's sign is arbitrary and v v^T does not depend on it, "
        "so we classify with f_clean and not with the eigenfunction alone."
    ),
)
