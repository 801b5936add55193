"""A few plain lines for each paper. They follow the computed verdicts, never the expected ones."""

from collections.abc import Iterable
from dataclasses import dataclass

from ibverify.theory.claim import Kind, Paper, Severity
from ibverify.theory.ledger import file_of, is_built_in
from ibverify.verify.engine.results import ClaimResult, Verdict
from ibverify.verify.runs.verdicts import Verdicts

_LESSER = {
    Severity.MISSING_HYPOTHESIS: "Holds only with a further hypothesis",
    Severity.TYPO: "Holds once a misprint is corrected",
    Severity.WORDING: "A matter of wording, not an error",
}


@dataclass(frozen=True)
class Finding:
    """One line of a summary, such as "Proved" with the places that are."""

    heading: str
    text: str


@dataclass(frozen=True)
class PaperSummary:
    paper: Paper
    findings: tuple[Finding, ...]


def summarise(run: Verdicts, *, brief: bool = False) -> list[PaperSummary]:
    """Return the findings for each paper of a run. `brief` only names a lesser erratum whose correction holds."""
    papers = dict.fromkeys(result.claim.source.paper for result in run)
    rows = run.rows()
    return [
        PaperSummary(paper, tuple(_findings([row for row in rows if row[0].claim.source.paper == paper], brief)))
        for paper in papers
    ]


def closing_line(run: Verdicts) -> str:
    """Return the sentence that explains a run's exit status."""
    refuted = [result for result in run if result.verdict is Verdict.REFUTED]
    if run.exit_code == 1:
        return "Not as expected (marked !): " + ", ".join(result.id for result in run if result.surprising) + "."
    if run.exit_code == 3:
        unsettled = (result.id for result in run if not (result.verdict.holds or result.verdict.fails))
        return "No surprise, but not settled: " + ", ".join(unsettled) + "."
    if refuted:
        worded = sum(map(_is_wording, refuted))
        counts = {"refuted statement{}": len(refuted) - worded, "matter{} of wording": worded}
        statements = " and ".join(f"{n} {noun.format('s' if n > 1 else '')}" for noun, n in counts.items() if n)
        name = "FILE.py" if all(file_of(result.claim) for result in run) else "ID"
        return f"Every verdict is as expected. That includes {statements}: `ibverify show {name}` explains each."
    return "Every verdict is as expected."


def _findings(rows: list[tuple[ClaimResult, ClaimResult | None]], brief: bool) -> Iterable[Finding]:
    """Yield one paper's findings, the most consequential first. A row is a result with that of its correction."""
    printed = [(result, fix) for result, fix in rows if not result.claim.is_extra]
    wrong = sorted((row for row in printed if row[0].verdict is Verdict.REFUTED), key=lambda row: _consequence(row[0]))
    lesser: dict[str, list[str]] = {}
    for result, correction in wrong:
        erratum = result.claim.erratum
        if brief and erratum and erratum.severity in _LESSER and correction and correction.verdict.holds:
            lesser.setdefault(_LESSER[erratum.severity], []).append(_place(result))
        else:
            yield _refutation(result, correction)
    for heading, places in lesser.items():
        yield Finding(heading, "; ".join(places) + ".")
    held = [result for result, _ in printed if result.verdict.holds and not result.claim.clarification]
    groups = {
        "Proved": [r for r in held if r.verdict is Verdict.PROVED],
        "Holds in tests": [r for r in held if r.verdict is Verdict.TESTED and r.claim.kind is not Kind.TREND],
        "Reproduced": [r for r in held if r.claim.kind is Kind.TREND],
        "Clarified": [r for r, _ in printed if r.verdict.holds and r.claim.clarification],
    }
    for heading, results in groups.items():
        if results:
            yield Finding(heading, "; ".join(dict.fromkeys(map(_place, results))) + ".")
    if ours := [r.id.partition(".extra.")[2] for r, _ in rows if r.claim.is_extra and r.verdict.holds]:
        yield Finding("Ours, not the authors'", ", ".join(ours) + ".")
    others = [fix for _, fix in rows if fix] + [result for result, _ in rows if result.claim.is_extra]
    for result in others:
        if result.verdict is Verdict.REFUTED:
            yield Finding("Our statement is refuted", f"{result.id}.")
    for result in (result for row in rows for result in row if result and result.detail):
        yield Finding(result.verdict.value.replace("_", " ").capitalize(), f"{result.id}. {result.detail}")
    if wrong and (caveat := wrong[0][0].claim.source.paper.caveat):
        yield Finding("Note", caveat)


def _is_wording(result: ClaimResult) -> bool:
    return result.claim.erratum is not None and result.claim.erratum.severity is Severity.WORDING


def _place(result: ClaimResult) -> str:
    return result.claim.source.place + (" as corrected" if result.id.endswith(".corrected") else "")


def _consequence(result: ClaimResult) -> tuple[int, bool]:
    """Return a refutation's rank: one that nobody expected comes first, and a theorem before a remark."""
    severity = list(Severity).index(result.claim.erratum.severity) if result.claim.erratum else -1
    return severity, not result.claim.source.place.startswith("Theorem")


def _refutation(result: ClaimResult, correction: ClaimResult | None) -> Finding:
    erratum = result.claim.erratum
    if erratum is None:
        if not result.surprising:
            return Finding("Does not hold", f"{_place(result)}, as expected.")
        advice = f" See `ibverify check {result.id}`." if is_built_in(result.claim) else ""
        return Finding("Does not hold", f"{_place(result)}, against expectation.{advice}")
    survives = f" {erratum.survives}" if correction and correction.verdict.holds else ""
    if _is_wording(result):
        return Finding(_LESSER[Severity.WORDING], f"{_place(result)}. {erratum.problem}{survives}")
    return Finding("Does not hold", f"{_place(result)} ({erratum.severity.value}). {erratum.problem}{survives}")
