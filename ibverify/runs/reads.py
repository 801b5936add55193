"""What a piece of work reads from the disk and from its environment, as Python's audit hooks report it.

A read is noted with a stamp of what was found, which may be that nothing was there. A result is out of date as soon as
one stamp differs. A process may keep in memory whatever it has read, in a module or a cache, and use it later without
opening anything. So a result depends on all reads of its process up to its end, and not only on its own.
"""

import hashlib
import os
import site
import sys
import sysconfig
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial, wraps
from importlib.util import find_spec
from itertools import takewhile
from stat import S_ISREG
from typing import Any, TypeAlias
from urllib.parse import unquote, urlsplit

import ibverify

Read: TypeAlias = tuple[str, str, str]
"""The kind of a read, the name of what was read, and its stamp."""

UNSEEN = "unseen"
"""The kind of a read that cannot be followed, such as a child process's. It never counts as unchanged."""

UNSEEN_READERS = (
    *("ctypes", "cv2", "duckdb", "h5py", "lmdb", "netCDF4", "polars", "pyarrow", "safetensors", "soundfile", "xarray"),
    *("read_parquet", "multiprocessing", "Parallel", "ProcessPoolExecutor"),
)
"""Names of what opens files in compiled code or in other processes, where no hook is called."""

_FOLDERS = (*(it for it in site.getsitepackages() if it != sys.prefix), site.getusersitepackages(), *ibverify.__path__)
_LIBRARIES = tuple(os.path.join(folder, "") for folder in _FOLDERS)
INSTALLED = (*_LIBRARIES, os.path.join(sysconfig.get_path("stdlib"), ""), "<frozen")
"""How the files of Python, of libraries and of ibverify begin. Any other file is the user's own."""

# Neither what else lies in the folders that an import searches is an input, nor the line that a warning quotes.
_NO_INPUT = ("<frozen importlib._bootstrap>", f"importlib{os.sep}metadata", f"{os.sep}warnings.py", "traceback.py")
_LISTINGS = ("os.listdir", "os.scandir")
_FILE_EVENTS = ("open", "exec", "tempfile.mkdtemp", "ibverify.stat", *_LISTINGS)
_UNSEEN_EVENTS = ("os.fork", "os.system", "subprocess.Popen", "socket.connect")

_running: list["Recording"] = []


def stamp(kind: str, name: str) -> str:
    """Return text that changes when a "file" does, the names in a "folder", the place of a "module", or a "variable".

    The variable "*" stands for the names of all. A value may be a secret, and so only its checksum is given.
    """
    try:
        if kind == "variable":
            value = sorted(os.environ) if name == "*" else os.environ.get(name)
            return hashlib.sha256(ascii(value).encode()).hexdigest()
        if kind == "module":
            spec = find_spec(name)
            return f"{spec.origin} {stamp('file', spec.origin or '')}" if spec else "absent"
        if kind == "folder":
            return ascii(sorted(set(os.listdir(name)) - {"__pycache__"}))
        found = os.stat(name)
        return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}" if S_ISREG(found.st_mode) else "there"
    except (OSError, ValueError):
        return "absent"


def watch(undo: ExitStack, owner: object, name: str, report: Callable[..., None]) -> None:
    """Replace a function of a module or a class by one that first calls `report`, until `undo` is closed."""
    function = getattr(owner, name)

    @wraps(function)
    def reporting(*arguments: Any, **options: Any) -> Any:
        report(*arguments, *options.values())
        return function(*arguments, **options)

    setattr(owner, name, reporting)
    undo.callback(setattr, owner, name, function)


