"""The integral operator on two spheres: its eigenvalues in ball arithmetic, and its rank in fractions."""

from dataclasses import dataclass

from flint import arb, fmpq, fmpq_mat, fmpq_poly

from ibverify.errors import InputError, require_real
from ibverify.language.formula import Named
from ibverify.language.interval import Ball, Rational, rational
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.theory.spheres import mercer as claims
from ibverify.theory.spheres.ball_kernel import precision
from ibverify.theory.spheres.expected_kernel import rho
from ibverify.theory.spheres.harmonics import polynomial_eigenvalue, relu_eigenvalue
from ibverify.theory.spheres.vocabulary import beta, q, r1, r2
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, exact
from ibverify.verify.spheres import generators

_HIGHEST = 50


@dataclass(frozen=True)
class PolynomialKernel:
    """The kernel K = ‖x‖·‖x′‖·Σ powers[m]·cos^m θ + β², on two spheres.

    With no negative coefficient it is a kernel in every dimension.
    """

    powers: tuple[float, ...]
    beta: float
    spheres: Spheres

    def __post_init__(self) -> None:
        for value in (*self.powers, self.beta):
            require_real("A coefficient of the kernel", value, 0, 1e100)

    @property
    def coefficients(self) -> list[Rational]:
        return [rational(power) for power in self.powers]


@dataclass(frozen=True)
class Harmonic:
    """A kernel and the degree of a spherical harmonic. With `relu`, the 2-layer ReLU NNGP is added to it."""

    kernel: PolynomialKernel
    relu: bool
    degree: int

    def __post_init__(self) -> None:
        if not 0 <= self.degree <= _HIGHEST:
            raise InputError(f"The degree of a harmonic must be from 0 to {_HIGHEST}, not {self.degree}.")


CONSTANT_ON_CIRCLES = Harmonic(PolynomialKernel((), 1.0, Spheres(dim=2)), relu=True, degree=0)
NORMS_PLUS_ONE = PolynomialKernel((1.0,), 1.0, Spheres(dim=2))


def polynomial_kernels(draw: Draw, dim: int = 2) -> PolynomialKernel:
    powers = (draw.magnitude(f"power{m}", 1e-2, 10) if draw.integer(f"has_power{m}", 0, 1) else 0.0 for m in range(4))
    bias = draw.magnitude("beta", 0.03, 30) if draw.integer("has_bias", 0, 3) else 0.0
    return PolynomialKernel(tuple(powers), bias, Spheres(dim, *generators.radii(draw), draw.real("q", 0.05, 0.95)))


def harmonics(draw: Draw) -> Harmonic:
    kernel = polynomial_kernels(draw, draw.integer("dim", 2, 6))
    return Harmonic(kernel, bool(draw.integer("relu", 0, 1)), draw.one_of("degree", (0, 0, 1, 2, 3, 4)))


def _between(harmonic: Harmonic, radius: float, other: float, *, degree: int, bias: float) -> Ball:
    """Return the factor by which K takes a harmonic on one sphere to the same harmonic on the other."""
    dim, lengths = harmonic.kernel.spheres.dim, rational(radius) * rational(other)
    profile = fmpq_poly(harmonic.kernel.coefficients) * lengths + rational(bias) ** 2
    polynomial = arb(polynomial_eigenvalue(profile.coeffs(), dim, degree))
    return polynomial + relu_eigenvalue(dim, degree) * lengths if harmonic.relu else polynomial


@measures(claims.every_eigenvalue_scales, claims.eigenvalues_scale, over=harmonics, cases=[CONSTANT_ON_CIRCLES])
def operator_on_one_harmonic(harmonic: Harmonic) -> Measurement:
    """Measure the eigenvalues and the top eigenvector of the operator's 2 × 2 block for one harmonic."""
    spheres, bias = harmonic.kernel.spheres, harmonic.kernel.beta
    with precision():
        shares = arb(spheres.q), 1 - arb(spheres.q)
        radii = spheres.r1, spheres.r2
        (a, b), (c, d) = (
            [
                _between(harmonic, radius, other, degree=harmonic.degree, bias=bias) * share
                for other, share in zip(radii, shares, strict=True)
            ]
            for radius in radii
        )
        # The matrix is similar to a symmetric one, so its eigenvalues are real.
        spread = ((a - d) * (a - d) + 4 * b * c).nonnegative_part().sqrt()
        high = (a + d + spread) / 2
        inner, outer = b, high - a
        length = (shares[0] * inner * inner + shares[1] * outer * outer).sqrt()
        values: dict[Named, object] = {
            claims.degree: harmonic.degree,
            rho: _between(harmonic, 1.0, 1.0, degree=0, bias=0.0),
            claims.lambda_unit: _between(harmonic, 1.0, 1.0, degree=harmonic.degree, bias=bias),
            claims.lambda_high: high,
            claims.lambda_low: (a + d - spread) / 2,
            claims.phi_inner: inner / length,
            claims.phi_outer: outer / length,
        }
    values |= {q: exact(spheres.q), r1: exact(spheres.r1), r2: exact(spheres.r2), beta: exact(bias)}
    return Measurement(values, certified=True)


def rank_on_circles(kernel: PolynomialKernel, radii: tuple[float, ...]) -> int:
    """Return the operator's rank, which is that of the kernel matrix on enough points.

    On each circle K(x, ·) is a trigonometric polynomial of degree below m = len(powers), and 2m + 1 distinct
    points determine it. These points are rational: ((1 − t²), 2t)/(1 + t²) for whole t.
    """
    directions = [(fmpq(1 - t * t, 1 + t * t), fmpq(2 * t, 1 + t * t)) for t in range(2 * len(kernel.powers) + 1)]
    points = [(rational(radius), *direction) for radius in radii for direction in directions]
    profile, bias = fmpq_poly(kernel.coefficients), rational(kernel.beta) ** 2
    return int(fmpq_mat([[r * s * profile(x * u + y * v) + bias for s, u, v in points] for r, x, y in points]).rank())


@measures(claims.same_count, claims.one_more_eigenvalue, over=polynomial_kernels, cases=[NORMS_PLUS_ONE], examples=60)
def rank_of_operator(kernel: PolynomialKernel) -> Measurement:
    """Count the non-zero eigenvalues on one circle and on two, exactly."""
    if kernel.spheres.dim != 2:
        raise InputError(f"Ranks are counted on circles, so dim must be 2, not {kernel.spheres.dim}.")
    return Measurement(
        {
            beta: exact(kernel.beta),
            rho: polynomial_eigenvalue(kernel.coefficients, 2, 0),
            claims.count_unit: rank_on_circles(kernel, (1.0,)),
            claims.count_spheres: rank_on_circles(kernel, (kernel.spheres.r1, kernel.spheres.r2)),
        },
        certified=True,
    )
