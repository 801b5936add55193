"""A run's `results.json`. It holds all that a report shows, so a report needs neither the ledger nor its version."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import tomli_w

from ibverify.errors import InputError
from ibverify.output.figure import Figure
from ibverify.output.folders import RESULTS, UNITS, reserve_folder, write_result
from ibverify.output.result import Record, Result, as_json, read_document
from ibverify.output.table import Table
from ibverify.runs.config import read_settings

SETTINGS = "settings.toml"
_REMEDY = "Give a folder that `ibverify check-all --out DIR` wrote."


@dataclass(frozen=True, repr=False)
class StoredRun(Result):
    """A run as its `results.json` holds it. `content` follows `run.schema.json`."""

    content: dict[str, Any]

    RECORD_KEYS = ("id",)

    @classmethod
    def read(cls, source: str | Path) -> "StoredRun":
        """Read a run from its folder or its `results.json`, and refuse one that is unfinished or damaged."""
        import jsonschema

        path = Path(source) / RESULTS if Path(source).is_dir() else Path(source)
        if not path.exists() and (path.parent / UNITS).is_dir():
            raise InputError(f"The run in {source} is not finished. Repeat the command that began it, to resume it.")
        content = read_document(path, "run", "a run of checks", _REMEDY)
        if "summaries" not in content:
            raise InputError(f"{path} is the short form that --json prints, without figures and proofs. {_REMEDY}")
        fault = next(jsonschema.Draft202012Validator(schema()).iter_errors(content), None)
        if fault:
            raise InputError(
                f"{path} is damaged at {fault.json_path}: {fault.message[:200]}. Repeat the command that wrote it."
            )
        return cls(content)

    @property
    def exit_code(self) -> int:
        return int(self.content["exit_code"])

    @property
    def figures(self) -> tuple[Figure, ...]:
        return tuple(map(Figure.from_json, self.content["figures"]))

    @property
    def description(self) -> str:
        return str(self.content["closing"])

    def records(self) -> list[Record]:
        return records_of(self.content["claims"])

    def table(self) -> Table:
        claims = self.content["claims"]
        return table_of([(c["id"], c["verdict"], c["evidence"], c["display"]["slack"], c["undecided"]) for c in claims])

    def to_json(self) -> dict[str, Any]:
        return self.content

    def files(self) -> dict[str, bytes]:
        """Return the files to save: the results, the figures, each counterexample, and any changed settings."""
        files = super().files()
        for claim in self.content["claims"]:
            if claim["counterexample"]:
                files[f"counterexamples/{claim['id']}.json"] = as_json(claim["counterexample"]).encode()
                code = claim["counterexample"].get("code")
                if code:
                    files[f"counterexamples/{claim['id']}.py"] = code.encode()
        if self.content["changes"]:
            files[SETTINGS] = tomli_w.dumps({"claims": self.content["changes"]}).encode()
        return files

    def save(self, folder: str | Path) -> None:
        save_run(folder, self.files(), self.content["changes"])


def save_run(folder: str | Path, files: Mapping[str, bytes], changes: Mapping[str, Any]) -> None:
    """Write a run's files. A `settings.toml` that makes these changes stays as it is, with all else that it says."""
    write_result(folder, files, [SETTINGS] if _has_settings(Path(folder), changes) else [])


def reserve_run(folder: str | Path, changes: Mapping[str, Any]) -> None:
    """Raise `InputError` now if a run with these changed settings could not be saved in the folder without loss."""
    ours = reserve_folder(folder, kind="run")
    if changes and not (SETTINGS in ours and _has_settings(Path(folder), changes)):
        reserve_folder(folder, [SETTINGS])


def _has_settings(folder: Path, changes: Mapping[str, Any]) -> bool:
    """Tell whether the folder's `settings.toml` changes the claims' settings in just this way."""
    try:
        return read_settings(folder / SETTINGS).claims == changes
    except InputError:
        return False


def schema() -> dict[str, Any]:
    return dict(json.loads((resources.files("ibverify.runs") / "run.schema.json").read_text(encoding="utf-8")))


def records_of(claims: Iterable[dict[str, Any]]) -> list[Record]:
    """Return a row for the JSON of each claim."""
    names = ("id", "verdict", "expected", "evidence", "least_slack", "instances", "undecided")
    return [{name: claim[name] for name in names} for claim in claims]


def table_of(rows: Sequence[tuple[str, str, str, str, int]]) -> Table:
    """Return the table of verdicts. A row ends in its count of undecided instances, which gets a line of its own."""
    lines: list[tuple[str, ...]] = []
    for row in rows:
        lines += [row[:-1], ("", "", f"{row[-1]} undecided", "")] if row[-1] else [row[:-1]]
    return Table(("claim", "verdict", "evidence", "least slack"), tuple(lines))
