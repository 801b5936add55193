"""From the orthogonality of waves to Lemma 16 and Eq. 80."""

from collections.abc import Callable

from ibverify.language.binders import Family, Function, every, total
from ibverify.language.formula import Expr, Formula, Named, Term, TermLike, equal, implies, indicator, sqrt
from ibverify.proofs.delegation import FoundProof
from ibverify.proofs.lemmas import squares, transposed
from ibverify.proofs.proof import Earlier, Entries, Justified, Lemma, Proof, at
from ibverify.proofs.rules import (
    cauchy_schwarz,
    cells,
    count_cells,
    dim,
    induction,
    n,
    orthogonal_waves,
    shift,
    shifted_cell,
    shifted_sum,
    shifted_wave,
    small_powers,
    termwise,
    unit_waves,
    wave_im,
    wave_re,
)
from ibverify.theory.cnn import fourier as claims
from ibverify.theory.cnn import vocabulary
from ibverify.theory.cnn.proofs.model import (
    BLOCK,
    NETWORK,
    SIZES,
    SMALLEST,
    Complex,
    L,
    N,
    conjugate,
    conv,
    dft_im,
    dft_re,
    gain,
    gain_im,
    gain_re,
    hidden,
    k,
    kernel,
    layer,
    output,
    own_predictor,
    power,
    s,
    same,
    side,
    spectrum,
    square,
    times,
    v,
    w,
    waves,
    x,
)
from ibverify.theory.cnn.proofs.network import LINEARITY

u = Family("u")
E, ROOT = cells(side), sqrt(N)
WAVES, DFTS = (wave_re, wave_im), (dft_re, dft_im)


def dft_dot(first: Function, second: Function, size: Expr = n) -> Term:
    """Return the real part of the inner product of two DFTs."""
    return total(
        N, lambda j: dft_re(size, first, j) * dft_re(size, second, j) + dft_im(size, first, j) * dft_im(size, second, j)
    )


def _parts(real: Named, imaginary: Named, number: Callable[..., Complex]) -> dict[Named, Entries]:
    return {real: Entries(N, lambda j: number(j)[0]), imaginary: Entries(N, lambda j: number(j)[1])}


def _plancherel() -> Proof:
    """Prove that the DFT keeps inner products, since the waves are orthogonal."""

    def overlap(wave: Function, a: Expr, b: Expr) -> Term:
        return total(N, lambda j: wave(side, j, a) * wave(side, j, b))

    def orthogonal(a: Expr, b: Expr) -> Justified:
        both = total(N, lambda j: wave_re(side, j, a) * wave_re(side, j, b) + wave_im(side, j, a) * wave_im(side, j, b))
        parts = overlap(wave_re, a, b) + overlap(wave_im, a, b)
        return equal(parts, N * indicator(equal(a, b))), termwise(equal(parts, both)), orthogonal_waves(side, a, b)

    states = equal(dft_dot(u, v, side), total(E, lambda a: u(a) * v(a)))
    p = Proof(Lemma("Plancherel", states, BLOCK))
    shown = p.each(E, E, orthogonal)
    return p.qed(shown, FoundProof(Lemma("orthogonal waves", states, (N >= 1, E >= 1, p.steps[-1].statement)))())


PLANCHEREL = _plancherel()

_KERNEL = SIZES | {
    vocabulary.s: side,
    claims.v_hat: Entries(N, lambda j: sqrt(power(spectrum(v, j, side)))),
    claims.v_norm: sqrt(square(v, side)),
}


def _parseval() -> Proof:
    p = Proof(claims.parseval, _KERNEL, BLOCK, SMALLEST)
    moduli = total(N, lambda j: sqrt(power(spectrum(v, j, side))) ** 2)
    return p.qed(squares(E, v), termwise(equal(moduli, dft_dot(v, v, side))), PLANCHEREL({u: v}))


PARSEVAL = _parseval()


def _convolved(m: Expr) -> Expr:
    return conv(side, v, x, m)


