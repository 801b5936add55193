"""A proof's steps as Coq's. Nothing is taken from the checker's verdict: a step that does not follow fails in Coq."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import ProofError, substitute
from ibverify.language.formula import AnyNode, Formula, Named, Node
from ibverify.language.notation import as_text
from ibverify.proofs import rules
from ibverify.proofs.arithmetic import NormalForms
from ibverify.proofs.checker import _is_simple as is_at_hand
from ibverify.proofs.coq.goals import Goal, conjunction
from ibverify.proofs.coq.notation import Writer, parameters
from ibverify.proofs.coq.questions import Atoms, Fact, Lemmas
from ibverify.proofs.coq.statement import Statement, is_counted
from ibverify.proofs.coq.trusted import ON_THE_GRID, applied
from ibverify.proofs.definedness import obligations
from ibverify.proofs.proof import At, Earlier, Identity, Proof, Reason, Rule, RuleUse, Step, Use

Cite = Callable[[Proof], tuple[str, Statement]]
"""Gives the name of the theorem that an earlier proof has become, and its statement."""


def parts_of(statement: Statement) -> Iterator[Node]:
    """Yield every term and formula that a proof writes down."""
    yield from (*statement.premises, *statement.conclusions, *(step.statement for step in statement.proof.steps))
    for reason in reasons_of(statement.proof):
        if isinstance(reason, RuleUse):
            yield from reason.arguments
        elif isinstance(reason, Use):
            yield from reason.values.values()
        elif isinstance(reason, Identity):
            yield from (reason.left, reason.right)
        elif isinstance(reason, At):
            yield from reason.where.values() if isinstance(reason.where, Mapping) else [reason.where]
        elif isinstance(reason, lang.Fixed):
            yield reason


def reasons_of(proof: Proof) -> list[Reason]:
    """Return the reasons of all steps."""
    return [*(reason for step in proof.steps for reason in step.reasons), *proof.closing]


def rules_of(proof: Proof) -> list[Rule]:
    """Return the trusted rules that the proof's own steps cite."""
    return [
        each if isinstance(each, Rule) else each.rule for each in reasons_of(proof) if isinstance(each, Rule | RuleUse)
    ]


def zero_for(symbol: Named) -> Node:
    """Return some value for a symbol whose value makes no difference."""
    if isinstance(symbol, lang.Family):
        return lang.bind(lang.Lambda, [lang.Variable("x") for _ in range(symbol.arity)], f.term(0))
    return f.equal(0, 0) if isinstance(symbol, f.Condition) else f.term(0)


@dataclass
class Translation:
    """The translation of one proof. Call `opening`, and then `step` for each of the `steps` in turn."""

    statement: Statement
    writer: Writer
    cite: Cite
    lemmas: Lemmas = field(default_factory=Lemmas)
    forms: NormalForms = field(default_factory=NormalForms)
    shown: list[Fact] = field(default_factory=list)

    def __post_init__(self) -> None:
        statement, proof = self.statement, self.statement.proof
        self.premises = [Fact(part, f"_given{number}") for number, part in enumerate(statement.premises, start=1)]
        self.hypotheses = [part for premise in self.premises for part in premise.parts]
        self.standing = [fact for fact in self.hypotheses if is_at_hand(fact.formula)]
        self.steps = [*proof.steps, Step(f.AllOf(*statement.conclusions), proof.closing)]

    def opening(self) -> str:
        """Return the tactics that name the premises, and give some value to each symbol that only the steps use."""
        statement, writer = self.statement, self.writer
        names = [*map(writer.name, statement.symbols)]
        names += (f"_whole_{writer.name(symbol)}" for symbol in statement.symbols if is_counted(symbol))
        names += [f"_{rule.name}" for rule in statement.unproved]
        names += (premise.proof for premise in self.premises)
        lines = [f"cbv beta zeta. intros {' '.join(names)}."] if names else []
        cited = [self.cite(each.proof)[1].symbols for each in reasons_of(statement.proof) if isinstance(each, Use)]
        grid = [rules.n, rules.dim] if any(rule in ON_THE_GRID for rule in rules_of(statement.proof)) else []
        for symbol in parameters([*parts_of(statement), *(each for symbols in cited for each in symbols), *grid]):
            if symbol not in statement.symbols and not isinstance(symbol, lang.Index):
                name = writer.name(symbol)
                lines.append(f"pose ({name} := {writer.text(zero_for(symbol))} : {writer.types.of(symbol)}).")
                if is_counted(symbol):
                    lines.append(f"assert (_whole_{name} : {writer.guard(symbol)}) by (intros; apply whole_literal).")
        return "\n  ".join(lines)

    def step(self, step: Step) -> str:
        """Return the tactics that prove the next step."""
        name, proof = f"_step{len(self.shown) + 1}", _StepProof(self, step).written()
        self.shown.append(Fact(step.statement, name))
        self.standing += self.shown[-1:] if step.standing else []
        if step is self.steps[-1]:
            return f"exact ({proof})."
        return f"assert ({name} : {self.writer.readable(step.statement)}).\n  {{ exact ({proof}). }}"


