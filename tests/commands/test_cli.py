import gzip
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

import ibverify
from ibverify.ledger.index import all_claims

ROOT = Path(__file__).parents[2]


def python(*arguments, **environment):
    inherited = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=inherited | environment, check=False)


@pytest.fixture
def small_data(tmp_path):
    np.savez(tmp_path / "data.npz", x=np.eye(3), y=[0, 1, 1])
    return tmp_path / "data.npz"


def test_help_loads_nothing_heavy():
    done = python("-X", "importtime", "-m", "ibverify", "--help")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "check-all" in done.stdout
    assert "ibverify.cli" in loaded
    assert not loaded & {"torch", "cvxpy", "sympy", "numpy", "z3"}


def test_numerics_runs_without_the_symbolic_libraries():
    absent = "import sys; sys.modules.update(cvxpy=None, z3=None, flint=None); import ibverify as v; "
    done = python("-c", absent + "print(v.neural_kernel([1], depth=1, beta=0), v.max_margin([[2]], [1]).predictor)")
    assert done.stdout == "[[1.]] [0.5]\n", done.stderr


@pytest.mark.soak
def test_colour_follows_the_terminal_and_no_color():
    def coloured(**environment):
        return "\x1b[" in python("-m", "ibverify", "list", "cnn.thm6", TERM="xterm", **environment).stdout

    assert [coloured(), coloured(FORCE_COLOR="1"), coloured(FORCE_COLOR="1", NO_COLOR="1")] == [False, True, False]


def test_version(cli):
    assert cli("--version")[:2] == (0, f"ibverify {ibverify.__version__}\n")


def test_check_prints_a_summary_a_table_and_the_counterexample(cli):
    status, out, err = cli("check", "spheres.thm5*", "--examples", 5)
    assert status == 0
    assert (
        out.index("Does not hold: Theorem 5")
        < out.index("least slack")
        < out.index("  corrected")
        < out.index("violates")
    )
    assert max(map(len, out.splitlines())) <= 80
    assert "[2/3] spheres.thm5.corrected" in err


def test_json_is_one_document(cli):
    document = json.loads(
        cli("check", "cnn.thm6", "cnn.linearity", "--json", "--examples", 3, "--seed", 4, "--device", "cpu")[1]
    )
    assert (document["format_version"], document["seed"]) == (1, 4)
    holds, fails = document["claims"]
    assert (holds["expected"], holds["counterexample"]) == ("holds", None)
    assert (fails["expected"], fails["verdict"], fails["counterexample"]["instance"]["z"]) == (
        "fails",
        "refuted",
        [[2, -1]],
    )


def test_list_and_show(cli):
    assert [claim["id"] for claim in json.loads(cli("list", "--json")[1])["claims"]] == [c.id for c in all_claims()]
    out = cli("show", "cnn.thm6")[1]
    assert "eps <= eps_dense" in out
    assert "global_minimiser" in out
    assert "extraction's" not in out
    assert "extraction's" in cli("show", "cnn.eq43")[1]


def test_margin(cli, small_data, tmp_path):
    arguments = "margin", "--data", small_data, "--kernels", "2,2", "--sweep", "s=1..2"
    document = json.loads(cli(*arguments, "--json", "--out", tmp_path / "out")[1])
    assert document["samples"] == 3
    assert [result["kernels"] for result in document["results"]] == [[2, 2], [1], [2]]
    assert document["results"][1]["robustness"] == pytest.approx(3**-0.5)
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {
        "results.json",
        "margin.csv",
        "margin.npz",
        "margin.pdf",
        "margin.png",
    }
    assert "robustness" in cli(*arguments)[1]


def test_spheres_over_sizes(cli):
    document = json.loads(
        cli("spheres", "--kernel", "nngp", "--n", 300, "--seeds", 4, "--test-points", 50, "--json")[1]
    )
    assert document["critical_n"]["measured"] == pytest.approx([218, 258], rel=0.08)
    assert document["critical_n"]["effective_ridge"] == pytest.approx([218, 258], rel=0.03)
    assert len(document["curves"]["adversarial"]) == 300


def test_spheres_over_biases(cli):
    out = cli(
        "spheres", "--kernel", "nngp", "--depth", 2, "--n", 1000, "--seeds", 2, "--sweep", "beta=0.01..1", "--json"
    )[1]
    assert json.loads(out)["critical_beta"]["measured"] == pytest.approx([0.0195, 0.0222], rel=0.04)


def test_spheres_says_when_there_is_no_transition(cli):
    status, out, _ = cli("spheres", "--n", 20, "--beta", 0)
    assert status == 0
    assert "beyond 20" in out
    assert "never" in out


