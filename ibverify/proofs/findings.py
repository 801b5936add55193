"""All that the steps of a proof have shown, put together to answer two questions about the whole.

Is its statement defined? And do its hypotheses contradict each other, where no example can show that they do not?
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import DEFINITIONS, ProofError
from ibverify.language.formula import Expr, Formula, Named, Node
from ibverify.language.notation import as_text
from ibverify.proofs import rules
from ibverify.proofs.arithmetic import NormalForms, Scope
from ibverify.proofs.definedness import all_obligations
from ibverify.proofs.goal import OPENED, UNSHOWN, Goal
from ibverify.proofs.proof import Rule

_MOST_DIAGONALS = 8


@dataclass
class Findings:
    """What holds under the `hypotheses` of a proof.

    `standing` are the facts that every step has at hand, and `steps` holds for each step its statement and what its
    reasons said. `asides` were shown on the way: that an infimum exists, or that a lemma's terms are defined.
    `scopes` are the places at which each step took quantified facts, and `rules` are the trusted rules that were used.
    """

    hypotheses: list[Formula]
    standing: list[Formula]
    steps: list[list[Formula]] = field(default_factory=list)
    asides: list[Formula] = field(default_factory=list)
    scopes: list[Scope] = field(default_factory=list)
    rules: set[Rule] = field(default_factory=set)
    forms: NormalForms = field(default_factory=NormalForms)

    def definedness(self, statement: Formula, counts: Sequence[Expr]) -> tuple[tuple[Formula, ...], str]:
        """Return what is shown of all that makes the statement defined, and an objection if anything is not.

        Two things come for free: an infimum or a limit in a hypothesis exists, and so does an entry of each array,
        of which these are the `counts`. What rests on them is not returned, as another proof may not assume it.
        """
        plain, at_hand, shown = Goal(self.standing, forms=self.forms), dict[Node, bool](), []
        objection = ""
        for need in {self.forms.of(need): need for need in all_obligations(statement)}.values():
            core, bound = _core(need)
            if bound.isdisjoint(lang.free_symbols(core)):
                form = self.forms.of(core)
                if form not in at_hand:
                    at_hand[form] = not isinstance(core, lang.Exists) and plain.follows(core)
                if at_hand[form]:
                    shown.append(core)
                    continue
            if (not isinstance(core, lang.Exists) and plain.shows(need)) or self._derives(need, []):
                shown.append(need)
                continue
            given = [each for part in self.hypotheses for each in all_obligations(part) if each.atoms(lang.Exists)]
            if not objection and not self._derives(need, given + [f.AtLeast(count, f.term(1)) for count in counts]):
                remedy = " Use infimum_between or rational_limit on it." if isinstance(core, lang.Exists) else ""
                objection = f"a term may be undefined, for {UNSHOWN} {as_text(core)}.{remedy}"
        return tuple(dict.fromkeys(shown)), objection

    def require_no_contradiction(self) -> None:
        """Raise `ProofError` if the hypotheses contradict what any step, or all of them together, made of them.

        A proof from a contradiction has to bring it to light, so this looks where the proof looked. It also takes each
        `for_all` at the proof's own symbols, which finds a minimiser that is said to be better than itself.
        """
        diagonal, false = Scope(choices=tuple(_diagonals(self.hypotheses))), f.equal(0, 1)
        everything = [fact for facts in self.steps for fact in facts]
        questions = [([], diagonal), *zip(self.steps, self.scopes, strict=True)]
        for facts, scope in (*questions, (everything, sum(self.scopes, Scope()))):
            goal = Goal([], DEFINITIONS, scope, self.forms)
            goal.assume(*self.hypotheses, *self.standing, *facts)
            if goal.follows(false):
                raise ProofError("they contradict each other, so anything follows. Check the meanings and the model.")

    def _derives(self, need: Formula, extra: list[Formula]) -> bool:
        """Return whether the need follows from the findings. z3 is given few of them at first, as it may choke."""
        choices = tuple(choice for scope in self.scopes for choice in scope.choices)
        base = Goal([], DEFINITIONS, Scope(choices=choices, is_broad=True), self.forms)
        base.assume(*self.standing, *self.asides, *extra)
        base, body = base.inside(need)
        everything = [*self.hypotheses, *(fact for facts in self.steps for fact in facts)]
        for facts in ([], *reversed(self.steps), self.hypotheses, everything):
            goal = replace(base, facts=list(base.facts))
            goal.assume(*facts)
            if goal.follows(body):
                return True
        for goal_with_signs in (base, goal):
            self._add_signs(goal_with_signs, body)
            if goal_with_signs.follows(body):
                return True
        return False

    def _add_signs(self, goal: Goal, node: Node) -> None:
        """Add the signs of the sums, products and powers in the node, as far as one rule gives each."""
        for part in () if isinstance(node, lang.Binder) else node.args:
            self._add_signs(goal, part)
        uses: list[tuple[Rule, tuple[Node, ...]]] = []
        if isinstance(node, lang.Sum | lang.Product):
            rule = rules.termwise if isinstance(node, lang.Sum) else rules.factorwise
            uses = [(rule, (node >= 0,)), (rule, (node > 0,))]
        elif isinstance(node, f.Power) and self.forms.literal_power(node) is None:
            uses = [(rules.small_powers, (node,))]
        elif isinstance(node, f.Exponential):
            uses = [(rules.exponential, (node.args[0], node.args[0]))]
        for rule, arguments in uses:
            conditions, conclusion = rule.build(*arguments)
            if goal.shows(*conditions):
                goal.assume(conclusion)
                self.rules.add(rule)


def _core(need: Formula) -> tuple[Formula, set[Node]]:
    """Return a formula without its leading quantifiers and premises, and the symbols that those bind."""
    bound = set()
    while isinstance(need, OPENED):
        bound |= set() if isinstance(need, f.Implies) else set(need.args[0])
        need = need.args[-1]
    return need, bound


def _diagonals(hypotheses: list[Formula]) -> Iterator[dict[Named, Node]]:
    """Yield values for the symbols of each `for_all`, from among the symbols that are free in its hypothesis."""
    for hypothesis in hypotheses:
        free = sorted(hypothesis.atoms(f.Named) & lang.free_symbols(hypothesis), key=lambda symbol: symbol.name)
        free = [symbol for symbol in free if not isinstance(symbol, lang.Fixed)]
        for statement in sorted(hypothesis.atoms(lang.ForAll), key=as_text):
            symbols = statement.args[0]
            candidates = ([value for value in free if lang.fits(symbol, value)] for symbol in symbols)
            for values in islice(product(*candidates), _MOST_DIAGONALS):
                yield {symbol.origin: value for symbol, value in zip(symbols, values, strict=True)}
