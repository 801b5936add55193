"""Gets the outcome of each unit: it is read from the store, sent to a pool of workers, or computed here."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from ibverify.progress import Progress
from ibverify.theory.ledger import is_built_in
from ibverify.verify.engine.experiment import own_data_cases
from ibverify.verify.engine.settings import Settings
from ibverify.verify.runs.config import names_a_file
from ibverify.verify.runs.durations import expected_seconds, spoken
from ibverify.verify.runs.examiner import Examiner
from ibverify.verify.runs.pools import Pool, Processes, Task, useful_jobs
from ibverify.verify.runs.provenance import versions
from ibverify.verify.runs.store import Store
from ibverify.verify.runs.units import Outcome, Unit

_WORTH_A_WARNING = 180

_log = logging.getLogger("ibverify")


@dataclass
class Dispatcher:
    """Collects the `outcomes` of a run's units.

    Only the ledger's own units are stored or sent away, since the checksum of the code covers nothing else. With
    `chooses_jobs`, a `pool` of local processes is started if the work is worth it. A cluster has its own
    `remote_settings`, in which the device may still be "auto", and its own `remote_store`. `planned` is the number of
    units that the whole run is expected to have.
    """

    examiner: Examiner
    store: Store | None = None
    pool: Pool | None = None
    progress: Progress | None = None
    chooses_jobs: bool = False
    remote_settings: Settings | None = None
    remote_store: Store | None = None
    planned: int = 0
    outcomes: dict[Unit, Outcome] = field(default_factory=dict)

    def complete(self, units: Sequence[Unit]) -> None:
        """Add the outcomes of these units, and store each as soon as it is there."""
        is_first = not self.outcomes
        for unit in filter(self._is_ours, units):
            stored = (store.load(unit, self._data_of(unit)) for store in (self.store, self.remote_store) if store)
            if outcome := next(filter(None, stored), None):
                self.outcomes[unit] = outcome
        todo = [unit for unit in units if unit not in self.outcomes]
        if len(todo) < len(units):
            _log.info("%d of %d units are done already.", len(units) - len(todo), len(units))
        sent = self._to_send(todo)
        if is_first:
            self._announce(todo)
        self.planned = max(self.planned, len(self.outcomes) + len(todo))
        for unit in todo:
            if unit not in sent:
                self._report(unit)
                self._keep(self.store, unit, *self.examiner.timed(unit))
        if self.pool and sent:
            for finished in self.pool.run(self._tasks(sent), self.remote_settings or self.examiner.settings):
                self._report(finished[0])
                self._keep(self.remote_store if self.other_places() else self.store, *finished)

    def other_places(self) -> list[tuple[str, str]]:
        """Return each device and version of torch that a cluster has used, and that is not this process's."""
        if not (self.pool and self.remote_settings):
            return []
        return sorted(self.pool.places - {(self.examiner.settings.device, versions()["torch"])})

    def close(self) -> None:
        """Stop the workers."""
        if self.pool:
            self.pool.close()

    def _to_send(self, units: Sequence[Unit]) -> list[Unit]:
        """Return the units that go to the pool, and have its workers start up."""
        settings = self.examiner.settings
        sent = [unit for unit in units if self._is_ours(unit) and not self._data_of(unit)]
        if self.chooses_jobs and not self.pool:
            jobs = useful_jobs([expected_seconds(unit, settings) for unit in sent], settings.device)
            self.pool = Processes(jobs) if jobs > 1 else None
        if not (self.pool and sent):
            return []
        self.pool.prepare(sent)
        return sent

    def _keep(self, store: Store | None, unit: Unit, outcome: Outcome, seconds: float) -> None:
        self.outcomes[unit] = outcome
        if store and self._is_ours(unit):
            store.save(unit, outcome, seconds, self._data_of(unit))

    def _report(self, unit: Unit) -> None:
        if self.progress:
            self.progress(len(self.outcomes), self.planned, unit.name)

    def _announce(self, units: Sequence[Unit]) -> None:
        """Say how long the units will take, if that is long or the profile is `paper`."""
        settings = self.examiner.settings
        seconds = [expected_seconds(unit, settings) for unit in units] or [0.0]
        wait = max(sum(seconds) / (self.pool.size if self.pool else 1), *seconds)
        if units and (wait > _WORTH_A_WARNING or settings.profile == "paper"):
            changed = " Changed settings are not counted." if settings.claims or settings.examples else ""
            resuming = "" if self.store else " With --out DIR it can be stopped and resumed."
            _log.info("This will take roughly %s on a recent CPU.%s%s", spoken(wait), changed, resuming)

    def _is_ours(self, unit: Unit) -> bool:
        """Tell whether a unit depends on nothing of the user's: neither on code, nor on a file in its settings."""
        changes = self.examiner.settings.claims.get(unit.claim.id, {})
        return is_built_in(unit.claim) and not names_a_file(changes)

    def _data_of(self, unit: Unit) -> str:
        """Return the checksum of the user's dataset if the unit reads it, and otherwise nothing."""
        settings = self.examiner.settings
        if unit.is_proof or not settings.data:
            return ""
        return settings.data_checksum if own_data_cases(self.examiner.experiments_of(unit.claim)) else ""

    def _tasks(self, units: Sequence[Unit]) -> list[Task]:
        """Group the units for the workers, longest first. Those that share an experiment or lemmas go together."""
        settings, experiments_of = self.examiner.settings, self.examiner.experiments_of
        groups: list[tuple[set[object], list[Unit]]] = []
        for unit in units:
            shared = set[object]([unit.claim.source.paper] if unit.is_proof else experiments_of(unit.claim))
            joined = [group for group in groups if group[0] & shared]
            groups = [group for group in groups if not group[0] & shared]
            groups.append((shared.union(*(keys for keys, _ in joined)), [u for _, us in joined for u in us] + [unit]))
        return sorted((us for _, us in groups), key=lambda us: -sum(expected_seconds(unit, settings) for unit in us))
