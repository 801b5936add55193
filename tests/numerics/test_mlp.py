import numpy as np
import pytest
import torch

from ibverify import SolverError, neural_kernel
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.mlp import Descent, Design, Mlp

X, Y = Spheres(dim=9).sample(6, np.random.default_rng(0))


def network(beta=0.3, **design):
    return Mlp(Design(**design), 9, beta, np.random.default_rng(1))


def tangent_kernel(model):
    gradients = (
        torch.autograd.grad(output, list(model.parameters()), retain_graph=True) for output in model(torch.tensor(X))
    )
    rows = torch.stack([torch.cat([part.flatten() for part in parts]) for parts in gradients]).double()
    return (rows @ rows.T).numpy()


@pytest.mark.parametrize(("input_scale", "slope"), [("d", 0.0), ("sqrt-d", -1.0), ("sqrt-d", 0.3)])
def test_a_wide_network_has_the_analytic_tangent_kernel(input_scale, slope):
    model = network(parametrisation="ntk", width=20_000, depth=2, input_scale=input_scale, negative_slope=slope)
    limit = neural_kernel(X, depth=2, beta=0.3, input_scale=input_scale, negative_slope=slope)
    assert tangent_kernel(model) == pytest.approx(limit, abs=0.03 * limit.max())


def test_the_curvature_is_the_tangent_kernels_greatest_eigenvalue():
    model = network(parametrisation="ntk", width=30)
    greatest = np.linalg.eigvalsh(tangent_kernel(model))[-1]
    assert model.curvature(torch.tensor(X).float()) == pytest.approx(greatest / len(X), rel=1e-3)


@pytest.mark.parametrize("momentum", [0.0, 0.5])
def test_the_standard_network_takes_the_steps_of_torchs_own_layers(momentum):
    model = network(beta=2.0, width=40)
    layers = [torch.nn.Linear(old, new, bias=new == 1) for old, new in ((9, 40), (40, 40), (40, 1))]
    for layer, weight in zip(layers[:2], model.weights, strict=False):
        assert weight.abs().max().item() == pytest.approx(layer.weight.abs().max().item(), rel=0.1)
    for layer, weight in zip(layers, model.weights, strict=True):
        layer.weight.data.copy_(weight)
    layers[-1].bias.data.fill_(2.0)
    literal = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    x, y, velocities = torch.tensor(X).float(), torch.tensor(Y).float(), {}
    for _ in range(10):
        literal.zero_grad()
        (torch.nn.functional.mse_loss(literal(x)[:, 0], y) / 2).backward()
        for part in literal.parameters():
            velocities[part] = momentum * velocities.get(part, 0) + part.grad
            part.data -= 0.04 * velocities[part]
    assert model.fit(X, Y, Descent(momentum=momentum, max_steps=10)) == 10
    assert model.outputs(X) == pytest.approx(literal(x)[:, 0].detach().numpy(), abs=1e-5)


def test_a_wide_network_trains_to_kernel_regression():
    model = network(parametrisation="ntk", width=5000, depth=2)
    probes = Spheres(dim=9).sample(5, np.random.default_rng(2))[0]
    kernel = neural_kernel(np.vstack([X, probes]), X, depth=2, beta=0.3)
    expected = model.outputs(probes) + kernel[6:] @ np.linalg.solve(kernel[:6], Y - model.outputs(X))
    model.fit(X, Y, Descent(momentum=0.5, tolerance=1e-3))
    assert model.outputs(X) == pytest.approx(Y, abs=1.1e-3)
    assert model.outputs(probes) == pytest.approx(expected, abs=0.1)


def test_divergence_is_an_error():
    with pytest.raises(SolverError, match="smaller step"):
        network(width=20).fit(X, Y, Descent(step=1e3))
