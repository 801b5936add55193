"""A time limit on a block of code, so that a check or a user's file that hangs cannot hold up the run."""

import ctypes
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

_REPEAT_SECONDS = 1.0  # An exception can get lost, in a finaliser for one, so it is raised again and again.


class OutOfTime(BaseException):
    """The time is up. This is no `Exception`, so that a broad `except` inside a measurement cannot swallow it."""


@cache
def _silence_finalisers() -> None:
    """Keep Python from printing a traceback for an `OutOfTime` that gets lost in a finaliser."""
    report = sys.unraisablehook
    sys.unraisablehook = lambda lost: None if isinstance(lost.exc_value, OutOfTime) else report(lost)


@contextmanager
def deadline(seconds: float) -> Iterator[Callable[[], None]]:
    """Raise `OutOfTime` in the block once the time is up, and yield a function that checks the time at once.

    Python code is interrupted in any thread and on any system. A call into a compiled library first has to return.
    In the main thread on Unix, an alarm also ends a call that sleeps or waits.
    """
    end = time.monotonic() + seconds
    _silence_finalisers()

    def poll(*_: object) -> None:
        if time.monotonic() >= end:
            raise OutOfTime

    has_alarm = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    if has_alarm and not signal.getitimer(signal.ITIMER_REAL)[0]:
        previous = signal.signal(signal.SIGALRM, poll)
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds, _REPEAT_SECONDS)
            yield poll
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous or signal.SIG_DFL)
        return
    running = threading.Lock()  # Unlike setting an event, releasing it is one step, which cannot be interrupted.
    running.acquire()
    watcher = threading.Thread(target=_watch, args=(threading.get_ident(), seconds, running), daemon=True)
    try:
        watcher.start()
        yield poll
    finally:
        running.release()
        if watcher.is_alive():
            watcher.join()


def _watch(thread: int, seconds: float, running: "threading.Lock") -> None:
    """Raise `OutOfTime` in another thread, unless that releases the lock in time."""
    while not running.acquire(timeout=min(seconds, threading.TIMEOUT_MAX)):
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(OutOfTime))
        seconds = _REPEAT_SECONDS
