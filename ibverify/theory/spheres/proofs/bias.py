"""Lemma 4, and what follows from it as the bias varies. C(X,X) is symmetric and positive definite."""

from ibverify.language.binders import Count, Family, Function, Limit, Variable, bind, every, for_all, total
from ibverify.language.formula import Expr, Named, Term, equal, implies
from ibverify.proofs.lemmas import transposed
from ibverify.proofs.proof import Lemma, Proof, at
from ibverify.proofs.rules import rational_limit, termwise
from ibverify.theory.spheres import critical, homogeneity
from ibverify.theory.spheres.bias import beta_other, g_rises, gamma_other
from ibverify.theory.spheres.critical import critical_beta, level
from ibverify.theory.spheres.vocabulary import beta, gamma, r1, r2

n, t = Count("n"), Variable("t")
C, y, u = Family("C", "C(X,X)", arity=2), Family("y", "the labels"), Family("u")
a = Family("a", "a(t, .) = K(X,X)^-1 y at the bias t", arity=2)
b, c = Family("b", "C(X,X)^-1 y"), Family("c", "C(X,X)^-1 1")


def entry_sum(entries: Function) -> Term:
    return total(n, lambda i: entries(i))


def applied(entries: Function) -> Function:
    """Return C times a vector, as a function of the row."""
    return lambda i: total(n, lambda j: C(i, j) * entries(j))


def form(left: Function, right: Function) -> Term:
    """Return left·C·right."""
    return total(n, lambda i: left(i) * applied(right)(i))


def gamma_at(bias: Expr) -> Expr:
    return entry_sum(lambda i: a(bias, i))


def _row(bias: Expr, i: Expr) -> Term:
    """Return row i of K·a, where K = C + bias²."""
    return total(n, lambda j: (C(i, j) + bias**2) * a(bias, j))


SYMMETRIC = every(n, lambda i: every(n, lambda j: equal(C(i, j), C(j, i))))
DEFINITE = for_all([u], (form(u, u) > 0) | every(n, lambda i: equal(u(i), 0)))
SOLVES_K = for_all([t], every(n, lambda i: equal(_row(t, i), y(i))))
SOLVES_C = every(n, lambda i: equal(applied(b)(i), y(i)) & equal(applied(c)(i), 1))
MODEL = (n >= 1, SYMMETRIC, DEFINITE, SOLVES_K, SOLVES_C)
GAMMA_C, S = entry_sum(b), entry_sum(c)

_MEANINGS = {gamma: gamma_at(beta), homogeneity.gamma_C: GAMMA_C, homogeneity.s_C: S}
_EXAMPLE: dict[Named, object] = {n: 1, r1: 1, r2: 2, level: 1, critical_beta: 1, C: lambda i, j: 1, y: lambda i: 2}
_EXAMPLE |= {b: lambda i: 2, c: lambda i: 1, a: lambda t, i: 2 / (1 + t**2)}


def _against_ones() -> Proof:
    p = Proof(Lemma("c.Cu = 1.u", equal(form(c, u), entry_sum(u)), MODEL))
    flipped = p.have(every(n, lambda j: equal(total(n, lambda i: C(i, j) * c(i)), applied(c)(j))), termwise)
    ones = p.have(
        equal(total(n, lambda j: u(j) * total(n, lambda i: C(i, j) * c(i))), entry_sum(u)), flipped, SOLVES_C, termwise
    )
    return p.qed(ones, transposed(n, n, lambda i, j: C(i, j), c, u, applied(u)))


AGAINST_ONES = _against_ones()


def _shrinkage() -> Proof:
    """Prove Lemma 4 without division, by multiplying K·a = y with c."""

    def own(i: Expr) -> Expr:
        return a(beta, i)

    p = Proof(Lemma("the bias shrinks gamma", (S > 0) & equal(gamma_at(beta) * (1 + beta**2 * S), GAMMA_C), MODEL))
    zero = p.have(implies(every(n, lambda i: equal(c(i), 0)), equal(applied(c)(0), 0)), termwise)
    positive = p.have(S > 0, zero, SOLVES_C, at(0), DEFINITE, at({u: c}), AGAINST_ONES({u: c}))
    rows = p.each(
        n,
        lambda i: (
            equal(applied(own)(i) + beta**2 * gamma_at(beta), applied(b)(i)),
            termwise(equal(_row(beta, i), applied(own)(i) + beta**2 * gamma_at(beta))),
            SOLVES_K,
            at({t: beta}),
            SOLVES_C,
        ),
    )
    summed = p.have(equal(form(c, own) + beta**2 * gamma_at(beta) * S, form(c, b)), rows, termwise)
    return p.qed(positive, summed, AGAINST_ONES({u: own}), AGAINST_ONES({u: b}))


SHRINKAGE = _shrinkage()
LEMMA_4 = Proof(homogeneity.bias_shrinks_gamma, _MEANINGS, MODEL, _EXAMPLE)
LEMMA_4.note(S > 0, SHRINKAGE())
LEMMA_4.qed(SHRINKAGE())


def _limit() -> Proof:
    limit = bind(Limit, [t], t**2 * gamma_at(t))
    p = Proof(critical.capacity_limit, _MEANINGS | {critical.g_limit: limit}, MODEL, _EXAMPLE)
    p.note(S > 0, SHRINKAGE())
    fraction = p.have(for_all([t], equal(t**2 * gamma_at(t) * (1 + t**2 * S), t**2 * GAMMA_C)), LEMMA_4({beta: t}))
    return p.qed(fraction, rational_limit(limit, 0, 0, GAMMA_C, 1, 0, S))


BIAS_LIMIT = _limit()


def _critical() -> Proof:
    reached = implies(
        GAMMA_C > level * S, (critical_beta > 0) & equal(critical_beta**2 * gamma_at(critical_beta), level)
    )
    p = Proof(critical.critical_bias, _MEANINGS, (*MODEL, reached), _EXAMPLE)
    p.note((S > 0) & (level > 0), SHRINKAGE())
    root = p.have(
        implies(GAMMA_C > level * S, (critical_beta > 0) & equal(critical_beta**2 * (GAMMA_C - level * S), level)),
        reached,
        LEMMA_4({beta: critical_beta}),
    )
    never = p.have(implies(GAMMA_C <= level * S, beta**2 * gamma_at(beta) < level), LEMMA_4())
    return p.qed(root, never)


CRITICAL_BIAS = _critical()

G_RISES = Proof(g_rises, _MEANINGS | {gamma_other: gamma_at(beta_other)}, MODEL, _EXAMPLE | {beta: 1, beta_other: 2})
G_RISES.qed(GAMMA_C > 0, SHRINKAGE(), SHRINKAGE({beta: beta_other}))
