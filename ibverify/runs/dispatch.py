"""Turns units into jobs of the stored map, and decides which are stored, and which go to a worker together."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from importlib import resources
from typing import Any

from ibverify.language.claim import Claim
from ibverify.language.description import describe
from ibverify.language.variables import TypedLemma
from ibverify.ledger.claim_files import measured_in
from ibverify.ledger.index import is_built_in
from ibverify.runs.config import names_a_file
from ibverify.runs.examiner import Examiner
from ibverify.runs.pools import Cluster, pool_for, useful_jobs
from ibverify.runs.provenance import code_version, versions
from ibverify.runs.stored_map import DIED, Job, StoredMap
from ibverify.runs.units import Outcome, Unit, decode, encode, is_settled
from ibverify.verify.engine.experiment import own_data_cases
from ibverify.verify.engine.settings import Settings

_WORTH_A_WARNING = 180

_log = logging.getLogger("ibverify")
_examiner = lru_cache(maxsize=1)(Examiner)  # A worker's examiner lives on, so that units share their measurements.


def complete(units: Sequence[Unit], examiner: Examiner, work: StoredMap, chooses_jobs: bool) -> dict[Unit, Outcome]:
    """Return the outcomes of these units. With `chooses_jobs`, local processes are started if the work is worth it."""
    settings, is_first = examiner.settings, not work.outcomes
    jobs = [_job(unit, examiner, is_kept=work.store is not None) for unit in units]
    # A cluster's workers have their own builds of torch, whose results count only on a cluster.
    anywhere = isinstance(work.pool, Cluster)
    todo = list(work.missing(jobs, "units", lambda found: anywhere or found["torch"] == versions()["torch"]))
    sent = {job.key: job for job in todo if _is_portable(job.key, examiner)}
    if chooses_jobs and not work.pool:
        count = useful_jobs([expected_seconds(unit, settings) for unit in sent], settings.device)
        work.pool = pool_for(count, None, len(sent))
    if is_first and todo:
        _announce([expected_seconds(job.key, settings) for job in todo], settings, work)
    work.planned = max(work.planned, len(work.outcomes) + len(todo))
    work.compute([[job for job in todo if not (work.pool and job.key in sent)]], here=True)
    if work.pool:
        remote = partial(_perform_named, replace(settings, data=None))
        batches = _batches(list(sent), examiner)
        work.compute([replace(sent[unit], call=partial(remote, unit.name)) for unit in batch] for batch in batches)
    found = {unit: work.outcomes[unit] or unit.failed(DIED) for unit in units}
    return {unit: decode(unit, it["encoded"]) if isinstance(it, dict) else it for unit, it in found.items()}


def _job(unit: Unit, examiner: Examiner, *, is_kept: bool) -> Job:
    """Return the job that does a unit here. It can be stored if it depends on no code of the user's, and on no file."""
    claim, settings = unit.claim, examiner.settings
    text = claim.text if isinstance(claim, TypedLemma) and claim not in measured_in and not unit.is_proof else ""
    changes = settings.claims.get(claim.id, {})
    if not (is_kept and (text or is_built_in(claim))) or names_a_file(changes):
        return Job(unit, unit.name, lambda: (examiner.perform(unit), False))
    inputs: dict[str, Any] = {"unit": unit.name, "code": code_version(), "claim": describe(claim), "text": text}
    if text and claim.uses:
        inputs["uses"] = _texts_behind(claim)
    if not unit.is_proof:
        inputs |= {name: getattr(settings, name) for name in ("seed", "profile", "examples", "device")}
        inputs |= {"changes": changes, "data": settings.data_checksum if _reads_data(unit, examiner) else ""}
    return Job(unit, unit.name, partial(_perform, examiner, unit), inputs)


def _texts_behind(claim: Claim) -> list[str]:
    """Return the texts of the lemmas that one uses, directly or not."""
    found = list(claim.uses)
    for lemma in found:
        found += (used for used in lemma.uses if used not in found)
    return [lemma.text for lemma in found if isinstance(lemma, TypedLemma)]


def _is_portable(unit: Unit, examiner: Examiner) -> bool:
    """Tell whether a worker can do a unit from its name and the settings alone."""
    changes = examiner.settings.claims.get(unit.claim.id, {})
    return is_built_in(unit.claim) and not names_a_file(changes) and not _reads_data(unit, examiner)


def _reads_data(unit: Unit, examiner: Examiner) -> bool:
    return bool(examiner.settings.data and not unit.is_proof and own_data_cases(examiner.experiments_of(unit.claim)))


def expected_seconds(unit: Unit, settings: Settings) -> float:
    """Return the CPU time that `scripts/record_durations.py` last recorded for a unit, whatever its settings."""
    return float(_durations().get(settings.profile, {}).get(unit.name, 0.3 * settings.effort))


@cache
def _durations() -> dict[str, dict[str, float]]:
    return dict(json.loads((resources.files("ibverify.runs") / "durations.json").read_bytes()))


def _announce(seconds: Sequence[float], settings: Settings, work: StoredMap) -> None:
    """Say how long units of these durations will take, if that is long or the profile is `paper`."""
    wait = max(sum(seconds) / (work.pool.size if work.pool else 1), *seconds)
    if wait > _WORTH_A_WARNING or settings.profile == "paper":
        minutes = max(1, round(wait / 60))
        spoken = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{minutes} minute{'s' if minutes > 1 else ''}"
        changed = " Changed settings are not counted." if settings.claims or settings.examples else ""
        resuming = "" if work.store else " With --out DIR it can be stopped and resumed."
        _log.info("This will take roughly %s on a recent CPU.%s%s", spoken, changed, resuming)


def _batches(units: Sequence[Unit], examiner: Examiner) -> list[list[Unit]]:
    """Group the units for the workers, longest first. Those that share an experiment or lemmas go together."""
    settings, experiments_of = examiner.settings, examiner.experiments_of
    groups: list[tuple[set[object], list[Unit]]] = []
    for unit in units:
        shared = set[object]([unit.claim.source.paper] if unit.is_proof else experiments_of(unit.claim))
        joined = [group for group in groups if group[0] & shared]
        groups = [group for group in groups if not group[0] & shared]
        groups.append((shared.union(*(keys for keys, _ in joined)), [u for _, us in joined for u in us] + [unit]))
    return sorted((us for _, us in groups), key=lambda us: -sum(expected_seconds(unit, settings) for unit in us))


def _perform(examiner: Examiner, unit: Unit) -> tuple[dict[str, Any], bool]:
    outcome = examiner.perform(unit)
    return {"encoded": encode(outcome), "torch": versions()["torch"]}, is_settled(outcome)


def _perform_named(settings: Settings, name: str) -> tuple[dict[str, Any], bool]:
    return _perform(_examiner(settings), Unit.named(name))
