"""Holding what a run found about an instance to the reference evaluator, which reads the lemma's text on its own."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import sympy

from ibverify.errors import DisagreementError, ParseError
from ibverify.language import binders as lang
from ibverify.language.claim import Claim
from ibverify.language.formula import Named
from ibverify.language.lemmas.definitions import definitions_of
from ibverify.language.notation import as_text
from ibverify.language.variables import TypedLemma, variables_of
from ibverify.reference.reading import Comparison, Judgement, Truth, judge

Values = Mapping[str, Any]

_REPEATS = 4


def require_agreement(claim: Claim, instance: Values, *, violated: bool, minimisers: Values | None = None) -> None:
    """Raise `DisagreementError` if the reference is certain that a run is wrong about an instance of a lemma.

    The run found that the hypotheses hold, and that the conclusion is `violated` or else holds. `minimisers` are the
    solver's answers to the convex programs, as `Reading` takes them. A program without one is unknown.
    """
    require_text_agreement(text_of(claim), instance, violated=violated, minimisers=minimisers)


def require_text_agreement(text: str, instance: Values, *, violated: bool, minimisers: Values | None = None) -> None:
    """Do the same for the text of a lemma."""
    # The errors of two solvers or quadratures can cancel by chance, so an objection must survive fresh noise.
    for seed in range(_REPEATS):
        objection = _objection(text, instance, minimisers, seed, violated=violated)
        if not objection:
            return
    values = ", ".join(f"{name} = {value}" for name, value in instance.items())
    raise DisagreementError(
        f"Two readings of the statement disagree{f' at {values[:300]}' if values else ''}. The run found that it "
        f"{'fails' if violated else 'holds'}, but the reference evaluator finds that {objection}. "
        "This is a fault in ibverify. Please report it with the statement."
    )


def reference_sides(claim: Claim, instance: Values) -> tuple[tuple[Comparison, ...], tuple[Comparison, ...]]:
    """Return the comparisons of the hypotheses, and those of the conclusion, with the reference's value of each side.

    They come in the order of the text. A chain gives one for each link, and `for i < n:` one for each i. Those within
    `[...]` are left out, and the premise of a `show A => B` counts as part of the conclusion.
    """
    found = _judged(text_of(claim), instance)
    return found.hypothesis_sides, found.conclusion_sides


def _objection(text: str, instance: Values, minimisers: Values | None, seed: int, *, violated: bool) -> str:
    try:
        found = _judged(text, instance, minimisers, seed)
    except DisagreementError as error:
        return str(error)
    if found.mistyped:
        return f"{found.mistyped[0]} is not of its type"
    if found.hypotheses in (Truth.FALSE, Truth.NO_VALUE):
        return f"a hypothesis {'is false' if found.hypotheses is Truth.FALSE else 'has no value'}"
    if found.conclusion is Truth.NO_VALUE:
        return "the conclusion has no value"
    if found.conclusion is (Truth.TRUE if violated else Truth.FALSE):
        return f"the conclusion {'holds' if violated else 'fails'}"
    return ""


def _judged(text: str, instance: Values, minimisers: Values | None = None, seed: int = 0) -> Judgement:
    try:
        return judge(text, instance, minimisers, seed=seed)
    except ParseError:  # A lemma that was built in Python may be longer than the grammar allows.
        return Judgement((), Truth.UNKNOWN, Truth.UNKNOWN, (), ())


def text_of(claim: Claim) -> str:
    """Return the text of a lemma, which is written from its terms if it was built in Python."""
    if isinstance(claim, TypedLemma):
        return claim.text
    # Python's closures let two bound symbols share a name, which a text cannot.
    binders = (node for part in (*claim.given, claim.states) for node in sympy.preorder_traversal(part))
    symbols = dict.fromkeys(symbol for node in binders if isinstance(node, lang.Binder) for symbol in node.args[0])
    taken = {symbol.name for symbol in variables_of(claim)}
    renamed = {}
    for symbol in symbols:
        name = symbol.name
        while name in taken:
            name += "_"
        taken.add(name)
        renamed[symbol] = type(symbol)(name)
        vars(renamed[symbol]).update({key: it for key, it in vars(symbol).items() if key in ("shape", "type")})
    lemma = copy(claim)
    vars(lemma).update(states=claim.states.xreplace(renamed), given=[it.xreplace(renamed) for it in claim.given])
    clauses = [_declaration(symbol) for symbol in variables_of(claim)]
    clauses += [f"let {as_text(it.args[0])} = {as_text(it.args[1])}" for it in definitions_of(lemma)]
    return "\n".join([*clauses, *(f"given {as_text(it)}" for it in lemma.given), f"show {as_text(lemma.states)}"])


def _declaration(symbol: Named) -> str:
    if symbol.type == "constant":
        return f"constant {symbol.name}"
    kind, _, length = symbol.meaning.partition("any ")[2].partition(", in a list of ")
    return f"for {symbol.name}{f'[{length}]' if length else ''}: {kind}"
