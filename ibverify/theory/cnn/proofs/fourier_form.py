"""Lemma 13: weights give unit kernels of no greater Fourier value, and those kernels give weights that attain it.

The witness divides the predictor's spectrum by the kernels' and takes the real part of the inverse DFT. No
conjugate symmetry is needed to see that this works. That real part is the adjoint of the DFT, so the witness
can be paired with any signal in Fourier space, where the network is diagonal.
"""

from ibverify.language.binders import Family, Variable, define, every, product, total
from ibverify.language.formula import Formula, Term, all_of, equal, implies, indicator, sqrt
from ibverify.proofs.delegation import FoundProof
from ibverify.proofs.lemmas import squares
from ibverify.proofs.proof import Earlier, Entries, Lemma, Proof, Reason, at
from ibverify.proofs.rules import (
    am_gm,
    cells,
    compare_bases,
    factorwise,
    n,
    single_term,
    small_powers,
    termwise,
)
from ibverify.theory.cnn import regulariser as claims
from ibverify.theory.cnn import vocabulary
from ibverify.theory.cnn.proofs.fourier import DFTS, DIAGONAL, PLANCHEREL, PREDICTOR_SPECTRUM, ROOT, WAVES, dft_dot, u
from ibverify.theory.cnn.proofs.model import (
    NETWORK,
    SIZES,
    SMALLEST,
    Complex,
    L,
    N,
    beta,
    conjugate,
    dot,
    gain,
    gain_im,
    gain_re,
    k,
    kernel,
    kernel_squares,
    layer,
    output,
    own_predictor,
    power,
    predictor,
    realises,
    s,
    same,
    side,
    spectrum,
    square,
    times,
    unit,
    v,
    w,
    x,
)
from ibverify.theory.cnn.proofs.regulariser import (
    BALANCED,
    MODULI,
    THETA,
    balanced,
    joint_power,
    mass,
    note_signs,
    or_one,
)

_j, _m, _l = Variable("j"), Variable("m"), Variable("l")
c_re, c_im = Family("c_re"), Family("c_im")
_EXPONENT = 1 / (L + 1)


def _c(j: Term) -> Complex:
    return c_re(j), c_im(j)


def _paired(first: Complex, second: Complex) -> Term:
    return first[0] * second[0] + first[1] * second[1]


def _half_inverse(part: int, m: Term) -> Term:
    return total(N, lambda j: WAVES[part](n, j, m) / ROOT * _c(j)[part])


inverse_dft = define(
    "inverse_dft", [c_re, c_im, _m], _half_inverse(0, _m) + _half_inverse(1, _m), "the real part of the inverse DFT"
)


def _signal(m: Term) -> Term:
    return inverse_dft(c_re, c_im, m)


_SPATIAL, _SPECTRAL = total(N, lambda m: _signal(m) * v(m)), total(N, lambda j: _paired(_c(j), spectrum(v, j)))
ADJOINT = FoundProof(Lemma("the inverse DFT is the adjoint", equal(_SPATIAL, _SPECTRAL), (N >= 1,)))

_DIVIDES = every(N, lambda j: same(spectrum(beta, j), times(gain(L, j), _c(j))))
"""The hypothesis that c is the predictor's spectrum over that of the kernels."""


def _any_input() -> Proof:
    """Prove that the output weights with the spectrum c make the network compute `beta`."""
    p = Proof(Lemma("Eq. 63 on any input", equal(output(_signal, k, x), dot(beta, x)), (*NETWORK, _DIVIDES)))
    diagonal = p.each(
        N, lambda j: (same(spectrum(layer(L), j), times(conjugate(gain(L, j)), spectrum(x, j))), DIAGONAL())
    )
    with_c = total(N, lambda j: _paired(_c(j), spectrum(layer(L), j)))
    moved = p.have(equal(with_c, dft_dot(beta, x)), diagonal, termwise)
    return p.qed(output, moved, ADJOINT({v: layer(L)}), PLANCHEREL({side: n, u: beta, v: x}))


ANY_INPUT = _any_input()


