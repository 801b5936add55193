import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ibverify.deadline import OutOfTime, deadline
from ibverify.ledger.index import find_claim
from ibverify.proofs.checker import Checker
from ibverify.runs.examiner import Examiner
from ibverify.runs.units import Unit
from ibverify.verify.engine.settings import Settings


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


@pytest.fixture(params=["main thread", "another thread", "no alarm, as on Windows"])
def somewhere(request, monkeypatch):
    if "Windows" in request.param:
        monkeypatch.delattr(signal, "setitimer", raising=False)
    with ThreadPoolExecutor(1) as pool:
        yield lambda call: pool.submit(call).result() if "another" in request.param else call()


def test_a_proof_that_hangs_is_stopped(somewhere, monkeypatch):
    monkeypatch.setattr(Checker, "check", lambda *_: spin(20))
    unit = Unit(find_claim("cnn.linearity"), is_proof=True)
    outcome = somewhere(lambda: Examiner(Settings(timeout=0.02)).perform(unit))
    assert "--timeout" in outcome.objection


def test_nothing_is_raised_once_the_block_is_left(somewhere):
    def work():
        with deadline(0.2):
            pass
        spin(0.25)
        with pytest.raises(OutOfTime), deadline(20), deadline(0.01):
            spin(20)

    somewhere(work)
