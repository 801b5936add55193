"""Whether a search that found no violation has seen enough: how many instances it decided, and at which sizes."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import TypeVar

import numpy as np

from ibverify.language.evaluation import Outcome

Name = TypeVar("Name")

_MOST_LISTED = 6
_ROUNDING = 1e-12  # Rounding errors alone can make a slack near 1 fall by this much.


def gather(outcomes: Iterable[Outcome | None], wanted: int, most_undecided: float = math.inf) -> str:
    """Take the outcomes of ordinary instances until so many satisfy the claim. If that fails, return the reason.

    None stands for a draw that gave no new instance. Too many undecided ones are a failure as well, since the decided
    ones may then be the easy ones.
    """
    tally = Counter[Outcome | None]()
    for outcome in outcomes:
        tally[outcome] += 1
        if tally[Outcome.SATISFIED] >= wanted:
            break
    decided, undecided = tally[Outcome.SATISFIED], tally[Outcome.UNDECIDED]
    if decided >= wanted:
        too_many = f"{undecided} instances stayed undecided for the {decided} that were decided, which is too many."
        return too_many if undecided > most_undecided else ""
    if not tally:
        return "The search met the hypotheses nowhere. They may contradict each other."
    return (
        f"Only {decided} of the {wanted} instances needed were decided in {tally.total()} draws: "
        f"{tally[Outcome.EXCLUDED]} did not meet the hypotheses, {undecided} were undecided and {tally[None]} gave "
        "no new instance."
    )


def sizes_in_words(decided: Sequence[Mapping[Name, int]]) -> str:
    """Return these choices of sizes in words, which claim none that is not among them.

    Example:
        >>> sizes_in_words([{"n": size} for size in (1, 2, 3, 4, 8, 16)])
        'n = 1 to 4, 8, 16'
    """
    names, rows = list(map(str, decided[0])), {tuple(sizes.values()) for sizes in decided}
    if len(rows) == 1:
        return ", ".join(f"{name} = {size}" for name, size in zip(names, *rows, strict=True))
    if len(names) == 1:
        sizes = sorted(size for (size,) in rows)
        runs = [[size for _, size in run] for _, run in itertools.groupby(enumerate(sizes), lambda it: it[1] - it[0])]
        texts = [f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs]
        if len(texts) > _MOST_LISTED:
            texts[2:] = [f"and {sum(map(len, runs[2:]))} more up to {sizes[-1]}"]
        return f"{names[0]} = {', '.join(texts)}"
    side = 0
    while all(row in rows for row in itertools.product(range(1, side + 2), repeat=len(names))):
        side += 1
    others = [row for row in rows if max(row) > side]
    others.sort(key=lambda row: (sum(row), row), reverse=True)
    along_axes = [max(others, key=itemgetter(axis)) for axis in range(len(names)) if others]
    furthest = dict.fromkeys([*along_axes, max(others, key=min)] if others else [])
    listed = f"{len(others)} choices of ({', '.join(names)}) such as {', '.join(map(str, furthest))}"
    parts = [f"all {', '.join(names)} up to {side}"] if side > 1 or (side and not others) else []
    return ", and ".join(parts + ([listed] if others else []))


def is_heading_for_failure(slacks: dict[int, float]) -> bool:
    """Return whether the least slacks at these rising sizes would fall below 0 if they went on as they do.

    That is so if the fall for each doubling does not slow down. Or it slows by a steady factor q for each doubling, and
    yet adds up to clearly more than the slack that is left: after a drop D over the last h doublings, the later drops
    are a geometric series with the sum D·q^h / (1 - q^h).
    """
    spaced: list[tuple[int, float]] = []
    for size, value in slacks.items():
        if not math.isnan(value) and (not spaced or size > 1.3 * spaced[-1][0]):
            spaced.append((size, value))
    if len(spaced) < 4:
        return False
    sizes, values = np.array(spaced[-4:], dtype=float).T
    widths, left = np.diff(np.log2(sizes)), values[-1]
    falls = -np.diff(values) / widths
    if left <= 1e-7 or falls.min() <= max(1e-4 * left * (1 - left), _ROUNDING):
        return False
    earlier, later = (falls[1:] / falls[:-1]) ** (2 / (widths[1:] + widths[:-1]))
    if min(earlier, later) >= 0.97:
        return True
    is_steady, factor = 0.4 <= later < 1 and abs(later / earlier - 1) < 0.08, later ** widths[-1]
    return bool(is_steady and falls[-1] * widths[-1] * factor / (1 - factor) > 1.25 * left)
