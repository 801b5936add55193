"""The one finding behind Theorem 3, Theorem 6 and Eq. 89: training can end at a local minimum."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn.kkt import stationary_point
from ibverify.numerics.cnn.svm import separate
from ibverify.output.figure import Figure, Series
from ibverify.verify.cnn.explanations import scripts
from ibverify.verify.cnn.trapped_runs import SHALLOW_RUN
from ibverify.verify.engine.counterexample import Counterexample
from ibverify.verify.explanation.story import Story, measured, one_panel, vector

_STARTS, _SPREAD = 1000, 0.1
_CHECKPOINTS = np.unique(np.geomspace(1, 2000, 60).astype(int))
_RUNS_DRAWN = 5
_TRAINING = (scripts.convolve, scripts.train, scripts.predictor, scripts.is_trapped)


@dataclass(frozen=True)
class _RandomRuns:
    """Runs from random starts: whether each is `trapped`, and its signed `robustness` at each checkpoint."""

    trapped: NDArray[np.bool_]
    robustness: Array


def local_minimum(found: Counterexample) -> Story | None:
    """Tell how Theorem 3 fails."""
    inputs = _inputs(found)
    if not inputs:
        return None
    z = np.array(inputs["sample"])
    limit, rival = np.array([1, 1]) / z.sum(), np.array([1, -1]) / (z[0] - z[1])
    cost, rival_cost = measured(found, "cost"), found.values["least_cost"][0][1]
    high, low = (3 * (2 * each) ** (2 / 3) for each in (cost, rival_cost))  # Eq. 71 for n = L = 2.
    return Story(
        printed="Gradient descent on the exponential loss converges in direction to a predictor $β̄$ that minimises "
        "the induced regulariser $R(β)$ among those with $y β·x ≥ 1$ on every sample (Eq. 5). It is assumed that the "
        "loss tends to 0 and that the gradients converge in direction.",
        example=_example(inputs),
        violation=f"The limit has $R = {high:.4g}$. But $β = {vector(rival)}$ meets the constraint too, and has "
        f"$R = {low:.4g}$. In the units of Eq. 71 that is ${cost:.4g} > {rival_cost:.4g}$, so the limit is a local "
        "minimum only.",
        cause=_cause(inputs),
        correction='Read "a first-order stationary point of Eq. 21" in place of the arg min, as in Theorem 10, from '
        "which Theorem 3 is derived.",
        survives="Theorem 10 is untouched, and so are the bounds on the regulariser in Lemma 5. What the paper derives "
        "from Eq. 5 holds for its global minimisers, but need not hold for every trained network.",
        figure=_landscape(limit, rival),
        script=(*_TRAINING, scripts.regulariser, scripts.costs_too_much),
        inputs=inputs,
    )


def below_the_band(found: Counterexample) -> Story | None:
    """Tell how Theorem 6 fails."""
    printed = (
        "The robustness $ε̄(s)$ at the limit of training obeys $ε̄(1)/√(∏ s_l) ≤ ε̄(s) ≤ ε̄(1)$, where $s_l$ are the "
        "kernel sizes and $ε̄(1)$ is the robustness with kernels of size 1."
    )
    return _below(found, 1 / 2, printed, _one_layer())


def below_the_wider_band(found: Counterexample) -> Story | None:
    """Tell how Eq. 89 fails."""
    printed = (
        "The last line of Theorem 6's proof gives $ε̄(1)/∏ s_l ≤ ε̄(s) ≤ ε̄(1)$ for the robustness $ε̄(s)$ at the limit "
        "of training, where $s_l$ are the kernel sizes. That is the theorem itself for images, and less for signals."
    )
    return _below(found, 1 / 4, printed, "")


def _below(found: Counterexample, factor: float, printed: str, more: str) -> Story | None:
    """Tell how training ends below a lower bound, which is `factor` times the dense model's robustness."""
    inputs = _inputs(found)
    if not inputs:
        return None
    eps, dense = measured(found, "eps"), measured(found, "eps_dense")
    return Story(
        printed=printed,
        example=_example(inputs),
        violation=f"The limit has robustness ${eps:.4g}$, while $ε̄(1) = {dense:.4g}$. So the lower bound is "
        f"${dense:.4g}/{1 / factor:g}$, and ${factor * dense:.4g} > {eps:.4g}$.",
        cause="The proof takes the limit to be a global minimiser of Eq. 5, by Theorem 3, but it can be a local one. "
        + _cause(inputs)
        + more,
        correction="Let $ε̄(s)$ be the robustness of a global minimiser of Eq. 5. The paper's argument then stands.",
        survives="Both bounds hold for global minimisers, and the upper bound holds for every separator, trained or "
        "not. The example says nothing about how often training is trapped on real data, and so nothing against the "
        "paper's experiments.",
        figure=_trajectories(inputs, factor * dense, dense),
        script=(*_TRAINING, scripts.ends_below_bound),
        inputs=inputs | {"factor": factor},
    )


