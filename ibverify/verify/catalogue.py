"""The ledger as it is shown, without running anything."""

from dataclasses import dataclass
from typing import Any

from ibverify.theory.claim import Claim, Kind
from ibverify.theory.formula import conjuncts
from ibverify.theory.ledger import find_claim, select_claims
from ibverify.theory.notation import as_text
from ibverify.verify.output import Result, document
from ibverify.verify.table import Table


@dataclass(frozen=True, repr=False)
class Catalogue(Result):
    claims: tuple[Claim, ...]

    def table(self) -> Table:
        rows = tuple((claim.id, claim.expected.value, claim.title) for claim in self.claims)
        return Table(("claim", "expected", "statement"), rows)

    def to_json(self) -> dict[str, Any]:
        return document("claims", claims=[describe(claim) for claim in self.claims])


@dataclass(frozen=True, repr=False)
class ClaimSheet(Catalogue):
    """One claim in full, followed by its correction if it has one."""

    def table(self) -> Table:
        rows: list[tuple[str, str]] = []
        for claim in self.claims:
            rows += [("", ""), (claim.id, claim.title)] * bool(rows)
            rows += _sheet(claim)
        return Table((self.claims[0].id, self.claims[0].title), tuple(rows))


def list_claims(*patterns: str) -> Catalogue:
    """Every claim, or those that match the ids or globs."""
    return Catalogue(select_claims(patterns or ("*",)))


def show(claim_id: str) -> ClaimSheet:
    """One claim with its hypotheses and the meaning of its symbols."""
    claim = find_claim(claim_id)
    return ClaimSheet((claim, *(other for other in list_claims().claims if other.id == claim.correction_id)))


def describe(claim: Claim) -> dict[str, Any]:
    erratum = claim.erratum
    return {
        "id": claim.id,
        "title": claim.title,
        "authors": claim.source.paper.authors,
        "paper": claim.source.paper.title,
        "place": claim.source.place,
        "kind": claim.kind.value,
        "expected": claim.expected.value,
        "given": [as_text(hypothesis) for hypothesis in claim.given],
        "setting": [as_text(part) for part in claim.setting],
        "statement": as_text(claim.states),
        "symbols": {symbol.name: symbol.meaning for symbol in claim.symbols},
        "resolution": claim.resolution,
        "false_alarm": claim.false_alarm,
        "clarification": claim.clarification,
        "uses": [used.id for used in claim.uses],
        "note": claim.note,
        "erratum": erratum
        and {
            "severity": erratum.severity.value,
            "problem": erratum.problem,
            "survives": erratum.survives,
            "caveat": claim.source.paper.caveat,
        },
    }


def _sheet(claim: Claim) -> list[tuple[str, str]]:
    fields = {
        "source": [f"{claim.source.paper.authors}, {claim.source.place}" + " (our result)" * claim.is_extra],
        "setting": [", ".join(map(as_text, claim.setting))],
        "given": [as_text(hypothesis) for hypothesis in claim.given],
        "exists" if claim.kind is Kind.EXISTENCE else "states": [as_text(part) for part in conjuncts(claim.states)],
        "where": [f"{symbol.name}: {symbol.meaning}" for symbol in claim.symbols],
        "uses": [", ".join(used.id for used in claim.uses)],
        "note": [claim.note, f"False-alarm rate: {claim.false_alarm:g} a run." * bool(claim.false_alarm)],
        "expected": [f"{claim.expected.value}; `ibverify check {claim.id}` computes the verdict"],
    }
    if erratum := claim.erratum:
        fields["erratum"] = [
            f"{erratum.severity.value}: {erratum.problem}",
            erratum.survives,
            claim.source.paper.caveat,
        ]
    return [
        ("" if row else f"  {name}", text) for name, texts in fields.items() for row, text in enumerate(texts) if text
    ]
