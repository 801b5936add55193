"""The `margin` command: Eq. 5 on a dataset, for several architectures, beside Theorem 6's band."""

import io
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ibverify.data.datasets import MNIST, Dataset, load_dataset
from ibverify.errors import InputError, require_integer
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.lag_grams import samples_for
from ibverify.numerics.cnn.solver import MaxMargin
from ibverify.numerics.device import use_device
from ibverify.output.figure import Figure, Panel, Series
from ibverify.output.result import Result, document
from ibverify.output.table import Table
from ibverify.progress import Progress
from ibverify.studies.cnn import band
from ibverify.studies.cnn.optimum import checked_optimum, dense_optimum


@dataclass(frozen=True, repr=False)
class Margins(Result):
    """`results` has one optimum for each network asked for, and `dense` is the one for kernels of size 1."""

    dataset: Dataset
    dense: MaxMargin
    results: tuple[MaxMargin, ...]
    seed: int

    @property
    def description(self) -> str:
        return self.dataset.description

    def table(self) -> Table:
        rows = tuple(
            (
                network_name(found),
                str(len(found.kernel_sizes)),
                f"{found.robustness:.7g}",
                f"{band.least_robustness(self.dense, found.kernel_sizes):.4g} to {self.dense.robustness:.4g}",
                f"{found.cost:.8g}",
                "certified" if found.certified_global else f"gap {100 * found.gap:.2g}%",
                str(len(found.local_minima)),
            )
            for found in self.results
        )
        return Table(("kernels", "layers", "robustness", "Theorem 6's band", "cost", "optimum", "minima"), rows)

    def to_json(self) -> dict[str, Any]:
        results = [
            {
                "kernels": list(found.kernel_sizes),
                "layers": len(found.kernel_sizes),
                "robustness": found.robustness,
                "band": [band.least_robustness(self.dense, found.kernel_sizes), self.dense.robustness],
                "cost": found.cost,
                "cost_lower_bound": found.cost_lower_bound,
                "certified_global": found.certified_global,
                "gap": found.gap,
                "local_minima": [asdict(minimum) for minimum in found.local_minima],
                "nearest_sample": found.nearest_sample,
                "multipliers": {str(i): float(found.multipliers[i]) for i in found.multipliers.nonzero()[0]},
            }
            for found in self.results
        ]
        data = self.dataset
        return document(
            "margin",
            data=data.name,
            samples=len(data.z),
            shape=list(data.z.shape[1:]),
            classes=data.classes,
            scaling=data.scaling,
            notes=list(data.notes),
            seed=self.seed,
            results=results,
        )

    def files(self) -> dict[str, bytes]:
        """Also `margin.npz`, with each network's arrays under names such as `3,3/predictor`."""
        arrays: dict[str, Any] = {}
        for found in self.results:
            own = {"predictor": found.predictor, "perturbation": found.perturbation, "output": found.weights.output}
            own |= {f"kernel{layer}": kernel for layer, kernel in enumerate(found.weights.kernels)}
            arrays |= {f"{network_name(found)}/{name}": array for name, array in own.items()}
        np.savez(buffer := io.BytesIO(), **arrays)
        return super().files() | {"margin.npz": buffer.getvalue()}

    @property
    def positions(self) -> list[int]:
        """Where each network stands on a plot: at its size if this is a sweep over sizes, and otherwise in turn."""
        return [found.kernel_sizes[0] for found in self.results] if self._is_sweep else list(range(len(self.results)))

    @property
    def figures(self) -> tuple[Figure, ...]:
        return (self.figure("margin", "robustness within Theorem 6's band"),)

    def figure(self, name: str, subject: str, *others: Series) -> Figure:
        x = self.positions
        series = (
            band.optimum_series("optimum of Eq. 5", x, self.results),
            *others,
            band.upper_series(x, self.dense),
            band.lower_series("lower bound", x, self.results, self.dense),
        )
        names = () if self._is_sweep else tuple(map(network_name, self.results))
        panel = Panel("kernel sizes" if names else "kernel size s", "robustness", series, x_names=names)
        return Figure(name, f"{Path(self.dataset.name).name}: {subject}", self.description, (panel,))

    @property
    def _is_sweep(self) -> bool:
        networks = [found.kernel_sizes for found in self.results]
        return len(networks) > 2 and networks == sorted({sizes[:1] for sizes in networks})


def margin(
    data: str | Path | Dataset = MNIST,
    kernels: Iterable[Iterable[int] | int] = (1,),
    *,
    seed: int = 0,
    starts: int = 4,
    device: str = "auto",
    progress: Progress | None = None,
) -> Margins:
    """Solve Eq. 5 on `mnist01`, a path or a loaded dataset, once for each network: `[3, (3, 3)]` is two networks.

    The solver runs on the CPU. Each answer is then checked in the literal torch network, on `device`.
    """
    seed, starts = require_integer("seed", seed, 0), require_integer("starts", starts, 1)
    with use_device(device):
        return optima_of(load_dataset(data), kernels, seed=seed, starts=starts, progress=progress)


def optima_of(
    dataset: Dataset,
    kernels: Iterable[Iterable[int] | int],
    *,
    seed: int,
    starts: int = 4,
    progress: Progress | None = None,
) -> Margins:
    shapes = architectures_for(dataset, kernels)
    samples, results = samples_for(dataset.z, shapes), []
    with dataset.naming_samples():
        dense = dense_optimum(dataset.z, samples)
    for done, shape in enumerate(shapes):
        if progress:
            progress(done, len(shapes), f"solving for kernels {shape.kernel_sizes}")
        results.append(checked_optimum(dataset.z, shape, seed=seed, starts=starts, samples=samples))
    return Margins(dataset, dense, tuple(results), seed)


def architectures_for(dataset: Dataset, kernels: Iterable[Iterable[int] | int]) -> list[Architecture]:
    networks = kernels if isinstance(kernels, Iterable) else [kernels]
    shapes = [Architecture.for_input(dataset.z.shape[1:], sizes) for sizes in networks]
    if not shapes:
        raise InputError("No network was given. Name at least one kernel size.")
    return shapes


def network_name(found: MaxMargin) -> str:
    return ",".join(map(str, found.kernel_sizes))
