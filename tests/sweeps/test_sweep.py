import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import ibverify
from ibverify.sweeps.identity import UnknownValueError, checksum

SMALL = {"kernel": "nngp", "n": 120, "dim": 8, "seeds": 3, "test_points": 10}


def test_a_sweep_holds_what_each_call_gives():
    found = ibverify.sweep(ibverify.spheres, depth=[2, 3], beta=[0.3, 0.5], **SMALL)
    frame, alone = found.to_pandas(), ibverify.spheres(depth=3, beta=0.3, **SMALL)
    measured = frame.query("depth == 3 and beta == 0.3 and source == 'measured'")
    assert list(measured.first_jump_n) == alone.by_seed[0]
    assert (len(frame), found.points[2].result["critical_n"]["measured"]) == (20, alone.critical["measured"])
    assert [name for name in frame if frame[name].dtype.kind not in "if"] == ["source"]
    assert ("3", "0.3", "measured", f"{alone.critical['measured'][0]:.4g}") in [
        (*row[:3], row[3].split()[0]) for row in found.table().rows
    ]
    drawn = {tuple(point) for line in found.plot().lines if line.get_marker() for point in line.get_xydata()}
    assert drawn >= {(3, place) for place in alone.by_seed[0]}


def test_only_lists_and_ranges_are_swept():
    found = ibverify.sweep(lambda a, b, c: {"total": a + sum(b) + c.sum()}, a=range(2), b=(1, 2), c=np.ones(3))
    assert found.records() == [{"a": 0, "total": 6}, {"a": 1, "total": 7}]


def test_the_table_gives_no_mean_if_a_seed_has_no_value():
    found = ibverify.sweep(lambda a, seed: seed if seed < a else None, a=[2, 3], seed=[0, 1, 2])
    assert found.table().rows == (("2", "0 to 1 in 2 of 3"), ("3", "1 (0 to 2)"))


def test_a_point_that_fails_loses_no_other(cli, tmp_path):
    words = "spheres --n 30 --dim 8 --seeds 1 --sweep depth=1..2 --sweep q=0.4,0.5 --out"
    status, out, _ = cli(*words.split(), tmp_path)
    assert status == 3
    assert "At depth = 1, q = 0.4; depth = 1, q = 0.5: Failed. K(X,X) is singular" in " ".join(out.split())
    points = json.loads((tmp_path / "results.json").read_text())["points"]
    assert [point["result"] and point["result"]["spheres"]["q"] for point in points] == [None, None, 0.4, 0.5]
    assert {"table.tex", "table.csv", "sweep.pdf"} <= set(os.listdir(tmp_path))


def test_a_command_sweeps_its_data_flags_beside_its_own_range_and_resumes(cli, tmp_path):
    words = ["margin", "--sweep", "s=1..2", "--sweep", "limit=4,6", "--json", "--out", tmp_path]
    rows = json.loads(cli(*words)[1])["rows"]
    alone = ibverify.margin(ibverify.load_dataset("mnist01", limit=6), [2]).results[0]
    assert [(row["limit"], row["kernels"]) for row in rows] == [(4, "1"), (4, "2"), (6, "1"), (6, "2")]
    assert rows[3]["robustness"] == pytest.approx(alone.robustness)
    assert "2 of 2 points are done already" in cli(*words)[2]


def test_a_killed_sweep_resumes(tmp_path):
    script = (
        "import os, sys, ibverify\n"
        "def square(n):\n"
        "    print(n, flush=True)\n"
        "    if n == 2 and len(sys.argv) > 1: os.kill(os.getpid(), 9)\n"
        "    return n * n\n"
        "print(*(row['value'] for row in ibverify.sweep(square, n=range(4), store='kept').records()), sep=',')\n"
    )
    killed, resumed = (
        subprocess.run([sys.executable, "-c", script, *more], cwd=tmp_path, capture_output=True, text=True, check=False)
        for more in (["kill"], [])
    )
    assert (killed.returncode, killed.stdout.split()) == (-signal.SIGKILL, ["0", "1", "2"])
    assert resumed.stdout.split() == ["2", "3", "0,1,4,9"]


