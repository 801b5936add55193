"""Lemma 7, for any symmetric invertible kernel matrix."""

from ibverify.language.binders import Count, Family, Function, every, total
from ibverify.language.formula import Expr, Term, equal, indicator
from ibverify.proofs.delegation import FoundProof
from ibverify.proofs.proof import Entries, Lemma, Proof
from ibverify.proofs.rules import termwise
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

    aligned = every(n, lambda k: equal(along(k, y), mu(k) * along(k, a)))
    spectral = total(n, lambda k: along(k, a) * along(k, column))
    return p.qed(
        FoundProof(Lemma("the labels along an eigenvector", aligned, (n >= 1, SOLVES, EIGENVECTORS)))(),
        FoundProof(Lemma("a rotation keeps inner products", equal(spectral, prediction), (n >= 1, ORTHOGONAL)))(),
        termwise(equal(spectral, total(n, lambda k: along(k, y) * (along(k, column) / mu(k))))),
    )


LEMMA_7 = _lemma7()