def _solved() -> Proof:
    """Prove that those weights realise `beta`, and have the norm of c if that is 0 where the kernels pass nothing."""
    blocked = every(N, lambda j: implies(equal(power(gain(L, j)), 0), equal(power(_c(j)), 0)))
    energy = total(N, lambda j: power(_c(j)))
    states = realises(_signal, k, beta) & equal(square(_signal), energy)
    p = Proof(Lemma("Eq. 63", states, (*NETWORK, _DIVIDES, blocked)))

    def realised(m: Term) -> Term:
        return predictor(_signal, k, m)

    entries = p.each(
        N,
        lambda q: (
            equal(realised(q), beta(q)),
            predictor,
            ANY_INPUT({x: unit(q)}),
            single_term(dot(beta, unit(q)), q),
        ),
    )
    spectra = p.each(
        N,
        lambda j: (
            same(spectrum(realised, j), spectrum(beta, j)),
            *DFTS,
            entries,
            *(termwise(equal(dft(n, realised, j), dft(n, beta, j))) for dft in DFTS),
        ),
    )
    factored = p.each(
        N,
        lambda j: (
            same(times(gain(L, j), spectrum(_signal, j)), times(gain(L, j), _c(j))),
            spectra,
            PREDICTOR_SPECTRUM({w: _signal}),
        ),
    )
    cancelled = p.have(equal(total(N, lambda j: _paired(_c(j), spectrum(_signal, j))), energy), factored, termwise)
    return p.qed(entries, cancelled, ADJOINT({v: _signal}))


SOLVED = _solved()


def _mass(l: Term) -> Term:
    return square(kernel(k, l), s(l))


direction = define(
    "direction",
    [_l, _m],
    (k(_l, _m) + indicator(equal(_mass(_l), 0)) * unit(0)(_m)) / or_one(sqrt(_mass(_l))),
    "each kernel at norm 1; a zero kernel becomes an impulse",
)
passed = define("passed", [_j], joint_power(direction, _j), "the denominator in Eq. 24")
_WRITTEN_SUM = total(N, lambda j: power(spectrum(own_predictor, j)) / or_one(passed(j)))
spectral_sum = define(
    "spectral_sum", [], _WRITTEN_SUM, "the sum in Eq. 24; its numerators are 0 where its denominators are"
)
FOURIER_SUM = spectral_sum()


def _unit_kernels() -> Proof:
    """Prove that the directions have norm 1, and that the kernels' norms factor out of the predictor's spectrum."""

    def unit_norm(l: Term) -> Formula:
        return equal(square(kernel(direction, l), s(l)), 1)

    def factored(j: Term) -> Formula:
        return equal(power(spectrum(own_predictor, j)), kernel_squares(k, product) * passed(j) * power(spectrum(w, j)))

    p = Proof(Lemma("unit kernels", every(L, unit_norm) & every(N, factored), NETWORK))
    p.note(every(L, lambda l: _mass(l) >= 0), termwise)
    scaled = p.each(
        L,
        lambda l: cells(s(l)),
        lambda l, a: (equal(k(l, a), sqrt(_mass(l)) * direction(l, a)), direction, squares(cells(s(l)), kernel(k, l))),
    )
    usual = p.each(
        L,
        lambda l: (
            implies(_mass(l) > 0, unit_norm(l)),
            scaled,
            termwise(equal(_mass(l), sqrt(_mass(l)) ** 2 * square(kernel(direction, l), s(l)))),
        ),
    )
    impulse = p.each(
        L,
        lambda l: cells(s(l)),
        lambda l, a: (
            implies(equal(_mass(l), 0), equal(direction(l, a), unit(0)(a))),
            direction,
            squares(cells(s(l)), kernel(k, l)),
        ),
    )
    zero = p.each(
        L,
        lambda l: (
            implies(equal(_mass(l), 0), unit_norm(l)),
            impulse,
            at(0),
            single_term(square(kernel(direction, l), s(l)), 0),
        ),
    )

    def one_layer(l: Term, j: Term) -> tuple[Reason, ...]:
        own, unit_length = (spectrum(kernel(kernels, l), j, s(l)) for kernels in (k, direction))
        parts = (termwise(equal(part, sqrt(_mass(l)) * other)) for part, other in zip(own, unit_length, strict=True))
        return equal(power(own), _mass(l) * power(unit_length)), *DFTS, scaled, *parts

    layers = p.each(L, N, one_layer)
    gains = p.each(
        N,
        lambda j: (
            equal(power(gain(L, j)), kernel_squares(k, product) * passed(j)),
            passed,
            layers,
            factorwise(equal(joint_power(k, j), kernel_squares(k, product) * joint_power(direction, j))),
            MODULI(),
        ),
    )
    return p.qed(usual, zero, p.have(every(N, factored), gains, MODULI()))


