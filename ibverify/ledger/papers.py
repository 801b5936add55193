"""The files of a paper, which are found by their names so that a new paper edits no other file.

A paper is a subpackage of `theory`. This module is the only one that imports a paper's files by name, and the constants
below list all of them. Only `CLAIMS` is required. Each is loaded when it is first asked for, so that checking one claim
loads little, and `--help` nothing but the vocabularies.
"""

import pkgutil
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from ibverify import theory


@dataclass(frozen=True)
class PaperFile:
    """A value that a paper may offer: the `name` that it has in a `module`, in which {} stands for the paper."""

    module: str
    name: str

    def of(self, paper: str, default: Any = None) -> Any:
        """Return what this paper offers, or the default if there is no such paper, file or name."""
        if paper not in paper_names():
            return default
        return getattr(_module_if_present(self.module.format(paper)), self.name, default)


CLAIMS = PaperFile("theory.{}", "CLAIMS")
"""The paper's claims, whose ids begin with the name of its folder."""
PROOFS = PaperFile("theory.{}.proofs", "PROOFS")
"""The proofs of those claims."""
SUPPORTING_PROOFS = PaperFile("theory.{}.proofs.supporting", "PROOFS")
"""Proofs of results that a refutation rests on."""
COVERAGE = PaperFile("theory.{}.coverage", "COVERAGE")
"""The paper's numbered items, for the generated page on coverage."""
MEASURED_IN = PaperFile("verify.{}.measured", "MEASURED_IN")
"""For each module with measuring functions, the claims that they serve, by their ids without the paper's name."""
VOCABULARY = PaperFile("verify.{}.words", "VOCABULARY")
"""The names that conjectures may use, and the defaults of `tightness`."""
EXPLORER = PaperFile("verify.{}.explorer", "EXPLORER")
"""The subclass of `Explorer` that describes instances to the search for a conjecture's counterexample."""
KNOWN = PaperFile("verify.{}.known", "KNOWN")
"""The claims from which a conjecture may be derived."""
STORIES = PaperFile("verify.{}.explanations", "STORIES")
"""The paper's errata in its own notation."""
COMMANDS = PaperFile("commands.{}", "COMMANDS")
"""The functions that become the paper's commands."""


@cache
def paper_names() -> tuple[str, ...]:
    """Return the name of each paper's folder, without loading any."""
    return tuple(module.name for module in pkgutil.iter_modules(theory.__path__) if module.ispkg)


def paper_of(claim_id: str) -> str:
    """Return the name of the paper that an id begins with."""
    return claim_id.partition(".")[0]


def measuring_modules(claim_id: str) -> list[ModuleType]:
    """Load the modules that may measure a claim: those that its paper's table names, or else all of the paper's."""
    paper, _, place = claim_id.partition(".")
    names = sorted(name for name, ids in MEASURED_IN.of(paper, {}).items() if place in ids)
    if names:
        return [import_module(f"ibverify.verify.{paper}.{name}") for name in names]
    return all_measuring_modules(paper)


def all_measuring_modules(paper: str) -> list[ModuleType]:
    """Load `verify/<paper>` and every file in it."""
    package = _module_if_present(f"verify.{paper}")
    if package is None:
        return []
    files = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return [package, *(import_module(file.name) for file in files if not file.ispkg)]


def _module_if_present(path: str) -> ModuleType | None:
    """Import a module of ibverify. One that is there but lacks a library still raises its error."""
    name = f"ibverify.{path}"
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            return None
        raise
