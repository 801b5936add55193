"""Python's garbage collector, set for a process that does nothing but check claims."""

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_less() -> None:
    """Collect cycles seldom, and not at all as the process exits.

    sympy, scipy and torch make hundreds of thousands of objects that stay for good. Walking them again and again
    takes a third of a small check. A library call leaves its caller's collector alone.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
