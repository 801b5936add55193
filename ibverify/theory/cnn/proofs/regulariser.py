"""AM-GM, and Lemma 5 without Lemma 13: a bound for all weights, and a witness."""

from typing import Any

from ibverify.language.binders import Function, Variable, every, for_all, product, total
from ibverify.language.claim import Claim
from ibverify.language.formula import Expr, Formula, Named, Term, TermLike, all_of, equal, implies, indicator, sqrt
from ibverify.proofs.lemmas import squares, weighted
from ibverify.proofs.proof import Entries, Justified, Lemma, Proof
from ibverify.proofs.rules import (
    add_exponents,
    am_gm,
    cells,
    compare_bases,
    count_cells,
    dim,
    factorwise,
    induction,
    infimum_between,
    last_factor,
    multiply_exponents,
    n,
    shift,
    shifted_cell,
    single_term,
    small_powers,
    termwise,
    zero_factor,
)
from ibverify.theory.cnn import regulariser as claims
from ibverify.theory.cnn import vocabulary
from ibverify.theory.cnn.proofs.fourier import PLANCHEREL, POWER_BOUND, PREDICTOR_SPECTRUM, dft_dot, u
from ibverify.theory.cnn.proofs.model import (
    NETWORK,
    SIZES,
    SMALLEST,
    L,
    N,
    R,
    beta,
    conv,
    gain,
    gain_im,
    gain_re,
    hidden,
    k,
    kernel,
    kernel_squares,
    least_weights,
    output,
    own_predictor,
    power,
    predictor,
    realises,
    s,
    side,
    spectrum,
    square,
    unit,
    v,
    w,
    x,
)
from ibverify.theory.cnn.proofs.network import RESCALING, factor, outer

THETA = square(w) + kernel_squares(k)
GAIN = N**L
ENTRIES = product(L, lambda l: cells(s(l)))
SIDES = product(L, lambda l: s(l))
_MASS = square(w) * kernel_squares(k, product)
_ROOT = 1 / (L + 1)


def note_signs(p: Proof) -> None:
    """Note that the layers' squared norms, and their product, are not negative."""
    p.note(square(w) >= 0, termwise)
    p.note(every(L, lambda l: square(kernel(k, l), s(l)) >= 0), termwise)
    p.note(kernel_squares(k, product) >= 0, factorwise)


