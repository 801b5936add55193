"""The checker. A step is accepted if z3 derives it from its reasons, each of which is checked first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from ibverify.theory import formula as f
from ibverify.theory import language as lang
from ibverify.theory.claim import Claim
from ibverify.theory.formula import Formula, Part
from ibverify.theory.language import ProofError, substitute
from ibverify.theory.logic.arithmetic import NormalForms, Scope, follows
from ibverify.theory.logic.example import example_goals
from ibverify.theory.logic.proof import At, Earlier, Identity, Proof, Reason, Rule, RuleUse, Step, Use
from ibverify.theory.logic.reading import hypotheses_of, obligations, statement_of
from ibverify.theory.logic.rules import TRUSTED
from ibverify.theory.notation import as_text

_OPENED = lang.Every | lang.ForAll | f.Implies
_UNSHOWN = "it does not follow that"


@dataclass(frozen=True)
class Theorem:
    """What an accepted proof shows, with all the rules and earlier proofs that it rests on."""

    hypotheses: tuple[Formula, ...]
    statement: Formula
    rules: frozenset[Rule]
    proofs: frozenset[Proof]


@dataclass
class Checker:
    """Checks proofs, and remembers those that it has accepted, so that each is checked once."""

    _accepted: dict[Proof, Theorem] = field(default_factory=dict)
    _open: list[Proof] = field(default_factory=list)

    def check(self, proof: Proof, only: Sequence[int] | None = None) -> Theorem:
        """Return what the proof shows, or raise `ProofError` at the first step that does not follow.

        `only` limits the work to the steps of these numbers, which can reject a proof but not accept it.
        """
        if proof in self._open:
            raise ProofError(f"{proof.target.id} is used in its own proof.")
        if proof in self._accepted:
            return self._accepted[proof]
        self._open.append(proof)
        try:
            theorem = self._walk(proof, only)
        finally:
            self._open.pop()
        if only is None:
            self._accepted[proof] = theorem
        return theorem

    def _walk(self, proof: Proof, only: Sequence[int] | None) -> Theorem:
        hypotheses, statement = hypotheses_of(proof), statement_of(proof)
        standing = [hypothesis for hypothesis in hypotheses if _is_simple(hypothesis)]
        if only is None and isinstance(proof.target, Claim):
            complaint = f"{proof.target.id}: the example does not show that"
            _Goal(self, [], [], []).require(example_goals(proof, hypotheses), complaint)
        shown: list[Formula] = []
        rules: set[Rule] = set()
        proofs: set[Proof] = set()
        for number, step in enumerate([*proof.steps, Step(statement, proof.closing)], start=1):
            if only is None or number in only:
                unfold = [reason for reason in step.reasons if isinstance(reason, lang.Fixed)]
                goal = _Goal(self, hypotheses, shown, [substitute(fact, {}, unfold) for fact in standing], unfold)
                try:
                    goal.establish(step, rules, proofs)
                except ProofError as error:
                    raise ProofError(f"{proof.target.id}, step {number}: {error}") from None
            shown.append(step.statement)
            if step.standing:
                standing.append(step.statement)
        return Theorem(tuple(hypotheses), statement, frozenset(rules), frozenset(proofs))


def _is_simple(hypothesis: Formula) -> bool:
    """Return whether a hypothesis is at hand in every step. Others must be cited, which keeps z3's problems small."""
    return not hypothesis.atoms(lang.Sum, lang.ForAll, lang.Infimum)


