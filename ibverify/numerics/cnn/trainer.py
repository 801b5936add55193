"""Training linear CNNs on the exponential loss: every architecture with every seed, together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from types import ModuleType
from typing import Any

import numpy as np
import torch

from ibverify.errors import InputError, require_choice, require_integer, require_real
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Architecture, Weights
from ibverify.numerics.cnn.descent import log_loss
from ibverify.numerics.cnn.ensemble import Ensemble, Parameters
from ibverify.numerics.device import current_device, single_blas_thread, tensor
from ibverify.numerics.memory import require_fit

MODES = ("paper", "paper-photos", "normalised")
CHECK_EVERY = 25
SETTLED = 1e-8

_GAIN = 0.1
_LOST_IN_ROUNDING = 1e-10  # Weights that move relatively less between two checks cannot show a turn.
_LOSS_ROUNDING = 1e-14
_MOMENTUM, _GROW, _SHRINK = 0.99, 1.01, 0.5
_STEPS_PER_NORMALISED_EPOCH = 20
_SMALL_STEP = 1 << 14  # Up to this many frequencies over all runs, numpy steps faster than torch on a CPU.


class Stop(IntEnum):
    """Why a run has stopped. Checkpoints store these numbers."""

    RUNNING = 0
    STOPPING_RULE = 1
    UNDERFLOW = 2
    OVERFLOW = 3


@dataclass(frozen=True)
class Protocol:
    """How the networks are trained.

    The two `paper` modes are Appendix F's, for MNIST and for photos; `step_size` and `clip` override them.

    `normalised` descends the logarithm of the full loss, with momentum, and backtracks. Its epoch is 20 such steps.
    """

    mode: str = "paper"
    step_size: float | None = None
    clip: float | None = None
    batch_size: int = 64

    def __post_init__(self) -> None:
        require_choice("mode", self.mode, MODES)
        require_integer("batch_size", self.batch_size, 1)
        for name in ("step_size", "clip"):
            if getattr(self, name) is not None:
                require_real(name, getattr(self, name), 1e-100, 1e100)
        if self.mode == "normalised" and self.clip is not None:
            raise InputError("The normalised mode backtracks and does not clip. Leave clip out.")

    @property
    def clip_norm(self) -> float | None:
        return self.clip or (10.0 if self.mode == "paper-photos" else None)

    def step_for(self, shape: Architecture) -> float:
        photos = math.sqrt(64 / max(shape.kernel_sizes)) * 2e-2
        return self.step_size or (photos if self.mode == "paper-photos" else 5.12e-2)


def xavier(shape: Architecture, seed: int) -> Weights:
    """Draw starting weights by Xavier's normal initialisation with gain 0.1, for one channel and one output."""
    rng = np.random.default_rng([seed, *shape.kernel_sizes])

    def layer(side: int, fans: int) -> Array:
        return rng.normal(0, _GAIN * math.sqrt(2 / fans), (side,) * shape.dim)

    kernels = tuple(layer(size, 2 * size**shape.dim) for size in shape.kernel_sizes)
    return Weights(layer(shape.n, shape.n**shape.dim + 1), kernels)


def batch_order(samples: int, seed: int, epoch: int) -> Array:
    """Shuffle the samples for one epoch. Nothing earlier has a say, so a resumed run sees the same batches."""
    return np.random.default_rng([seed, 0, epoch]).permutation(samples).astype(float)


@dataclass
class State:
    """All that a checkpoint must hold. Run i has seed i // architectures and architecture i % architectures.

    `anchor` and `anchor_predictor` are the weights and the unit predictor at the last check.
    """

    epoch: int
    parameters: Parameters
    velocity: Parameters
    anchor: Parameters
    anchor_predictor: torch.Tensor
    step_sizes: torch.Tensor
    epochs: torch.Tensor
    stops: torch.Tensor
    turn: torch.Tensor


