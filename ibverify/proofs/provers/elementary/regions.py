"""The set of points that a step speaks of, and how steps about it are found and written down."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

from ibverify.errors import IbverifyError
from ibverify.language import formula as f
from ibverify.language.binders import Count, Variable, for_all
from ibverify.language.formula import Expr, Formula
from ibverify.proofs.arithmetic import solve
from ibverify.proofs.definedness import obligations
from ibverify.proofs.proof import At, Identity, RuleUse
from ibverify.proofs.provers.elementary.algebra import atoms, variables
from ibverify.proofs.provers.elementary.samples import Points, sample

_WORK = 30_000


class StuckError(IbverifyError):
    """A goal is false at a sample point, or no method shows it."""


@dataclass(frozen=True, eq=False)
class Shown:
    """A step that has been found. It joins the proof only if the last step rests on it."""

    statement: Formula
    reasons: "Reasons"


Reasons: TypeAlias = list[Shown | RuleUse | Identity | At]
Method: TypeAlias = Callable[[], Reasons]
"""An attempt at a goal. It returns the reasons from which the goal follows, or raises `StuckError`."""


@dataclass
class Search:
    """What all regions of one search share. `methods` yields the attempts at a goal, the most promising first."""

    own: list[Variable]
    hypotheses: list[Formula]
    methods: "Callable[[Formula, Region], Iterable[Method]]"
    goals: int = 0
    results: "dict[Formula, dict[Region, Reasons | None]]" = field(default_factory=lambda: defaultdict(dict))
    samples: "dict[Region, Points]" = field(default_factory=dict)
    spare: list[Variable] = field(default_factory=lambda: [Variable(name) for name in "tsuvwzrkhg"])


@dataclass(frozen=True)
class Region:
    """The points at which the lemma's hypotheses hold, and the `premises` that the proof has added.

    Steps speak of all values of a variable that the proof has brought in. `depth` counts the derivatives taken.
    """

    search: Search = field(compare=False)
    premises: tuple[Formula, ...] = ()
    depth: int = field(default=0, compare=False)

    @property
    def facts(self) -> list[Formula]:
        return [*self.search.hypotheses, *self.premises]

    @cached_property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys([*self.search.own, *(x for premise in self.premises for x in variables(premise))]))

    @property
    def points(self) -> Points:
        if self not in self.search.samples:
            self.search.samples[self] = sample(self.variables, self.facts)
        return self.search.samples[self]

    def signs(self, node: Expr) -> set[int | None]:
        """Return the signs that a term has at the sample points."""
        return set(self.points.signs(node))

    def new_variable(self) -> Variable:
        """Return a variable that does not occur here. The same one serves wherever it can, so that steps are shared."""
        names = {x.name for x in self.variables}
        return next((each for each in self.search.spare if each.name not in names), Variable("t"))

    def given(self, *premises: Formula) -> "Region":
        """Return the part in which further premises hold. Each comes after what makes it defined."""
        added = dict.fromkeys(each for premise in premises for each in (*obligations(premise), premise))
        return replace(self, premises=(*self.premises, *(it for it in added if atoms(it) and it not in self.facts)))

    def without(self, x: Variable) -> "Region":
        """Return the region without the premises about x."""
        return replace(self, premises=tuple(each for each in self.premises if x not in variables(each)))

    def stating(self, claim: Formula) -> Formula:
        """State that the claim holds throughout the region."""
        groups: list[list[Formula]] = []
        for premise in self.premises:
            if not groups or list(obligations(premise)):
                groups.append([])
            groups[-1].append(premise)
        for first, *others in reversed(groups):
            claim = f.implies(f.all_of(first, *others) if others else first, claim)
        for x in reversed(self.variables[len(self.search.own) :]):
            claim = for_all([x], claim)
        return claim

    def implies(self, goal: Formula, *facts: Formula) -> bool:
        """Return whether z3 derives the goal here from some further facts, with little effort."""
        as_reals = {x: Variable(x.name) for x in self.variables if isinstance(x, Count)}
        question = [each.xreplace(as_reals) for each in (~goal, *self.facts, *facts)]
        return solve(question, work=_WORK).is_possible is False

    def show(self, *goals: Formula) -> Reasons:
        """Return the reasons from which the goals follow here, or raise `StuckError`."""
        return [reason for goal in dict.fromkeys(goals) if goal not in self.facts for reason in self._shown(goal)]

    def _shown(self, goal: Formula) -> Reasons:
        """Try a goal once in each region. What holds in a wider region is used again."""
        results = self.search.results[goal]
        for wider, reasons in results.items():
            if reasons is not None and set(wider.premises) <= set(self.premises):
                return reasons
        region = self if variables(goal) or not self.points.count else replace(self, premises=())
        if region not in results:
            results[region] = None
            for method in self.search.methods(goal, region):
                with suppress(StuckError):
                    results[region] = reasons = method()
                    return reasons
        raise StuckError

    def cite(self, uses: Iterable[RuleUse | Identity], known: Formula | None = None) -> Reasons:
        """Return these reasons, each after those for the signs that it needs, but for a sign that is `known`."""
        reasons: Reasons = []
        for use in uses:
            if isinstance(use, Identity):
                needs = list(obligations(f.equal(use.left, use.right)))
            else:
                needs = [need for need in use.rule.build(*use.arguments)[0] if type(need) in f.OPPOSITE]
            reasons += [*self.show(*(need for need in needs if need != known)), use]
        return reasons

    def step(self, claim: Formula, *reasons: Reasons) -> Reasons:
        """Return the step that a claim holds here, as the one reason for it."""
        defined = self.show(*obligations(claim))
        return [Shown(self.stating(claim), [reason for each in (defined, *reasons) for reason in each])]

    def cases(self, goal: Formula, *cases: Sequence[Formula]) -> Reasons:
        """Return the steps that the goal holds under each list of premises."""
        reasons: Reasons = []
        for premises in cases:
            part = self.given(*premises)
            if part == self:
                raise StuckError
            reasons += self.show(*obligations(f.all_of(*premises)))
            shown = part.show(goal)
            is_step = bool(shown) and all(isinstance(each, Shown) for each in shown)
            reasons += shown if is_step else part.step(goal, shown)
        return reasons

    def cut(self, goal: Formula, left: Expr, right: Expr) -> Reasons:
        """Show the goal where left ≥ right, and where left ≤ right."""
        return self.step(goal, self.cases(goal, [f.AtLeast(left, right)], [f.AtMost(left, right)]))