class Recording:
    """The reads of one process, each once. It begins with those that are `known`, and adds to that set."""

    def __init__(self, known: set[Read]) -> None:
        self.id, self._directory = uuid.uuid4().hex, os.getcwd()
        self._known, self._new, self._length = known, list(known), 0
        self._products: set[str] = set()

    @contextmanager
    def running(self, answer: dict[str, Any]) -> Iterator[None]:
        """Record what any thread reads in a `with` block. Add the new `reads` to the `answer`, and their place.

        Python reports neither a test for a file's existence nor a look at the environment. So the functions in which
        those end are replaced for the while by ones that do report it.
        """
        self._stamped: set[tuple[str, str]] = set()
        self._written = answer["written"]
        _listen()
        with ExitStack() as undo:
            _running.append(self)
            undo.callback(_running.remove, self)
            for name in ("stat", "lstat", "access"):
                watch(undo, os, name, partial(sys.audit, "ibverify.stat"))
            watch(undo, type(os.environ), "__getitem__", lambda _, name: sys.audit("ibverify.variable", name))
            watch(undo, type(os.environ), "__iter__", lambda _: sys.audit("ibverify.variable", "*"))
            os.supports_follow_symlinks.add(os.stat)  # shutil looks it up there.
            undo.callback(os.supports_follow_symlinks.remove, os.stat)
            yield
        self._length += len(self._new)
        answer |= {"reads": self._new, "recording": [self.id, self._length]}
        self._new = []

    def notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Record the read that an audit event stands for, if it is one."""
        if event in _FILE_EVENTS:
            target = arguments[0].co_filename if event == "exec" else arguments[0] or "."
            if not isinstance(target, int):
                self._notice_path(event, os.fsdecode(target), arguments[2] if event == "open" else os.O_RDONLY)
        elif event == "sqlite3.connect":  # It may be named by a URI, and its latest changes lie in a second file.
            path = os.fsdecode(arguments[0])
            path = unquote(urlsplit(path).path) if path.startswith("file:") else path
            self._add("file", path)
            self._add("file", f"{path}-wal")
        elif event == "pickle.find_class" and arguments[0] == "__main__":
            self._add(UNSEEN, f"the unpickled {arguments[1]}")
        elif event == "ibverify.variable" and not _comes_through(_LIBRARIES):
            self._add("variable", os.fsdecode(arguments[0]))
        # What a library imports or starts for itself is its own affair, but for the forks of a data loader.
        elif event == "os.fork" or (event in ("import", *_UNSEEN_EVENTS) and not _comes_through(_LIBRARIES)):
            name = arguments[0].partition(".")[0] if event == "import" else event
            self._add(UNSEEN if name in UNSEEN_READERS + _UNSEEN_EVENTS else "module", name)

    def _notice_path(self, event: str, path: str, flags: int) -> None:
        if not os.path.isabs(path) and os.getcwd() != self._directory:
            path = os.path.abspath(path)
        if flags & (os.O_TRUNC | os.O_EXCL) or event == "tempfile.mkdtemp":
            # No earlier content can be read from now on. A library's look for it, such as Pillow's, was no reading.
            self._products.add(path)
            if ("ibverify.stat", path) in self._stamped and ("open", path) not in self._stamped:
                self._new = [read for read in self._new if read[:2] != ("file", path)]
        if flags & os.O_WRONLY or (path in self._products and event not in _LISTINGS):
            self._written.add(path)
        elif path.startswith((*INSTALLED, "/proc/", "/sys/")) or "__pycache__" in path:
            return
        elif event == "exec" or not _comes_through(_NO_INPUT):
            self._stamped.add((event if _comes_through(_LIBRARIES) else "open", path))
            self._add("folder" if event in _LISTINGS else "file", path)

    def _add(self, kind: str, name: str) -> None:
        if (kind, name) not in self._stamped:
            self._stamped.add((kind, name))  # First, because taking the stamp is a read too.
            read = (kind, name, "like no stamp" if kind == UNSEEN else stamp(kind, name))
            if read not in self._known:
                self._known.add(read)
                self._new.append(read)


@cache
def _listen() -> None:
    """Add the audit hook, once. It cannot be taken away, and does nothing while no recording runs."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        for recording in _running:
            recording.notice(event, arguments)

    sys.addaudithook(hook)


def _comes_through(places: tuple[str, ...]) -> bool:
    """Tell whether code in one of these places is among the calls from the user's nearest line to this event."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    callers = takewhile(lambda file: file.startswith(INSTALLED), files)
    return any(place in file for file in callers if file != __file__ for place in places)
