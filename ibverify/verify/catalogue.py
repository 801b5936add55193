"""The ledger as it is shown, without running anything."""

import re
from dataclasses import dataclass
from typing import Any

from ibverify.output.result import Result, document
from ibverify.output.table import Table, printable
from ibverify.theory.claim import Claim, Kind
from ibverify.theory.description import describe
from ibverify.theory.formula import conjuncts
from ibverify.theory.ledger import Selector, all_claims, file_of, pattern_of, proof_of, select_claims
from ibverify.theory.logic.exposition import Line, exposition
from ibverify.theory.notation import as_text, latex_text


@dataclass(frozen=True, repr=False)
class Catalogue(Result):
    """A list of claims with what each is expected to do. Nothing has been checked."""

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
            rows += [("", ""), (claim.id, claim.title), *_sheet(claim)]
            for heading, lines in _proof(claim):
                rows += [("", ""), ("", heading), *((f"  {line.label}", line.text()) for line in lines)]
        return Table(rows[1], tuple(rows[2:]))

    def to_json(self) -> dict[str, Any]:
        def proof(claim: Claim) -> list[dict[str, Any]]:
            return [
                {"heading": heading, "lines": [{"label": line.label, "text": line.text()} for line in lines]}
                for heading, lines in _proof(claim)
            ]

        return document("claims", claims=[describe(claim) | {"proof": proof(claim)} for claim in self.claims])

    def as_latex(self) -> str:
        """Return a whole LaTeX document, which needs no package. A control character is written as its escape."""
        lines = [r"\documentclass{article}", r"\begin{document}", r"\raggedright"]
        for claim in self.claims:
            statement = [Line("where", symbol, symbol.meaning) for symbol in claim.symbols]
            statement += [Line("given", hypothesis) for hypothesis in claim.hypotheses]
            statement += [Line(_verb(claim), part) for part in conjuncts(claim.states)]
            if erratum := claim.erratum:
                words = f"{erratum.problem} {erratum.survives} {claim.source.paper.caveat}"
                statement.append(Line("erratum", words=words))
            lines.append(rf"\section*{{{latex_text(f'{claim.id}: {claim.title}')}}}")
            for heading, items in ((_source(claim), statement), *_proof(claim)):
                if items:
                    lines += [rf"\subsection*{{{latex_text(heading)}}}", r"\begin{description}"]
                    lines += [*(item.latex() for item in items), r"\end{description}"]
        text = "\n".join([*lines, r"\end{document}", ""])
        return re.sub(
            r"[^\n -~]", lambda char: char[0] if char[0].isprintable() else latex_text(printable(char[0])), text
        )


def _proof(claim: Claim) -> list[tuple[str, list[Line]]]:
    return exposition(proof) if (proof := proof_of(claim)) else []


def _source(claim: Claim) -> str:
    return f"{claim.source.paper.authors}, {claim.source.place}" + (" (our result)" if claim.is_extra else "")


def _verb(claim: Claim) -> str:
    return "exists" if claim.kind is Kind.EXISTENCE else "states"


def list_claims(*patterns: Selector) -> Catalogue:
    """List claims without checking them.

    Args:
        *patterns: Ids, globs, .py files or `Claim` objects. By default, all that are built in.

    Returns:
        A table of the claims, which are its `claims`.

    Raises:
        InputError: If a pattern matches nothing, or a file cannot be run.

    Example:
        >>> [claim.id for claim in ibverify.list_claims("cnn.eq43*").claims]
        ['cnn.eq43', 'cnn.eq43.corrected']
    """
    return Catalogue(select_claims(patterns or ("*",)))


def show(claim_id: Selector) -> ClaimSheet:
    """Show a claim with its hypotheses, the meaning of its symbols, its proof and its correction. Nothing is checked.

    Args:
        claim_id: An id or a `Claim`. A glob, `FILE.py` or `FILE.py::ID` shows each claim that it matches.

    Returns:
        A sheet that prints as text. Its `as_latex()` is a document.

    Raises:
        InputError: If there is no such claim. The message names the nearest.

    Example:
        >>> ibverify.show("cnn.eq43").claims[1].id
        'cnn.eq43.corrected'
    """
    claims = select_claims([claim_id])
    beside = file.members(Claim) if (file := file_of(claims[0])) else all_claims()
    corrections = (other for claim in claims for other in beside if other.id == claim.correction_id)
    return ClaimSheet(tuple(dict.fromkeys((*claims, *corrections))))


def _sheet(claim: Claim) -> list[tuple[str, str]]:
    """Return the rows that state a claim, each a heading and a line of text."""
    fields = {
        "source": [_source(claim)],
        "setting": [", ".join(map(as_text, claim.setting))],
        "given": [as_text(hypothesis) for hypothesis in claim.given],
        _verb(claim): [as_text(part) for part in conjuncts(claim.states)],
        "where": [f"{symbol.name}: {symbol.meaning}" for symbol in claim.symbols],
        "uses": [", ".join(used.id for used in claim.uses)],
        "note": [claim.note, f"False-alarm rate: {claim.false_alarm:g} a run." if claim.false_alarm else ""],
        "expected": [f"{claim.expected.value}; `ibverify check {pattern_of(claim)}` computes the verdict"],
    }
    if erratum := claim.erratum:
        fields["erratum"] = [f"{erratum.severity}: {erratum.problem}", erratum.survives, claim.source.paper.caveat]
    return [
        ("" if row else f"  {name}", text) for name, texts in fields.items() for row, text in enumerate(texts) if text
    ]
