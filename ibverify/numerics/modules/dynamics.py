"""Gradient descent and gradient flow on a `Network`, for the exponential and the logistic loss.

Losses are held as logarithms, so that margins of any size keep their digits.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.integrate import RK45
from scipy.special import log_expit

from ibverify.errors import InputError, require_choice, require_integer, require_real
from ibverify.numerics.arrays import Array, Indices
from ibverify.numerics.device import tensor
from ibverify.numerics.modules.network import Network

LOSSES = ("exponential", "logistic")
MODES = ("plain", "normalised", "flow")
STEPS_PER_EPOCH = 20

_PLAIN_STEP = 0.05
_TAIL = 40.0  # From this margin on, the logistic loss is the exponential one in float64.
_MOMENTUM, _GROW, _SHRINK = 0.99, 1.02, 0.5
_LEAST_MOVE = 1e-3
_PACE, _SETTLED = 0.2, 0.1
_SHORT_STEP, _MOST_LEEWAY = 0.003, 100.0


@dataclass(frozen=True)
class Method:
    """How a module is trained.

    `plain` is gradient descent on the mean loss; an epoch is one pass, in one step unless there is a `batch_size`.
    `normalised` is heavy-ball descent on the loss's logarithm, with backtracking. `flow` follows gradient flow to a
    relative `tolerance`. An epoch of these two is 20 steps on all the samples.
    """

    mode: str = "normalised"
    loss: str = "exponential"
    step_size: float | None = None
    clip: float | None = None
    batch_size: int | None = None
    tolerance: float = 1e-6

    def __post_init__(self) -> None:
        require_choice("A model's mode", self.mode, MODES)
        require_choice("loss", self.loss, LOSSES)
        for name, modes in (("step_size", MODES[:2]), ("clip", MODES[:1]), ("batch_size", MODES[:1])):
            value = getattr(self, name)
            if value is None:
                continue
            if name == "batch_size":
                require_integer(name, value, 1)
            else:
                require_real(name, value, 1e-100, 1e100)
            if self.mode not in modes:
                raise InputError(f"The {self.mode} mode has no use for {name}. Leave it out, or use the plain mode.")


@dataclass(frozen=True)
class Point:
    """Weights with their margins y·f, the logarithm of their mean loss, and minus that logarithm's gradient."""

    theta: Array
    margins: Array
    log_loss: float
    descent: Array

    @property
    def norm(self) -> float:
        return float(np.linalg.norm(self.theta))

    @property
    def finite(self) -> bool:
        return math.isfinite(self.log_loss + self.norm + self.descent @ self.descent)

    @property
    def turning(self) -> float:
        """The sine of the angle between the weights and the descent, which is 0 where their direction rests."""
        across = self.descent - self.descent @ self.theta / (self.norm**2 or 1) * self.theta
        return float(np.linalg.norm(across) / (np.linalg.norm(self.descent) or 1)) if self.norm else 0.0

    def soft_minimum(self, loss: str) -> float:
        """Return the margin at which one sample would have the whole loss. It is just below the least margin.

        Over ‖θ‖ to the degree of homogeneity, this is Lyu and Li's smoothed margin.
        """
        total = self.log_loss + math.log(len(self.margins))
        if loss == "exponential" or total < -_TAIL:
            return -total
        return -math.exp(total) - math.log(-math.expm1(-math.exp(total)))


def point_at(network: Network, theta: Array, loss: str, batch: Indices | None = None) -> Point:
    """Evaluate the loss and its gradient on all the samples, or on a batch."""
    network.load(theta)
    margins, totals, descents = [], [], []
    for first in range(0, len(network.x if batch is None else batch), network.rows):
        rows = slice(first, first + network.rows)
        own = network.margins(rows if batch is None else tensor(batch[rows]).long())
        values = own.detach().cpu().numpy()
        margins.append(values)
        losses = slopes = -values
        if loss == "logistic":
            losses = np.where(values > _TAIL, -values, np.log(-log_expit(np.minimum(values, _TAIL))))
            slopes = log_expit(-values)
        total = np.logaddexp.reduce(losses)
        totals.append(total)
        descents.append(network.gradient(own, torch.from_numpy(np.exp(slopes - total)).to(own.device)))
    total, joined = np.logaddexp.reduce(totals), np.concatenate(margins)
    return Point(theta, joined, float(total) - math.log(len(joined)), np.exp(totals - total) @ np.array(descents))


