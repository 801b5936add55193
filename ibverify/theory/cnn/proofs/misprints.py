"""Eq. 43, 46 and 90, as corrected."""

from ibverify.language.binders import Count, Family, Function, total
from ibverify.language.formula import Expr, Term, equal, sqrt
from ibverify.proofs.proof import Entries, Lemma, Proof
from ibverify.proofs.rules import compare_bases, factorwise, small_powers, termwise
from ibverify.theory.cnn import misprints as claims
from ibverify.theory.cnn import network, vocabulary
from ibverify.theory.cnn.misprints import delta, divisor
from ibverify.theory.cnn.proofs import model
from ibverify.theory.cnn.proofs.model import NETWORK, L, N, R, kernel_squares, predictor, square
from ibverify.theory.cnn.proofs.network import HOMOGENEITY
from ibverify.theory.cnn.proofs.regulariser import BAND
from ibverify.theory.cnn.proofs.robustness import SCALED_WEIGHTS, rival, t

# The symbols w and k are left to the regulariser's own minimiser.
outputs, kernels = Family("w0", "the output weights"), Family("k0", "the kernels", arity=2)
_SHRUNK = (lambda m: outputs(m) / divisor), (lambda l, a: kernels(l, a) / divisor)
_WEIGHTS = {model.w: outputs, model.k: kernels}


def _reduced(m: Expr) -> Expr:
    return predictor(outputs, kernels, m) / (1 + delta)


_THETA = square(outputs) + kernel_squares(kernels)
_MEANINGS = model.SIZES | {
    vocabulary.beta: Entries(N, lambda m: predictor(outputs, kernels, m)),
    vocabulary.theta_sq: _THETA,
    claims.shrunk_beta: Entries(N, lambda m: predictor(*_SHRUNK, m)),
    claims.shrunk_sq: square(_SHRUNK[0]) + kernel_squares(_SHRUNK[1]),
    claims.reduced_R: R(_reduced),
}
_EXAMPLE = model.SMALLEST | {divisor: 2, delta: 3, outputs: lambda m: 1, kernels: lambda l, a: 1}
_INVERSE_POWER = factorwise(equal((1 / divisor) ** (L + 1) * divisor ** (L + 1), 1), L + 1)


def _rescaling() -> Proof:
    p = Proof(claims.corrected_rescaling, _MEANINGS, NETWORK, _EXAMPLE)
    entries = p.each(
        N,
        lambda m: (
            equal(predictor(*_SHRUNK, m), _reduced(m)),
            predictor,
            HOMOGENEITY(_WEIGHTS | {network.alpha: 1 / divisor, model.x: model.unit(m)}),
            _INVERSE_POWER,
        ),
    )
    return p.qed(entries)


EQ_43 = _rescaling()


def _rescaled_cost() -> Proof:
    sign = Proof(Lemma("a regulariser is not negative", R(_reduced) >= 0, (*NETWORK, 1 + delta > 0)))
    p = Proof(claims.corrected_rescaled_cost, _MEANINGS, NETWORK, _EXAMPLE, example_lemma=sign)
    sign.qed(BAND({model.beta: _reduced}))
    shrinks = p.have(divisor > 1, compare_bases(divisor, 1, L + 1), small_powers(1 ** (L + 1)))
    return p.qed(shrinks, _THETA > 0, _INVERSE_POWER, SCALED_WEIGHTS(_WEIGHTS | {t: 1 / divisor, rival: _reduced}))


EQ_46 = _rescaled_cost()

size = Count("size")
earlier, later = Family("u", "the predictor at one check, at norm 1"), Family("v", "the same at the next check")


def _stopping_rule() -> Proof:
    """Prove that the squared chord is 2·(1 − cosine). That the rule fires means that Eq. 90, corrected, holds."""

    def inner(u: Function, v: Function) -> Term:
        return total(size, lambda i: u(i) * v(i))

    cosine, turn = inner(earlier, later), total(size, lambda i: (earlier(i) - later(i)) ** 2)
    meanings = {claims.gamma: cosine, claims.chord: sqrt(turn), claims.rule_fired: 1 - cosine < claims.THRESHOLD}
    units = equal(inner(earlier, earlier), 1) & equal(inner(later, later), 1)
    example = {size: 1, earlier: lambda i: 1, later: lambda i: 1}
    p = Proof(claims.corrected_stopping_rule, meanings, (size >= 1, units), example)
    p.note(turn >= 0, termwise)
    expanded = termwise(equal(turn, inner(earlier, earlier) + inner(later, later) - 2 * cosine))
    return p.qed(units, expanded, sqrt(turn) ** 2 < 2 * claims.THRESHOLD)


STOPPING_RULE = _stopping_rule()
