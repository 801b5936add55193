"""An open set of datasets and starts from which gradient descent provably ends at a known predictor.

Take n = 2, two kernels of size 2, and one point z. If each layer starts with nearly equal weights, the constant
Fourier mode outgrows the alternating one, even where that one is the cheaper way to fit z. Then the loss tends to
0, the weights converge in direction, and the predictor converges in direction to (1, 1). With one sample, the
gradient in the predictor is always a multiple of z. That is every hypothesis of Theorem 3.

The proof is `proofs.trap.CONVERGES`, and the checker checks it once in each process that uses it. This module
finds the constants that place a run in the proof's `REGION`, and evaluates that region's inequalities exactly.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache

from ibverify.language.binders import ProofError
from ibverify.language.evaluation import Evaluation, Truth
from ibverify.language.formula import Named
from ibverify.language.interval import Interval
from ibverify.proofs.checker import Checker
from ibverify.theory.cnn.proofs import trap as proof
from ibverify.theory.cnn.proofs import trap_step as step

_ROOM = Fraction(1, 10**30)  # The region's inequalities are strict, so each constant is moved off its best value.


def trapped_limit(
    z: Sequence[Fraction], layers: Sequence[Sequence[Fraction]], step_size: Fraction
) -> tuple[Fraction, Fraction] | None:
    """Return the limit of the predictor at margin 1 if this run provably lies in the trap, and otherwise None.

    `z` is the sample times its label, and `layers` are the output weights and the kernels at the start.
    """
    if len(z) != 2 or [len(layer) for layer in layers] != [2, 2, 2]:
        return None
    values = _constants(z, layers, step_size)
    if values is None:
        return None
    at = Evaluation({symbol: (Interval.point(value),) for symbol, value in values.items()})
    if not (all(at.truth(condition) is Truth.TRUE for condition in proof.REGION) and _proof_is_accepted()):
        return None
    return 1 / values[step.A], 1 / values[step.A]


def _constants(
    z: Sequence[Fraction], layers: Sequence[Sequence[Fraction]], step_size: Fraction
) -> dict[Named, Fraction] | None:
    """Return the run and its best constants as values of the proof's symbols, or None if there are none.

    Nothing here is trusted: wrong constants can only fail the region's inequalities.
    """
    sums = [first + second for first, second in layers]
    along, across, floor = z[0] + z[1], z[0] - z[1], min(sums) * (1 - _ROOM)
    if along <= 0 or floor <= 0:
        return None
    ratio = max(abs(first - second) for first, second in layers) / floor + _ROOM
    tilt = abs(across) / along + _ROOM
    share = 1 - tilt * ratio**3 - _ROOM
    if share <= 0 or tilt * ratio >= 1:
        return None
    ceiling, spread = 2 * ratio * floor / (1 - tilt * ratio) ** 2, max(sums)
    error = ceiling + spread + (2 / along + (1 + tilt) * ceiling**3) / (share * floor**2)
    start: dict[Named, Fraction] = {
        symbol: value for pair in zip(proof.START, layers, strict=True) for symbol, value in zip(*pair, strict=True)
    }
    return {
        **start,
        step.A: along,
        step.B: across,
        step.eta: step_size,
        step.floor: floor,
        step.ratio: ratio,
        step.tilt: tilt,
        step.share: share,
        step.ceiling: ceiling,
        step.spread: spread,
        step.error: error,
    }


@cache
def _proof_is_accepted() -> bool:
    try:
        Checker().check(proof.CONVERGES)
    except ProofError:
        return False
    return True
