"""Open a file as bytes or text, compressed or not, in whatever encoding it was saved."""

import bz2
import gzip
import io
import lzma
import math
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ibverify.data.readers.limits import MOST_BYTES, MOST_LINE, MOST_LINES, MOST_PAIRS, MOST_VALUES, require_at_most
from ibverify.errors import InputError
from ibverify.numerics.memory import require_fit

COMPRESSED_SUFFIX = r"(?:\.(?:gz|bz2|xz))?$"

_CHUNK = 1 << 20
_COMPRESSIONS: dict[str, tuple[bytes, Callable[[Path], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9]", bz2.open),
    "xz": (rb"\xfd7zXZ", lzma.open),
}
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def compression(path: Path) -> str | None:
    """Name the format in which a file is compressed, if it is."""
    with path.open("rb") as stream:
        start = stream.read(8)
    return next((name for name, (mark, _) in _COMPRESSIONS.items() if re.match(mark, start)), None)


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for its unpacked bytes."""
    kind = compression(path)
    try:
        with _COMPRESSIONS[kind][1](path) if kind else path.open("rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if not kind:
            raise
        raise InputError(f"{path} is a damaged {kind} file ({error}). Download or compress it again.") from None


def opening(path: Path, size: int = 4096) -> bytes:
    """Return the first unpacked bytes of a file."""
    with opened(path) as stream:
        return stream.read(size)


def unpacked_size(path: Path, name: str) -> int:
    """Count a file's unpacked bytes, and refuse too many. No compressed format states their number reliably."""
    if not compression(path):
        return path.stat().st_size
    with opened(path) as stream:
        while stream.read(_CHUNK):
            require_at_most(name, stream.tell(), MOST_BYTES, "bytes")
        return stream.tell()


@dataclass(frozen=True)
class Text:
    """A text file that is within the limits. `content` holds it as UTF-8, and `notes` says if it was not."""

    path: Path
    name: str
    content: bytes
    notes: tuple[str, ...]

    def lines(self) -> IO[str]:
        return io.TextIOWrapper(io.BytesIO(self.content), "utf-8")

    def count_rows(self, start: int = 1) -> int:
        """Count the lines from number `start` on that are neither blank nor comments."""
        return sum(line.lstrip(' ,;|"\t\n')[:1] not in ("", "#") for line in islice(self.lines(), start - 1, None))

    def head(self) -> list[str]:
        """Return enough of the first lines to tell the layout from."""
        head, size, filled = [], 0, 0
        for line in self.lines():
            head.append(line)
            size, filled = size + len(line), filled + bool(line.strip(" ,;\t\n"))
            enough = 100_000 if filled >= 12 else 4_000_000 if filled >= 3 else 3 * MOST_LINE
            if filled >= 200 or size > enough:
                break
        return head


def read_text(path: Path, name: str, encoding: str | None) -> Text:
    """Read a text file in the given encoding, or else in the first of `_ENCODINGS` in which it is valid."""
    from charset_normalizer import from_bytes

    _require_within_limits(path, name)
    with opened(path) as stream:
        saved = stream.read()
    try:
        # The library's statistics are made for prose and misread tables of numbers, so they get one character.
        used = encoding or from_bytes(saved, 1, 1, math.inf, _ENCODINGS, preemptive_behaviour=False)[0].encoding
        text = saved.decode(used)
    except IndexError:
        raise InputError(
            f"{name} is neither text in Unicode or Windows-1252, nor an .npz or IDX file. Name its encoding with "
            "--encoding, or save the data as CSV or with numpy.savez."
        ) from None
    except UnicodeDecodeError as error:
        row = saved[: error.start].decode(used, "replace").count("\n") + 1
        raise InputError(f"{name}, row {row} is not {used} text. Correct it, or give another --encoding.") from None
    note = f"The text is not UTF-8, and was read as {used}; --encoding names another."
    # A NUL means nothing in a table. Without its NULs, Latin text in UTF-16 is the same text in Windows-1252.
    content = text.removeprefix("\ufeff").replace("\0", "").encode(errors="backslashreplace")
    return Text(path, name, content, () if encoding or used.startswith("utf") else (note,))


def _require_within_limits(path: Path, name: str) -> None:
    """Count what a text file holds in one quick pass, so that one past the limits is never held in memory."""
    require_at_most(name, path.stat().st_size, MOST_BYTES, "bytes")
    size = breaks = length = separators = pairs = 0
    with opened(path) as stream:
        for chunk in iter(lambda: stream.read(_CHUNK), b""):
            size, breaks = size + len(chunk), breaks + _commonest(chunk, b"\n\r")
            separators, pairs = separators + _commonest(chunk, b",;\t"), pairs + _commonest(chunk, b":")
            last_break = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
            length = len(chunk) - last_break - 1 + (length if last_break < 0 else 0)
            require_at_most(name, pairs, MOST_PAIRS, "index:value pairs")
            require_at_most(name, size, MOST_BYTES, "bytes")
            require_at_most(name, breaks, MOST_LINES, "lines")
            require_at_most(name, separators, MOST_VALUES, "values")
            require_at_most(name, length, MOST_LINE, "bytes in a line")
    require_fit(3 * size, f"Decoding {name}", "Save a part of it, or save it with numpy.savez.")


def _commonest(chunk: bytes, marks: bytes) -> int:
    """Count the commonest of these marks. Looking for one first is much quicker than counting none."""
    return max(chunk.count(mark) if mark in chunk else 0 for mark in marks)
