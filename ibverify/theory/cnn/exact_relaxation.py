"""The regulariser of a 3 × 3 image under one 2 × 2 kernel, and its relaxation to several channels, in rationals.

By Lemma 13, cost² is the least Σ e/q over unit kernels v, with e the predictor's energy and q the kernel's power
at each frequency. Both are quadratic forms with entries cos(2πk/3), which are rational. The relaxation lets q be
the mean power of several kernels.

For any y > 0, Cauchy–Schwarz gives Σ e/q ≥ (Σ e·y)²/Σ e·y²·q, with equality at y = 1/q. The divisor is a
quadratic form in v, so "cost² ≥ floor" follows wherever another quadratic form, `_surplus`, is ≥ 0.
"""

import itertools
from collections.abc import Sequence

from flint import fmpq, fmpq_mat

from ibverify.errors import SolverError
from ibverify.language.interval import Interval, Rational
from ibverify.theory.cnn.exact_network import Grid
from ibverify.theory.cnn.exact_optimum import NARROWEST_BOX, nullity_if_semidefinite

SIDE = 3

_BOXES = 20_000
_LEAST_POWER = fmpq(1, 100)


def _power_forms(size: int) -> list[fmpq_mat]:
    """Return, for each frequency, the quadratic form that gives the power there of an image of this side."""
    places = list(itertools.product(range(size), repeat=2))

    def cosine(wave: tuple[int, ...], a: tuple[int, ...], b: tuple[int, ...]) -> Rational:
        return fmpq(-1, 2) if sum(k * (i - j) for k, i, j in zip(wave, a, b, strict=True)) % SIDE else fmpq(1)

    waves = itertools.product(range(SIDE), repeat=2)
    return [fmpq_mat([[cosine(wave, a, b) for b in places] for a in places]) for wave in waves]


_KERNEL_FORMS = _power_forms(2)
_IDENTITY = fmpq_mat([[int(i == j) for j in range(4)] for i in range(4)])


def relaxed_squared_cost(beta: Grid, channels: Sequence[Grid]) -> Interval:
    """Enclose the relaxation's squared cost: one number if these channels are optimal, or else from 0 to theirs."""
    energy, power = _energy(beta), _power([_column(channel) for channel in channels])
    if min(power) == 0:
        raise SolverError("The channels block a frequency.")
    value = sum(e / q for e, q in zip(energy, power, strict=True))
    optimal = nullity_if_semidefinite(_surplus(energy, power, value).tolist()) is not None
    return Interval(value if optimal else fmpq(0), value)


def squared_cost_above(beta: Grid, floor: Rational) -> Interval:
    """Enclose the squared cost for one kernel, from `floor` to the value of the best kernel met on the way.

    Branch and bound proves the floor. Up to a factor, every kernel has one entry 1 and the others in [−1, 1].
    """
    energy = _energy(beta)
    best = sum(energy)
    faces = [[fmpq(int(i == fixed)) for i in range(4)] for fixed in range(4)]
    boxes = [(centre, [1 - entry for entry in centre]) for centre in faces]
    for _ in range(_BOXES):
        if not boxes:
            return Interval(floor, best)
        centre, radius = boxes.pop()
        power = _power([fmpq_mat(4, 1, centre)])
        if min(power) > 0:
            best = min(best, sum(e / q for e, q in zip(energy, power, strict=True)))
        if best < floor or max(radius) < NARROWEST_BOX:
            break
        if not _positive_on_box(_surplus(energy, [max(q, _LEAST_POWER) for q in power], floor), centre, radius):
            axis = radius.index(max(radius))
            step = [radius[axis] / 2 * int(i == axis) for i in range(4)]
            half = [r - d for r, d in zip(radius, step, strict=True)]
            boxes += [([c + sign * d for c, d in zip(centre, step, strict=True)], half) for sign in (1, -1)]
    raise SolverError(f"Branch and bound did not show that every kernel has a squared cost of at least {floor}.")


def _column(entries: Grid) -> fmpq_mat:
    return fmpq_mat([[entries[place]] for place in sorted(entries)])


def _quadratic(form: fmpq_mat, column: fmpq_mat) -> Rational:
    return (column.transpose() * form * column)[0, 0]


def _energy(beta: Grid) -> list[Rational]:
    return [_quadratic(form, _column(beta)) / SIDE**2 for form in _power_forms(SIDE)]


def _power(channels: Sequence[fmpq_mat]) -> list[Rational]:
    """Return the mean power of the channels at each frequency, for a total norm of 1."""
    squared_norm = sum(_quadratic(_IDENTITY, channel) for channel in channels)
    return [sum(_quadratic(form, channel) for channel in channels) / squared_norm for form in _KERNEL_FORMS]


def _surplus(energy: Sequence[Rational], power: Sequence[Rational], floor: Rational) -> fmpq_mat:
    """Return the form (Σ e·y)²·‖v‖² − floor·Σ e·y²·|response(v)|², at y = 1/`power`."""
    form = _IDENTITY * sum(e / q for e, q in zip(energy, power, strict=True)) ** 2
    for e, q, response in zip(energy, power, _KERNEL_FORMS, strict=True):
        form = form - response * (floor * e / q**2)
    return form


def _positive_on_box(form: fmpq_mat, centre: Sequence[Rational], radius: Sequence[Rational]) -> bool:
    """Try to prove that a quadratic form M is positive on the box of this centre c and radius r.

    (c + d)ᵀM(c + d) ≥ cᵀMc − 2·|Mc|·r − Σ|M_ij|·r_i·r_j, where a diagonal entry counts only if it is negative.
    """
    slope = (form * fmpq_mat(4, 1, centre)).entries()
    linear = sum(g * c - 2 * abs(g) * r for g, c, r in zip(slope, centre, radius, strict=True))
    pairs = ((i, j) for i in range(4) for j in range(4) if i != j or form[i, j] < 0)
    return bool(linear > sum(abs(form[i, j]) * radius[i] * radius[j] for i, j in pairs))
