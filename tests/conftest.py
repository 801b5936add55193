import runpy
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import ibverify
from ibverify.cli import main

settings.register_profile(
    "ibverify",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("ibverify")

# Our pytest plugin would collect these files of lemmas, many of which are false. Tests read them instead.
collect_ignore_glob = ["data/*.lemmas"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under pytest-xdist, one process takes every test that needs the full run."""
    for item in items:
        if "ledger_run" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.xdist_group("ledger"))


@pytest.fixture(scope="session")
def ledger_run():
    """The one full run that the test suite makes."""
    return ibverify.check_all()


@pytest.fixture(scope="session")
def ledger_report(ledger_run, tmp_path_factory):
    """The page of that run."""
    return ibverify.report(ledger_run, out=tmp_path_factory.mktemp("report"))


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process: (exit status, stdout, stderr)."""

    def run(*arguments):
        monkeypatch.setenv("COLUMNS", "80")
        monkeypatch.setattr(sys, "argv", ["ibverify", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def stand_in_gpu(monkeypatch):
    """Make torch find a GPU, which is the stand-in of stand_in_gpu.py."""
    device = runpy.run_path(str(Path(__file__).with_name("stand_in_gpu.py")))["StandInGpu"]()
    device.pose_as_cuda(monkeypatch)
    with device:
        yield device


@pytest.fixture(params=["stand-in", "real"])
def gpu(request):
    """Run a test on the stand-in, which it must use, and again on a real GPU where there is one."""
    import torch

    if request.param == "real":
        if not torch.cuda.is_available():
            pytest.skip("torch finds no GPU")
        yield
    else:
        device = request.getfixturevalue("stand_in_gpu")
        yield
        assert device.calls, "nothing ran on the device"
