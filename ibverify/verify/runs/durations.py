"""Roughly how long each unit takes, for the estimate before a run and to start the longest first."""

import json
from functools import cache
from importlib import resources

from ibverify.verify.engine.settings import Settings
from ibverify.verify.runs.units import Unit


def expected_seconds(unit: Unit, settings: Settings) -> float:
    """On one core of the machine that `scripts/record_durations.py` last ran on. Changed settings are ignored."""
    return float(_recorded().get(settings.profile, {}).get(unit.name, 0.3 * settings.effort))


def spoken(seconds: float) -> str:
    minutes = max(1, round(seconds / 60))
    return f"{minutes / 60:.1f} hours" if minutes > 90 else f"{minutes} minute{'s' * (minutes > 1)}"


@cache
def _recorded() -> dict[str, dict[str, float]]:
    return dict(json.loads((resources.files("ibverify.verify.runs") / "durations.json").read_text(encoding="utf-8")))
