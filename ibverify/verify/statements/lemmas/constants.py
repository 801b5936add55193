"""A lemma with `constant C`: the least C at each size, and whether that stays bounded as the sizes grow."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.theory import formula as f
from ibverify.theory.formula import Part
from ibverify.theory.interval import UndefinedError
from ibverify.theory.lemmas.constant import Need, need_of
from ibverify.theory.lemmas.variables import free_symbols
from ibverify.verify.statements.lemmas import starts
from ibverify.verify.statements.lemmas.descent import descend, work_of_a_step
from ibverify.verify.statements.lemmas.estimated import EstimatingRecorder
from ibverify.verify.statements.lemmas.exact import Exact
from ibverify.verify.statements.lemmas.findings import conclude
from ibverify.verify.statements.lemmas.growth import Growth
from ibverify.verify.statements.lemmas.instances import Sizes, values_of
from ibverify.verify.statements.lemmas.interpreter import NoValueError, TooLargeError
from ibverify.verify.statements.lemmas.landscape import Landscape, Survey
from ibverify.verify.statements.lemmas.search import Search

_DOUBLINGS = [2**power for power in range(15)]
_WORK = 4e5  # For each size.
_MOST_OPERATIONS, _MOST_UNSEARCHED, _MOST_CONFIRMED = 3000, 50_000, 1200
_MOST_NUMBERS = 600
_DRAWS = 24  # Of the data that a constant may depend on, for each choice of its sizes.
_UNBOUNDED = 1e12


def find_constant(search: Search) -> None:
    """Find the least constant at each size, and tell the search's trial what that means for the claim."""
    finder = _Finder(search, need_of(search.claim))
    if not (first := search.space.first(search.rng, 24)):
        search.trial.fall_short("No sizes within reach meet the hypotheses.")
        return
    held = [it for it in search.space.symbols if any(it in free_symbols(data) for data in finder.need.constant.depends)]
    base = min(first, key=lambda sizes: sum(abs(size - 2.1) for size in sizes.values()))
    bases = [base, *(base | dict(zip(held, shape * 9, strict=False)) for shape in ([4, 3], [3, 5]) if held)]
    growths: list[Growth] = []
    for each in filter(search.space.allows, bases):
        ladders = [it for it in search.space.ladders(each, _DOUBLINGS) if not set(it[0]) & set(held)]
        for group, rungs in ladders or [([], [each])]:
            growths += finder.climb(group, list({tuple(sizes.values()): sizes for sizes in rungs}.values()))
    growths = [growth for growth in growths if growth.by_size]
    if (spare := conclude(search.trial, finder.need, growths, finder.unbounded)) is not None:
        # Ordinary instances are judged with a constant to spare, so that the statement itself is seen to hold.
        landscapes = [landscape for sizes in first if (landscape := finder.landscape(sizes))]
        search.proposer.gather(dict.fromkeys(landscapes, ()), **{finder.need.constant.name: spare})