def _balance() -> Proof:
    """Prove the bound by AM-GM, and that rescaling each layer to the geometric mean attains it."""

    def norm(l: Expr) -> Term:
        return sqrt(square(kernel(k, l), s(l)))

    norms = sqrt(square(w)) * product(L, norm)
    mean = norms**_ROOT

    def balanced_w(m: Expr) -> Expr:
        return mean / sqrt(square(w)) * w(m)

    def balanced_k(l: Expr, a: Expr) -> Expr:
        return mean / norm(l) * k(l, a)

    meanings: dict[Named, Any] = SIZES | {
        vocabulary.theta_sq: THETA,
        vocabulary.beta: Entries(N, own_predictor),
        claims.norm_product: norms,
        claims.balanced_sq: square(balanced_w) + kernel_squares(balanced_k),
        claims.balanced_beta: Entries(N, lambda m: predictor(balanced_w, balanced_k, m)),
    }
    p = Proof(claims.balanced_norms, meanings, NETWORK, SMALLEST)
    note_signs(p)
    p.note((norms > 0) & (sqrt(square(w)) > 0), norms > 0)
    p.each(L, lambda l: (norm(l) > 0, zero_factor(product(L, norm), l)), standing=True)
    p.note(mean > 0, small_powers(mean))
    value = norms ** (2 * _ROOT)
    mass = p.have(
        equal(_MASS, norms**2), factorwise(equal(kernel_squares(k, product), product(L, norm) * product(L, norm)))
    )
    bound = p.have(
        THETA >= (L + 1) * value,
        am_gm(square(w), kernel_squares(k)),
        mass,
        multiply_exponents(norms, 2, _ROOT, 2 * _ROOT),
    )
    first = p.have(
        equal(square(balanced_w), mean**2),
        termwise(equal(square(balanced_w), (mean / sqrt(square(w))) ** 2 * square(w))),
    )
    others = p.each(
        L,
        lambda l: (
            equal(square(kernel(balanced_k, l), s(l)), mean**2),
            termwise(equal(square(kernel(balanced_k, l), s(l)), (mean / norm(l)) ** 2 * square(kernel(k, l), s(l)))),
        ),
    )
    attained = p.have(
        equal(meanings[claims.balanced_sq], (L + 1) * value),
        others,
        termwise(equal(kernel_squares(balanced_k), mean**2 * L)),
        first,
        multiply_exponents(norms, _ROOT, 2, 2 * _ROOT),
    )
    factors = product(L, lambda l: mean / norm(l))
    neutral = p.have(
        equal(mean / sqrt(square(w)) * factors, 1),
        factorwise(equal(factors * product(L, norm), mean**L)),
        add_exponents(mean, L, 1),
        multiply_exponents(norms, _ROOT, L + 1, 1),
    )
    unchanged = p.each(
        N,
        lambda m: (
            equal(predictor(balanced_w, balanced_k, m), own_predictor(m)),
            predictor,
            neutral,
            RESCALING({outer: mean / sqrt(square(w)), factor: lambda l: mean / norm(l), x: unit(m)}),
        ),
    )
    return p.qed(bound, attained, unchanged)


BALANCE = _balance()


def joint_power(kernels: Function, j: Expr, layers: TermLike = L) -> Term:
    """Return the product over the first layers of each kernel's squared modulus at frequency j."""
    return product(layers, lambda l: power(spectrum(kernel(kernels, l), j, s(l))))


def _moduli() -> Proof:
    """Prove that squared moduli multiply, through the kernels and then through the output weights."""

    def holds(level: TermLike, j: Expr) -> Formula:
        return equal(power(gain(level, j)), joint_power(k, j, level))

    def factored(j: Expr) -> Formula:
        return equal(power(spectrum(own_predictor, j)), power(gain(L, j)) * power(spectrum(w, j)))

    def one_layer(l: Expr, j: Expr) -> Justified:
        return implies(holds(l, j), holds(l + 1, j)), gain_re, gain_im, last_factor(joint_power(k, j, l + 1))

    p = Proof(Lemma("Eq. 54, in modulus", every(N, lambda j: holds(L, j)) & every(N, factored), NETWORK))
    step = p.each(L, N, one_layer)
    base = p.each(N, lambda j: (holds(0, j), gain_re, gain_im, last_factor(joint_power(k, j, 0))))
    kernels = p.each(N, lambda j: (holds(L, j), base, step, induction(every(L, lambda l: holds(l, j)))))
    return p.qed(kernels, p.have(every(N, factored), PREDICTOR_SPECTRUM()))


MODULI = _moduli()


