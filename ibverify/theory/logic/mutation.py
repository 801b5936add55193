"""Broken versions of a proof, for the checker to reject."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ibverify.theory import formula as f
from ibverify.theory import language as lang
from ibverify.theory.formula import Part
from ibverify.theory.logic.proof import Earlier, Proof, Step


@dataclass(frozen=True)
class BrokenProof:
    """A proof with one change, to which the checker should object at one of the steps `suspects`.

    If `false`, the changed step contradicts an accepted one, so to accept it would be unsound. Otherwise a
    step was left out, and to accept that only shows that the step was not needed.
    """

    proof: Proof
    change: str
    suspects: list[int]
    false: bool


def broken_versions(proof: Proof) -> Iterator[BrokenProof]:
    """Yield the proof with each step contradicted, and with each step left out."""
    reasons = [*(step.reasons for step in proof.steps), proof.closing]

    def with_step(number: int, step: Step) -> Proof:
        return replace(proof, steps=[*proof.steps[: number - 1], step, *proof.steps[number:]])

    for number, step in enumerate(proof.steps, start=1):
        contrary = with_step(number, replace(step, statement=_contrary(step.statement)))
        yield BrokenProof(contrary, f"contradict step {number}", [number], false=True)
        following = enumerate(reasons[number:], start=number + 1)
        later = [other for other, cited in following if step.standing or Earlier(number) in cited]
        yield BrokenProof(with_step(number, Step(f.equal(0, 0), ())), f"skip step {number}", later, false=False)


def _contrary(node: Part) -> Part:
    """Reverse the last inequality, or put the last equation off by one."""
    if type(node) in f.OPPOSITE:
        return f.OPPOSITE[type(node)](*node.args)
    if isinstance(node, f.Equal):
        return f.Equal(node.args[0], f.Plus(node.args[1], f.term(1)))
    if isinstance(node, lang.Every | lang.ForAll | f.Implies | f.AllOf):
        return type(node)(*node.args[:-1], _contrary(node.args[-1]))
    return f.Not(node)
