"""The convex hull and the branching, against scans over the kernels, cvxpy and a solver that lies."""

import math

import cvxpy as cp
import numpy as np
import pytest
import scs

import ibverify
from ibverify import max_margin
from ibverify.numerics.cnn.deep_certificate import robustness_ceiling
from ibverify.numerics.cnn.enclosure import enclose_minimisers
from ibverify.numerics.cnn.hull import Hull
from ibverify.numerics.cnn.one_layer import predictor_radius
from ibverify.numerics.cnn.variant import Variant
from ibverify.numerics.cnn.working_set import WorkingSet

TURNS = np.cos(2 * np.pi * np.arange(6) / 6)


def samples(seed, count=3, shape=(6,)):
    return np.random.default_rng(seed).standard_normal((count, *shape))


def solved(z, sizes, **options):
    return max_margin(z, np.ones(len(z)), sizes, **options)


def scan(z):
    """Return the least cost and its robustness, for two samples and a grid of pairs of kernels of size 2."""
    t = np.linspace(-1, 1, 301)
    q = ((1 + t[:, None, None] * TURNS) * (1 + t[:, None] * TURNS)).reshape(-1, 6)
    first, second = np.fft.fft(z, norm="ortho")
    a, b, c = (q @ (u * v.conj()).real for u, v in ((first, first), (first, second), (second, second)))
    share = np.clip((c - b) / (a - 2 * b + c), 0, 1)[:, None]
    energy = np.abs(share * first + (1 - share) * second) ** 2
    best = (q * energy).sum(axis=1).argmax()
    return (q[best] @ energy[best]) ** -0.5, q[best] @ energy[best] / math.sqrt(q[best] ** 2 @ energy[best])


@pytest.mark.parametrize("depth", [2, 3])
def test_the_hull_is_the_cheapest_mixture_of_networks(depth):
    z, t = samples(0), np.linspace(-1, 1, 21)
    q = (1 + t[:, None] * TURNS) ** depth
    spectrum = np.fft.fft(z, norm="ortho")
    shares, b = cp.Variable(len(q), nonneg=True), cp.Variable(6)
    cost = sum(cp.quad_over_lin(b[j], shares @ q[:, j]) for j in range(6))
    mixture = cp.Problem(cp.Minimize(cost), [(spectrum.real - spectrum.imag) @ b >= 1, cp.sum(shares) == 1])
    found = solved(z, (2,) * depth)
    assert found.cost_lower_bound == pytest.approx(math.sqrt(mixture.solve(cp.CLARABEL)), rel=1e-5)
    assert solved(z, (2,) * depth, gap=1).cost_lower_bound < found.cost_lower_bound < found.cost * 0.99


@pytest.mark.parametrize(
    ("shape", "sizes", "channels"),
    [((7,), (3, 4), 1), ((4, 5), (3, "1x2"), 2), ((4, 4), (2, 2, 2), 1), ((4,), (4, 4), 3)],
)
def test_the_hulls_bound_on_the_power_is_met_and_never_passed(shape, sizes, channels):
    from scipy.optimize import minimize

    variant, rng = Variant.for_input(shape, sizes, channels), np.random.default_rng(0)
    energy = np.abs(np.fft.fftn(rng.standard_normal(shape))) ** 2

    def loss(kernels):
        q, pull_back = variant.power(kernels)
        return -np.vdot(energy, q), -pull_back(energy)

    reached = max(-minimize(loss, variant.start(rng, 10), jac=True, method="L-BFGS-B").fun for _ in range(10))
    assert reached <= Hull(shape, variant.kernel_shapes).greatest(energy) * (1 + 1e-10) <= reached * 1.0001


@pytest.mark.parametrize("seed", range(4))
def test_branching_closes_the_gap_to_the_scanned_optimum(seed):
    z = samples(seed, 2)
    cost, robustness = scan(z)
    found = solved(z, (2, 2), gap=1e-3)
    assert cost * (1 - 1.1e-3) <= found.cost_lower_bound <= cost * (1 + 1e-9)
    ceiling = robustness_ceiling(WorkingSet(z), Variant.for_input((6,), (2, 2)), found, 1.05 * robustness)
    assert 0.995 * robustness <= ceiling <= 1.05 * robustness


@pytest.mark.parametrize("lie", ["nothing", "nan", "noise", "negated", "halved"])
def test_a_solver_that_lies_cannot_raise_a_bound(monkeypatch, lie):
    z, honest, rng = samples(0, 2), scs.solve, np.random.default_rng(0)
    cost = scan(z)[0]
    factors = {"nothing": 0, "nan": math.nan, "negated": -1, "halved": 0.5}

    def lying(*arguments, **options):
        found = honest(*arguments, **options)
        return found | {"y": found["y"] * factors.get(lie, rng.uniform(0, 2, len(found["y"])))}

    monkeypatch.setattr(scs, "solve", lying)
    monkeypatch.setattr("ibverify.numerics.cnn.deep_certificate._SPLITS", 2)
    assert solved(z, (2, 2), gap=0).cost_lower_bound <= cost * (1 + 1e-9)


def test_mnist_with_two_layers_of_size_two_is_certified():
    digits = ibverify.load_dataset("mnist01")
    assert max_margin(digits, (2, 2)).cost_lower_bound == pytest.approx(1.271664, abs=2e-6)
    found = max_margin(digits, (2, 2), gap=0)
    assert (found.cost, found.certified_global) == (pytest.approx(1.273541, abs=1e-6), True)


@pytest.mark.soak
@pytest.mark.parametrize(("sizes", "gap"), [((3, 3), 0.01), ((3, 3, 3), 0.3), ((5, 5), 0.3)])
def test_the_deep_gaps_on_mnist(sizes, gap):
    assert max_margin("mnist01", sizes).gap < gap


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(30))
def test_no_search_ends_below_a_deep_bound(seed):
    shape, size = [((7,), 3), ((9,), 4), ((4, 4), 2)][seed % 3]
    z, options = samples(seed, 2 + seed % 4, shape), {"channels": 1 + seed % 2}
    bound = solved(z, (size, size), gap=1e-3, starts=1, **options).cost_lower_bound
    assert bound <= solved(z, (size, size), gap=1, starts=30, seed=1, **options).cost * (1 + 1e-9)


@pytest.mark.parametrize(("count", "size"), [(1, 6), (3, 6), (3, 3)])
def test_the_ball_around_a_predictor_holds_the_convex_programs_minimiser(count, size):
    z, products = samples(1, count), cp.Variable((size, 6))
    beta = sum(products[lag, np.roll(np.arange(6), lag)] for lag in range(size))
    cp.Problem(cp.Minimize(cp.normNuc(products)), [z @ beta >= 1]).solve(cp.CLARABEL)
    found = solved(z, (size,))
    assert np.linalg.norm(beta.value - found.predictor) <= predictor_radius(z, found, 1e-12) < 0.01 / found.robustness


@pytest.mark.parametrize("depth", [1, 2])
def test_the_ball_around_a_predictor_holds_both_of_two_minimisers(depth):
    z = np.array([[1.0, 0.0]])
    found = solved(z, (2,) * depth)
    radius = enclose_minimisers(WorkingSet(z), found.weights.architecture, found).radius
    farthest = max(np.linalg.norm(found.predictor - [1, side]) for side in (1, -1))
    assert min(radius, predictor_radius(z, found, 1e-12)) >= farthest
