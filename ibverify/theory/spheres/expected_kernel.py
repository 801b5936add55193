"""Theorem 5: γ for the kernel matrix averaged over directions, with the labels held fixed.

That matrix has the entries ρ·r_i·r_j + δ·r_i²·[i = j] + β², where ρ = E C(u,u′) for independent unit
vectors and δ = C(u,u) − ρ.
"""

from fractions import Fraction

import sympy

from ibverify.language.claim import Claim, Erratum, Expectation, Severity
from ibverify.language.formula import Quantity, Term, all_of, as_sympy, equal, from_sympy, implies
from ibverify.theory.spheres.vocabulary import PAPER, RADII, beta, n_inner, n_outer, r1, r2

rho = Quantity("rho", "the mean of C(u,u') over independent unit vectors")
delta = Quantity("delta", "C(u,u) - rho")
gamma_mean = Quantity("gamma_mean", "gamma for the expected kernel matrix")
growth = Quantity("growth", "any factor that takes both counts to whole numbers")
gamma_grown = Quantity("gamma_grown", "gamma_mean with both counts multiplied by that factor")
gamma_limit = Quantity("gamma_limit", "the limit of gamma_mean as both counts grow in proportion")

PARAMETERS = (n_inner, n_outer, rho, delta, beta, r1, r2)


def _solve_by_blocks() -> tuple[sympy.Expr, sympy.Expr]:
    """Derive γ's numerator and denominator.

    By symmetry K̃⁻¹y is constant on each sphere, which leaves a 2 × 2 system.
    """
    count1, count2, off, extra, bias, *radii = map(as_sympy, PARAMETERS)
    counts = sympy.Matrix([count1, count2])
    system = sympy.Matrix(2, 2, lambda i, j: counts[j] * (off * radii[i] * radii[j] + bias**2))
    system += extra * sympy.diag(*(radius**2 for radius in radii))
    return sympy.expand(counts.dot(system.adjugate() * sympy.Matrix([1, -1]))), sympy.expand(system.det("berkowitz"))


def _grouped(polynomial: sympy.Expr) -> Term:
    return from_sympy(sympy.collect(polynomial, [as_sympy(beta), as_sympy(rho)], sympy.factor), PARAMETERS)


FRACTION = _solve_by_blocks()
numerator, denominator = map(_grouped, FRACTION)
closed_form = numerator / denominator


def limit_by_blocks(*parameters: Fraction) -> Fraction | None:
    """Return γ's exact limit as both counts grow in proportion, or None if it has none.

    The arguments are the values of `PARAMETERS`. The limit is the ratio of the leading coefficients.
    """
    growth = sympy.Symbol("growth")
    values = {as_sympy(name): sympy.Rational(value) for name, value in zip(PARAMETERS, parameters, strict=True)}
    for count in (n_inner, n_outer):
        values[as_sympy(count)] *= growth
    top, bottom = (sympy.Poly(part.xreplace(values), growth) for part in FRACTION)
    if bottom.is_zero or top.degree() > bottom.degree():
        return None
    ratio = top.nth(bottom.degree()) / bottom.LC()
    return Fraction(int(ratio.p), int(ratio.q))


_universal_limit = equal(gamma_limit, (r1 + r2) / (beta**2 * (r2 - r1)))

kernel_free_limit = Claim(
    id="spheres.thm5",
    title="For the expected kernel, gamma tends to a limit that is the same for every kernel",
    source=PAPER.at("Theorem 5"),
    given=(beta > 0, equal(n_inner, n_outer)),
    states=_universal_limit,
    expected=Expectation.FAILS,
    erratum=Erratum(
        Severity.MISSING_HYPOTHESIS,
        "The limit is different when the kernel averages to rho = 0, as the linear kernel does.",
        "It holds for rho > 0, so for every ReLU network with a hidden layer.",
    ),
)

expected_gamma = Claim(
    id="spheres.thm5.corrected",
    title="With rho > 0, gamma has a closed form and rises to that limit",
    source=PAPER.at("Theorem 5"),
    setting=(*RADII, n_inner >= 1, n_outer >= 1, rho >= 0, delta > 0, beta >= 0, growth > 1),
    given=(rho > 0, beta > 0),
    states=all_of(
        equal(gamma_mean, closed_form),
        _universal_limit,
        implies(n_inner * r2**2 >= n_outer * r1**2, gamma_mean < gamma_grown),
    ),
    note=(
        "The closed form holds for any two positive counts. The proof derives the expected matrix's entries, "
        "rho r_i r_j + delta r_i^2 [i = j] + beta^2, for any homogeneous C and any law of the directions. It speaks of "
        "any solution of that matrix's system with the labels, and takes one to be given at every size."
    ),
)
