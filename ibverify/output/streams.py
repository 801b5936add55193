"""The program's stdout and stderr, made so that neither can end a run and only results reach stdout."""

import errno
import io
import os
import sys
from typing import Any, TextIO


class _Unfailing(io.FileIO):
    """A file that drops what it cannot write, as to a closed pipe or a full disk, and remembers why."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.failure = error
            return len(data)


_results: "io.TextIOWrapper[Any] | None" = None


def guard() -> None:
    """Take over the streams of this process where they are pipes or files. A caller's own are left as they are.

    Results get a descriptor of their own, and descriptor 1 leads to stderr, so that whatever a child process or a
    compiled library prints cannot break the JSON. A character that the encoding lacks is printed as its escape.
    """
    global _results
    if _is_redirected(sys.stderr, sys.__stderr__):
        sys.stderr = _unfailing(sys.stderr)
    if _is_redirected(sys.stdout, sys.__stdout__):
        sys.stdout = _results = _unfailing(sys.stdout)
        os.dup2(sys.stderr.fileno() if sys.stderr else os.open(os.devnull, os.O_WRONLY), 1)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")


def keep_for_results() -> None:
    """From now on send every `print` to stderr, also those of a user's threads and exit handlers."""
    if _results:
        sys.stdout = sys.stderr


def results() -> TextIO:
    """Return the stream that results are printed to."""
    return _results or sys.stdout


def failure() -> str:
    """Return why the results could not be printed, or nothing. A reader that has closed its pipe wanted no more."""
    if not _results:
        return ""
    _results.flush()
    error = _results.buffer.raw.failure
    return "" if not error or error.errno in (errno.EPIPE, errno.EINVAL) else str(error.strerror)  # EINVAL on Windows.


def _is_redirected(stream: TextIO | None, original: TextIO | None) -> bool:
    return stream is not None and stream is original and not stream.isatty()


def _unfailing(stream: TextIO) -> "io.TextIOWrapper[Any]":
    stream.flush()
    raw = _Unfailing(os.dup(stream.fileno()), "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, line_buffering=True)
