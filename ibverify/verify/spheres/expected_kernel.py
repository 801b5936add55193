"""Theorem 5 and the critical sizes that follow from it, by exact solves with the expected matrix."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, partial

from flint import fmpq, fmpq_mat

from ibverify.errors import InputError
from ibverify.language.formula import Named
from ibverify.language.interval import Rational, nearest_float, rational
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.spectrum import sphere_spectrum
from ibverify.theory.spheres import accuracy, critical
from ibverify.theory.spheres import expected_kernel as claims
from ibverify.theory.spheres.roots import rising_root
from ibverify.theory.spheres.vocabulary import a_adv, gamma, n, q
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, rounded
from ibverify.verify.spheres import generators
from ibverify.verify.spheres.agreement import require_close
from ibverify.verify.spheres.generators import exact_threshold, mean_over


@dataclass(frozen=True)
class ExpectedKernel:
    """The parameters of an expected kernel matrix, as in Theorem 5.

    Every ρ ≥ 0 and δ > 0 can occur: the kernel ρ·‖x‖·‖x′‖ + δ·x·x′ has them.
    """

    n_inner: int
    n_outer: int
    rho: float
    delta: float
    beta: float
    r1: float
    r2: float

    def __post_init__(self) -> None:
        Spheres(r1=self.r1, r2=self.r2)
        if not (self.rho >= 0 and self.delta > 0 and 1 <= self.n_inner <= 50 and 1 <= self.n_outer <= 50):
            raise InputError("An expected kernel needs rho >= 0, delta > 0, and 1 to 50 points on each sphere.")


@dataclass(frozen=True)
class GrowingSample:
    """An expected kernel whose two counts grow in proportion, and a threshold: r2/(r2 − r1) if `second`."""

    kernel: ExpectedKernel
    second: bool


_HUGE_FACTOR = fmpq(2) ** 400
_MOST_SOLVED = 24

LINEAR_KERNEL = ExpectedKernel(n_inner=1, n_outer=1, rho=0.0, delta=1.0, beta=1.0, r1=1.0, r2=2.0)

# With too few inner points for the radii, γ falls at first as the sample grows, whatever their scale.
FALLING_GAMMA = [
    ExpectedKernel(n_inner=1, n_outer=3, rho=2.0**-10, delta=1.0, beta=scale, r1=10 * scale, r2=11 * scale)
    for scale in (1.0, 2.0**-6)
]

# Here g is exactly 1 and exactly 2, the two thresholds. The others lie just either side of them.
ON_THE_THRESHOLDS = [
    replace(LINEAR_KERNEL, rho=rho, beta=bias + offset)
    for rho, bias in ((1.5, 4.0), (13.0, 6.0))
    for offset in (0.0, -0.01, 0.01)
]


def expected_kernels(draw: Draw) -> ExpectedKernel:
    """Draw an expected kernel. Half take ρ and δ from a network's kernel, and half take any values."""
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


def growing_samples(draw: Draw) -> GrowingSample:
    return GrowingSample(expected_kernels(draw), bool(draw.integer("second", 0, 1)))


def _matrix(kernel: ExpectedKernel, rows: list[float], columns: list[float]) -> fmpq_mat:
    """Return the kernel between points of these radii, where the i-th of either list lies on the i-th axis."""
    rho, delta, bias = map(rational, (kernel.rho, kernel.delta, kernel.beta))
    left, right = ([rational(radius) for radius in radii] for radii in (rows, columns))
    return fmpq_mat(
        [[(rho + delta * int(i == j)) * a * b + bias**2 for j, b in enumerate(right)] for i, a in enumerate(left)]
    )


def _coefficients(kernel: ExpectedKernel, inner: int, outer: int) -> fmpq_mat:
    """Solve the expected matrix for the labels. It is positive definite, because δ > 0."""
    radii = [kernel.r1] * inner + [kernel.r2] * outer
    return _matrix(kernel, radii, radii).solve(fmpq_mat([[1]] * inner + [[-1]] * outer))


def exact_gamma(kernel: ExpectedKernel, inner: int, outer: int) -> Rational:
    """Return γ for these counts, by an exact solve with the whole matrix."""
    return sum(_coefficients(kernel, inner, outer).entries(), fmpq(0))


def gamma_by_blocks(kernel: ExpectedKernel, inner: Rational, outer: Rational) -> Rational:
    """Return γ for counts that need not be whole, from one equation for each sphere."""
    first, second = _coefficients_by_blocks(kernel, inner, outer)
    return inner * first + outer * second


def _coefficients_by_blocks(kernel: ExpectedKernel, inner: Rational, outer: Rational) -> list[Rational]:
    rho, delta, bias = map(rational, (kernel.rho, kernel.delta, kernel.beta))
    spheres = list(enumerate(((inner, rational(kernel.r1)), (outer, rational(kernel.r2)))))
    system = [
        [count * (rho * a * b + bias**2) + delta * a * b * int(i == j) for j, (count, b) in spheres]
        for i, (_, a) in spheres
    ]
    return list(fmpq_mat(system).solve(fmpq_mat([[1], [-1]])).entries())


