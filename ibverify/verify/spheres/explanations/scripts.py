"""The functions that are copied into `reproduce.py`. They use numpy and each other, and nothing else."""

import numpy as np


def sampled_covariance(x: np.ndarray, other: np.ndarray, beta: float) -> tuple[float, float]:
    """Return the covariance of a random first layer's outputs at two inputs, and its standard error."""
    rng = np.random.default_rng(0)
    w, b = rng.normal(size=(100_000, len(x))), rng.normal(0, beta, size=100_000)
    products = (w @ x / np.sqrt(len(x)) + b) * (w @ other / np.sqrt(len(x)) + b)
    return float(products.mean()), float(products.std() / np.sqrt(len(products)))


def scale_is_off(x: list[float], other: list[float], beta: float) -> bool:
    covariance, error = sampled_covariance(np.array(x), np.array(other), beta)
    printed = np.dot(x, other) / np.sqrt(len(x)) + beta**2
    print(f"random networks have the covariance {covariance:.3f} +- {error:.3f}; the printed kernel is {printed:.3f}")
    return bool(abs(covariance - printed) > 10 * error + 1e-9)


def activation_shows(x: list[float], other: list[float], beta: float) -> bool:
    covariance, error = sampled_covariance(np.maximum(x, 0), np.maximum(other, 0), beta)
    kernel = np.dot(x, other) / len(x) + beta**2
    print(f"with ReLU on the input the covariance is {covariance:.3f} +- {error:.3f}; the kernel is {kernel:.3f}")
    return bool(abs(covariance - kernel) > 10 * error + 1e-9)


def shares_change(dim: int, r1: float, r2: float, q: float) -> bool:
    rng, count = np.random.default_rng(0), 100_000
    x = rng.normal(size=(count, dim))
    x *= (np.where(rng.random(count) < q, r1, r2) / np.linalg.norm(x, axis=1))[:, None]
    projected = x * np.where(np.isclose(np.linalg.norm(x, axis=1), r1), r2 / r1, r1 / r2)[:, None]
    before, after = (np.isclose(np.linalg.norm(points, axis=1), r1).mean() for points in (x, projected))
    print(f"share on the inner sphere: {before:.3f} of the sample, and {after:.3f} of its projection")
    return bool(abs(before - after) > 10 / np.sqrt(count))


def nngp(x: np.ndarray, other: np.ndarray, beta: float) -> np.ndarray:
    """Return the NNGP matrix of a ReLU network with one hidden layer, and only an output bias."""
    lengths = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(other, axis=1))
    angle = np.arccos(np.clip(x @ other.T / lengths, -1, 1))
    return np.asarray(lengths / x.shape[1] * (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / (2 * np.pi) + beta**2)


def regression(degrees: list[float], labels: list[int], r1: float, r2: float, beta: float) -> tuple[float, float]:
    """Fit points at these angles on two circles. Return g = beta^2 * gamma, and the adversarial accuracy."""
    y, units = np.array(labels), np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    x, projected = (units * np.where(side * y > 0, r1, r2)[:, None] for side in (1, -1))
    coefficients = np.linalg.solve(nngp(x, x, beta), y)
    return float(beta**2 * coefficients.sum()), float(np.mean(np.sign(nngp(projected, x, beta) @ coefficients) == -y))


def is_a_fourth_value(degrees: list[float], labels: list[int], r1: float, r2: float, beta: float, q: float) -> bool:
    g, a_adv = regression(degrees, labels, r1, r2, beta)
    first, second = r1 / (r2 - r1), r2 / (r2 - r1)
    print(f"thresholds {first:.3f} and {second:.3f}; g = {g:.3f}; a_adv = {a_adv:.4f}, where 1 - q = {1 - q}")
    return first < g < second and abs(a_adv - (1 - q)) > 1e-9


def g_falls(degrees: list[float], labels: list[int], r1: float, r2: float, betas: list[float]) -> bool:
    before, after = (regression(degrees, labels, r1, r2, beta)[0] for beta in betas)
    print(f"g({betas[0]}) = {before:.4f} and g({betas[1]}) = {after:.4f}")
    return betas[0] < betas[1] and after < before - 1e-6


def expected_gamma(n: int, rho: float, delta: float, beta: float, r1: float, r2: float) -> float:
    """Solve with the mean of K(X, X), for the kernel rho |x| |x'| + delta x.x' + beta^2 and a balanced sample."""
    radii, y = np.repeat([r1, r2], n // 2), np.repeat([1.0, -1.0], n // 2)
    return float(np.linalg.solve((rho + delta * np.eye(n)) * np.outer(radii, radii) + beta**2, y).sum())


def limit_differs(rho: float, delta: float, beta: float, r1: float, r2: float) -> bool:
    gammas = {n: expected_gamma(n, rho, delta, beta, r1, r2) for n in (4, 16, 64, 256, 1024)}
    printed = (r1 + r2) / (beta**2 * (r2 - r1))
    print(*(f"n = {n}: gamma = {gamma:.4f}" for n, gamma in gammas.items()), f"printed limit: {printed:.4f}", sep="\n")
    return abs(gammas[1024] - printed) > 10 * abs(gammas[1024] - gammas[256]) + 1e-6


def circles(radii: list[float], count: int) -> np.ndarray:
    """Return evenly spaced points on each circle."""
    angles = 2 * np.pi * np.arange(count) / count
    return np.vstack([radius * np.column_stack([np.cos(angles), np.sin(angles)]) for radius in radii])


def top_eigenvalue(radii: list[float], shares: list[float], beta: float, count: int = 200) -> float:
    """Return the largest eigenvalue of the kernel's integral operator, by quadrature."""
    x, roots = circles(radii, count), np.sqrt(np.repeat(shares, count) / count)
    return float(np.linalg.eigvalsh(roots[:, None] * nngp(x, x, beta) * roots)[-1])


def eigenvalue_is_missing(r1: float, r2: float, q: float, beta: float) -> bool:
    predicted = top_eigenvalue([1], [1], beta) * (q * r1**2 + (1 - q) * r2**2)
    largest = top_eigenvalue([r1, r2], [q, 1 - q], beta)
    print(f"Theorem 6 gives the eigenvalue {predicted:.4f}, but the largest on the two circles is {largest:.4f}")
    return predicted > 1.001 * largest


def norm_kernel(radii: list[float], weight: float, beta: float) -> np.ndarray:
    """Return the matrix of the kernel weight |x| |x'| + beta^2 on points of these circles, over their number."""
    lengths = np.linalg.norm(circles(radii, 8), axis=1)
    return np.asarray((weight * np.outer(lengths, lengths) + beta**2) / len(lengths))


def count_differs(weight: float, beta: float, r1: float, r2: float) -> bool:
    one, two = (np.linalg.matrix_rank(norm_kernel(radii, weight, beta)) for radii in ([1.0], [r1, r2]))
    print(f"non-zero eigenvalues: {one} on the unit circle, and {two} on the two circles")
    return bool(one != two)
