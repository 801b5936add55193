"""Lemmas 12 and 4, and Theorem 6 for global minimisers."""

from ibverify.language.binders import Family, Function, Variable, every, for_all, least, total
from ibverify.language.formula import Expr, Formula, Term, all_of, equal, implies, sqrt
from ibverify.proofs.lemmas import squares
from ibverify.proofs.proof import Entries, Lemma, Proof, RuleUse, at
from ibverify.proofs.rules import (
    above_minimum,
    below_minimum,
    cauchy_schwarz,
    compare_bases,
    dim,
    infimum_between,
    multiply_exponents,
    small_powers,
    termwise,
)
from ibverify.theory.cnn import consequences, network, vocabulary
from ibverify.theory.cnn import robustness as claims
from ibverify.theory.cnn.proofs.model import (
    DATA,
    NETWORK,
    SIZES,
    SMALLEST,
    L,
    N,
    R,
    beta,
    distance,
    dot,
    eta,
    k,
    kernel,
    kernel_squares,
    least_weights,
    margin,
    nearest_boundary,
    predictor,
    realises,
    robustness,
    s,
    samples,
    score,
    square,
    unit,
    w,
    x,
    z,
)
from ibverify.theory.cnn.proofs.network import HOMOGENEITY
from ibverify.theory.cnn.proofs.regulariser import (
    ANY_WEIGHTS,
    BAND,
    COUNTS,
    ENTRIES,
    FLAT,
    GAIN,
    SIDES,
    THETA,
    WITNESS,
    scaled_cost,
)

rival, dense, t = Family("gamma", "any other predictor"), Family("delta", "the l2 max-margin predictor"), Variable("t")


def norm(target: Function) -> Term:
    return sqrt(square(target))


def scores(target: Function) -> Term:
    return least(samples, lambda i: score(target, i))


def least_among_feasible(target: Function, size: Function) -> Formula:
    """State that `target` solves Eq. 5, with `size` for the regulariser."""
    return (margin(target) >= 1) & for_all([rival], implies(margin(rival) >= 1, size(target) <= size(rival)))


def _attack(i: Expr) -> Function:
    """Return the perturbation of Eq. 26 for sample i."""
    return lambda m: -score(beta, i) / square(beta) * beta(m)


MINIMISER, DENSE = least_among_feasible(beta, R), least_among_feasible(dense, square)
MEANINGS = SIZES | {
    vocabulary.beta_norm: norm(beta),
    vocabulary.score: Entries(samples, lambda i: score(beta, i)),
    vocabulary.margin: margin(beta),
    vocabulary.eps: robustness(beta),
    vocabulary.eps_dense: robustness(dense),
    vocabulary.global_minimiser: MINIMISER,
    claims.distance: Entries(samples, lambda i: distance(beta, i)),
    claims.z_norm: Entries(samples, lambda i: norm(lambda m: z(i, m))),
    claims.attack_norm: Entries(samples, lambda i: norm(_attack(i))),
    claims.attack_score: Entries(samples, lambda i: dot(beta, _attack(i))),
}
_EXAMPLE = SMALLEST | {dense: lambda m: 1}


def _lemma12() -> Proof:
    """Prove that Eq. 26 reaches the boundary, and by Cauchy-Schwarz that nothing shorter does."""
    p = Proof(claims.linear_robustness, MEANINGS, DATA, _EXAMPLE)

    def gap(i: Expr) -> Expr:
        return abs(score(beta, i)) / norm(beta)

    def landing(i: Expr, step: Function) -> Term:
        return total(N, lambda m: beta(m) * (z(i, m) + step(m)))

    def split(i: Expr, step: Function) -> RuleUse:
        return termwise(equal(landing(i, step), score(beta, i) + dot(beta, step)))

    p.note(square(beta) > 0, squares(N, beta), norm(beta) > 0)
    p.note(for_all([eta], square(eta) >= 0), termwise)
    lands = p.each(
        samples,
        lambda i: (
            equal(dot(beta, _attack(i)), -score(beta, i)),
            termwise(equal(dot(beta, _attack(i)), -score(beta, i) / square(beta) * square(beta))),
        ),
    )
    length = p.each(
        samples,
        lambda i: (
            (square(_attack(i)) >= 0) & equal(norm(_attack(i)), gap(i)),
            termwise(equal(square(_attack(i)), (score(beta, i) / square(beta)) ** 2 * square(beta))),
        ),
    )
    none_shorter = p.each(
        samples,
        lambda i: (
            for_all([eta], implies(equal(landing(i, eta), 0), gap(i) <= norm(eta))),
            score,
            split(i, eta),
            cauchy_schwarz(N, beta, eta),
        ),
    )
    feasible = p.each(samples, lambda i: (equal(landing(i, _attack(i)), 0), score, split(i, _attack(i)), lands))
    distances = p.each(
        samples,
        lambda i: (
            equal(distance(beta, i), gap(i)),
            distance,
            feasible,
            none_shorter,
            infimum_between(nearest_boundary(beta, i), gap(i), _attack(i)),
            length,
        ),
    )
    nearest, smallest = least(samples, lambda i: distance(beta, i)), least(samples, lambda i: abs(score(beta, i)))
    compared = p.each(
        samples,
        lambda i: (
            (smallest / norm(beta) <= distance(beta, i)) & (nearest * norm(beta) <= abs(score(beta, i))),
            distances,
            above_minimum(smallest, i),
            above_minimum(nearest, i),
        ),
    )
    overall = p.have(
        equal(robustness(beta), smallest / norm(beta)),
        robustness,
        compared,
        below_minimum(nearest, smallest / norm(beta)),
        below_minimum(smallest, nearest * norm(beta)),
    )
    lengths = p.have(every(samples, lambda i: square(lambda m: z(i, m)) >= 0), termwise)
    return p.qed(distances, length, lands, overall, lengths)


