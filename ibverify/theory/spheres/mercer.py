"""Section 6.1: from the kernel's spectrum on the unit sphere to its spectrum on the two spheres.

The operator keeps each spherical harmonic, and acts on the harmonic's two amplitudes, one for each sphere,
as a 2 × 2 matrix. A constant is a harmonic of degree 0, so the bias enters that degree alone.
"""

from ibverify.language.claim import Claim, Erratum, Expectation, Severity
from ibverify.language.formula import Quantity, all_of, any_of, equal, implies, indicator, sqrt
from ibverify.theory.spheres.expected_kernel import rho
from ibverify.theory.spheres.vocabulary import PAPER, RADII, beta, q, r1, r2

degree = Quantity("degree", "the degree of a spherical harmonic")
lambda_unit = Quantity("lambda_unit", "K's eigenvalue for that harmonic on the unit sphere")
lambda_high = Quantity("lambda_high", "the larger of K's two eigenvalues for that harmonic on the two spheres")
lambda_low = Quantity("lambda_low", "the smaller of the two")
phi_inner = Quantity("phi_inner", "the unit eigenfunction of lambda_high over the harmonic, on the inner sphere")
phi_outer = Quantity("phi_outer", "that ratio on the outer sphere")

count_unit = Quantity("count_unit", "the number of K's non-zero eigenvalues on the unit sphere")
count_spheres = Quantity("count_spheres", "their number on the two spheres")

_mean_square = q * r1**2 + (1 - q) * r2**2
_variance = q * (1 - q) * (r2 - r1) ** 2
_trace = rho * _mean_square + beta**2
_setting = (*RADII, q > 0, q < 1, beta >= 0, degree >= 0)

every_eigenvalue_scales = Claim(
    id="spheres.thm6",
    title="Each eigenvalue on the unit sphere, times E R^2, is one on the two spheres",
    source=PAPER.at("Theorem 6"),
    setting=_setting,
    states=any_of(equal(lambda_high, lambda_unit * _mean_square), equal(lambda_low, lambda_unit * _mean_square)),
    expected=Expectation.FAILS,
    erratum=Erratum(
        Severity.MISSING_HYPOTHESIS,
        "The output bias does not grow with the radius, so the constant eigenfunction's eigenvalue does not scale.",
        "It holds for homogeneous kernels (beta = 0), and for every harmonic of degree 1 or more.",
    ),
)

eigenvalues_scale = Claim(
    id="spheres.thm6.corrected",
    title="Eigenvalues scale by E R^2, but a bias splits that of degree 0 in two",
    source=PAPER.at("Theorem 6"),
    setting=_setting,
    states=all_of(
        implies(
            any_of(equal(beta, 0), degree > 0),
            all_of(
                equal(lambda_high, lambda_unit * _mean_square),
                equal(phi_inner, r1 / sqrt(_mean_square)),
                equal(phi_outer, r2 / sqrt(_mean_square)),
            ),
        ),
        implies(
            equal(degree, 0),
            all_of(
                equal(lambda_high + lambda_low, _trace),
                equal(lambda_high**2 + rho * beta**2 * _variance, _trace * lambda_high),
            ),
        ),
    ),
    note=(
        "The eigenfunction is |x| phi(x/|x|) / sqrt(E R^2), for the eigenfunction phi on the unit sphere. That "
        "presupposes lambda_unit > 0: at 0 every function of the radius times phi is an eigenfunction."
    ),
)

same_count = Claim(
    id="spheres.eigenvalue_count",
    title="Two spheres give as many non-zero eigenvalues as one",
    source=PAPER.at("Section 6.1, number of eigenvalues"),
    states=equal(count_spheres, count_unit),
    expected=Expectation.FAILS,
    erratum=Erratum(
        Severity.WORDING,
        "The norm and the constant are one function on one sphere and two on two, which can add an eigenvalue.",
        "At most one is added, and the paper's ReLU kernels have infinitely many either way.",
    ),
    uses=(every_eigenvalue_scales,),
)

one_more_eigenvalue = Claim(
    id="spheres.eigenvalue_count.corrected",
    title="Two spheres give one more non-zero eigenvalue exactly when beta and rho are positive",
    source=PAPER.at("Section 6.1, number of eigenvalues"),
    setting=(beta >= 0, rho >= 0),
    states=equal(count_spheres, count_unit + indicator(all_of(beta > 0, rho > 0))),
    uses=(eigenvalues_scale,),
    note="Checked by exact ranks, for kernels of finite rank on circles.",
)
