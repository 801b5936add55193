"""Proving a statement about finitely many numbers.

The statement is cut into cases, and each case gets a certificate. The whole tree of cases is tried with small programs
before any part of it gets a larger one, so an easy statement is proved soon, and by a short proof. z3 is asked first,
since a counterexample ends the search. Its own word is the last resort, because Coq may be unable to follow it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import sympy

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import ProofError
from ibverify.language.formula import ONE, Expr, Formula, Node
from ibverify.language.notation import as_text
from ibverify.proofs import rules
from ibverify.proofs.arithmetic import Answer, NormalForms, Scope, follows, is_out_of_patience, solve
from ibverify.proofs.certificates import SIGNS, Sign, gap_of
from ibverify.proofs.definedness import obligations
from ibverify.proofs.proof import Earlier, Lemma, Proof, Reason
from ibverify.proofs.provers.clearing import Cleared, by_form, exponent_of, signed
from ibverify.proofs.provers.coordinates import power_of
from ibverify.proofs.provers.elementary.search import prove_elementary
from ibverify.proofs.provers.elimination import following, squaring, substitution
from ibverify.proofs.provers.squares import Budget
from ibverify.proofs.provers.symmetry import assumed_order, symmetries

_ROUNDS = ((100, False), (500, False), (500, True), (2500, True))
"""For each round, the most unknowns of a semidefinite program, and whether z3's word is enough for a case."""
_WORK, _WORK_OF_A_CASE = 30_000_000, 100_000
_GLANCE = 3000  # The work that z3 gets at first.
_DEEPEST = 7
_MOST_TO_ORDER = 4


def prove_scalar(lemma: Lemma) -> Proof | None:
    """Suggest a proof of a lemma without quantifiers, whose symbols are variables and counts."""
    case = _Case(lemma.states, tuple(part for whole in lemma.hypotheses for part in f.conjuncts(whole)), Budget(_WORK))
    with suppress(ProofError):
        if any(case.is_shown(*each) for each in _ROUNDS):
            return case.proof_of(lemma)
    return prove_elementary(lemma)


@dataclass(frozen=True)
class _Plan:
    """How a case follows: from other cases, and from further reasons."""

    cases: Sequence["_Case"] = ()
    reasons: Sequence[Reason] = ()
    lemma: Lemma | None = None
    """If there is one, the first case is its statement. That is proved apart, and used at each of the `values`."""
    values: Sequence[dict[Expr, Expr]] = ({},)


