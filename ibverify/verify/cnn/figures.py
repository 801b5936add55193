"""Measure Figures 1 and 2: the optima of Eq. 5, and beside them trained networks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import kendalltau

from ibverify.data.datasets import MINI_IMAGENET, MNIST, Dataset, is_local, load_dataset
from ibverify.errors import InputError, UnavailableError, require_choice, require_integer
from ibverify.language.formula import Named
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn.solver import MaxMargin
from ibverify.numerics.cnn.trainer import MODES, Protocol
from ibverify.output.figure import Figure, Panel, Series
from ibverify.output.series import over_seeds
from ibverify.studies.cnn import band, gallery
from ibverify.studies.cnn.margin import Margins, network_name, optima_of
from ibverify.studies.cnn.train import Training, train_beside
from ibverify.theory.cnn import figures as claims
from ibverify.theory.cnn.vocabulary import dim, eps, eps_dense, prod_s
from ibverify.verify.cnn.optimum_audit import audit_optimum
from ibverify.verify.cnn.robustness import dense_robustness, rounding_of
from ibverify.verify.cnn.training_audit import audit_report, audit_steps
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, around, rounded
from ibverify.verify.engine.settings import Settings

_CAPTION = (
    "The l2 robustness of the cheapest predictor found for Eq. 5 on {samples:,} images from {name}, by {axis}, between "
    "the bounds of Theorem 6. A hollow point is a local optimum whose cost is not certified to be the least."
)
_AUDITED_SAMPLES = 10
_PICTURED = (1, 2, 3, 5, 9, 28)


@dataclass(frozen=True)
class Grid:
    """Networks of each kernel size at each depth. With `epochs` above 0 they are also trained, from `seeds` seeds."""

    sizes: tuple[int, ...]
    depths: tuple[int, ...]
    seed: int
    epochs: int = 0
    seeds: int = 1
    mode: str = "normalised"

    def __post_init__(self) -> None:
        for name in ("sizes", "depths"):
            values = getattr(self, name)
            if list(values) != sorted(set(values)) or min(values) < 1:
                raise InputError(f"{name} must be whole numbers from 1 up, in rising order.")
        require_integer("epochs", self.epochs, 0)
        require_integer("seeds", self.seeds, 1)
        require_choice("mode", self.mode, MODES)


@dataclass(frozen=True)
class PhotoGrid(Grid):
    """A grid on photos. `data` is mini-imagenet or a folder of two classes, and they are resized to `side`."""

    data: str = ""
    side: int = 256


@dataclass(frozen=True)
class SubsetGrid(Grid):
    """A grid on the first `per_class` MNIST images of each digit."""

    per_class: int = 5


def kernel_grid(settings: Settings) -> list[Grid]:
    if settings.profile == "paper":
        return [Grid(tuple(range(1, 29)), (1,), settings.seed, epochs=50, seeds=5)]
    return [Grid((1, 2, 3, 5, 7, 9, 14, 20, 28), (1,), settings.seed)]


def depth_grid(settings: Settings) -> list[Grid]:
    if settings.profile == "paper":
        return [Grid((2, 3, 5), (1, 2, 3, 4, 5), settings.seed, epochs=120)]
    return [Grid((3, 5), (1, 2, 3, 4), settings.seed)]


def photo_grid(settings: Settings) -> list[PhotoGrid]:
    data = MINI_IMAGENET if settings.profile == "paper" else ""
    return [PhotoGrid((1, 2, 3, 4, 5, 7, 9), (1,), settings.seed, mode="paper-photos", data=data)]


def subset_grid(settings: Settings) -> list[SubsetGrid]:
    sizes, seeds = (tuple(range(1, 29)), 5) if settings.profile == "paper" else ((1, 3, 5, 9, 14, 28), 3)
    return [SubsetGrid(sizes, (1,), settings.seed, epochs=20_000, seeds=seeds, mode="paper")]


@measures(claims.falls_with_kernel_size, cases=kernel_grid)
def mnist_by_kernel_size(grid: Grid) -> Measurement:
    dataset = load_dataset(MNIST)
    curves = _curves(dataset, grid, by_depth=False)
    shown = [found for found in curves[0].optima.results if found.kernel_sizes[0] in _PICTURED]
    pictures = (gallery.predictors("cnn-predictors", shown), gallery.perturbations("cnn-perturbations", dataset, shown))
    return _trend(curves, "cnn-fig1-kernel", "MNIST 0/1: robustness by kernel size", more=pictures if shown else ())


@measures(claims.falls_with_depth, cases=depth_grid)
def mnist_by_depth(grid: Grid) -> Measurement:
    return _trend(_curves(load_dataset(MNIST), grid, by_depth=True), "cnn-fig1-depth", "MNIST 0/1: robustness by depth")


@measures(claims.falls_on_photos, cases=photo_grid)
def photos_by_kernel_size(grid: PhotoGrid) -> Measurement:
    if not (grid.data and is_local(grid.data)):
        raise UnavailableError(
            f"The photos may not be shipped. Fetch them with `ibverify margin --data {MINI_IMAGENET}` and use "
            "--profile paper, or set this claim's `data` to a folder in a --config file."
        )
    try:
        dataset = load_dataset(grid.data, shape=(grid.side, grid.side))
    except InputError as error:
        raise UnavailableError(str(error)) from None
    curves = _curves(dataset, grid, by_depth=False)
    return _trend(curves, "cnn-fig1-photos", "Photos: robustness by kernel size", remarks=(dataset.description,))


@measures(claims.falls_trained_and_exact, claims.exact_is_more_robust, claims.seeds_vary_little, cases=subset_grid)
def few_digits_trained_and_exact(grid: SubsetGrid) -> Measurement:
    """Measure the trained networks' trend, their spread over the seeds, and whether all of them converged."""
    dataset = load_dataset(MNIST, limit=2 * grid.per_class)
    curves = _curves(dataset, replace(grid, epochs=max(grid.epochs, 1)), by_depth=False)
    optima = [found for curve in curves for found in curve.optima.results]
    runs = [run for curve in curves if curve.training for run in curve.training.results]
    trained = np.vstack([curve.trained for curve in curves])
    means = trained.mean(axis=1)
    spreads = trained.std(axis=1, ddof=1) / np.abs(means) if grid.seeds > 1 else np.array([np.nan])
    behind = [network_name(found) for found, mean in zip(optima, means, strict=True) if mean >= found.robustness]
    exceptions = f"; not for sizes {'; '.join(behind)}" if behind else ""
    converged = sum(run.stopped_by == "stopping_rule" and run.margin > 0 for run in runs)
    remarks = [
        f"The optimum is more robust than the trained mean for {len(optima) - len(behind)} of {len(optima)} "
        f"networks{exceptions}.",
        f"{converged} of {len(runs)} runs classify every sample and ended by the stopping rule.",
    ]
    if converged < len(runs):
        remarks.append("A trend is judged only if all of them do. Raise this claim's `epochs`.")
    if grid.seeds > 1:
        remarks.append(
            f"Over {grid.seeds} seeds the standard deviation is {spreads.mean():.1%} of the mean on average, and at "
            f"most {spreads.max():.1%}."
        )
    values: dict[Named, object] = {
        claims.converged: converged == len(runs),
        claims.tau_trained: rounded([_tau(curve.trained.mean(axis=1)) for curve in curves]),
        claims.eps_trained: rounded(means, max(map(norm, dataset.z))),
        claims.variation: rounded(spreads.mean(), 1),
    }
    title = f"{grid.per_class} digits of each class: trained networks beside the optimum"
    return _trend(curves, "cnn-fig2", title, values=values, remarks=tuple(remarks))


