"""Paths on which the numbers of an instance go to an end: to 0, to infinity, to each other, or to a root.

On a path, each number that moves is anchor + factor·2^(-rate·depth). With a negative rate it goes to infinity. The
ratios of the rates give curves such as n = d^1.5, or 1 - g = 1/T. These are the first terms of power series, and by the
curve selection lemma an unbounded semialgebraic function is unbounded along some such series.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TypeAlias

import numpy as np
from flint import fmpq

from ibverify.language.interval import Rational, UndefinedError, nearest_float, precision, rational

Numbers: TypeAlias = tuple[Rational, ...]

DEEPEST = 2048
_RATES = (1, 1, 1, 1, 1 / 2, 1 / 2, 1 / 3, 2 / 3, 1 / 4, 3 / 4)


@dataclass(frozen=True)
class Move:
    """The way of one number. One that has a `partner` goes to the number in that place instead of to the anchor.

    A count moves by multiples of its `period`, so that it keeps its remainder.
    """

    rate: float
    factor: float = 1.0
    anchor: Rational = 0
    partner: int | None = None
    period: int = 0


@dataclass(frozen=True)
class Path:
    """The numbers at the `start`, and the moves of those that do not stay there, by their places."""

    start: Numbers
    moves: dict[int, Move]

    def at(self, depth: float) -> list[Rational]:
        numbers = list(self.start)
        for place, move in sorted(self.moves.items()):
            whole, fraction = divmod(-move.rate * depth, 1)
            anchor = move.anchor if move.partner is None else numbers[move.partner]
            offset = rational(move.factor * 2**fraction) * fmpq(2) ** int(whole)
            numbers[place] = anchor + (fmpq((offset / move.period).floor() * move.period) if move.period else offset)
        return numbers

    def varied(self, depth: float, places: list[int], rng: np.random.Generator) -> "Path":
        """Return the path with one or two of its numbers changed at this depth, by a few percent or by many digits."""
        moves = dict(self.moves)
        for place in rng.choice(places, rng.integers(1, 3)).tolist():
            move = moves.get(place, Move(0, nearest_float(self.start[place]) or 1.0))
            bits = rng.choice([-1, 1]) * 0.05 * (20 * depth) ** rng.random()
            moves[place] = replace(move, rate=float(np.clip(move.rate + bits / depth, -1, 1)))
        return Path(self.start, moves)

    def straightened(self, depth: float) -> "Path":
        """Return a path through the same point at this depth, whose rates are in the ratios of small whole numbers."""
        fastest, moves = max(abs(move.rate) for move in self.moves.values()) or 1.0, {}
        for place, move in self.moves.items():
            rate = float(Fraction(move.rate / fastest).limit_denominator(6))
            factor = move.factor * 2 ** float(np.clip((rate * fastest - move.rate) * depth, -4, 4))
            moves[place] = replace(move, rate=rate, factor=factor)
        return Path(self.start, moves)


def through(point: list[float], moving: list[int]) -> dict[int, Move]:
    """Return moves that pass through a point at depth 16, and carry on what is extreme about it."""
    moves = {}
    for place in moving:
        near = Fraction(point[place]).limit_denominator(4)
        anchor = near if 0 < abs(near) < 100 and 0 < abs(point[place] - near) < 0.02 else 0
        if point[place]:
            gap = point[place] - anchor
            moves[place] = Move(-math.log2(abs(gap)) / 16, math.copysign(1, gap), rational(anchor))
    return moves


def random_moves(arrays: list[list[int]], rng: np.random.Generator) -> dict[int, Move]:
    """Return moves for some of these arrays of places. An array's entries move alike, or each in its own way."""

    def rate() -> float:
        return float(rng.choice(_RATES) * rng.choice([-1, 0, 1], p=[0.38, 0.24, 0.38]))

    moves = {}
    for number, places in enumerate(arrays):
        others = [other for other in arrays[:number] if len(other) == len(places)]
        if others and rng.random() < 0.35:  # Two variables meet, faster than anything else moves.
            for place, partner in zip(places, others[rng.integers(len(others))], strict=True):
                moves[place] = Move(1.0, rng.standard_normal(), partner=partner)
            moves = {
                place: it if it.partner is not None else replace(it, rate=it.rate / 2) for place, it in moves.items()
            }
            continue
        common, is_alike = rate(), rng.random() < 0.35
        for place in places:
            own = common if is_alike or rng.random() < 0.3 else rate()
            if own:
                moves[place] = Move(own, rng.standard_normal(), anchor=int(own > 0 and rng.random() < 0.15))
    return moves


def approaches(start: Numbers, places: list[int]) -> Iterator[Path]:
    """Yield the paths on which the numbers in these places come to their values at the start, from either side."""
    for signs in itertools.islice(itertools.product((1, -1), repeat=len(places)), 4):
        yield Path(start, {place: Move(1, sign, start[place]) for place, sign in zip(places, signs, strict=True)})


def root(function: Callable[[Rational], Rational], start: Rational) -> Rational:
    """Return a root of the function, to more bits than any path takes from it.

    Schröder's method is Newton's for g/g', whose roots are all simple. So it doubles the digits with each step also
    at the roots of x², √|x| and the like. The derivatives are differences over a step far below the error.

    Raises:
        UndefinedError: If it finds none.
    """
    x = start
    for bits, steps in ((128, 12), (DEEPEST + 256, 7)):
        gap = fmpq(2) ** -(bits + 32)
        for _ in range(steps):
            with precision(4 * bits + 256):
                below, value, above = (function(x + shift * gap) for shift in (-1, 0, 1))
            slope, bend = (above - below) / (2 * gap), (above - 2 * value + below) / gap**2
            if value and slope**2 == value * bend:
                raise UndefinedError("the function is flat")
            step = value * slope / (slope**2 - value * bend) if value else 0
            x = ((x - step) * 2**bits).floor() / fmpq(2) ** bits
            simple = rational(Fraction(int(x.p), int(x.q)).limit_denominator(10**9))
            if abs(step) < fmpq(2) ** -40 and abs(x - simple) < fmpq(2) ** -100:
                return simple
            if abs(step) < fmpq(2) ** -(bits // 2 + 8):
                break
        else:
            raise UndefinedError("no root was found")
    return x
