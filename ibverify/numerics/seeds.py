"""Random numbers that are the same for the same seed, whatever else has run."""

import hashlib

import numpy as np


def random_stream(seed: int, *key: object) -> np.random.Generator:
    """Return a generator that depends on the seed and the key alone, and not on what else has run."""
    digest = hashlib.sha256(repr(key).encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:16])])
