"""What the spheres' results share in their text, JSON and figures."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ibverify.numerics.arrays import Array
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.kernels import NeuralKernel
from ibverify.numerics.spheres.mlp import Design
from ibverify.output.figure import Series

_FEW_STEPS = 20


def setting_text(name: str, model: NeuralKernel | Design, fixed: str, spheres: Spheres, seeds: int = 0) -> str:
    parts = (
        name,
        f"depth {model.depth}",
        f"negative slope {model.negative_slope:g}" * bool(model.negative_slope),
        "first layer x.x'/sqrt(d)" * (model.input_scale != "d"),
        fixed,
        f"d = {spheres.dim}, radii {spheres.r1:g} and {spheres.r2:g}, q = {spheres.q:g}",
        f"{seeds} seed{'s' * (seeds > 1)}" * bool(seeds),
    )
    return ", ".join(filter(None, parts))


def kernel_json(kernel: NeuralKernel) -> dict[str, Any]:
    return asdict(kernel) | {"input_scale": kernel.input_scale}


def over_seeds(label: str, x: Sequence[float], rows: Array) -> Series:
    """The mean of the rows, shaded from the least to the greatest."""
    spread = rows.min(axis=0).tolist(), rows.max(axis=0).tolist()
    return Series(label, x, rows.mean(axis=0).tolist(), "points" if len(x) <= _FEW_STEPS else "curve", spread)
