"""What `check` and `check_all` return."""

from dataclasses import dataclass

from ibverify.verify.runs.record import StoredRun
from ibverify.verify.runs.verdicts import Verdicts


@dataclass(frozen=True, repr=False)
class Run(Verdicts):
    """The verdicts of a run, which `save` writes to a folder with their counterexamples and figures."""

    def files(self) -> dict[str, bytes]:
        """Return the files to save. Their `results.json` holds more than `to_json()`: all that a report needs."""
        return StoredRun.of(self).files()
