"""Finding values that meet the hypotheses of a lowered lemma, so that Coq can see that its theorem is not empty."""

from dataclasses import replace
from functools import reduce

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import ProofError
from ibverify.language.formula import Expr
from ibverify.proofs.arithmetic import NormalForms, solve
from ibverify.proofs.definedness import obligations
from ibverify.proofs.example import at_example
from ibverify.proofs.goal import Goal
from ibverify.proofs.proof import Proof


def with_example(proof: Proof) -> Proof:
    """Return a proof with an example of its hypotheses in fractions, if z3 finds one at small sizes.

    Raises:
        ProofError: If the hypotheses contradict each other.
    """
    given = [*proof.target.hypotheses]
    given += (need for part in proof.target.hypotheses for need in obligations(part))
    if solve(given).is_possible is False:
        raise ProofError(f"{proof.target.id}, example: its hypotheses contradict each other.")
    if any(part.has(lang.Recursion) for part in given):  # An iteration cannot be written out at other values.
        return proof
    symbols = sorted(frozenset().union(*map(lang.free_symbols, given)), key=lambda symbol: symbol.serial)
    ranges = (ranged for part in given for ranged in part.atoms(lang.Ranged))
    lengths = frozenset().union(*(lang.free_symbols(ranged.length) for ranged in ranges))
    counts = [symbol for symbol in symbols if symbol in lengths]
    for size in (1, 2, 3) if counts else (1,):
        # The counts are as near to this size as the hypotheses on them allow.
        choices = (solve([*given, *(kind(it, f.term(size)) for it in counts)], counts) for kind in (f.Equal, f.AtLeast))
        sizes = next((answer.values for answer in choices if answer.is_possible), {})
        written = list(at_example(replace(proof, example=sizes), given))
        entries = sorted({entry for part in written for entry in part.atoms(lang.Apply)}, key=str)
        numbers = [symbol for symbol in symbols if isinstance(symbol, lang.Variable) and symbol not in sizes]
        first = {entry.args[0]: entry for entry in entries}
        found = solve([*written, *(f.Equal(it, first[it.args[0]]) for it in entries)], [*numbers, *entries])
        if not found.is_possible:  # Constant arrays are the easiest for z3, but they will not always do.
            found = solve(written, [*numbers, *entries])
        if found.is_possible:
            families = {it: _table(it, found.values) for it in symbols if type(it) is lang.Family}
            shown = replace(proof, example={**sizes, **{it: found.values[it] for it in numbers}, **families})
            if Goal().shows(*at_example(shown, given)):
                return shown
    return proof


def _table(family: lang.Family, values: dict[Expr, Expr]) -> lang.Lambda:
    """Return a function that has these values at the family's entries."""
    indices, forms = [lang.Variable(name) for name in "ijk"[: family.arity]], NormalForms()
    own = {
        tuple(map(forms.of, entry.args[1:])): value
        for entry, value in values.items()
        if isinstance(entry, lang.Apply) and entry.args[0] == family
    }
    usual = next(iter(own.values()), f.term(0))
    terms = [
        f.indicator(f.all_of(*map(f.equal, indices, place))) * (value - usual)
        for place, value in own.items()
        if value != usual and all(index.is_Integer for index in place)
    ]
    function: lang.Lambda = lang.bind(lang.Lambda, indices, reduce(f.Plus, terms, usual))
    return function
