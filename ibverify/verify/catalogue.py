"""The ledger as it is shown, without running anything."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ibverify.output.result import Result, document
from ibverify.output.table import Table
from ibverify.theory.claim import Claim, Kind
from ibverify.theory.description import describe
from ibverify.theory.formula import conjuncts
from ibverify.theory.ledger import all_claims, file_of, find_claim, names_file, pattern_of, proof_of, select_claims
from ibverify.theory.logic.exposition import Line, exposition
from ibverify.theory.notation import as_text, latex_text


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
    """One claim in full, followed by its correction if it has one. Proofs are shown here, not checked."""

    def table(self) -> Table:
        rows: list[tuple[str, str]] = []
        for claim in self.claims:
            rows += [("", ""), (claim.id, claim.title)] * bool(rows)
            rows += _sheet(claim)
            for heading, lines in _proof(claim):
                rows += [("", ""), ("", heading), *((f"  {line.label}", line.text()) for line in lines)]
        return Table((self.claims[0].id, self.claims[0].title), tuple(rows))

    def to_json(self) -> dict[str, Any]:
        def proof(claim: Claim) -> list[dict[str, Any]]:
            return [
                {"heading": heading, "lines": [{"label": line.label, "text": line.text()} for line in lines]}
                for heading, lines in _proof(claim)
            ]

        return document("claims", claims=[describe(claim) | {"proof": proof(claim)} for claim in self.claims])

    def as_latex(self) -> str:
        """A whole document, which needs no package."""
        lines = [r"\documentclass{article}", r"\begin{document}", r"\raggedright"]
        for claim in self.claims:
            source = f"{claim.source.paper.authors}, {claim.source.place}" + " (our result)" * claim.is_extra
            statement = [Line("where", symbol, symbol.meaning) for symbol in claim.symbols]
            statement += [Line("given", hypothesis) for hypothesis in claim.hypotheses]
            statement += [Line(_verb(claim), part) for part in conjuncts(claim.states)]
            if erratum := claim.erratum:
                statement += [
                    Line("erratum", words=f"{erratum.problem} {erratum.survives} {claim.source.paper.caveat}")
                ]
            lines.append(rf"\section*{{{latex_text(f'{claim.id}: {claim.title}')}}}")
            for heading, items in ((source, statement), *_proof(claim)):
                if items:
                    lines += [rf"\subsection*{{{latex_text(heading)}}}", r"\begin{description}"]
                    lines += [*(item.latex() for item in items), r"\end{description}"]
        return "\n".join([*lines, r"\end{document}", ""])


def _proof(claim: Claim) -> list[tuple[str, list[Line]]]:
    return exposition(proof) if (proof := proof_of(claim)) else []


def _verb(claim: Claim) -> str:
    return "exists" if claim.kind is Kind.EXISTENCE else "states"


def list_claims(*patterns: str | Path) -> Catalogue:
    """Every claim, or those that match the ids, globs or .py files."""
    return Catalogue(select_claims(patterns or ("*",)))


def show(claim_id: str | Path) -> ClaimSheet:
    """One claim with its hypotheses, the meaning of its symbols, and its proof; or those of `FILE.py[::ID]`."""
    claims = select_claims([claim_id]) if names_file(claim_id) else (find_claim(str(claim_id)),)
    beside = file.members(Claim) if (file := file_of(claims[0])) else all_claims()
    corrections = (other for claim in claims for other in beside if other.id == claim.correction_id)
    return ClaimSheet(tuple(dict.fromkeys((*claims, *corrections))))


def _sheet(claim: Claim) -> list[tuple[str, str]]:
    fields = {
        "source": [f"{claim.source.paper.authors}, {claim.source.place}" + " (our result)" * claim.is_extra],
        "setting": [", ".join(map(as_text, claim.setting))],
        "given": [as_text(hypothesis) for hypothesis in claim.given],
        _verb(claim): [as_text(part) for part in conjuncts(claim.states)],
        "where": [f"{symbol.name}: {symbol.meaning}" for symbol in claim.symbols],
        "uses": [", ".join(used.id for used in claim.uses)],
        "note": [claim.note, f"False-alarm rate: {claim.false_alarm:g} a run." * bool(claim.false_alarm)],
        "expected": [f"{claim.expected.value}; `ibverify check {pattern_of(claim)}` computes the verdict"],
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
