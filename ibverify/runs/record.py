"""A run's `results.json`. It holds all that a report shows, so a report needs neither the ledger nor its version."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import tomli_w

from ibverify.errors import InputError
from ibverify.language.formula import conjuncts
from ibverify.language.lemmas.definitions import definitions_of
from ibverify.language.notation import as_latex
from ibverify.ledger.index import pattern_of, proof_of
from ibverify.output.figure import Figure
from ibverify.output.folders import RESULTS, UNITS, reserve_folder, write_result
from ibverify.output.result import FORMAT_VERSION, Record, Result, as_json
from ibverify.output.table import Table
from ibverify.proofs.exposition import Line, cited_claims, exposition
from ibverify.runs.config import read_settings
from ibverify.runs.summary import closing_line, summarise
from ibverify.runs.verdicts import Verdicts, records_of, table_of
from ibverify.verify.engine.results import ClaimResult
from ibverify.verify.explanation.account import explanation_of

NAME = RESULTS

_SETTINGS = "settings.toml"
_REMEDY = "Give a folder that `ibverify check-all --out DIR` wrote."


@dataclass(frozen=True, repr=False)
class StoredRun(Result):
    """A run as its `results.json` holds it. `content` follows `run.schema.json`."""

    content: dict[str, Any]

    RECORD_KEYS = ("id",)

    @classmethod
    def of(cls, run: Verdicts) -> "StoredRun":
        """Return the stored form of a run, with its summaries, figures and typeset statements."""
        summaries = [
            {
                "authors": each.paper.authors,
                "paper": each.paper.title,
                "about": each.paper.about,
                "findings": [*map(asdict, each.findings)],
            }
            for each in summarise(run, brief=True)
        ]
        content: dict[str, Any] = run.to_json() | {"summaries": summaries, "closing": closing_line(run)}
        content["figures"] = [figure.to_json() for figure in run.figures]
        for entry, result in zip(content["claims"], run, strict=True):
            entry["display"] = _display(result, run)
        return cls(json.loads(as_json(content)))

    @classmethod
    def read(cls, source: str | Path) -> "StoredRun":
        """Read a run from its folder or its `results.json`, and refuse one that is unfinished or damaged."""
        import jsonschema

        path = Path(source) / NAME if Path(source).is_dir() else Path(source)
        if not path.exists() and (path.parent / UNITS).is_dir():
            raise InputError(f"The run in {source} is not finished. Repeat the command that began it, to resume it.")
        try:
            content = json.loads(path.read_bytes(), parse_constant=lambda _: None)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. {_REMEDY}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not JSON ({error}). {_REMEDY}") from None
        if not isinstance(content, dict) or content.get("document") != "run":
            raise InputError(f"{path} is not a run of checks. {_REMEDY}")
        if content.get("format_version") != FORMAT_VERSION:
            raise InputError(f"{path} has format version {content.get('format_version')!r}. Upgrade ibverify.")
        if "summaries" not in content:
            raise InputError(f"{path} is the short form that --json prints, without figures and proofs. {_REMEDY}")
        if fault := next(jsonschema.Draft202012Validator(schema()).iter_errors(content), None):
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
                if code := claim["counterexample"].get("code"):
                    files[f"counterexamples/{claim['id']}.py"] = code.encode()
        if self.content["changes"]:
            files[_SETTINGS] = tomli_w.dumps({"claims": self.content["changes"]}).encode()
        return files

    def save(self, folder: str | Path) -> None:
        save_run(folder, self.files(), self.content["changes"])


def save_run(folder: str | Path, files: Mapping[str, bytes], changes: Mapping[str, Any]) -> None:
    """Write a run's files. A `settings.toml` that makes these changes stays as it is, with all else that it says."""
    write_result(folder, files, [_SETTINGS] if _has_settings(Path(folder), changes) else [])


def reserve_run(folder: str | Path, changes: Mapping[str, Any]) -> None:
    """Raise `InputError` now if a run with these changed settings could not be saved in the folder without loss."""
    ours = reserve_folder(folder, kind="run")
    if changes and not (_SETTINGS in ours and _has_settings(Path(folder), changes)):
        reserve_folder(folder, [_SETTINGS])


def _has_settings(folder: Path, changes: Mapping[str, Any]) -> bool:
    """Tell whether the folder's `settings.toml` changes the claims' settings in just this way."""
    try:
        return read_settings(folder / _SETTINGS).claims == changes
    except InputError:
        return False


def schema() -> dict[str, Any]:
    return dict(json.loads((resources.files("ibverify.runs") / "run.schema.json").read_text(encoding="utf-8")))


def _display(result: ClaimResult, run: Verdicts) -> dict[str, Any]:
    """Return what the report shows of a claim beyond its verdict: formulas as LaTeX, the proof, and the plots."""
    claim, proof = result.claim, proof_of(result.claim)
    explanation = explanation_of(result, run)
    return {
        "explanation": explanation.to_json() | {"figure": explanation.figure and explanation.figure.to_json()},
        "cites": [cited.id for cited in cited_claims(proof)] if proof else [],
        "claims_file": pattern_of(claim).rpartition("::")[0],
        "ours": claim.is_extra,
        "slack": result.slack_text,
        "command": command_for(result, run),
        "given": [as_latex(part) for part in claim.hypotheses],
        "definitions": [as_latex(equation) for equation in definitions_of(claim)],
        "states": [as_latex(part) for part in conjuncts(claim.states)],
        "symbols": [[as_latex(symbol), symbol.meaning] for symbol in claim.symbols],
        "witness": result.counterexample.rows() if result.counterexample else (),
        "proof": [
            {"heading": heading, "lines": [_typeset(line) for line in lines]}
            for heading, lines in (exposition(proof) if proof else ())
        ],
        "sides": [asdict(sides) for sides in result.sides],
        "figures": [figure.name for figure in result.figures],
    }


def _typeset(line: Line) -> list[str]:
    return [line.label, "" if line.formula is None else as_latex(line.formula), line.words]


def command_for(result: ClaimResult, run: Verdicts) -> str:
    """Return the command that computes this result again."""
    settings = run.settings
    words = ["ibverify", *(run.command or ("check", pattern_of(result.claim))), "--seed", str(settings.seed)]
    words += ["--profile", settings.profile] if settings.profile != "quick" else []
    words += ["--examples", str(settings.examples)] if settings.examples else []
    words += ["--config", _SETTINGS] if result.id in settings.claims else []
    if settings.data and result.id in run.on_data:
        words += ["--data", settings.data.name, *run.data_flags]
    return shlex.join(words)
