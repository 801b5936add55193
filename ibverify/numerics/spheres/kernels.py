"""The NNGP and NTK of a network with no bias but the output's, in float64.

Such a kernel is ‖x‖·‖x′‖/d times a function of the angle θ between its arguments, plus β². The NTK
has a kink at θ = 0, where an arccos would lose half the digits. So the recursion carries
h = sin²(θ/2), which comes from the chord for nearly parallel or antipodal pairs.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch

from ibverify.errors import InputError, require_choice, require_integer, require_real
from ibverify.numerics.arrays import Array, real_array
from ibverify.numerics.device import tensor, use_device

KINDS = ("ntk", "nngp")

_BLOCK = 1 << 17  # Entries at a time, so that the temporaries stay in cache.
_NEARLY_ALIGNED = 0.99


@dataclass(frozen=True)
class NeuralKernel:
    """The activation is x for x > 0 and `negative_slope`·x otherwise. The first layer gives x·x′/d."""

    kind: str = "ntk"
    depth: int = 3
    beta: float = 0.1
    negative_slope: float = 0.0

    def __post_init__(self) -> None:
        require_choice("The kernel's kind", self.kind, KINDS)
        require_integer("depth", self.depth, 1)
        require_real("beta", self.beta, 0, 1e100)
        require_real("negative_slope", self.negative_slope, -1, 1)

    def __call__(self, x1: torch.Tensor, x2: torch.Tensor) -> torch.Tensor:
        return self.bias_free(x1, x2).add_(self.beta**2)

    def bias_free(self, x1: torch.Tensor, x2: torch.Tensor) -> torch.Tensor:
        """C = K − β²."""
        (units1, lengths1), (units2, lengths2) = _polar(x1), _polar(x2)
        matrix = units1 @ units2.T
        rows = max(1, _BLOCK // len(x2))
        for block, units, lengths in zip(matrix.split(rows), units1.split(rows), lengths1.split(rows), strict=True):
            profile = self._profile(_acute_haversine(block, units, units2), block < 0, x1.shape[1])
            torch.mul(profile.mul_(lengths[:, None]), lengths2, out=block)
        return matrix

    def at_angles(self, angles: torch.Tensor, dim: int) -> torch.Tensor:
        """C between unit vectors of R^dim at these angles."""
        return self._profile(torch.sin(torch.minimum(angles, math.pi - angles) / 2) ** 2, angles > math.pi / 2, dim)

    def _profile(self, acute: torch.Tensor, obtuse: torch.Tensor, dim: int) -> torch.Tensor:
        """`acute` is sin²(φ/2) for φ = min(θ, π − θ), and `obtuse` is true where θ > π/2.

        With slope a, a layer multiplies variances by v = (1 + a²)/2. Over v, its two Gaussian
        expectations are cos θ′ = cos θ + κ·(sin θ − θ·cos θ) and 1 − κ·θ, where κ = (1 − a)²/(2πv).
        """
        slope = self.negative_slope
        variance = (1 + slope**2) / 2
        kappa = (1 - slope) ** 2 / (2 * math.pi * variance)
        flipped = obtuse.to(acute.dtype)
        cosine = tangent = (1 - 2 * acute) * (1 - 2 * flipped)
        for _ in range(self.depth - 1):
            phi = acute.sqrt().asin_().mul_(2)
            bend = (acute * (1 - acute)).sqrt_().mul_(2).addcmul_(phi, 2 * acute - 1)
            # Written in φ, the obtuse case keeps its digits when the activation folds θ = π onto 0.
            folded = (1 + slope) ** 2 / (4 * variance) - slope / variance * acute
            haversine = torch.lerp(acute, folded, flipped).sub_(bend, alpha=kappa / 2).clamp_(0, 1)
            cosine = 1 - 2 * haversine
            if self.kind == "ntk":
                tangent = torch.addcmul(cosine, tangent, 1 - kappa * torch.lerp(phi, math.pi - phi, flipped))
            acute, flipped = torch.minimum(haversine, 1 - haversine), (haversine > 0.5).to(acute.dtype)
        return (tangent if self.kind == "ntk" else cosine) * (variance ** (self.depth - 1) / dim)


def neural_kernel(
    x1: Any,
    x2: Any = None,
    kind: str = "ntk",
    depth: int = 3,
    beta: float = 0.1,
    *,
    negative_slope: float = 0.0,
    device: str = "auto",
) -> Array:
    """The matrix K(x1[i], x2[j]) of the "ntk" or "nngp", as a float64 numpy array.

    Rows are points, and a vector is one point. `x2` defaults to `x1`. `depth` counts weight layers and
    `beta` is the standard deviation of the output bias. `negative_slope` is 0 for ReLU and −1 for abs.
    """
    kernel = NeuralKernel(kind, depth, beta, negative_slope)
    left = _points("x1", x1)
    right = left if x2 is None else _points("x2", x2)
    if left.shape[1] != right.shape[1]:
        raise InputError(
            f"x1 has {left.shape[1]} columns and x2 has {right.shape[1]}. Give points of one dimension, one a row."
        )
    with use_device(device):
        matrix = kernel(tensor(left), tensor(right))
    if not torch.isfinite(matrix).all():
        raise InputError("The kernel overflows float64 on these points. Scale them down.")
    return matrix.cpu().numpy()


def _points(name: str, values: Any) -> Array:
    points = real_array(name, values)
    if points.ndim not in (1, 2):
        raise InputError(f"{name} has shape {points.shape}. Give one point a row; flatten images first.")
    return points.reshape(-1, points.shape[-1])


def _polar(points: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Unit vectors and lengths. The zero vector keeps length 0, so its kernel is β² with anything."""
    largest = points.abs().amax(dim=1, keepdim=True)
    scaled = points / largest.where(largest > 0, 1)
    lengths = torch.linalg.vector_norm(scaled, dim=1, keepdim=True)
    return scaled / lengths.clamp(min=1), (lengths * largest)[:, 0]


def _acute_haversine(cosines: torch.Tensor, units1: torch.Tensor, units2: torch.Tensor) -> torch.Tensor:
    magnitudes = cosines.abs()
    acute = (1 - magnitudes).mul_(0.5)
    for pairs in torch.nonzero(magnitudes > _NEARLY_ALIGNED).split(max(1, 8 * _BLOCK // units1.shape[1])):
        i, j = pairs.T
        chords = units1[i] - cosines[i, j].sign()[:, None] * units2[j]
        acute[i, j] = chords.square().sum(dim=1) / 4
    return acute