LEMMA_12 = _lemma12()


def _separator() -> Proof:
    """Prove that a separator's robustness is its margin over its norm, and rescale it to margin 1."""

    def rescaled(m: Expr) -> Expr:
        return beta(m) / margin(beta)

    states = all_of(
        square(beta) > 0,
        equal(robustness(beta) * norm(beta), margin(beta)),
        margin(rescaled) >= 1,
        equal(square(rescaled) * margin(beta) ** 2, square(beta)),
    )
    p = Proof(Lemma("a separator's margin", states, (*DATA, margin(beta) > 0)))
    p.each(samples, lambda i: (score(beta, i) >= margin(beta), margin, above_minimum(scores(beta), i)), standing=True)
    p.note(square(beta) > 0, at(0), score, cauchy_schwarz(N, beta, lambda m: z(0, m)), squares(N, beta))
    smallest = least(samples, lambda i: abs(score(beta, i)))
    unsigned = p.each(samples, lambda i: (smallest <= score(beta, i), above_minimum(smallest, i)))
    same = p.have(
        equal(smallest, margin(beta)),
        margin,
        unsigned,
        below_minimum(scores(beta), smallest),
        below_minimum(smallest, margin(beta)),
    )
    lengths = p.have(every(samples, lambda i: square(lambda m: z(i, m)) >= 0), termwise)
    robust = p.have(states.args[1], same, lengths, LEMMA_12())
    each = p.have(every(samples, lambda i: equal(score(rescaled, i), score(beta, i) / margin(beta))), score, termwise)
    feasible = p.have(states.args[2], margin, each, below_minimum(scores(rescaled), 1))
    return p.qed(robust, feasible, termwise(equal(margin(beta) ** 2 * square(rescaled), square(beta))))


SEPARATOR = _separator()


def _dense() -> Proof:
    states = (square(dense) > 0) & equal(robustness(dense) * norm(dense), 1)
    p = Proof(Lemma("the dense minimiser is tight", states, (*DATA, DENSE)))
    return p.qed(SEPARATOR({beta: dense}), DENSE, at({rival: lambda m: dense(m) / margin(dense)}))


DENSE_IS_TIGHT = _dense()


def _dense_network() -> Proof:
    """Prove that with kernels of size 1 the l2 max-margin predictor meets the hypotheses about infima below."""
    shortest = least_among_feasible(beta, square)
    states = all_of(MINIMISER, robustness(beta) >= 0, robustness(dense) > 0)
    p = Proof(Lemma("kernels of size 1", states, (*DATA, equal(ENTRIES, 1), shortest, DENSE)))
    cheapest = p.have(
        MINIMISER.args[1],
        shortest,
        BAND(),
        BAND({beta: rival}),
        small_powers(GAIN),
        compare_bases(R(beta) / (L + 1), R(rival) / (L + 1), L + 1),
    )
    return p.qed(cheapest, SEPARATOR(), DENSE_IS_TIGHT())


DENSE_NETWORK = _dense_network()


def _upper() -> Proof:
    p = Proof(claims.dense_is_most_robust, MEANINGS, (*DATA, DENSE), _EXAMPLE, example_lemma=DENSE_NETWORK)
    rescaled = at({rival: lambda m: beta(m) / margin(beta)})
    shorter = p.have(square(dense) * margin(beta) ** 2 <= square(beta), SEPARATOR(), DENSE, rescaled)
    return p.qed(shorter, SEPARATOR(), DENSE_IS_TIGHT())


UPPER = _upper()


