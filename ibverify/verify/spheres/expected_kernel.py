"""Theorem 5, by exact solves with the whole expected matrix."""

from dataclasses import dataclass
from fractions import Fraction

from flint import fmpq, fmpq_mat

from ibverify.errors import InputError
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.spectrum import sphere_spectrum
from ibverify.theory.interval import Rational, rational
from ibverify.theory.spheres import expected_kernel as claims
from ibverify.verify.draws import Draw
from ibverify.verify.experiment import measures
from ibverify.verify.measurement import Measurement
from ibverify.verify.spheres import generators


@dataclass(frozen=True)
class ExpectedKernel:
    """Every ρ ≥ 0 and δ > 0 occur: the kernel ρ·‖x‖·‖x′‖ + δ·x·x′ has them."""

    n_inner: int
    n_outer: int
    rho: float
    delta: float
    beta: float
    r1: float
    r2: float

    def __post_init__(self) -> None:
        Spheres(r1=self.r1, r2=self.r2)
        if not (
            self.rho >= 0 < self.delta and 1 <= min(self.n_inner, self.n_outer) <= max(self.n_inner, self.n_outer) <= 50
        ):
            raise InputError("An expected kernel needs rho >= 0, delta > 0, and 1 to 50 points on each sphere.")


LINEAR_KERNEL = ExpectedKernel(n_inner=1, n_outer=1, rho=0.0, delta=1.0, beta=1.0, r1=1.0, r2=2.0)


def expected_kernels(draw: Draw) -> ExpectedKernel:
    if draw.integer("from_network", 0, 1):
        spectrum = sphere_spectrum(generators.kernels(draw, least_depth=1), draw.integer("dim", 2, 200), degree=1)
        rho, delta = spectrum.rho, spectrum.delta
    else:
        rho = draw.magnitude("rho", 1e-3, 10) if draw.integer("has_mean", 0, 5) else 0.0
        delta = draw.magnitude("delta", 1e-3, 10)
    inner = draw.integer("n_inner", 1, 6)
    outer = draw.integer("n_outer", 1, 6) if draw.integer("unbalanced", 0, 1) else inner
    bias = draw.magnitude("bias", 0.03, 30) if draw.integer("biased", 0, 9) else 0.0
    return ExpectedKernel(inner, outer, rho, delta, bias, *generators.radii(draw))


def exact_gamma(kernel: ExpectedKernel, inner: int, outer: int) -> Rational | None:
    rho, delta, bias = map(rational, (kernel.rho, kernel.delta, kernel.beta))
    radii = [rational(kernel.r1)] * inner + [rational(kernel.r2)] * outer
    matrix = [[(rho + delta * int(i == j)) * a * b + bias**2 for j, b in enumerate(radii)] for i, a in enumerate(radii)]
    try:
        return sum(fmpq_mat(matrix).solve(fmpq_mat([[1]] * inner + [[-1]] * outer)).entries(), fmpq(0))
    except ZeroDivisionError:
        return None


@measures(claims.kernel_free_limit, claims.expected_gamma, over=expected_kernels, cases=[LINEAR_KERNEL], search=40)
def gamma_of_expected_kernel(kernel: ExpectedKernel) -> Measurement:
    parameters = [Fraction(getattr(kernel, symbol.name)) for symbol in claims.PARAMETERS]
    return Measurement(
        {
            **dict(zip(claims.PARAMETERS, parameters, strict=True)),
            claims.gamma_mean: exact_gamma(kernel, kernel.n_inner, kernel.n_outer),
            claims.gamma_doubled: exact_gamma(kernel, 2 * kernel.n_inner, 2 * kernel.n_outer),
            claims.gamma_limit: claims.limit_by_blocks(*parameters),
        },
        certified=True,
    )
