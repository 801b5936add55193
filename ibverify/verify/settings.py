"""What a run of checks can be told."""

import hashlib
from dataclasses import dataclass

import numpy as np

from ibverify.errors import require_choice, require_integer, require_real

_PAPER_FACTOR = 5


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`examples` overrides every experiment's own number of instances.

    `timeout` is in seconds for each claim. It is a guard against a hang and no budget: whatever finishes
    does the same work on any machine.
    """

    seed: int = 0
    profile: str = "quick"
    examples: int | None = None
    device: str = "auto"
    timeout: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", require_integer("seed", self.seed, 0))
        require_choice("profile", self.profile, ("quick", "paper"))
        require_choice("device", self.device, ("auto", "cpu", "cuda"))
        if self.examples is not None:
            object.__setattr__(self, "examples", require_integer("examples", self.examples, 1))
        if self.timeout is not None:
            require_real("timeout", self.timeout, 1e-3, 1e8)

    @property
    def effort(self) -> int:
        return _PAPER_FACTOR if self.profile == "paper" else 1

    @property
    def seconds_per_claim(self) -> float:
        return self.timeout or 600.0 * max(self.effort**2, (self.examples or 0) / 100)


def random_stream(seed: int, *key: object) -> np.random.Generator:
    """A generator that depends on the seed and the key alone, and not on what else has run."""
    digest = hashlib.sha256(repr(key).encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:16])])