def _convolution() -> Proof:
    """Prove the convolution theorem from the shift theorem, for the real and the imaginary part in turn."""
    meanings = {
        **_parts(claims.c_re, claims.c_im, lambda j: spectrum(_convolved, j)),
        **_parts(claims.k_re, claims.k_im, lambda j: spectrum(v, j, side)),
        **_parts(claims.x_re, claims.x_im, lambda j: spectrum(x, j)),
    }
    p = Proof(claims.convolution_theorem, meanings, BLOCK, SMALLEST)

    unshifted = p.each(
        N,
        E,
        N,
        lambda j, a, m: (
            same(waves(n, j, m), times(conjugate(waves(side, j, a)), waves(n, j, shift(side, m, a)))),
            shifted_wave(side, j, m, a),
            unit_waves(side, j, a),
        ),
    )

    def moved(part: int, j: Expr, a: Expr) -> Term:
        return total(N, lambda m: x(shift(side, m, a)) / ROOT * (WAVES[part](n, j, m) / ROOT))

    def shift_theorem(part: int) -> Earlier:
        def step(j: Expr, a: Expr) -> Justified:
            turn = conjugate(tuple(wave / ROOT for wave in waves(side, j, a)))
            terms: list[Function] = [lambda m: x(m) * wave_re(n, j, m) / ROOT, lambda m: x(m) * wave_im(n, j, m) / ROOT]
            shifted = tuple(total(N, lambda m: term(shift(side, m, a))) for term in terms)
            return (
                equal(moved(part, j, a), times(turn, spectrum(x, j))[part]),
                *DFTS,
                unshifted,
                termwise(equal(moved(part, j, a), times(turn, shifted)[part])),
                *(shifted_sum(side, a, term) for term in terms),
            )

        return p.each(N, E, step)

    def theorem(part: int) -> Earlier:
        shifted = shift_theorem(part)

        def step(j: Expr) -> Justified:
            transform, (x_re, x_im), (v_re, v_im) = DFTS[part](n, _convolved, j), spectrum(x, j), spectrum(v, j, side)
            result = x_re * v_re + x_im * v_im if part == 0 else x_im * v_re - x_re * v_im
            return (
                equal(transform, result),
                *DFTS,
                conv,
                transposed(
                    N, E, lambda m, a: x(shift(side, m, a)) / ROOT, lambda m: WAVES[part](n, j, m) / ROOT, v, _convolved
                ),
                shifted,
                termwise(equal(total(E, lambda a: v(a) * moved(part, j, a)), result)),
            )

        return p.each(N, step)

    return p.qed(theorem(0), theorem(1))


CONVOLUTION = _convolution()


def _waves_pass() -> Proof:
    """Prove Eq. 54. A wave is an eigenvector of every layer, so the output on it is the DFT of the predictor."""

    def inputs(j: Expr) -> tuple[Function, ...]:
        return lambda m: wave_re(n, j, m), lambda m: wave_im(n, j, m)

    def passed(level: TermLike, j: Expr, m: Expr) -> Complex:
        return tuple(hidden(level, k, entries, m) for entries in inputs(j))

    def holds(level: TermLike, j: Expr) -> Formula:
        return every(N, lambda m: same(passed(level, j, m), times(gain(level, j), waves(n, j, m))))

    states = every(N, lambda j: same(spectrum(own_predictor, j), times(gain(L, j), spectrum(w, j))))
    p = Proof(Lemma("Eq. 54", states, NETWORK))

    def one_cell(l: Expr, j: Expr, m: Expr, a: Expr) -> Justified:
        place, turn = shift(s(l), m, a), waves(s(l), j, a)
        return (
            implies(holds(l, j), same(passed(l, j, place), times(times(gain(l, j), waves(n, j, m)), turn))),
            at(place),
            shifted_cell(s(l), m, a),
            shifted_wave(s(l), j, m, a),
        )

    moved = p.each(L, N, N, lambda l: cells(s(l)), one_cell)

    def one_layer(l: Expr, j: Expr, m: Expr) -> Justified:
        result = times(times(gain(l, j), waves(n, j, m)), spectrum(kernel(k, l), j, s(l)))
        statement = implies(holds(l, j), same(passed(l + 1, j, m), result))
        return statement, hidden, conv, *DFTS, moved, *(termwise(part) for part in statement.args[1].args)

    step = p.each(L, N, N, one_layer)
    last = p.each(
        N, lambda j: (holds(L, j), hidden, gain_re, gain_im, step, induction(every(L, lambda l: holds(l, j))))
    )

    def read_out(part: int) -> Earlier:
        def at_frequency(j: Expr) -> Justified:
            entries, result = inputs(j)[part], times(gain(L, j), spectrum(w, j))[part]
            coordinates = total(N, lambda m: own_predictor(m) * entries(m))
            return (
                equal(DFTS[part](n, own_predictor, j), result),
                output,
                *DFTS,
                last,
                termwise(equal(output(w, k, entries) / ROOT, result)),
                termwise(equal(DFTS[part](n, own_predictor, j), coordinates / ROOT)),
                LINEARITY({x: entries}),
            )

        return p.each(N, at_frequency)

    return p.qed(read_out(0), read_out(1))


