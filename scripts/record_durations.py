"""Renew the durations behind a run's time estimate, from the units of stored runs.

python scripts/record_durations.py QUICK_RUN PAPER_RUN
"""

import json
import sys
from pathlib import Path

TARGET = Path(__file__).parents[1] / "ibverify" / "runs" / "durations.json"


def durations(folder: str) -> tuple[str, dict[str, float]]:
    profile = json.loads((Path(folder) / "results.json").read_text(encoding="utf-8"))["profile"]
    paths = sorted(Path(folder).glob("units/*.json"), key=lambda path: path.stat().st_mtime)
    units = (json.loads(path.read_text(encoding="utf-8")) for path in paths)
    return profile, {unit["inputs"]["unit"]: round(unit["seconds"], 1) for unit in units}


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    recorded = json.loads(TARGET.read_text(encoding="utf-8")) | dict(map(durations, sys.argv[1:]))
    TARGET.write_text(json.dumps(recorded, indent=0, sort_keys=True) + "\n", encoding="utf-8")
