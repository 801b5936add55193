"""Figure 1 on all of MNIST's zeros and ones."""

from collections.abc import Sequence
from dataclasses import dataclass

from scipy.stats import kendalltau

from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.solver import MaxMargin
from ibverify.numerics.data import MNIST, load_dataset
from ibverify.theory.cnn import figures as claims
from ibverify.theory.cnn.vocabulary import dim, eps, eps_dense, prod_s
from ibverify.verify.cnn import band
from ibverify.verify.cnn.robustness import checked_optimum, dense_optimum, dense_robustness, rounding_of
from ibverify.verify.experiment import measures
from ibverify.verify.figure import Figure, Panel
from ibverify.verify.measurement import Measurement, around, rounded
from ibverify.verify.settings import Settings

_CAPTION = (
    "The l2 robustness of the cheapest predictor found for Eq. 5 on all {samples:,} images, between the bounds of "
    "Theorem 6. A hollow point is a local optimum whose cost is not certified to be the least."
)


@dataclass(frozen=True)
class Grid:
    sizes: tuple[int, ...]
    depths: tuple[int, ...]
    seed: int


def kernel_grid(settings: Settings) -> list[Grid]:
    sizes = tuple(range(1, 29)) if settings.profile == "paper" else (1, 2, 3, 5, 7, 9, 14, 20, 28)
    return [Grid(sizes, (1,), settings.seed)]


def depth_grid(settings: Settings) -> list[Grid]:
    if settings.profile == "paper":
        return [Grid((2, 3, 5), (1, 2, 3, 4, 5), settings.seed)]
    return [Grid((3, 5), (1, 2, 3, 4), settings.seed)]


@measures(claims.falls_with_kernel_size, cases=kernel_grid)
def mnist_by_kernel_size(grid: Grid) -> Measurement:
    dense, optima = _optima([(size,) for size in grid.sizes], grid.seed)
    series = (
        band.optimum_series("optimum of Eq. 5", grid.sizes, optima),
        band.upper_series(grid.sizes, dense),
        band.lower_series("lower bound", grid.sizes, optima, dense),
    )
    panel = Panel("kernel size s", "robustness", series)
    return _trend(dense, [optima], "cnn-fig1-kernel", "MNIST 0/1, one convolution: robustness by kernel size", panel)


@measures(claims.falls_with_depth, cases=depth_grid)
def mnist_by_depth(grid: Grid) -> Measurement:
    curves = {}
    for size in grid.sizes:
        dense, curves[size] = _optima([(size,) * depth for depth in grid.depths], grid.seed)
    series = (
        *(band.optimum_series(f"optimum, s = {size}", grid.depths, curve) for size, curve in curves.items()),
        band.upper_series(grid.depths, dense),
        *(band.lower_series(f"lower bound, s = {size}", grid.depths, curve, dense) for size, curve in curves.items()),
    )
    panel = Panel("convolutions L", "robustness", series)
    return _trend(dense, list(curves.values()), "cnn-fig1-depth", "MNIST 0/1: robustness by depth", panel)


def _optima(networks: Sequence[tuple[int, ...]], seed: int) -> tuple[MaxMargin, list[MaxMargin]]:
    z = load_dataset(MNIST).z
    shapes = (Architecture.for_input(z.shape[1:], sizes) for sizes in networks)
    return dense_optimum(z), [checked_optimum(z, shape, seed=seed) for shape in shapes]


def _trend(dense: MaxMargin, curves: list[list[MaxMargin]], name: str, title: str, panel: Panel) -> Measurement:
    z = load_dataset(MNIST).z
    optima = [found for curve in curves for found in curve]
    taus = [kendalltau(range(len(curve)), [found.robustness for found in curve]).statistic for curve in curves]
    error = rounding_of(z, min(optima, key=lambda found: found.robustness))
    return Measurement(
        {
            claims.tau: rounded(taus),
            eps: [around(found.robustness, error * found.robustness) for found in optima],
            eps_dense: dense_robustness(z, dense),
            prod_s: [found.weights.architecture.size_product for found in optima],
            dim: z.ndim - 1,
        },
        figure=Figure(name, title, _CAPTION.format(samples=len(z)), (panel,)),
        remarks=(
            f"Kendall's tau: {', '.join(f'{tau:.2f}' for tau in taus)}. "
            f"{sum(found.certified_global for found in optima)} of {len(optima)} optima are certified.",
        ),
    )
