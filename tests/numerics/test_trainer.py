import numpy as np
import pytest
import torch

from ibverify.data.datasets import load_dataset
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.trainer import Protocol, Stop, Trainer, batch_order, xavier
from ibverify.numerics.device import tensor


def literal_training(z, shape, seed, protocol, epochs):
    layers = [tensor(layer).requires_grad_() for layer in xavier(shape, seed).layers]
    optimiser = torch.optim.SGD(layers, lr=protocol.step_for(shape))
    for epoch in range(epochs):
        for batch in tensor(z)[tensor(batch_order(len(z), seed, epoch)).long()].split(protocol.batch_size):
            optimiser.zero_grad()
            torch.exp(-network.forward(layers, batch)).mean().backward()
            norm = torch.cat([layer.grad.flatten() for layer in layers]).norm()
            for layer in layers if protocol.clip_norm and norm > protocol.clip_norm else ():
                layer.grad *= protocol.clip_norm / norm
            optimiser.step()
    return np.concatenate([layer.detach().numpy().ravel() for layer in layers])


@pytest.mark.parametrize(
    "protocol", [Protocol(batch_size=8), Protocol("paper-photos", clip=0.2, batch_size=8)], ids=str
)
@pytest.mark.parametrize(("n", "dim"), [(6, 1), (5, 1), (4, 2), (5, 2)])
@pytest.mark.parametrize("library", ["numpy", "torch", "numpy's FFT", "torch's FFT"])
def test_the_batch_takes_the_steps_of_the_literal_network_under_autograd(n, dim, protocol, library, monkeypatch):
    if "FFT" in library:
        monkeypatch.setattr("ibverify.numerics.cnn.ensemble.by_matrix", lambda n, size: False)
    if "torch" in library:
        monkeypatch.setattr("ibverify.numerics.cnn.trainer._SMALL_STEP", 0)
    z = 2 + np.random.default_rng(0).standard_normal((21, *(n,) * dim))
    shapes = [Architecture(n, dim, sizes) for sizes in [(1,), (3,), (n,), (2, 4), (3, 1, 2)]]
    trainer = Trainer(z, shapes, [3, 4], protocol)
    for _ in range(6):
        trainer.run_epoch()
    runs = [(shape, seed) for seed in (3, 4) for shape in shapes]
    for (shape, seed), weights in zip(runs, trainer.ensemble.unpack(trainer.state.parameters), strict=True):
        expected = literal_training(z, shape, seed, protocol, 6)
        assert weights.flat() == pytest.approx(expected, rel=1e-9, abs=1e-13)
        assert weights.flat() != pytest.approx(xavier(shape, seed).flat(), rel=1e-4)


def test_the_initialisation_is_torchs_xavier():
    ours = xavier(Architecture(90, 2, (80,)), 0)
    theirs = (
        torch.nn.init.xavier_normal_(torch.empty(shape), 0.1, torch.Generator().manual_seed(0))
        for shape in [(1, 8100), (1, 1, 80, 80)]
    )
    assert [layer.std() for layer in ours.layers] == pytest.approx([float(layer.std()) for layer in theirs], rel=0.05)


def test_the_papers_settings():
    shape = Architecture(9, 2, (4,))
    assert [(p.step_for(shape), p.clip_norm) for p in (Protocol(), Protocol("paper-photos"))] == [
        (0.0512, None),
        (0.08, 10),
    ]


@pytest.mark.parametrize("mode", ["paper", "paper-photos", "normalised"])
def test_an_epoch_reads_nothing_back_from_the_device(mode):
    """Tensors on the meta device have no values, so any attempt to read one raises."""
    from ibverify.numerics import device

    token = device._device.set("meta")
    try:
        trainer = Trainer(
            np.ones((5, 3, 3)), [Architecture(3, 2, (2,)), Architecture(3, 2, (2, 3))], [0, 1], Protocol(mode)
        )
        trainer.state.epoch = 24
        trainer.run_epoch()
    finally:
        device._device.reset(token)
    assert (trainer.state.epoch, trainer.state.stops.device.type) == (25, "meta")


def trained(z, protocol, epochs, sizes=((1,),)):
    trainer = Trainer(np.array(z, float), [Architecture(len(z[0]), 1, each) for each in sizes], [0], protocol)
    for _ in range(epochs):
        trainer.run_epoch()
    return trainer


def test_an_overflow_stops_one_run_and_keeps_its_weights():
    trainer = trained([[90, 1], [-90, 1]], Protocol(step_size=1.0), 25, [(1,), (1,) * 9])
    assert trainer.state.stops[0] == Stop.OVERFLOW != trainer.state.stops[1]
    assert all(np.isfinite(weights.flat()).all() for weights in trainer.ensemble.unpack(trainer.state.parameters))


def test_a_gradient_beyond_the_range_of_floats_is_clipped():
    trainer = trained([[1e7, 1], [-1e7, 1]], Protocol(step_size=0.01, clip=1), 0)
    start = trainer.state.parameters
    assert trainer.assess(start)[0].min() < -710
    trainer.run_epoch()
    change = trainer.state.parameters.moved(start, tensor([-1]))
    assert change.dot(change).sqrt().item() == pytest.approx(0.01)


def test_an_underflowed_gradient_is_not_convergence():
    trainer = trained([[-2, -1]], Protocol(step_size=1e4), 50)
    assert trainer.assess(trainer.state.parameters)[0].min() > 746
    assert trainer.state.stops.tolist() == [Stop.UNDERFLOW]


def test_a_small_turn_keeps_its_digits():
    trainer = trained([[1, 0]], Protocol(), 0)
    weights = trainer.ensemble.unpack(trainer.state.parameters)[0]
    first, second = (trainer.ensemble.pack([weights.with_entries(np.array([1, tilt, 1]))]) for tilt in (0, 2e-4))
    for trainer.state.parameters in (first, second):
        trainer._apply_stopping_rule()
    assert trainer.state.turn.item() == pytest.approx(2e-8, rel=1e-6)
    assert trainer.state.stops.tolist() == [Stop.RUNNING]


def test_the_normalised_mode_leaves_the_saddle_of_a_deep_network():
    z = load_dataset("mnist01", limit=10).z
    trainer = Trainer(z, [Architecture(28, 2, (3,) * depth) for depth in (4, 7)], [0], Protocol("normalised"))
    for _ in range(20):
        trainer.run_epoch()
    assert trainer.assess(trainer.state.parameters)[0].min() > 1
