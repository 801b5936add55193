"""What a theorem states, and the definitions that it speaks of. These are written from the terms that `show` prints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from textwrap import wrap

import sympy

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.claim import Claim
from ibverify.language.formula import Formula, Named, Node
from ibverify.language.notation import as_text
from ibverify.proofs import rules
from ibverify.proofs.coq.notation import ANYTHING, PREMISE, Hole, Writer, comment, parameters
from ibverify.proofs.proof import Proof, Rule
from ibverify.proofs.reading import meanings_of, model_of, read


@dataclass(frozen=True)
class Statement:
    """The theorem that a proof proves, for a `claim` or only as a lemma.

    `unproved` are the rules that it takes as premises, because the library does not prove them.
    """

    proof: Proof
    claim: Claim | None
    unproved: tuple[Rule, ...]

    @cached_property
    def meanings(self) -> dict[f.Named, Node]:
        return meanings_of(self.proof)

    @cached_property
    def premises(self) -> list[Formula]:
        """The proof's model, and then the target's hypotheses."""
        return self._premises(self.meanings)

    @cached_property
    def hypotheses(self) -> list[tuple[Formula, Formula]]:
        """Each of the target's hypotheses as it is stated, and under the proof's meanings."""
        stated = (part for whole in self.proof.target.hypotheses for part in f.conjuncts(whole))
        return [(part, read(part, self.meanings)) for part in stated]

    @cached_property
    def conclusions(self) -> list[Formula]:
        return self._conclusions(self.meanings)

    @cached_property
    def symbols(self) -> list[Named]:
        """The symbols that the theorem is about all values of."""
        return parameters([*self.premises, *self.conclusions, *([rules.gauss] if self.unproved else [])])

    def _premises(self, meanings: dict[f.Named, Node]) -> list[Formula]:
        stated = (part for whole in self.proof.target.hypotheses for part in f.conjuncts(whole))
        return [*model_of(self.proof), *(read(part, meanings) for part in stated)]

    def _conclusions(self, meanings: dict[f.Named, Node]) -> list[Formula]:
        return [read(part, meanings) for part in f.conjuncts(self.proof.target.states)]

    def header(self) -> str:
        """Return comments that give the source, and the statement as `show` prints it."""
        lines = [f"A lemma: {self.proof.target.id}"]
        target = self.claim
        if target:
            paper = target.source.paper
            lines = [f"{target.id}: {target.title}", f"{paper.authors}, {paper.title}: {target.source.place}"]
            lines += (f"given   {as_text(part)}" for part in target.hypotheses)
            lines += (f"states  {as_text(part)}" for part in f.conjuncts(target.states))
            lines += wrap(target.note, 110)
            if target is not self.proof.target:
                lines.append("Its arrays are written here entry by entry, as numbers or as functions of their indices.")
        return "".join(comment(line) + "\n" for line in lines)

    def text(self, writer: Writer) -> str:
        """Return the theorem's statement. Each quantity keeps its name, which a `let` binds to its meaning."""
        lines = [f"forall {writer.typed(self.symbols)},"] if self.symbols else []
        lines += (comment(f"{writer.name(each)}: {each.meaning}") for each in self.symbols if each.meaning)
        guards = self.guards(writer)
        if guards:
            lines.append(" ".join(f"{guard} ->" for guard in guards))
        named, lets = dict(self.meanings), []
        for symbol, meaning in self.meanings.items():
            if meaning.args:
                named[symbol], definition = _let(writer, symbol, meaning)
                lets.append(f"let {definition} in {comment(symbol.meaning)}")
        premises = [f"{writer.readable(part, PREMISE)} ->" for part in self._premises(named)]
        model = len(model_of(self.proof))
        for heading, part in (("The model", premises[:model]), ("The quantities", lets), ("Given", premises[model:])):
            lines += [comment(heading), *part] if part else []
        conclusions = " /\\\n  ".join(writer.readable(part, 79) for part in self._conclusions(named))
        return "\n  ".join([*lines, comment("Then"), conclusions])

    def guards(self, writer: Writer) -> list[str]:
        """Return the premises that say what kind of thing each symbol is."""
        gaussians = [f"{rule.name} {writer.name(rules.gauss)}" for rule in self.unproved]
        return [*(writer.guard(symbol) for symbol in self.symbols if is_counted(symbol)), *gaussians]


