"""The sizes at which a lemma is tried."""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ibverify.language import formula as f
from ibverify.language.exact import Exact
from ibverify.language.formula import Part
from ibverify.language.interpreter import NoValueError, TooLargeError
from ibverify.language.interval import UndefinedError
from ibverify.language.lemmas import arrays as ar
from ibverify.language.lemmas.variables import LARGEST_SIZE, MOST_ENTRIES, free_symbols, is_of_sizes
from ibverify.verify.lemmas.instances import LARGEST_COUNT, Sizes
from ibverify.verify.lemmas.parameters import Parameters

SMALL = (1, 2, 3, 4, 5, 6, 7, 8)
LARGER = (11, 16, 23, 32, 64, 128, 256, 1024, LARGEST_SIZE)
_MOST_TRIED = 2000
_MOST_VISITED = 30_000


@dataclass
class SizeSpace:
    """The values that a lemma's counts can take together, as far as the hypotheses on sizes alone say."""

    parameters: Parameters

    def __post_init__(self) -> None:
        self.symbols: list[Part] = list(self.parameters.sizes)
        claim = self.parameters.claim
        on_sizes = (part for part in claim.hypotheses if free_symbols(part).issubset(self.symbols))
        self._hypotheses = [part for part in on_sizes if not part.atoms(ar.Minimiser, ar.Expectation)]
        self.is_restricted = any(map(free_symbols, self._hypotheses))
        comparisons = (it for part in (claim.states, *claim.given) for it in part.atoms(f.Comparison))
        named = [it for it in comparisons if free_symbols(it) and free_symbols(it).issubset(self.symbols)]
        constants = {size for part in named for size in _constants_in(part)}
        near = {size + step for size in constants for step in (-1, 0, 1)}
        self.hints = sorted(size for size in near if 1 <= size <= LARGEST_COUNT)

    def allows(self, sizes: Sizes) -> bool:
        """Return whether these sizes meet the hypotheses, and give every variable a shape of a usable size."""
        with suppress(NoValueError, TooLargeError, UndefinedError):
            exact = Exact(sizes)
            is_usable = all(math.prod(exact.dims(symbol)) <= MOST_ENTRIES for symbol in self.parameters.arrays)
            return is_usable and self.meets_hypotheses(sizes)
        return False

    def meets_hypotheses(self, sizes: Sizes) -> bool:
        """Return whether these sizes may meet the hypotheses on sizes alone. If that is open, the trial will see it."""
        with suppress(NoValueError, TooLargeError, UndefinedError):
            exact = Exact(sizes)
            return all(entry.high > 0 for part in self._hypotheses for entry in exact.value(part).flat)
        return False

    def goes_beyond(self, sizes: Sizes) -> bool:
        """Return whether the hypotheses allow the largest of these sizes to be four times as large, or about that."""
        top = max(sizes.values())
        larger = ({it: 4 * top + step if size == top else size for it, size in sizes.items()} for step in range(8))
        return any(map(self.meets_hypotheses, larger))

    def first(self, rng: np.random.Generator, most: int) -> list[Sizes]:
        """Return up to `most` small sizes, the smallest first. If the hypotheses ask for larger ones, return those."""
        for values in ({*SMALL, *self.hints}, {*range(1, 65), *LARGER, *self.hints}):
            if found := self._among(sorted(values), rng):
                kept = {*range(most // 2), *rng.permutation(len(found))[: most // 2].tolist()}
                return [it for place, it in enumerate(found) if place in kept or len(found) <= most or all_equal(it)]
        return []

    def around_and_scattered(self, known: list[Sizes], rng: np.random.Generator) -> Iterator[Sizes]:
        """Yield the sizes `around` the known ones. Now and then, add several counts up to 256 in any ratio."""
        for turn, sizes in enumerate(self.around(known), start=1):
            yield sizes
            if len(self.symbols) > 1 and turn % 8 == 0:
                top = 2 ** rng.uniform(3, 8)
                scattered = {symbol: math.ceil(top * rng.uniform(0.01, 1)) for symbol in self.symbols}
                yield from filter(self.allows, [scattered])

    def around(self, known: list[Sizes]) -> Iterator[Sizes]:
        """Yield the other allowed sizes, those nearest to the known ones first. A small finite range is thus exhausted.

        The walk crosses a few sizes that are not allowed, as it must for a count that is odd.
        """
        seen = {tuple(sizes.values()) for sizes in known}
        queue = deque((row, 0) for row in sorted(seen))
        widest_gap = max(2, 24 // max(len(self.symbols), 1) ** 2)
        while queue and len(seen) < _MOST_VISITED:
            row, gap = queue.popleft()
            for place, step in itertools.product(range(len(row)), (1, -1)):
                following = (*row[:place], row[place] + step, *row[place + 1 :])
                if following in seen or not 1 <= following[place] <= LARGEST_COUNT:
                    continue
                seen.add(following)
                sizes = dict(zip(self.symbols, following, strict=True))
                if self.allows(sizes):
                    queue.append((following, 0))
                    yield sizes
                elif gap < widest_gap:
                    queue.append((following, gap + 1))

    def ladders(self, base: Sizes, steps: Iterable[int] = LARGER) -> Iterator[tuple[list[Part], list[Sizes]]]:
        """Yield for each count alone, and for all together, ever larger sizes with the others as in `base`."""
        groups = [[symbol] for symbol in self.symbols]
        for group in [*groups, self.symbols] if len(groups) > 1 else groups:
            rungs = (self._near(base, group, step) for step in steps)
            yield group, [rung for rung in rungs if rung]

    def smaller(self, sizes: Sizes) -> list[Sizes]:
        """Return sizes below these: the very small ones first, and then ever nearer ones."""
        found = []
        for group in [self.symbols, *([symbol] for symbol in self.symbols)] if self.symbols else ():
            top = min(sizes[symbol] for symbol in group)
            values = sorted({1, 2, 3, *(top - (top >> shift) for shift in range(1, top.bit_length()))})
            found += [sizes | dict.fromkeys(group, value) for value in values if value < top]
        return [each for each in found if self.allows(each)]

    def _near(self, base: Sizes, group: list[Part], size: int) -> Sizes | None:
        """Return allowed sizes with the group at this size or just above, as for a count that must be odd."""
        return next(filter(self.allows, (base | dict.fromkeys(group, size + step) for step in range(8))), None)

    def _among(self, values: list[int], rng: np.random.Generator) -> list[Sizes]:
        count = len(self.symbols)
        rows: Iterable[Iterable[int]] = itertools.product(values, repeat=count)
        if len(values) ** count > _MOST_TRIED:
            rows = [*([value] * count for value in values), *rng.choice(values, (_MOST_TRIED, count)).tolist()]
        ordered = sorted({tuple(row) for row in rows}, key=lambda row: (sum(row), row))
        return [sizes for row in ordered if self.allows(sizes := dict(zip(self.symbols, row, strict=True)))]


def _constants_in(node: Part) -> Iterator[int]:
    """Yield the whole part of each term in a node that names no variable, such as 10^6 and its operands."""
    if is_of_sizes(node) and not free_symbols(node):
        with suppress(NoValueError, TooLargeError, UndefinedError):
            yield abs(int(Exact({}).value(node).item().low.floor()))
    for part in node.args:
        yield from _constants_in(part)


def all_equal(sizes: Sizes) -> bool:
    """Return whether every count has the same value."""
    return len(set(sizes.values())) <= 1