def _any_weights() -> Proof:
    """Prove that any weights bound their predictor's norm: Eq. 80 at each frequency, then AM-GM."""
    states = (THETA >= 0) & (square(own_predictor) * GAIN <= ENTRIES * (THETA / (L + 1)) ** (L + 1))
    p = Proof(Lemma("no weights are cheaper", states, NETWORK))

    def energy(entries: Function) -> Expr:
        return dft_dot(entries, entries)

    note_signs(p)
    each_layer = p.each(
        L,
        N,
        lambda l, j: (
            N * power(spectrum(kernel(k, l), j, s(l))) <= cells(s(l)) * square(kernel(k, l), s(l)),
            POWER_BOUND({side: s(l), v: kernel(k, l)}),
        ),
    )
    most = ENTRIES * kernel_squares(k, product)
    all_layers = p.have(every(N, lambda j: GAIN * joint_power(k, j) <= most), each_layer, factorwise)
    gains = p.have(every(N, lambda j: GAIN * power(gain(L, j)) <= most), MODULI(), all_layers)
    each = p.each(
        N,
        lambda j: (
            GAIN * power(spectrum(own_predictor, j)) <= most * power(spectrum(w, j)),
            MODULI(),
            gains,
            weighted(GAIN * power(gain(L, j)), most, power(spectrum(w, j)), GAIN * power(spectrum(own_predictor, j))),
        ),
    )
    summed = p.have(GAIN * energy(own_predictor) <= most * energy(w), each, termwise)
    norms = p.have(
        square(own_predictor) * GAIN <= ENTRIES * _MASS,
        summed,
        PLANCHEREL({side: n, u: w, v: w}),
        PLANCHEREL({side: n, u: own_predictor, v: own_predictor}),
    )
    p.note(
        (_MASS**_ROOT >= 0) & (THETA / (L + 1) >= _MASS**_ROOT),
        am_gm(square(w), kernel_squares(k)),
        small_powers(_MASS**_ROOT),
    )
    raised = p.have(
        _MASS <= (THETA / (L + 1)) ** (L + 1),
        multiply_exponents(_MASS, _ROOT, L + 1, 1),
        compare_bases(_MASS**_ROOT, THETA / (L + 1), L + 1),
    )
    return p.qed(norms, raised, factorwise(ENTRIES >= 0))


ANY_WEIGHTS = _any_weights()

mass = Variable("S", "the squared norm of the output weights")


def or_one(divisor: Term) -> Term:
    """Return a divisor that is never zero. Where the numerator vanishes too, this makes 0/0 = 0."""
    return divisor + indicator(equal(divisor, 0))


def balanced(outputs: Function, kernels: Function, size: Expr) -> tuple[Function, Function]:
    """Return output weights of this squared norm and unit kernels, rescaled so that all layers have one norm."""
    length = sqrt(size**_ROOT)
    return (lambda m: 1 / or_one(length**L) * outputs(m)), (lambda l, a: length * kernels(l, a))


def _balanced() -> Proof:
    """Prove that those weights have the same predictor, and the squared norm S^(1/(L+1)) in each layer."""
    (outputs, kernels), each = balanced(w, k, mass), mass**_ROOT
    through, shrink = sqrt(each) ** L, 1 / or_one(sqrt(each) ** L)
    units = every(L, lambda l: equal(square(kernel(k, l), s(l)), 1))
    states = realises(outputs, kernels, beta) & equal(square(outputs) + kernel_squares(kernels), (L + 1) * each)
    given = (*NETWORK, mass >= 0, equal(square(w), mass), units, realises(w, k, beta))
    p = Proof(Lemma("balancing the layers", states, given))
    p.note(each >= 0, small_powers(each))
    p.note((through >= 0) & equal(square(w), mass), small_powers(through), equal(square(w), mass))
    split = p.have(
        equal(mass, through * through * each),
        factorwise(equal(through * through, each**L), L),
        add_exponents(each, L, 1),
        multiply_exponents(mass, _ROOT, L + 1, 1),
    )
    first = p.have(
        equal(square(outputs), each), termwise(equal(square(outputs), shrink**2 * square(w))), split, small_powers(each)
    )
    others = p.have(
        every(L, lambda l: equal(square(kernel(kernels, l), s(l)), each * square(kernel(k, l), s(l)))), termwise
    )
    vanishing = p.have(every(N, lambda m: implies(equal(through, 0), equal(w(m), 0))), split, squares(N, w))
    empty = p.have(
        every(N, lambda m: implies(equal(through, 0), equal(own_predictor(m), 0))),
        predictor,
        output,
        vanishing,
        termwise,
    )
    rescaled = p.each(
        N,
        lambda m: (
            equal(predictor(outputs, kernels, m), shrink * through * own_predictor(m)),
            predictor,
            RESCALING({outer: shrink, factor: lambda l: sqrt(each), x: unit(m)}),
            factorwise(equal(product(L, lambda l: sqrt(each)), through)),
        ),
    )
    realised = p.have(states.args[0], rescaled, empty, realises(w, k, beta))
    return p.qed(realised, first, others, units, termwise(equal(kernel_squares(kernels), each * L)))


