"""A model says what a proof's objects are. It may not bound a size or a quantity, or assume the conclusion.

A quantity is the claim's *own* if it has no meaning, or a plain symbol for one, and so is the length of an array. The
model may define such a quantity, as in "the positive root of this equation", for that is a meaning too. All the others
must stay free to take any values that the claim's hypotheses allow.

A quantity can also be bounded through the other symbols of its meaning: if `after` means `before - gap`, then
`gap >= 0` bounds it. So for any values of those symbols that meet the hypotheses and the model's equations, there must
be values that meet its inequalities too, and that leave every quantity as it is. An equation with a symbol that stands
nowhere else, such as `gap = y^2`, counts as an inequality. A bound on the entries of a family is judged likewise,
where every size is 1 and so each sum is a single number.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import combinations, islice
from typing import Any

from sympy import preorder_traversal

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import DEFINITIONS, ProofError, free_symbols, substitute
from ibverify.language.formula import Formula, Named, Node
from ibverify.language.notation import as_text
from ibverify.proofs import rules
from ibverify.proofs.arithmetic import is_polynomial, solve
from ibverify.proofs.example import at_example, written_out
from ibverify.proofs.goal import Goal
from ibverify.proofs.proof import Proof
from ibverify.proofs.reading import meanings_of, model_of, stated_hypotheses, statement_of

_MOST_READINGS = 32
_ROUNDS = 2
_LONGEST_STATEMENT = 80  # The nodes of one that z3 is asked to make false. A longer one can keep it busy for long.
_HUGE = 10**12
_REMEDY = "A model may not narrow the claim. State that in the claim's `given` or `setting`, of a quantity."


def require_whole_claim(proof: Proof) -> None:
    """Raise `ProofError` if the model bounds a size or a quantity of the claim, or if it is the conclusion."""
    narrowing = _Narrowing(proof)
    if narrowing.is_conclusion():
        raise ProofError("it assumes the claim's own statement, which is what the proof has to show.")
    objection = narrowing.of_quantities() or narrowing.of_sizes()
    if objection:
        raise ProofError(f"{objection} {_REMEDY}")


def further_assumptions(proof: Proof) -> list[str]:
    """Return what a proof assumes of the claim's own quantities, and the claim's hypotheses do not say.

    The checker allows these, since each may be just what the quantity is: a whole number, an array of one length, or
    a number that the model ties to the proof's objects. Only a reader can tell, so they are named beside the verdict.
    """
    meanings, stated = meanings_of(proof), Goal(unfold=DEFINITIONS)
    stated.assume(*stated_hypotheses(proof))
    own = {alias: symbol for symbol, alias in _aliases(proof).items() if alias is not None}
    found = []
    whole = sorted(symbol.name for alias, symbol in own.items() if getattr(alias, "whole", False))
    if whole:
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


def alias_of(meaning: Node) -> Named | None:
    """Return the symbol that a meaning merely names: itself, or the family that gives an array's entries."""
    if isinstance(meaning, lang.Terms):
        (index,), _, entry = meaning.args
        is_plain = isinstance(entry, lang.Apply) and entry.args[1:] == (index,)
        if not (is_plain and isinstance(entry.args[0], lang.Family)):
            return None
        meaning = entry.args[0]
    return meaning if isinstance(meaning, f.Named) and not isinstance(meaning, lang.Fixed) else None


def _aliases(proof: Proof) -> dict[f.Named, Named | None]:
    """Return for each symbol of the claim the symbol that its meaning merely names, or None."""
    meanings = meanings_of(proof)
    symbols = frozenset().union(*map(free_symbols, (proof.target.states, *proof.target.hypotheses)))
    return {symbol: alias_of(meanings.get(symbol, symbol)) for symbol in sorted(symbols, key=_order)}


def _order(symbol: f.Named) -> tuple[str, str]:
    return symbol.name, symbol.meaning


def _with_equals(own: set[Any], model: list[Formula]) -> set[Any]:
    """Return these symbols, and those that the model declares equal to one of them."""
    pairs = [set(p.args) for p in model if isinstance(p, f.Equal) and all(isinstance(a, f.Named) for a in p.args)]
    for _ in pairs:
        own = own.union(*(pair for pair in pairs if pair & own))
    return own


