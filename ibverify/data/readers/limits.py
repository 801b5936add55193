"""Limit the size of what is read. Each limit is checked before the memory is taken."""

from ibverify.errors import InputError
from ibverify.numerics.memory import require_fit

MOST_SAMPLES = 5_000_000
MOST_VALUES = 500_000_000
MOST_FEATURES = 2048 * 2048
MOST_PAIRS = 100_000_000
MOST_PIXELS = 150_000_000
MOST_BYTES = 2_000_000_000
MOST_LINES = 2 * MOST_SAMPLES
MOST_LINE = 20_000_000

_REMEDY = "Save a part of it."


def require_at_most(name: str, count: int, most: int, what: str, remedy: str = _REMEDY) -> None:
    if count > most:
        shown = f"{min(count, 10**18):,}"
        raise InputError(f"{name} is too large: it has at least {shown} {what}, and the limit is {most:,}. {remedy}")


def require_size(name: str, samples: int, features: int, remedy: str = _REMEDY) -> None:
    """Refuse an array of this size if it is past a limit or does not fit in memory."""
    require_at_most(name, samples, MOST_SAMPLES, "samples", remedy)
    require_at_most(name, features, MOST_FEATURES, "values a sample", remedy)
    require_at_most(name, samples * features, MOST_VALUES, f"values ({samples:,} samples of {features:,})", remedy)
    require_fit(8 * samples * features, f"Reading {name}", remedy)
