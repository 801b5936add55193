"""The `tightness` command: how near a local optimiser gets to each bound, for one architecture at a time.

It starts from Gaussian instances and is told no witness. Slack is taken at the end of the measured
interval that is furthest from the bound, so the true gap is no larger than the one reported.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ibverify.errors import InputError, require_integer
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.device import single_blas_thread, use_device
from ibverify.numerics.seeds import random_stream
from ibverify.output.figure import Figure, Panel, Series
from ibverify.output.result import Result, document
from ibverify.output.table import Table
from ibverify.progress import Progress
from ibverify.theory.claim import Claim
from ibverify.theory.evaluation import Outcome
from ibverify.theory.formula import conjuncts
from ibverify.theory.ledger import select_claims
from ibverify.verify.engine.draws import Choice, Choices, RandomDraw
from ibverify.verify.engine.experiment import Experiment, experiments_for
from ibverify.verify.engine.laboratory import Laboratory, Sample
from ibverify.verify.engine.results import Tightest, percentage
from ibverify.verify.engine.search import minimise_slack
from ibverify.verify.engine.settings import Settings
from ibverify.verify.engine.trial import Trial

BOUNDS = ("cnn.fourier_bound", "cnn.lemma5", "cnn.lemma5.2d", "cnn.thm6.corrected")

_CANDIDATES = 60
_EVALUATIONS = 150
_POLISHING = (0.3, 0.1, 0.03)  # Restarts from the best instance, each within a smaller reach.
_TIGHT = 1e-3


@dataclass(frozen=True)
class Approach:
    claim: str
    architecture: Architecture
    tightest: Tightest

    @property
    def network(self) -> str:
        shape = self.architecture
        return f"{shape.dim}D n={shape.n} s={','.join(map(str, shape.kernel_sizes))}"


@dataclass(frozen=True, repr=False)
class Tightness(Result):
    """A negative slack would be a counterexample, and makes `exit_code` 1."""

    results: tuple[Approach, ...]
    seed: int

    @property
    def exit_code(self) -> int:
        return int(any(result.tightest.slack < 0 for result in self.results))

    def table(self) -> Table:
        rows = tuple((r.claim, r.network, percentage(r.tightest.slack), r.tightest.inequality) for r in self.results)
        return Table(("claim", "network", "least slack", "inequality"), rows)

    def to_json(self) -> dict[str, Any]:
        results = [
            {
                "id": result.claim,
                "n": result.architecture.n,
                "dim": result.architecture.dim,
                "kernels": list(result.architecture.kernel_sizes),
                **vars(result.tightest),
            }
            for result in self.results
        ]
        return document("tightness", seed=self.seed, results=results)

    @property
    def figures(self) -> tuple[Figure, ...]:
        networks = tuple(dict.fromkeys(result.network for result in self.results))
        curves: dict[tuple[str, str], list[Approach]] = {}
        for result in self.results:
            curves.setdefault((result.claim, result.tightest.inequality), []).append(result)
        series = []
        for (claim, inequality), found in curves.items():
            parts = [other for name, other in curves if name == claim]
            label = claim + f", part {parts.index(inequality) + 1}" * (len(parts) > 1)
            places = [networks.index(result.network) for result in found]
            series.append(Series(label, places, [100 * result.tightest.slack for result in found], "points"))
        panel = Panel("network", "least slack (%)", tuple(series), x_names=networks)
        return (Figure("tightness", "How near the search came to each bound", "", (panel,)),)


class _PinnedDraw(RandomDraw):
    """Fixes the architecture, and draws plain Gaussian arrays, which favour no witness."""

    def __init__(self, rng: np.random.Generator, pins: Mapping[str, int]) -> None:
        super().__init__(rng)
        self._pins = pins

    def _pick(self, name: str, blank: Choice) -> Array:
        if name in self._pins:
            return np.asarray(float(self._pins[name]))
        return self._rng.standard_normal(blank.values.shape) if blank.values.ndim else super()._pick(name, blank)


def tightness(
    *patterns: str,
    kernels: Iterable[Iterable[int] | int] = (2,),
    n: int = 4,
    dim: int = 1,
    starts: int = 4,
    seed: int = 0,
    device: str = "auto",
    progress: Progress | None = None,
) -> Tightness:
    """Search each inequality of the linear CNN claims that match, on each network, from `starts` instances."""
    claims = select_claims(patterns or BOUNDS)
    shape = (require_integer("n", n, 1),) * min(require_integer("dim", dim, 1), 3)
    networks = [Architecture.for_input(shape, sizes) for sizes in kernels]
    work = [(claim, network) for claim in claims for network in networks]
    results: list[Approach] = []
    with use_device(device) as resolved, single_blas_thread():
        laboratory = Laboratory(Settings(seed=seed, device=resolved))
        for done, (claim, network) in enumerate(work):
            if progress:
                progress(done, len(work), f"{claim.id}, kernels {network.kernel_sizes}")
            results += _approach(claim, network, laboratory, require_integer("starts", starts, 1))
    if not results:
        raise InputError(
            "None of these claims has an inequality that is measured on such a network. "
            f"The instances are small: try {BOUNDS[-1]} with --n 4 --kernels 2."
        )
    return Tightness(tuple(results), seed)


def _approach(claim: Claim, network: Architecture, laboratory: Laboratory, starts: int) -> Iterator[Approach]:
    pins = {"dim": network.dim, "n": network.n, "depth": network.depth}
    pins |= {f"s{layer}": size for layer, size in enumerate(network.kernel_sizes)}
    trial = Trial(claim, laboratory, starts)
    for experiment in experiments_for(claim):
        for choices in _candidates(experiment, pins, laboratory.settings.seed):
            trial.judge(laboratory.replayed(experiment, choices))
    drawn = trial.having(Outcome.SATISFIED)
    for part in range(len(conjuncts(claim.states))):
        for start in _ranked(trial, drawn, part)[:starts]:
            _search(trial, start, part, reach=1.0)
        for reach in _POLISHING:
            for start in _ranked(trial, list(trial.judged), part)[:1]:
                _search(trial, start, part, reach)
    return (Approach(claim.id, network, found) for found in trial.tightest(Outcome.UNDECIDED))


def _ranked(trial: Trial, samples: list[Sample], part: int) -> list[Sample]:
    slacks = {s: slack for s in samples for slack in trial.judged[s].slacks[part : part + 1] if slack is not None}
    return sorted(slacks, key=slacks.__getitem__)


def _search(trial: Trial, start: Sample, part: int, reach: float) -> None:
    def slack_of(choices: Choices) -> float | None:
        judgement = trial.judge(trial.laboratory.replayed(start.experiment, choices))
        return judgement.slacks[part] if judgement.slacks else None

    best = trial.judged[_ranked(trial, list(trial.judged), part)[0]].slacks[part]
    if best is not None and best > _TIGHT:
        minimise_slack(start.choices or {}, slack_of, _EVALUATIONS, reach=reach, enough=_TIGHT)


def _candidates(experiment: Experiment[Any], pins: Mapping[str, int], seed: int) -> Iterator[Choices]:
    """None, if the experiment's generator does not reach this architecture."""
    for index in range(_CANDIDATES if experiment.generate else 0):
        draw = _PinnedDraw(random_stream(seed, "tightness", experiment.name, index), pins)
        experiment.generate(draw)  # type: ignore[misc]
        if all(name in draw.choices and draw.choices[name].values == value for name, value in pins.items()):
            yield draw.choices