@dataclass
class _Goal:
    """The work on one step. `names` maps the symbols that the step quantifies to new constants."""

    checker: Checker
    hypotheses: list[Formula]
    shown: list[Formula]
    facts: list[Formula]
    unfold: Sequence[lang.Fixed] = ()
    scope: Scope = field(default_factory=Scope)
    names: dict[Part, Part] = field(default_factory=dict)
    forms: NormalForms = field(default_factory=NormalForms)

    def establish(self, step: Step, rules: set[Rule], proofs: set[Proof]) -> None:
        """Check one step, and add the rules and the proofs that it uses to those sets."""
        conclusion = self._enter(step.statement, self.names)
        for reason in step.reasons:
            self._admit(RuleUse(reason, (conclusion,)) if isinstance(reason, Rule) else reason, rules, proofs)
        self.require(obligations(substitute(conclusion, self.names)), "a term may be undefined, for " + _UNSHOWN)
        self.require(f.conjuncts(self._here(conclusion)), _UNSHOWN, together=False)

    def require(self, goals: Iterable[Formula], complaint: str, *, together: bool = True) -> None:
        """Raise `ProofError` with the complaint unless each goal follows from the facts so far.

        Side conditions are mostly easy, so those without quantifiers are first tried `together`, in one question.
        """
        distinct = {self.forms.of(goal): goal for goal in goals}.values()
        plain = [substitute(goal, {}, self.unfold) for goal in distinct if not isinstance(goal, _OPENED)]
        settled = together and len(plain) > 1 and self._follows(f.all_of(*plain))
        for goal in (goal for goal in distinct if isinstance(goal, _OPENED) or not settled):
            inner, names = replace(self, facts=list(self.facts)), dict[Part, Part]()
            body = substitute(inner._enter(goal, names, own=False), names, self.unfold)
            if isinstance(body, f.AllOf):
                inner.require(body.args, complaint, together=together)
            elif not inner._follows(body):
                raise ProofError(f"{complaint} {as_text(body)}.")

    def _follows(self, goal: Formula) -> bool:
        return follows(goal, self.facts, self.scope, self.unfold, self.forms)

    def _enter(self, goal: Part, names: dict[Part, Part], *, own: bool = True) -> Part:
        """Return the goal without its leading quantifiers and premises.

        To show something of every value, show it of a new constant. To show A ⇒ B, assume A.
        """
        while isinstance(goal, _OPENED):
            if isinstance(goal, f.Implies):
                premise = substitute(goal.args[0], names)
                self.require(obligations(premise) if own else (), "a premise may be undefined, for " + _UNSHOWN)
                self.facts.append(substitute(premise, {}, self.unfold))
            else:
                fresh = {symbol: symbol.renamed() for symbol in goal.args[0]}
                if isinstance(goal, lang.Every):
                    outer, (index,) = substitute(goal, names, self.unfold), fresh.values()
                    self.facts.append(outer.covers(index))
                    self.scope = replace(self.scope, indices=(*self.scope.indices, (index, outer.length)))
                else:
                    choice = {symbol.origin: constant for symbol, constant in fresh.items()}
                    self.scope = replace(self.scope, choices=(*self.scope.choices, choice))
                names.update(fresh)
            goal = goal.args[-1]
        return goal

    def _here(self, node: Part) -> Part:
        return substitute(node, self.names, self.unfold)

    def _admit(self, reason: Reason, rules: set[Rule], proofs: set[Proof]) -> None:
        """Check one reason, and add what it says to the facts."""
        if isinstance(reason, Earlier):
            if not 1 <= reason.number <= len(self.shown):
                raise ProofError(f"step {reason.number} does not come before it.")
            self._assume(self.shown[reason.number - 1])
        elif isinstance(reason, Formula):
            if not all(map(self._is_hypothesis, f.conjuncts(reason))):
                raise ProofError(f"{as_text(reason)} is not a hypothesis.")
            self._assume(reason)
        elif isinstance(reason, At):
            self._look_at(reason.where)
        elif isinstance(reason, Identity):
            equation = self._here(f.equal(reason.left, reason.right))
            self.require(obligations(equation), "an identity may be undefined, for " + _UNSHOWN)
            if not NormalForms().identical(*equation.args):
                raise ProofError(f"{as_text(equation)} is no identity.")
            self._assume(equation)
        elif isinstance(reason, RuleUse):
            if reason.rule not in TRUSTED:
                raise ProofError(f"{reason.rule.name} is not a trusted rule.")
            conditions, conclusion = reason.rule.build(*map(self._here, reason.arguments))
            self.require(conditions, f"{reason.rule.name} needs that")
            self._assume(conclusion)
            rules.add(reason.rule)
        elif isinstance(reason, Use):
            theorem = self.checker.check(reason.proof)
            self._apply(theorem, reason)
            rules |= theorem.rules
            proofs |= theorem.proofs | {reason.proof}
        elif not isinstance(reason, lang.Definition | lang.Recursion):
            raise ProofError(f"{reason!r} is not a reason.")

    def _apply(self, theorem: Theorem, use: Use) -> None:
        """Show the hypotheses of an earlier result at the given values, and add its statement to the facts."""
        values = {symbol: substitute(value, self.names) for symbol, value in use.values.items()}
        for symbol, value in values.items():
            if isinstance(symbol, lang.Fixed | lang.Index | f.Condition) or not lang.fits(symbol, value):
                raise ProofError(f"{symbol.name} cannot be replaced by {as_text(value)}.")
        needed = [substitute(hypothesis, values) for hypothesis in theorem.hypotheses]
        self.require((need for need in needed if not self._is_hypothesis(need)), f"{use.proof.target.id} needs that")
        self._assume(substitute(theorem.statement, values))

    def _look_at(self, where: Part) -> None:
        if isinstance(where, dict):
            choice = {symbol: self._here(value) for symbol, value in where.items()}
            self.scope = replace(self.scope, choices=(*self.scope.choices, choice))
        else:
            self.scope = replace(self.scope, indices=(*self.scope.indices, (self._here(where), None)))

    def _assume(self, fact: Formula) -> None:
        self.facts.append(substitute(fact, {}, self.unfold))

    def _is_hypothesis(self, statement: Formula) -> bool:
        return self.forms.of(statement) in map(self.forms.of, self.hypotheses)
