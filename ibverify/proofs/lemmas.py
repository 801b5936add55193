"""General lemmas that both papers' proofs use. They are proved, not trusted."""

from ibverify.language.binders import Count, Family, Function, Variable, every, total
from ibverify.language.formula import Expr, Term, all_of, equal, sqrt
from ibverify.proofs.delegation import FoundProof
from ibverify.proofs.proof import Lemma, Proof, Use

_rows, _columns = Count("rows"), Count("columns")
_A, _p, _u, _F, _G = Family("A", arity=2), Family("p"), Family("u"), Family("F"), Family("G")


_BY_ROWS = every(_rows, lambda i: equal(_F(i), total(_columns, lambda j: _A(i, j) * _u(j))))
_BY_COLUMNS = every(_columns, lambda j: equal(_G(j), total(_rows, lambda i: _A(i, j) * _p(i))))
_EXCHANGED = equal(total(_rows, lambda i: _p(i) * _F(i)), total(_columns, lambda j: _u(j) * _G(j)))
TRANSPOSITION = FoundProof(Lemma("transposition", _EXCHANGED, (_rows >= 1, _columns >= 1, _BY_ROWS, _BY_COLUMNS)))


def transposed(rows: Expr, columns: Expr, matrix: Function, p: Function, u: Function, by_rows: Function) -> Use:
    """Cite p·(Au) = u·(Aᵀp), where `by_rows` names Au."""

    def by_columns(j: Expr) -> Term:
        return total(rows, lambda i: matrix(i, j) * p(i))

    return TRANSPOSITION({_rows: rows, _columns: columns, _A: matrix, _p: p, _u: u, _F: by_rows, _G: by_columns})


_WHOLE = total(_rows, lambda i: _u(i) ** 2)
SQUARES = FoundProof(
    Lemma("sum of squares", (_WHOLE >= 0) & every(_rows, lambda i: _u(i) ** 2 <= _WHOLE), (_rows >= 1,))
)


def squares(count: Expr, entries: Function) -> Use:
    """Cite that a sum of squares is not negative, and no less than any of them."""
    return SQUARES({_rows: count, _u: entries})


_a, _b, _c, _x = (Variable(name) for name in "abcx")

POSITIVE_ROOT = Proof(
    Lemma(
        "positive root",
        all_of(equal(_x * (2 * _a), sqrt(_b**2 - 4 * _a * _c) - _b), _b**2 - 4 * _a * _c >= 0),
        (_a > 0, _c < 0, _x > 0, equal(_a * _x**2 + _b * _x + _c, 0)),
    )
)


def positive_root(a: Expr, b: Expr, c: Expr, x: Expr) -> Use:
    """Cite the quadratic formula, for the one positive root x of a·x² + b·x + c."""
    return POSITIVE_ROOT({_a: a, _b: b, _c: c, _x: x})


WEIGHTED = Proof(Lemma("a non-negative factor keeps a bound", _x <= _b * _c, (_a <= _b, _c >= 0, equal(_x, _a * _c))))


def weighted(small: Expr, large: Expr, factor: Expr, product: Expr) -> Use:
    """Cite that small ≤ large gives small·factor ≤ large·factor, where `product` names the left side."""
    return WEIGHTED({_a: small, _b: large, _c: factor, _x: product})
