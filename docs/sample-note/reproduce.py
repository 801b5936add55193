"""Recompute the counterexample to cnn.thm6 with numpy alone."""

import sys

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

def ends_below_bound(sample: list[float], start: list[list[float]], step_size: float, factor: float) -> bool:
    z = np.array(sample)[:, None]
    end = train(z, np.array(start)[:, :, None], step_size, 2000)
    robustness, dense = 1 / np.linalg.norm(predictor(z, end)), np.linalg.norm(z)
    print(f"robustness {robustness:.3f}; the lower bound is {factor} * {dense:.3f} = {factor * dense:.3f}")
    return bool(is_trapped(z, end)[0] and robustness < 0.99 * factor * dense)

shows = ends_below_bound(sample=[2.0, -1.0], start=[[1.1, 0.9], [1.0, 0.9], [0.9, 1.1]], step_size=0.1, factor=0.5)
sys.exit(0 if shows else "The violation does not show.")