@dataclass(frozen=True)
class _Curve:
    """The optima, and perhaps trained networks, along one axis of a grid."""

    label: str
    axis: str
    x: tuple[int, ...]
    optima: Margins
    training: Training | None

    @property
    def trained(self) -> Array:
        """Return the signed margins, with a row for each network and a column for each seed."""
        assert self.training is not None
        return np.array([run.margin for run in self.training.results]).reshape(len(self.x), -1)

    def series(self) -> list[Series]:
        found = [band.optimum_series(f"optimum{self.label}", self.x, self.optima.results)]
        if self.training:
            found.append(over_seeds(f"trained{self.label}", self.x, self.trained.T, joined=True))
        lower = band.lower_series(f"lower bound{self.label}", self.x, self.optima.results, self.optima.dense)
        return [*found, replace(lower, belongs_to=found[0].label if self.label else "")]


def _curves(dataset: Dataset, grid: Grid, *, by_depth: bool) -> list[_Curve]:
    """Solve and train the grid's networks: one curve over depth for each size, or over size for each depth."""
    x, others = (grid.depths, grid.sizes) if by_depth else (grid.sizes, grid.depths)
    curves = []
    for other in others:
        networks = [(other,) * at if by_depth else (at,) * other for at in x]
        optima = optima_of(dataset, networks, seed=grid.seed, starts=3)
        seeds = range(grid.seed * grid.seeds, (grid.seed + 1) * grid.seeds)
        for found in optima.results:
            audit_optimum(dataset.z, found)
        training = _audited_training(optima, Protocol(grid.mode), seeds, grid.epochs) if grid.epochs else None
        label = f", s = {other}" if by_depth else "" if others == (1,) else f", L = {other}"
        curves.append(_Curve(label, "convolutions L" if by_depth else "kernel size s", x, optima, training))
    return curves