def test_results_display_and_plot(small_data):
    for result in (ibverify.margin(small_data, [1, 2]), ibverify.spheres(n=20, seeds=2)):
        assert "<table>" in result._repr_html_()
        assert result.plot(Figure().subplots()).lines
    assert ibverify.max_margin(np.ones((1, 2, 2)), [1]).plot(Figure().subplots()).images


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check cnn.lema16", "Did you mean cnn.lemma16?"),
        ("show thm6", "cnn.thm6"),
        ("check [bold]\x1b[31m", r"'[bold]\x1b[31m'"),
        ("check-all --seed -1", "seed must be"),
        ("check-all --examples 0", "examples must be"),
        ("check-all --profile slow", "quick"),
        ("margin --kernels 29", "wider than the input"),
        ("margin --kernels 3by3", "3,5"),
        ("margin --sweep s=5..1", "smaller first"),
        ("margin --sweep s=1..1e12", "wider than the input"),
        ("margin --data mnist", "Did you mean mnist01?"),
        ("spheres --r1 2", "below the outer radius"),
        ("spheres --beta nan", "beta must be"),
        ("spheres --sweep beta=0..1", "beta must be"),
        ("spheres --sweep q=0.1..0.9", "List the values"),
        ("spheres --depth 1 --dim 3 --n 9", "K(X,X) is singular"),
        ("spheres --n 100000000", "GB"),
        ("replay missing.json", "Cannot read"),
    ],
)
def test_bad_input_exits_with_2_and_a_message(cli, arguments, message):
    status, out, err = cli(*arguments.split())
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_a_clear_error(cli):
    status, _, err = cli("check-all", "--device", "cuda")
    assert status == 2
    assert "--device cpu" in err


def test_unusable_data_files_are_refused(cli, tmp_path):
    np.savez(tmp_path / "pickled.npz", x=np.array([{}], dtype=object), y=[1])
    np.savez(tmp_path / "other.npz", a=[1])
    np.savez(tmp_path / "mixed.npz", x=[[1, 0], [2, 0]], y=[1, -1])
    (tmp_path / "text.npz").write_text("1,2")
    causes = {
        "pickled": "not an .npz file of numbers",
        "other": "not x and y",
        "mixed": "not separable",
        "text": "not an .npz",
    }
    for name, cause in causes.items():
        status, _, err = cli("margin", "--data", tmp_path / f"{name}.npz")
        assert status == 2
        assert cause in err


def test_out_never_replaces_a_file_that_is_not_its_own(cli, tmp_path):
    assert [cli("check", "spheres.thm5", "--out", tmp_path / "ours")[0] for _ in range(2)] == [0, 0]
    (tmp_path / "results.json").write_text("mine")
    assert cli("check", "spheres.thm5", "--out", tmp_path)[0] == 2
    assert cli("report", "--out", tmp_path / "results.json")[0] == 2
    assert (tmp_path / "results.json").read_text() == "mine"


def test_replay_believes_only_the_instance(cli, tmp_path):
    cli("check", "spheres.thm5", "--out", tmp_path)
    path = tmp_path / "counterexamples" / "spheres.thm5.json"
    stored = json.loads(path.read_text())

    def replayed(instance=None, **changes):
        path.write_text(json.dumps(stored | {"instance": stored["instance"] | (instance or {})} | changes))
        status, out, _ = cli("replay", path, "--json")
        return status, out and json.loads(out)["verdict"]

    assert replayed(values={}) == (0, "refuted")
    assert replayed({"rho": 1}) == (1, "inconclusive")
    assert replayed({"rho": "1"}) == (2, "")
    assert replayed({"r2": 0.5}) == (2, "")
    assert replayed({"n_inner": 10**6}) == (2, "")
    assert replayed(claim="spheres.fig2", experiment="ntk_by_sample_size") == (2, "")
    assert replayed(format_version=2) == (2, "")


def test_the_mnist_script_rebuilds_the_shipped_arrays(tmp_path):
    with np.load(ROOT / "ibverify" / "data" / "shipped" / "mnist01.npz") as shipped:
        x, y = shipped["x"], shipped["y"]
    images, labels = np.insert(x, [0, 99], 7, axis=0), np.insert(y, [0, 99], [5, 2]).astype(np.uint8)
    (tmp_path / "images").write_bytes(struct.pack(">4I", 0x803, *images.shape) + images.tobytes())
    (tmp_path / "labels.gz").write_bytes(gzip.compress(struct.pack(">2I", 0x801, len(labels)) + labels.tobytes()))
    script = ROOT / "scripts" / "rebuild_mnist01.py"
    assert python(script, tmp_path / "images", tmp_path / "labels.gz", tmp_path / "new.npz").returncode == 0
    with np.load(tmp_path / "new.npz") as rebuilt:
        assert np.array_equal(rebuilt["x"], x)
    swapped = python(script, tmp_path / "labels.gz", tmp_path / "images", tmp_path / "bad.npz")
    assert swapped.returncode == 2
    assert "not an IDX file" in swapped.stderr
