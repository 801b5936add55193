"""Lemma 7, for any symmetric invertible kernel matrix."""

from ibverify.language.binders import Count, Family, Function, every, total
from ibverify.language.formula import Expr, Term, equal, indicator
from ibverify.proofs.lemmas import transposed
from ibverify.proofs.proof import Entries, Proof
from ibverify.proofs.rules import single_term, termwise
from ibverify.theory.spheres import decomposition as claims
from ibverify.theory.spheres.homogeneity import f

n = Count("n")
K, V = Family("K", "K(X,X)", arity=2), Family("V", "its eigenvectors, as columns", arity=2)
mu, y = Family("mu", "its eigenvalues"), Family("y", "the labels")
a, column = Family("a", "K(X,X)^-1 y"), Family("kappa", "K(X,x)")


def along(k: Expr, entries: Function) -> Term:
    """Return the inner product of eigenvector k with a vector."""
    return total(n, lambda i: V(i, k) * entries(i))


INVERTIBLE = every(n, lambda k: ~equal(mu(k), 0))
SOLVES = every(n, lambda i: equal(total(n, lambda j: K(i, j) * a(j)), y(i)))
EIGENVECTORS = every(n, lambda k: every(n, lambda j: equal(along(k, lambda i: K(i, j)), mu(k) * V(j, k))))
ORTHOGONAL = every(
    n, lambda i: every(n, lambda j: equal(total(n, lambda k: V(i, k) * V(j, k)), indicator(equal(i, j))))
)


def _lemma7() -> Proof:
    prediction = total(n, lambda i: column(i) * a(i))
    meanings = {
        f: prediction,
        claims.alignment: Entries(n, lambda k: along(k, y)),
        claims.phi: Entries(n, lambda k: along(k, column) / mu(k)),
    }
    example = {n: 1, K: lambda i, j: 1, V: lambda i, k: 1, mu: lambda k: 1, y: lambda i: 1, a: lambda i: 1}
    p = Proof(claims.spectral_decomposition, meanings, (n >= 1, INVERTIBLE, SOLVES, EIGENVECTORS, ORTHOGONAL), example)

    def picked(i: Expr) -> Term:
        return total(n, lambda j: a(j) * indicator(equal(i, j)))

    aligned = p.each(
        n,
        lambda k: (
            equal(along(k, y), mu(k) * along(k, a)),
            SOLVES,
            EIGENVECTORS,
            transposed(n, n, lambda i, j: K(i, j), lambda i: V(i, k), a, y, lambda j: mu(k) * V(j, k)),
            termwise(equal(total(n, lambda j: a(j) * (mu(k) * V(j, k))), mu(k) * along(k, a))),
        ),
    )
    restored = p.each(
        n,
        lambda i: (
            equal(total(n, lambda k: V(i, k) * along(k, a)), a(i)),
            ORTHOGONAL,
            transposed(n, n, lambda k, j: V(j, k), lambda k: V(i, k), a, by_columns=lambda j: indicator(equal(i, j))),
            single_term(picked(i), i),
        ),
    )
    spectral = total(n, lambda k: along(k, a) * along(k, column))
    inner = p.have(
        equal(spectral, prediction),
        restored,
        transposed(n, n, lambda k, i: V(i, k), lambda k: along(k, a), column, by_columns=a),
    )
    return p.qed(
        inner, aligned, termwise(equal(spectral, total(n, lambda k: along(k, y) * (along(k, column) / mu(k)))))
    )


LEMMA_7 = _lemma7()
