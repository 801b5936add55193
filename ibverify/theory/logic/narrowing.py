"""A model says what a proof's objects are. It may not restrict the claim's own quantities, or assume the conclusion.

A quantity is the claim's *own* if it has no meaning, or a plain symbol for one. The model may define such a quantity,
as in "the positive root of this equation", for that is a meaning too. All the others must stay free to take any values
that the claim's hypotheses allow.
"""

from collections.abc import Collection, Iterator
from itertools import combinations, islice

from ibverify.theory import formula as f
from ibverify.theory import language as lang
from ibverify.theory.formula import Formula, Part
from ibverify.theory.language import DEFINITIONS, ProofError, free_symbols, substitute
from ibverify.theory.logic.arithmetic import solve
from ibverify.theory.logic.example import at_example
from ibverify.theory.logic.goal import Goal
from ibverify.theory.logic.proof import Proof
from ibverify.theory.logic.reading import meanings_of, model_of, stated_hypotheses, statement_of
from ibverify.theory.notation import as_text

_MOST_READINGS = 32
_ROUNDS = 4
_REMEDY = "A model may not narrow the claim. Move that to the claim's `given` or `setting`."


def require_whole_claim(proof: Proof) -> None:
    """Raise `ProofError` if the model restricts the claim's own quantities, or is its conclusion."""
    if not (model := [substitute(part, {}, DEFINITIONS) for part in model_of(proof)]):
        return
    meanings = meanings_of(proof)
    aliases = _aliases(proof)
    own = _with_equals({alias for alias in aliases.values() if alias is not None}, model)
    sizes = _sizes(substitute(part, {}, DEFINITIONS) for part in (*meanings.values(), *model))
    meant = (free_symbols(meanings[symbol]) for symbol, alias in aliases.items() if alias is None)
    objects = {symbol for found in meant for symbol in found if not isinstance(symbol, lang.Fixed)} - own - sizes

    stated = Goal(unfold=DEFINITIONS)
    stated.assume(*stated_hypotheses(proof))
    # A size is taken to be at least 1, unless it is the claim's own and its hypotheses expressly begin at 0.
    stated.assume(*[size >= 1 for size in sorted(sizes, key=_order) if not (size in own and stated.shows(size >= 0))])
    stated.assume(*(part for part in model if free_symbols(part) <= sizes - own))
    loose = [part for part in model if free_symbols(part) & own and not free_symbols(part) & objects]
    if loose := [part for part in loose if not _is_among(part, stated) and not stated.shows(part)]:
        objections = []
        for defined in islice(
            _definable(proof, model, own & frozenset().union(*map(free_symbols, loose))), _MOST_READINGS
        ):
            if not (objection := _objection(loose, own - defined, sizes - own, stated)):
                break
            objections.append(objection)
        else:
            raise ProofError(f"{objections[0]} {_REMEDY}")
    if _is_conclusion(model, substitute(statement_of(proof), {}, DEFINITIONS), stated):
        raise ProofError("it assumes the claim's own statement, which is what the proof has to show.")


def further_assumptions(proof: Proof) -> list[str]:
    """Return what a proof assumes of the claim's own quantities, and the claim's hypotheses do not say.

    The checker allows these, since each may be just what the quantity is: a whole number, an array of one length, or
    a number that the model ties to the proof's objects. Only a reader can tell, so they are named beside the verdict.
    """
    meanings, stated = meanings_of(proof), Goal(unfold=DEFINITIONS)
    stated.assume(*stated_hypotheses(proof))
    own = {alias: symbol for symbol, alias in _aliases(proof).items() if alias is not None}
    found = []
    if whole := sorted(symbol.name for alias, symbol in own.items() if getattr(alias, "whole", False)):
        found.append(f"whole values for {', '.join(whole)}")
    for symbol, meaning in meanings.items():
        if isinstance(meaning, lang.Terms) and not free_symbols(meaning.length):
            found.append(f"a length of {as_text(meaning.length)} for {symbol.name}")
    for part in model_of(proof):
        # Nearly every part mentions some size, so a size counts only in a part that speaks of nothing else.
        symbols = {symbol for symbol in free_symbols(part) if not isinstance(symbol, lang.Fixed)}
        restricts = symbols <= own.keys() or any(not isinstance(each, lang.Count) for each in symbols & own.keys())
        if restricts and not stated.shows(part):
            found.append(as_text(part))
    return found


def alias_of(meaning: Part) -> Part | None:
    """Return the symbol that a meaning merely names: itself, or the family that gives an array's entries."""
    if isinstance(meaning, lang.Terms):
        (index,), _, entry = meaning.args
        is_plain = isinstance(entry, lang.Apply) and entry.args[1:] == (index,)
        meaning = entry.args[0] if is_plain and isinstance(entry.args[0], lang.Family) else None
    return meaning if isinstance(meaning, f.Named) and not isinstance(meaning, lang.Fixed) else None


