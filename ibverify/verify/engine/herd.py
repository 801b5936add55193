"""A population of vectors in one frame, bred toward a violation of one part of a conjecture."""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from ibverify.language.formula import Formula
from ibverify.numerics.arrays import Array
from ibverify.verify.engine.estimates import TIE, Estimates, slack
from ibverify.verify.engine.explorer import Explorer, Frame

_TIED = 1.2  # A tie is usually exact and leads nowhere, so it ranks below every slack.
_OUTSIDE = 2.0


@dataclass(eq=False)
class Herd:
    """The best vectors so far for one choice of sizes, which evolve toward a violation of `target`.

    `scores` is each vector's estimated slack, the least first. It is above 2 where a vector misses the hypotheses.

    Where the slack is flat, as an accuracy's is, the herd drifts to where the comparison `edge` changes sides.
    """

    explorer: Explorer
    frame: Frame
    target: Formula
    edge: Formula | None
    rng: np.random.Generator
    caution: float = field(init=False)
    flat: bool = field(init=False)
    spent: bool = False
    vectors: Array = field(init=False)
    scores: Array = field(init=False)

    def __post_init__(self) -> None:
        self.caution = self.explorer.cautions[0]
        self._first = self._fresh()
        self._first_scores = self._scored(self._first)
        inside = self._first_scores[self._first_scores < _OUTSIDE]
        self.flat = len(inside) > 1 and float(np.ptp(inside)) < 1e-5
        self._keep(self._first, self._first_scores)

    def undefined(self) -> Array:
        """Return those of the first vectors that seem to meet the hypotheses and to leave the target undefined."""
        with np.errstate(all="ignore"):
            estimates = {**self.frame, **self.explorer.estimate(self.frame, self._first, self.caution)[0]}
            known = np.isfinite(sum(np.asarray(estimates[name], dtype=float) for name in self.explorer.symbols))
            found = known & (self._missed(estimates) == 0) & np.isnan(slack(self.explorer.claim.states, estimates))
        return np.compress(np.broadcast_to(found, len(self._first)), self._first, axis=0)

    @property
    def best(self) -> float:
        return float(self.scores[0])

    @property
    def admissible(self) -> bool:
        """Whether some vector seems to meet the hypotheses."""
        return self.best < _OUTSIDE

    def typical(self) -> Array:
        """Return a vector that meets the hypotheses, and if possible one that was not bred."""
        inside = self._first[self._first_scores < _OUTSIDE]
        return np.asarray(inside[0] if len(inside) else self.vectors[0])

    def breed(self, generations: int) -> None:
        """Make new vectors from the present ones, or now and then afresh, and keep the best."""
        for generation in range(generations):
            children = self._fresh() if generation % 8 == 2 else self._children()
            self._keep(np.vstack([children, self.vectors]), np.concatenate([self._scored(children), self.scores]))

    def reconsider(self, caution: float) -> None:
        """Score the vectors again, by estimates made with this caution."""
        self.caution = caution
        self._keep(self.vectors, self._scored(self.vectors))

    def _fresh(self) -> Array:
        return self.explorer.sample(self.frame, self.rng, self.explorer.population)

    def _children(self) -> Array:
        """Return new vectors, by steps of every length, in some coordinates or along the herd's differences."""
        rng, count = self.rng, self.explorer.population
        parents, first, second = self.vectors[(rng.random((3, count)) ** 2 * len(self.vectors)).astype(int)]
        chosen = rng.random(parents.shape) < np.maximum(rng.random((count, 1)) ** 2, 1.5 / parents.shape[1])
        noise = chosen * rng.standard_normal(parents.shape) * 10 ** rng.uniform(-3.5, 0.3, (count, 1))
        style = rng.random((count, 1))
        steps = np.select(
            [style < 0.35, style < 0.6, style < 0.7],
            [noise, 3 * noise * parents, -parents * chosen * rng.integers(1, 3, (count, 1)) / 2],
            (first - second) * rng.uniform(0, 2, (count, 1)) + noise / 100,
        )
        return np.asarray(parents + steps)

    def _keep(self, vectors: Array, scores: Array) -> None:
        order = np.argsort(scores, kind="stable")[: max(self.explorer.population // 4, 3)]
        self.vectors, self.scores = vectors[order], scores[order]

    def _scored(self, vectors: Array) -> Array:
        """Return each vector's score. Of rival estimates, the one furthest from a violation counts."""
        with np.errstate(all="ignore"):
            rivals = self.explorer.estimate(self.frame, vectors, self.caution)
            scores = reduce(np.maximum, (self._score({**self.frame, **rival}) for rival in rivals))
        return np.asarray(np.nan_to_num(scores + np.zeros(len(vectors)), nan=np.inf))

    def _missed(self, estimates: Estimates) -> Array:
        """Return by how much each vector misses the hypotheses."""
        hypotheses = (slack(hypothesis, estimates) for hypothesis in self.explorer.claim.hypotheses)
        return np.asarray(sum(np.maximum(-held - TIE, 0) for held in hypotheses))

    def _score(self, estimates: Estimates) -> Array:
        missed, gap = self._missed(estimates), slack(self.target, estimates)
        pull = 0.0 if self.edge is None else 1e-6 * np.nan_to_num(np.abs(slack(self.edge, estimates)))
        score = np.where(np.abs(gap) <= 100 * TIE, _TIED, gap) + pull
        return np.where(missed == 0, score, _OUTSIDE + missed)
