"""What a paper adds to the explanation of one of its errata.

A paper's stories are the `STORIES` of `verify/<paper>/explanations`, a module or a package. That maps a claim to a
function, which takes the run's counterexample and returns a `Story`, or None for an instance that it cannot describe.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from importlib.resources.abc import Traversable
from importlib.util import find_spec
from typing import Any, TypeAlias

from ibverify.output.figure import Figure
from ibverify.theory.ledger import is_built_in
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
        figure: A figure that shows the cause.
        script: A file of numpy code that recomputes the violation, and exits with an error if it does not show.
        inputs: The instance, as the names that are assigned at the head of that code.
    """

    printed: str = ""
    example: str = ""
    violation: str = ""
    cause: str = ""
    correction: str = ""
    figure: Figure | None = None
    script: Traversable | None = None
    inputs: Mapping[str, Any] = field(default_factory=dict)


Teller: TypeAlias = Callable[[Counterexample], Story | None]


def story_of(result: ClaimResult) -> Story:
    """Return the paper's story of this refutation, which is empty if it has none."""
    module = f"ibverify.verify.{result.id.partition('.')[0]}.explanations"
    if not (result.counterexample and is_built_in(result.claim) and find_spec(module)):
        return Story()
    teller = import_module(module).STORIES.get(result.claim)
    return (teller and teller(result.counterexample)) or Story()
