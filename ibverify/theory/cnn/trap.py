"""An open set of datasets and starts from which gradient descent provably ends at a known predictor.

Take n = 2, two kernels of size 2, and one point z. In the coordinates (u0 ± u1)/√2 the output is
A·a1·a2·a3 + B·b1·b2·b3, with a the three layers' sums, b their differences and A, B those of z. A step
of size η adds τ·A·a_j·a_k to a_i and τ·B·b_j·b_k to b_i, where τ = η·exp(−f).

Let m = min a_i > 0, M = max |b_i| and r = M/m, and suppose r < 1 and κ = r·|B|/A < 1.

1. A step takes m to at least m·(1 + τAm), and M to at most M·(1 + κτAm). So r never grows, and the
   suppositions last.
2. f ≥ c·A·a1·a2·a3, with c = 1 − κr². If f did not tend to ∞, Στ would diverge, and with it m and f.
   So the loss tends to 0.
3. A step multiplies a_i² − a_j² by 1 − (τ·A·a_k)². Since u·exp(−c·m²·u) < 1/(2c·m²), a step size
   η ≤ 2c·m² keeps τ·A·a_k ≤ 1. So the differences stay bounded, and a tends in direction to (1, 1, 1).
4. Then m → ∞ forces ΣτAm to diverge, and by 1, r → 0.

The weights therefore converge in direction, and the predictor to (1, 1). With one sample the gradient in
the predictor has a fixed direction. That is every hypothesis of Theorem 3, and all the conditions here
are strict inequalities, so the set is not of measure zero.

The decoupling and the one-step facts of 1 to 3 are machine-checked on every run. Passing from them to
the limit is the argument above.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache

import sympy
import z3


def trapped_limit(
    z: Sequence[Fraction], layers: Sequence[Sequence[Fraction]], step_size: Fraction
) -> tuple[Fraction, Fraction] | None:
    """The limit predictor at margin 1, if this run lies in the trap; otherwise None."""
    if len(z) != 2 or [len(layer) for layer in layers] != [2, 2, 2]:
        return None
    # Sums and differences are √2 times the coordinates above, which only m² notices.
    least_sum = min(first + second for first, second in layers)
    if not (least_sum > 0 and z[0] + z[1] > 0):
        return None
    ratio = max(abs(first - second) for first, second in layers) / least_sum
    kappa = ratio * abs(z[0] - z[1]) / (z[0] + z[1])
    inside = ratio < 1 and kappa < 1 and 0 < step_size < (1 - kappa * ratio**2) * least_sum**2
    if not (inside and _modes_decouple() and _one_step_facts_hold()):
        return None
    return 1 / (z[0] + z[1]), 1 / (z[0] + z[1])


@cache
def _modes_decouple() -> bool:
    """Definition 2, written out, is the sum of the two modes' products."""
    z, w, *kernels = (sympy.symbols(f"{name}:2", real=True) for name in ("z", "w", "k", "l"))
    root = sympy.sqrt(2)
    hidden = z
    for k in kernels:
        hidden = [(k[0] * hidden[i] + k[1] * hidden[1 - i]) / root for i in (0, 1)]
    modes = sum(sympy.prod((u[0] + sign * u[1]) / root for u in (z, w, *kernels)) for sign in (1, -1))
    return bool(sympy.expand(w[0] * hidden[0] + w[1] * hidden[1] - modes) == 0)


@cache
def _one_step_facts_hold() -> bool:
    """By symmetry it is enough to follow the first layer. `up` is τA and `across` is τB."""
    a1, a2, a3, b1, b2, b3, m, big, up, across, kappa = z3.Reals("a1 a2 a3 b1 b2 b3 m M up across kappa")
    low = [m > 0, up > 0, a1 >= m, a2 >= m, a3 >= m]
    small = [z3.Abs(b) <= big for b in (b1, b2, b3)]
    weak = [z3.Abs(across) * big <= kappa * up * m]
    implications = [
        (low, a1 + up * a2 * a3 >= m * (1 + up * m)),
        (small + weak, z3.Abs(b1 + across * b2 * b3) <= big * (1 + kappa * up * m)),
        (low, a1 * a2 * a3 >= m * m * m),
        (small + weak, z3.Abs(across * b1 * b2 * b3) <= kappa * up * m * big * big),
        ([], (a1 + up * a2 * a3) ** 2 - (a2 + up * a1 * a3) ** 2 == (a1**2 - a2**2) * (1 - (up * a3) ** 2)),
    ]
    for premises, conclusion in implications:
        solver = z3.SolverFor("QF_NRA")
        solver.set(rlimit=50_000_000, ctrl_c=False)
        if solver.check(*premises, z3.Not(conclusion)) != z3.unsat:
            return False
    return True