@dataclass
class _Finder:
    search: Search
    need: Need
    unbounded: str = ""
    """Names the sizes at which no constant will do, once there are any."""

    def climb(self, group: list[Part], rungs: list[Sizes]) -> list[Growth]:
        """Return the least constant at each of these rising sizes, for each draw of the data that it may depend on."""
        parameters, depends = self.search.parameters, self.need.constant.depends
        is_data = [owner in depends for owner in parameters.owners.values()]
        is_unsearched = all(is_data) and not any(set(group) & free_symbols(it) for it in parameters.arrays)
        rows = self._unsearched(group, rungs) if is_unsearched else self._searched(rungs, is_data)
        table = {sizes[group[0]] if group else 1: row for sizes, row in zip(rungs, rows, strict=False)}
        name = " = ".join(symbol.name for symbol in group)
        columns = zip(*table.values(), strict=True)
        return [
            Growth(name, {n: it for n, it in zip(table, column, strict=True) if not math.isnan(it)})
            for column in columns
        ]

    def landscape(self, sizes: Sizes, limit: int = _MOST_OPERATIONS) -> Landscape | None:
        self.search.trial.laboratory.poll()
        with suppress(TooLargeError, NoValueError, UndefinedError):
            landscape = Landscape(self.search.parameters, sizes, f.Negative(self.need.term), limit)
            return landscape if landscape.width <= _MOST_NUMBERS else None
        return None

    def _draws(self, landscape: Landscape) -> Array:
        """Return Gaussian points that meet the hypotheses, or one empty point if the lemma has only counts."""
        points = np.zeros((0, landscape.width))
        for _ in range(6 if landscape.width else 0):
            drawn = self.search.rng.standard_normal((_DRAWS, landscape.width)).round(4)
            if len(points := np.vstack([points, drawn[landscape.survey(drawn).feasible]])) >= _DRAWS:
                break
        return points[:_DRAWS] if landscape.width else np.zeros((1, 0))

    def _unsearched(self, group: list[Part], rungs: list[Sizes]) -> Iterator[list[float]]:
        """Yield the constants where nothing is left to search, so that an iteration runs only once for all sizes."""
        if not (landscape := self.landscape(rungs[0], _MOST_UNSEARCHED)) or not len(points := self._draws(landscape)):
            return
        columns = zip(*map(landscape.arrays, points), strict=True)
        inputs = {it: tensor(np.array(column)) for it, column in zip(landscape.inputs, columns, strict=True)}
        recorder = EstimatingRecorder(
            {it: size for it, size in rungs[0].items() if it not in group},
            inputs,
            _MOST_UNSEARCHED * self.search.trial.effort,
        )
        self.search.parameters.values(recorder)
        with suppress(TooLargeError, NoValueError, UndefinedError):
            for sizes in rungs:
                self.search.trial.laboratory.poll()
                needed = recorder.within({it: sizes[it] for it in group}).value(self.need.term).recorded
                yield np.broadcast_to(needed.cpu().numpy(), len(points)).tolist()

    def _searched(self, rungs: list[Sizes], is_data: list[bool]) -> Iterator[list[float]]:
        """Yield the greatest need that a search finds at each size. It starts from the best of the size before."""
        best: list[list[Array]] = []
        for sizes in rungs:
            if not (landscape := self.landscape(sizes)) or landscape.tape.work(16) > _WORK / 4:
                return
            held = np.repeat(is_data, landscape.widths).astype(bool)
            if not best:
                first = self._draws(landscape)[:4] if held.any() else landscape.draw(1, self.search.rng)
                best = [landscape.arrays(point) for point in first]
            found = [self._greatest(landscape, arrays, held, _WORK * self.search.effort / len(best)) for arrays in best]
            best = [landscape.arrays(point) for _, point in found]
            yield [value for value, _ in found]

    def _greatest(self, landscape: Landscape, earlier: list[Array], held: Any, work: float) -> tuple[float, Array]:
        """Return the greatest confirmed need with its point, in which the `held` numbers are the earlier ones."""
        rng, tape = self.search.rng, landscape.tape
        carried = landscape.joined(
            [np.array(starts.resized(it, dims)) for it, dims in zip(earlier, landscape.shapes, strict=True)]
        )
        count = int(np.clip(work / 8 / (tape.work_for_each + 0.2 * landscape.width + 1), 8, 3000))
        drawn = [
            landscape.draw(max(count // 8, 9), rng, special=True),
            landscape.draw(count, rng, extreme=0.2 * tape.has_gradient),
        ]
        surveys = [landscape.survey(np.where(held, carried[0], np.vstack([carried, *drawn])))]
        if tape.has_gradient and (lowest := surveys[0].lowest()):
            rows = list(dict.fromkeys([*lowest[:12], *range(3), *rng.choice(lowest, 12).tolist()]))
            steps = int(np.clip(work / work_of_a_step(landscape, len(rows)), 20, 200))
            surveys += descend(landscape, surveys[0].points[rows], steps, rng, held)
        candidates = sorted(
            (survey.height[row], place, row) for place, survey in enumerate(surveys) for row in survey.lowest()[:3]
        )
        value, point = math.nan, carried[0]
        for height, place, row in candidates[:8]:
            if math.isnan(value) or -height > value:
                confirmed = self._confirmed(landscape, surveys[place].points[row], -height)
                if confirmed > value or (math.isnan(value) and not math.isnan(confirmed)):
                    value, point = confirmed, surveys[place].points[row]
        is_cheap = len(tape.steps) <= _MOST_CONFIRMED / 4
        if is_cheap and not self.unbounded and self._has_no_bound(landscape, surveys[0], point, held):
            self.unbounded = ", ".join(f"{it.name} = {size}" for it, size in landscape.sizes.items()) or "one size"
        return value, point

    def _confirmed(self, landscape: Landscape, point: Array, estimate: float = math.nan) -> float:
        """Return what a point certainly needs, or the estimate where ball arithmetic would be too much work."""
        if len(landscape.tape.steps) > _MOST_CONFIRMED or not landscape.tape.has_gradient:
            return estimate
        with suppress(NoValueError, TooLargeError, UndefinedError):
            if np.isfinite(point).all():
                variables = [it for it in self.search.parameters.variables if it.type != "constant"]
                return float(
                    Exact(values_of(landscape.instance(point), variables)).value(self.need.term).item().floats()[0]
                )
        return math.nan

    def _has_no_bound(self, landscape: Landscape, sampled: Survey, best: Array, held: Any) -> bool:
        """Return whether the need keeps rising as the numbers at the best points are made ever more extreme."""
        logs = np.log(np.abs(points := np.vstack([best, sampled.points[sampled.lowest()[:1]]])) + (points == 0))
        for point, log in zip(points, logs, strict=True):
            if (reach := np.abs(log).max()) > 8:
                stages = np.array(
                    [np.where(held, point, np.sign(point) * np.exp(log * k * 17 / reach)) for k in (1, 2, 4)]
                )
                needs = [self._confirmed(landscape, starts.rounded(stage, 6)) for stage in stages]
                if landscape.survey(stages).feasible.all() and 0 < 1.3 * needs[0] < needs[1] < needs[2] / 1.3:
                    return True
        return bool(self._confirmed(landscape, best) > _UNBOUNDED and self.need.largest_literal < math.sqrt(_UNBOUNDED))
