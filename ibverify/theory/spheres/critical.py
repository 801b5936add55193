"""How much bias, or how many samples, it takes to reach a threshold of Theorem 3."""

import sympy

from ibverify.language.claim import Claim
from ibverify.language.formula import Quantity, Term, all_of, any_of, as_sympy, equal, from_sympy, implies, sqrt
from ibverify.theory.spheres import vocabulary
from ibverify.theory.spheres.expected_kernel import FRACTION, PARAMETERS, delta, expected_gamma, rho
from ibverify.theory.spheres.homogeneity import bias_shrinks_gamma, gamma_C, s_C
from ibverify.theory.spheres.vocabulary import PAPER, RADII, beta, first_threshold, g, q, second_threshold

level = Quantity("level", "one of the two thresholds for beta^2 gamma")
g_limit = Quantity("g_limit", "the limit of beta^2 gamma as beta grows, for a fixed training set")
critical_beta = Quantity("critical_beta", "the positive beta at which beta^2 gamma equals the level")
critical_n = Quantity(
    "critical_n", "the positive real n at which beta^2 gamma_mean equals the level, with q n points on the inner sphere"
)

_at_a_threshold = (*RADII, any_of(equal(level, first_threshold), equal(level, second_threshold)))


def _quadratic() -> list[Term]:
    """Return the coefficients in n, from the highest, of β²·numerator − level·denominator."""
    size, share = sympy.Symbol("size"), as_sympy(q)
    counts = {as_sympy(vocabulary.n_inner): share * size, as_sympy(vocabulary.n_outer): (1 - share) * size}
    polynomial = sympy.Poly((as_sympy(beta) ** 2 * FRACTION[0] - as_sympy(level) * FRACTION[1]).xreplace(counts), size)
    return [from_sympy(sympy.factor(coefficient), (*PARAMETERS, q, level)) for coefficient in polynomial.all_coeffs()]


square, linear, constant = _quadratic()

capacity_limit = Claim(
    id="spheres.bias_limit",
    title="As the bias grows, beta^2 gamma tends to a finite limit",
    source=PAPER.at("Section 5.3, limit"),
    states=equal(g_limit, gamma_C / s_C),
    uses=(bias_shrinks_gamma,),
    resolution=1e-6,
    note="For an invertible C(X,X).",
)

critical_bias = Claim(
    id="spheres.extra.critical_beta",
    title="The critical bias in closed form, and when there is none",
    source=PAPER.at("Section 5.3"),
    setting=(*_at_a_threshold, s_C > 0),
    states=all_of(
        implies(gamma_C > level * s_C, equal(critical_beta, sqrt(level / (gamma_C - level * s_C)))),
        implies(gamma_C <= level * s_C, g < level),
    ),
    uses=(bias_shrinks_gamma,),
    resolution=1e-6,
)

critical_size = Claim(
    id="spheres.extra.critical_n",
    title="The expected kernel's critical sample sizes in closed form",
    source=PAPER.at("Theorem 5"),
    setting=(*_at_a_threshold, q > 0, q < 1, rho > 0, delta > 0, beta > 0),
    states=equal(critical_n, (sqrt(linear**2 - 4 * square * constant) - linear) / (2 * square)),
    uses=(expected_gamma,),
    resolution=1e-6,
    note="The quadratic is derived from the closed form of Theorem 5 on import.",
)
