"""What a run of checks returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from ibverify.errors import InputError, suggestion
from ibverify.theory.claim import Claim, Expectation, Kind
from ibverify.verify.catalogue import describe
from ibverify.verify.counterexample import Counterexample
from ibverify.verify.figure import Figure
from ibverify.verify.output import Result, document
from ibverify.verify.provenance import provenance
from ibverify.verify.settings import Settings
from ibverify.verify.sides import Sides
from ibverify.verify.table import Table


class Verdict(StrEnum):
    PROVED = "proved"
    TESTED = "tested"
    REFUTED = "refuted"
    NOT_REPRODUCED = "not_reproduced"
    INCONCLUSIVE = "inconclusive"
    SKIPPED = "skipped"

    @property
    def holds(self) -> bool:
        return self in (Verdict.PROVED, Verdict.TESTED)

    @property
    def fails(self) -> bool:
        return self in (Verdict.REFUTED, Verdict.NOT_REPRODUCED)


@dataclass(frozen=True)
class Tightest:
    """The instance on which one inequality had the least slack: its gap relative to the larger side."""

    inequality: str
    slack: float
    instance: dict[str, Any] = field(repr=False)


def percentage(slack: float) -> str:
    if abs(slack) <= 1e-12:
        return "0 (tight)"
    return f"{100 * slack:.3g}%" if abs(slack) >= 1e-4 else "<0.01%" if slack > 0 else "-0.00%"


@dataclass(frozen=True, kw_only=True)
class ClaimResult:
    """`instances` counts those that met the hypotheses and were decided.

    `detail` says why a verdict is neither a pass nor a refutation. `trusted_rules` are those that a proof
    rests on. `cut_short` says that a crash or a time-out ended the check, perhaps after a violation was found.
    """

    claim: Claim = field(repr=False)
    verdict: Verdict
    evidence: str
    instances: int
    undecided: int
    tightest: tuple[Tightest, ...] = field(repr=False)
    counterexample: Counterexample | None
    detail: str
    remarks: tuple[str, ...]
    figures: tuple[Figure, ...] = field(repr=False, compare=False)
    trusted_rules: tuple[str, ...] = ()
    sides: tuple[Sides, ...] = field(default=(), repr=False, compare=False)
    cut_short: bool = field(default=False, repr=False)

    @property
    def id(self) -> str:
        return self.claim.id

    @property
    def expected(self) -> Expectation:
        return self.claim.expected

    @property
    def least_slack(self) -> float | None:
        """Negative for a violated inequality, and None for a claim of equalities alone."""
        return min((found.slack for found in self.tightest), default=None)

    @property
    def surprising(self) -> bool:
        return self.verdict.fails if self.expected is Expectation.HOLDS else self.verdict.holds

    @property
    def slack_text(self) -> str:
        if self.claim.kind is Kind.EXISTENCE or (self.verdict.fails and (self.least_slack or 0) >= 0):
            return "-"
        if self.least_slack is None:
            return "equality" if self.verdict.holds else "-"
        return percentage(self.least_slack)

    def to_json(self) -> dict[str, Any]:
        return {
            **describe(self.claim),
            "verdict": self.verdict.value,
            "surprising": self.surprising,
            "evidence": self.evidence,
            "instances": self.instances,
            "undecided": self.undecided,
            "least_slack": self.least_slack,
            "tightest": [vars(found) for found in self.tightest],
            "trusted_rules": list(self.trusted_rules),
            "counterexample": self.counterexample and self.counterexample.to_json(),
            "detail": self.detail,
            "remarks": list(self.remarks),
        }


@dataclass(frozen=True, repr=False)
class Run(Result):
    """The results in the ledger's order; `run["cnn.thm6"]` picks one.

    `named` are the ids asked for outright. `on_data` are those tested on a user's dataset, and `data_flags` the
    words that said how to read it. `command` repeats the run, where `check ID` would not.
    """

    claims: tuple[ClaimResult, ...]
    settings: Settings
    named: frozenset[str] = frozenset()
    on_data: frozenset[str] = frozenset()
    data_flags: tuple[str, ...] = ()
    command: tuple[str, ...] = ()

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
        """Each result with its correction, if this run has that too. An erratum is one row."""
        by_id = {result.id: result for result in self}
        paired = {result.claim.correction_id for result in self}
        return [(result, by_id.get(result.claim.correction_id)) for result in self if result.id not in paired]

    def table(self) -> Table:
        rows = []
        for result, correction in self.rows():
            rows.append((result.id, result.verdict.value + "!" * result.surprising, result.evidence, result.slack_text))
            if correction:
                verdict = correction.verdict.value + "!" * correction.surprising
                rows.append(("  corrected", verdict, correction.evidence, correction.slack_text))
        return Table(("claim", "verdict", "evidence", "least slack"), tuple(rows))

    def to_json(self) -> dict[str, Any]:
        return document(
            "run",
            seed=self.settings.seed,
            profile=self.settings.profile,
            examples=self.settings.examples,
            device=self.settings.device,
            changes=self.settings.claims,
            provenance=provenance(self.settings),
            false_alarm=sum(result.claim.false_alarm for result in self),
            exit_code=self.exit_code,
            claims=[result.to_json() for result in self],
        )

    def files(self) -> dict[str, bytes]:
        """`results.json` holds more than `to_json()`: all that a report needs."""
        from ibverify.verify.record import StoredRun

        return StoredRun.of(self).files()
