"""A unit of work is one claim's numerics, or the check of its proof. Its outcome can be written as JSON."""

from dataclasses import asdict, dataclass, fields
from typing import Any, TypeAlias

from ibverify.language.claim import Claim
from ibverify.ledger.index import find_claim
from ibverify.output.figure import Figure
from ibverify.verify.engine.counterexample import Counterexample, Rigour
from ibverify.verify.engine.results import ClaimResult, Tightest, Verdict
from ibverify.verify.engine.sides import Sides


@dataclass(frozen=True)
class Unit:
    """The numerics of a claim, or the check of its proof. It is the least work that is stored or sent away."""

    claim: Claim
    is_proof: bool = False

    @property
    def name(self) -> str:
        return f"{self.claim.id}-proof" if self.is_proof else self.claim.id

    @classmethod
    def named(cls, name: str) -> "Unit":
        """Return the ledger's unit that has this `name`."""
        return cls(find_claim(name.removesuffix("-proof")), name.endswith("-proof"))

    def failed(self, reason: str) -> "Outcome":
        """Return the outcome of this unit when it could not be done at all."""
        if self.is_proof:
            return ProofCheck(f"its check broke off. {reason}")
        return ClaimResult(
            claim=self.claim,
            verdict=Verdict.INCONCLUSIVE,
            evidence="too little",
            instances=0,
            undecided=0,
            tightest=(),
            counterexample=None,
            detail=reason,
            remarks=(),
            figures=(),
        )


@dataclass(frozen=True)
class ProofCheck:
    """The outcome of checking a proof.

    One without an `objection` rests on trusted `rules`, the claims that it `uses`, and what it `assumes` of the
    claim's quantities beyond the claim's hypotheses.
    """

    objection: str = ""
    rules: tuple[str, ...] = ()
    uses: tuple[Claim, ...] = ()
    assumes: tuple[str, ...] = ()


Outcome: TypeAlias = ClaimResult | ProofCheck


def is_settled(outcome: Outcome) -> bool:
    """Tell whether an outcome is final. A time-out or missing data may be due to the machine, and is tried again."""
    if isinstance(outcome, ProofCheck):
        return not outcome.objection
    return (outcome.verdict.holds or outcome.verdict.fails) and not outcome.cut_short


def encode(outcome: Outcome) -> dict[str, Any]:
    """Return an outcome in a form that JSON can hold."""
    if isinstance(outcome, ProofCheck):
        return vars(outcome) | {"uses": [used.id for used in outcome.uses]}
    return {
        **{
            field.name: getattr(outcome, field.name)
            for field in fields(outcome)
            if field.name not in ("claim", "proof")
        },
        **{name: [asdict(item) for item in getattr(outcome, name)] for name in ("tightest", "sides")},
        "counterexample": outcome.counterexample and asdict(outcome.counterexample),
        "figures": [figure.to_json() for figure in outcome.figures],
    }


def decode(unit: Unit, data: dict[str, Any]) -> Outcome:
    """Undo `encode`."""
    if unit.is_proof:
        uses = tuple(map(find_claim, data["uses"]))
        return ProofCheck(data["objection"], tuple(data["rules"]), uses, tuple(data.get("assumes", ())))
    found = data["counterexample"]
    rebuilt: dict[str, Any] = {
        "verdict": Verdict(data["verdict"]),
        **{name: tuple(value) for name, value in data.items() if isinstance(value, list)},
        "tightest": tuple(Tightest(**item) for item in data["tightest"]),
        "sides": tuple(Sides(**item) for item in data["sides"]),
        "counterexample": found and Counterexample(**(found | {"rigour": Rigour(found["rigour"])})),
        "figures": tuple(map(Figure.from_json, data["figures"])),
    }
    return ClaimResult(claim=unit.claim, **(data | rebuilt))
