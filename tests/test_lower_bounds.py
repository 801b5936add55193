"""The oldest versions that pyproject.toml allows really work. This installs them, so it is a soak test.

torch is borrowed from the running installation, since its usual wheels bring gigabytes of CUDA libraries. To try
another, give pip's arguments for it: IBVERIFY_TEST_TORCH="torch==2.4.0" make soak.
"""

import os
import shlex
import subprocess
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
COMMANDS = [
    "--version",
    "--help",
    "check cnn.eq43 cnn.lemma16 cnn.thm6* spheres.thm1 spheres.thm3 spheres.thm5* --examples 20 --out run",
    "report run --out report",
    "show cnn.lemma5 --latex",
    "conjecture cnn eps<=eps_dense*2 --examples 10",
    "check some.lemmas",
    "explain cnn.thm6 --out note",
    "margin --limit 300 --kernels 3,3",
    "margin --data table.csv --kernels 2 --kernels 2,2 --out margin",
    "train --limit 100 --kernels 3 --epochs 2",
    "spheres --n 300 --seeds 1",
]
LEMMAS = """\
lemma squares; for u, v: vector(3); show (u @ v)^2 <= (u @ u) * (v @ v)
lemma spectra; for A, B: psd(n); given A << B; show expm(A) << expm(B); expect fails
lemma convolution; for k, x: vector(n); show norm(conv(k, x)) <= norm(k) * norm(x); expect fails
"""


def oldest(requirements):
    """Each requirement pinned to its lower bound, which it must have."""
    pins = {}
    for requirement in map(Requirement, requirements):
        (least,) = (each.version for each in requirement.specifier if each.operator == ">=")
        pins[requirement.name] = f"{requirement.name}=={least}"
    return pins


def borrow_torch(packages):
    """Link the running torch into a folder of packages, and return what else it needs."""
    torch = distribution("torch")
    for name in {file.parts[0] for file in torch.files} - {".."}:
        (packages / name).symlink_to(torch.locate_file(name))
    return ["fsspec", "networkx", "typing-extensions"]


def test_every_dependency_has_a_lower_bound():
    assert len(oldest(PROJECT["dependencies"])) == len(PROJECT["dependencies"])


@pytest.mark.soak
def test_the_lower_bounds_work(tmp_path):
    home = {"base": tmp_path / "venv", "platbase": tmp_path / "venv"}
    venv.create(home["base"], with_pip=True)
    python = Path(sysconfig.get_path("scripts", "venv", home)) / "python"

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        done = subprocess.run(
            [python, *arguments],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
        assert done.returncode == 0, f"{arguments}:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"

    pins = oldest(PROJECT["dependencies"])
    del pins["torch"]
    torch = shlex.split(os.environ.get("IBVERIFY_TEST_TORCH", ""))
    torch = torch or borrow_torch(Path(sysconfig.get_path("platlib", "venv", home)))
    run("-m", "pip", "install", "--quiet", "--no-compile", "--only-binary", ":all:", *pins.values(), *torch)
    (tmp_path / "table.csv").write_text("größe,b,c,label\n2,1,0,1\n0,1,2,0\n3,1,1,1\n", encoding="cp1252")
    (tmp_path / "some.lemmas").write_text(LEMMAS, encoding="utf-8")
    for command in COMMANDS:
        run("-m", "ibverify", *command.split())
