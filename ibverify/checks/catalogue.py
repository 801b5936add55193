"""The ledger as it is shown: `list` and `show`."""

from dataclasses import dataclass
from typing import Any

from ibverify.language.claim import Claim, Kind, Severity
from ibverify.language.description import describe
from ibverify.language.formula import AnyOf, Implies, Not, conjuncts
from ibverify.language.lemmas.definitions import definitions_of
from ibverify.language.notation import as_text, latex_text
from ibverify.language.variables import Typed
from ibverify.ledger.index import Selector, is_built_in, pattern_of, proof_of, select_claims, with_corrections
from ibverify.output.result import Result, document
from ibverify.output.table import Table
from ibverify.proofs.exposition import Line, exposition
from ibverify.verify.lemmas.proving import proof_for
from ibverify.verify.rechecked import coq_remark, rechecked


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
    """One claim in full, followed by its correction if it has one. Proofs are shown `with_proofs`, and not checked."""

    with_proofs: bool = True

    def table(self) -> Table:
        rows: list[tuple[str, str]] = []
        for claim in self.claims:
            rows += [("", ""), (claim.id, claim.title), *_sheet(claim)]
            if proof_of(claim) and not self.with_proofs:
                rows.append(("  proof", f"`ibverify show {pattern_of(claim)} --proof` prints it"))
            remark = coq_remark(claim)
            if remark:
                rows.append(("  Coq", remark))
            for heading, lines in self._proof(claim):
                rows += [("", ""), ("", heading), *((f"  {line.label}", line.text()) for line in lines)]
        return Table(rows[1], tuple(rows[2:]))

    def to_json(self) -> dict[str, Any]:
        def proof(claim: Claim) -> list[dict[str, Any]]:
            return [
                {"heading": heading, "lines": [{"label": line.label, "text": line.text()} for line in lines]}
                for heading, lines in self._proof(claim)
            ]

        def entry(claim: Claim) -> dict[str, Any]:
            receipt = rechecked(claim)
            return describe(claim) | {"proof": proof(claim), "rechecked_by_coq": receipt and receipt.coq}

        return document("claims", claims=[*map(entry, self.claims)])

    def as_latex(self) -> str:
        """Return a whole LaTeX document, which needs no package.

        An erratum of the ledger comes with its counterexample, which is measured for this.
        """
        from ibverify.verify.explanation.typesetting import compilable

        lines = [r"\documentclass{article}", r"\begin{document}", r"\raggedright"]
        for claim in self.claims:
            statement = [Line("where", symbol, symbol.meaning) for symbol in claim.symbols]
            statement += [Line("let", equation) for equation in definitions_of(claim)]
            statement += [Line("given", hypothesis) for hypothesis in claim.hypotheses]
            statement += [Line(_verb(claim), part) for part in conjuncts(claim.states)]
            if claim.erratum:
                statement.append(Line("erratum", words=" ".join(_erratum(claim))))
            lines.append(rf"\section*{{{latex_text(f'{claim.id}: {claim.title}')}}}")
            lines += [*_latex_section(_source(claim), statement), *_latex_witness(claim)]
            lines += [line for heading, items in self._proof(claim) for line in _latex_section(heading, items)]
        return compilable("\n".join([*lines, r"\end{document}", ""]))

    def _proof(self, claim: Claim) -> list[tuple[str, list[Line]]]:
        proof = proof_for(claim) if self.with_proofs else None
        return exposition(proof) if proof else []


def _latex_section(heading: str, items: list[Line]) -> list[str]:
    listed = [r"\begin{description}", *(item.latex() for item in items), r"\end{description}"]
    return [rf"\subsection*{{{latex_text(heading)}}}", *listed] if items else []


def _latex_witness(claim: Claim) -> list[str]:
    """Return the paragraphs on an erratum's counterexample. A user's code is never run just to show a claim."""
    if not (claim.erratum and is_built_in(claim)):
        return []
    from ibverify.runs.runner import check
    from ibverify.verify.explanation.account import HEADINGS, explanation_of
    from ibverify.verify.explanation.typesetting import in_latex

    told = explanation_of(check(claim)[claim.id])
    passages = {name: getattr(told, name) for name in ("example", "violation", "cause", "evidence")}
    return [rf"\paragraph{{{HEADINGS[name]}.}} {in_latex(passage)}" for name, passage in passages.items() if passage]


def _erratum(claim: Claim) -> list[str]:
    """Return an erratum's sentences. An error of substance is not put down to the copy of the text that was read."""
    assert claim.erratum is not None
    caveat = [] if claim.erratum.severity is Severity.SUBSTANTIVE else [claim.source.paper.caveat]
    return [claim.erratum.problem, claim.erratum.survives, *caveat]


def _source(claim: Claim) -> str:
    place = f"a{claim.source.subject[1:]}" if claim.source.differs else claim.source.place
    return f"{claim.source.paper.authors}, {place}" + (" (our result)" if claim.is_extra else "")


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


def show(claim_id: Selector, *, proof: bool = True) -> ClaimSheet:
    """Show a claim with its hypotheses, the meaning of its symbols, its proof and its correction.

    Args:
        claim_id: An id or a `Claim`. A glob, `FILE.py` or `FILE.py::ID` shows each claim that it matches.
        proof: Whether to include the proofs, which can run to hundreds of lines.

    Returns:
        A sheet that prints as text, for which nothing is checked. Its `as_latex()` is a document, which also holds an
        erratum's counterexample.

    Raises:
        InputError: If there is no such claim. The message names the nearest.

    Example:
        >>> ibverify.show("cnn.eq43").claims[1].id
        'cnn.eq43.corrected'
    """
    return ClaimSheet(with_corrections(select_claims([claim_id])), proof)


def _joins_entries(claim: Claim) -> bool:
    """Return whether the claim joins statements by or, not or =>, about quantities that stand for any one entry."""
    has_connective = any(part.atoms(AnyOf, Not, Implies) for part in (claim.states, *claim.hypotheses))
    return has_connective and not any(isinstance(symbol, Typed) for symbol in claim.symbols)


def _sheet(claim: Claim) -> list[tuple[str, str]]:
    """Return the rows that state a claim, each a heading and a line of text."""
    fields = {
        "source": [_source(claim)],
        "setting": [", ".join(map(as_text, claim.setting))],
        "let": [as_text(equation) for equation in definitions_of(claim)],
        "given": [as_text(hypothesis) for hypothesis in claim.given],
        _verb(claim): [as_text(part) for part in conjuncts(claim.states)],
        "where": [f"{symbol.name}: {symbol.meaning}" for symbol in claim.symbols],
        "arrays": ["It is stated for all entries, one at a time." if _joins_entries(claim) else ""],
        "uses": [", ".join(used.id for used in claim.uses)],
        "note": [claim.note, f"False-alarm rate: {claim.false_alarm:g} a run." if claim.false_alarm else ""],
        "expected": [f"{claim.expected.value}; `ibverify check {pattern_of(claim)}` computes the verdict"],
    }
    if claim.erratum:
        problem, *others = _erratum(claim)
        fields["erratum"] = [f"{claim.erratum.severity}: {problem}", *others]
        fields["example"] = [f"`ibverify explain {pattern_of(claim)}` gives it, and says why it is no accident"]
    return [
        ("" if row else f"  {name}", text) for name, texts in fields.items() for row, text in enumerate(texts) if text
    ]
