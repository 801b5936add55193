"""Conjectures about the predictor and its transform."""

import numpy as np
import pytest

import ibverify
from ibverify.verify.cnn import summaries
from ibverify.verify.conjectures.statement import Statement

IMAGE = np.random.default_rng(0).standard_normal((3, 3))
SPECTRUM = np.fft.fft2(IMAGE, norm="ortho").ravel()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("norm(fft(predictor), 1)", np.abs(SPECTRUM).sum()),
        ("norm(fft(predictor) / n, 2 / L)", np.linalg.norm(SPECTRUM / 3, 2 / 3)),
        ("sum(tanh(v)^2 for v in predictor)", np.sum(np.tanh(IMAGE) ** 2)),
        ("logsumexp(relu(predictor))", np.log(np.exp(np.maximum(IMAGE, 0)).sum())),
        ("predictor[n - 1]", IMAGE[0, 2]),
        ("im(fft(predictor)[4])", SPECTRUM[4].imag),
        ("max(predictor - 1)", IMAGE.max() - 1),
        ("predictor @ predictor", (IMAGE**2).sum()),
        ("predictor[5]", IMAGE[1, 2]),
    ],
)
def test_both_readings_give_numpys_value(text, expected):
    claim, sizes = Statement("cnn", f"{text} > 0", ()).claim(), {"n": 3, "L": 3}
    ((estimate,),) = summaries.estimated(claim, IMAGE[None], sizes).values()
    ((interval,),) = summaries.enclosed(claim, IMAGE, 1e-6, sizes).values()
    low, high = interval.floats()
    assert estimate == pytest.approx(expected)
    assert low < expected < high < low + 1e-3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("predictor >= 0", "Only real numbers"),
        ("norm(fft(2 * predictor)) > 0", "the named vector itself"),
        ("norm(roll(predictor, 1)) > 0", "This is for lemmas"),
        ("abs(fft(predictor)[0] * cost) > 0", "Move cost outside"),
        ("norm(predictor) > epss", "Did you mean eps"),
        ("norm(fft) > 0", "fft is a function"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(ibverify.InputError, match=message):
        Statement("cnn", text, ()).claim()


@pytest.mark.parametrize(
    ("given", "verdict"), [("L == 1", "refuted"), pytest.param("L == 1, s == n", "tested", marks=pytest.mark.soak)]
)
def test_the_cost_is_the_l1_norm_of_the_spectrum_only_at_full_width(given, verdict):
    assert ibverify.conjecture("cnn", "cost == norm(fft(predictor), 1) / n^(dim / 2)", given=given).verdict == verdict
