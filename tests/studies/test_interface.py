"""What holds for every study: how it takes data, and what it needs installed."""

import copy
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import ibverify

X, Y = np.array([[2.0, 1, 0, 0], [1, 3, -1, 0], [0, -2, 1, -1]]), np.array([1, 1, -1])

WITHOUT_SYMBOLIC_LIBRARIES = """
import sys
sys.modules.update(z3=None, flint=None, cvxpy=None)
import ibverify
from ibverify.cli import app

ibverify.max_margin("data.npz", 2)
ibverify.neural_kernel([[1.0, 2.0]])
for command in (
    "margin --data data.npz --kernels 2,2",
    "train --data data.npz --kernels 2 --epochs 2 --out run",
    "spheres --n 20 --seeds 1 --test-points 5",
    "spheres --predict",
    "spheres-train --n 4 --width 5 --max-steps 2 --test-points 5",
    "spheres-split --n 20 --seeds 1 --test-points 5",
):
    app([*command.split(), "--json"], standalone_mode=False)
"""


@pytest.fixture
def path(tmp_path):
    np.savez(tmp_path / "data.npz", x=X, y=Y)
    return tmp_path / "data.npz"


def test_every_study_runs_without_z3_and_flint(path):
    command = [sys.executable, "-c", WITHOUT_SYMBOLIC_LIBRARIES]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    assert done.stdout.count('"format_version"') == 6


def test_every_form_of_data_gives_the_same_result(path):
    expected = ibverify.max_margin(X, Y, (2, 3)).cost
    trained = ibverify.train(path, [2], epochs=2).results[0].margin
    for data in ((X, Y), path, str(path), ibverify.load_dataset(path)):
        assert ibverify.max_margin(data, (2, 3)).cost == expected
        assert ibverify.max_margin(data, kernel_sizes=(2, 3)).cost == expected
        assert ibverify.margin(data, [(2, 3)]).results[0].cost == expected
        assert ibverify.train(data, [2], epochs=2).results[0].margin == trained


def test_a_tuple_of_two_samples_is_no_pair_of_samples_and_labels():
    for x in (((3, 0), (0, 3)), tuple(3 * np.eye(2))):
        assert ibverify.max_margin(x, (1, -1)).robustness == pytest.approx(3 / np.sqrt(2))
    assert ibverify.max_margin(([[3, 0], [0, 3]], [1, -1])).robustness == pytest.approx(3 / np.sqrt(2))


STUDIES = {
    "margin": lambda: ibverify.margin((X, Y), [(2, 2)]),
    "train": lambda: ibverify.train((X, Y), [2], epochs=2),
    "sizes": lambda: ibverify.spheres(n=20, seeds=1, test_points=5),
    "biases": lambda: ibverify.spheres(n=20, seeds=1, test_points=5, beta=(0.1, 1)),
    "predict": lambda: ibverify.spheres_predict(),
    "networks": lambda: ibverify.spheres_train(n=4, width=5, max_steps=2),
    "split": lambda: ibverify.spheres_split(n=10, seeds=1, test_points=5),
}


@pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)
def test_each_name_in_the_json_is_an_attribute(study):
    result = copy.deepcopy(study())
    content = result.to_json()
    rows = zip(result.results, content["results"], strict=True) if "results" in content else ()
    for owner, names in ((result, content), *rows):
        for name, value in names.items():
            attribute = getattr(owner, name)
            assert name in dir(owner)
            if name.startswith("critical") or isinstance(value, str | float | int):
                assert attribute == value
    with pytest.raises(AttributeError, match="no attribute 'critcal_n'"):
        _ = result.critcal_n


@pytest.mark.parametrize("study", [ibverify.margin, partial(ibverify.train, epochs=1)])
def test_sizes_that_look_like_layers_get_a_warning_with_both_spellings(study):
    for kernels in ((2, 2), [2, 2]):
        with pytest.warns(UserWarning, match=r"\[\(2, 2\)\] for one network.*\[\(2,\), \(2,\)\]") as caught:
            assert len(study((X, Y), kernels).results) == 2
        assert caught[0].filename == __file__
    for kernels, networks in (([(2, 2)], 1), ([(2,), (2,)], 2), ([1, 2], 2), ((2,), 1), (2, 1), (range(1, 3), 2)):
        assert len(study((X, Y), kernels).results) == networks


@pytest.mark.parametrize(("bound", "text"), [(0.004, "gap over 99%"), (0.011, "gap 99%"), (1 - 2e-6, "gap 0.0002%")])
def test_a_gap_is_written_without_an_exponent(bound, text):
    found = ibverify.margin((X, Y))
    optimum = replace(found.results[0], cost=1, cost_lower_bound=bound, certified_global=False)
    assert text in replace(found, results=(optimum,)).table().rows[0]
