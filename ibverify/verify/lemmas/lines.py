"""A proof that is typed line by line: its first false line, or else the step at which the provers stop."""

from collections.abc import Callable
from dataclasses import replace

from ibverify.language.claim import Claim
from ibverify.language.notation import as_text
from ibverify.language.variables import lines_of
from ibverify.verify.engine.results import ClaimResult, Verdict
from ibverify.verify.lemmas.proving import attempt_for, found_for


def first_false_line(claim: Claim, examine: Callable[[Claim], ClaimResult]) -> ClaimResult | None:
    """Judge each line that has no proof as a lemma of its own, and return the first refutation as the whole lemma's."""
    lines = lines_of(claim)
    attempt = attempt_for(claim) if lines else None
    for line in lines[attempt.proved if attempt else 0 :]:
        result = examine(line.alone)
        if result.verdict is Verdict.REFUTED and line is lines[-1]:
            return replace(result, claim=claim)
        if result.verdict is Verdict.REFUTED:
            conclusion = examine(lines[-1].alone)
            is_proved = conclusion.verdict is Verdict.TESTED and found_for(conclusion.claim)
            fared = "proved without it" if is_proved else f"{conclusion.verdict.value} ({conclusion.evidence})"
            remark = f"The first false line is `{line.text}`. The conclusion itself is {fared}."
            return replace(result, claim=claim, remarks=(remark, *result.remarks))
    return None


def with_what_is_left(result: ClaimResult) -> ClaimResult:
    """Return the result on a lemma that passed without a proof, with where the provers stopped and what may help."""
    claim, lines = result.claim, lines_of(result.claim)
    attempt = attempt_for(claim) if result.verdict is Verdict.TESTED else None
    if not attempt or attempt.found:
        return result
    remarks = [f"It cannot use {used.id}, which has no proof." for used in claim.uses if not found_for(used)]
    if lines[attempt.proved :]:
        before = " The lines before it are proved." if attempt.proved else ""
        remarks.append(f"No proof was found of `{lines[attempt.proved].text}`.{before}")
    if attempt.left is not None:
        remarks.append(
            f"An induction starts, but this step is left: {as_text(attempt.left)}. A `have` may close it that states a "
            "stronger bound, or an inequality for each step whose sum telescopes."
        )
    elif lines:
        remarks.append("A further `have` before it, with a smaller step, may close the gap.")
    return replace(result, remarks=(*result.remarks, *remarks))