def _parameters(kernel: ExpectedKernel) -> dict[Named, Fraction]:
    return {symbol: Fraction(getattr(kernel, symbol.name)) for symbol in claims.PARAMETERS}


@measures(
    claims.kernel_free_limit,
    claims.expected_gamma,
    over=expected_kernels,
    cases=[LINEAR_KERNEL, *FALLING_GAMMA],
    search=40,
)
def gamma_of_expected_kernel(kernel: ExpectedKernel) -> Measurement:
    """Measure γ at the given counts, at the next larger ones in the same proportion, and in the limit."""
    parameters = _parameters(kernel)
    growth = 1 + Fraction(1, math.gcd(kernel.n_inner, kernel.n_outer))  # The next sample in this proportion.
    limit = claims.limit_by_blocks(*parameters.values())
    if limit is not None:  # It comes from the closed form, so a solve far out must bear it out.
        far_out = gamma_by_blocks(kernel, _HUGE_FACTOR * kernel.n_inner, _HUGE_FACTOR * kernel.n_outer)
        require_close("The closed form's limit", float(limit), nearest_float(far_out), 1e-12, 1e-30)
    return Measurement(
        {
            **parameters,
            claims.gamma_mean: exact_gamma(kernel, kernel.n_inner, kernel.n_outer),
            claims.growth: growth,
            claims.gamma_grown: exact_gamma(kernel, int(growth * kernel.n_inner), int(growth * kernel.n_outer)),
            claims.gamma_limit: limit,
        },
        certified=True,
        objects=partial(_objects, kernel, growth),
    )


def _objects(kernel: ExpectedKernel, growth: Fraction) -> dict[Named, object]:
    """Return the counts and the coefficients at any counts, under the names that Theorem 5's proof gives them."""
    from ibverify.theory.spheres.proofs import expected_kernel as proof
    from ibverify.theory.spheres.proofs.means import E

    @cache
    def coefficients(inner: int, outer: int) -> tuple[list[Rational], list[Rational]]:
        """Solve the whole matrix where it is small. Beyond, all entries on a sphere are one number."""
        if inner + outer > _MOST_SOLVED:
            first, second = _coefficients_by_blocks(kernel, inner, outer)
            return [first], [second]
        entries = _coefficients(kernel, inner, outer).entries()
        return entries[:inner], entries[inner:]

    def entry(sphere: int, inner: int, outer: int, index: int) -> Fraction | None:
        if min(inner, outer) < 1:
            return None
        entries = coefficients(inner, outer)[sphere]
        found = entries[min(index, len(entries) - 1)]
        return Fraction(int(found.p), int(found.q))

    size = kernel.rho + kernel.delta
    return {
        proof.n1: kernel.n_inner,
        proof.n2: kernel.n_outer,
        proof.m1: int(growth * kernel.n_inner),
        proof.m2: int(growth * kernel.n_outer),
        proof.a: partial(entry, 0),
        proof.b: partial(entry, 1),
        E: partial(mean_over, 2),
        proof.U: [[1], [-1]],  # These are the two directions of the line.
        proof.C: lambda x, z: rounded(kernel.rho * abs(x(0) * z(0)) + kernel.delta * x(0) * z(0), size * x(0) * z(0)),
    }


@measures(critical.critical_size, over=growing_samples, examples=60)
def size_that_reaches_a_threshold(sample: GrowingSample) -> Measurement:
    """Find by bisection the real sample size at which g reaches the threshold."""
    kernel = sample.kernel
    share = fmpq(kernel.n_inner, kernel.n_inner + kernel.n_outer)
    level = exact_threshold(kernel.r1, kernel.r2, second=sample.second)

    def excess(size: Rational) -> Rational:
        return rational(kernel.beta) ** 2 * gamma_by_blocks(kernel, share * size, (1 - share) * size) - level

    values: dict[Named, object] = {q: share, critical.level: level, critical.critical_n: rising_root(excess)}
    return Measurement({**_parameters(kernel), **values}, certified=True)


@measures(accuracy.quantised_accuracy, over=expected_kernels, cases=ON_THE_THRESHOLDS, examples=30)
def regression_on_the_axes(kernel: ExpectedKernel) -> Measurement:
    """Measure the adversarial accuracy in fractions, where g can lie exactly on a threshold.

    The expected matrix is the kernel matrix of points that lie on the coordinate axes.
    """
    inner, outer = kernel.n_inner, kernel.n_outer
    coefficients = _coefficients(kernel, inner, outer)
    rows = _matrix(kernel, [kernel.r2] * inner + [kernel.r1] * outer, [kernel.r1] * inner + [kernel.r2] * outer)
    outputs = (rows * coefficients).entries()
    correct = sum(output < 0 for output in outputs[:inner]) + sum(output > 0 for output in outputs[inner:])
    count, total = inner + outer, sum(coefficients.entries(), fmpq(0))
    return Measurement({**_parameters(kernel), n: count, gamma: total, a_adv: fmpq(correct, count)}, certified=True)
