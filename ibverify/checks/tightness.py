"""The `tightness` command: how near a local optimiser gets to each bound, for one choice of sizes at a time.

It starts from Gaussian instances and is told no witness. Slack is taken at the end of the measured
interval that is furthest from the bound, so the true gap is no larger than the one reported.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ibverify.errors import InputError, require_integer
from ibverify.language.evaluation import Outcome
from ibverify.ledger.index import Selector, all_claims, select_claims
from ibverify.numerics.device import single_blas_thread, use_device
from ibverify.output.figure import Figure, Panel, Series
from ibverify.output.result import Record, Result, document
from ibverify.output.table import Table
from ibverify.progress import Progress
from ibverify.verify.conjectures.vocabulary import Sizes, vocabularies
from ibverify.verify.engine.driver import search
from ibverify.verify.engine.laboratory import Laboratory
from ibverify.verify.engine.results import Tightest, percentage
from ibverify.verify.engine.settings import Settings
from ibverify.verify.engine.strategies import PinnedDraws, Walk
from ibverify.verify.engine.trial import Trial
from ibverify.verify.experiments import experiments_for

_EVALUATIONS = 150
_POLISHING = (0.3, 0.1, 0.03)  # Restarts from the best instance, each within a smaller reach.
_TIGHT = 1e-3


@dataclass(frozen=True)
class Approach:
    """The least slack that the search reached in one inequality of a claim, at one choice of sizes."""

    claim: str
    sizes: Sizes
    tightest: Tightest

    @property
    def network(self) -> str:
        return self.sizes.label

    @property
    def architecture(self) -> object:
        return self.sizes.model


@dataclass(frozen=True, repr=False)
class Tightness(Result):
    """What `tightness` found for each inequality. A negative slack is a counterexample, and makes `exit_code` 1."""

    results: tuple[Approach, ...]
    seed: int

    RECORD_KEYS = ("id", "network", "inequality")

    @property
    def exit_code(self) -> int:
        return int(any(result.tightest.slack < 0 for result in self.results))

    def records(self) -> list[Record]:
        return [
            {"id": r.claim, "network": r.network, "inequality": r.tightest.inequality, "slack": r.tightest.slack}
            for r in self.results
        ]

    def table(self) -> Table:
        rows = tuple((r.claim, r.network, percentage(r.tightest.slack), r.tightest.inequality) for r in self.results)
        return Table(("claim", "network", "least slack", "inequality"), rows)

    def to_json(self) -> dict[str, Any]:
        results = [{"id": result.claim, **result.sizes.described, **vars(result.tightest)} for result in self.results]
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
            label = f"{claim}, part {parts.index(inequality) + 1}" if len(parts) > 1 else claim
            places = [networks.index(result.network) for result in found]
            series.append(Series(label, places, [100 * result.tightest.slack for result in found], "points"))
        panel = Panel("network", "least slack (%)", tuple(series), x_names=networks)
        return (Figure("tightness", "How near the search came to each bound", "", (panel,)),)


def tightness(
    *patterns: Selector,
    kernels: Iterable[Iterable[int] | int] = (2,),
    n: int = 4,
    dim: int = 1,
    starts: int = 4,
    seed: int = 0,
    device: str = "auto",
    progress: Progress | None = None,
) -> Tightness:
    """Search for the instance of least slack in each inequality of some claims.

    Args:
        patterns: Claims, ids, globs or .py files. By default the bounds that each paper names for this purpose.
        kernels: For linear CNNs, the networks to search one by one: `[2, (2, 2)]` is two networks.
        n: For linear CNNs, the side of the input. The generators of other claims choose their own sizes.
        dim: For linear CNNs, 1 for signals and 2 for images.
        starts: The number of local searches for each inequality.
        seed: The same seed gives the same result.
        device: Where torch computes: "auto", "cpu" or "cuda".
        progress: Called before each search.

    Returns:
        The least slack of each inequality, with the instance that has it.

    Example:
        >>> ibverify.tightness("cnn.fourier_bound", starts=1).results[0].tightest.slack < 0.01
        True
    """
    vocabulary, kernels = vocabularies(), list(kernels)
    claims = select_claims(patterns or [name for words in vocabulary.values() for name in words.bounds])
    work = []
    for claim in claims:
        words = vocabulary.get(claim.id.partition(".")[0]) if claim in all_claims() else None
        work += [(claim, sizes) for sizes in (words.sizes(n, dim, kernels) if words and words.sizes else [Sizes()])]
    results: list[Approach] = []
    with use_device(device) as resolved, single_blas_thread():
        laboratory = Laboratory(Settings(seed=seed, device=resolved))
        for done, (claim, sizes) in enumerate(work):
            if progress:
                progress(done, len(work), f"{claim.id}, {sizes.label}")
            trial = Trial(claim, laboratory, require_integer("starts", starts, 1))
            experiments = [experiment for experiment in experiments_for(claim) if experiment.generate]
            search(trial, [PinnedDraws(experiment, sizes.draws) for experiment in experiments])
            search(trial, [Walk(experiment, _EVALUATIONS, _POLISHING, _TIGHT) for experiment in experiments])
            results += (Approach(claim.id, sizes, found) for found in trial.tightest(Outcome.UNDECIDED))
    if not results:
        raise InputError(
            "None of these claims has an inequality that a generator reaches at these sizes. "
            "The instances are small: try cnn.thm6.corrected with --n 4 --kernels 2."
        )
    return Tightness(tuple(results), seed)
