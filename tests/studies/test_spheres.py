import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure

import ibverify
from ibverify.language.evaluation import Outcome, judge
from ibverify.numerics.spheres.eigenfunctions import Eigenfunctions
from ibverify.theory.spheres import figures as claims
from ibverify.verify.spheres import figures, pictures


@pytest.fixture
def found(cli):
    def run(command):
        status, out, err = cli(*command.split(), "--json")
        assert status == 0, err
        return json.loads(out)

    return run


def test_the_estimate_lands_within_3_percent_of_the_reference_measurements(found):
    for options, key, measured in (
        ("", "critical_n", [824, 990]),
        ("--kernel nngp", "critical_n", [218, 258]),
        ("--kernel nngp --depth 2 --n 1000", "critical_beta", [0.0195, 0.0222]),
    ):
        assert found(f"spheres --predict {options}")[key]["effective_ridge"] == pytest.approx(measured, rel=0.03)


def test_the_estimate_needs_no_matrix_and_its_two_answers_agree(found):
    beta = found("spheres --predict --dim 1000 --n 5000000")["critical_beta"]["effective_ridge"][1]
    sizes = found(f"spheres --predict --dim 1000 --beta {beta}")["critical_n"]["effective_ridge"]
    assert sizes[1] == pytest.approx(5e6, rel=1e-6)


def test_the_estimate_says_what_it_is_and_when_no_bias_helps(cli):
    out = " ".join(cli("spheres", "--predict", "--n", 100)[1].split())
    assert "This is an estimate" in out
    assert "At n = 100, no bias does" in out


@pytest.mark.parametrize(
    ("options", "doubt"), [({"dim": 5}, "Below 10 dim"), ({"r2": 3}, "fewer than 200"), ({"n": 10**6}, "extrapolation")]
)
def test_the_estimate_names_its_doubts(options, doubt):
    assert doubt in ibverify.spheres_predict(**options).description
    assert not ibverify.spheres_predict().doubts


def test_the_estimate_fits_high_degrees_in_low_dimension():
    found = ibverify.spheres(kernel="nngp", depth=2, dim=10, beta=0.02, n=900, seeds=4, test_points=1).critical
    assert found["effective_ridge"] == pytest.approx(found["measured"], rel=0.05)


def test_the_estimate_is_the_same_in_any_units():
    usual, tiny = ibverify.spheres_predict(), ibverify.spheres_predict(r1=1e-40, r2=1.11e-40, beta=1e-41)
    assert tiny.critical_n["theorem5"] == pytest.approx(usual.critical_n["theorem5"])
    assert np.multiply(tiny.critical_beta["theorem5"], 1e40) == pytest.approx(usual.critical_beta["theorem5"])


def test_the_printed_scaling_only_rescales_the_bias():
    options = {"kernel": "nngp", "n": 300, "seeds": 1, "test_points": 10}
    usual, printed = ibverify.spheres(**options), ibverify.spheres(beta=0.1 * 10**0.5, input_scale="sqrt-d", **options)
    assert None not in usual.critical["measured"]
    for key, places in usual.critical.items():
        assert printed.critical[key] == pytest.approx(places)


def test_unequal_shares_have_their_plateau_at_1_minus_q(found):
    document = found("spheres --kernel nngp --q 0.3 --n 500 --seeds 4 --test-points 10")
    first, second = document["critical_n"]["measured"]
    assert document["curves"]["adversarial"][round((first + second) / 2)] == pytest.approx(0.7, abs=0.01)
    assert document["critical_n"]["effective_ridge"] == pytest.approx([first, second], rel=0.05)


@pytest.mark.parametrize("options", ["", "--sweep beta=0.1..100 --r2 3"])
def test_one_training_point(found, options):
    document = found(f"spheres --n 1 --seeds 2 {options}")
    assert set(document["curves"]["train"]) == {1}
    assert set(document["curves"]["adversarial"]) == {0}
    if options:
        assert document["critical_beta"]["theorem5"] == [None, None]


def test_a_few_sizes(cli, found):
    assert found("spheres --n 50 --sizes 4 --seeds 1")["curves"]["n"] == [12, 25, 37, 50]
    assert "rounded" in cli("spheres", "--n", 50, "--sizes", 4, "--seeds", 1)[1]


def test_an_ill_conditioned_matrix_is_mentioned():
    crowded = ibverify.spheres(kernel="nngp", dim=2, depth=2, n=110, seeds=1, seed=1, test_points=1)
    assert "ill-conditioned" in crowded.description
    assert not ibverify.spheres(n=100, seeds=1, test_points=1).warning


def test_training_obeys_the_thresholds(found):
    options = "--width 64 --n 10 --dim 10 --r2 2 --seeds 2 --tolerance 0.002 --step 0.1"
    results = found(f"spheres-train {options} --beta -3 --beta 3.3 --beta 6")["results"]
    for result in results:
        assert result["fitted"]
        assert result["adversarial"] == (result["output_bias"] > 1) / 2 + (result["output_bias"] > 2) / 2
    assert {0, 1} <= {result["adversarial"] for result in results}