def require_room(z: Array, shapes: Sequence[Architecture], seeds: int, protocol: Protocol) -> None:
    """Raise `InputError` if this training cannot fit in memory.

    Each run holds some twenty arrays of a sample's size, more with depth, and a few of one entry a sample.
    """
    entries, depth = z[0].size + 64, max(shape.depth for shape in shapes)
    runs = min(seeds * len(shapes), 10**18)
    floats = 1.2 * z.size + runs * (entries * (20 + 2 * depth * (depth + 4)) + 6 * len(z))
    floats += runs / len(shapes) * 2 * entries * min(protocol.batch_size, len(z))
    require_fit(8 * floats, f"Training {runs:,} runs together", "Use fewer seeds or networks.", current_device())


class Trainer:
    """Trains every architecture from every seed, an epoch at a time. All that changes is in `state`."""

    def __init__(self, z: Array, shapes: Sequence[Architecture], seeds: Sequence[int], protocol: Protocol) -> None:
        self.seeds, self.protocol = tuple(seeds), protocol
        self.ensemble = Ensemble([shape for _ in seeds for shape in shapes])
        self.data = self.ensemble.coordinates(z)
        start = self.ensemble.pack([xavier(shape, seed) for seed in seeds for shape in shapes])
        steps = tensor([protocol.step_for(shape) for shape in self.ensemble.shapes])
        counts = torch.zeros_like(steps, dtype=torch.int64)
        at_rest, direction = start.scaled(0 * steps), self._direction(start)
        self.state = State(0, start, at_rest, start, direction, steps, counts, counts.clone(), steps * math.nan)

    @property
    def steps_per_epoch(self) -> int:
        if self.protocol.mode == "normalised":
            return _STEPS_PER_NORMALISED_EPOCH
        return math.ceil(len(self.data) / self.protocol.batch_size)

    @property
    def finished(self) -> bool:
        """Whether every run has stopped. Asking makes the host wait for the device."""
        return not bool((self.state.stops == Stop.RUNNING).any())

    def run_epoch(self) -> None:
        """Train all runs for one epoch.

        A run that has stopped keeps its weights. One that overflows keeps those of its last whole epoch.
        """
        state = self.state
        with torch.inference_mode():
            trained = self._normalised_epoch() if self.protocol.mode == "normalised" else self._stochastic_epoch()
            running = state.stops == Stop.RUNNING
            finite = torch.isfinite(trained.dot(trained)) & torch.isfinite(self._direction(trained)).all(1)
            state.parameters = state.parameters.unless(running & finite, trained)
            state.stops = torch.where(running & ~finite, Stop.OVERFLOW.value, state.stops)
            state.epochs = state.epochs + (running & finite)
            state.epoch += 1
            if state.epoch % CHECK_EVERY == 0:
                self._apply_stopping_rule()

    def assess(self, parameters: Parameters) -> tuple[torch.Tensor, Parameters]:
        """Return the margins on all the data, and minus the gradient of the loss's logarithm."""
        spectra = self.ensemble.spectra(parameters)
        margins = spectra.predictor @ self.data.T
        return margins, self.ensemble.pull_back(parameters, spectra, torch.softmax(-margins, 1) @ self.data)

    def _stochastic_epoch(self) -> Parameters:
        """Take one step on each batch, in numpy where that is faster, and return the new weights."""
        start, clip, size = self.state.parameters, self.protocol.clip_norm, self.protocol.batch_size
        orders = tensor([batch_order(len(self.data), seed, self.state.epoch) for seed in self.seeds]).long()
        arrays = (self.data, orders, self.state.step_sizes, start.output, start.kernels)
        if self.data.device.type != "cpu" or start.output.numel() > _SMALL_STEP:
            return _descend(torch, self.ensemble, size, clip, *arrays)
        with np.errstate(all="ignore"), single_blas_thread():
            end: Any = _descend(np, self.ensemble.as_numpy(), size, clip, *(array.numpy() for array in arrays))
        return Parameters(torch.from_numpy(end.output), torch.from_numpy(end.kernels))

    def _normalised_epoch(self) -> Parameters:
        """Take heavy-ball steps on the log of the loss. A step that raises it is undone, with its velocity."""
        state, parameters = self.state, self.state.parameters
        margins, descent = self.assess(parameters)
        loss = log_loss(margins)
        if state.epoch == 0 and self.protocol.step_size is None:
            # A deep network starts with a minute gradient, and would seem settled before its steps had grown.
            sizable = (parameters.dot(parameters) / descent.dot(descent)).sqrt().nan_to_num(0, 0) / 100
            state.step_sizes = torch.maximum(state.step_sizes, sizable)
        for _ in range(_STEPS_PER_NORMALISED_EPOCH):
            velocity = state.velocity.moved(descent, state.step_sizes)
            # No step moves the weights by more than a tenth, so that they stay near the flow.
            reach = ((parameters.dot(parameters) / velocity.dot(velocity)).sqrt() / 10).clamp(max=1)
            trial = parameters.moved(velocity, reach)
            margins, trial_descent = self.assess(trial)
            # At first a deep network's outputs are too small to change the loss in float64.
            better = log_loss(margins) < loss + _LOSS_ROUNDING
            parameters, descent = parameters.unless(better, trial), descent.unless(better, trial_descent)
            loss = torch.where(better, log_loss(margins), loss)
            state.velocity = velocity.scaled(_MOMENTUM * reach * better)
            state.step_sizes = state.step_sizes * torch.where(better, _GROW * reach, _SHRINK)
        return parameters

    def _apply_stopping_rule(self) -> None:
        """Stop the runs whose predictor has hardly turned since the last check (Eq. 90, corrected).

        1 − cos is taken from the chord, so that it keeps its digits.
        """
        state = self.state
        direction, running = self._direction(state.parameters), state.stops == Stop.RUNNING
        state.turn = torch.where(running, (direction - state.anchor_predictor).square().sum(1) / 2, state.turn)
        change = state.parameters.moved(state.anchor, -torch.ones_like(state.turn))
        frozen = change.dot(change) <= _LOST_IN_ROUNDING**2 * state.anchor.dot(state.anchor)
        reason = torch.where(frozen, Stop.UNDERFLOW.value, Stop.STOPPING_RULE.value)
        state.stops = torch.where(running & (state.turn < SETTLED), reason, state.stops)
        state.anchor, state.anchor_predictor = state.parameters, direction

    def _direction(self, parameters: Parameters) -> torch.Tensor:
        """Return each run's predictor, scaled to length 1."""
        predictor = self.ensemble.spectra(parameters).predictor
        predictor = predictor / predictor.abs().amax(1, keepdim=True)
        return torch.div(predictor, torch.linalg.vector_norm(predictor, dim=1, keepdim=True))


