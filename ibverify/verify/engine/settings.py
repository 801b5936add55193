"""What a run of checks can be told."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ibverify.data.datasets import Dataset
from ibverify.errors import require_choice, require_integer, require_real

_PAPER_FACTOR = 5


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings that every claim of a run shares.

    `examples` overrides every experiment's own number of instances.

    `timeout` is in seconds for each claim. It is a guard against a hang and no budget: whatever finishes
    does the same work on any machine. `claims` maps an id to that claim's changed settings, and `data` is a
    user's dataset.
    """

    seed: int = 0
    profile: str = "quick"
    examples: int | None = None
    device: str = "auto"
    timeout: float | None = None
    claims: dict[str, dict[str, Any]] = field(default_factory=dict, hash=False)
    data: Dataset | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", require_integer("seed", self.seed, 0))
        require_choice("profile", self.profile, ("quick", "paper"))
        require_choice("device", self.device, ("auto", "cpu", "cuda"))
        if self.examples is not None:
            object.__setattr__(self, "examples", require_integer("examples", self.examples, 1))
        if self.timeout is not None:
            require_real("timeout", self.timeout, 1e-3, 1e8)

    @cached_property
    def data_checksum(self) -> str:
        """A checksum of the samples y·x as float64, and of what the reader said of them."""
        if self.data is None:
            return ""
        digest = hashlib.sha256(self.data.description.encode(errors="backslashreplace"))
        digest.update(np.ascontiguousarray(self.data.z).data)
        return digest.hexdigest()

    @property
    def effort(self) -> int:
        """The factor by which the profile multiplies the number of instances and searches."""
        return _PAPER_FACTOR if self.profile == "paper" else 1

    @property
    def seconds_per_claim(self) -> float:
        return self.timeout or 600.0 * max(self.effort**2, (self.examples or 0) / 100)


@dataclass(frozen=True)
class OnOwnData:
    """An experiment's `cases` that come from a user's dataset, and are none without one.

    `require_usable` raises `InputError` before a run, for data that the experiment cannot take.
    """

    cases: Callable[[Dataset, Settings], Sequence[Any]]
    require_usable: Callable[[Dataset], None]

    def __call__(self, settings: Settings) -> Sequence[Any]:
        return self.cases(settings.data, settings) if settings.data else ()
