"""`ibverify lemma` against Hypothesis with `target()`, on the false lemmas of the tests. Times are CPU seconds.

python benchmarks/lemmas.py [SECONDS]

Hypothesis gets the same help as our search: types and hypotheses are built into the numbers that it draws, and it
targets the same slack. It has SECONDS for each lemma, 10 by default. Its time is that of the first violation in floats,
and ours includes confirming and shrinking.
"""

import statistics
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, Phase, given, seed, settings, target
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import ibverify
from ibverify.language import slack
from ibverify.language.lemmas.clauses import read_lemmas
from ibverify.numerics.device import single_thread
from ibverify.verify.lemmas.landscape import Landscape
from ibverify.verify.lemmas.parameters import Parameters
from ibverify.verify.lemmas.sizes import SizeSpace

FOLDER = Path(__file__).parents[1] / "tests" / "data" / "lemmas"


class Finished(BaseException):
    """Ends Hypothesis's run."""


def by_hypothesis(lemma, budget):
    """Return the time that Hypothesis takes to find a violation, or None."""
    parameters, start, found = Parameters(lemma), time.process_time(), []
    space = SizeSpace(parameters)

    @cache
    def landscape_at(values):
        sizes = dict(zip(space.symbols, values, strict=True))
        with suppress(ibverify.IbverifyError):
            return Landscape(parameters, sizes, slack.as_term(lemma.states), 100_000) if space.allows(sizes) else None

    @seed(0)
    @settings(
        max_examples=2000,
        deadline=None,
        database=None,
        phases=(Phase.generate, Phase.target),
        suppress_health_check=list(HealthCheck),
    )
    @given(st.data())
    def search(data):
        if landscape := landscape_at(tuple(data.draw(st.integers(1, 5) | st.integers(1, 32)) for _ in space.symbols)):
            point = data.draw(arrays(float, (1, landscape.width), elements=st.floats(-10, 10)))
            survey = landscape.survey(point)
            if survey.lowest(-1e-9):
                found.append(time.process_time() - start)
                raise Finished
            if time.process_time() - start > budget:
                raise Finished
            if survey.lowest():
                target(-float(survey.height[0]))

    with suppress(Finished), np.errstate(all="ignore"), single_thread():
        search()
    return found[0] if found else None


def by_ibverify(lemma):
    start = time.process_time()
    verdict = ibverify.lemma(lemma).verdict
    return time.process_time() - start if verdict == "refuted" else None


if __name__ == "__main__":
    budget = float(sys.argv[1]) if sys.argv[1:] else 10
    lemmas = read_lemmas((FOLDER / "false.lemmas").read_text("utf-8"))
    lemmas += [it for it in read_lemmas((FOLDER / "textbook.lemmas").read_text("utf-8")) if it.expected == "fails"]
    ibverify.lemma("for x: real; show min(abs(v) for v: real if v >= x) >= 1")  # This loads the libraries.
    times = []
    for lemma in lemmas:
        times.append((by_ibverify(lemma), by_hypothesis(lemma, budget)))
        print(f"{lemma.id:36}", *("  missed" if it is None else f"{it:6.2f} s" for it in times[-1]), flush=True)
    both = [pair for pair in times if None not in pair]
    for name, column in zip(("ibverify", "Hypothesis"), zip(*times, strict=True), strict=True):
        refuted = [it for it in column if it is not None]
        print(f"{name}: {len(refuted)} of {len(times)} refuted, in a median of {statistics.median(refuted):.2f} s")
    print(f"Where both succeed, we take {statistics.median(ours / theirs for ours, theirs in both):.1f}x as long.")
