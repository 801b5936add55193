"""The names that conjectures may use. `--help` reads them, so nothing here or in a `words.py` imports a library."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

from ibverify import verify


@dataclass(frozen=True)
class Vocabulary:
    """`numbers` and `conditions` map each name to its meaning. `resolution` is as for a claim."""

    subject: str
    numbers: Mapping[str, str]
    conditions: Mapping[str, str]
    resolution: float


@cache
def vocabularies() -> dict[str, Vocabulary]:
    """By the name of the paper's folder."""
    papers = sorted(path.parent.name for path in Path(verify.__file__).parent.glob("*/words.py"))
    return {paper: import_module(f"ibverify.verify.{paper}.words").VOCABULARY for paper in papers}
