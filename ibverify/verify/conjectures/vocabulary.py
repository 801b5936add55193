"""The names that conjectures may use. `--help` reads them, so nothing here or in a `words.py` imports a library."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from ibverify.ledger.papers import VOCABULARY, paper_names


@dataclass(frozen=True)
class Sizes:
    """One choice of sizes for `tightness` to search at. By default the generator chooses its own.

    `draws` gives the value of each named draw that is held, `described` goes into the JSON, and `model` is the
    paper's own object for these sizes.
    """

    label: str = "any size"
    draws: Mapping[str, int] = field(default_factory=dict)
    described: Mapping[str, object] = field(default_factory=dict)
    model: object = None


@dataclass(frozen=True)
class Vocabulary:
    """What a paper offers to conjectures and to `tightness`. Its `words.py` holds one, named `VOCABULARY`.

    `numbers` and `conditions` map each name to its meaning, and `resolution` is as for a claim. `bounds` are the ids
    that `tightness` searches by default, and `sizes` turns that command's n, dim and kernels into sizes to search at.
    `vectors` maps the names of vectors to their meanings, and only the `whole_numbers` may stand beside one.
    """

    subject: str
    numbers: Mapping[str, str]
    conditions: Mapping[str, str]
    resolution: float
    bounds: tuple[str, ...] = ()
    sizes: Callable[[int, int, Iterable[Iterable[int] | int]], Iterable[Sizes]] | None = None
    vectors: Mapping[str, str] = field(default_factory=dict)
    whole_numbers: tuple[str, ...] = ()


@cache
def vocabularies() -> dict[str, Vocabulary]:
    """Return the vocabulary of each paper that has one, by the name of its folder."""
    offered = {paper: VOCABULARY.of(paper) for paper in paper_names()}
    return {paper: vocabulary for paper, vocabulary in offered.items() if vocabulary}
