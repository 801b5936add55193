"""`reproduce.py`: a program that prints a violation, and exits with an error if it does not show."""

import inspect
from dataclasses import dataclass

from ibverify.ledger.claim_files import ClaimFile
from ibverify.ledger.index import file_of
from ibverify.verify.engine.results import ClaimResult
from ibverify.verify.explanation.story import Story, story_of

_VERDICT = 'sys.exit(0 if shows else "The violation does not show.")\n'

_REPLAY = '''"""Recheck the counterexample to {id}.

This replays it through ibverify, because its measurement cannot be rewritten in a few lines of numpy.{usage}
"""

import sys
from pathlib import Path

import ibverify

claims = {claims}
found = ibverify.replay(Path(__file__).parent / "counterexamples" / "{id}.json", claims)
print("Replayed through ibverify, with the measurement that found it.", found, sep="\\n")
shows = found.verdict == "refuted"
'''
_HOLDS = "print('holds:', holds)\n"


@dataclass(frozen=True)
class Script:
    """The `source` of a program, and whether it `needs_ibverify` or runs without it."""

    source: str
    needs_ibverify: bool = False


def script_for(result: ClaimResult) -> Script:
    """Return the program that shows a result's counterexample."""
    found = result.counterexample
    assert found is not None
    story = story_of(result)
    if story.script:
        return Script(_from_story(result.id, story))
    if found.code.endswith(_HOLDS):
        return Script(_from_lemma(result.id, found.code))
    return Script(_replay(result, None if found.conjecture else file_of(result.claim)), needs_ibverify=True)


def _from_story(claim_id: str, story: Story) -> str:
    head = f'"""Recompute the counterexample to {claim_id} with numpy alone."""\n\nimport sys\n\nimport numpy as np\n'
    arguments = ", ".join(f"{name}={value!r}" for name, value in story.inputs.items())
    call = f"shows = {story.script[-1].__name__}({arguments})\n"
    return "\n".join([head, *map(inspect.getsource, story.script), call + _VERDICT])


def _from_lemma(claim_id: str, code: str) -> str:
    """Give an exit status to a lemma's code, whose last line prints whether the statement holds."""
    head = f'"""Recompute the counterexample to {claim_id} without ibverify."""\n\nimport sys\n'
    return f"{head}{code}shows = not holds\n{_VERDICT}"


def _replay(result: ClaimResult, file: ClaimFile | None) -> str:
    """Return the program that replays a counterexample, for a claim of the user's with its `file`."""
    usage, claims = "", "None"
    if file:
        usage = "\nIf the file of claims is elsewhere, give its path as the argument."
        path = str(file.path.resolve()) if "__file__" in file.namespace else "claims.py"
        claims = f"sys.argv[1] if sys.argv[1:] else {path!a}"
    return _REPLAY.format(id=result.id, usage=usage, claims=claims) + _VERDICT