BALANCED = _balanced()

# The witness: each kernel is one impulse, and every layer has the squared norm `SHARE`.
_UNBALANCED: tuple[Function, Function] = (lambda m: sqrt(N) ** L * beta(m)), (lambda l, a: unit(0)(a))
SHARE = (square(beta) * GAIN) ** _ROOT
FLAT = balanced(*_UNBALANCED, square(beta) * GAIN)


def _witness() -> Proof:
    """Prove that impulse kernels give any predictor, at the cost of its norm. Each of them divides by √N."""
    outputs, kernels = _UNBALANCED
    states = realises(*FLAT, beta) & equal(square(FLAT[0]) + kernel_squares(FLAT[1]), (L + 1) * SHARE)
    p = Proof(Lemma("impulse kernels", states, NETWORK))
    p.note((square(beta) >= 0) & (GAIN > 0), squares(N, beta), small_powers(GAIN))
    p.note(SHARE >= 0, small_powers(SHARE))

    def holds(level: TermLike, q: Expr) -> Formula:
        return every(N, lambda m: equal(sqrt(N) ** level * hidden(level, kernels, unit(q), m), unit(q)(m)))

    def one_layer(l: Expr, q: Expr, m: Expr) -> Justified:
        reads = total(cells(s(l)), lambda a: kernels(l, a) * hidden(l, kernels, unit(q), shift(s(l), m, a)) / sqrt(N))
        statement = equal(sqrt(N) * hidden(l + 1, kernels, unit(q), m), hidden(l, kernels, unit(q), m))
        return statement, hidden, conv, single_term(reads, 0), shifted_cell(s(l), m, 0)

    def read_out(q: Expr) -> Justified:
        reads = total(N, lambda m: outputs(m) * hidden(L, kernels, unit(q), m))
        return equal(predictor(outputs, kernels, q), beta(q)), predictor, output, last, single_term(reads, q)

    impulse = p.each(L, N, N, one_layer)
    step = p.each(L, N, lambda l, q: (implies(holds(l, q), holds(l + 1, q)), impulse, add_exponents(sqrt(N), l, 1)))
    base = p.each(N, lambda q: (holds(0, q), hidden))
    last = p.each(N, lambda q: (holds(L, q), base, step, induction(every(L, lambda l: holds(l, q)))))
    units = p.each(
        L, lambda l: (equal(square(kernel(kernels, l), s(l)), 1), single_term(square(kernel(kernels, l), s(l)), 0))
    )
    size = p.have(
        equal(square(outputs), GAIN * square(beta)), factorwise(equal(sqrt(N) ** L * sqrt(N) ** L, GAIN), L), termwise
    )
    return p.qed(p.each(N, read_out), units, size, BALANCED({w: outputs, k: kernels, mass: square(beta) * GAIN}))


WITNESS = _witness()


def scaled_cost(target: Function) -> Expr:
    """Return the squared cost of a predictor, times N^L."""
    return (R(target) / (L + 1)) ** (L + 1)


