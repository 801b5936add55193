"""A proof as data: a chain of steps, each with the reasons that it follows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from inspect import isfunction, signature
from typing import Any, TypeAlias

from sympy import Tuple

from ibverify.theory.claim import Claim
from ibverify.theory.formula import Formula, Term, formula, term
from ibverify.theory.language import Every, Fixed, Index, argument


@dataclass(frozen=True, eq=False)
class Rule:
    """A trusted schema. `build` gives its side conditions and its conclusion."""

    name: str
    statement: str
    build: Callable[..., tuple[list[Formula], Formula]]

    def __call__(self, *arguments: Any) -> "RuleUse":
        return RuleUse(self, tuple(item if isinstance(item, Formula) else argument(item) for item in arguments))


@dataclass(frozen=True)
class RuleUse:
    rule: Rule
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Earlier:
    """The step of this number, from 1."""

    number: int


@dataclass(frozen=True, eq=False)
class Use:
    """A result proved before, with some of its symbols replaced. Its hypotheses must be discharged."""

    proof: "Proof"
    values: Mapping[Any, Any]


@dataclass(frozen=True)
class Identity:
    """Two sides that are the same rational function."""

    left: Term
    right: Term


@dataclass(frozen=True, eq=False)
class At:
    """Also take the quantified facts at this index, or at these values of their symbols."""

    where: Any


Reason: TypeAlias = Earlier | Formula | Rule | RuleUse | Use | Identity | At | Fixed
"""A formula is a hypothesis, a bare rule is applied to the step's own conclusion, and a function is unfolded."""


@dataclass(frozen=True)
class Step:
    """A `standing` step is a reason for all later ones."""

    statement: Formula
    reasons: tuple[Reason, ...]
    standing: bool = False


@dataclass(frozen=True)
class Entries:
    """The meaning of an array."""

    count: Any
    entry: Callable[[Any], Any]


@dataclass(frozen=True, eq=False)
class Lemma:
    """A stepping stone that is no claim of a paper."""

    id: str
    states: Formula
    hypotheses: tuple[Formula, ...] = ()


@dataclass(eq=False)
class Proof:
    """`meanings` says what the claim's quantities are, and `model` what the objects in those meanings are.

    `example` gives values under which the model and the hypotheses hold together. `closing` are the
    reasons for the last step, which is always the claim's own statement.
    """

    target: Claim | Lemma
    meanings: Mapping[Any, Any] = field(default_factory=dict)
    model: tuple[Formula, ...] = ()
    example: Mapping[Any, Any] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    closing: tuple[Reason, ...] = ()

    def have(self, statement: Formula, *reasons: Reason, standing: bool = False) -> Earlier:
        self.steps.append(Step(formula(statement), reasons, standing))
        return Earlier(len(self.steps))

    def each(self, *counts_and_body: Any, standing: bool = False) -> Earlier:
        """`each(count, ..., lambda i, ...: (statement, *reasons))`: a step whose reasons mention its indices.

        A count may be a function of the first index.
        """
        *counts, body = counts_and_body
        indices = [Index(name) for name in signature(body).parameters]
        statement, *reasons = body(*indices)
        for index, count in reversed(list(zip(indices, counts, strict=True))):
            statement = Every(Tuple(index), term(count(indices[0]) if isfunction(count) else count), statement)
        return self.have(statement, *reasons, standing=standing)

    def note(self, statement: Formula, *reasons: Reason) -> Earlier:
        """A standing step, such as a sign that later divisions need."""
        return self.have(statement, *reasons, standing=True)

    def qed(self, *reasons: Reason) -> "Proof":
        self.closing = reasons
        return self

    def __call__(self, values: Mapping[Any, Any] | None = None) -> Use:
        return Use(self, {symbol: argument(value) for symbol, value in (values or {}).items()})


def identity(left: Any, right: Any) -> Identity:
    return Identity(term(left), term(right))


def at(where: Any) -> At:
    if isinstance(where, Mapping):
        return At({symbol: argument(value) for symbol, value in where.items()})
    return At(term(where))
