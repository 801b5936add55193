"""Finished units in a folder. Each file is named by all that its outcome depends on, and carries a checksum."""

import hashlib
import json
import logging
from pathlib import Path
from typing import Any

from ibverify.output.folders import reserve_folder, write_files
from ibverify.output.result import FORMAT_VERSION, as_json, document
from ibverify.theory.description import describe
from ibverify.verify.engine.settings import Settings
from ibverify.verify.runs.provenance import code_version
from ibverify.verify.runs.units import Outcome, Unit, decode, encode, is_settled

FOLDER = "units"

_log = logging.getLogger("ibverify")


class Store:
    """The finished units of runs in one folder, from which a run with the same settings resumes.

    Units from `elsewhere`, a cluster with another device or build of torch, are kept apart from this machine's.
    """

    def __init__(self, folder: str | Path, settings: Settings, *, elsewhere: bool = False) -> None:
        self._folder, self._settings, self._elsewhere = Path(folder), settings, elsewhere
        reserve_folder(folder)

    def load(self, unit: Unit, data: str = "") -> Outcome | None:
        """Return a unit's stored outcome, or None. `data` is the checksum of the user's data, if the unit reads it."""
        inputs = self._inputs(unit, data)
        path = self._folder / _name(unit, inputs)
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            if (stored["format_version"], stored["inputs"]) != (FORMAT_VERSION, inputs):
                raise ValueError("it is not the unit that its name says")
            if stored["sha256"] != _digest(stored["outcome"]):
                raise ValueError("its checksum does not match")
            return decode(unit, stored["outcome"])
        except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
            _log.warning("%s is damaged (%s), and is computed again.", path, error)
            return None

    def save(self, unit: Unit, outcome: Outcome, seconds: float, data: str = "") -> None:
        """Store an outcome, unless another try might give a better one."""
        if is_settled(outcome):
            inputs, content = self._inputs(unit, data), json.loads(as_json(encode(outcome)))
            stored = document("unit", inputs=inputs, seconds=seconds, sha256=_digest(content), outcome=content)
            write_files(self._folder, {_name(unit, inputs): as_json(stored).encode()})

    def _inputs(self, unit: Unit, data: str) -> dict[str, Any]:
        """Return all that a unit's outcome depends on."""
        inputs: dict[str, Any] = {"unit": unit.name, "code": code_version(), "claim": _digest(describe(unit.claim))}
        if self._elsewhere:
            inputs["elsewhere"] = True
        if unit.is_proof:
            return inputs
        shared = {name: getattr(self._settings, name) for name in ("seed", "profile", "examples", "device")}
        return inputs | shared | {"changes": self._settings.claims.get(unit.claim.id, {}), "data": data}


def _name(unit: Unit, inputs: dict[str, Any]) -> str:
    return f"{FOLDER}/{unit.name}.{_digest(inputs)[:16]}.json"


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
