"""The verdicts of one run together: their exit status, their table and their JSON."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ibverify.errors import InputError, suggestion
from ibverify.language.claim import Severity
from ibverify.output.figure import Figure
from ibverify.output.result import Record, Result, document
from ibverify.output.table import Table
from ibverify.runs.provenance import provenance
from ibverify.verify.engine.results import ClaimResult, Verdict
from ibverify.verify.engine.settings import Settings


@dataclass(frozen=True, repr=False)
class Verdicts(Result):
    """The results in the ledger's order; `run["cnn.thm6"]` picks one.

    `named` are the ids asked for outright. `on_data` are those tested on a user's dataset, and `data_flags` the
    words that said how to read it. `command` repeats the run, where `check ID` would not. `workers` names
    each device and build of torch that a cluster used, if it is not this machine's.
    """

    claims: tuple[ClaimResult, ...]
    settings: Settings
    named: frozenset[str] = frozenset()
    on_data: frozenset[str] = frozenset()
    data_flags: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    workers: tuple[str, ...] = ()

    RECORD_KEYS = ("id",)

    def __iter__(self) -> Iterator[ClaimResult]:
        return iter(self.claims)

    def __len__(self) -> int:
        return len(self.claims)

    def __getitem__(self, claim_id: str) -> ClaimResult:
        for result in self.claims:
            if result.id == claim_id:
                return result
        raise InputError(f"This run has no claim {claim_id!r}.{suggestion(str(claim_id), (r.id for r in self))}")

    @property
    def exit_code(self) -> int:
        """0 if all is as expected, 1 for a surprise, 3 if something stayed open."""
        if any(result.surprising for result in self):
            return 1
        skipped = {result.id for result in self if result.verdict is Verdict.SKIPPED}
        return 3 if skipped & self.named or any(r.verdict is Verdict.INCONCLUSIVE for r in self) else 0

    @property
    def figures(self) -> tuple[Figure, ...]:
        return tuple({figure.name: figure for result in self for figure in result.figures}.values())

    def rows(self) -> list[tuple[ClaimResult, ClaimResult | None]]:
        """Return each result with that of its correction, if this run has it, so that an erratum is one row."""
        by_id = {result.id: result for result in self}
        paired = {result.claim.correction_id for result in self}
        return [(result, by_id.get(result.claim.correction_id)) for result in self if result.id not in paired]

    def records(self) -> list[Record]:
        return records_of(result.to_json() for result in self)

    def table(self) -> Table:
        rows = []
        for result, correction in self.rows():
            for name, each in ((result.id, result), ("  corrected", correction)):
                if each:
                    verdict = f"{each.verdict}!" if each.surprising else each.verdict.value
                    erratum = each.claim.erratum
                    is_wording = verdict == Verdict.REFUTED and erratum and erratum.severity is Severity.WORDING
                    evidence = f"wording, {each.evidence}" if is_wording else each.evidence
                    rows.append((name, verdict, evidence, each.slack_text, each.undecided))
        return table_of(rows)

    def to_json(self) -> dict[str, Any]:
        return document(
            "run",
            seed=self.settings.seed,
            profile=self.settings.profile,
            examples=self.settings.examples,
            device=self.settings.device,
            changes=self.settings.claims,
            provenance=provenance(self.settings, self.figures)
            | ({"workers": list(self.workers)} if self.workers else {}),
            false_alarm=sum(result.claim.false_alarm for result in self),
            exit_code=self.exit_code,
            claims=[result.to_json() for result in self],
        )


def records_of(claims: Iterable[dict[str, Any]]) -> list[Record]:
    """Return a row for the JSON of each claim."""
    names = ("id", "verdict", "expected", "evidence", "least_slack", "instances", "undecided")
    return [{name: claim[name] for name in names} for claim in claims]


def table_of(rows: Sequence[tuple[str, str, str, str, int]]) -> Table:
    """Return the table of verdicts. A row ends in its count of undecided instances, which gets a line of its own."""
    lines: list[tuple[str, ...]] = []
    for row in rows:
        lines += [row[:-1], ("", "", f"{row[-1]} undecided", "")] if row[-1] else [row[:-1]]
    return Table(("claim", "verdict", "evidence", "least slack"), tuple(lines))
