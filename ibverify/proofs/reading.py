"""A claim in the language of proofs: each of its quantities is replaced by the meaning that the proof gives it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import ProofError
from ibverify.language.formula import Expr, Formula, Node
from ibverify.language.variables import Typed
from ibverify.proofs.proof import Entries, Proof


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Turn any refusal inside into a `ProofError` that begins with this place."""
    try:
        yield
    except (ProofError, InputError) as error:
        raise ProofError(f"{place}: {error}") from None


def meanings_of(proof: Proof) -> dict[f.Named, Node]:
    """Return the meanings of the symbols that the target uses, each a term, a formula or `lang.Terms` for an array.

    Raises:
        ProofError: If something other than a quantity or a condition has a meaning, if a meaning is of the wrong
            sort, or if it mentions its own quantity, as abs(a) for a does.
    """
    used = frozenset().union(*map(lang.free_symbols, (proof.target.states, *proof.target.hypotheses)))
    meanings: dict[f.Named, Node] = {}
    for symbol, meaning in proof.meanings.items():
        if not isinstance(symbol, f.Quantity | f.Condition | lang.Variable):
            raise ProofError("only a quantity or a condition can have a meaning, and a compound term cannot.")
        if isinstance(symbol, Typed):
            raise ProofError(f"{symbol.name} is {symbol.meaning} by its type, and can have no other meaning.")
        if symbol in used:
            with blaming(f"the meaning of {symbol.name}"):
                meanings[symbol] = _checked(symbol, meaning)
    mentions = {symbol: lang.free_symbols(meaning) for symbol, meaning in meanings.items() if meaning != symbol}
    try:
        TopologicalSorter(mentions).prepare()
    except CycleError as error:
        raise ProofError(f"the meaning of {error.args[1][0].name} leads back to it, and so explains nothing.") from None
    return meanings


def _checked(symbol: f.Named, meaning: object) -> Node:
    if isinstance(symbol, f.Condition):
        return f.formula(meaning)
    if not isinstance(meaning, Entries):
        return f.term(meaning)
    if not callable(meaning.entry):
        raise ProofError("write Entries(count, lambda i: entry).")
    count = f.term(meaning.count)
    if not lang.is_whole(count):
        raise ProofError("an array needs a whole number of entries, such as a Count.")
    return lang.Terms.over(count, lambda i: f.term(meaning.entry(i)))


def model_of(proof: Proof) -> list[Formula]:
    """Return the parts of the proof's model."""
    if isinstance(proof.model, Formula):
        raise ProofError("the model must be a tuple. Write (statement,) for one.")
    parts = [part for whole in proof.model for part in f.conjuncts(f.formula(whole))]
    for symbol in (symbol for part in parts for symbol in lang.free_symbols(part) if isinstance(symbol, Typed)):
        raise ProofError(f"{symbol.name} is {symbol.meaning} by its type, so the model may not speak of it.")
    return parts


def stated_hypotheses(proof: Proof) -> list[Formula]:
    """Return the parts of the target's own hypotheses, under the proof's meanings."""
    meanings = meanings_of(proof)
    return [part for whole in proof.target.hypotheses for part in f.conjuncts(read(whole, meanings))]


def hypotheses_of(proof: Proof) -> list[Formula]:
    """Return all that the proof may assume: its model, and its target's hypotheses under its meanings."""
    return [*model_of(proof), *stated_hypotheses(proof)]


def statement_of(proof: Proof) -> Formula:
    """Return what the proof must show: its target's statement under its meanings."""
    meanings = meanings_of(proof)
    parts = [read(part, meanings) for part in f.conjuncts(proof.target.states)]
    return f.all_of(*parts) if len(parts) > 1 else parts[0]


def read(statement: Formula, meanings: dict[f.Named, Node]) -> Formula:
    """Replace each quantity by its meaning. A statement about arrays becomes one about every entry."""

    def is_of_entries(node: Node) -> bool:
        return isinstance(node, lang.Reduction) and not isinstance(node.args[0], lang.Terms)

    def counts(node: Node) -> set[Node]:
        meaning = meanings.get(node) if isinstance(node, f.Named) else None
        if isinstance(meaning, lang.Terms):
            return {meaning.length}
        return set() if is_of_entries(node) or isinstance(node, lang.Every) else set().union(*map(counts, node.args))

    def ranged(binder: Callable[..., Node], node: Node) -> Node:
        found = counts(node)
        if len(found) != 1:
            raise ProofError("Arrays that are combined need meanings with one and the same count.")
        return binder(found.pop(), lambda i: entry(node, i))

    def at_every_entry(node: Node) -> Node:
        return ranged(lang.every, node) if counts(node) else entry(node, None)

    def entry(node: Node, index: Expr | None) -> Node:
        if isinstance(node, f.Named) and node in meanings:
            meaning = meanings[node]
            return f.term(meaning.at(f.term(index))) if isinstance(meaning, lang.Terms) else meaning
        if isinstance(node, lang.Reduction) and is_of_entries(node):
            return ranged(node.over, node.args[0])
        if isinstance(node, lang.Every):
            return lang.Every(node.args[0], entry(node.args[1], index), at_every_entry(node.args[2]))
        return type(node)(*(entry(part, index) for part in node.args)) if node.args else node

    # The statement's own bound symbols are renamed first, so that they capture nothing in a meaning.
    return f.formula(at_every_entry(lang.substitute(f.formula(statement), {}) if meanings else statement))
