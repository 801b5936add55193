"""Running claims of the ledger."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from ibverify.numerics.device import single_blas_thread, use_device
from ibverify.theory.claim import Claim
from ibverify.theory.ledger import select_claims
from ibverify.verify.examiner import Examiner
from ibverify.verify.experiment import Experiment, experiments_for
from ibverify.verify.laboratory import Laboratory
from ibverify.verify.results import Run
from ibverify.verify.settings import Settings

Progress: TypeAlias = Callable[[int, int, str], None]
"""Called before each piece of work, with how many are done, how many there are, and its name."""


def check(
    *patterns: str,
    seed: int = 0,
    profile: str = "quick",
    examples: int | None = None,
    device: str = "auto",
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Run:
    """Check the claims that match these ids or globs. A claim's result does not depend on the others chosen."""
    settings = Settings(seed=seed, profile=profile, examples=examples, device=device, timeout=timeout)
    run = run_claims(select_claims(patterns), settings, progress=progress)
    return replace(run, named=frozenset(patterns))


def check_all(
    *,
    seed: int = 0,
    profile: str = "quick",
    examples: int | None = None,
    device: str = "auto",
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Run:
    """Check every claim. `exit_code` 0 means that all came out as expected, refutations included."""
    return check("*", seed=seed, profile=profile, examples=examples, device=device, timeout=timeout, progress=progress)


def run_claims(
    claims: Sequence[Claim],
    settings: Settings,
    experiments_of: Callable[[Claim], Sequence[Experiment[Any]]] = experiments_for,
    progress: Progress | None = None,
) -> Run:
    results = []
    with use_device(settings.device) as device, single_blas_thread():
        laboratory = Laboratory(replace(settings, device=device))
        examiner = Examiner(laboratory, experiments_of)
        for done, claim in enumerate(claims):
            if progress:
                progress(done, len(claims), claim.id)
            results.append(examiner.result(claim))
    return Run(tuple(results), laboratory.settings)
