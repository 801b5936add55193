"""Holding the written-out form of a lemma, in which Coq can see no mistake, to the reference evaluator."""

from fractions import Fraction
from typing import Any

import numpy as np

from ibverify.errors import DisagreementError
from ibverify.language.claim import Claim
from ibverify.language.entries import entrywise
from ibverify.language.evaluation import Evaluation
from ibverify.language.interval import Interval
from ibverify.language.notation import as_text
from ibverify.reference.numbers import Number, number, working
from ibverify.reference.reading import BITS
from ibverify.verify.lemmas.instances import Sizes, in_words, instance_of
from ibverify.verify.lemmas.recheck import reference_sides
from ibverify.verify.lemmas.written_out import WrittenOut


def require_same_sides(claim: Claim, sizes: Sizes, rng: np.random.Generator) -> None:
    """Raise `DisagreementError` unless each side of each comparison has one value in both, at a few random points.

    The points need not meet the hypotheses. Two are positive, where roots and powers have values.
    """
    written = WrittenOut(claim, sizes)
    for least in (1, 1, -40, -40):
        drawn = {unknown: Fraction(int(rng.integers(least, 40)) or 1, 17) for unknown in written.numbers}
        at = Evaluation({unknown: (Interval.point(value),) for unknown, value in drawn.items()})
        evaluated = entrywise(lambda term, at=at: at.value(term)[0])
        instance = instance_of(
            {it: sizes[it] if it in sizes else evaluated(value) for it, value in written.values.items()}
        )
        theirs = [comparison for part in reference_sides(claim, instance) for comparison in part]
        for (statement, *ours), comparison in zip(written.compared, theirs, strict=False):
            for side, other in zip(ours, (comparison.left, comparison.right), strict=True):
                if _differ(evaluated(side), other):
                    raise DisagreementError(
                        f"At {in_words(instance, digits=6) or 'its one instance'}, the reference evaluator gives a "
                        f"side of {as_text(statement)} another value than the form that was proved. This is a fault in "
                        "ibverify. Please report it with the statement."
                    )


def _differ(ours: Any, theirs: Any) -> bool:
    if not isinstance(theirs, Number | np.ndarray):
        return False
    theirs = np.array(theirs, dtype=object)
    with working(BITS, 1e6):
        for enclosure, other in zip(np.ravel(ours), np.ravel(theirs), strict=False):
            if enclosure:
                low, high = (number(str(end)).middle for end in (enclosure.low, enclosure.high))
                allowance = other.error + abs(other.middle) * 1e-20
                if not low - allowance <= other.middle <= high + allowance:
                    return True
    return bool(np.shape(ours) != np.shape(theirs))
