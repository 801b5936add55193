import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

import ibverify
from ibverify.theory.formula import Quantity
from ibverify.theory.notation import as_latex, latex_text

ROOT = Path(__file__).parents[1]


def test_generated_pages_are_up_to_date(ledger_run):
    pages = runpy.run_path(str(ROOT / "scripts" / "generate_docs.py"))["pages"](ledger_run)
    for name, content in pages.items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == content, "run `make docs`"
    assert all(f"`{result.id}`" in pages["coverage.md"] for result in ledger_run)
    assert pages["errata.md"].count("###") == sum(result.verdict == "refuted" for result in ledger_run)


@pytest.mark.parametrize("page", ["commands.md"])
def test_python_examples_run(page, tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "example.py").write_text(example, encoding="utf-8")
    assert runpy.run_path(str(tmp_path / "example.py"))["run"].exit_code == 0


def test_show_prints_the_proof(cli):
    out = " ".join(cli("show", "spheres.cor2_1")[1].split())
    assert "[spheres.lemma2]" in out
    assert "[definition of f_K, step 1, rule termwise]" in out


def test_text_stays_text_in_latex():
    assert latex_text(r"\input{a}_%") == r"\textbackslash{}input\{a\}\_\%"
    assert r"\input" not in as_latex(Quantity(r"\input", "") + 1)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("claim", ["cnn.thm6", "cnn.lemma16", "spheres.thm1", "spheres.thm5"])
def test_latex_compiles(claim, tmp_path):
    (tmp_path / "proof.tex").write_text(ibverify.show(claim).as_latex(), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "proof.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout[-800:]