def epochs_of(network: Network, start: Point, method: Method, seed: int) -> Iterator[tuple[int, Point]]:
    """Yield the number of steps taken and the point reached, after each epoch."""
    if method.mode == "plain":
        return _plain(network, start, method, seed)
    steps = _normalised(network, start, method) if method.mode == "normalised" else flow(network, start, method)
    return ((count, point) for count, point in enumerate(steps, 1) if count % STEPS_PER_EPOCH == 0)


def _plain(network: Network, point: Point, method: Method, seed: int) -> Iterator[tuple[int, Point]]:
    def stepped(at: Point) -> Array:
        factor = np.exp(at.log_loss)
        if method.clip is not None:
            factor = min(factor, method.clip / np.linalg.norm(at.descent))
        return np.asarray(at.theta + (method.step_size or _PLAIN_STEP) * factor * at.descent)

    count, size, rng, steps = len(network.x), method.batch_size, np.random.default_rng(seed), 0
    while True:
        if size is None or size >= count:
            theta, steps = stepped(point), steps + 1
        else:
            theta = point.theta
            for batch in np.split(rng.permutation(count), range(size, count, size)):
                theta, steps = stepped(point_at(network, theta, method.loss, batch)), steps + 1
        point = point_at(network, theta, method.loss)
        yield steps, point


def _normalised(network: Network, point: Point, method: Method) -> Iterator[Point]:
    """Take heavy-ball steps on the log of the loss. A step that raises it is undone, unless it is minute.

    At a ReLU's kink every step raises the loss. Minute ones cross it back and forth, and so slide along it.

    Once the data is fitted, longer weights lower the loss in any direction, and the larger the margins, the harder
    it is to turn. So while the direction is still turning, the norm may grow only at a fixed pace.
    """
    velocity = np.zeros_like(point.theta)
    step = method.step_size or (point.norm or 1) / (100 * np.linalg.norm(point.descent) or 1)
    for count in itertools.count():
        velocity = velocity + step * point.descent
        margin = point.soft_minimum(method.loss)
        held = margin > 1 + _PACE * count and margin * point.turning > _SETTLED
        if held:
            velocity -= velocity @ point.theta / point.norm**2 * point.theta
        move = float(np.linalg.norm(velocity)) / (point.norm or 1)
        reach = 0.1 / max(move, 0.1)  # No step moves the weights by more than a tenth.
        theta = (point.theta + reach * velocity) / (math.hypot(1, reach * move) if held else 1)
        trial = point_at(network, theta, method.loss)
        minute = move * max(1, abs(point.log_loss)) ** 0.5 < _LEAST_MOVE
        if trial.finite and (trial.log_loss <= point.log_loss or minute):
            point, velocity, step = trial, _MOMENTUM * reach * velocity, min(_GROW * reach * step, 1e100)
        else:
            velocity, step = 0 * velocity, _SHRINK * step
        yield point


def flow(network: Network, start: Point, method: Method, length: float = math.inf) -> Iterator[Point]:
    """Yield each step of Dormand and Prince's method along gradient flow, for a `length` relative to ‖θ‖.

    The loss falls like 1/t, so time is replaced by that length, which leaves the path as it is. Along a ReLU's kink
    the steps shrink with the tolerance. So while they are short it gives way, up to a hundredfold.
    """
    last, floor, leeway = start, 1e-3 * (start.norm or 1), 1.0

    def velocity(_: float, theta: Array) -> Array:
        nonlocal last
        last = point_at(network, theta.copy(), method.loss)
        size = math.hypot(last.norm, floor)
        return np.asarray(last.descent * size / math.hypot(np.linalg.norm(last.descent), 1e-9 / size))

    absolute = method.tolerance * (start.norm or 1) / math.sqrt(len(start.theta))
    solver = RK45(velocity, 0, start.theta, length, max_step=0.1, rtol=method.tolerance, atol=absolute)
    while solver.status == "running" and last.finite:
        solver.step()
        leeway = min(2 * leeway, _MOST_LEEWAY) if solver.step_size < _SHORT_STEP else max(leeway / 2, 1)
        solver.rtol, solver.atol = leeway * method.tolerance, leeway * absolute
        yield last  # The method's last evaluation is at the end of its step.