def _inputs(found: Counterexample) -> dict[str, Any]:
    """Return a run in the trap as the scripts take it, or nothing if the counterexample is of another kind."""
    if found.experiment != "limit_in_the_trap":
        return {}
    run = found.instance
    layers = [run["start"]["output"], *run["start"]["kernels"]]
    return {"sample": run["z"][0], "start": layers, "step_size": run["step_size"]}


def _example(inputs: dict[str, Any]) -> str:
    output, first, second = map(vector, inputs["start"])
    return (
        f"Take inputs of length $n = 2$, two kernels of size 2, and one sample $x = {vector(inputs['sample'])}$ with "
        f"$y = 1$. Start from $w = {output}$ and the kernels ${first}$ and ${second}$, with steps of "
        f"${inputs['step_size']:g}$. The loss tends to 0 and the gradients converge in direction, as Theorem 3 "
        f"assumes. Scaled to margin 1, the predictor tends to ${vector([1 / sum(inputs['sample'])] * 2)}$."
    )


def _cause(inputs: dict[str, Any]) -> str:
    trapped = int(_random_runs(*inputs["sample"], inputs["step_size"]).trapped.sum())
    return (
        "The output is a sum over two Fourier modes, constant and alternating, and each is a product of one weight "
        "from every layer. A mode grows faster the larger it already is. So once the constant mode leads by enough, "
        "the other never catches up, even where it is the cheaper way to fit the data. A machine-checked proof shows "
        "this for an open set of samples, starts and step sizes, so it is no exception of measure zero. Of "
        f"{_STARTS} random starts with weights from $N(0, {_SPREAD}^2)$, {trapped} ({100 * trapped / _STARTS:.2g}%) "
        f"fall into this trap within {_CHECKPOINTS[-1]} steps."
    )


def _one_layer() -> str:
    """Return a sentence on the local minimum that a single convolution has below the band."""
    z, kernels = SHALLOW_RUN.z, SHALLOW_RUN.start.kernels
    point, bound = stationary_point(z, kernels), 1 / norm(separate(z).w) / math.sqrt(len(kernels[0]))
    if not (point.strict_minimum and point.robustness < bound):
        return ""
    return (
        f" A single layer has such a local minimum too. For $s = {len(kernels[0])}$ and the samples ${vector(z[0])}$ "
        f"and ${vector(z[1])}$, both with $y = 1$, Newton's method finds a strict local minimum of Eq. 21 whose "
        f"robustness is ${point.robustness:.4g}$, against a bound of ${bound:.4g}$. We have not seen training reach "
        "that one from a small random start."
    )


@lru_cache(maxsize=4)
def _random_runs(first: float, second: float, step_size: float) -> _RandomRuns:
    """Train on the sample with these two entries, from the same random starts every time."""
    z = np.array([[first], [second]])
    layers, robustness = np.random.default_rng(0).normal(0, _SPREAD, (3, 2, _STARTS)), []
    for steps in np.diff(_CHECKPOINTS, prepend=0):
        layers = scripts.train(z, layers, step_size, steps)
        beta = scripts.predictor(z, layers)
        robustness.append((beta * z).sum(axis=0) / np.linalg.norm(beta, axis=0))
    return _RandomRuns(scripts.is_trapped(z, layers), np.array(robustness).T)


def _landscape(limit: Array, rival: Array) -> Figure:
    """Draw the regulariser along the line through both predictors, on which the margin is 1."""
    line = limit[:, None] + (rival - limit)[:, None] * np.arange(-30, 131) / 100
    return one_panel(
        "The regulariser has two minima among the predictors of margin 1.",
        "first entry of the predictor β",
        "regulariser R(β)",
        Series("predictors of margin 1", line[0].tolist(), scripts.regulariser(line).tolist()),
        Series("where this run ends", [float(limit[0])], [float(scripts.regulariser(limit))], "points"),
        Series("the global minimiser", [float(rival[0])], [float(scripts.regulariser(rival))], "points"),
    )


def _trajectories(inputs: dict[str, Any], bound: float, dense: float) -> Figure:
    runs = _random_runs(*inputs["sample"], inputs["step_size"])

    def lines(label: str, chosen: NDArray[np.bool_]) -> Series:
        """Return one series for several runs, with a gap between each and the next."""
        rows = runs.robustness[chosen][:_RUNS_DRAWN].round(4).tolist()
        steps = [*map(float, _CHECKPOINTS), math.nan] * len(rows)
        return Series(f"{label} ({chosen.sum()} of {_STARTS})", steps, [y for row in rows for y in (*row, math.nan)])

    return one_panel(
        f"The first {_RUNS_DRAWN} runs of each kind. The distance is negative while the sample is misclassified.",
        "steps of gradient descent",
        "distance to the boundary",
        lines("trapped", runs.trapped),
        lines("not trapped", ~runs.trapped),
        Series("upper bound", (), [dense], "level"),
        Series("lower bound", (), [bound], "level"),
        log_x=True,
    )
