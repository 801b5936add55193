"""A fuzzer of the proof checker: whatever it accepts must be defined and true on concrete values.

Purely random proofs are all rejected at once. So each recipe builds one that is nearly right, from random terms, and
then most are spoiled a little. Accepted proofs come back as material: they are mutated, and used as lemmas.
"""

import random
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import mpmath
import pytest
import sympy

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import Count, Family, ProofError, Variable, bind, define, every, for_all, recursive
from ibverify.language.claim import Claim, Paper
from ibverify.language.notation import as_text
from ibverify.proofs import checker, findings, rules
from ibverify.proofs.arithmetic import NormalForms
from ibverify.proofs.proof import Lemma, Proof, at, identity
from ibverify.proofs.sorts import Sorts

from .interpreter import UNDEFINED, grid_functions, value

x, y, t, n, m = Variable("x"), Variable("y"), Variable("t"), Count("n"), Count("m")
u, v = Family("u"), Family("v")
a, b = f.Quantity("a", ""), f.Quantity("b", "")
REALS = x, y, t, rules.point, a, b
RELATIONS = f.AtMost, f.Below, f.AtLeast, f.Above, f.Equal


class Fuzzer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick, self.accepted, self.functions = self.rng.choice, [], []

    def chance(self, probability):
        return self.rng.random() < probability

    def some(self, items, probability=0.8):
        return tuple(item for item in items if self.chance(probability))

    def number(self):
        return f.term(self.pick((0, 1, 1, 2, -1, Fraction(1, 2))))

    def count(self):
        return self.pick((n, n, n, m, n + 1, n - 1, f.term(2), f.term(0)))

    def term(self, depth=2, leaves=(x, y)):
        if depth == 0 or self.chance(0.15):
            return self.number() if self.chance(0.25) else self.pick(leaves)

        def inner(*more):
            return self.term(depth - 1, (*leaves, *more, *more))

        return self.pick(
            (
                *(lambda kind=kind: kind(inner(), inner()) for kind in (f.Plus, f.Minus, f.Times, f.Times, f.Quotient)),
                lambda: self.pick((f.Root, f.Magnitude, f.Negative))(inner()),
                lambda: f.Power(inner(), self.pick((f.term(2), self.number(), n, y))),
                lambda: f.indicator(self.pick(RELATIONS)(inner(), inner())),
                lambda: self.pick((lang.total, lang.product, lang.least))(self.count(), lambda i: inner(u(i), v(i), i)),
                lambda: self.definition(depth - 1)(inner()),
                lambda: self.recursion(depth - 1)(self.count(), inner()),
            )
        )()

    def definition(self, depth):
        self.functions.append(define("D", [t], self.term(max(depth, 1), (t, t, t, y))))
        return self.functions[-1]

    def recursion(self, depth):
        def step(level, previous):
            return [self.term(max(depth, 1), (previous(self.pick((t, t, t + 1))), t, level))]

        self.functions += recursive(["R"], [t], [self.term(1, (t,))], step)
        return self.functions[-1]

    def infimum(self, centre):
        """Its least value, if any, is at 0, y or the centre, which the interpreter tries."""
        constraint = self.pick((t >= 0, t >= y, t >= y, (t >= 0) & (t <= y), t * t < 0))
        return bind(lang.Infimum, [t], constraint, (t - centre) ** 2)

    def condition(self, leaves=(x, y)):
        signs = (self.pick(RELATIONS[:4])(self.pick(leaves), self.number()), ~f.equal(self.pick(leaves), 0))
        ranges = (self.pick((n, m)) >= self.pick((0, 1)), every(n, lambda i: self.pick((u(i) >= 0, u(i) > 0))))
        return self.pick((*signs, *signs, *ranges))

    def conditions(self, most=2):
        return tuple(self.condition() for _ in range(self.rng.randint(0, most)))

    def spoiled(self, node):
        """Return the node with one relation, operator, number or symbol changed."""
        old = self.pick(list(sympy.preorder_traversal(node)))
        if isinstance(old, f.Comparison):
            new = self.pick(RELATIONS)(*old.args)
        elif isinstance(old, f.Binary):
            new = self.pick((f.Plus, f.Minus, f.Times, f.Quotient, lambda left, right: left))(*old.args)
        elif isinstance(old, sympy.Rational) or old in (x, y):
            new = self.pick((old + 1, old - 1, x, y))
        else:
            new = self.count() if old in (n, m) else old
        return node.xreplace({old: new})

    def lemma(self, states, hypotheses=()):
        return Proof(Lemma("fuzz", states, tuple(hypotheses)))

    def tautology(self):
        """True wherever it is defined."""
        part = self.term(3) if self.chance(0.85) else self.infimum(x)
        states = self.pick((f.AtMost(part, part), f.equal(f.Times(part, f.term(0)), 0), f.Magnitude(part) >= 0))
        return self.lemma(states, self.conditions(3)).qed(*self.some(self.functions, 0.5))

    def arithmetic(self):
        left, right = self.term(), self.term()
        states = self.pick(RELATIONS)(left, self.pick((right, self.spoiled(left), f.Plus(left, right))))
        reasons = self.pick(((), (), (rules.termwise,), (rules.factorwise,), (identity(*states.args),)))
        return self.lemma(states, self.conditions()).qed(*self.functions, *reasons)

    def rule(self):
        """A rule's conclusion from some of its side conditions."""
        count = self.count()

        def ranged(kind):
            return kind(count, lambda i: self.term(1, (u(i), u(i), v(i), x, i)))

        def small():
            return self.term(1)

        total, product, least = (ranged(kind) for kind in (lang.total, lang.product, lang.least))
        place, relation = self.pick((m, m, f.term(0), count, x)), self.pick(RELATIONS)
        use = self.pick(
            (
                lambda: rules.termwise(relation(f.Times(small(), total), self.pick((ranged(lang.total), count)))),
                lambda: rules.factorwise(relation(product, self.pick((ranged(lang.product), f.Power(x, count))))),
                lambda: rules.swap_sums(lang.total(n, lambda i: lang.total(self.pick((m, i)), lambda j: u(i) * j))),
                lambda: self.pick((rules.single_term, rules.zero_factor))(self.pick((total, product)), place),
                lambda: rules.last_factor(product),
                lambda: rules.am_gm(small(), total),
                lambda: rules.cauchy_schwarz(count, u, self.pick((v, x, lambda i: 1 / v(i)))),
                lambda: self.pick((rules.below_minimum(least, small()), rules.above_minimum(least, place))),
                lambda: rules.infimum_between(self.infimum(x), self.pick((0, 0, t, (t - x) ** 2)), self.pick((y, 0))),
                lambda: rules.induction(every(count, lambda i: relation(self.term(1, (i, u(i))), self.number()))),
                lambda: rules.small_powers(f.Power(small(), small())),
                lambda: self.pick((rules.add_exponents, rules.compare_bases, rules.compare_exponents))(x, small(), y),
                lambda: rules.multiply_exponents(x, y, 2, self.pick((2 * y, small()))),
            )
        )()
        conditions, conclusion = use.rule.build(*use.arguments)
        hypotheses = [part for part in self.some(conditions, 0.9) if not part.atoms(lang.ForAll)]
        states = self.pick(f.conjuncts(conclusion))
        return self.lemma(states, (*hypotheses, *self.conditions(1))).qed(use, *hypotheses)

    def gaussian(self):
        """The rule that binds a variable of its own, on functions that may mention that variable."""
        offset, factor = self.pick((0, x, rules.point)), self.pick((1, 2))
        expectation = rules.gauss(lambda s: s - offset, lambda s: s - offset, 1, 1, 1)
        use = rules.gaussians_rescale(expectation, self.pick((1, 2)), 1, factor, 1)
        return self.lemma(use.rule.build(*use.arguments)[1]).qed(use)

    def instance(self):
        """A step about all values or all indices, taken at one of them, and then perhaps anything at all."""
        symbol = self.pick((t, m, u, u))
        body = self.term(1, (t, m)) if symbol is not u else u(self.pick((x, 0, u, v))) + self.number()
        function = define("F", [symbol], body)
        proof = self.lemma(self.pick((x <= 1, function(symbol) <= body)), self.conditions(1))
        general = proof.have(for_all([symbol], f.equal(function(symbol), body)), function)
        return proof.qed(general, at({symbol: self.pick((symbol, function, function, x, v, lambda i: i + x))}))

    def unrolled(self):
        """A recursion at an index that may lie outside of any range."""
        function, level = self.recursion(1), self.pick((lang.Index("i"), n))
        states = self.pick((f.equal(function(level + 1, x), function.step.at(level, x)), x <= 1))
        return self.lemma(states, (self.pick((f.equal(level, -1), level >= 0)),)).qed(function)

    def citation(self):
        """An accepted lemma at other values, which are put into the statement with no care for capture."""
        lemma = self.pick([proof for proof in self.accepted if isinstance(proof.target, Lemma)] or [self.tautology()])
        values = {self.pick((x, y, n)): self.pick((self.term(1, (x, y, t)), self.count()))}
        hypotheses = self.some((part.xreplace(values) for part in lemma.target.hypotheses), 0.9)
        return self.lemma(lemma.target.states.xreplace(values), hypotheses).qed(lemma(values), *hypotheses)

    def mutant(self):
        """An accepted proof with its steps kept, and its statement or a hypothesis changed."""
        proof = self.pick([proof for proof in self.accepted if isinstance(proof.target, Lemma)] or [self.rule()])
        states, hypotheses = proof.target.states, list(proof.target.hypotheses)
        if hypotheses and self.chance(0.6):
            changed = hypotheses.pop(self.rng.randrange(len(hypotheses)))
            hypotheses += self.some([self.spoiled(changed)], 0.5)
        else:
            states = self.spoiled(states)
        closing = [reason for reason in proof.closing if not isinstance(reason, f.Formula)] + hypotheses
        return replace(proof, target=Lemma("fuzz", states, tuple(hypotheses)), closing=tuple(closing))

    def claim(self):
        """A claim about a and b, with a meaning for b, and assumptions split between its hypotheses and the model."""
        assumed = [self.pick(RELATIONS[:4])(self.pick((a, a, x)), self.number()) for _ in range(2)]
        given = [part for part in self.some(assumed, 0.5) if x not in part.args]
        states = self.pick(RELATIONS[:4])(self.pick((a, b, a * b)), self.number())
        claim = Claim(id="fuzz", title="", source=Paper("", "").at(""), states=states, given=tuple(given))
        model = tuple(part for part in assumed if part not in given)
        example = {symbol: self.pick((-2, Fraction(1, 4), 3)) for symbol in (a, x, y)}
        return Proof(claim, {b: self.term(1, (a, x))}, model, example).qed(*self.functions)

    def minimiser(self):
        """A claim whose hypothesis speaks of an infimum, which no example can show."""
        best, cost = f.Condition("best", ""), define("cost", [x], self.infimum(x))
        meaning = for_all([x], self.pick((f.AtMost, f.Below))(cost(a), cost(x)))
        claim = Claim(id="fuzz", title="", source=Paper("", "").at(""), states=a <= self.pick((1, a)), given=(best,))
        return Proof(claim, {best: meaning}).qed(meaning, at({x: self.pick((a, a + 1))}))

    def proof(self):
        self.functions = []
        weighted = {self.tautology: 5, self.arithmetic: 3, self.rule: 6, self.citation: 3, self.mutant: 5}
        weighted |= {self.claim: 3, self.instance: 2, self.gaussian: 1, self.unrolled: 1, self.minimiser: 1}
        return self.rng.choices(list(weighted), list(weighted.values()))[0]()

    def environment(self, symbols):
        def half():
            return mpmath.mpf(self.pick((-3, -2, -1, 0, 0, 1, 2, 2, 3, 4, 5))) / 2

        def table():
            entries = [abs(half()) for _ in range(5)] if self.chance(0.5) else [half() for _ in range(5)]
            return lambda place: entries[int(place if isinstance(place, mpmath.mpf) else place(mpmath.mpf(0))) % 5]

        counts = {s: mpmath.mpf(self.pick((-1, 0, 1, 1, 2, 3))) for s in (n, m, *symbols) if isinstance(s, Count)}
        return grid_functions(1, 1) | {symbol: half() for symbol in REALS} | counts | {u: table(), v: table()}

    def counterexample(self, proof, tries=40):
        """Return why an accepted proof is wrong, "vacuous" if no values met its hypotheses, or nothing."""
        target, met = proof.target, False
        # The model may speak of the proof's objects. What it says of the claim's own quantities does not count.
        model = [part for part in proof.model if part.atoms(f.Quantity).isdisjoint(target.symbols)]
        states, *assumed = (part.xreplace(proof.meanings) for part in (target.states, *target.hypotheses, *model))
        symbols = sorted(lang.free_symbols(f.all_of(states, *assumed)), key=lambda symbol: symbol.name)
        for _ in range(tries):
            env = self.environment(symbols)
            if all(outcome(part, env) is True for part in assumed):
                met = True
                if (found := outcome(states, env)) is not True:
                    values = {s.name: float(env[s]) for s in symbols if isinstance(env.get(s), mpmath.mpf)}
                    given = ", ".join(map(as_text, assumed))
                    return f"{as_text(states)} is {found} at {values}, given [{given}]"
        if not met and isinstance(target, Claim) and any(part.atoms(lang.ForAll) for part in assumed):
            refuted = any(outcome(states, self.environment(symbols)) is False for _ in range(tries))
            if refuted:
                return f"{as_text(states)} is proved from {as_text(assumed[0])}, which nothing meets"
        return "" if met else "vacuous"


