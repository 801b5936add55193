"""Expectations under any law. `E` takes a function of the outcome to its mean, and is only assumed to be linear."""

from ibverify.language.binders import Count, Family, Function, Lambda, Variable, bind, every, for_all, total
from ibverify.language.formula import Expr, Formula, Term, TermLike, equal, implies
from ibverify.proofs.proof import Justified, Lemma, Proof, Use, at
from ibverify.proofs.rules import induction, last_term

E, outcome = Family("E", "the mean of a function of the outcome"), Variable("omega")
_f, _g, _h, _c = Family("f"), Family("g"), Family("h"), Variable("c")

_OUTCOMES = 4
FOUR_OUTCOMES = bind(Lambda, [_f], (_f(0) + _f(1) + _f(2) + _f(3)) / _OUTCOMES)
"""The example of a mean. An example takes a `for_all` at no point, so `_SAME` names these outcomes beside all."""


def _agree(first: Function, second: Function) -> Formula:
    return for_all([outcome], equal(first(outcome), second(outcome)))


def _combination(first: Function, factor: TermLike, second: Function) -> Function:
    return lambda omega: first(omega) + factor * second(omega)


_CONSTANT = for_all([_c], equal(E(lambda omega: _c), _c))
_ADDITIVE = for_all([_f, _g, _c], equal(E(_combination(_f, _c, _g)), E(_f) + _c * E(_g)))
_SAME = for_all(
    [_f, _g], implies(_agree(_f, _g) & every(_OUTCOMES, lambda i: equal(_f(i), _g(i))), equal(E(_f), E(_g)))
)
LINEAR = (_CONSTANT, _ADDITIVE, _SAME)


def _combined() -> Proof:
    combination = _combination(_f, _c, _g)
    agree = _agree(_h, combination)
    p = Proof(Lemma("the mean of a combination", equal(E(_h), E(_f) + _c * E(_g)), (*LINEAR, agree)))
    named = p.each(_OUTCOMES, lambda i: (equal(_h(i), combination(i)), agree, at({outcome: i})))
    same = p.have(equal(E(_h), E(combination)), agree, named, _SAME, at({_f: _h, _g: combination}))
    return p.qed(same, _ADDITIVE, at({_f: _f, _g: _g, _c: _c}))


_COMBINED = _combined()


def combined(whole: Function, first: Function, factor: TermLike, second: Function) -> Use:
    """Cite that E whole = E first + factor·E second, if the three are so related at every outcome."""
    return _COMBINED({_h: whole, _f: first, _c: factor, _g: second})


_b = Variable("b")
_AFFINE = Proof(
    Lemma(
        "the mean of an affine function",
        equal(E(_h), _b + _c * E(_g)),
        (*LINEAR, _agree(_h, _combination(lambda omega: _b, _c, _g))),
    )
).qed(combined(_h, lambda omega: _b, _c, _g), _CONSTANT, at({_c: _b}))


def affine(whole: Function, offset: TermLike, factor: TermLike, part: Function) -> Use:
    """Cite that E whole = offset + factor·E part, if the two are so related at every outcome."""
    return _AFFINE({_h: whole, _b: offset, _c: factor, _g: part})


_count, _u, _F = Count("m"), Family("u"), Family("F", arity=2)


def _summed() -> Proof:
    """Prove by induction on the partial sums that a mean and a finite sum can be exchanged."""

    def partial(level: TermLike) -> Function:
        return lambda omega: total(level, lambda i: _u(i) * _F(i, omega))

    def means(level: TermLike) -> Term:
        return total(level, lambda i: _u(i) * E(lambda omega: _F(i, omega)))

    def holds(level: TermLike) -> Formula:
        return equal(E(partial(level)), means(level))

    def grows(l: Expr) -> Justified:
        longer = partial(l + 1)(outcome)
        return for_all([outcome], equal(longer, partial(l)(outcome) + _u(l) * _F(l, outcome))), last_term(longer)

    def step(l: Expr) -> Justified:
        added = combined(partial(l + 1), partial(l), _u(l), lambda omega: _F(l, omega))
        return implies(holds(l), holds(l + 1)), grown, added, last_term(means(l + 1))

    agree = _agree(_h, _combination(partial(_count), _c, _g))
    p = Proof(Lemma("the mean of a sum", equal(E(_h), means(_count) + _c * E(_g)), (*LINEAR, _count >= 1, agree)))
    empty = p.have(for_all([outcome], equal(partial(0)(outcome), 0)), last_term(partial(0)(outcome)))
    base = p.have(holds(0), empty, affine(partial(0), 0, 0, partial(0)), last_term(means(0)))
    grown = p.each(_count, grows)
    return p.qed(base, p.each(_count, step), induction(every(_count, holds)), combined(_h, partial(_count), _c, _g))


_SUMMED = _summed()


def summed(whole: Function, count: Expr, weights: Function, terms: Function, factor: TermLike, rest: Function) -> Use:
    """Cite that E whole = Σ weights(i)·E terms(i, ·) + factor·E rest, if they are so related at every outcome."""
    return _SUMMED({_h: whole, _count: count, _u: weights, _F: terms, _c: factor, _g: rest})
