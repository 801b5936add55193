"""The search for a counterexample to a conjecture, whose sizes are the rows of a paper's grid."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import islice, zip_longest

import numpy as np

from ibverify.errors import SolverError
from ibverify.language import formula as f
from ibverify.language.evaluation import Evaluation, Outcome, Truth, judge
from ibverify.language.notation import as_text
from ibverify.numerics.arrays import Array, Indices
from ibverify.numerics.seeds import random_stream
from ibverify.verify.engine.coverage import gather
from ibverify.verify.engine.driver import Driver, Population, Race
from ibverify.verify.engine.estimates import TIE, Estimates, slack
from ibverify.verify.engine.explorer import Explorer, LooseMeasurement, Sizes
from ibverify.verify.engine.instances import fingerprint
from ibverify.verify.engine.laboratory import Sample
from ibverify.verify.engine.measurement import Measurement
from ibverify.verify.engine.moves import offspring
from ibverify.verify.engine.strategies import Candidate

_EXAMPLES, _FEWEST_EXAMPLES = 60, 10  # The second is for large instances.
_DRAWS_PER_EXAMPLE = 5
_SIZES, _NEIGHBOURS, _ROUNDS = 64, 8, 45  # In a race of effort 1.
_EFFORTS = (1.0, 0.5, 0.3)  # From the sharpest measurements to the loosest.
_LARGER_EFFORT, _SMALLER_EFFORT = 0.3, 0.4
_SMALLER_SEARCHES = 4
_SPECIAL_SIZES = 6
_CLEAR = -1e-3  # An estimated slack below this is worth a measurement.
_TIED = 1.2  # A tie is usually exact and leads nowhere, so its score is above every slack.
_OUTSIDE = 2.0  # A vector that misses the hypotheses scores more than this.


class ConjectureSearch(Driver):
    """Evolves vectors on an explorer's quick estimates, and measures the most promising ones and some ordinary ones.

    `leads` are further instances to measure if the search itself finds nothing, and `doubt` is a reason from outside
    why finding nothing would mean too little. A strict inequality whose sides come too near to be told apart sets
    `met_tie` and rules out a pass, unless `allows_ties` says that a proof will show that they differ. `measured` maps
    every instance that was measured to its sizes, and `allowance` is how many suspects a race may still have measured.
    """

    def __init__(
        self, explorer: Explorer, seed: int, leads: Iterable[object] = (), doubt: str = "", *, allows_ties: bool = False
    ) -> None:
        self.explorer, self.claim, self._leads, self._outside_doubt = explorer, explorer.claim, leads, doubt
        self._allows_ties, self.met_tie = allows_ties, False
        self._experiment, self._grid = explorer.experiment(), explorer.grid()
        self.measured: dict[Sample, Sizes] = {}
        self._searched_below: list[Sizes] = []
        self.rng = random_stream(seed, "conjecture")
        self.allowance = 0.0
        self.edges = [
            comparison
            for part in (self.claim.states, *self.claim.given)
            for comparison in sorted(part.atoms(f.Comparison), key=as_text)
            if not (isinstance(comparison, f.Equal) or self._is_fixed(comparison))
            if comparison not in f.conjuncts(self.claim.states)
        ]
        allowed = self._admissible()
        tiers = self._grid.get("tier", 0 * self._grid["size"])[allowed]
        allowed, *self._larger = [allowed[tiers == tier] for tier in np.unique(tiers)] or [allowed]
        looseness = self._grid["looseness"][allowed]
        self._levels = [allowed[looseness == level] for level in np.unique(looseness)]
        self._rows = allowed[looseness < 2] if (looseness < 2).any() else allowed

    def small_sizes(self) -> Sequence[Race]:
        for sizes in islice(self._drawn_sizes(self._rows), _SPECIAL_SIZES):
            for instance in self.explorer.special(sizes):
                self.trial.probe(self._measured(instance, sizes))
        levels = zip(self._levels, _EFFORTS, strict=False)
        return [race for rows, effort in levels for race in self._races(rows, effort * self.trial.effort)]

    def larger_sizes(self) -> Iterator[list[list[Race]]]:
        yield [self._races(rows, _LARGER_EFFORT * self.trial.effort) for rows in self._larger]

    def conclude(self) -> None:
        if len(self._rows):
            self._gather()
        else:
            self.trial.fall_short(f"No sizes within reach meet the hypotheses. {self.explorer.limits}")
        for lead in (*self.explorer.landmarks(), *self._leads):
            self.trial.probe(self._measured(lead, {}))
        doubts = [self._doubt(it.measurement) for it in self.trial.having(Outcome.UNDECIDED) if it.measurement]
        self.trial.shortfalls += filter(None, (*doubts, *self._near_ties(), self._outside_doubt))

    def sizes_of(self, sample: Sample) -> Mapping[str, int]:
        return {name: self.measured[sample][name] for name in self.explorer.shown if self.measured[sample]}

    def smaller_sizes(self, violation: Sample) -> Iterator[list[Race]]:
        sizes = self.measured[violation]
        if sizes and sizes not in self._searched_below and len(self._searched_below) < _SMALLER_SEARCHES:
            self._searched_below.append(sizes)
            rows = np.concatenate([self._rows, *self._larger])
            size, looseness = self._grid["size"][rows], self._grid["looseness"][rows]
            yield self._races(rows[(size < sizes["size"]) & (looseness <= sizes["looseness"])], _SMALLER_EFFORT)

    def rounder(self, violation: Sample) -> Iterator[Candidate]:
        for instance in self.explorer.rounder(violation.instance):
            if len(fingerprint(instance)) < len(fingerprint(violation.instance)):
                yield partial(self._measured, instance, self.measured[violation])

    def propose(self, sizes: Sizes, vector: Array) -> Outcome | None:
        """Have the trial judge the instance of a vector. Return the outcome, or None if it gives no new instance."""
        with suppress(SolverError):
            sample = self._measured(self.explorer.instance(sizes, vector), sizes)
            is_new = sample not in self.trial.judged
            outcome = self.trial.probe(sample).outcome
            return outcome if is_new else None
        return None

    def populations(self, drawn: Iterable[Sizes], rows: Indices, target: f.Formula, work: float) -> list["_Vectors"]:
        """Return a population at each of the drawn sizes until the work is spent, after a few generations."""
        found = []
        for sizes in drawn:
            found.append(_Vectors(self, sizes, rows, target))
            found[-1].evolve(4)
            work -= self.explorer.work(sizes) ** 0.5
            if work <= 0:
                break
        for population in sorted(found, key=lambda it: it.sizes["size"]):
            population.confirm()
        return found

    def neighbouring_sizes(self, sizes: Sizes, rows: Indices) -> Iterator[Sizes]:
        """Yield the sizes that differ from these along one axis, with the axes taking turns."""
        differs = np.array([self._grid[axis][rows] != sizes[axis] for axis in self.explorer.axes])
        lines = [self.rng.permutation(rows[along & (differs.sum(axis=0) == 1)]).tolist() for along in differs]
        return (self._sizes_in(row) for turn in zip_longest(*lines) for row in turn if row is not None)

    def _races(self, rows: Indices, effort: float) -> list[Race]:
        """Return a race among these rows for each part of the statement."""
        parts, rows = f.conjuncts(self.claim.states), rows[self._grid["estimated"][rows] > 0]
        effort *= min(1, 2 / len(parts)) * self.explorer.effort

        def entrants(target: f.Formula) -> Iterator[Population]:
            self.allowance = 4
            yield from self.populations(self._drawn_sizes(rows), rows, target, _SIZES * effort)

        return [Race(entrants(target), effort) for target in parts]

    def _is_fixed(self, statement: f.Formula) -> bool:
        """Return whether the sizes alone decide this statement."""
        return all(symbol.name in self._grid for symbol in statement.atoms(f.Named))

    def _admissible(self) -> Indices:
        """Return the rows of the grid that no hypothesis rules out, the smallest first."""
        allowed = np.ones(len(self._grid["size"]), dtype=bool)
        with np.errstate(all="ignore"):
            for hypothesis in filter(self._is_fixed, self.claim.hypotheses):
                allowed &= slack(hypothesis, self._grid) >= -TIE
        rows = np.flatnonzero(allowed)
        return rows[np.argsort(self._grid["size"][rows], kind="stable")]

    def _sizes_in(self, row: int) -> Sizes:
        return {name: int(column[row]) for name, column in self._grid.items()} | {"seed": int(self.rng.integers(2**31))}

    def _drawn_sizes(self, rows: Indices) -> Iterator[Sizes]:
        """Yield the smallest sizes, and then random ones without end, choosing a value on one axis after another.

        That reaches thin parts of the grid as often as thick ones. The values lean to the two ends.
        """
        yield from map(self._sizes_in, rows[:3])
        while len(rows):
            left = rows
            for axis in self.rng.permutation(self.explorer.axes):
                column = self._grid[axis][left]
                values = np.unique(column)
                place = -1 if self.rng.random() < 0.1 else int(self.rng.random() ** 1.6 * len(values))
                left = left[column == values[place]]
            yield self._sizes_in(left[0])

    def _gather(self) -> None:
        """Propose ordinary instances until enough are decided. Those of the races count, and large ones count more."""
        trial, wanted = self.trial, self.trial.laboratory.settings.examples
        limit = _DRAWS_PER_EXAMPLE * max(wanted or _EXAMPLES * trial.effort, 20)
        if not wanted:
            work = np.mean([self.explorer.work(sizes) for sizes in islice(self._drawn_sizes(self._rows), 30)])
            wanted = int(np.clip(limit / work, _FEWEST_EXAMPLES, _EXAMPLES * trial.effort))
        further = max(wanted - len(trial.having(Outcome.SATISFIED)), min(wanted, 20))
        shortfall = gather(self._ordinary(limit), further)
        if shortfall:
            trial.fall_short(shortfall)
            evaluations = [Evaluation(found.measurement.values) for found in trial.judged if found.measurement]
            for part in self.claim.given:
                is_unmet = all(evaluation.truth(part) is not Truth.TRUE for evaluation in evaluations)
                if isinstance(part, f.Equal) and not self._is_fixed(part) and is_unmet:
                    trial.fall_short(f"If {as_text(part)} cannot be met exactly, give a narrow range instead.")

    def _ordinary(self, limit: int) -> Iterator[Outcome | None]:
        """Yield the outcomes of random instances. The estimates only say which meet the hypotheses."""
        work = 0.0
        for draws, sizes in enumerate(islice(self._drawn_sizes(self._rows), limit), start=1):
            population = _Vectors(self, sizes, self._rows, self.claim.states)
            for vector in population.undefined()[:1]:
                self.propose(sizes, vector)
            vector = population.typical()
            if vector is None:
                yield Outcome.EXCLUDED
            else:
                work += self.explorer.work(sizes)
                yield self.propose(sizes, vector)
            if work > 10 * limit or (draws >= 30 and not self.trial.having(Outcome.SATISFIED)):
                return

    def _measured(self, instance: object, sizes: Sizes) -> Sample:
        sample = self.trial.laboratory.measured(self._experiment, instance)
        self.measured[sample] = sizes or self.measured.get(sample, {})
        return sample

    def _doubt(self, measurement: Measurement) -> str:
        """Return why this undecided instance may be a counterexample, or nothing."""
        likely = measurement.likely if isinstance(measurement, LooseMeasurement) else None
        if likely and judge(self.claim, likely.values).outcome is Outcome.VIOLATED:
            return "It is probably false: a solver's answer violates it, but the error bars are too wide to be sure."
        evaluation = Evaluation(measurement.values, self.claim.resolution)
        if all(evaluation.truth(hypothesis) is Truth.TRUE for hypothesis in self.claim.hypotheses):
            for part in f.conjuncts(self.claim.states):
                strict = part.args[0] if isinstance(part, f.Not) else part
                is_unsure = isinstance(strict, f.Comparison) and evaluation.truth(part) is Truth.UNKNOWN
                if is_unsure and evaluation.truth(f.Equal(*strict.args)) is Truth.TIED:
                    return self._tie(part)
        return ""

    def _near_ties(self) -> Iterator[str]:
        """Yield a doubt for each strict inequality whose measured sides came as near as the resolution."""
        for part, sample, least in self.trial.nearest(Outcome.UNDECIDED):
            assert sample.measurement is not None
            is_rough = not sample.measurement.certified and 0 not in part.args
            if isinstance(part, f.Below | f.Above) and is_rough and least < 2 * self.claim.resolution:
                yield self._tie(part)

    def _tie(self, part: f.Formula) -> str:
        """Record that the sides of this part may be equal, and return the doubt that this raises, if any."""
        self.met_tie = True
        doubt = f"The sides of {as_text(part)} can be equal within their error bars. Try <= or >=."
        return "" if self._allows_ties else doubt


class _Vectors(Population):
    """The best vectors so far at one row of the grid, which evolve toward a violation of the `target`.

    A vector's score is its estimated slack. Where that is flat, as an accuracy's is, a tiny further term draws the
    vectors to where one of the statement's other comparisons, the edge, changes sides.
    """

    def __init__(self, search: ConjectureSearch, sizes: Sizes, rows: Indices, target: f.Formula) -> None:
        self._search, self._explorer = search, search.explorer
        self.sizes, self._rows, self._target = sizes, rows, target
        self._edge = search.edges[search.rng.integers(len(search.edges))] if search.edges else None
        self._tolerance, self._was_false_alarm = self._explorer.tolerances[0], False
        self._first = self._explorer.sample(sizes, search.rng, self._explorer.population)
        scores = self._scored(self._first)
        self._inside = self._first[scores < _OUTSIDE]
        self._is_flat = len(self._inside) > 1 and float(np.ptp(scores[scores < _OUTSIDE])) < 1e-5
        self._keep(self._first, scores)

    def move(self, effort: float) -> Iterator[float]:
        self.evolve(12)
        self._search.allowance += 0.2
        yield 1 / _ROUNDS

    def confirm(self) -> None:
        """Measure a seeming violation, and again after asking for a clearer one. Two misses make it a false alarm."""
        if self.least < _CLEAR and not self._was_false_alarm and self._search.allowance >= 2:
            self._search.allowance -= 2
            self._search.propose(self.sizes, self._vectors[0])
            self._evolve_with(max(self._explorer.tolerances), 20)
            if self.least < _CLEAR:
                self._search.propose(self.sizes, self._vectors[0])
                self._was_false_alarm = True
            self._evolve_with(self._explorer.tolerances[0], 0)

    def rank(self) -> tuple[float, ...]:
        return self.least >= _OUTSIDE, self._is_flat and self.least >= 0, self._was_false_alarm, self.least

    def neighbours(self, effort: float) -> Iterable[Population]:
        drawn = self._search.neighbouring_sizes(self.sizes, self._rows)
        return self._search.populations(drawn, self._rows, self._target, _NEIGHBOURS * effort)

    def finish(self) -> None:
        least = math.inf
        for tolerance in self._explorer.tolerances if self.least < _OUTSIDE else ():
            self._evolve_with(tolerance, 20)
            least = min(least, self.least)
            if self.least < _OUTSIDE:
                self._search.propose(self.sizes, self._vectors[0])
        self.least = least

    def evolve(self, generations: int) -> None:
        """Make new vectors from the present ones, or now and then afresh, and keep the best."""
        explorer, rng = self._explorer, self._search.rng
        for generation in range(generations):
            if generation % 8 == 2:
                children = explorer.sample(self.sizes, rng, explorer.population)
            else:
                children = offspring(self._vectors, explorer.population, rng)
            self._keep(np.vstack([children, self._vectors]), np.concatenate([self._scored(children), self._scores]))

    def typical(self) -> Array | None:
        """Return a vector that seems to meet the hypotheses, and if possible one that was drawn and not evolved."""
        if len(self._inside):
            return np.asarray(self._inside[0])
        for _ in range(8):
            self.evolve(4)
            if self.least < _OUTSIDE:
                return np.asarray(self._vectors[0])
        return None

    def undefined(self) -> Array:
        """Return those of the first vectors that seem to meet the hypotheses and to leave the target undefined."""
        with np.errstate(all="ignore"):
            estimates = {**self.sizes, **self._explorer.estimate(self.sizes, self._first, self._tolerance)[0]}
            known = np.isfinite(sum(np.asarray(estimates[name], dtype=float) for name in self._explorer.symbols))
            found = known & (self._missed(estimates) == 0) & np.isnan(slack(self._target, estimates))
        return np.compress(np.broadcast_to(found, len(self._first)), self._first, axis=0)

    def _evolve_with(self, tolerance: float, generations: int) -> None:
        self._tolerance = tolerance
        self._keep(self._vectors, self._scored(self._vectors))
        self.evolve(generations)

    def _keep(self, vectors: Array, scores: Array) -> None:
        order = np.argsort(scores, kind="stable")[: max(self._explorer.population // 4, 3)]
        self._vectors, self._scores, self.least = vectors[order], scores[order], float(scores[order[0]])

    def _scored(self, vectors: Array) -> Array:
        """Return each vector's score. Of rival estimates, the one furthest from a violation counts."""
        with np.errstate(all="ignore"):
            rivals = self._explorer.estimate(self.sizes, vectors, self._tolerance)
            scores = reduce(np.maximum, (self._score({**self.sizes, **rival}) for rival in rivals))
        return np.asarray(np.nan_to_num(scores + np.zeros(len(vectors)), nan=np.inf))

    def _missed(self, estimates: Estimates) -> Array:
        """Return by how much each vector misses the hypotheses."""
        hypotheses = (slack(hypothesis, estimates) for hypothesis in self._explorer.claim.hypotheses)
        return np.asarray(sum(np.maximum(-held - TIE, 0) for held in hypotheses))

    def _score(self, estimates: Estimates) -> Array:
        missed, gap = self._missed(estimates), slack(self._target, estimates)
        pull = 0.0 if self._edge is None else 1e-6 * np.nan_to_num(np.abs(slack(self._edge, estimates)))
        score = np.where(np.abs(gap) <= 100 * TIE, _TIED, gap) + pull
        return np.where(missed == 0, score, _OUTSIDE + missed)