def _descend(
    library: ModuleType,
    ensemble: Ensemble,
    size: int,
    clip: float | None,
    data: Any,
    orders: Any,
    steps: Any,
    *start: Any,
) -> Parameters:
    """Take one step on the mean loss of each batch, in `library`, which is numpy or torch.

    `orders` has a row of sample indices for each seed, and `steps` a step size for each run.
    """
    parameters = Parameters(*start)
    for first in range(0, len(data), size):
        rows = orders[:, first : first + size]
        batches = data.take(rows, 0) if library is np else torch.nn.functional.embedding(rows, data)
        spectra = ensemble.spectra(parameters)
        exponents = -(spectra.predictor.reshape(len(rows), -1, data.shape[1]) @ batches.mT)
        if clip is not None:
            # The largest loss is factored out, so that a gradient too large for a float is still clipped rightly.
            largest = library.amax(exponents, 2)
            exponents = exponents - largest[..., None]
        descent = ensemble.pull_back(parameters, spectra, (library.exp(exponents) @ batches).reshape(len(steps), -1))
        factor = 1 / rows.shape[1]
        if clip is not None:
            factor = library.minimum(factor * library.exp(largest).reshape(-1), clip / descent.dot(descent) ** 0.5)
        parameters = parameters.moved(descent, steps * factor)
    return parameters
