"""A module as affine maps between ReLUs, and certified distances to its boundary by linear relaxation.

The module is run with each ReLU's output replaced by a free variable. If all its other operations are affine, every
ReLU's input and the score are then affine in the sample and the earlier ReLUs' outputs, skip connections included.

The certificate is CROWN's (Zhang et al. 2018): from the score backwards, each ReLU gives way to a line above or below
it, over the range that its input can take.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from ibverify.errors import IbverifyError
from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.numerics.modules.network import ModelCallError, Network, tensors_among

# Those with two varying arguments, such as x·x, are polynomials, which the test at random points finds out. So it does
# with log_softmax, unless that comes last, where it leaves the difference of two logits as it is.
_AFFINE = frozenset(
    """linear conv1d conv2d conv3d conv_transpose1d conv_transpose2d matmul rmatmul mm bmm mv addmm dot einsum tensordot
    add radd iadd sub rsub isub mul rmul imul div truediv itruediv neg sum mean cumsum avg_pool1d avg_pool2d avg_pool3d
    adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d batch_norm dropout dropout1d dropout2d dropout3d
    reshape view view_as flatten unflatten squeeze unsqueeze permute transpose t movedim contiguous clone expand repeat
    pad roll flip cat concat stack split chunk unbind unfold getitem narrow to float double get size dim len
    fft_fft fft_ifft fft_rfft fft_irfft fft_fftn fft_ifftn fft_rfftn fft_irfftn fft_fft2 fft_ifft2 fft_rfft2 fft_irfft2
    conj real imag complex view_as_real view_as_complex fft_fftshift fft_ifftshift type_as type cpu is_floating_point
    interpolate upsample_nearest1d upsample_nearest2d pixel_shuffle pixel_unshuffle fold conv_transpose3d alpha_dropout
    expand_as reshape_as ravel tile repeat_interleave index_select gather select take swapaxes swapdims moveaxis rot90
    hstack vstack column_stack tensor_split diff tril triu diagonal diag_embed inner outer kron addmv baddbmm addcmul
    multiply divide subtract negative pos lerp setitem copy where masked_fill zeros_like ones_like
    numel new_zeros new_ones log_softmax""".split()  # noqa: SIM905
)
_MOST_ENTRIES = 4e7
_TIGHT_WORK = 2e7  # Products for one sample, up to which the inner ranges get CROWN's bounds too.
_HALVINGS = 14


class NotReluError(IbverifyError):
    """The module is not made of affine maps and ReLUs, or is too large. The message says which."""


class _Opened(TorchFunctionMode):
    """Records each ReLU's input and slope. With `outputs`, it gives those in place of the ReLUs' own."""

    def __init__(self, outputs: Sequence[torch.Tensor] | None = None) -> None:
        super().__init__()
        self.outputs = outputs
        self.inputs: list[torch.Tensor] = []
        self.slopes: list[float] = []

    def __torch_function__(
        self, function: Callable[..., Any], _: Collection[type], arguments: Any = (), options: Any = None
    ) -> Any:
        options, name = options or {}, getattr(function, "__name__", "").strip("_")
        given = tensors_among(arguments, options)
        if not any(item.requires_grad for item in given) or name in _AFFINE:
            return function(*arguments, **options)
        if name not in ("relu", "leaky_relu"):
            raise NotReluError(f"it uses {name}, which is not known to be affine or a ReLU")
        slope = options.get("negative_slope", arguments[1] if len(arguments) > 1 else 0.01)
        self.inputs.append(given[0].detach().reshape(len(given[0]), -1).clone())
        self.slopes.append(float(slope) if name == "leaky_relu" else 0.0)
        result = function(*arguments, **options)
        if self.outputs is not None:  # Written into the result, which for a ReLU in place is also its input.
            result.copy_(self.outputs[len(self.inputs) - 1].reshape(result.shape))
        return result


@dataclass(frozen=True)
class ReluLayers:
    """Layer k's input is `matrices[k]` @ (x, h_0, ..., h_(k−1)) + `offsets[k]`. The last is the score.

    h_k is that input where it is positive, and `slopes[k]` times it elsewhere.
    """

    matrices: list[Array]
    offsets: list[Array]
    slopes: list[float]

    @classmethod
    def of(cls, network: Network, rng: np.random.Generator) -> "ReluLayers":
        """Read the layers off the network at its present weights, or raise `NotReluError`."""
        trainable = [weight for weight in network.module.parameters() if weight.requires_grad]
        network.module.requires_grad_(False)  # So that only what depends on the sample requires a gradient.
        try:
            layers = cls._read(network)
        except (ModelCallError, RuntimeError, IndexError, ValueError):
            raise NotReluError("its layers cannot be read off") from None
        finally:
            for weight in trainable:
                weight.requires_grad_()
        size = np.abs(network.x).max() or 1.0
        noise = rng.standard_normal((16, network.x.shape[1])) * size * np.geomspace(0.01, 100, 16)[:, None]
        for points in (network.x[:64], noise):
            scores, terms = layers._scores(points)
            if not (np.abs(scores - network.outputs(points)) <= 1e-9 * terms).all():
                raise NotReluError("affine maps between its ReLUs do not reproduce its scores")
        return layers

    @classmethod
    def _read(cls, network: Network) -> "ReluLayers":
        width = network.x.shape[1]
        with _Opened() as opened:
            network.scores(tensor(network.x[[0, 0]]).requires_grad_())
        if not opened.inputs:
            with torch.no_grad():
                offset = network.outputs(np.zeros((1, width)))
            return cls([network.slopes(np.zeros((1, width)))[1]], [offset], [])
        widths = [width, *(own.shape[1] for own in opened.inputs)]
        ends, total = np.cumsum(widths), sum(widths)
        if ends @ [*widths[1:], 1] > _MOST_ENTRIES:
            raise NotReluError(f"its {total - width:,} ReLUs are too many to bound")
        if not all(0 <= slope <= 1 for slope in opened.slopes):
            raise NotReluError("a leaky ReLU's slope is not between 0 and 1")

        def inputs_at(variables: Array) -> list[Array]:
            sample, *outputs = tensor(variables).split(widths, dim=1)
            with _Opened(outputs) as run:
                score = network.scores(sample.clone().requires_grad_())
            return [own.detach().cpu().numpy() for own in (*run.inputs, score[:, None])]

        offsets = [own[0] for own in inputs_at(np.zeros((2, total)))]
        matrices = [np.empty((len(offset), end)) for offset, end in zip(offsets, ends, strict=True)]
        far = 2.0**20  # A long step along each axis keeps the matrices' digits beside large offsets.
        for first in range(0, total, 256):
            found = inputs_at(far * np.eye(np.clip(total - first, 2, 256), total, first))
            for matrix, offset, own in zip(matrices, offsets, found, strict=True):
                columns = matrix[:, first : first + 256]
                columns[:] = (own[: columns.shape[1]] - offset).T / far
        return cls(matrices, offsets, opened.slopes)

    def _scores(self, points: Array) -> tuple[Array, Array]:
        """Return the scores, and the size of the terms that they sum."""
        known, sizes = points, np.abs(points)
        for matrix, offset, slope in zip(self.matrices, self.offsets, [*self.slopes, 1], strict=True):
            inputs, terms = known @ matrix.T + offset, sizes @ np.abs(matrix.T) + np.abs(offset)
            known, sizes = np.hstack([known, np.maximum(inputs, slope * inputs)]), np.hstack([sizes, terms])
        return known[:, -1], sizes[:, -1]

    def certified_radius(self, points: Array, signs: Array, ceiling: float, dual: float) -> float:
        """Return a radius up to `ceiling` within which no point's score changes its sign. `dual` is the dual norm."""
        low, high, radius = 0.0, ceiling, ceiling
        for _ in range(_HALVINGS):
            doubtful = ~self._keeps_sign(points, signs, radius, dual)
            if doubtful.any():
                points, signs, high = points[doubtful], signs[doubtful], radius
            elif radius == ceiling:
                return ceiling
            else:
                low = radius
            radius = (low + high) / 2
        return low

    def _keeps_sign(self, points: Array, signs: Array, radius: float, dual: float) -> Any:
        inner = sum(matrix.size for matrix in self.matrices) * max(map(len, self.matrices[1:]))
        tight = inner <= _TIGHT_WORK
        rows = max(1, int(4e6 / self.matrices[-1].size / (2 * max(map(len, self.matrices[1:])) if tight else 4)))
        spread, verdicts = radius * np.linalg.norm(self.matrices[0], dual, axis=1), []
        for first in range(0, len(points), rows):
            x, own = points[first : first + rows], signs[first : first + rows]
            middle = x @ self.matrices[0].T + self.offsets[0]
            ranges = [(middle - spread, middle + spread)]
            for layer in range(1, len(self.slopes)):
                ranges.append(self._range(layer, x, ranges, radius, dual, tight=tight))
            score = own[:, None, None] * self.matrices[-1], own[:, None] * self.offsets[-1]
            verdicts.append(self._least(*score, x, ranges, radius, dual)[:, 0] > 0)
        return np.concatenate(verdicts)

    def _range(
        self, layer: int, x: Array, ranges: list[tuple[Array, Array]], radius: float, dual: float, *, tight: bool
    ) -> tuple[Array, Array]:
        """Bound a layer's inputs by interval arithmetic, and if `tight` also by CROWN."""
        matrix, offset, width = self.matrices[layer], self.offsets[layer], x.shape[1]
        lows, highs = (
            np.hstack(
                [np.maximum(ends[side], slope * ends[side]) for ends, slope in zip(ranges, self.slopes, strict=False)]
            )
            for side in (0, 1)
        )
        middle = np.hstack([x, (lows + highs) / 2]) @ matrix.T + offset
        spread = (highs - lows) / 2 @ np.abs(matrix[:, width:].T) + radius * np.linalg.norm(
            matrix[:, :width], dual, axis=1
        )
        if not tight:
            return middle - spread, middle + spread
        low, high = (sign * self._least(sign * matrix, sign * offset, x, ranges, radius, dual) for sign in (1, -1))
        return np.maximum(middle - spread, low), np.minimum(middle + spread, high)

    def _least(
        self, matrix: Array, offset: Array, x: Array, ranges: list[tuple[Array, Array]], radius: float, dual: float
    ) -> Array:
        """Bound from below each row of an affine map of (x, h_0, ...), over the ball around each sample."""
        for layer in reversed(range(len(ranges))):
            (low, high), slope = (end[:, None] for end in ranges[layer]), self.slopes[layer]
            matrix, own = matrix[..., : -low.shape[-1]], matrix[..., -low.shape[-1] :]
            crosses = (low < 0) & (high > 0)
            below = np.where(high > -low, 1, slope)
            above = np.where(crosses, (high - slope * low) / np.where(crosses, high - low, 1), below)
            through = own * np.where(own > 0, below, above)
            offset = (
                offset + through @ self.offsets[layer] + (np.minimum(own, 0) * (slope - above) * low * crosses).sum(-1)
            )
            matrix = matrix + (through.reshape(-1, through.shape[-1]) @ self.matrices[layer]).reshape(
                *through.shape[:2], -1
            )
        value, reach = np.einsum("sri,si->sr", matrix, x), radius * np.linalg.norm(matrix, dual, axis=-1)
        return np.asarray(value + offset - reach - 1e-9 * (np.abs(value) + np.abs(offset) + reach))
