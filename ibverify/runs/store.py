"""Finished work in a folder. Each file is named by the inputs of its outcome, and carries a checksum."""

import hashlib
import json
import logging
from functools import cache
from pathlib import Path
from typing import Any

from ibverify.output.folders import UNITS, write_unit
from ibverify.output.result import document
from ibverify.runs.reads import UNSEEN, stamp

_log = logging.getLogger("ibverify")


class Store:
    """The outcomes in one folder, each of which is given out only while all that it read is unchanged.

    Many outcomes depend on the same reads, so those are kept apart. A recording is stored in parts as it grows, and an
    outcome names its recording and the length that this had reached. Each part is then written and compared once.
    """

    def __init__(self, folder: str | Path) -> None:
        self._folder = Path(folder).absolute()
        self._unchanged_length, self._is_unchanged = cache(self._count_unchanged), cache(_is_unchanged)

    def load(self, inputs: dict[str, Any]) -> Any:
        """Return the outcome that is stored for these inputs, or None if it is missing, damaged or out of date."""
        path = self._folder / UNITS / _name(inputs)
        try:
            stored = dict(json.loads(path.read_bytes()))
            if stored.pop("sha256") != digest(stored | {"inputs": inputs}):
                raise ValueError("its checksum does not match")
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
            _log.warning("%s is damaged (%s), and is computed again.", path, error)
            return None
        if "recording" in stored and self._unchanged_length(stored["recording"][0]) < stored["recording"][1]:
            return None
        return stored["outcome"] if all(self._is_unchanged(*read) for read in stored["reads"]) else None

    def save(self, inputs: dict[str, Any], **content: Any) -> None:
        """Store an `outcome` with its own `reads`, and perhaps with the id and the length of its `recording`."""
        stored = json.loads(json.dumps(document("unit", inputs=inputs, **content), default=lambda it: it.tolist()))
        write_unit(self._folder, _name(inputs), json.dumps(stored | {"sha256": digest(stored)}).encode())

    def save_reads(self, reads: list[Any], recording: str, length: int) -> None:
        """Store the reads with which a recording has grown to this length."""
        self.save({"unit": "reads", "of": recording, "from": length - len(reads)}, outcome=length, reads=reads)

    def _count_unchanged(self, recording: str) -> int:
        """Return how many of a recording's first reads would find the same again."""
        length = 0
        while True:
            longer = self.load({"unit": "reads", "of": recording, "from": length})
            if not longer:
                return length
            length = longer


def _is_unchanged(kind: str, name: str, was: str) -> bool:
    is_same = stamp(kind, name) == was
    if not is_same and kind != UNSEEN:
        _log.info("The %s %s has changed, so the work that depends on it is done again.", kind, name)
    return is_same


def digest(content: Any) -> str:
    """Return a checksum of what JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _name(inputs: dict[str, Any]) -> str:
    return f"{inputs['unit'][:100]}.{digest(inputs)[:24]}.json"
