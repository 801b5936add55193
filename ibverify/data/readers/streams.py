"""Open a file as bytes or text, gzipped or not, in whatever encoding it was saved."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from ibverify.data.readers.limits import MOST_BYTES, MOST_LINE, MOST_LINES, MOST_PAIRS, MOST_VALUES, require_at_most
from ibverify.errors import InputError

_CHUNK = 1 << 20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for its unpacked bytes."""
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as stream:
            yield cast(IO[bytes], stream)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}). Download or compress it again.") from None


def opening(path: Path, size: int = 4096) -> bytes:
    """Return the first unpacked bytes of a file."""
    with opened(path) as stream:
        return stream.read(size)


def require_unpacked_bytes(path: Path, name: str) -> None:
    """Refuse a file that unpacks to too much. It must be unpacked to know: gzip stores the size modulo 4 GiB."""
    with opened(path) as stream:
        while stream.read(_CHUNK):
            require_at_most(name, stream.tell(), MOST_BYTES, "bytes")


@dataclass(frozen=True)
class Text:
    """A text file that is within the limits. `rows` counts its lines that are not empty."""

    path: Path
    name: str
    encoding: str
    rows: int

    @property
    def notes(self) -> tuple[str, ...]:
        return ("The text is not UTF-8, and was read as Windows-1252.",) if self.encoding == "cp1252" else ()

    @contextmanager
    def lines(self) -> Iterator[IO[str]]:
        errors = "backslashreplace" if self.encoding == "cp1252" else "strict"
        with opened(self.path) as stream, io.TextIOWrapper(stream, self.encoding, errors) as text:
            yield text

    def head(self) -> list[str]:
        """Return enough of the first lines to tell the layout from."""
        head, size, filled = [], 0, 0
        with self.lines() as lines:
            for line in lines:
                head.append(line)
                size, filled = size + len(line), filled + bool(line.strip(" ,;\t\n"))
                if (
                    filled >= 200
                    or (filled >= 12 and size > 100_000)
                    or size > (4_000_000 if filled >= 3 else 3 * MOST_LINE)
                ):
                    break
        return head


def survey(path: Path, name: str) -> Text:
    """Find a text file's encoding and size, so that a file past the limits is refused before any of it is parsed."""
    require_at_most(name, path.stat().st_size, MOST_BYTES, "bytes")
    encoding = _encoding(opening(path), name)
    try:
        return _counted(Text(path, name, encoding, 0))
    except UnicodeError:
        if encoding != "utf-8-sig":
            raise InputError(f"{name} starts as {encoding.upper()} but is damaged. Save it again as UTF-8.") from None
    return _counted(Text(path, name, "cp1252", 0))


def _encoding(start: bytes, name: str) -> str:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > 0.35 * len(start) and min(even, odd) < 0.02 * len(start):
        return "utf-16-le" if odd > even else "utf-16-be"
    if sum(byte < 9 or 13 < byte < 27 for byte in start) > 4 + len(start) // 50:
        raise InputError(f"{name} is neither text nor an .npz or IDX file. Save the data as CSV, or with numpy.savez.")
    return "utf-8-sig"


def _counted(text: Text) -> Text:
    size = breaks = rows = length = separators = pairs = 0
    with text.lines() as stream:
        while chunk := stream.read(_CHUNK):
            size, breaks = size + len(chunk), breaks + chunk.count("\n")
            separators += max(chunk.count(mark) if mark in chunk else 0 for mark in ",;\t")
            pairs += chunk.count(":") if ":" in chunk else 0
            require_at_most(text.name, pairs, MOST_PAIRS, "index:value pairs")
            require_at_most(text.name, size, MOST_BYTES, "bytes")
            require_at_most(text.name, breaks, MOST_LINES, "lines")
            require_at_most(text.name, separators, MOST_VALUES, "values")
            first, *others = chunk.split("\n")
            require_at_most(text.name, length + len(first), MOST_LINE, "characters in a line")
            rows += bool(first and not length) + len(others) - others.count("")
            length = len(others[-1]) if others else length + len(first)
    return Text(text.path, text.name, text.encoding, rows)
