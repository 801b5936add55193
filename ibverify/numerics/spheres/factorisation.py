"""Cholesky factors of kernel matrices, with a condition number. No jitter is ever added."""

import os
from dataclasses import dataclass

import torch

from ibverify.errors import InputError, SingularKernelError

UNIT_ROUNDOFF = 2.0**-53

_WORST_CONDITION = 1e12
_POWER_STEPS = 4


@dataclass(frozen=True)
class Factor:
    """The lower-triangular F with F·Fᵀ = the matrix, and an estimate of the matrix's condition number."""

    lower: torch.Tensor
    condition: float

    def whiten(self, columns: torch.Tensor) -> torch.Tensor:
        """F⁻¹·columns. Its first k rows depend on the first k points alone."""
        return torch.linalg.solve_triangular(self.lower, columns, upper=False)  # type: ignore[no-any-return]

    def solve(self, columns: torch.Tensor) -> torch.Tensor:
        return torch.linalg.solve_triangular(self.lower.T, self.whiten(columns), upper=True)  # type: ignore[no-any-return]


def factorise(matrix: torch.Tensor, points: torch.Tensor) -> Factor:
    """`points` serves only to explain a failure."""
    largest = float(torch.linalg.matrix_norm(matrix))
    lower, failed_at = torch.linalg.cholesky_ex(matrix)
    if failed_at:
        raise _singular(points, int(failed_at) - 1)
    probe = torch.randn(len(matrix), 2, dtype=matrix.dtype, generator=torch.Generator().manual_seed(0))
    probe, unchecked = probe.to(matrix.device), Factor(lower, float("inf"))
    for _ in range(_POWER_STEPS):
        probe = unchecked.solve(probe / torch.linalg.vector_norm(probe, dim=0))
    condition = largest * float(torch.linalg.vector_norm(probe, dim=0).max())
    if not condition <= _WORST_CONDITION:
        raise _singular(points, int(lower.diagonal().argmin()))
    return Factor(lower, condition)


def require_memory(n: int, matrices: float, device: torch.device) -> None:
    """Refuse a size whose n × n matrices cannot fit, before any of them is built."""
    if device.type == "cuda":
        available = torch.cuda.get_device_properties(device).total_memory
    elif hasattr(os, "sysconf"):
        available = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    else:
        return
    if (needed := matrices * 8 * n * n) > available:
        raise InputError(
            f"n = {n:,} needs about {needed / 1e9:,.1f} GB, and this device has {available / 1e9:,.1f} GB. "
            f"Use n below {int((available / 8 / matrices) ** 0.5):,}."
        )


def _singular(points: torch.Tensor, row: int) -> SingularKernelError:
    units = torch.nn.functional.normalize(points[: row + 1], dim=1)
    twins = torch.nonzero(torch.linalg.vector_norm(units[:row] - units[row], dim=1) < 1e-6)
    if len(twins):
        cause = (
            f"points {int(twins[0])} and {row} share a direction, and the kernel is linear along a ray. "
            "Remove one of them"
        )
    else:
        cause = (
            f"in float64, point {row} is a combination of those before it, because the kernel has too few "
            f"features in dimension {points.shape[1]}. Use fewer points, a higher dimension or a deeper kernel"
        )
    return SingularKernelError(f"K(X,X) is singular: {cause}.")