def in_lengths(nodes: Iterable[Node]) -> set[Any]:
    """Return the symbols on which the length of a range or the depth of a recursion depends."""
    found = set[Any]()
    for node in (substitute(node, {}, DEFINITIONS) for node in nodes):
        lengths = [ranged.args[1] for ranged in node.atoms(lang.Ranged)]
        lengths += [call.args[1] for call in node.atoms(lang.Apply) if isinstance(call.args[0], lang.Recursion)]
        found |= frozenset().union(*map(free_symbols, lengths)) & free_symbols(node)
    return found


def _counts(symbols: Iterable[Node]) -> set[Any]:
    """Return the counts among these symbols. The grid's dimension is 1 or 2 by its nature, and is left out."""
    return {symbol for symbol in symbols if isinstance(symbol, lang.Count) and symbol != rules.dim}


def has_family(node: Node) -> bool:
    """Return whether the node depends on a family that has no fixed meaning."""
    return any(isinstance(s, lang.Family) and not isinstance(s, lang.Fixed) for s in free_symbols(node))


def _numbers_in(*nodes: Node) -> list[Any]:
    symbols = {symbol for node in nodes for symbol in free_symbols(node)}
    return sorted((symbol for symbol in symbols if isinstance(symbol, f.Term)), key=_order)


