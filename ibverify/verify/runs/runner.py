"""Running claims: those of the ledger, and those of users' files."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from ibverify.data.datasets import Dataset, load_dataset
from ibverify.errors import InputError, require_integer
from ibverify.numerics.device import resolve_device, usable_cores
from ibverify.progress import Progress
from ibverify.theory.claim import Claim
from ibverify.theory.ledger import all_claims, select_claims
from ibverify.verify.engine.experiment import experiments_for, own_data_cases
from ibverify.verify.engine.settings import Settings
from ibverify.verify.runs.config import read_settings, require_valid_changes
from ibverify.verify.runs.dispatch import Dispatcher
from ibverify.verify.runs.examiner import Examiner, ExperimentsOf, final_result, premises
from ibverify.verify.runs.pools import Cluster, Pool, Processes
from ibverify.verify.runs.run import Run
from ibverify.verify.runs.store import Store
from ibverify.verify.runs.units import Unit, units_of


def check(
    *patterns: str | Path,
    seed: int | None = None,
    profile: str | None = None,
    examples: int | None = None,
    device: str | None = None,
    timeout: float | None = None,
    config: str | Path | None = None,
    data: str | Path | Dataset | None = None,
    store: str | Path | None = None,
    jobs: int = 1,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Run:
    """Check the claims that match these ids, globs or .py files. A claim's result does not depend on the others.

    The first five settings come from the TOML file `config` unless they are given, and otherwise are seed 0, the
    quick profile and device "auto". `data` is a dataset on which the CNN bounds are tested as well. Finished
    work is kept in the folder `store`, and the same call resumes from it. `jobs` local processes, or the Dask
    scheduler at the address `cluster`, share the work and give the same results.
    """
    settings = read_settings(config, seed=seed, profile=profile, examples=examples, device=device, timeout=timeout)
    if require_integer("jobs", jobs, 1) > 1 and cluster is not None:
        raise InputError("--jobs uses this machine and --cluster uses Dask's workers. Give one of them.")
    claims = select_claims(patterns)
    require_valid_changes(settings, claims)
    if data is not None:
        settings = _with_data(settings, load_dataset(data, progress=progress), claims)
    # A cluster's workers may have a GPU where this machine has none.
    if cluster is None or settings.device == "auto":
        settings = replace(settings, device=resolve_device(settings.device))
    kept = None if store is None else Store(store, settings)
    with ExitStack() as stack:
        pool: Pool | None = None
        if cluster is not None or jobs > 1:
            pool = Processes(min(jobs, usable_cores())) if cluster is None else Cluster(cluster)
            stack.enter_context(closing(pool))
        run = _run(claims, Dispatcher(Examiner(settings), kept, pool, progress))
    on_data = frozenset(claim.id for claim in claims if settings.data and own_data_cases(experiments_for(claim)))
    return replace(run, named=frozenset(map(str, patterns)), on_data=on_data)


def check_all(
    *,
    seed: int | None = None,
    profile: str | None = None,
    examples: int | None = None,
    device: str | None = None,
    timeout: float | None = None,
    config: str | Path | None = None,
    data: str | Path | Dataset | None = None,
    store: str | Path | None = None,
    jobs: int = 1,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Run:
    """`check` for every claim. `exit_code` 0 means that all came out as expected, refutations included."""
    return check("*", **locals())


def run_claims(
    claims: Sequence[Claim],
    settings: Settings,
    experiments_of: ExperimentsOf = experiments_for,
    progress: Progress | None = None,
) -> Run:
    """Any claims with any experiments, in this process."""
    examiner = Examiner(replace(settings, device=resolve_device(settings.device)), experiments_of)
    return _run(claims, Dispatcher(examiner, progress=progress))


def _run(claims: Sequence[Claim], dispatcher: Dispatcher) -> Run:
    """A proof's premises are examined too, though only the claims asked for are reported."""
    outcomes, wanted = dispatcher.outcomes, dict.fromkeys(claims)
    while wanted:
        dispatcher.complete([unit for claim in wanted for unit in units_of(claim)])
        wanted = {used: None for claim in wanted for used in premises(claim, outcomes) if Unit(used) not in outcomes}
    return Run(tuple(final_result(claim, outcomes) for claim in claims), dispatcher.examiner.settings)


def _with_data(settings: Settings, data: Dataset, claims: Sequence[Claim]) -> Settings:
    if not (readers := [reader for claim in claims for reader in own_data_cases(experiments_for(claim))]):
        able = ", ".join(claim.id for claim in all_claims() if own_data_cases(experiments_for(claim)))
        raise InputError(f"None of these claims is tested on --data. Choose from {able}.")
    for require_usable in dict.fromkeys(reader.require_usable for reader in readers):
        require_usable(data)
    return replace(settings, data=data)
