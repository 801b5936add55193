"""The machine search for faults in the numerics (scripts/plant_faults.py) counts rightly, and finds few that slip."""

import json
import subprocess
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from ibverify.numerics.cnn import architecture
from ibverify.theory.cnn.regulariser import balanced_norms

SCRIPTS = Path(__file__).parents[2] / "scripts"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the search forks, and limits CPU time and memory")


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return import_module("plant_faults")


def test_only_a_change_above_one_percent_counts(script):
    old = {"cost": 2.0, "gap": 1e-9, "curve": [100.0, 0.1], "certified": True, "multipliers": [1.0]}
    assert not list(script.changes(old, old | {"cost": 2.01, "gap": 5e-9, "curve": [100.0, 0.5], "multipliers": []}))
    for change in ({"cost": 2.03}, {"cost": float("nan")}, {"cost": None}, {"curve": [100.0]}, {"certified": False}):
        assert len(list(script.changes(old, old | change))) == 1


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.soak
def test_each_fate_is_told_from_the_others(script):
    def study():
        weights = architecture.Weights(np.array([3.0, 4.0]), (np.array([1.0, 2.0]),))
        return [weights.balanced().squared_norm, weights.cost, max(0, weights.architecture.reach - 5)]

    with script.single_thread():
        search = script.Search({"norms": study}, [balanced_norms])
        faults = {(fault.function, fault.new): fault for fault in search.candidates()}
        planted = {
            "noticed": ("Weights.balanced", "layer / norm(layer) / common"),
            "missed": ("Weights.cost", "self._log_norm_product()"),  # The one claim here does not use the cost.
            "harmless": ("Architecture.reach", "sum(self.kernel_sizes)"),
            "crash": ("Architecture.for_input", "sizes"),
        }
        assert {fate: search.fate(faults[key])[0] for fate, key in planted.items()} == {fate: fate for fate in planted}
    assert study()[0] == pytest.approx(10 * 5**0.5), "this process keeps its right code"


@pytest.mark.soak
def test_the_claims_notice_the_faults_that_change_a_result(tmp_path):
    """The script prints each fault's fate. Run pytest with -s to see them."""
    out = tmp_path / "faults.json"
    subprocess.run([sys.executable, SCRIPTS / "plant_faults.py", "--out", out], check=False)
    faults = json.loads(out.read_text())["faults"]
    fates = Counter(fault["fate"] for fault in faults)
    assert len(faults) >= 60
    assert fates["noticed"] >= 0.8 * (fates["noticed"] + fates["missed"]) > 0
