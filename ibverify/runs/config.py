"""Settings from a TOML file: those of a whole run, and for each claim those of its experiments."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w

from ibverify.errors import InputError, require_integer, suggestion
from ibverify.language.claim import Claim, Kind
from ibverify.ledger.index import Selector, all_claims, select_claims
from ibverify.output.result import Result, document
from ibverify.output.table import Table
from ibverify.verify.engine.experiment import Experiment
from ibverify.verify.engine.instances import decode, encode
from ibverify.verify.engine.settings import OnOwnData, Settings
from ibverify.verify.engine.strategies import Experiments
from ibverify.verify.experiments import experiments_for

_SHARED = ("seed", "profile", "examples", "device", "timeout")
_EFFORT = {"examples": 1, "search": 0}
_LARGEST_FILE = 1 << 20


def read_settings(path: str | Path | None, **given: Any) -> Settings:
    """Read a TOML file of settings, if there is one. Those that are `given` and not None take precedence."""
    given = {name: value for name, value in given.items() if value is not None}
    if path is None:
        return Settings(**given)
    try:
        with open(path, "rb") as stream:
            content = stream.read(_LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise ValueError("it is larger than 1 MB")
        table = tomllib.loads(content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a TOML file of settings.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. `ibverify settings` prints an example.") from None
    try:
        _require_known(table, (*_SHARED, "claims"), "")
        claims = table.get("claims", {})
        if not (isinstance(claims, dict) and all(isinstance(changes, dict) for changes in claims.values())):
            raise InputError('Give each claim a table of its own, such as [claims."cnn.fig2"].')
        Settings(**table)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Settings(**(table | given))


def require_valid_changes(settings: Settings, chosen: Sequence[Claim]) -> None:
    """Refuse changed settings that fit no claim. Those of claims that this run leaves out are checked too."""
    known = {claim.id: claim for claim in (*all_claims(), *chosen)} if settings.claims else {}
    for name in settings.claims:
        if name not in known:
            near = suggestion(name, known) if "." in name else ' Put an id in quotes: [claims."cnn.fig2"].'
            raise InputError(f"The settings name an unknown claim, {name!r}.{near}")
        as_configured(known[name], experiments_for(known[name]), settings)


def as_configured(claim: Claim, experiments: Experiments, settings: Settings) -> Experiments:
    """Return a claim's experiments with its changed settings. A key changes every experiment and case that has it."""
    changes = settings.claims.get(claim.id)
    if not changes:
        return experiments
    place = f'[claims."{claim.id}"]'
    _require_known(changes, _defaults(claim, experiments, settings), f" in {place}")
    effort = {key: require_integer(f"{place} {key}", changes[key], _EFFORT[key]) for key in _EFFORT if key in changes}
    if claim.kind is Kind.STATISTICAL:
        _require_calibrated(changes, _defaults(claim, experiments, replace(settings, profile="quick")), place)
    configured = []
    for experiment in experiments:
        cases = [
            decode(type(case), _merged(encode(case), changes, place), place)
            for case in _adjustable_cases(claim, experiment, settings)
        ]
        fixed = (lambda _, cases=cases: cases) if cases else experiment.cases
        configured.append(replace(experiment, search=effort.get("search", experiment.search), cases=fixed))
    return configured


def changes_text(changes: Mapping[str, Any]) -> str:
    """Return the remark that tells a reader which of a claim's settings were changed."""
    return "Settings changed: " + ", ".join(f"{key} = {_toml(value)}" for key, value in changes.items()) + "."


def names_a_file(changes: Mapping[str, Any]) -> bool:
    """Tell whether a changed setting is a path, whose content may differ from run to run."""
    return any(isinstance(value, str) and os.path.exists(os.path.expanduser(value)) for value in changes.values())


@dataclass(frozen=True, repr=False)
class Defaults(Result):
    """What a profile sets. For each claim and key, `claims` lists the distinct values of its experiments and cases."""

    shared: dict[str, Any]
    claims: dict[str, dict[str, Any]]

    def as_toml(self) -> str:
        """Return a file for --config that changes nothing until it is edited, since the claims' keys are comments."""
        lines = [tomli_w.dumps(self.shared), "# examples = 100  # for every claim\n"]
        for name, table in self.claims.items():
            lines.append(f'\n[claims."{name}"]\n')
            lines += (f"# {key} = {' or '.join(map(_toml, values))}\n" for key, values in table.items())
        return "".join(lines)

    def table(self) -> Table:
        rows = [("", key, _toml(value)) for key, value in self.shared.items()]
        for name, table in self.claims.items():
            rows += ((name, key, " or ".join(map(_toml, values))) for key, values in table.items())
        return Table(("claim", "key", "value"), tuple(rows))

    def to_json(self) -> dict[str, Any]:
        return document("settings", **self.shared, claims=self.claims)


