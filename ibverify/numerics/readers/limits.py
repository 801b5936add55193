"""Limits on the size of what is read. Each is checked before the memory is taken."""

from ibverify.errors import InputError
from ibverify.numerics.memory import require_fit

MOST_SAMPLES = 5_000_000
MOST_VALUES = 500_000_000
MOST_FEATURES = 4096 * 4096
MOST_PIXELS = 150_000_000
MOST_TEXT_BYTES = 2_000_000_000
MOST_LINE_BYTES = 50_000_000


def require_size(name: str, samples: int, features: int, remedy: str) -> None:
    for count, most, what in (
        (samples, MOST_SAMPLES, "samples"),
        (features, MOST_FEATURES, "values a sample"),
        (samples * features, MOST_VALUES, f"values ({samples:,} samples of {features:,})"),
    ):
        if count > most:
            raise InputError(f"{name} is too large: it has {count:,} {what}, and the limit is {most:,}. {remedy}")
    require_fit(8 * samples * features, f"Reading {name}", remedy)
