"""A proof as data: a chain of steps, each with the reasons that it follows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from inspect import isfunction, signature
from typing import Any, TypeAlias

from sympy import Tuple

from ibverify.language.binders import Argument, Every, Fixed, Index, argument
from ibverify.language.claim import Claim
from ibverify.language.formula import Expr, Formula, Named, Node, TermLike, formula, term


@dataclass(frozen=True, eq=False)
class Rule:
    """A textbook fact that proofs may use unproved. `build` gives its side conditions and its conclusion."""

    name: str
    statement: str
    build: Callable[..., tuple[list[Formula], Formula]]

    def __call__(self, *arguments: Argument | Formula) -> "RuleUse":
        return RuleUse(self, tuple(item if isinstance(item, Formula) else argument(item) for item in arguments))


@dataclass(frozen=True)
class RuleUse:
    """A trusted rule, applied to these arguments."""

    rule: Rule
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Earlier:
    """A reference to the step of this number, counted from 1."""

    number: int


@dataclass(frozen=True, eq=False)
class Use:
    """A result proved before, with some of its symbols replaced. Its hypotheses must be discharged."""

    proof: "Proof"
    values: Mapping[Named, Node]


@dataclass(frozen=True)
class Identity:
    """Two sides that are the same rational function."""

    left: Expr
    right: Expr


@dataclass(frozen=True, eq=False)
class At:
    """Also take the quantified facts at this index, or at these values of their symbols."""

    where: Expr | Mapping[Named, Node]


Reason: TypeAlias = Earlier | Formula | Rule | RuleUse | Use | Identity | At | Fixed
"""A formula is a hypothesis, a bare rule is applied to the step's own conclusion, and a function is unfolded."""

Justified: TypeAlias = tuple[Reason, ...]
"""A statement followed by its reasons, as the body of `Proof.each` returns it."""


@dataclass(frozen=True)
class Step:
    """A statement with the reasons that it follows. A `standing` step is a reason for all later ones.

    One that `is_aside` is a routine computation, which is printed after the others.
    """

    statement: Formula
    reasons: tuple[Reason, ...]
    standing: bool = False
    is_aside: bool = False


@dataclass(frozen=True)
class Entries:
    """The meaning of a quantity that is an array.

    Args:
        count: The number of its entries.
        entry: A function from an index, counted from 0, to the entry there.

    Example:
        >>> from ibverify.claims import language
        >>> n, w = language.Count("n"), language.Family("w")
        >>> squares = Entries(n, lambda i: w(i) ** 2)
    """

    count: TermLike
    entry: Callable[..., TermLike]


@dataclass(frozen=True, eq=False)
class Lemma:
    """A statement that is proved for other proofs to use, and is no claim of a paper.

    Args:
        id: Its name in messages and in `show`.
        states: What it states.
        hypotheses: What a proof that uses it must show first.
        uses: Claims whose statements are among the hypotheses. A claim that it stands for rests on their proofs.

    Example:
        >>> from ibverify.claims import language
        >>> x = language.Variable("x")
        >>> above = Proof(Lemma("a square is larger", x**2 >= x, (x >= 1,)))
        >>> reason = above({x: 3})
    """

    id: str
    states: Formula
    hypotheses: tuple[Formula, ...] = ()
    uses: tuple[Claim, ...] = ()


@dataclass(eq=False)
class Proof:
    """A proof of a claim or a lemma. Add steps with `have`, `each` and `note`, and end it with `qed`.

    To use it as a reason in another proof, call it with the values of the symbols that are to be replaced.

    Args:
        target: The claim or lemma that it proves.
        meanings: For each quantity or condition of the claim, what it is in terms of the proof's own symbols.
            A quantity that is left out is any one real number.
        model: What those symbols are assumed to satisfy.
        example: Values under which the model and the hypotheses hold together.
        steps: The steps so far.
        closing: The reasons for the last step, which is always the target's own statement.
        example_lemma: For the hypotheses about an infimum, which cannot be written out: a lemma that states them, and
            whose own hypotheses hold at the example. Only `certify` uses it.

    Example:
        >>> from ibverify.claims import Claim, Paper, Quantity, language
        >>> loss, x = Quantity("loss", "the squared error"), language.Variable("x")
        >>> claim = Claim(id="sign", title="", source=Paper("Me", "Notes").at("1"), states=loss >= 0)
        >>> proof = Proof(claim, {loss: (x - 1) ** 2}).qed()
    """

    target: Claim | Lemma
    meanings: Mapping[Any, object] = field(default_factory=dict)
    model: tuple[Formula, ...] = ()
    example: Mapping[Any, object] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    closing: tuple[Reason, ...] = ()
    example_lemma: "Proof | None" = None

    def have(self, statement: Formula, *reasons: Reason, standing: bool = False) -> Earlier:
        """Add the step that `statement` follows from the `reasons`, and return it as a reason for later steps."""
        self.steps.append(Step(formula(statement), reasons, standing))
        return Earlier(len(self.steps))

    def each(self, *counts_and_body: Any, standing: bool = False) -> Earlier:
        """Add a step about every index, whose reasons may mention the index too.

        Write `each(count, ..., lambda i, ...: (statement, *reasons))`. A count may be a function of the first index.
        """
        *counts, body = counts_and_body
        indices = [Index(name) for name in signature(body).parameters]
        statement, *reasons = body(*indices)
        for index, count in reversed(list(zip(indices, counts, strict=True))):
            statement = Every(Tuple(index), term(count(indices[0]) if isfunction(count) else count), statement)
        return self.have(statement, *reasons, standing=standing)

    def note(self, statement: Formula, *reasons: Reason) -> Earlier:
        """Add a step that all later steps may use without citing it, such as a sign that a division needs."""
        return self.have(statement, *reasons, standing=True)

    def qed(self, *reasons: Reason) -> "Proof":
        """Give the reasons for the target's own statement, and return the proof."""
        self.closing = reasons
        return self

    def __call__(self, values: Mapping[Any, Argument] | None = None) -> Use:
        return Use(self, {symbol: argument(value) for symbol, value in (values or {}).items()})


def identity(left: TermLike, right: TermLike) -> Identity:
    """Return the reason that `left` and `right` are one rational function. Their divisors must be shown non-zero.

    Example:
        >>> from ibverify.claims import language
        >>> x = language.Variable("x")
        >>> reason = identity((x + 1) ** 2, x**2 + 2 * x + 1)
    """
    return Identity(term(left), term(right))


def at(where: TermLike | Mapping[Any, Argument]) -> At:
    """Return the reason that also takes a step's quantified facts at a place of your choice.

    Args:
        where: An index, for the facts about `every` index. Or values for the symbols of a `for_all`.

    Example:
        >>> from ibverify.claims import language
        >>> x = language.Variable("x")
        >>> reasons = at(0), at({x: 2})
    """
    if isinstance(where, Mapping):
        return At({symbol: argument(value) for symbol, value in where.items()})
    return At(term(where))
