"""Where ibverify keeps what it can make again: downloads, and notes of what Coq has compiled."""

import os
from pathlib import Path


def cache_root() -> Path:
    """Return the folder that IBVERIFY_CACHE names, or else ibverify's in the user's cache."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ibverify"
    return Path(os.environ.get("IBVERIFY_CACHE") or usual)
