from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from ibverify.language import formula as f
from ibverify.language.binders import ProofError, substitute
from ibverify.language.evaluation import Evaluation
from ibverify.language.interval import Interval
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.descent import flow_limit, gradient_descent
from ibverify.proofs import rules
from ibverify.proofs.checker import Checker
from ibverify.proofs.mutation import broken_versions
from ibverify.proofs.proof import Step
from ibverify.theory.cnn import trap
from ibverify.theory.cnn.proofs import trap as proof
from ibverify.theory.cnn.proofs import trap_step
from ibverify.theory.cnn.trap import trapped_limit

START = [(1.1, 0.9), (1.0, 0.9), (0.9, 1.1)]


def limit(z, layers, step=0.1):
    return trapped_limit([Fraction(v) for v in z], [[Fraction(v) for v in layer] for layer in layers], Fraction(step))


@pytest.mark.parametrize("seed", range(4))
def test_real_training_ends_where_the_trap_says(seed):
    rng = np.random.default_rng(seed)
    z, layers = np.array([2, -1]) + rng.uniform(-0.1, 0.1, 2), rng.uniform(0.9, 1.1, (3, 2))
    fitted = gradient_descent(z[None], Weights(layers[0], tuple(layers[1:])), 0.1, steps=200, until_log_loss=-3)
    reached = network.predictor(flow_limit(z[None], fitted.weights))
    assert reached == pytest.approx([float(entry) for entry in limit(z, layers)], rel=1e-6)


@pytest.mark.parametrize(
    ("z", "layers", "step"),
    [
        ((2, -1), [(1, -1), (1, 1), (1, 1)], 0.1),
        ((2, -1), [(2, 1), (1, 1), (1, 1)], 0.1),
        ((1, -2), [(1, 1)] * 3, 0.1),
        ((2, -1), [(1, 1)] * 3, 4),
        ((2, -1), [(1, 1)] * 3, 0),
        ((2, -1), [(1, 1)] * 2, 0.1),
    ],
)
def test_nothing_is_claimed_outside_the_trap(z, layers, step):
    assert limit(z, layers, step) is None


@pytest.mark.parametrize(
    ("z", "layers", "step"),
    [
        ((2, -1), START, 0.1),
        ((5, -4), START, 0.1),
        ((101, -100), [(1.001, 0.999)] * 3, 0.1),
        ((3, 3), [(1, 1)] * 3, 3.99),
        ((2e-9, -1e-9), [(1e-6, 1e-6)] * 3, 1e-12),
    ],
)
def test_a_trapped_run_has_trapped_neighbours(z, layers, step):
    rng = np.random.default_rng(0)
    for noise in (0, 1e-6, 1e-6):
        near = [np.multiply(part, 1 + noise * rng.uniform(-1, 1, np.shape(part))) for part in (z, layers)]
        assert limit(*near, step) == (1 / sum(map(Fraction, near[0])),) * 2


def test_the_region_is_open():
    continuous = (f.Above, f.Below, f.Plus, f.Minus, f.Times, f.Negative, f.Power)
    for condition in proof.REGION:
        assert isinstance(condition, f.Above | f.Below)
        assert all(isinstance(node, continuous) for node in condition.atoms(f.Operator))


def test_the_proofs_recursion_is_the_torch_networks_descent():
    rng = np.random.default_rng(0)
    z, layers = rng.standard_normal(2), rng.standard_normal((3, 2))
    values = {trap_step.A: z[0] + z[1], trap_step.B: z[0] - z[1], trap_step.eta: 0.3}
    values |= dict(zip([weight for layer in proof.START for weight in layer], layers.ravel(), strict=True))
    at = Evaluation({symbol: (Interval.point(float(value)),) for symbol, value in values.items()})
    functions = [weight.args[0] for layer in proof.weights(0) for weight in layer]
    moved = [at.value(substitute(function.step.at(0), {}, functions))[0].floats()[0] for function in functions]
    descent = gradient_descent(z[None], Weights(layers[0], tuple(layers[1:])), 0.3, steps=1, until_log_loss=-np.inf)
    assert moved == pytest.approx(np.concatenate(descent.weights.layers), rel=1e-12)
    assert np.abs(moved - layers.ravel()).min() > 1e-4


@pytest.fixture(scope="module")
def checker():
    return Checker()


def test_the_proof_trusts_two_rules_and_assumes_the_region(checker):
    theorem = checker.check(proof.CONVERGES)
    assert theorem.rules == {rules.induction, rules.exponential}
    assert theorem.hypotheses == (*proof.REGION, trap_step.epsilon > 0, proof.T >= 0)


@pytest.mark.soak
def test_every_step_of_every_lemma_can_fail(checker):
    for lemma in (proof.CONVERGES, *checker.check(proof.CONVERGES).proofs):
        concluded = replace(lemma, steps=[*lemma.steps, Step(lemma.target.states, lemma.closing)])
        for broken in (each for each in broken_versions(concluded) if each.false):
            with pytest.raises(ProofError):
                checker.check(broken.proof, broken.suspects)


def test_nothing_is_claimed_if_the_proof_is_rejected(monkeypatch):
    monkeypatch.setattr(proof, "CONVERGES", replace(proof.CONVERGES, steps=[], closing=()))
    monkeypatch.setattr(trap, "_proof_is_accepted", trap._proof_is_accepted.__wrapped__)
    assert limit((2, -1), START) is None


@pytest.mark.parametrize("name", ["floor", "ratio", "tilt", "share", "ceiling", "spread", "error"])
def test_a_wrong_constant_fails_the_region(monkeypatch, name):
    constants, symbol = trap._constants, getattr(trap_step, name)
    factor = 2 if name in ("floor", "share") else Fraction(1, 100)
    monkeypatch.setattr(trap, "_constants", lambda *run: constants(*run) | {symbol: constants(*run)[symbol] * factor})
    assert limit((2, -1), START) is None