class _StepProof:
    """The proof of one step. `names` maps the symbols that the step quantifies to new constants."""

    def __init__(self, whole: Translation, step: Step) -> None:
        self.whole, self.step, self.writer = whole, step, whole.writer
        self.unfold = [reason for reason in step.reasons if isinstance(reason, lang.Fixed)]
        definitions = [each for each in self.unfold if isinstance(each, lang.Definition)]
        self.atoms = Atoms(whole.writer, whole.lemmas, whole.forms, self.unfold)
        self.goal = Goal(self.atoms, definitions)
        self.names: dict[Named, Node] = {}
        self.lets: list[str] = []

    def written(self) -> str:
        statement = self.step.statement
        statement = statement.args[0] if isinstance(statement, f.AllOf) and len(statement.args) == 1 else statement
        for fact in self.whole.standing:
            self.goal.assume(fact.formula, fact.proof)
        binders, conclusion = self.goal.enter(statement, self.names)
        for reason in self.step.reasons:
            self._admit(RuleUse(reason, (conclusion,)) if isinstance(reason, Rule) else reason)
        return "\n      ".join([binders.strip(), *self.lets, self.goal.prove(substitute(conclusion, self.names))])

    def _let(self, proof: str) -> str:
        self.lets.append(f"let _fact{len(self.lets) + 1} := {proof} in")
        return f"_fact{len(self.lets)}"

    def _here(self, node: AnyNode) -> AnyNode:
        here: AnyNode = substitute(node, self.names, self.unfold)
        return here

    def _admit(self, reason: Reason) -> None:
        goal = self.goal
        if isinstance(reason, Earlier):
            if not 1 <= reason.number <= len(self.whole.shown):
                raise ProofError(f"step {reason.number} does not come before it.")
            earlier = self.whole.shown[reason.number - 1]
            goal.assume(earlier.formula, earlier.proof)
        elif isinstance(reason, f.Formula):
            for part in f.conjuncts(reason):
                proof = self._hypothesis(part)
                if proof is None:
                    raise ProofError(f"{as_text(part)} is not a hypothesis.")
                goal.assume(part, proof)
        elif isinstance(reason, At):
            if isinstance(reason.where, Mapping):
                goal.choices.append({symbol: self._here(value) for symbol, value in reason.where.items()})
            else:
                goal.indices.append((self._here(reason.where), None))
        elif isinstance(reason, Identity):
            equation = self._here(f.equal(reason.left, reason.right))
            alone = Goal(self.atoms)
            for need in {self.whole.forms.of(need): need for need in obligations(equation)}.values():
                if isinstance(need, f.Not):  # A divisor is not zero, which is all that the identity needs.
                    alone.assume(need, self._let(goal.prove(need)))
            goal.assume(equation, self._let(alone.prove(equation)))
        elif isinstance(reason, RuleUse):
            arguments = [self._here(argument) for argument in reason.arguments]
            try:
                conditions, conclusion = reason.rule.build(*arguments)
            except (TypeError, ValueError, IndexError, AttributeError):
                raise ProofError(f"{reason.rule.name} does not take these arguments.") from None
            proofs = [self._let(goal.prove(condition)) for condition in conditions]
            goal.assume(conclusion, self._let(applied(self.writer, reason.rule, arguments, conditions, proofs)))
        elif isinstance(reason, Use):
            self._apply_theorem(reason)

    def _apply_theorem(self, use: Use) -> None:
        name, statement = self.whole.cite(use.proof)
        values = {symbol: substitute(value, self.names) for symbol, value in use.values.items()}
        if not all(lang.fits(symbol, value) for symbol, value in values.items()):
            raise ProofError(f"a symbol of {use.proof.target.id} is given a value of the wrong kind.")
        words = [f"{name}.{name}", *(self.writer.text(values.get(symbol, symbol)) for symbol in statement.symbols)]
        words += (self.writer.wholeness(values.get(each, each)) for each in statement.symbols if is_counted(each))
        words += [f"_{rule.name}" for rule in statement.unproved]
        words += (self._premise(substitute(premise, values)) for premise in statement.premises)
        self.goal.assume(substitute(f.AllOf(*statement.conclusions), values), self._let(f"({' '.join(words)})"))

    def _premise(self, need: Formula) -> str:
        if isinstance(need, f.AllOf):
            return conjunction([self._premise(part) for part in need.args])
        return self._hypothesis(need) or self.goal.prove(need)

    def _hypothesis(self, formula: Formula) -> str | None:
        """Return the proof of a formula that is a hypothesis, up to the ring laws."""
        forms = self.whole.forms
        for fact in self.whole.hypotheses:
            if forms.of(fact.formula) == forms.of(formula):
                if self.writer.text(fact.formula) == self.writer.text(formula):
                    return fact.proof
                plain = Atoms(self.writer, self.whole.lemmas, forms)
                return f"(same_fact {plain.same(fact.formula, formula)} {fact.proof})"
        return None
