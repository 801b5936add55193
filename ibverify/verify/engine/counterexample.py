"""A stored counterexample. It holds the instance itself, so it does not depend on any generator."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from ibverify.output.result import document
from ibverify.theory.claim import Claim
from ibverify.theory.evaluation import Entries
from ibverify.theory.formula import Formula
from ibverify.theory.notation import as_text
from ibverify.verify.engine.instances import encode
from ibverify.verify.engine.laboratory import Sample

_ENTRIES_SHOWN = 6


class Rigour(StrEnum):
    """How certain a counterexample is, from the strongest down."""

    EXACT = "exact"
    INTERVAL = "interval"
    OBSERVED = "observed"


@dataclass(frozen=True)
class Counterexample:
    """An instance that refutes a claim, with the part of the statement that it has `violated`.

    `values` holds, for each name in the claim, a truth value or a list of [low, high] pairs.

    A conjecture is in no ledger, so its counterexample also holds its text.
    """

    claim: str
    experiment: str
    rigour: Rigour
    violated: str
    instance: dict[str, Any]
    values: dict[str, Any]
    conjecture: dict[str, Any] | None = None

    def to_json(self) -> dict[str, Any]:
        return document(
            "counterexample",
            claim=self.claim,
            experiment=self.experiment,
            rigour=self.rigour.value,
            violated=self.violated,
            instance=self.instance,
            values=self.values,
            **({"conjecture": self.conjecture} if self.conjecture else {}),
        )

    def rows(self) -> tuple[tuple[str, str], ...]:
        """Return headings and text for a reader, with long arrays cut short."""
        numbers = {name: value for name, value in self.values.items() if isinstance(value, list)}
        return (
            ("  instance", ", ".join(f"{name} = {_compact(value)}" for name, value in self.instance.items())),
            ("  measured", ", ".join(f"{name} = {_entries_text(value)}" for name, value in numbers.items())),
            ("  violates", self.violated),
            ("  rigour", self.rigour.value),
        )


def rigour_of(claim: Claim, sample: Sample) -> Rigour:
    """Return how certain the values are that this sample gives to the claim's quantities."""
    assert sample.measurement is not None
    if not sample.measurement.certified:
        return Rigour.OBSERVED
    values = (sample.measurement.values[symbol] for symbol in claim.symbols)
    entries = [entry for value in values if isinstance(value, tuple) for entry in value if entry]
    return Rigour.INTERVAL if any(entry.width for entry in entries) else Rigour.EXACT


def counterexample_from(claim: Claim, sample: Sample, part: Formula | None) -> Counterexample:
    """Return the sample in the form that is shown and stored. `part` is what it violates."""
    assert sample.measurement is not None
    assert part is not None
    values = {symbol.name: _plain(sample.measurement.values[symbol]) for symbol in claim.symbols}
    return Counterexample(
        claim.id,
        sample.experiment.name,
        rigour_of(claim, sample),
        as_text(part),
        encode(sample.instance),
        values,
    )


def _plain(value: Entries | bool | None) -> object:
    return [list(entry.floats()) if entry else None for entry in value] if isinstance(value, tuple) else value


def _compact(value: object) -> str:
    if isinstance(value, dict):
        return "(" + ", ".join(f"{name} = {_compact(item)}" for name, item in value.items()) + ")"
    if isinstance(value, list):
        return _listed([_compact(item) for item in value])
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _entries_text(entries: list[list[float] | None]) -> str:
    texts = [" to ".join(dict.fromkeys(f"{end:.5g}" for end in entry)) if entry else "undefined" for entry in entries]
    return texts[0] if len(texts) == 1 else _listed(texts)


def _listed(texts: list[str]) -> str:
    return "[" + ", ".join([*texts[:_ENTRIES_SHOWN], "..."] if len(texts) > _ENTRIES_SHOWN else texts) + "]"
