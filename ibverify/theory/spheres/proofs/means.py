"""Expectations under any law. `E` takes a function of the outcome to its mean, and is only assumed to be linear."""

from ibverify.language.binders import Count, Family, Function, Lambda, Variable, bind, every, for_all, total
from ibverify.language.formula import Expr, Formula, Term, TermLike, all_of, equal, implies, indicator
from ibverify.proofs.proof import Lemma, Proof, Use, at
from ibverify.proofs.rules import induction, none_between, single_term, termwise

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


def _up_to(level: TermLike, terms: Function) -> Term:
    return total(_count, lambda i: indicator(i < level) * terms(i))


def _adds_up(terms: Function) -> Formula:
    steps = every(_count, lambda l: equal(_up_to(l + 1, terms), _up_to(l, terms) + terms(l)))
    return all_of(steps, equal(_up_to(0, terms), 0), equal(_up_to(_count, terms), total(_count, lambda i: terms(i))))


def _partial_sums() -> Proof:
    p = Proof(Lemma("partial sums", _adds_up(_u), (_count >= 1,)))
    steps, *ends = p.target.states.args

    def alone(l: Expr) -> Term:
        return total(_count, lambda i: indicator(equal(i, l)) * _u(i))

    apart = p.each(
        _count, _count, lambda l, i: (equal(i, l) | (i <= l - 1) | (i >= l + 1), none_between(i, l), none_between(l, i))
    )
    added = p.each(
        _count,
        lambda l: (
            steps.at(l),
            apart,
            termwise(equal(_up_to(l + 1, _u), _up_to(l, _u) + alone(l))),
            single_term(alone(l), l),
        ),
    )
    return p.qed(added, *map(termwise, ends))


def _summed() -> Proof:
    """Prove by induction on the partial sums that a mean and a finite sum can be exchanged."""
    partial_sums, weight = _partial_sums(), _u

    def terms(omega: Expr) -> Function:
        return lambda i: weight(i) * _F(i, omega)

    def means(i: Expr) -> Expr:
        return weight(i) * E(lambda omega: _F(i, omega))

    def partial(level: TermLike) -> Function:
        return lambda omega: _up_to(level, terms(omega))

    def holds(level: TermLike) -> Formula:
        return equal(E(partial(level)), _up_to(level, means))

    agree = _agree(_h, _combination(lambda omega: total(_count, terms(omega)), _c, _g))
    states = equal(E(_h), total(_count, means) + _c * E(_g))
    p = Proof(Lemma("the mean of a sum", states, (*LINEAR, _count >= 1, agree)))
    inside = p.have(for_all([outcome], _adds_up(terms(outcome))), partial_sums({_u: terms(outcome)}))
    outside = partial_sums({_u: means})
    base = p.have(holds(0), inside, outside, affine(partial(0), 0, 0, partial(0)))
    step = p.each(
        _count,
        lambda l: (
            implies(holds(l), holds(l + 1)),
            inside,
            outside,
            combined(partial(l + 1), partial(l), weight(l), lambda omega: _F(l, omega)),
        ),
    )
    return p.qed(
        base, step, induction(every(_count, holds)), inside, outside, agree, combined(_h, partial(_count), _c, _g)
    )


_SUMMED = _summed()


def summed(whole: Function, count: Expr, weights: Function, terms: Function, factor: TermLike, rest: Function) -> Use:
    """Cite that E whole = Σ weights(i)·E terms(i, ·) + factor·E rest, if they are so related at every outcome."""
    return _SUMMED({_h: whole, _count: count, _u: weights, _F: terms, _c: factor, _g: rest})