@dataclass(eq=False)
class _Case:
    """A goal under the lemma's `hypotheses` and some further `premises`, which becomes one step.

    `usable` are the facts whose terms are known to be defined, with what is known of their roots. Until that has been
    worked out for the goal too, in steps that are its `notes`, it is None.
    """

    goal: Formula
    hypotheses: tuple[Formula, ...]
    budget: Budget
    premises: tuple[Formula, ...] = ()
    usable: tuple[Formula, ...] | None = None
    depth: int = 0
    plan: _Plan | None = field(default=None, init=False)
    notes: list["_Case"] = field(default_factory=list, init=False)

    def given(self, *premises: Formula, goal: Formula | None = None, known: Sequence[Formula] = ()) -> "_Case":
        """Return a case with more premises or another goal. z3 can derive what is `known` in it at once."""
        usable = None if self.usable is None else (*self.usable, *map(_positively, premises), *known)
        goal = self.goal if goal is None else goal
        return _Case(goal, self.hypotheses, self.budget, (*self.premises, *premises), usable, self.depth + 1)

    def proof_of(self, lemma: Lemma) -> Proof:
        """Return the proof of a lemma that states this case."""
        proof = Proof(lemma)
        self._write(proof)
        return proof.qed(*proof.steps.pop().reasons)

    def _write(self, proof: Proof, standing: bool = False) -> Earlier:
        assert self.plan is not None
        for note in self.notes:
            note._write(proof, standing=True)
        cases, earlier = list(self.plan.cases), list[Reason]()
        if self.plan.lemma is not None:
            earlier += map(cases.pop(0).proof_of(self.plan.lemma), self.plan.values)
        earlier[:0] = [case._write(proof) for case in cases]
        statement = f.implies(f.all_of(*self.premises), self.goal) if self.premises else self.goal
        return proof.have(statement, *earlier, *self.plan.reasons, standing=standing)

    def is_shown(self, effort: int, by_z3: bool) -> bool:
        """Return whether there is a plan for this case. What was found in an earlier round is kept."""
        if self.plan is None and not is_out_of_patience():
            plans = self._plans(effort, by_z3)
            self.plan = next((plan for plan in plans if all(case.is_shown(effort, by_z3) for case in plan.cases)), None)
        return self.plan is not None

    def _plans(self, effort: int, by_z3: bool) -> Iterator[_Plan]:
        """Yield the plans that are worth trying, the best first. Only the outermost cases get z3's longer `answer`."""
        if self.only_plan is not None:
            yield self.only_plan
        elif self.glance.is_possible:
            yield from self._whole_cases
        elif self._is_linear:
            yield _Plan()
        elif not self._is_defined:
            return
        elif by_z3 and (self.glance.is_possible is False or (self.depth == 0 and self.answer.is_possible is False)):
            yield _Plan()
        elif not (by_z3 and self.depth == 0 and self.answer.is_possible):
            if type(self.goal) in SIGNS and (self._cases is None or self.depth == 0):
                yield from self._certified(effort if self._cases is None else _ROUNDS[0][0])
            if self._cases is not None:
                yield self._cases
            elif type(self.goal) in SIGNS and self.budget.left > 0:
                yield from self._simpler
            yield from self._sides

    @property
    def _facts(self) -> tuple[Formula, ...]:
        return *self.hypotheses, *self.premises

    def _nodes(self, *kinds: type) -> list[Expr]:
        """Return the parts of these kinds in the goal and the facts, the inner ones first."""
        nodes = {node for part in (self.goal, *self._facts) for node in part.atoms(*kinds)}
        return sorted(nodes, key=lambda node: (len(as_text(node)), as_text(node)))

    @cached_property
    def _has_opaque_powers(self) -> bool:
        """Whether there is a power that z3 takes for an unknown, and that a certificate can use."""
        powers = (power for power in self._nodes(f.Power) if power.args[1].is_Rational)
        return any(NormalForms().literal_power(power) is None for power in powers)

    def _asked(self, work: int) -> Answer:
        """Ask z3 for a counterexample. As in the checker, it does not know that counts are whole."""
        real = {count: lang.Variable("real") for count in self._nodes(lang.Count)}
        wanted = {term.xreplace(real): term for term in self._whole_terms}
        answer = solve([part.xreplace(real) for part in (~self.goal, *self._facts)], list(wanted), work)
        if answer.is_possible and self._has_opaque_powers:
            return Answer(None)
        return Answer(answer.is_possible, {wanted[term]: value for term, value in answer.values.items()})

    @cached_property
    def glance(self) -> Answer:
        self.budget.left -= _WORK_OF_A_CASE
        return self._asked(_GLANCE)

    @cached_property
    def _is_linear(self) -> bool:
        """Whether the case is closed by its linear parts, as one that is empty often is."""
        parts = ~self.goal, *self._facts
        linear = list(filter(_is_linear, parts))
        if self.glance.is_possible is not False:
            return False
        return len(linear) == len(parts) or follows(f.equal(0, 1), linear, Scope())

    @cached_property
    def answer(self) -> Answer:
        return self._asked(100_000)

    @cached_property
    def only_plan(self) -> _Plan | None:
        """The plan that the form of the goal dictates, or that this case was made with."""
        if isinstance(self.goal, f.Implies):
            premises = *self.premises, *f.conjuncts(self.goal.args[0])
            return _Plan([replace(self, goal=self.goal.args[1], premises=premises, usable=None)])
        if isinstance(self.goal, f.AllOf):
            return _Plan([replace(self, goal=part) for part in self.goal.args])
        return None

    @cached_property
    def _sides(self) -> list[_Plan]:
        """Plans for a goal that is no inequality."""
        goal = _positively(self.goal)
        if isinstance(goal, f.Equal):
            return [_Plan([self.given(goal=kind(*goal.args)) for kind in (f.AtMost, f.AtLeast)])]
        if isinstance(goal, f.Not) and isinstance(goal.args[0], f.Equal):
            return [_Plan([self.given(goal=kind(*goal.args[0].args))]) for kind in (f.Above, f.Below)]
        if isinstance(goal, f.AnyOf):
            return [_Plan([self.given(*(~part for part in goal.args[1:]), goal=goal.args[0])])]
        return [] if goal is self.goal else [_Plan([self.given(goal=goal)])]

    @cached_property
    def _whole_terms(self) -> list[Expr]:
        gaps = [gap_of(part) for part in (*self._facts, self.goal) if type(part) in SIGNS]
        return [term for term in (*gaps, *self._nodes(lang.Count)) if term.atoms(lang.Count) and lang.is_whole(term)]

    @cached_property
    def _whole_cases(self) -> list[_Plan]:
        """Cut off z3's counterexample, if a term that must be whole lies between k and k + 1 there."""
        for term, value in self.glance.values.items():
            if not value.is_Integer and self.depth < _DEEPEST:
                below = sympy.floor(value)
                cases = self.given(term <= below), self.given(term >= below + 1)
                return [_Plan(cases, [rules.none_between(term, below)])]
        return []

    @cached_property
    def _is_defined(self) -> bool:
        """Work out the `usable` facts, and return whether the goal's own terms are defined."""
        if self.usable is not None:
            return True
        self.usable = ()
        for fact in sorted(self._facts, key=lambda fact: len(list(obligations(fact)))):
            if self._settle(fact):
                self.usable += (_positively(fact),)
        return self._settle(self.goal)

    def _settle(self, node: Node) -> bool:
        """Show that the terms in a node are defined, from the inside out, and name the equation of each root."""
        if not all(map(self._settle, node.args)):
            return False
        exponent = exponent_of(node)
        if exponent is not None and isinstance(node, f.Term):
            base = node.args[0]
            sign = Sign.POSITIVE if exponent < 0 or self._is_plain(signed(base, Sign.POSITIVE)) else Sign.NOT_NEGATIVE
            facts = signed(node, sign), f.Equal(power_of(node, exponent.q), power_of(base, exponent.p))
            if facts[0] in (self.usable or ()):
                return True
            if not self._note(signed(base, sign)):
                return False
            if isinstance(node, f.Power):
                reasons = rules.multiply_exponents(base, exponent, exponent.q, exponent.p), rules.small_powers(node)
                self.notes.append(self.given(goal=f.all_of(*facts)))
                self.notes[-1].plan = _Plan(reasons=reasons)
            self.usable = (*(self.usable or ()), *facts)
        elif isinstance(node, f.Quotient) and not node.args[1].is_Rational:
            return self._is_plain(signed(node.args[1], Sign.POSITIVE)) or self._note(~f.equal(node.args[1], 0))
        elif isinstance(node, f.Power) and node.args[1].is_Integer and node.args[1] < 0:
            return self._note(signed(node.args[0], Sign.POSITIVE))
        return True

    def _is_plain(self, goal: Formula) -> bool:
        return by_form(goal, self.usable or ()) is not None or Cleared(goal, self.usable or ()).is_plain()

    def _note(self, goal: Formula) -> bool:
        """Show a side condition, in a step that all later ones may use."""
        if goal in self._facts or any(note.goal == goal for note in self.notes):
            return True
        case = self.given(goal=goal)
        if not any(case.is_shown(*each) for each in _ROUNDS[:3]):
            return False
        self.notes.append(case)
        return True

    @cached_property
    def _cases(self) -> _Plan | None:
        """Go through the cases of the first abs, min, max or indicator whose value is not known, or of an `or`."""
        usable = self.usable or ()
        if self.depth >= _DEEPEST:
            return None
        for node in self._nodes(f.Magnitude, f.Smaller, f.Larger, f.Indicator):
            cases = [(premise, f.equal(node, value)) for premise, value in _values(node)]
            if not any(equation in usable for _, equation in cases):
                return _Plan([self.given(premise, known=[equation]) for premise, equation in cases])
        for fact in usable:
            if isinstance(fact, f.AnyOf) and not any(set(f.conjuncts(part)) <= set(self._facts) for part in fact.args):
                return _Plan([self.given(*f.conjuncts(part)) for part in fact.args])
        return None

    @cached_property
    def _cleared(self) -> Cleared:
        return Cleared(self.goal, (*(self.usable or ()), *(self._bounds() if self._cases else ())))

    def _bounds(self) -> Iterator[Formula]:
        """Yield what is known of each abs, min and max without going through its cases."""
        for node in self._nodes(f.Magnitude, f.Smaller, f.Larger):
            (_, a), (_, b) = _values(node)
            yield from (node <= each if isinstance(node, f.Smaller) else node >= each for each in (a, b))
            yield f.equal((node - a) * (node - b), 0)

    def _certified(self, effort: int) -> Iterator[_Plan]:
        plain = by_form(self.goal, self.usable or ())
        if plain is not None:
            yield _Plan(reasons=[plain])
        effort = 0 if isinstance(self.goal, f.Equal) else effort
        for reason, base, vanishing in self._cleared.reasons(effort, self.budget):
            if not vanishing:
                yield _Plan(reasons=[reason])
            elif self.depth < _DEEPEST:
                zeros = [f.equal(term, 0) for term in vanishing]
                usual = self._with_plan(_Plan(reasons=[reason]), base > 0)
                yield _Plan([usual, self._with_plan(_Plan(), base <= 0, goal=f.all_of(*zeros)), self.given(*zeros)])

    @cached_property
    def _simpler(self) -> list[_Plan]:
        """Plans that lead to inequalities with fewer roots, with fewer variables, or with more order among them."""
        if self.depth >= _DEEPEST or isinstance(self.goal, f.Equal):
            return []
        return [*(self._by_squaring() or self._by_substitution()), *(self._by_symmetry() or self._by_order())]

    def _with_plan(self, plan: _Plan, *premises: Formula, goal: Formula | None = None) -> "_Case":
        case = self.given(*premises, goal=goal)
        case.only_plan = plan
        return case

    def _by_squaring(self) -> list[_Plan]:
        """For X ≥ 0, X − Y has the sign of X² − Y² where Y is positive, and is plainly not negative elsewhere."""
        found = squaring(self._cleared)
        if found is None:
            return []
        x, y = map(self._cleared.written, found[:2])
        large, small = signed(x, SIGNS[type(self.goal)]), signed(y, Sign.POSITIVE)
        simpler, reason = following(self._cleared, found[2], f.Plus(x, y), large, small)
        plain = self._cleared.reason([], f.Plus(x, f.Negative(y)), large, f.Negative(y) >= 0)
        if reason is None or plain is None:
            return []
        if self._cleared.plain_sign(found[1]) is Sign.POSITIVE:
            return [_Plan([self.given(goal=each) for each in (large, small, simpler)], [reason])]
        squared = _Plan([self.given(goal=large), self.given(small, goal=simpler)], [reason])
        otherwise = _Plan([self.given(goal=large)], [plain])
        return [_Plan([self._with_plan(squared, small), self._with_plan(otherwise, ~small)])]

    def _by_substitution(self) -> list[_Plan]:
        found = None if self.premises else substitution(self._cleared, self._facts)
        if found is None:
            return []
        simpler, reason, facts = found
        lemma = Lemma("after solving an equation for one variable", simpler, tuple(facts))
        carried = [self._with_plan(_Plan(reasons=reasons), goal=fact) for fact, reasons in facts.items() if reasons]
        case = _Case(simpler, lemma.hypotheses, self.budget, depth=self.depth + 1)
        return [_Plan([case, *carried], [reason], lemma)]

    def _by_symmetry(self) -> list[_Plan]:
        variables = self._nodes(lang.Variable)
        group = symmetries(self.goal, self._facts, variables) if len(set(map(type, variables))) == 1 else []
        if len(group) < 2:
            return []
        order = assumed_order(group, variables)
        name = f"without loss of generality, {' and '.join(map(as_text, order))}"
        case = _Case(self.goal, self._facts, self.budget, tuple(order), depth=self.depth + 1)
        return [_Plan([case], (), Lemma(name, f.implies(f.all_of(*order), self.goal), self._facts), group)]

    def _by_order(self) -> list[_Plan]:
        """Compare two variables, or else a variable with 1 if no equation fixes their scale."""
        variables = self._nodes(lang.Variable)
        pairs = list(combinations(variables, 2))
        if not self._cleared.space.equations and len(set(map(sum, self._cleared.numerator.monoms()))) > 1:
            pairs += [(variable, ONE) for variable in variables]
        for a, b in pairs if len(variables) <= _MOST_TO_ORDER else ():
            if not self._is_plain(a >= b) and not self._is_plain(a <= b):
                return [_Plan([self.given(a >= b), self.given(a <= b)])]
        return []


def _values(node: Node) -> list[tuple[Formula, Expr]]:
    """Return the two cases of an abs, min, max or indicator, each with its value."""
    a, b = node.args[0], node.args[-1]
    if isinstance(node, f.Indicator):
        return [(a, f.term(1)), (~a, f.term(0))]
    if isinstance(node, f.Magnitude):
        return [(signed(a, Sign.NOT_NEGATIVE), a), (f.AtMost(a, f.term(0)), f.Negative(a))]
    smaller = isinstance(node, f.Smaller)
    return [(f.AtMost(a, b), a if smaller else b), (f.AtMost(b, a), b if smaller else a)]


def _positively(fact: Formula) -> Formula:
    """Return a negated inequality as the opposite one."""
    if isinstance(fact, f.Not) and type(fact.args[0]) in f.OPPOSITE:
        return f.OPPOSITE[type(fact.args[0])](*fact.args[0].args)
    return fact


def _is_linear(node: Node) -> bool:
    if isinstance(node, f.Power | f.Root) or (isinstance(node, f.Quotient) and node.args[1].atoms(f.Named)):
        return False
    if isinstance(node, f.Times) and all(part.atoms(f.Named) for part in node.args):
        return False
    return all(map(_is_linear, node.args))
