"""A time limit on a block of code, so that a check that hangs cannot hold up the others."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class OutOfTime(BaseException):
    """The time is up. This is no `Exception`, so that a broad `except` inside a measurement cannot swallow it."""


@contextmanager
def deadline(seconds: float) -> Iterator[Callable[[], None]]:
    """Raise `OutOfTime` in the block once the time is up.

    In the main thread on Unix an alarm interrupts any Python code. Elsewhere, or if the caller has an
    alarm of its own, the block is stopped when it next calls the function that is yielded.
    """
    end = time.monotonic() + seconds

    def poll(*_: object) -> None:
        if time.monotonic() >= end:
            raise OutOfTime

    usable = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    if not usable or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield poll
        return
    previous = signal.signal(signal.SIGALRM, poll)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds, 1.0)
        yield poll
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous or signal.SIG_DFL)