def is_counted(symbol: Named) -> bool:
    """Return whether a symbol stands for a whole number, or for a family of them."""
    return isinstance(symbol, lang.Local) and symbol.whole


def _let(writer: Writer, symbol: f.Named, meaning: Node) -> tuple[Node, str]:
    """Return a meaning that is only a new name, and the Coq text that defines the name."""
    if isinstance(meaning, lang.Terms):
        array, (index,), body = lang.Family(symbol.name), meaning.args[0], meaning.args[2]
        definition = f"{writer.name(array)} : R -> R := {writer.readable(lang.Lambda(sympy.Tuple(index), body))}"
        return lang.Terms.over(meaning.length, lambda i: array(i)), definition
    alias: Named = (lang.Count if lang.is_whole(meaning) else lang.Variable)(symbol.name)
    if isinstance(meaning, Formula):
        alias = f.Condition(symbol.name, f"the meaning of {symbol.meaning}")
    return alias, f"{writer.name(alias)} := {writer.readable(meaning)}"


def definition_text(writer: Writer, function: lang.Definition) -> str:
    """Return a function's definition. The symbols that its meaning depends on come before its own parameters."""
    own, body = function.body.args
    fresh = [symbol.renamed() for symbol in own]
    symbols = writer.typed([*parameters([function]), *fresh])
    value = writer.readable(lang.substitute(body, dict(zip(own, fresh, strict=True))))
    heading = comment(function.meaning) + "\n" if function.meaning else ""
    return f"{heading}Definition {writer.defined[function]} {symbols} : R :=\n  {value}.\n"


def recursion_text(writer: Writer, group: Sequence[lang.Recursion]) -> str:
    """Return the definition of functions by recursion on their level, and the two lemmas that unfold each."""
    ambient = parameters(group)
    typed, passed = writer.typed(ambient), " ".join(map(writer.name, ambient))
    own = [symbol.renamed() for symbol in group[0].base.args[0]]
    level, below = lang.Count("l"), {function: lang.Variable("below") for function in group}
    writer.names |= {each: f"_{writer.defined[function]} {passed} _below" for function, each in below.items()}

    def one_down(node: Node) -> Node:
        operands = [one_down(part) for part in node.args]
        if isinstance(node, lang.Apply) and node.args[0] in below:
            return Hole(below[node.args[0]], *operands[2:])
        return type(node)(*operands) if operands else node

    def equations(function: lang.Recursion) -> Iterator[str]:
        name, l = writer.defined[function], writer.name(level)
        steps = function.step.at(level, *own)
        base, step = (writer.text(lang.Lambda(sympy.Tuple(*own), body), 69) for body in (function.base.at(*own), steps))
        unfolded = f"unfold {', '.join(writer.defined[each] for each in group)}"
        yield f"Lemma _base_{name} {typed} : {name} {passed} 0 = {base}."
        yield f"Proof. {unfolded}. now rewrite to_nat_literal. Qed."
        yield f"Lemma _step_{name} {typed} {l} : whole {l} -> {l} >= 0 ->\n  {name} {passed} ({l} + 1) = {step}."
        yield "Proof. intros _whole _sign. destruct (whole_nat _whole _sign) as [_below ->]."
        yield f"  {unfolded}. now rewrite of_nat_next, !to_of_nat, <- ?of_nat_next. Qed."

    bodies = (
        f"_{writer.defined[function]} {typed} (_level : nat) {writer.typed(own)} {{struct _level}} : R :=\n"
        f"  match _level with\n"
        f"  | O => {writer.readable(function.base.at(*own), ANYTHING)}\n"
        f"  | S _below => let {writer.name(level)} := of_nat _below in\n"
        f"      {writer.readable(one_down(function.step.at(level, *own)))}\n"
        f"  end"
        for function in group
    )
    lines = ["Fixpoint " + "\nwith ".join(bodies) + "."]
    for name in (writer.defined[function] for function in group):
        lines.append(f"Definition {name} {typed} (_level : R) := _{name} {passed} (to_nat _level).")
    return "\n".join([*lines, *(line for function in group for line in equations(function)), ""])
