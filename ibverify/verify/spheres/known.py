"""What is known of the names in conjectures about the spheres, from which z3 may derive one."""

from ibverify.theory.spheres import accuracy, homogeneity
from ibverify.verify.conjectures.derivation import Known

KNOWN = Known(
    definitions=(
        "0 < r1 < r2, beta >= 0, d >= 2, depth >= 2",
        "n_inner >= 0, n_outer >= 0, n = n_inner + n_outer, n >= 1",
        "g = beta^2 * gamma, t1 = r1 / (r2 - r1), t2 = r2 / (r2 - r1)",
        "(ntk and not nngp) or (nngp and not ntk)",
        "s_C > 0",  # C is positive definite wherever it has an inverse.
    ),
    results=((accuracy.quantised_accuracy, {}), (homogeneity.bias_shrinks_gamma, {})),
)
