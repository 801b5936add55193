"""The strategy for conjectures, which chooses sizes from a grid and breeds the numbers within each.

A frame is one choice of sizes, and a herd is a population of vectors in one frame. See `explorer` and `herd`.
"""

import operator
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, zip_longest

import numpy as np

from ibverify.errors import SolverError
from ibverify.language import formula as f
from ibverify.language.evaluation import Evaluation, Outcome, Truth, judge
from ibverify.language.notation import as_text
from ibverify.numerics.arrays import Array, Indices
from ibverify.numerics.seeds import random_stream
from ibverify.verify.engine.estimates import TIE, slack
from ibverify.verify.engine.explorer import Explorer, Frame, Reading
from ibverify.verify.engine.herd import Herd
from ibverify.verify.engine.instances import fingerprint
from ibverify.verify.engine.laboratory import Sample
from ibverify.verify.engine.measurement import Measurement
from ibverify.verify.engine.strategies import Candidate, Strategy
from ibverify.verify.engine.trial import Trial, Violated

EXAMPLES = 60
_FEWEST_EXAMPLES = 10  # Where instances are large.
_DRAWS_PER_EXAMPLE = 5
_FRAMES = 64
_MEASUREMENTS = 10  # For each search.
_EFFORTS = (1.0, 0.5, 0.3)  # From the sharpest measurements to the loosest.
_CLEAR = -1e-3  # An estimated slack below this is worth a measurement.
_SMALLER_SEARCHES = 4
_SPECIAL_FRAMES = 6
_LARGER_EFFORT = 0.3
_FALL = 0.02  # The share by which the least slack must drop to count as falling.
_TIE = "The sides of {} can be equal within their error bars. Try <= or >=."


