"""What `check` and `check_all` return."""

from dataclasses import dataclass
from pathlib import Path

from ibverify.runs.record import StoredRun, save_run
from ibverify.runs.verdicts import Verdicts


@dataclass(frozen=True, repr=False)
class Run(Verdicts):
    """The verdicts of a run, which `save` writes to a folder with their counterexamples and figures."""

    def files(self) -> dict[str, bytes]:
        """Return the files to save. Their `results.json` holds more than `to_json()`: all that a report needs."""
        return StoredRun.of(self).files()

    def save(self, folder: str | Path) -> None:
        """Write the results, the counterexamples and the figures. An earlier run in that folder is moved aside."""
        save_run(folder, self.files(), self.settings.claims)
