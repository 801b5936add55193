import shutil

import pytest

from ibverify.theory.coq.compiler import compiling
from ibverify.theory.coq.project import Source

pytestmark = pytest.mark.skipif(not shutil.which("coqc"), reason="Coq is not installed")


def answers(*texts, timeout=600):
    """Compile files of which each needs the one before, and in which each line is a step."""
    with compiling(1, timeout) as compiler:
        for number, text in enumerate(texts):
            pieces = tuple((f"step {place}", line) for place, line in enumerate(text.splitlines(), 1))
            compiler.submit(f"theorems/t{number}.v", Source(tuple(compiler.answers), pieces))
        return [answer.result() for answer in compiler.answers.values()]


def test_a_theorem_that_rests_on_an_unproved_one_is_refused():
    (answer,) = answers("Lemma gap : False. Admitted.\nLemma all : 0 = 1. destruct gap. Qed.\nPrint Assumptions all.")
    assert answer.reason == "It rests on gap, which Coq has not proved."


def test_a_refusal_names_its_step_also_for_the_files_that_need_it():
    right, wrong, later = answers("Check 0.", "Check 0.\nCheck (0 : bool).\nCheck 1.", "Check 2.")
    assert right.compiled
    assert (wrong.place, wrong.compiled) == ("step 2", b"")
    assert later == wrong


def test_coq_is_stopped_when_its_time_is_up():
    (answer,) = answers("Goal True. do 2000000000 idtac.", timeout=0.2)
    assert "did not finish in 0.2 seconds" in answer.reason