def default_settings(*patterns: Selector, profile: str = "quick") -> Defaults:
    """Return every key of a settings file, with the value that it has in a profile.

    Args:
        *patterns: Ids, globs, .py files or `Claim` objects. By default, all that are built in.
        profile: "quick" or "paper".

    Returns:
        The settings. Their `as_toml()` is a file to edit and to give as `config`.

    Raises:
        InputError: If a pattern matches nothing, or the profile is unknown.

    Example:
        >>> ibverify.default_settings("cnn.linearity", profile="paper").claims["cnn.linearity"]["examples"]
        [500]
    """
    settings = Settings(profile=profile)
    shared = {"seed": settings.seed, "profile": profile, "device": "auto", "timeout": settings.seconds_per_claim}
    tables = {c.id: _defaults(c, experiments_for(c), settings) for c in select_claims(patterns or ("*",))}
    return Defaults(shared, {name: table for name, table in tables.items() if table})


def _defaults(claim: Claim, experiments: Experiments, settings: Settings) -> dict[str, list[Any]]:
    """Return each key of a claim's settings, with the distinct values that its experiments and cases have."""
    found: dict[str, list[Any]] = {}
    for experiment in experiments:
        tables = [encode(case) for case in _adjustable_cases(claim, experiment, settings)]
        if experiment.generate:
            tables.append({"examples": experiment.examples * settings.effort, "search": experiment.search})
        for key, value in (item for table in tables for item in table.items()):
            if value not in found.setdefault(key, []):
                found[key].append(value)
    return found


def _adjustable_cases(claim: Claim, experiment: Experiment[Any], settings: Settings) -> Sequence[Any]:
    """Return the cases that are the settings of a figure or a sample. Other cases are witnesses, and stay fixed."""
    if claim.kind not in (Kind.TREND, Kind.STATISTICAL) or isinstance(experiment.cases, OnOwnData):
        return ()
    return experiment.cases(settings)


def _require_calibrated(changes: Mapping[str, Any], defaults: Mapping[str, list[Any]], place: str) -> None:
    """Refuse a smaller sample than the default. It is skewed, so its error bars could refute a true claim."""
    for key in changes.keys() - {"seed", *_EFFORT}:
        least = min(defaults[key]) if type(defaults[key][0]) is int else None
        if type(changes[key]) is int and least is not None and changes[key] < least:
            raise InputError(f"{place} {key} must be at least {least}, or the stated false-alarm rate does not hold.")


def _merged(table: dict[str, Any], changes: Mapping[str, Any], place: str) -> dict[str, Any]:
    """Return the table with those changes applied whose keys it has, also in nested tables."""
    merged = dict(table)
    for key in table.keys() & changes.keys():
        nested = isinstance(table[key], dict) and isinstance(changes[key], dict)
        if nested:
            _require_known(changes[key], table[key], f" in {place} {key}")
        if changes[key] == [] != table[key]:
            raise InputError(f"{place} {key} is empty. Give at least one value.")
        merged[key] = _merged(table[key], changes[key], f"{place} {key}") if nested else changes[key]
    return merged


def _require_known(table: Iterable[str], known: Iterable[str], where: str) -> None:
    names = list(known)
    for key in table:
        if key not in names:
            near = suggestion(key, names) or (f" The keys are {', '.join(names)}." if names else "")
            raise InputError(f"Unknown key {key!r}{where}.{near} `ibverify settings` prints every key.")


def _toml(value: object) -> str:
    """Return a value as TOML on one line. As an item of a mixed array, even a table is written inline."""
    text = tomli_w.dumps({"items": [0, value]}).partition("0,")[2].strip().removesuffix(",\n]")
    return re.sub(r"\n *", " ", re.sub(r"(?<=\[)\n *|,\n *(?=\])", "", text))