def _audited_training(optima: Margins, protocol: Protocol, seeds: range, epochs: int) -> Training:
    """Train the networks, after the literal network has repeated the first steps of the trainer on a few samples."""
    z = optima.dataset.z[:_AUDITED_SAMPLES]
    few = replace(optima, dataset=replace(optima.dataset, z=z, y=optima.dataset.y[: len(z)]))
    for run in train_beside(few, protocol, seeds[:1], 1).results:
        audit_steps(z, run, protocol, 1)
        audit_report(z, run)
    return train_beside(optima, protocol, seeds, epochs)


def _tau(values: Sequence[float] | Array) -> float:
    """Return Kendall's rank correlation of the values with their order: -1 if they always fall."""
    return float(kendalltau(range(len(values)), values).statistic) if len(values) > 1 else np.nan


def _trend(
    curves: list[_Curve],
    name: str,
    title: str,
    *,
    values: dict[Named, object] | None = None,
    remarks: tuple[str, ...] = (),
    more: tuple[Figure, ...] = (),
) -> Measurement:
    """Measure the trend of the curves and draw them. `values`, `remarks` and `more` figures are added to that."""
    first = curves[0]
    z, dense = first.optima.dataset.z, first.optima.dense
    optima: list[MaxMargin] = [found for curve in curves for found in curve.optima.results]
    taus = [_tau([found.robustness for found in curve.optima.results]) for curve in curves]
    error = rounding_of(z, min(optima, key=lambda found: found.robustness))
    dataset, upper = first.optima.dataset, band.upper_series(first.x, dense)
    caption = _CAPTION.format(samples=len(z), name=dataset.name, axis=first.axis)
    data = ((dataset.description, Settings(data=dataset).data_checksum),)
    if first.training:
        runs = first.training.results
        caption += (
            f" Trained networks are signed margins after up to {max(run.steps for run in runs):,} steps in the "
            f"{first.training.protocol.mode} mode, with a marker for each of {len(runs) // len(first.x)} seed(s). They "
            "are not at their limit, and the bounds do not bind them."
        )
    # With trained networks, several curves on one panel would be a thicket.
    groups = [[curve] for curve in curves] if first.training else [curves]
    panels = tuple(
        Panel(first.axis, "robustness", (*(series for curve in group for series in curve.series()), upper))
        for group in groups
    )
    measured: dict[Named, object] = {
        claims.tau: rounded(taus),
        eps: [around(found.robustness, error * found.robustness) for found in optima],
        eps_dense: dense_robustness(z, dense),
        prod_s: [found.weights.architecture.size_product for found in optima],
        dim: z.ndim - 1,
    }
    certified = f"{sum(found.certified_global for found in optima)} of {len(optima)} optima are certified."
    return Measurement(
        measured | (values or {}),
        figures=(Figure(name, title, caption, panels, data=data), *more),
        remarks=(f"Kendall's tau: {', '.join(f'{tau:.2f}' for tau in taus)}. {certified}", *remarks),
    )
