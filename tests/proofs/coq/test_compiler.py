import shutil
import sys

import pytest

from ibverify.proofs.coq.compiler import axioms_in, compiling, coq_version
from ibverify.proofs.coq.project import Source

needs_coq = pytest.mark.skipif(not shutil.which("coqc"), reason="Coq is not installed")


def answers(*texts, timeout=600):
    """Compile files of which each needs the one before, and in which each line is a step."""
    with compiling(1, timeout) as compiler:
        for number, text in enumerate(texts):
            pieces = tuple((f"step {place}", line) for place, line in enumerate(text.splitlines(), 1))
            compiler.submit(f"theorems/t{number}.v", Source(tuple(compiler.answers), pieces))
        return [answer.result() for answer in compiler.answers.values()]


@needs_coq
def test_a_theorem_that_rests_on_an_unproved_one_is_refused():
    (answer,) = answers("Lemma gap : False. Admitted.\nLemma all : 0 = 1. destruct gap. Qed.\nPrint Assumptions all.")
    assert answer.reason == "It rests on gap, which Coq has not proved."


@needs_coq
def test_a_refusal_names_its_step_also_for_the_files_that_need_it():
    right, wrong, later = answers("Check 0.", "Check 0.\nCheck (0 : bool).\nCheck 1.", "Check 2.")
    assert right.compiled
    assert (wrong.place, wrong.compiled) == ("step 2", b"")
    assert later == wrong


@needs_coq
def test_coq_is_stopped_when_its_time_is_up():
    (answer,) = answers("Goal True. do 2000000000 idtac.", timeout=0.2)
    assert "did not finish in 0.2 seconds" in answer.reason


LISTED = "Axioms:\nReals.sig_not_dec : forall P : Prop,\n    {~ ~ P} + {~ P}\ngap\n  : False\n"
THEOREM = "Lemma all : 0 = 0. easy. Qed.\nPrint Assumptions all."


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_the_axioms_are_read_however_lines_end(newline):
    assert axioms_in(LISTED.replace("\n", newline)) == ("Reals.sig_not_dec", "gap")
    assert axioms_in(f"Closed under the global context{newline}") == ()


@pytest.mark.parametrize(
    "output",
    [
        "",
        "Axioms:\n",
        "Assumptions:\ngap : False\n",
        "Axioms:\n  gap : False\n",
        "Axioms:\nclassic : P\nloop is assumed to be guarded.\n",
        "Closed under the global context\ngap : False\n",
        LISTED + "Closed under the global context\n",
        "\x1b[1m" + LISTED,
        LISTED.encode("utf-16").decode(errors="replace"),
    ],
)
def test_any_other_output_is_not_understood(output):
    assert axioms_in(output) is None


@pytest.fixture
def rocq(tmp_path, monkeypatch):
    """Return a function that makes a script the only program on the path. It takes the arguments that Rocq 9 does."""
    if sys.platform == "win32":
        pytest.skip("The stand-in for Rocq is a shell script")

    def install(compiles):
        script = f'case "$1" in --print-version) echo 9.2 5.3.0;; compile) shift; {compiles};; *) exit 1;; esac'
        (tmp_path / "rocq").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "rocq").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return install


@needs_coq
def test_rocq_serves_where_there_is_no_coqc(rocq):
    rocq(f'exec "{shutil.which("coqc")}" "$@"')
    (answer,) = answers(THEOREM)
    assert (coq_version(), answer.reason, bool(answer.compiled)) == ("9.2", "", True)


@pytest.mark.parametrize(
    ("compiles", "says"),
    [
        (r": > theorems/t0.vo; printf 'Axioms:\r\ngap : False\r\n'", "It rests on gap"),
        (": > theorems/t0.vo", "not understood"),
        ("echo Closed under the global context", "not understood"),
        ("echo 'Error: Cannot find a physical path bound to logical path ZArith.' >&2; exit 1", "libcoq-stdlib"),
    ],
)
def test_an_answer_that_shows_nothing_is_a_refusal(rocq, compiles, says):
    rocq(compiles)
    assert says in answers(THEOREM)[0].reason