def test_a_damaged_point_is_computed_again(tmp_path):
    ibverify.sweep(lambda n: 7 * n, n=[111], store=tmp_path)
    (file,) = (tmp_path / "units").iterdir()
    file.write_text(file.read_text().replace('"value": 777', '"value": 778'))
    assert ibverify.sweep(lambda n: 7 * n, n=[111], store=tmp_path).records() == [{"n": 111, "value": 777}]


def test_the_checksum_changes_with_all_that_a_call_depends_on(tmp_path):
    def scaled(factor):
        @dataclass
        class Scale:
            def of(self, x):
                return factor * x

        return lambda x: Scale().of(x)

    def values():
        layer = torch.nn.Linear(1, 1)
        layer.load_state_dict({"weight": torch.ones(1, 1), "bias": torch.ones(1)})
        arrays = [np.zeros(2), np.zeros((2, 1)), np.arange(2000), np.arange(2000) % 1999, layer]
        return [1, 1.0, "1", (1,), [1], [[1], 2], [[1, 2]], *arrays, scaled(2), scaled(3), lambda x: 1, lambda x: 2]

    sums = list(map(checksum, values()))
    assert (len(set(sums)), list(map(checksum, values()))) == (len(sums), sums)
    trained = values()[11]
    torch.nn.init.zeros_(trained.bias)
    assert checksum(trained) != sums[11]
    (path := tmp_path / "data.csv").write_text("1")
    before = checksum(str(path))
    path.write_text("12")
    assert checksum(str(path)) != before
    with pytest.raises(UnknownValueError):
        checksum(np.random.default_rng())


@pytest.mark.soak
def test_workers_give_the_serial_rows_and_a_death_costs_one_point():
    def study(depth):
        return ibverify.spheres(depth=depth, **SMALL) if depth else os._exit(1)

    found = ibverify.sweep(study, depth=[0, 2, 3], jobs=2)
    assert "died" in found.points[0].error
    assert found.records()[1:] == ibverify.sweep(study, depth=[2, 3]).records()


@pytest.mark.soak
def test_workers_get_a_kernel_from_a_file_of_the_users(cli, tmp_path):
    (tmp_path / "own.py").write_text("def gram(a, b):\n    return (1 + a @ b.T) ** 5\n")
    words = ["spheres", "--kernel", f"{tmp_path / 'own.py'}:gram", "--n", 30, "--dim", 5, "--sweep", "ridge=0.1,1"]
    assert cli(*words, "--jobs", 2)[:2] == (0, cli(*words)[1])


@pytest.mark.soak
def test_a_cluster_gives_the_serial_rows():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        found = ibverify.sweep(ibverify.spheres, depth=[2, 3], cluster=cluster.scheduler_address, **SMALL)
    assert found.records() == ibverify.sweep(ibverify.spheres, depth=[2, 3], **SMALL).records()


def test_what_cannot_be_sent_to_a_worker_is_refused():
    with pytest.raises(ibverify.InputError, match="cannot be sent"):
        ibverify.sweep(lambda a, b: a, a=[1, 2], b=(n for n in ()), jobs=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"depth": 2}, "Nothing is swept"), ({"depth": []}, "is empty"), ({"dept": [2]}, "Did you mean depth")],
)
def test_a_bad_call_is_refused(arguments, message):
    with pytest.raises(ibverify.InputError, match=message):
        ibverify.sweep(ibverify.spheres, **arguments)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--sweep dept=2,3", "Did you mean depth"),
        ("--sweep depth", "lacks a name or values"),
        ("--sweep depth=2,x", "'x' is not a whole number"),
        ("--sweep input-scale=d,e", "'e' is not d or sqrt-d"),
        ("--sweep depth=2 --sweep depth=3", "twice"),
        ("--sweep depth=2,3 --depth 2", "fixes what --sweep varies"),
        ("--sweep seeds=1,2 --predict", "measures nothing"),
        ("--sweep seed=0..999999999999", "at most 100,000 points"),
        ("--sweep depth=0", "Every point of the sweep failed"),
        ("--jobs 2", "points of a grid"),
    ],
)
def test_a_bad_command_is_refused(cli, words, message):
    status, _, err = cli("spheres", *words.split())
    assert (status, message in err) == (2, True)
