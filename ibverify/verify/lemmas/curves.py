"""Sequences of ever larger sizes: one count alone, all together, along n = d^a, and with a given remainder."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ibverify.language import formula as f
from ibverify.language import slack
from ibverify.language.formula import Part
from ibverify.language.interpreter import NoValueError, TooLargeError
from ibverify.language.interval import UndefinedError
from ibverify.language.lemmas.variables import free_symbols
from ibverify.verify.lemmas.instances import Sizes
from ibverify.verify.lemmas.sizes import SizeSpace
from ibverify.verify.numerical.error_bars import ExactWithEstimates


@dataclass(frozen=True)
class Curve:
    """Each count in `powers` is that power of a size which doubles. The size has this `remainder` by `period`.

    The counts after the first are also divided by the `divisor`.
    """

    powers: Mapping[Part, float]
    period: int = 1
    remainder: int = 0
    divisor: int = 1

    @property
    def leader(self) -> Part:
        return next(iter(self.powers))

    @property
    def name(self) -> str:
        equal = [count.name for count, power in self.powers.items() if power == 1]
        return " = ".join(equal if self.divisor == 1 else equal[:1])

    @property
    def along(self) -> str:
        if self.divisor > 1:
            return "".join(f" with {it.name} = {self.name}/{self.divisor}" for it in self.powers if it != self.leader)
        slower = (f" with {it.name} = {self.name}^{power:.2g}" for it, power in self.powers.items() if power != 1)
        return "".join(slower) + (
            f" at {self.leader.name} % {self.period} = {self.remainder}" if self.period > 1 else ""
        )

    def sizes(self, space: SizeSpace, base: Sizes, least: int, most: float) -> list[Sizes]:
        """Return the allowed sizes from `least` to `most` on or near the curve, with the other counts of `base`."""
        found: dict[int, Sizes] = {}
        for doubling in range(int(math.log2(most)) + 1):
            start = max(2**doubling, least)
            start += (self.remainder - start) % self.period
            for size in range(start, start + 16 * self.period, self.period):
                wanted = base | {count: max(round(size**power), least) for count, power in self.powers.items()}
                wanted |= {it: max(wanted[it] // self.divisor, least) for it in self.powers if it != self.leader}
                sizes = repaired(space, wanted, self.powers)
                if min(sizes.values()) >= 1 and space.allows(sizes):
                    if sizes[self.leader] >= 1.4 * max(found, default=0):
                        found[sizes[self.leader]] = sizes
                    break
        return list(found.values())


def straight_curves(counts: list[Part]) -> list[Curve]:
    """Return the curve for each count alone, and the one on which all are equal."""
    groups = [[count] for count in counts] + ([counts] if counts[1:] else [])
    return [Curve(dict.fromkeys(group, 1.0)) for group in groups]


def bent_curves(counts: list[Part]) -> Iterator[Curve]:
    """Yield curves for each two counts, which are equal if there are more, or one a power or half of the other."""
    for first, second in itertools.permutations(counts, 2):
        is_new_diagonal = len(counts) > 2 and first.name < second.name
        yield from (Curve({first: 1.0, second: power}) for power in [1.0] * is_new_diagonal + [2 / 3, 1 / 2, 1 / 3])
        yield Curve({first: 1.0, second: 1.0}, divisor=2)


def repaired(space: SizeSpace, sizes: Sizes, kept: Collection[Part] = ()) -> Sizes:
    """Move counts to the boundary of the hypotheses that they miss, such as n >= d^2, the `kept` ones last of all."""
    sizes = dict(sizes)
    for comparison in 2 * _on_counts(space):
        small, large = slack.ordered_sides(comparison)
        for count in sorted((side for side in (small, large) if side in sizes), key=kept.__contains__)[:1]:
            with suppress(NoValueError, TooLargeError, UndefinedError):
                bound = ExactWithEstimates(sizes).value(large if count == small else small).item()
                is_strict = isinstance(comparison, f.Below | f.Above)
                lowest = int(bound.high.floor() + 1 if is_strict else bound.high.ceil())
                highest = int(bound.low.ceil() - 1 if is_strict else bound.low.floor())
                moved = min(sizes[count], highest) if count == small else max(sizes[count], lowest)
                sizes[count] = lowest if isinstance(comparison, f.Equal) else moved
    return sizes


def is_bounded(space: SizeSpace, count: Part) -> bool:
    """Return whether a hypothesis puts a number above the count."""
    sides = [slack.ordered_sides(comparison) for comparison in _on_counts(space)]
    return any(small == count and not free_symbols(large) for small, large in sides)


def _on_counts(space: SizeSpace) -> list[Part]:
    parts = (part for hypothesis in space.parameters.claim.hypotheses for part in f.conjuncts(hypothesis))
    return [it for it in parts if isinstance(it, f.Comparison) and free_symbols(it).issubset(space.symbols)]