class Hunt(Strategy):
    """Breeds instances on an explorer's quick estimates, and proposes the most promising ones and some ordinary ones.

    `leads` are further instances to measure if the search itself finds nothing, and `doubt` is a reason from outside
    why finding nothing would mean too little. A strict inequality whose sides come too near to be told apart sets
    `met_tie` and rules out a pass, unless `allows_ties` says that a proof will show that they differ. `measured`
    gathers every instance that was measured.
    """

    _trial: Trial

    def __init__(
        self, explorer: Explorer, seed: int, leads: Iterable[object] = (), doubt: str = "", *, allows_ties: bool = False
    ) -> None:
        self._allows_ties, self.met_tie = allows_ties, False
        self.explorer, self.claim, self._leads, self._outside_doubt = explorer, explorer.claim, leads, doubt
        self._experiment = explorer.experiment()
        self.measured: list[Sample] = []
        self._frames_of: dict[Sample, Frame] = {}
        self._searched_below: list[Frame] = []
        self._rng = random_stream(seed, "conjecture")
        self._grid = explorer.grid()
        self._allowance = 0.0
        self._edges = [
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

    def search(self, trial: Trial) -> None:
        self._trial = trial
        for frame in islice(self._frames(self._rows), _SPECIAL_FRAMES if len(self._rows) else 0):
            for instance in self.explorer.special(frame):
                trial.probe(self._measured(instance, frame))
        least = [
            self._search(level, effort * trial.effort) for level, effort in zip(self._levels, _EFFORTS, strict=False)
        ]
        self._grow(min(least, default=np.inf))
        if len(self._rows):
            self._survey(self._rows)
        else:
            trial.fall_short(f"No sizes within reach meet the hypotheses. {self.explorer.limits}")
        for lead in (*self.explorer.landmarks(), *self._leads):
            trial.probe(self._measured(lead, None))
        doubts = (self._doubt(sample.measurement) for sample in trial.having(Outcome.UNDECIDED) if sample.measurement)
        trial.shortfalls += filter(None, (*doubts, *self._near_ties(), self._outside_doubt))
        if frames := [self._frames_of[s] for s in trial.having(Outcome.SATISFIED) if s in self._frames_of]:
            trial.remarks.append(coverage(self.explorer.shown, frames))

    def _grow(self, least: float) -> None:
        """Search ever larger sizes for as long as that lowers the least slack."""
        for rows in self._larger:
            before, least = least, self._search(rows, _LARGER_EFFORT * self._trial.effort)
            if not least < min(before, 1) * (1 - _FALL):
                return
        if self._larger:
            self._trial.remarks.append("The slack was still falling at the largest sizes, so it may fail beyond them.")

    def _near_ties(self) -> Iterator[str]:
        """Yield a doubt for each strict inequality whose measured sides came as near as the resolution."""
        for part, sample, least in self._trial.nearest(Outcome.UNDECIDED):
            assert sample.measurement is not None
            is_rough = not sample.measurement.certified and 0 not in part.args
            if isinstance(part, f.Below | f.Above) and is_rough and least < 2 * self.claim.resolution:
                yield self._tie(part)

    def _tie(self, part: f.Formula) -> str:
        """Record that the sides of this part may be equal, and return the doubt that this raises, if any."""
        self.met_tie = True
        return "" if self._allows_ties else _TIE.format(as_text(part))

    def simpler(self, trial: Trial, violation: Sample) -> Sequence[Candidate]:
        """Offer a new search among smaller sizes, and then the same instance with rounder numbers."""
        frame, length = self._frames_of.get(violation), len(fingerprint(violation.instance))
        rounder = (each for each in self.explorer.rounder(violation.instance) if len(fingerprint(each)) < length)
        return [partial(self._search_below, frame), *(partial(self._measured, each, frame) for each in rounder)]

    def _search_below(self, frame: Frame | None) -> Sample | None:
        if frame is None or frame in self._searched_below or len(self._searched_below) >= _SMALLER_SEARCHES:
            return None
        self._searched_below.append(frame)
        rows = np.concatenate([self._rows, *self._larger])
        size, looseness = (self._grid[name][rows] for name in ("size", "looseness"))
        try:
            self._search(rows[(size < frame["size"]) & (looseness <= frame["looseness"])], 0.4)
        except Violated as found:
            return found.sample
        return None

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

    def _frame(self, row: int) -> Frame:
        whole = {name: int(column[row]) for name, column in self._grid.items()}
        return whole | {"seed": int(self._rng.integers(2**31))}

    def _frames(self, rows: Indices) -> Iterator[Frame]:
        """Yield the smallest frames, and then random ones without end, choosing a value on one axis after another.

        That reaches thin parts of the grid as often as thick ones. The values lean to the two ends.
        """
        yield from map(self._frame, rows[:3])
        while True:
            left = rows
            for axis in self._rng.permutation(self.explorer.axes):
                column = self._grid[axis][left]
                values = np.unique(column)
                place = -1 if self._rng.random() < 0.1 else int(self._rng.random() ** 1.6 * len(values))
                left = left[column == values[place]]
            yield self._frame(left[0])

    def _neighbours(self, frame: Frame, rows: Indices) -> Iterator[Frame]:
        """Yield the frames that differ from this one along one axis, with the axes taking turns."""
        differs = np.array([self._grid[axis][rows] != frame[axis] for axis in self.explorer.axes])
        lines = [self._rng.permutation(rows[along & (differs.sum(axis=0) == 1)]).tolist() for along in differs]
        return (self._frame(row) for turn in zip_longest(*lines) for row in turn if row is not None)

    def _herds(self, frames: Iterable[Frame], target: f.Formula, work: float) -> Iterator[Herd]:
        for frame in frames:
            edge = self._edges[self._rng.integers(len(self._edges))] if self._edges else None
            yield Herd(self.explorer, frame, target, edge, self._rng)
            if (work := work - self.explorer.work(frame) ** 0.5) <= 0:
                return

    def _search(self, rows: Indices, effort: float) -> float:
        """Breed a little in many frames, and then much more in the best of them and in their neighbours.

        Returns the least slack that the estimates reached.
        """
        least = np.inf
        parts, rows = f.conjuncts(self.claim.states), rows[self._grid["estimated"][rows] > 0]
        effort *= min(1, 2 / len(parts)) * self.explorer.stamina
        for target in parts if len(rows) else ():
            self._allowance = 3 + _MEASUREMENTS * effort
            herds = self._bred(self._herds(self._frames(rows), target, _FRAMES * effort), 4)
            for _ in range(2):
                leaders = self._bred(herds[: 1 + int(10 * effort)], 12)
                for leader in leaders[:2]:
                    herds += self._bred(self._herds(self._neighbours(leader.frame, rows), target, 8 * effort), 10)
                herds.sort(key=_promise)
            if not herds[0].admissible:
                break
            self._allowance = np.inf
            for herd in self._bred(herds[: 1 + int(5 * effort)], 40)[: 1 + int(2 * effort)]:
                for caution in self.explorer.cautions:
                    herd.reconsider(caution)
                    herd.breed(20)
                    self._confirm(herd)
                    least = min(least, herd.best)
        return least

    def _bred(self, herds: Iterable[Herd], generations: int) -> list[Herd]:
        """Breed the herds, and return them with the most promising first.

        A herd whose estimates show a violation is measured. If that fails twice, it gives way to the others.
        """
        bred = list(herds)
        for herd in bred:
            herd.breed(generations)
        hopeful = (herd for herd in bred if herd.best < _CLEAR and not herd.spent)
        for herd in sorted(hopeful, key=lambda herd: herd.frame["size"])[:2]:
            self._confirm(herd)
            herd.reconsider(max(self.explorer.cautions))
            herd.breed(20)
            if herd.best < _CLEAR:
                self._confirm(herd)
                herd.spent = True
            herd.reconsider(self.explorer.cautions[0])
        return sorted(bred, key=_promise)

    def _confirm(self, herd: Herd) -> None:
        if herd.admissible and self._allowance > 0:
            self._allowance -= 1
            self._try(herd.frame, herd.vectors[0])

    def _survey(self, rows: Indices) -> None:
        """Propose ordinary instances until enough are decided. The estimates only say which meet the hypotheses."""
        asked = self._trial.laboratory.settings.examples
        wanted = asked or EXAMPLES * self._trial.effort
        limit, work, met = _DRAWS_PER_EXAMPLE * max(wanted, 20), 0.0, 0
        for draws, frame in enumerate(islice(self._frames(rows), limit), start=1):
            (herd,) = self._herds([frame], self.claim.states, 1)
            for vector in herd.undefined()[:1]:
                self._try(frame, vector)
            for _ in range(8):
                herd.breed(0 if herd.admissible else 4)
            if herd.admissible:
                met, work = met + 1, work + self.explorer.work(frame)
                self._try(frame, herd.typical())
            decided = len(self._trial.having(Outcome.SATISFIED))
            costly = not asked and work > limit and decided >= _FEWEST_EXAMPLES
            if draws >= min(wanted, 20) and (decided >= wanted or costly):
                return
            if (draws >= 30 and not decided) or work > 10 * limit:
                break
        self._trial.fall_short(
            f"Only {decided} of the {wanted} instances needed were decided in {draws} draws: "
            f"{draws - met + len(self._trial.having(Outcome.EXCLUDED))} did not meet the hypotheses or left a "
            "term undefined, and "
            f"{len(self._trial.having(Outcome.UNDECIDED))} were undecided." + self._advice()
        )

    def _advice(self) -> str:
        """Return advice on an equation among the hypotheses that no instance was seen to meet for certain."""
        evaluations = [Evaluation(found.measurement.values) for found in self._trial.judged if found.measurement]
        for part in self.claim.given:
            unmet = all(evaluation.truth(part) is not Truth.TRUE for evaluation in evaluations)
            if isinstance(part, f.Equal) and not self._is_fixed(part) and unmet:
                return f" If {as_text(part)} cannot be met exactly, give a narrow range instead."
        return ""

    def _try(self, frame: Frame, vector: Array) -> None:
        with suppress(SolverError):
            self._trial.probe(self._measured(self.explorer.instance(frame, vector), frame))

    def _measured(self, instance: object, frame: Frame | None) -> Sample:
        sample = self._trial.laboratory.measured(self._experiment, instance)
        self.measured.append(sample)
        if frame:
            self._frames_of[sample] = frame
        return sample

    def _doubt(self, measurement: Measurement) -> str:
        """Return why this undecided instance may be a counterexample, or nothing."""
        likely = measurement.likely if isinstance(measurement, Reading) else None
        if likely and judge(self.claim, likely.values).outcome is Outcome.VIOLATED:
            return "It is probably false: a solver's answer violates it, but the error bars are too wide to be sure."
        evaluation = Evaluation(measurement.values, self.claim.resolution)
        if all(evaluation.truth(hypothesis) is Truth.TRUE for hypothesis in self.claim.hypotheses):
            for part in f.conjuncts(self.claim.states):
                strict = part.args[0] if isinstance(part, f.Not) else part
                unsure = isinstance(strict, f.Comparison) and evaluation.truth(part) is Truth.UNKNOWN
                if unsure and evaluation.truth(f.Equal(*strict.args)) is Truth.TIED:
                    return self._tie(part)
        return ""


def coverage(names: Sequence[str], frames: Sequence[Frame]) -> str:
    """Say which sizes were decided together. A range for each name would claim pairs that never were.

    Example:
        >>> coverage(("n", "L"), [{"n": 16, "L": 1}, {"n": 2, "L": 1}, {"n": 2, "L": 20}])
        'The decided instances had 3 choices of (n, L). The largest were (2, 20), (16, 1).'
    """
    rows = sorted({tuple(frame[name] for name in names) for frame in frames})
    if len(rows) == 1:
        return f"The decided instances had {', '.join(f'{name} = {frames[0][name]}' for name in names)}."
    largest = [row for row in rows if sum(all(map(operator.le, row, other)) for other in rows) == 1]
    listed = ", ".join(f"({', '.join(map(str, row))})" for row in largest)
    verb = "were" if largest[1:] else "was"
    return f"The decided instances had {len(rows)} choices of ({', '.join(names)}). The largest {verb} {listed}."


def _promise(herd: Herd) -> tuple[bool, bool, bool, float]:
    """Return a key that sorts the herds which are most likely to hold a counterexample first."""
    return not herd.admissible, herd.flat and herd.best >= 0, herd.spent, herd.best
