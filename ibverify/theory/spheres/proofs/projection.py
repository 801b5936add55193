"""Lemma 2, Corollary 2.1 and Theorem 3, for any semi-homogeneous kernel with ζ = β."""

from ibverify.language.binders import Count, Family, Function, Lambda, Variable, bind, define, every, for_all, total
from ibverify.language.formula import Expr, Term, any_of, equal, implies, indicator
from ibverify.proofs.proof import Earlier, Proof, at
from ibverify.proofs.rules import termwise
from ibverify.theory.spheres import accuracy, vocabulary
from ibverify.theory.spheres import homogeneity as claims
from ibverify.theory.spheres.homogeneity import r, r_other
from ibverify.theory.spheres.vocabulary import beta, first_threshold, r1, r2, second_threshold

n, t = Count("n"), Variable("t")
K, X = Family("K", "the kernel", arity=2), Family("X", "the training points", arity=2)
x, other, y, a = Family("x"), Family("z"), Family("y", "the labels"), Family("a", "K(X,X)^-1 y")


def scaled(factor: Expr, entries: Function) -> Function:
    return lambda m: factor * entries(m)


def point(i: Expr) -> Function:
    return lambda m: X(i, m)


SEMI_HOMOGENEOUS = for_all(
    [x, other, t], implies(t > 0, equal(K(scaled(t, x), other), t * K(x, other) + beta**2 * (1 - t)))
)
prediction = define("f_K", [x], total(n, lambda i: K(x, point(i)) * a(i)), "kernel regression")
GAMMA = total(n, lambda i: a(i))
LABELS = every(n, lambda i: any_of(equal(y(i), 1), equal(y(i), -1)))
INTERPOLATES = every(n, lambda i: equal(prediction(point(i)), y(i)))

_EXAMPLE = {K: bind(Lambda, [x, other], x(0) * other(0) + 1), beta: 1, r: 1, r_other: 2, r1: 1, r2: 2, n: 1}
_EXAMPLE |= {X: lambda i, m: 1, y: lambda i: 1, a: lambda i: 0.5}

LEMMA_2 = Proof(
    claims.projected_kernel,
    {claims.k: K(x, other), claims.k_projected: K(scaled(r_other / r, x), other)},
    (SEMI_HOMOGENEOUS,),
    _EXAMPLE,
).qed(SEMI_HOMOGENEOUS, at({x: x, other: other, t: r_other / r}))


def _corollary() -> Proof:
    projected = scaled(r_other / r, x)
    meanings = {claims.f: prediction(x), claims.f_projected: prediction(projected), vocabulary.gamma: GAMMA}
    p = Proof(claims.projected_prediction, meanings, (n >= 1, SEMI_HOMOGENEOUS), _EXAMPLE)
    entries = p.each(
        n,
        lambda i: (
            equal(K(projected, point(i)), r_other / r * K(x, point(i)) + beta**2 * (1 - r_other / r)),
            LEMMA_2({other: point(i)}),
        ),
    )
    return p.qed(prediction, entries, termwise)


COROLLARY = _corollary()


def _theorem3() -> Proof:
    def moved(i: Expr, own: Expr, opposite: Expr) -> Expr:
        return prediction(scaled(opposite / own, point(i)))

    def right(i: Expr) -> Term:
        """Return 1 if P(x_i) is given the label −y_i, and otherwise 0."""
        return indicator((equal(y(i), 1) & (moved(i, r1, r2) < 0)) | (equal(y(i), -1) & (moved(i, r2, r1) > 0)))

    inner, outer = (total(n, lambda i: indicator(equal(y(i), label))) for label in (1, -1))
    meanings = {vocabulary.n: n, vocabulary.n_inner: inner, vocabulary.n_outer: outer, vocabulary.gamma: GAMMA}
    meanings[vocabulary.a_adv] = total(n, right) / n
    p = Proof(accuracy.quantised_accuracy, meanings, (SEMI_HOMOGENEOUS, LABELS, INTERPOLATES), _EXAMPLE)
    g = beta**2 * GAMMA

    def projected(own: Expr, opposite: Expr) -> Earlier:
        return p.each(
            n,
            lambda i: (
                equal(own * moved(i, own, opposite), opposite * y(i) + (own - opposite) * g),
                COROLLARY({x: point(i), r: own, r_other: opposite}),
            ),
        )

    first, second = indicator(g > first_threshold), indicator(g > second_threshold)
    outward, inward = projected(r1, r2), projected(r2, r1)
    counted = p.have(equal(total(n, right), first * outer + second * inner), outward, inward, termwise)
    return p.qed(counted)


THEOREM_3 = _theorem3()