def test_a_network_that_does_not_fit_is_no_evidence(monkeypatch):
    assert "did not fit" in ibverify.spheres_train(width=8, max_steps=2).description
    monkeypatch.setattr(figures, "spheres_train", partial(ibverify.spheres_train, max_steps=1))
    assert ibverify.check("spheres.fig6")["spheres.fig6"].verdict == "inconclusive"


def test_any_index_set(found):
    options = "--n 60 --dim 10 --seeds 1 --test-points 50"
    everything, some, others = (
        found(f"spheres-split {options} --keep {keep}") for keep in ("1..60", "1,12..60", "2..11")
    )
    assert everything["accuracies"]["clean"] == everything["accuracies"]["whole"]
    assert some["accuracies"]["clean"] == others["accuracies"]["noisy"] != others["accuracies"]["clean"]
    assert (
        everything["accuracies"]["whole"]["test"]
        == found(f"spheres {options} --kernel nngp --depth 2 --beta 0.0316")["curves"]["test"][-1:]
    )


def test_the_dominant_eigenfunction_is_found_by_its_number():
    dominant = ibverify.spheres_split(n=500, seeds=1, test_points=50)
    assert dominant.kept == ((dominant.alignments.argmax() + 1,),)
    assert (
        dominant.accuracies[0, 0, 0]
        > 0.7
        > ibverify.spheres_split([1], n=500, seeds=1, test_points=50).accuracies[0, 0, 0]
    )


def test_the_wrong_index_set_raises_the_alarm(monkeypatch):
    parts = Eigenfunctions.parts
    monkeypatch.setattr(Eigenfunctions, "parts", lambda self, y, sets, x: parts(self, y, sets[:, ::-1], x))
    assert ibverify.check("spheres.split")["spheres.split"].evidence == "disagreement"


def test_the_phase_diagram_tells_another_kernels_boundaries_apart(monkeypatch):
    predictors = pictures.predictors
    monkeypatch.setattr(pictures, "predictors", lambda kernel, spheres: predictors(replace(kernel, depth=2), spheres))
    values = pictures.phases_by_size_and_bias.measure(pictures.PhaseGrid(400, 1, 0)).values
    assert judge(claims.phase_diagram, values).outcome is Outcome.VIOLATED


def test_every_result_plots_and_has_its_numbers():
    for result in (
        ibverify.spheres_predict(),
        ibverify.spheres(n=1),
        ibverify.spheres_train(width=4, max_steps=1),
        ibverify.spheres_split(n=9),
    ):
        line = result.plot(Figure().subplots()).lines[0]
        assert len(line.get_xdata()) > 1 or line.get_marker() != "None"
        assert len(result.figures[0].as_csv().splitlines()) > 4


HUGE = 10**13


@pytest.mark.parametrize(
    ("command", "message"),
    [
        *(
            (f"{command} --{option} {size}", " GB, and this machine has")
            for command in ("spheres", "spheres-train", "spheres-split")
            for option in ("n", "dim", "seeds", "test-points")
            for size in (HUGE, 10**400)
        ),
        (f"spheres-train --depth {HUGE}", " GB, and"),
        (f"spheres-train --width {HUGE}", " GB, and"),
        (f"spheres --depth {HUGE}", "at most 10,000"),
        ("spheres --depth 2000", "smaller depth"),
        ("spheres --predict --depth 2000", "smaller depth"),
        (f"spheres --predict --dim {HUGE}", "Use dim up to"),
        ("spheres --predict --direct", "measures nothing"),
        ("spheres --sizes 3 --sweep beta=1..2", "one sample size"),
        ("spheres-train --beta nan", "not finite"),
        ("spheres-train --step 0", "step must be"),
        ("spheres-split --keep 5..2", "not a set"),
        ("spheres-split --keep 0", "at least 1"),
        (f"spheres-split --keep 1..{HUGE}", "no eigenfunction 1001"),
    ],
    ids=lambda text: text[:40],
)
def test_bad_input(cli, command, message):
    status, out, err = cli(*command.split(), "--device", "cpu")
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize("gap", [1e-5, 1e-7, 1e-9, 1e-11])
def test_close_radii_keep_the_jumps_in_order(gap):
    """Both sizes grow like 1/gap², and the second exceeds the first by a share of about twice the gap."""
    found, wider = (ibverify.spheres_predict(r2=1 + each) for each in (gap, 1e-4))
    for first, second in found.critical_n.values():
        assert second / first - 1 == pytest.approx(2 * gap, rel=0.2, abs=0)
    assert found.critical_n["theorem5"][0] * gap**2 == pytest.approx(wider.critical_n["theorem5"][0] * 1e-8, rel=1e-3)
    assert f"radii 1 and {1 + gap}," in found.description


def test_radii_that_float64_hardly_tells_apart_get_a_warning_and_no_false_never():
    found = ibverify.spheres_predict(r2=1 + 1e-15)
    assert "radii are so close" in found.description
    assert found.critical_n["theorem5"][1] > 1e30


@pytest.mark.parametrize("flags", ["--seeds 3", "--seeds 8", "--test-points 10", "--sizes 5", "--direct"])
def test_predict_refuses_the_flags_that_it_cannot_use(cli, flags):
    status, _, err = cli("spheres", "--predict", *flags.split())
    assert status == 2
    assert flags.split()[0] in err