class _Narrowing:
    """The ways in which a model could narrow its claim. Each method returns an objection, or nothing.

    `objects` are the symbols of the meanings other than the claim's `own` and the `sizes`. `stated` holds what may be
    assumed: the claim's hypotheses, and that sizes are at least 1.
    """

    def __init__(self, proof: Proof) -> None:
        self.proof = proof
        self.model = [substitute(part, {}, DEFINITIONS) for part in model_of(proof)]
        self.meanings = {s: substitute(meaning, {}, DEFINITIONS) for s, meaning in meanings_of(proof).items()}
        self.statement = substitute(statement_of(proof), {}, DEFINITIONS)
        aliases = _aliases(proof)
        arrays = [meaning for meaning in self.meanings.values() if isinstance(meaning, lang.Terms)]
        self.lengths = _counts(symbol for array in arrays for symbol in free_symbols(array.length))
        self.own = _with_equals({alias for alias in aliases.values() if alias is not None} | self.lengths, self.model)
        self.sizes = _counts(in_lengths([*self.meanings.values(), *self.model]))
        meant = {
            s
            for symbol, alias in aliases.items()
            if alias is None
            for s in free_symbols(self.meanings.get(symbol, symbol))
        }
        self.objects = {symbol for symbol in meant if not isinstance(symbol, lang.Fixed)} - self.own - self.sizes

        self.stated = Goal(unfold=DEFINITIONS)
        self.stated.assume(*stated_hypotheses(proof))
        # A size is taken to be at least 1, unless it is the claim's own and its hypotheses expressly begin at 0.
        ordered = sorted(self.sizes, key=_order)
        self.stated.assume(*[size >= 1 for size in ordered if not (size in self.own and self.stated.shows(size >= 0))])
        self._unknowns: dict[Node, Node] = {}

    def of_quantities(self) -> str:
        """Return how the model bounds a quantity, unless it can be read as defining the symbols concerned."""
        objections = []
        for defined in islice(self._definable(), _MOST_READINGS):
            objections.append(
                self._directly(defined) or self._through_objects(defined) or self._through_entries(defined)
            )
            if not objections[-1]:
                return ""
        return objections[0]

    def of_sizes(self) -> str:
        """Return how the model bounds a size. One that an equation defines need only be free to grow."""
        model = self._over_numbers(self.model)
        for size in sorted(self.sizes, key=_order):
            alone = [part for part in self.model if free_symbols(part) == {size}]
            unshown = [part for part in alone if not self._is_stated(part)]
            if unshown:
                return f"{as_text(unshown[0])} does not follow from the claim's hypotheses."
            if all(part in alone or size not in free_symbols(part) for part in model):
                continue
            is_defined = any(isinstance(part, f.Equal) and size in part.args for part in model)
            facts = self._over_numbers(self.stated.facts)
            for case in [size >= _HUGE] if is_defined else [size >= _HUGE, *(f.equal(size, n) for n in (1, 2, 3))]:
                if solve([*facts, *model, case]).is_possible is False and solve([*facts, case]).is_possible:
                    return f"it rules out {as_text(case)}, which the claim's hypotheses allow."
        return ""

    def is_conclusion(self) -> bool:
        """Return whether the model, or what a condition means, is the statement in the same or in other words."""
        conditions = [part for it in self.meanings.values() if isinstance(it, Formula) for part in f.conjuncts(it)]
        assumed, forms, statement = [*self.model, *conditions], self.stated.forms, self.statement
        is_part = all(forms.of(part) in map(forms.of, assumed) for part in f.conjuncts(statement))
        alike = [part for part in assumed if free_symbols(part) == free_symbols(statement)]
        questions = ([[part, ~statement], [statement, ~part]] for part in alike)
        if not (is_part or any(all(solve(facts).is_possible is False for facts in both) for both in questions)):
            return False
        others = [fact for fact in self.stated.facts if forms.of(fact) not in map(forms.of, conditions)]
        return not Goal(others).shows(statement)

    def _is_stated(self, part: Formula) -> bool:
        forms = self.stated.forms
        return forms.of(part) in map(forms.of, self.stated.facts) or self.stated.shows(part)

    def _directly(self, defined: set[Any]) -> str:
        """Return how the parts that mention no object bound the claim's own symbols, but for those `defined`."""
        objects, free = self.objects - defined, self.own - defined
        parts = [part for part in self.model if free_symbols(part).isdisjoint(objects)]
        bounds = [part for part in parts if free_symbols(part) & (self.own | defined) and not self._is_stated(part)]
        for part in bounds:
            if free_symbols(part) <= free or (free_symbols(part) <= free | self.sizes and not is_polynomial(part)):
                return f"{as_text(part)} does not follow from the claim's hypotheses."
        if not bounds:
            return ""
        model = f.all_of(*bounds, *(part for part in parts if part not in bounds and is_polynomial(part)))
        pins = _unserved(model, free, [*self.stated.facts], self.statement)
        return pins and f"{as_text(f.all_of(*bounds))} rules out {pins}, which the claim's hypotheses allow."

    def _through_objects(self, defined: set[Any]) -> str:
        """Return how the model's inequalities bound a quantity through the other symbols of its meaning."""
        if not self.objects:
            return ""
        model, grid = self._over_numbers(self.model), {rules.dim, *self.sizes}
        open_parts = [part for part in model if self._is_bound(part) and free_symbols(part).isdisjoint(defined)]
        bounds = [part for part in open_parts if not set(_numbers_in(part)) <= grid]
        for part in bounds:
            if not is_polynomial(part) and free_symbols(part) & (self.objects - grid) and not self._is_stated(part):
                return f"{as_text(part)} may bound a quantity through its meaning."
        return self._ruled_out(bounds, lambda node: node)

    def _through_entries(self, defined: set[Any]) -> str:
        """Return how inequalities between the entries of families alone bound a quantity, if every size can be 1."""
        ones = dict.fromkeys(self.sizes, f.term(1))

        def smallest(node: f.Node) -> f.Node:
            return written_out(node.xreplace(ones))

        parts = [part for part in self.model if has_family(part) and not part.atoms(lang.ForAll, f.Equal)]
        parts = [part for part in parts if free_symbols(part).isdisjoint((self.own - self.sizes) | defined)]
        bounds = self._over_numbers(each for part in parts for each in f.conjuncts(f.formula(smallest(part))))
        return self._ruled_out(bounds, smallest)

    def _is_bound(self, part: Formula) -> bool:
        """Return whether a part of the model is no equation, or else one with a number that stands nowhere else."""
        if not isinstance(part, f.Equal):
            return True
        elsewhere = [*self.meanings.values(), *(other for other in self.model if other != part)]
        alone = set(_numbers_in(part)) - set(_numbers_in(*elsewhere)) - self.own
        return part in self.model and is_polynomial(part) and bool(alone)

    def _ruled_out(self, bounds: list[Formula], seen: Callable[[Any], Any]) -> str:
        """Return quantities that these bounds rule out, with every formula and meaning as it is `seen`."""
        if not bounds:
            return ""
        meanings = [each.at(0) if isinstance(each, lang.Terms) else each for each in self.meanings.values()]
        values = [self._as_number(seen(each)) for each in meanings if not isinstance(each, Formula)]
        model, facts = (
            self._over_numbers(each for part in parts for each in f.conjuncts(seen(part)))
            for parts in (self.model, self.stated.facts)
        )
        facts += [part for part in model if part not in bounds]
        kept = {rules.dim, *self.sizes, *self.own}
        copies = {s: lang.Variable(s.name) for s in _numbers_in(*model, *values) if s not in kept}
        unchanged = [f.Equal(value.xreplace(copies), value) for value in values]
        served = f.all_of(*(part.xreplace(copies) for part in model), *unchanged)
        free = set(_numbers_in(served)) - set(copies.values())
        pins = _unserved(served, free, [*facts, ~f.all_of(*bounds)], self._as_number(seen(self.statement)))
        return pins and f"{as_text(f.all_of(*bounds))} bounds a quantity through its meaning, and rules out {pins}."

    def _over_numbers(self, parts: Iterable[Formula]) -> list[Formula]:
        """Return what the parts say of numbers alone. One about every entry of a family is taken at the first."""
        found = []
        for part in parts:
            if isinstance(part, lang.Every) and has_family(part):
                found += self._over_numbers(f.conjuncts(part.at(0)))
            elif not has_family(self._as_number(part)):
                found.append(self._as_number(part))
        return found

    def _as_number(self, node: Node) -> Any:
        """Return the node with a variable in the place of each entry, sum or the like that depends on a family."""
        if isinstance(node, lang.Apply | lang.Reduction | lang.Infimum | lang.Limit) and has_family(node):
            form = self.stated.forms.of(node)
            if form not in self._unknowns:
                self._unknowns[form] = lang.Variable(as_text(node))
            return self._unknowns[form]
        if isinstance(node, lang.Binder) or not node.args:
            return node
        return type(node)(*map(self._as_number, node.args))

    def _definable(self) -> Iterator[set[Any]]:
        """Yield the sets of symbols that the model may be read as defining, from the empty one."""
        yield set()
        mentioned = frozenset().union(*map(free_symbols, self.model))
        # A quantity about which the claim assumes something is less likely to be the one that is defined.
        assumed = frozenset().union(*map(free_symbols, stated_hypotheses(self.proof)))
        symbols = ((self.own | self.objects) & mentioned) - self.lengths - self.sizes
        ordered = sorted(symbols, key=lambda symbol: (symbol in assumed, _order(symbol)))
        arrays = {s for s in ordered if s in self.own and any(_gives_entries(part, s) for part in self.model)}
        candidates = [s for s in ordered if s in arrays or (isinstance(s, f.Term) and self._is_determined([s]))]
        for size in range(1, len(candidates) + 1):
            yield from (set(each) for each in combinations(candidates, size) if size == 1 or self._is_determined(each))

    def _is_determined(self, chosen: Collection[Any]) -> bool:
        """Return whether the example's values of the quantities and objects leave the chosen numbers no choice."""
        numbers, example = [symbol for symbol in chosen if not isinstance(symbol, lang.Family)], self.proof.example
        if not all(symbol in example for symbol in numbers):
            return False
        helpers = [s for s in _numbers_in(*self.model) if s not in self.own | self.objects | self.sizes]
        facts = at_example(self.proof, self.model, but=[*numbers, *helpers])
        return not numbers or Goal([*facts]).shows(*(f.equal(symbol, f.term(example[symbol])) for symbol in numbers))