UNIT_KERNELS = _unit_kernels()


def _unit_gain(j: Term) -> Complex:
    return gain_re(L, direction, j), gain_im(L, direction, j)


quotient_re, quotient_im = (
    define(name, [_j], part / or_one(passed(_j)), "the predictor's spectrum over that of the unit kernels")
    for name, part in zip(
        ("quotient_re", "quotient_im"), times(conjugate(_unit_gain(_j)), spectrum(own_predictor, _j)), strict=True
    )
)


def _quotient(j: Term) -> Complex:
    return quotient_re(j), quotient_im(j)


def _solved_w(m: Term) -> Term:
    return inverse_dft(quotient_re, quotient_im, m)


def _unit_solution() -> Proof:
    """Prove that with the unit kernels, output weights whose squared norm is the Fourier sum realise the predictor."""
    states = realises(_solved_w, direction, own_predictor) & equal(square(_solved_w), FOURIER_SUM)
    p = Proof(Lemma("output weights for the unit kernels", states, NETWORK))
    p.note(every(L, lambda l: _mass(l) >= 0), termwise)
    moduli = p.each(N, lambda j: (equal(power(_unit_gain(j)), passed(j)), passed, MODULI({k: direction})))
    blocked = p.have(
        every(N, lambda j: implies(equal(passed(j), 0), equal(power(spectrum(own_predictor, j)), 0))), UNIT_KERNELS()
    )
    quotients = p.each(
        N,
        lambda j: (
            all_of(
                *same(spectrum(own_predictor, j), times(_unit_gain(j), _quotient(j))).args,
                equal(power(_quotient(j)), power(spectrum(own_predictor, j)) / or_one(passed(j))),
            ),
            quotient_re,
            quotient_im,
            moduli,
            blocked,
        ),
    )
    return p.qed(
        quotients,
        moduli,
        blocked,
        SOLVED({beta: own_predictor, k: direction, c_re: quotient_re, c_im: quotient_im}),
        spectral_sum,
        termwise(equal(total(N, lambda j: power(_quotient(j))), FOURIER_SUM)),
    )


UNIT_SOLUTION = _unit_solution()

# The witness is that solution, balanced so that every layer has the squared norm `_SHARE`.
_SHARE = FOURIER_SUM**_EXPONENT
_REBUILT = balanced(_solved_w, direction, FOURIER_SUM)


def _lower_bound(p: Proof) -> Earlier:
    """Show that no weights cost less than the Fourier value of their own kernels' directions."""
    masses = kernel_squares(k, product)
    factored = p.each(
        N,
        lambda j: (
            equal(power(spectrum(own_predictor, j)), masses * passed(j) * power(spectrum(w, j))),
            UNIT_KERNELS(),
        ),
    )
    energy = total(N, lambda j: power(spectrum(w, j)))
    below = p.have(
        FOURIER_SUM <= square(w) * masses,
        factored,
        spectral_sum,
        termwise(FOURIER_SUM <= masses * energy),
        PLANCHEREL({side: n, u: w, v: w}),
    )
    return p.have(
        (L + 1) * _SHARE <= THETA,
        below,
        am_gm(square(w), kernel_squares(k)),
        compare_bases(FOURIER_SUM, square(w) * masses, _EXPONENT),
    )


def _lemma13() -> Proof:
    meanings = SIZES | {
        vocabulary.theta_sq: THETA,
        vocabulary.beta: Entries(N, own_predictor),
        claims.fourier_sum: FOURIER_SUM,
        claims.rebuilt_sq: square(_REBUILT[0]) + kernel_squares(_REBUILT[1]),
        claims.rebuilt_beta: Entries(N, lambda m: predictor(*_REBUILT, m)),
    }
    p = Proof(claims.fourier_form, meanings, NETWORK, SMALLEST)
    note_signs(p)
    p.note(every(N, lambda j: passed(j) >= 0), passed, factorwise)
    p.note(FOURIER_SUM >= 0, spectral_sum, termwise)
    p.note(_SHARE >= 0, small_powers(_SHARE))
    witness = BALANCED({w: _solved_w, k: direction, beta: own_predictor, mass: FOURIER_SUM})
    return p.qed(_lower_bound(p), UNIT_KERNELS(), UNIT_SOLUTION(), witness)


LEMMA_13 = _lemma13()
