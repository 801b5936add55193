"""The sizes at which a lemma is tried."""

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ibverify.theory import formula as f
from ibverify.theory.evaluation import Evaluation, Truth
from ibverify.theory.formula import Part
from ibverify.theory.lemmas import arrays as ar
from ibverify.theory.lemmas.variables import LARGEST_SIZE, MOST_ENTRIES, free_symbols
from ibverify.verify.statements.lemmas.exact import Exact
from ibverify.verify.statements.lemmas.instances import Sizes
from ibverify.verify.statements.lemmas.interpreter import NoValueError, TooLargeError
from ibverify.verify.statements.lemmas.measuring import LemmaValues
from ibverify.verify.statements.lemmas.parameters import Parameters

SMALL = (1, 2, 3, 4, 5, 6, 7, 8)
LARGER = (11, 16, 23, 32, 64, 128, 256, 1024, LARGEST_SIZE)
_MOST_TRIED = 2000


@dataclass
class SizeSpace:
    """The values that a lemma's counts can take together, as far as the hypotheses on sizes alone say."""

    parameters: Parameters

    def __post_init__(self) -> None:
        self.symbols: list[Part] = list(self.parameters.sizes)
        claim = self.parameters.claim
        on_sizes = (part for part in claim.hypotheses if free_symbols(part).issubset(self.symbols))
        self._hypotheses = [part for part in on_sizes if not part.atoms(ar.Minimiser, ar.Expectation)]
        comparisons = (it for part in (claim.states, *claim.given) for it in part.atoms(f.Comparison))
        named = [it for it in comparisons if free_symbols(it) and free_symbols(it).issubset(self.symbols)]
        constants = {int(number.floor()) for it in named for number in it.atoms() if number.is_Rational}
        self.hints = sorted({size + step for size in constants for step in (-1, 0, 1) if 1 <= size + step <= 10**15})

    def allows(self, sizes: Sizes) -> bool:
        """Return whether these sizes meet the hypotheses, and give every variable a shape of a usable size."""
        with suppress(NoValueError, TooLargeError):
            exact = Exact(sizes)
            if all(math.prod(exact.dims(symbol)) <= MOST_ENTRIES for symbol in self.parameters.arrays):
                at = Evaluation(LemmaValues({}, exact))
                return all(at.truth(hypothesis) is Truth.TRUE for hypothesis in self._hypotheses)
        return False

    def first(self, rng: np.random.Generator, most: int) -> list[Sizes]:
        """Return up to `most` small sizes, the smallest first. If the hypotheses ask for larger ones, return those."""
        for values in ({*SMALL, *self.hints}, {*range(1, 65), *LARGER, *self.hints}):
            if found := self._among(sorted(values), rng):
                kept = {*range(most // 2), *rng.permutation(len(found))[: most // 2].tolist()}
                return [it for place, it in enumerate(found) if place in kept or len(found) <= most or all_equal(it)]
        return []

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
        return next(filter(self.allows, (base | dict.fromkeys(group, size + step) for step in range(4))), None)

    def _among(self, values: list[int], rng: np.random.Generator) -> list[Sizes]:
        count = len(self.symbols)
        rows: Iterable[Iterable[int]] = itertools.product(values, repeat=count)
        if len(values) ** count > _MOST_TRIED:
            rows = [*([value] * count for value in values), *rng.choice(values, (_MOST_TRIED, count)).tolist()]
        ordered = sorted({tuple(row) for row in rows}, key=lambda row: (sum(row), row))
        return [sizes for row in ordered if self.allows(sizes := dict(zip(self.symbols, row, strict=True)))]


def all_equal(sizes: Sizes) -> bool:
    """Return whether every count has the same value."""
    return len(set(sizes.values())) <= 1