def _gives_entries(part: Formula, family: Node) -> bool:
    """Return whether this part of a model says what each entry of the family is, in other terms."""
    if not (isinstance(part, lang.Every) and isinstance(family, lang.Family) and isinstance(part.args[2], f.Equal)):
        return False
    entry, sides = lang.Apply(family, part.args[0][0]), part.args[2].args
    return any(side == entry and family not in free_symbols(other) for side, other in (sides, sides[::-1]))


def _unserved(model: Formula, free: set[Any], facts: list[Formula], statement: Formula) -> str:
    """Return values of the `free` symbols that meet the facts, and for which no values of the others meet the model.

    The first to be tried make the statement false, since a model that narrows a claim is there to rule those out. Each
    solution of the model that does turn up rules out the values that it would serve.
    """
    chosen = [symbol for symbol in _numbers_in(model) if symbol in free]
    others = [symbol for symbol in _numbers_in(model) if symbol not in free]
    unserved: list[Formula] = [~model]
    is_short = len(list(preorder_traversal(statement))) <= _LONGEST_STATEMENT
    for aim in [[~statement] if is_short else []] * _ROUNDS + [[]] * _ROUNDS:
        tried = solve([*facts, *unserved, *aim], wanted=chosen)
        if not tried.is_possible:
            continue
        pins = [f.equal(symbol, value) for symbol, value in tried.values.items()]
        served = solve([model, *pins], wanted=others)
        if served.is_possible is False and solve([*facts, *pins]).is_possible:
            return ", ".join(map(as_text, pins)) or "everything"
        unserved.append(~model.xreplace(served.values))
    return ""
