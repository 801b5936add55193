"""The `lemma` command: a verdict on a statement about numbers, vectors and matrices."""

from contextlib import suppress
from dataclasses import dataclass

from ibverify.checks.conjecture import Conjecture
from ibverify.errors import InputError
from ibverify.language import slack
from ibverify.language.claim import Claim
from ibverify.language.interpreter import NoValueError, TooLargeError
from ibverify.language.interval import UndefinedError
from ibverify.language.lemmas.clauses import read_lemmas
from ibverify.language.lemmas.constant import need_of
from ibverify.language.variables import has_constant, is_estimated, is_lemma
from ibverify.numerics.seeds import random_stream
from ibverify.progress import Progress
from ibverify.runs.runner import run_claims
from ibverify.verify.engine.settings import Settings
from ibverify.verify.lemmas.parameters import Parameters
from ibverify.verify.lemmas.sizes import SizeSpace


@dataclass(frozen=True, repr=False)
class LemmaCheck(Conjecture):
    """The verdict on one lemma. `result` holds its counterexample, or its constant, and the rest of the evidence."""


def lemma(
    clauses: str | Claim,
    *,
    seed: int = 0,
    profile: str = "quick",
    examples: int | None = None,
    device: str = "auto",
    timeout: float | None = None,
    progress: Progress | None = None,
) -> LemmaCheck:
    """Prove a lemma, refute it, or test it. docs/lemmas.md describes the language.

    Args:
        clauses: The lemma, with its clauses on lines of their own or separated by semicolons. A `Claim` whose variables
            come from `ibverify.claims.arrays` will do as well.
        seed: The same seed gives the same result.
        profile: "quick", or "paper" to search five times as long.
        examples: How many instances must be decided for a pass.
        device: Where torch searches: "auto", "cpu" or "cuda".
        timeout: The seconds after which the verdict is `inconclusive`.
        progress: Called before each piece of work.

    Returns:
        The verdict, with a counterexample if there is one.

    Raises:
        InputError: If the text cannot be read. The message points at the place.

    Example:
        >>> ibverify.lemma("for A, B: psd(n); given A << B; show A^2 << B^2").verdict.value
        'refuted'
    """
    settings = Settings(seed=seed, profile=profile, examples=examples, device=device, timeout=timeout)
    claim, *others = [clauses] if isinstance(clauses, Claim) else read_lemmas(clauses)
    if others:
        raise InputError(
            "This text holds several lemmas. Save it as FILE.lemmas, and run `ibverify check FILE.lemmas`."
        )
    if not is_lemma(claim):
        raise InputError(f"{claim.id} has quantities without a type. Measure them with @measures, and use `check`.")
    if is_estimated(claim):
        _require_solvable(claim)
    run = run_claims([claim], settings, progress=progress)
    return LemmaCheck(run.claims, run.settings, command=("lemma", clauses) if isinstance(clauses, str) else ())


def _require_solvable(claim: Claim) -> None:
    """Evaluate the lemma once, so that a program that is not convex is refused as any other mistake is."""
    from ibverify.verify.lemmas.landscape import Landscape  # It loads torch.

    parameters, term = Parameters(claim), need_of(claim).term if has_constant(claim) else slack.as_term(claim.states)
    for sizes in SizeSpace(parameters).first(random_stream(0, "sizes"), 4)[-1:]:
        with suppress(NoValueError, TooLargeError, UndefinedError):
            Landscape(parameters, sizes, term, 10_000)
