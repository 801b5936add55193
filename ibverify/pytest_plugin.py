"""A pytest plugin that runs each claim of a file as a test. Every project loads it, so it imports nothing heavy."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

import ibverify
from ibverify.output.table import printable

_NAMES_FOR_CLAIMS = {"claims", "Claim", "measures"}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("ibverify").addoption("--ibverify-seed", type=int, default=0, help="The seed for files of claims.")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Collect the files of claims in a folder. For a file that is named outright, pytest asks the hook below."""
    if file_path.suffix == ".lemmas":
        return ClaimsFile.from_parent(parent, path=file_path)
    if file_path.name.endswith("_claims.py") and not parent.session.isinitpath(file_path):
        return pytest_pycollect_makemodule(file_path, parent)
    return None


def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.Module | None:
    """Collect a Python file as claims if it imports `ibverify.claims` and is no ordinary test file."""
    if any(map(module_path.match, parent.config.getini("python_files"))):
        return None
    if not _imports_claims(module_path.read_bytes()):
        return None
    return ClaimsModule.from_parent(parent, path=module_path)


def _imports_claims(source: bytes) -> bool:
    """Tell whether a file imports from ibverify what a claim needs. One that mentions it and cannot be parsed does."""
    if b"ibverify" not in source.replace(b"\0", b""):
        return False
    try:
        imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]
    except (SyntaxError, ValueError):
        return True  # Loading it then reports the mistake.
    names = (f"{getattr(node, 'module', '')}.{alias.name}".strip(".") for node in imports for alias in node.names)
    return any(name.startswith("ibverify.") and _NAMES_FOR_CLAIMS & set(name.split(".")) for name in names)


class ClaimsFile(pytest.File):
    """A file of lemmas, with one test for each."""

    def collect(self) -> Iterator[pytest.Item | pytest.Collector]:
        return _items(self)


def _items(file: pytest.File) -> Iterator[pytest.Item]:
    from ibverify.ledger.index import select_claims

    try:
        claims = select_claims([file.path])
    except ibverify.InputError as error:
        raise file.CollectError(printable(str(error))) from None
    return (ClaimItem.from_parent(file, name=claim.id) for claim in claims)


class ClaimsModule(pytest.Module):
    """A file of claims, with one test for each claim beside any test functions that it has."""

    def collect(self) -> Iterator[pytest.Item | pytest.Collector]:
        from ibverify.ledger.claim_files import load_file

        items = _items(self)
        self.obj = sys.modules[load_file(str(self.path)).namespace["__name__"]]
        yield from items
        yield from super().collect()


class ClaimItem(pytest.Item):
    """The test of one claim. It passes if the verdict is the expected one, and fails if it is inconclusive."""

    def runtest(self) -> None:
        (result,) = ibverify.check(f"{self.path}::{self.name}", seed=self.config.getoption("--ibverify-seed"))
        if result.verdict == "skipped":
            pytest.skip(printable(result.detail))
        if result.surprising or result.verdict == "inconclusive":
            rows = result.counterexample.rows() if result.counterexample else ()
            verb = {"holds": "hold", "fails": "fail", "proved": "be proved"}[result.expected]
            lines = [f"{result.verdict.value}, but it is expected to {verb}. {result.detail}".strip()]
            lines += (f"{heading}: {text}" for heading, text in rows)
            pytest.fail("\n".join(map(printable, lines)), pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        ours = isinstance(excinfo.value, ibverify.InputError)
        return printable(str(excinfo.value)) if ours else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
