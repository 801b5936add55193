"""General lemmas that both papers' proofs use. They are proved, not trusted."""

from collections.abc import Callable

from ibverify.language.binders import Count, Family, Function, Variable, every, total
from ibverify.language.formula import Expr, Term, TermLike, all_of, equal, indicator, sqrt
from ibverify.proofs.proof import Lemma, Proof, Use
from ibverify.proofs.rules import single_term, swap_sums, termwise

_rows, _columns = Count("rows"), Count("columns")
_A, _p, _u, _F, _G = Family("A", arity=2), Family("p"), Family("u"), Family("F"), Family("G")


def _transposition() -> Proof:
    by_rows = every(_rows, lambda i: equal(_F(i), total(_columns, lambda j: _A(i, j) * _u(j))))
    by_columns = every(_columns, lambda j: equal(_G(j), total(_rows, lambda i: _A(i, j) * _p(i))))
    left, right = total(_rows, lambda i: _p(i) * _F(i)), total(_columns, lambda j: _u(j) * _G(j))
    p = Proof(Lemma("transposition", equal(left, right), (_rows >= 1, _columns >= 1, by_rows, by_columns)))

    def row(i: Expr) -> Term:
        return total(_columns, lambda j: _p(i) * _A(i, j) * _u(j))

    def column(j: Expr) -> Term:
        return total(_rows, lambda i: _p(i) * _A(i, j) * _u(j))

    rows = p.have(every(_rows, lambda i: equal(row(i), _p(i) * total(_columns, lambda j: _A(i, j) * _u(j)))), termwise)
    columns = p.have(
        every(_columns, lambda j: equal(column(j), _u(j) * total(_rows, lambda i: _A(i, j) * _p(i)))), termwise
    )
    first = p.have(equal(left, total(_rows, row)), by_rows, rows, termwise)
    second = p.have(equal(right, total(_columns, column)), by_columns, columns, termwise)
    return p.qed(first, second, swap_sums(total(_rows, row)))


TRANSPOSITION = _transposition()


def transposed(
    rows: Expr,
    columns: Expr,
    matrix: Function,
    p: Function,
    u: Function,
    by_rows: Function | None = None,
    by_columns: Callable[..., TermLike] | None = None,
) -> Use:
    """Cite p·(Au) = u·(Aᵀp), where `by_rows` names Au and `by_columns` names Aᵀp."""
    by_rows = by_rows or (lambda i: total(columns, lambda j: matrix(i, j) * u(j)))
    by_columns = by_columns or (lambda j: total(rows, lambda i: matrix(i, j) * p(i)))
    return TRANSPOSITION({_rows: rows, _columns: columns, _A: matrix, _p: p, _u: u, _F: by_rows, _G: by_columns})


def _squares() -> Proof:
    whole = total(_rows, lambda i: _u(i) ** 2)
    p = Proof(Lemma("sum of squares", all_of(whole >= 0, every(_rows, lambda i: _u(i) ** 2 <= whole)), (_rows >= 1,)))

    def alone(i: Expr) -> Term:
        return total(_rows, lambda j: indicator(equal(j, i)) * _u(j) ** 2)

    sign = p.have(whole >= 0, termwise)
    single = p.each(_rows, lambda i: (_u(i) ** 2 <= whole, termwise(alone(i) <= whole), single_term(alone(i), i)))
    return p.qed(sign, single)


SQUARES = _squares()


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
