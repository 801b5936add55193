"""Funk–Hecke integrals in ball arithmetic: E c(t)·P(t), for t the cosine between two random directions.

P is the Gegenbauer polynomial of the harmonic's degree, with P(1) = 1. The integral is the eigenvalue, for that
harmonic, of the kernel c(u·u′) on the unit sphere.
"""

from functools import cache

from flint import acb, arb, ctx, fmpq, fmpq_poly

from ibverify.language.interval import Ball, Rational

_BITS = 96


@cache
def gegenbauer(dim: int, degree: int) -> fmpq_poly:
    """Return the Gegenbauer polynomial of this degree for the sphere in R^dim, scaled to be 1 at 1."""
    cosine = fmpq_poly([0, 1])
    if degree < 2:
        return cosine**degree
    k = degree - 1
    return ((2 * k + dim - 2) * cosine * gegenbauer(dim, k) - k * gegenbauer(dim, k - 1)) / (k + dim - 2)


def polynomial_eigenvalue(coefficients: list[Rational], dim: int, degree: int) -> Rational:
    """Return the exact eigenvalue of the kernel c(t) = Σ coefficients[m]·t^m for harmonics of this degree.

    Odd moments of t vanish, and E t^(m+2) = E t^m·(m + 1)/(m + dim).
    """
    product = fmpq_poly(coefficients) * gegenbauer(dim, degree)
    total, moment = fmpq(0), fmpq(1)
    for power in range(0, product.degree() + 1, 2):
        total += product[power] * moment
        moment *= fmpq(power + 1, power + dim)
    return total


@cache
def relu_eigenvalue(dim: int, degree: int) -> Ball:
    """Enclose the eigenvalue of the 2-layer ReLU NNGP for harmonics of this degree.

    That kernel is (sin θ + (π − θ)·cos θ)/(2π·dim), and the angle θ has a density proportional to sin^(dim−2) θ.
    """
    coefficients = gegenbauer(dim, degree).coeffs()

    # Both integrands are entire in θ = π·share, as the rigorous quadrature needs.
    def density(share: acb, _analytic: bool) -> acb:
        value = acb(1)
        for _ in range(dim - 2):
            value *= share.sin_pi()
        return value

    def weighted(share: acb, analytic: bool) -> acb:
        cosine, harmonic = share.cos_pi(), acb(0)
        for coefficient in reversed(coefficients):
            harmonic = harmonic * cosine + coefficient
        return (share.sin_pi() / arb.pi() + (1 - share) * cosine) * harmonic * density(share, analytic)

    with ctx.workprec(_BITS):
        return acb.integral(weighted, 0, 1).real / acb.integral(density, 0, 1).real / (2 * dim)
