"""What a paper adds to the explanation of one of its errata.

A paper's stories are the `STORIES` of `verify/<paper>/explanations`, a module or a package. That maps a claim to a
function, which takes the run's counterexample and returns a `Story`, or None for an instance that it cannot describe.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, TypeAlias

from ibverify.ledger.index import is_built_in
from ibverify.ledger.papers import STORIES, paper_of
from ibverify.output.figure import Figure, Panel, Series
from ibverify.verify.engine.counterexample import Counterexample
from ibverify.verify.engine.results import ClaimResult


@dataclass(frozen=True, kw_only=True)
class Story:
    """An erratum in its paper's notation. Each text is read by `prose`, and may be left empty.

    Args:
        printed: What the paper says.
        example: The counterexample's instance.
        violation: What the claim needs of that instance, and what was measured.
        cause: Why this is no accident of one instance.
        correction: The corrected statement.
        survives: What still holds. It is told only if the correction holds in the same run.
        figure: A figure that shows the cause.
        script: Functions whose source becomes `reproduce.py`, so they may use nothing but each other and numpy as
            `np`. The last one prints the violation, and returns whether it shows.
        inputs: The instance, as that function's keyword arguments. They are numbers and lists.
    """

    printed: str = ""
    example: str = ""
    violation: str = ""
    cause: str = ""
    correction: str = ""
    survives: str = ""
    figure: Figure | None = None
    script: tuple[Callable[..., Any], ...] = ()
    inputs: Mapping[str, Any] = field(default_factory=dict)


Teller: TypeAlias = Callable[[Counterexample], Story | None]


def measured(found: Counterexample, name: str) -> float:
    """Return the middle of a quantity's interval on a counterexample. For an array it is that of the first entry."""
    low, high = found.values[name][0]
    return float(low + high) / 2


def vector(entries: Iterable[float]) -> str:
    """Return numbers in brackets, for a formula. One that four digits would only round is a fraction if it can be."""

    def written(entry: float) -> str:
        decimal, fraction = f"{entry:.4g}", Fraction(entry).limit_denominator(100)
        return str(fraction) if float(decimal) != entry == float(fraction) else decimal

    return "(" + ", ".join(map(written, entries)) + ")"


def one_panel(caption: str, x_label: str, y_label: str, *series: Series, log_x: bool = False) -> Figure:
    """Return a story's figure. It is named after its claim, and needs no title under the headline."""
    return Figure("", "", caption, (Panel(x_label, y_label, series, log_x=log_x),))


def story_of(result: ClaimResult) -> Story:
    """Return the paper's story of this refutation, which is empty if it has none."""
    if not (result.counterexample and is_built_in(result.claim)):
        return Story()
    teller = STORIES.of(paper_of(result.id), {}).get(result.claim)
    story = (teller and teller(result.counterexample)) or Story()
    return replace(story, figure=replace(story.figure, name=f"{result.id}-note")) if story.figure else story
