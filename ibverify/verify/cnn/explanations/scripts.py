"""The functions that are copied into `reproduce.py`. They use numpy and each other, and nothing else."""

import numpy as np


def convolve(k: np.ndarray, h: np.ndarray) -> np.ndarray:
    """Eq. 11 for n = s = 2. The second axis counts runs."""
    return np.asarray((k[0] * h + k[1] * h[::-1]) / np.sqrt(2))


def train(z: np.ndarray, layers: np.ndarray, step_size: float, steps: int) -> np.ndarray:
    """Run gradient descent on exp(-f(z)), for layers[w or kernel][entry][run]."""
    w, k0, k1 = layers
    for _ in range(steps):
        hidden, back = convolve(k0, z), convolve(k1, w)
        last = convolve(k1, hidden)
        rate = step_size * np.exp(-(w * last).sum(axis=0))
        w, k0, k1 = w + rate * last, k0 + rate * convolve(back, z), k1 + rate * convolve(w, hidden)
    return np.array([w, k0, k1])


def predictor(z: np.ndarray, layers: np.ndarray) -> np.ndarray:
    """Return the network's predictor, scaled to the margin 1 or -1."""
    beta = convolve(layers[1], convolve(layers[2], layers[0]))
    return np.asarray(beta / abs((beta * z).sum(axis=0)))


def is_trapped(z: np.ndarray, layers: np.ndarray) -> np.ndarray:
    """Tell whether the constant mode leads by so much that no step lets the other catch up."""
    sums, differences = layers[:, 0] + layers[:, 1], layers[:, 0] - layers[:, 1]
    lead = max(1, abs((z[0] - z[1]) / (z[0] + z[1])).item()) * abs(differences).max(axis=0)
    return np.asarray((sums.prod(axis=0) * z.sum() > 0) & (abs(sums).min(axis=0) > lead))


def regulariser(beta: np.ndarray) -> np.ndarray:
    """Return R of Eq. 6. Each Fourier mode is a product of three weights, which are best equal."""
    return np.asarray(3 * sum(abs((beta[0] + sign * beta[1]) / np.sqrt(2)) ** (2 / 3) for sign in (1, -1)))


def costs_too_much(sample: list[float], start: list[list[float]], step_size: float) -> bool:
    z = np.array(sample)[:, None]
    end = train(z, np.array(start)[:, :, None], step_size, 2000)
    trained, rival = predictor(z, end), np.array([[1], [-1]]) / (z[0] - z[1])
    for name, beta in (("trained", trained), ("another", rival)):
        print(f"{name}: beta = {beta.ravel().round(3)}, margin {(beta * z).sum():.3f}, R = {regulariser(beta)[0]:.2f}")
    return bool(is_trapped(z, end)[0] and regulariser(trained)[0] > 1.01 * regulariser(rival)[0])


def ends_below_bound(sample: list[float], start: list[list[float]], step_size: float, factor: float) -> bool:
    z = np.array(sample)[:, None]
    end = train(z, np.array(start)[:, :, None], step_size, 2000)
    robustness, dense = 1 / np.linalg.norm(predictor(z, end)), np.linalg.norm(z)
    print(f"robustness {robustness:.3f}; the lower bound is {factor} * {dense:.3f} = {factor * dense:.3f}")
    return bool(is_trapped(z, end)[0] and robustness < 0.99 * factor * dense)


def network(layers: list[np.ndarray], x: np.ndarray) -> float:
    """Eq. 3 and 11. The output weights come first."""
    for kernel in layers[1:]:
        x = sum((weight * np.roll(x, -j) for j, weight in enumerate(kernel)), 0 * x) / np.sqrt(len(x))
    return float(layers[0] @ x)


def exponent_is_off(weights: list[list[float]], delta: float) -> bool:
    layers, basis = [np.array(layer) for layer in weights], np.eye(len(weights[0]))
    shrunk = [layer / (1 + delta) ** (1 / (len(layers) - 1)) for layer in layers]
    left = np.array([network(shrunk, x) for x in basis])
    right = np.array([network(layers, x) for x in basis]) / (1 + delta)
    print(f"Eq. 43: the left side is {left}, and the right side is {right}")
    return not np.allclose(left, right)


def norm_shrinks(weights: list[list[float]], delta: float) -> bool:
    theta = np.concatenate(weights)
    shrunk = theta / (1 + delta) ** (1 / (len(weights) - 1))
    print(f"Eq. 46 needs {shrunk @ shrunk:.4g} > {theta @ theta:.4g}")
    return bool(shrunk @ shrunk < theta @ theta)


def rule_stays_silent(earlier: list[float], later: list[float]) -> bool:
    before, after = (np.array(beta) / np.linalg.norm(beta) for beta in (earlier, later))
    moved, gamma = np.linalg.norm(after - before), before @ after
    print(f"the direction moved by {moved:.3g}, and gamma = {gamma:.10g}; the printed rule needs gamma < 1e-8")
    return bool(moved**2 < 2e-8 and gamma >= 1e-8)
