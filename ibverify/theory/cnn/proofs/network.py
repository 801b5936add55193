"""The network is linear in its input, and in each layer's weights."""

from collections.abc import Callable

from ibverify.language.binders import Family, Variable, every, product, total
from ibverify.language.formula import Expr, Formula, Term, TermLike, equal, implies, sqrt
from ibverify.proofs.lemmas import transposed
from ibverify.proofs.proof import Earlier, Entries, Lemma, Proof, at
from ibverify.proofs.rules import (
    add_exponents,
    cells,
    induction,
    last_factor,
    shift,
    shifted_cell,
    single_term,
    termwise,
)
from ibverify.theory.cnn import network as claims
from ibverify.theory.cnn import vocabulary
from ibverify.theory.cnn.proofs.model import (
    NETWORK,
    SIZES,
    SMALLEST,
    L,
    N,
    conv,
    hidden,
    k,
    layer,
    output,
    own_predictor,
    predictor,
    s,
    unit,
    w,
    x,
)

outer, factor = Variable("c"), Family("t", "a factor for each kernel")


def carried(p: Proof, holds_at: Callable[..., Formula]) -> Earlier:
    """Add the step that what holds at every cell of a layer holds at the cells that the next convolution reads."""
    return p.each(
        L,
        N,
        lambda l: cells(s(l)),
        lambda l, m, a: (
            implies(every(N, lambda q: holds_at(l, q)), holds_at(l, shift(s(l), m, a))),
            at(shift(s(l), m, a)),
            shifted_cell(s(l), m, a),
        ),
    )


def _linearity() -> Proof:
    """Prove by induction that each layer is the sum of its responses to the unit vectors."""
    meanings = {vocabulary.f: output(w, k, x), vocabulary.beta: Entries(N, own_predictor), claims.x: Entries(N, x)}
    p = Proof(claims.linear_in_input, meanings, NETWORK, SMALLEST)

    def spread(level: TermLike, m: Expr) -> Term:
        return total(N, lambda q: hidden(level, k, unit(q), m) * x(q))

    def holds_at(level: TermLike, m: Expr) -> Formula:
        return equal(hidden(level, k, x, m), spread(level, m))

    def holds(level: TermLike) -> Formula:
        return every(N, lambda m: holds_at(level, m))

    base = p.each(N, lambda m: (holds_at(0, m), hidden, single_term(spread(0, m), m)))
    moved = carried(p, holds_at)
    step = p.each(
        L,
        N,
        lambda l, m: (
            implies(holds(l), holds_at(l + 1, m)),
            hidden,
            conv,
            moved,
            transposed(
                cells(s(l)),
                N,
                lambda a, q: hidden(l, k, unit(q), shift(s(l), m, a)),
                lambda a: k(l, a) / sqrt(N),
                x,
                lambda a: hidden(l, k, x, shift(s(l), m, a)),
            ),
        ),
    )
    last = p.have(holds(L), base, step, induction(every(L, holds)))
    return p.qed(output, predictor, last, transposed(N, N, lambda m, q: hidden(L, k, unit(q), m), w, x, layer(L)))


LINEARITY = _linearity()


def scaled_kernels(l: Expr, a: Expr) -> Expr:
    return factor(l) * k(l, a)


def _rescaling() -> Proof:
    """Prove by induction that factors on the layers come out of the network as their product."""

    def so_far(level: TermLike) -> Term:
        return product(level, lambda l: factor(l))

    scaled = output(lambda m: outer * w(m), scaled_kernels, x)
    p = Proof(Lemma("rescaling the layers", equal(scaled, outer * so_far(L) * output(w, k, x)), NETWORK))

    def holds_at(level: TermLike, m: Expr) -> Formula:
        return equal(hidden(level, scaled_kernels, x, m), so_far(level) * hidden(level, k, x, m))

    def holds(level: TermLike) -> Formula:
        return every(N, lambda m: holds_at(level, m))

    base = p.have(holds(0), hidden, last_factor(so_far(0)))
    moved = carried(p, holds_at)
    step = p.each(
        L,
        N,
        lambda l, m: (implies(holds(l), holds_at(l + 1, m)), hidden, conv, moved, last_factor(so_far(l + 1)), termwise),
    )
    last = p.have(holds(L), base, step, induction(every(L, holds)))
    return p.qed(output, last, termwise)


RESCALING = _rescaling()


def _homogeneity() -> Proof:
    alpha = claims.alpha
    scaled = output(lambda m: alpha * w(m), lambda l, a: alpha * k(l, a), x)
    meanings = SIZES | {vocabulary.f: output(w, k, x), claims.f_scaled: scaled}
    p = Proof(claims.homogeneous_in_weights, meanings, NETWORK, SMALLEST)

    def repeated(level: TermLike) -> Term:
        return product(level, lambda l: alpha)

    step = p.each(
        L,
        lambda l: (
            implies(equal(repeated(l), alpha**l), equal(repeated(l + 1), alpha ** (l + 1))),
            last_factor(repeated(l + 1)),
            add_exponents(alpha, l, 1),
        ),
    )
    powers = p.have(
        equal(repeated(L), alpha**L),
        last_factor(repeated(0)),
        step,
        induction(every(L, lambda l: equal(repeated(l), alpha**l))),
    )
    return p.qed(powers, add_exponents(alpha, L, 1), RESCALING({outer: alpha, factor: lambda l: alpha}))


HOMOGENEITY = _homogeneity()
