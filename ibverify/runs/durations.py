"""Roughly how long each unit takes, for the estimate before a run and to start the longest first."""

import json
from functools import cache
from importlib import resources

from ibverify.runs.units import Unit
from ibverify.verify.engine.settings import Settings


def expected_seconds(unit: Unit, settings: Settings) -> float:
    """Return the CPU time that `scripts/record_durations.py` last recorded for a unit, whatever its settings."""
    return float(_recorded().get(settings.profile, {}).get(unit.name, 0.3 * settings.effort))


def spoken(seconds: float) -> str:
    """Return a duration in words, as whole minutes or as hours."""
    minutes = max(1, round(seconds / 60))
    return f"{minutes / 60:.1f} hours" if minutes > 90 else f"{minutes} minute{'s' if minutes > 1 else ''}"


@cache
def _recorded() -> dict[str, dict[str, float]]:
    return dict(json.loads((resources.files("ibverify.runs") / "durations.json").read_text(encoding="utf-8")))
