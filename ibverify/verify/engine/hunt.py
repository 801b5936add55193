"""The search for a counterexample: breed instances on estimates, and measure the most promising."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from ibverify.errors import SolverError
from ibverify.numerics.arrays import Array, Indices
from ibverify.numerics.seeds import random_stream
from ibverify.theory import formula as f
from ibverify.theory.evaluation import Evaluation, Outcome, Truth, judge
from ibverify.theory.notation import as_text
from ibverify.verify.engine.estimates import TIE, slack
from ibverify.verify.engine.explorer import Explorer, Frame, Reading
from ibverify.verify.engine.herd import Herd
from ibverify.verify.engine.instances import fingerprint
from ibverify.verify.engine.measurement import Measurement
from ibverify.verify.engine.settings import Settings

EXAMPLES = 60
_FEWEST_EXAMPLES = 10  # Where instances are large.
_DRAWS_PER_EXAMPLE = 5
_FRAMES = 64
_MEASUREMENTS = 10  # For each search.
_EFFORTS = (1.0, 0.5, 0.3)  # From the sharpest measurements to the loosest.
_CLEAR = -1e-3


@dataclass(frozen=True)
class Finding:
    """`doubt` says why an undecided instance may be a counterexample, if it may."""

    instance: Any
    outcome: Outcome
    measurement: Measurement | None
    frame: Frame | None
    doubt: str = ""


class _Found(Exception):
    """Ends a search as soon as it has a counterexample."""


class Hunt:
    """After `run`, `shortfalls` holds every reason why the absence of a counterexample would mean too little."""

    def __init__(self, explorer: Explorer, settings: Settings) -> None:
        self.explorer, self.claim, self.settings = explorer, explorer.claim, settings
        self.findings: dict[str, Finding] = {}
        self.violation: Finding | None = None
        self.shortfalls: list[str] = []
        self._rng = random_stream(settings.seed, "conjecture")
        self._grid = explorer.grid()
        self._allowance = 0.0
        self._edges = [
            comparison
            for part in (self.claim.states, *self.claim.given)
            for comparison in sorted(part.atoms(f.Comparison), key=as_text)
            if not (isinstance(comparison, f.Equal) or self._is_fixed(comparison))
            if comparison not in f.conjuncts(self.claim.states)
        ]

    def run(self, leads: Iterable[Any] = ()) -> None:
        """`leads` are instances to measure if the search itself finds nothing."""
        allowed = self._admissible()
        looseness = self._grid["looseness"][allowed]
        levels = [allowed[looseness == level] for level in np.unique(looseness)]
        rows = allowed[looseness < 2] if (looseness < 2).any() else allowed
        with suppress(_Found):
            for level, effort in zip(levels, _EFFORTS, strict=False):
                self._search(level, effort * self.settings.effort)
            if len(rows):
                self._survey(rows)
            else:
                self.shortfalls.append(f"No sizes within reach meet the hypotheses. {self.explorer.limits}")
            for lead in (*self.explorer.landmarks(), *leads):
                self._probe(lead, None)
        if self.violation:
            self._simplify(rows)
        self.shortfalls += dict.fromkeys(found.doubt for found in self.findings.values() if found.doubt)

    def having(self, outcome: Outcome) -> list[Finding]:
        return [found for found in self.findings.values() if found.outcome is outcome]

    def _is_fixed(self, statement: f.Formula) -> bool:
        return all(symbol.name in self._grid for symbol in statement.atoms(f.Named))

    def _admissible(self) -> Indices:
        """The rows of the grid that no hypothesis rules out, the smallest first."""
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
        """The smallest, and then without end: the axes in any order, each with a value that is left.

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
        """Those that differ along one axis, with the axes taking turns."""
        differs = np.array([self._grid[axis][rows] != frame[axis] for axis in self.explorer.axes])
        lines = [self._rng.permutation(rows[along & (differs.sum(axis=0) == 1)]).tolist() for along in differs]
        return (self._frame(row) for turn in zip_longest(*lines) for row in turn if row is not None)

    def _herds(self, frames: Iterable[Frame], target: f.Formula, work: float) -> Iterator[Herd]:
        for frame in frames:
            edge = self._edges[self._rng.integers(len(self._edges))] if self._edges else None
            yield Herd(self.explorer, frame, target, edge, self._rng)
            if (work := work - self.explorer.work(frame) ** 0.5) <= 0:
                return

    def _search(self, rows: Indices, effort: float) -> None:
        """Many frames get a little breeding, and the best of them, and their neighbours, much more."""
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
                return
            self._allowance = np.inf
            for herd in self._bred(herds[: 1 + int(5 * effort)], 40)[: 1 + int(2 * effort)]:
                for caution in self.explorer.cautions:
                    herd.reconsider(caution)
                    herd.breed(20)
                    self._confirm(herd)

    def _bred(self, herds: Iterable[Herd], generations: int) -> list[Herd]:
        """A herd whose estimates see a violation is measured. If that fails twice, it gives way to the others."""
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
        """Ordinary instances, which owe nothing to the estimates but that they meet the hypotheses."""
        wanted = self.settings.examples or EXAMPLES * self.settings.effort
        limit, work, met = _DRAWS_PER_EXAMPLE * max(wanted, 20), 0.0, 0
        for draws, frame in enumerate(islice(self._frames(rows), limit), start=1):
            (herd,) = self._herds([frame], self.claim.states, 1)
            for _ in range(8):
                herd.breed(0 if herd.admissible else 4)
            if herd.admissible:
                met, work = met + 1, work + self.explorer.work(frame)
                self._try(frame, herd.typical())
            decided = len(self.having(Outcome.SATISFIED))
            costly = not self.settings.examples and work > limit and decided >= _FEWEST_EXAMPLES
            if draws >= min(wanted, 20) and (decided >= wanted or costly):
                return
            if (draws >= 30 and not decided) or work > 10 * limit:
                break
        self.shortfalls.append(
            f"Only {decided} of the {wanted} instances needed were decided in {draws} draws: "
            f"{draws - met + len(self.having(Outcome.EXCLUDED))} did not meet the hypotheses or left a "
            "term undefined, and "
            f"{len(self.having(Outcome.UNDECIDED))} were undecided." + self._advice()
        )

    def _advice(self) -> str:
        """For an equation among the hypotheses that no instance was seen to meet for certain."""
        evaluations = [Evaluation(found.measurement.values) for found in self.findings.values() if found.measurement]
        for part in self.claim.given:
            unmet = all(evaluation.truth(part) is not Truth.TRUE for evaluation in evaluations)
            if isinstance(part, f.Equal) and not self._is_fixed(part) and unmet:
                return f" If {as_text(part)} cannot be met exactly, give a narrow range instead."
        return ""

    def _try(self, frame: Frame, vector: Array) -> None:
        with suppress(SolverError):
            self._probe(self.explorer.instance(frame, vector), frame)

    def _probe(self, instance: Any, frame: Frame | None) -> None:
        if (key := fingerprint(instance)) not in self.findings:
            self.findings[key] = self._examined(instance, frame)
        if self.findings[key].outcome is Outcome.VIOLATED:
            self.violation = self.findings[key]
            raise _Found

    def _examined(self, instance: Any, frame: Frame | None) -> Finding:
        try:
            with np.errstate(all="ignore"):
                measurement = self.explorer.measure(instance)
        except SolverError:
            return Finding(instance, Outcome.UNDECIDED, None, frame)
        outcome = judge(self.claim, measurement.values).outcome
        doubt = self._doubt(measurement) if outcome is Outcome.UNDECIDED else ""
        return Finding(instance, outcome, measurement, frame, doubt)

    def _doubt(self, measurement: Measurement) -> str:
        likely = measurement.likely if isinstance(measurement, Reading) else None
        if likely and judge(self.claim, likely.values).outcome is Outcome.VIOLATED:
            return "It is probably false: a solver's answer violates it, but the error bars are too wide to be sure."
        evaluation = Evaluation(measurement.values, self.claim.resolution)
        if all(evaluation.truth(hypothesis) is Truth.TRUE for hypothesis in self.claim.hypotheses):
            for part in f.conjuncts(self.claim.states):
                strict = part.args[0] if isinstance(part, f.Not) else part
                unsure = isinstance(strict, f.Comparison) and evaluation.truth(part) is Truth.UNKNOWN
                if unsure and evaluation.truth(f.Equal(*strict.args)) is Truth.TIED:
                    return f"The sides of {as_text(part)} can be equal within their error bars. Try <= or >=."
        return ""

    def _simplify(self, rows: Indices) -> None:
        """Look for a counterexample in smaller frames until none is found, and then round its numbers."""
        previous = None
        for _ in range(4):
            assert self.violation is not None
            if self.violation is previous or self.violation.frame is None:
                break
            previous = self.violation
            frame, grid = self.violation.frame, self._grid
            simpler = (grid["size"][rows] < frame["size"]) & (grid["looseness"][rows] <= frame["looseness"])
            if len(smaller := rows[simpler]):
                with suppress(_Found):
                    self._search(smaller, 0.4)
        assert self.violation is not None
        with suppress(_Found):
            for instance in self.explorer.rounder(self.violation.instance):
                self._probe(instance, self.violation.frame)


def _promise(herd: Herd) -> tuple[bool, bool, bool, float]:
    return not herd.admissible, herd.flat and herd.best >= 0, herd.spent, herd.best