PREDICTOR_SPECTRUM = _waves_pass()


def _diagonal() -> Proof:
    """Prove Lemma 16, by induction on the layers with the convolution theorem."""
    meanings = {
        vocabulary.f: output(w, k, x),
        **_parts(claims.x_re, claims.x_im, lambda j: spectrum(x, j)),
        **_parts(claims.h_re, claims.h_im, lambda j: spectrum(layer(L), j)),
        **_parts(claims.w_re, claims.w_im, lambda j: spectrum(w, j)),
        **_parts(claims.K_re, claims.K_im, lambda j: gain(L, j)),
        **_parts(claims.b_re, claims.b_im, lambda j: spectrum(own_predictor, j)),
    }
    p = Proof(claims.diagonal_network, meanings, NETWORK, SMALLEST)

    def holds(level: TermLike, j: Expr) -> Formula:
        return same(spectrum(layer(level), j), times(conjugate(gain(level, j)), spectrum(x, j)))

    one_layer = p.each(
        L,
        N,
        lambda l, j: (
            same(spectrum(layer(l + 1), j), times(conjugate(spectrum(kernel(k, l), j, s(l))), spectrum(layer(l), j))),
            hidden,
            CONVOLUTION({side: s(l), v: kernel(k, l), x: layer(l)}),
        ),
    )
    layers = p.each(
        N, lambda j: (holds(L, j), hidden, gain_re, gain_im, one_layer, induction(every(L, lambda l: holds(l, j))))
    )
    read_out = p.have(equal(output(w, k, x), dft_dot(w, layer(L))), output, PLANCHEREL({side: n, u: w, v: layer(L)}))
    linear = p.have(
        equal(output(w, k, x), dft_dot(own_predictor, x)),
        LINEARITY(),
        PLANCHEREL({side: n, u: own_predictor, v: x}),
    )
    return p.qed(layers, read_out, linear, PREDICTOR_SPECTRUM())


DIAGONAL = _diagonal()


def _power_bound() -> Proof:
    """Prove Eq. 80 in squares, by Cauchy-Schwarz against a wave."""
    states = every(N, lambda j: N * power(spectrum(v, j, side)) <= E * square(v, side))
    p = Proof(Lemma("Eq. 80, squared", states, BLOCK))

    def energy(part: int, j: Expr) -> Term:
        return total(E, lambda a: (WAVES[part](side, j, a) / ROOT) ** 2)

    def bounded(part: int) -> Earlier:
        return p.each(
            N,
            lambda j: (
                DFTS[part](side, v, j) ** 2 <= square(v, side) * energy(part, j),
                DFTS[part],
                cauchy_schwarz(E, v, lambda a: WAVES[part](side, j, a) / ROOT),
            ),
        )

    units = p.each(N, E, lambda j, a: (equal(power(waves(side, j, a)), 1), unit_waves(side, j, a)))
    added = p.have(every(N, lambda j: equal(N * (energy(0, j) + energy(1, j)), E)), units, termwise)
    return p.qed(bounded(0), bounded(1), added)


POWER_BOUND = _power_bound()


def _spectrum_bound() -> Proof:
    p = Proof(claims.kernel_spectrum_bound, _KERNEL, BLOCK, SMALLEST)
    ratio = (side / n) ** (dim / 2)
    p.note(square(v, side) >= 0, squares(E, v))
    scale = p.have((ratio > 0) & equal(N * ratio**2, E), count_cells(side), count_cells(n), small_powers(ratio))
    return p.qed(scale, POWER_BOUND())


SPECTRUM_BOUND = _spectrum_bound()