def _scaled_weights() -> Proof:
    """Prove that the weights times t bound the regulariser of their predictor times t^(L+1)."""
    scaled_w, scaled_k = (lambda m: t * w(m)), (lambda l, a: t * k(l, a))
    size = square(scaled_w) + kernel_squares(scaled_k)
    scaled = every(N, lambda m: equal(rival(m), t ** (L + 1) * predictor(w, k, m)))
    p = Proof(Lemma("scaling given weights", (R(rival) <= size) & equal(size, t**2 * THETA), (*NETWORK, scaled)))
    realised = p.each(
        N,
        lambda m: (
            equal(predictor(scaled_w, scaled_k, m), rival(m)),
            predictor,
            scaled,
            HOMOGENEITY({network.alpha: t, x: unit(m)}),
        ),
    )
    layers = p.have(
        every(L, lambda l: equal(square(kernel(scaled_k, l), s(l)), t**2 * square(kernel(k, l), s(l)))), termwise
    )
    sizes = p.have(
        equal(size, t**2 * THETA),
        layers,
        termwise(equal(kernel_squares(scaled_k), t**2 * kernel_squares(k))),
        termwise(equal(square(scaled_w), t**2 * square(w))),
    )
    floor = p.have(for_all([w, k], THETA >= 0), ANY_WEIGHTS({w: w, k: k}))
    return p.qed(R, realised, floor, infimum_between(least_weights(rival), 0, scaled_w, scaled_k), sizes)


SCALED_WEIGHTS = _scaled_weights()


def _scaling() -> Proof:
    """Prove that scaling a predictor by t^(L+1) scales its R by at most t²."""

    def scaled(m: Expr) -> Expr:
        return t ** (L + 1) * beta(m)

    p = Proof(Lemma("scaling a predictor", R(scaled) <= t**2 * R(beta), (*DATA, t > 0)))
    bound = p.have(
        for_all([w, k], implies(realises(w, k, beta), R(scaled) / t**2 <= THETA)),
        SCALED_WEIGHTS({w: w, k: k, rival: scaled}),
    )
    return p.qed(R, bound, WITNESS(), infimum_between(least_weights(beta), R(scaled) / t**2, *FLAT))


SCALING = _scaling()


def _lemma4() -> Proof:
    """Prove that a minimiser has margin 1: with a larger one, it could be shrunk to a cheaper predictor."""
    p = Proof(claims.robustness_of_minimiser, MEANINGS, DATA, _EXAMPLE, example_lemma=DENSE_NETWORK)
    shrink = (1 / margin(beta)) ** (1 / (L + 1))

    def shrunk(m: Expr) -> Expr:
        return shrink ** (L + 1) * beta(m)

    p.note(square(beta) > 0, SEPARATOR())
    p.note(
        (shrink > 0) & equal(shrink ** (L + 1), 1 / margin(beta)),
        small_powers(shrink),
        multiply_exponents(1 / margin(beta), 1 / (L + 1), L + 1, 1),
    )
    positive = p.have(R(beta) > 0, BAND(), small_powers(GAIN), small_powers(scaled_cost(beta)))
    above = p.each(samples, lambda i: (score(beta, i) >= margin(beta), margin, above_minimum(scores(beta), i)))
    each = p.have(
        every(samples, lambda i: equal(score(shrunk, i), shrink ** (L + 1) * score(beta, i))), score, termwise
    )
    feasible = p.have(margin(shrunk) >= 1, margin, above, each, below_minimum(scores(shrunk), 1))
    no_cheaper = p.have(shrink >= 1, feasible, MINIMISER, at({rival: shrunk}), SCALING({t: shrink}), positive)
    tight = p.have(equal(margin(beta), 1), no_cheaper, compare_bases(shrink, 1, L + 1), small_powers(1 ** (L + 1)))
    return p.qed(tight, SEPARATOR())


LEMMA_4 = _lemma4()


def _theorem6() -> Proof:
    """Prove the lower bound by comparing the minimiser's R with the dense predictor's, through Lemma 5."""
    p = Proof(claims.robustness_bounds, MEANINGS, (*DATA, DENSE), _EXAMPLE, example_lemma=DENSE_NETWORK)
    root = SIDES ** (dim / 2)
    p.note((square(beta) > 0) & equal(robustness(beta) * norm(beta), 1), SEPARATOR(), LEMMA_4())
    p.note((square(dense) > 0) & equal(robustness(dense) * norm(dense), 1), DENSE_IS_TIGHT())
    p.note((root > 0) & equal(root**2, ENTRIES), COUNTS(), small_powers(root))
    cheaper = p.have(
        scaled_cost(beta) <= scaled_cost(dense),
        MINIMISER,
        at({rival: dense}),
        BAND(),
        compare_bases(R(beta) / (L + 1), R(dense) / (L + 1), L + 1),
    )
    chain = p.have(square(beta) <= ENTRIES * square(dense), cheaper, BAND(), BAND({beta: dense}), small_powers(GAIN))
    return p.qed(chain, UPPER())


THEOREM_6 = _theorem6()

EQ_89 = Proof(consequences.band_without_root, MEANINGS, (*DATA, DENSE), _EXAMPLE, example_lemma=DENSE_NETWORK)
EQ_89.note((SIDES ** (dim / 2) > 0) & (SIDES ** (dim / 2) <= SIDES), small_powers(SIDES ** (dim / 2)))
EQ_89.qed(THEOREM_6())
