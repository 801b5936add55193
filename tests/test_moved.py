"""Programs written against the first release keep importing."""

from importlib import import_module

import pytest

import ibverify
from ibverify import moved


@pytest.mark.parametrize(
    ("path", "name", "home"),
    [
        ("verify.properties", "instances", "verify.properties"),
        ("verify.conjectures.explorer", "Explorer", "verify.engine.explorer"),
        ("verify.conjectures.vocabulary", "Vocabulary", "verify.statements.vocabulary"),
        ("verify.results", "Run", "verify.runs.run"),
        ("verify.results", "Verdict", "verify.engine.results"),
        ("verify.engine", "Trial", "verify.engine.trial"),
        ("verify.report", "report", "verify.report.page"),
        ("verify.output", "write_files", "output.folders"),
        ("numerics.data", "load_dataset", "data.datasets"),
        ("numerics.cnn.solver", "max_margin", "studies.cnn.optimum"),
    ],
)
def test_an_old_path_gives_the_same_object(path, name, home):
    assert getattr(import_module(f"ibverify.{path}"), name) is getattr(import_module(f"ibverify.{home}"), name)


def test_every_old_path_leads_to_modules_that_exist():
    for path, homes in moved._HOMES.items():
        old = import_module(f"{ibverify.__name__}.{path}")
        assert all(import_module(f"ibverify.{home}") for home in homes)
        assert not hasattr(old, "no_such_name")
