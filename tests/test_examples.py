"""The examples on a user's own models and kernels run as they stand."""

import runpy
from pathlib import Path

import pytest

import ibverify

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("name", "figure", "says"),
    [("relu_cnn", "train.png", "homogeneous of degree 2"), ("laplace_kernel", "spheres.png", "not semi-homogeneous")],
)
def test_an_example_ends_in_a_figure(name, figure, says, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert says in capsys.readouterr().out
    assert (tmp_path / name / figure).read_bytes().startswith(b"\x89PNG")


def test_the_smoothed_margin_is_monotone_in_under_fifteen_lines():
    file = EXAMPLES / "smoothed_margin_claims.py"
    assert len(file.read_text("utf-8").splitlines()) < 15
    assert ibverify.check(str(file), examples=5)["lyu_li.monotone"].verdict == "tested"
