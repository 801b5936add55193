"""The public names: each is documented, its example runs, and every error of ours has one base class."""

import doctest
import inspect
import pkgutil
from importlib import import_module

import numpy as np
import pytest

import ibverify
from ibverify import claims

FUNCTIONS = [name for name in ibverify.__all__ if inspect.isfunction(getattr(ibverify, name))]
SHOWN = {name: getattr(home, name) for home in (ibverify, claims) for name in home.__all__}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_documents_its_arguments_and_shows_a_call(name):
    text = inspect.getdoc(getattr(ibverify, name))
    parameters = inspect.signature(getattr(ibverify, name)).parameters
    assert [parameter for parameter in parameters if parameter not in text] == []
    assert f"{name}(" in text.partition("Example")[2]


@pytest.mark.parametrize(
    "name", [name for name, value in SHOWN.items() if ">>>" in (value.__doc__ or "") and name != "Array"]
)
def test_the_example_in_a_docstring_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if name == "certify":  # Its example holds without Coq too, and test_certify.py spends the time to compile.
        monkeypatch.setenv("PATH", str(tmp_path))
    scope = SHOWN | {"ibverify": ibverify, "np": np}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(SHOWN[name]), scope, name, None, None)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example).failed == 0


def test_every_error_of_ours_is_an_ibverify_error():
    names = (module.name for module in pkgutil.walk_packages(ibverify.__path__, "ibverify."))
    values = [value for name in names if "__main__" not in name for value in vars(import_module(name)).values()]
    errors = {it for it in values if isinstance(it, type) and issubclass(it, Exception) and "ibverify" in it.__module__}
    assert ibverify.ProofError in errors
    assert [error for error in errors if not issubclass(error, ibverify.IbverifyError)] == []
