import csv
import shutil
import subprocess

import numpy as np
import pytest

import ibverify
from ibverify.output.figure import Figure, Panel, Series
from ibverify.output.series import over_seeds
from ibverify.output.table import Table

DATA = np.array([[2.0, -1.0], [-2.0, 1.0]]), [1, -1]
SPHERES = {"n": 20, "dim": 8, "seeds": 2, "test_points": 10}


@pytest.mark.parametrize(
    ("compute", "words"),
    [
        (lambda: ibverify.margin(DATA, [1, 2]), "kernels"),
        (lambda: ibverify.train(DATA, [2], epochs=2, seeds=2), "kernels stopped_by"),
        (lambda: ibverify.induced_regulariser(DATA[0][0], (2,)), "kernels"),
        (lambda: ibverify.spheres(**SPHERES), "source"),
        (lambda: ibverify.spheres_predict(), "source"),
        (lambda: ibverify.spheres_split(**SPHERES), "part"),
        (lambda: ibverify.spheres_train(beta=[1, 2], width=8, max_steps=2, **SPHERES), ""),
        (lambda: ibverify.check("cnn.eq43*", examples=3), "id verdict expected evidence"),
    ],
)
def test_the_cells_of_a_data_frame_are_numbers(compute, words):
    result = compute()
    frame = result.to_pandas()
    assert [name for name in frame if frame[name].dtype.kind not in "ifb"] == words.split()
    assert set(result.RECORD_KEYS) <= set(frame)
    assert result.to_latex().count("\\\\\n") == 1 + len(result.table().rows)


def test_a_data_frame_is_not_rounded():
    assert ibverify.margin(DATA, [1]).to_pandas().robustness[0] == pytest.approx(5**0.5, abs=1e-10)


def test_a_latex_table_keeps_text_as_text(tmp_path):
    text = Table(("a_b", "β"), (("\\input{x}%&", "-1.5"), ("[1] 漢", "2e-05"), ("* word" * 20, "-"))).as_latex()
    assert text.splitlines()[:3] == [
        r"\begin{tabular}{p{0.45\linewidth}r}",
        r"\toprule",
        r"a\_b & \ensuremath{\beta} \\",
    ]
    assert r"\input" not in text
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    # The smallest TeX lacks booktabs, whose rules stand where \hline can.
    rules = "".join(rf"\let\{name}rule\hline" for name in ("top", "mid", "bottom"))
    (tmp_path / "a.tex").write_text(rf"\documentclass{{article}}{rules}\begin{{document}}{text}\end{{document}}")
    subprocess.run(["pdflatex", "-interaction=nonstopmode", "a.tex"], cwd=tmp_path, capture_output=True, check=True)


def test_a_marker_stands_only_where_a_run_ended():
    training = ibverify.train(DATA, [(2, 2)], seeds=20, mode="normalised", epochs=60)
    ends = np.array([run.margin for run in training.results])
    ax = training.plot()
    marked = [y for line in ax.lines if line.get_marker() == "s" for y in line.get_ydata()]
    assert marked == pytest.approx(ends, rel=1e-5)
    assert [text.get_text() for text in ax.texts] == [f"{sum(ends < 1)} of 20", f"{sum(ends > 2)} of 20"]
    rows = csv.DictReader(training.figures[0].as_csv().splitlines())
    assert [float(row["y"]) for row in rows if row["role"] == "seed"] == marked


def test_curves_that_coincide_stay_apart():
    x = list(range(30))
    series = Series("test", x, x), over_seeds("train", x, [x, x]), Series("theory", x, x, "bound", belongs_to="train")
    ax = Figure("a", "", "", (Panel("x", "y", series),)).plot()
    test, train, theory = (line for line in ax.lines if line.get_label() in ("test", "train", "theory"))
    assert test.get_zorder() < train.get_zorder() < theory.get_zorder()
    assert test.get_linewidth() > 2 * train.get_linewidth()
    assert test.get_marker() != train.get_marker()
    assert theory.get_color() == train.get_color() != test.get_color()