def outcome(formula, env):
    try:
        with mpmath.workdps(60):
            return bool(value(formula, env))
    except UNDEFINED:
        return "undefined"


def fuzz(seed, proofs):
    """Return the first hole, if any, and how many proofs were rejected, accepted, and accepted but never evaluated."""
    fuzzer, judge, tally = Fuzzer(seed), checker.Checker(), Counter()
    while tally.total() < proofs:
        try:
            proof = fuzzer.proof()
        except (ProofError, InputError):  # The language refused to build it.
            continue
        try:
            judge.check(proof)
        except ProofError:
            tally["rejected"] += 1
            continue
        found = fuzzer.counterexample(proof)
        tally["vacuous" if found == "vacuous" else "accepted"] += 1
        if found not in ("", "vacuous"):
            return found, tally
        fuzzer.accepted += [] if found else [proof]
    return "", tally


def test_what_is_accepted_has_no_counterexample():
    hole, tally = fuzz(0, 150)
    assert not hole
    assert min(tally["accepted"], tally["rejected"]) >= 25


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(1, 11))
def test_at_length(seed):
    assert not fuzz(seed, 1500)[0]


GUARDS = {
    "definedness": (findings.Findings, "definedness", lambda *_: ((), "")),
    "sorts": (Sorts, "_unified", lambda *_: True),
    "narrowing": (checker, "require_whole_claim", lambda _: None),
    "contradiction": (findings.Findings, "require_no_contradiction", lambda _: None),
    "capture": (rules.point, "renamed", lambda: rules.point),
    "ranges": (rules, "_within", lambda *_: []),
    "signs": (rules, "_positive", lambda _: f.equal(0, 0)),
    "identities": (NormalForms, "identical", lambda *_: True),
}


@pytest.mark.parametrize(
    "guard", [name if name == "definedness" else pytest.param(name, marks=pytest.mark.soak) for name in GUARDS]
)
def test_the_fuzzer_finds_the_hole_that_a_guard_closes(monkeypatch, guard):
    monkeypatch.setattr(*GUARDS[guard])
    assert fuzz(0, 3000)[0]
