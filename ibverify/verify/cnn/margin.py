"""The `margin` command: Eq. 5 on a dataset, for several architectures, beside Theorem 6's band."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ibverify.errors import InputError, require_integer
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.solver import MaxMargin
from ibverify.numerics.data import MNIST, Dataset, load_dataset
from ibverify.numerics.device import use_device
from ibverify.verify.cnn import band
from ibverify.verify.cnn.robustness import checked_optimum, dense_optimum
from ibverify.verify.figure import Figure, Panel
from ibverify.verify.output import Result, document
from ibverify.verify.runner import Progress
from ibverify.verify.table import Table


@dataclass(frozen=True, repr=False)
class Margins(Result):
    """`results` has one optimum for each network asked for, and `dense` is the one for kernels of size 1."""

    dataset: Dataset
    dense: MaxMargin
    results: tuple[MaxMargin, ...]
    seed: int

    @property
    def description(self) -> str:
        z = self.dataset.z
        shape = "x".join(map(str, z.shape[1:]))
        kind = "image" if z.ndim == 3 else "signal"
        samples = f"{len(z):,} {kind}{'s' * (len(z) > 1)} of size {shape}"
        return f"{self.dataset.name}: {samples}, {self.dataset.scaling}; labels {self.dataset.classes}."

    def table(self) -> Table:
        rows = tuple(
            (
                _name(found),
                str(len(found.kernel_sizes)),
                f"{found.robustness:.7g}",
                f"{band.least_robustness(self.dense, found.kernel_sizes):.4g} to {self.dense.robustness:.4g}",
                f"{found.cost:.8g}",
                "certified" if found.certified_global else f"gap {100 * found.gap:.2g}%",
            )
            for found in self.results
        )
        return Table(("kernels", "layers", "robustness", "Theorem 6's band", "cost", "optimum"), rows)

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
            seed=self.seed,
            results=results,
        )

    @property
    def figures(self) -> tuple[Figure, ...]:
        sizes = [found.kernel_sizes[0] for found in self.results]
        by_size = all(len(found.kernel_sizes) == 1 for found in self.results) and sizes == sorted(set(sizes))
        x = sizes if by_size and len(sizes) > 2 else list(range(len(sizes)))
        series = (
            band.optimum_series("optimum of Eq. 5", x, self.results),
            band.upper_series(x, self.dense),
            band.lower_series("lower bound", x, self.results, self.dense),
        )
        names = () if x is sizes else tuple(map(_name, self.results))
        panel = Panel("kernel sizes" if names else "kernel size s", "robustness", series, x_names=names)
        title = f"{Path(self.dataset.name).name}: robustness within Theorem 6's band"
        return (Figure("margin", title, self.description, (panel,)),)


def margin(
    data: str | Path = MNIST,
    kernels: Iterable[Iterable[int] | int] = (1,),
    *,
    seed: int = 0,
    starts: int = 4,
    device: str = "auto",
    progress: Progress | None = None,
) -> Margins:
    """Solve Eq. 5 on `mnist01` or an .npz file, once for each network: `[3, (3, 3)]` is two networks.

    The solver runs on the CPU. Each answer is then checked in the literal torch network, on `device`.
    """
    seed, starts = require_integer("seed", seed, 0), require_integer("starts", starts, 1)
    with use_device(device):
        dataset = load_dataset(data)
        networks = kernels if isinstance(kernels, Iterable) else [kernels]
        shapes = [Architecture.for_input(dataset.z.shape[1:], sizes) for sizes in networks]
        if not shapes:
            raise InputError("No network was given. Name at least one kernel size.")
        dense, results = dense_optimum(dataset.z), []
        for done, shape in enumerate(shapes):
            if progress:
                progress(done, len(shapes), f"kernels {shape.kernel_sizes}")
            results.append(checked_optimum(dataset.z, shape, seed=seed, starts=starts))
    return Margins(dataset, dense, tuple(results), seed)


def _name(found: MaxMargin) -> str:
    return ",".join(map(str, found.kernel_sizes))