def _band() -> Proof:
    """Prove that the infimum R lies between the bound for all weights and the witness."""
    size = square(beta) * GAIN
    states = all_of(R(beta) >= 0, size <= ENTRIES * scaled_cost(beta), scaled_cost(beta) <= size)
    p = Proof(Lemma("Eq. 72, squared", states, NETWORK))
    floor = (size / ENTRIES) ** _ROOT
    p.note(
        (square(beta) >= 0) & (GAIN > 0) & (ENTRIES > 0), squares(N, beta), small_powers(GAIN), factorwise(ENTRIES > 0)
    )
    p.note(
        (floor >= 0) & equal(floor ** (L + 1), size / ENTRIES),
        small_powers(floor),
        multiply_exponents(size / ENTRIES, _ROOT, L + 1, 1),
    )
    for_all_weights = p.have(
        for_all([w, k], implies(realises(w, k, beta), (L + 1) * floor <= THETA)),
        termwise(equal(square(own_predictor), square(beta))),
        ANY_WEIGHTS({w: w, k: k}),
        compare_bases(floor, THETA / (L + 1), L + 1),
    )
    p.note(
        (floor <= R(beta) / (L + 1)) & (R(beta) / (L + 1) <= SHARE),
        R,
        WITNESS(),
        for_all_weights,
        infimum_between(least_weights(beta), (L + 1) * floor, *FLAT),
    )
    raised = p.have(equal(SHARE ** (L + 1), size), multiply_exponents(size, _ROOT, L + 1, 1))
    return p.qed(raised, compare_bases(floor, R(beta) / (L + 1), L + 1), compare_bases(R(beta) / (L + 1), SHARE, L + 1))


BAND = _band()


def _counts() -> Proof:
    one, two = equal(ENTRIES, SIDES) & equal(GAIN, n**L), equal(ENTRIES, SIDES * SIDES) & equal(GAIN, n**L * n**L)
    states = all_of(SIDES >= 1, n**L > 0, implies(equal(dim, 1), one), implies(equal(dim, 2), two))
    p = Proof(Lemma("counting cells", states, NETWORK))
    blocks = p.each(
        L,
        lambda l: (
            implies(equal(dim, 1), equal(cells(s(l)), s(l))) & implies(equal(dim, 2), equal(cells(s(l)), s(l) ** 2)),
            count_cells(s(l)),
        ),
    )
    cases = [
        p.have(implies(equal(dim, d), both), blocks, count_cells(n), *(factorwise(part, L) for part in both.args))
        for d, both in ((1, one), (2, two))
    ]
    return p.qed(factorwise(SIDES >= 1), small_powers(n**L), *cases)


COUNTS = _counts()


def _lemma5(claim: Claim, dimension: int, exponent: Expr) -> Proof:
    """Prove Lemma 5 in one dimension or two, by taking roots in the band."""
    meanings = SIZES | {vocabulary.R: R(beta), vocabulary.beta_norm: sqrt(square(beta))}
    p = Proof(claim, meanings, NETWORK, SMALLEST | {dim: dimension}, example_lemma=BAND)
    base, half = R(beta) / (L + 1), (L + 1) / 2
    cost = n**exponent * base**half
    p.note((square(beta) >= 0) & (R(beta) >= 0), squares(N, beta), BAND())
    root = p.have(
        (base**half >= 0) & equal((base**half) ** 2, scaled_cost(beta)),
        small_powers(base**half),
        multiply_exponents(base, half, 2, L + 1),
    )
    undone = p.have(
        (n**exponent > 0) & equal((n**exponent) ** 2 * GAIN, 1),
        COUNTS(),
        small_powers(n**exponent),
        add_exponents(n, -L, L),
        *([multiply_exponents(n, exponent, 2, -L)] if dimension == 1 else []),
    )
    squared = p.have((cost >= 0) & (GAIN > 0) & equal(cost**2 * GAIN, scaled_cost(beta)), root, undone)
    band = p.have((square(beta) <= ENTRIES * cost**2) & (cost**2 <= square(beta)), squared, BAND())
    return p.qed(band, p.have(cost >= 0, squared), p.have(equal(ENTRIES, SIDES**dimension), COUNTS()))


LEMMA_5 = _lemma5(claims.regulariser_bounds, 1, -L / 2)
LEMMA_5_2D = _lemma5(claims.regulariser_bounds_2d, 2, -L)