def _aliases(proof: Proof) -> dict[f.Named, Part | None]:
    """Return for each symbol of the claim the symbol that its meaning merely names, or None."""
    meanings = meanings_of(proof)
    symbols = frozenset().union(*map(free_symbols, (proof.target.states, *proof.target.hypotheses)))
    return {symbol: alias_of(meanings.get(symbol, symbol)) for symbol in sorted(symbols, key=_order)}


def _order(symbol: f.Named) -> tuple[str, str]:
    return symbol.name, symbol.meaning


def _is_among(part: Formula, goal: Goal) -> bool:
    return goal.forms.of(part) in map(goal.forms.of, goal.facts)


def _with_equals(own: set[Part], model: list[Formula]) -> set[Part]:
    """Return these symbols, and those that the model declares equal to one of them."""
    pairs = [set(p.args) for p in model if isinstance(p, f.Equal) and all(isinstance(a, f.Named) for a in p.args)]
    for _ in pairs:
        own = own.union(*(pair for pair in pairs if pair & own))
    return own


def _sizes(nodes: Iterator[Part]) -> set[Part]:
    """Return the counts that are the length of a range or the depth of a recursion. The model may take them as ≥ 1."""
    found = set()
    for node in nodes:
        counts = {ranged.args[1] for ranged in node.atoms(lang.Ranged)}
        counts |= {call.args[1] for call in node.atoms(lang.Apply) if isinstance(call.args[0], lang.Recursion)}
        found |= {count for count in counts & free_symbols(node) if isinstance(count, lang.Count)}
    return found


def _definable(proof: Proof, model: list[Formula], symbols: Collection[Part]) -> Iterator[set[Part]]:
    """Yield the sets of these symbols that the model may be read as defining, from the empty one."""

    def is_determined(chosen: Collection[Part]) -> bool:
        """Whether the example's values of the other symbols leave the chosen numbers no choice."""
        numbers = [symbol for symbol in chosen if not isinstance(symbol, lang.Family)]
        if not all(symbol in proof.example for symbol in numbers):
            return False
        pinned = (f.equal(symbol, proof.example[symbol]) for symbol in numbers)
        return not numbers or Goal([*at_example(proof, model, but=numbers)]).shows(*pinned)

    yield set()
    # A quantity about which the claim assumes something is less likely to be the one that is defined.
    assumed = frozenset().union(*map(free_symbols, stated_hypotheses(proof)))
    ordered = sorted(symbols, key=lambda symbol: (symbol in assumed, _order(symbol)))
    arrays = {symbol for symbol in ordered if any(_gives_entries(part, symbol) for part in model)}
    candidates = [s for s in ordered if s in arrays or (isinstance(s, f.Term) and is_determined([s]))]
    for size in range(1, len(candidates) + 1):
        yield from (set(chosen) for chosen in combinations(candidates, size) if size == 1 or is_determined(chosen))


def _gives_entries(part: Formula, family: Part) -> bool:
    """Return whether this part of a model says what each entry of the family is, in other terms."""
    if not (isinstance(part, lang.Every) and isinstance(family, lang.Family) and isinstance(part.args[2], f.Equal)):
        return False
    entry, sides = lang.Apply(family, part.args[0][0]), part.args[2].args
    return any(side == entry and family not in free_symbols(other) for side, other in (sides, sides[::-1]))


def _objection(loose: list[Formula], free: set[Part], sizes: set[Part], stated: Goal) -> str:
    """Return how these parts of the model restrict the `free` symbols, or nothing if no way is found."""
    for part in loose:
        if free_symbols(part) <= free | sizes:
            return f"{as_text(part)} does not follow from the claim's hypotheses."
    # Seek values of the free symbols for which no values of the others meet the model. Each solution that does turn
    # up rules out the values that it would serve.
    model = f.all_of(*loose)
    scalars = sorted((symbol for symbol in free_symbols(model) if not isinstance(symbol, lang.Family)), key=_order)
    unserved: list[Formula] = [~model]
    for _ in range(_ROUNDS):
        tried = solve([*stated.facts, *unserved], wanted=[symbol for symbol in scalars if symbol in free])
        if not tried.is_possible:
            break
        pins = [f.equal(symbol, value) for symbol, value in tried.values.items()]
        served = solve([model, *pins], wanted=[symbol for symbol in scalars if symbol not in free])
        if served.is_possible is False and solve([*stated.facts, *pins]).is_possible:
            return f"{as_text(model)} rules out {', '.join(map(as_text, pins))}, which the claim's hypotheses allow."
        unserved.append(~substitute(model, served.values))
    return ""


def _is_conclusion(model: list[Formula], statement: Formula, stated: Goal) -> bool:
    """Return whether the statement is part of the model, in the same or in other words, and needs it."""
    forms = stated.forms
    if all(forms.of(part) in map(forms.of, model) for part in f.conjuncts(statement)):
        return not stated.shows(statement)
    alike = [part for part in model if free_symbols(part) == free_symbols(statement)]
    questions = ([[part, ~statement], [statement, ~part]] for part in alike)
    equivalent = any(all(solve(facts).is_possible is False for facts in both) for both in questions)
    return equivalent and not stated.shows(statement)
