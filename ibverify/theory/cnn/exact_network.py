"""The literal network of Definitions 2, 7 and 8 in rational arithmetic.

A signal or image is a mapping from places to entries. The convolutions here leave out their factor
n^(−dim/2), which is not rational; `gain` is the product of those factors.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

from flint import fmpq

from ibverify.language.interval import Interval, Rational, rational

Grid: TypeAlias = Mapping[tuple[int, ...], Rational]


def grid(entries: Sequence[Any]) -> Grid:
    """Convert a list of numbers, or a list of such lists, to a grid of rationals."""
    if isinstance(entries[0], Sequence):
        return {(i, *place): value for i, row in enumerate(entries) for place, value in grid(row).items()}
    return {(i,): rational(value) for i, value in enumerate(entries)}


def dot(left: Grid, right: Grid) -> Rational:
    return sum((value * right[place] for place, value in left.items()), fmpq(0))


def side(signal: Grid) -> int:
    return max(signal)[0] + 1


def convolve(kernel: Grid, signal: Grid) -> Grid:
    """Return the circular cross-correlation of the kernel with the signal, without its normalising factor."""
    n = side(signal)

    def entry(place: tuple[int, ...]) -> Rational:
        window = {lag: signal[tuple((i + j) % n for i, j in zip(place, lag, strict=True))] for lag in kernel}
        return dot(kernel, window)

    return {place: entry(place) for place in signal}


def last_layer(kernels: Sequence[Grid], x: Grid) -> Grid:
    """Apply the kernels to x, one after another."""
    for kernel in kernels:
        x = convolve(kernel, x)
    return x


def predictor(output: Grid, kernels: Sequence[Grid]) -> Grid:
    """Return the predictor's entries, which are the network's outputs at the unit vectors."""
    units = {place: {other: fmpq(int(other == place)) for other in output} for place in output}
    return {place: dot(output, last_layer(kernels, unit)) for place, unit in units.items()}


def gain(output: Grid, depth: int) -> Interval:
    """Enclose the product of the normalising factors of `depth` convolutions."""
    return Interval.point(len(output)) ** Interval.point(Fraction(-depth, 2))
