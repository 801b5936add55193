"""The verdict on one claim, with its evidence."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from ibverify.language.claim import Claim, Expectation, Kind
from ibverify.language.description import describe
from ibverify.output.figure import Figure
from ibverify.output.result import JsonNames
from ibverify.proofs.proof import Proof
from ibverify.verify.engine.counterexample import Counterexample
from ibverify.verify.engine.sides import Sides


class Verdict(StrEnum):
    """What is known of a claim. Each is a string too, so `verdict == "refuted"` works. See docs/verdicts.md."""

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
    """The instance on which one inequality had the least slack, as `theory.slack` defines it."""

    inequality: str
    slack: float
    instance: dict[str, Any] = field(repr=False)


def percentage(slack: float) -> str:
    """Return a slack as text for a table."""
    if abs(slack) <= 1e-12:
        return "0 (tight)"
    return f"{100 * slack:.3g}%" if abs(slack) >= 1e-4 else "<0.01%" if slack > 0 else "-0.00%"


@dataclass(frozen=True, kw_only=True)
class ClaimResult(JsonNames):
    """The verdict on one claim, with its evidence.

    `instances` counts those that met the hypotheses and were decided.

    `detail` says why a verdict is neither a pass nor a refutation. `trusted_rules` are those that a proof
    rests on, and `assumes` is what it takes the claim's quantities to be, beyond the claim's hypotheses.
    `cut_short` says that a crash or a time-out ended the check, perhaps after a violation was found.
    `proof` is the one that was written or found for the claim. `mismatch` says how the meanings in it differ from the
    measurements, if they certainly do, and `gap` why the claim is only `tested` although it is accepted. For a
    lemma with a constant, `constant` holds the best one `by_size`, the `greatest` of those, and the fitted `exponent`.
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
    assumes: tuple[str, ...] = ()
    sides: tuple[Sides, ...] = field(default=(), repr=False, compare=False)
    cut_short: bool = field(default=False, repr=False)
    mismatch: str = field(default="", repr=False)
    gap: str = field(default="", repr=False)
    proof: Proof | None = field(default=None, repr=False, compare=False)
    constant: dict[str, Any] | None = None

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
        """Whether the verdict contradicts what the claim expects."""
        if self.expected is Expectation.PROVED:
            return self.verdict is not Verdict.PROVED
        return self.verdict.fails if self.expected is Expectation.HOLDS else self.verdict.holds

    @property
    def slack_text(self) -> str:
        if self.claim.kind is Kind.EXISTENCE or self.constant or (self.verdict.fails and (self.least_slack or 0) >= 0):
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
            "assumes": list(self.assumes),
            "counterexample": self.counterexample and self.counterexample.to_json(),
            "detail": self.detail,
            "remarks": list(self.remarks),
            **({"constant": self.constant} if self.constant else {}),
        }
