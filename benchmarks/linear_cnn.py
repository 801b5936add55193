"""The linear CNN solver and trainer against baselines, as ratios of CPU time in float64 on one thread.

python benchmarks/linear_cnn.py [NAME...]

The names are those in `PARTS`; by default all run. `photos` uses synthetic images, or the folder of two classes
that the variable PHOTOS names.
"""

import os
import resource
import sys
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import cvxpy as cp
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from ibverify import margin, max_margin
from ibverify.data.datasets import Dataset, load_dataset
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.trainer import Protocol, Trainer, xavier
from ibverify.numerics.device import tensor

Z = load_dataset("mnist01").z
SIGNS = np.resize([1.0, -1.0], len(Z))  # liblinear wants two classes.
X = Z * SIGNS[:, None, None]


def timed(work, repeats=1):
    """The least time, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def compare(name, ours, baseline):
    print(f"{name}: {ours:.3g} s against {baseline:.3g} s, {baseline / ours:.3g}x faster", flush=True)


def agree(ours, theirs):
    if abs(theirs / ours - 1) > 1e-6:
        sys.exit(f"The answers {ours} and {theirs} differ, so the times are not comparable.")


def liblinear():
    from sklearn.svm import LinearSVC

    model = LinearSVC(C=1e3, loss="hinge", fit_intercept=False, tol=1e-7, max_iter=10**6, random_state=0)
    beta = model.fit(X.reshape(len(X), -1), SIGNS).coef_[0]
    return np.linalg.norm(beta) / (Z.reshape(len(Z), -1) @ beta).min()


def clarabel(full_width):
    beta = cp.Variable(Z[0].size)
    if full_width:
        waves = np.kron(*[np.fft.fft(np.eye(28), norm="ortho")] * 2)
        cost = cp.sum(cp.norm(cp.vstack([waves.real @ beta, waves.imag @ beta]), axis=0)) / 28
    else:
        cost = cp.norm(beta)
    return cp.Problem(cp.Minimize(cost), [Z.reshape(len(Z), -1) @ beta >= 1]).solve(cp.CLARABEL, max_threads=1)


def solver(size, name, baseline, repeats):
    ours, found = timed(lambda: max_margin(X, SIGNS, size), 7)
    theirs, cost = timed(baseline, repeats)
    agree(found.cost, cost)
    compare(f"Full MNIST, size {size}, against {name}", ours, theirs)


def depth():
    shallow, deep = (timed(lambda layers=layers: max_margin(X, SIGNS, (3,) * layers), 2)[0] for layers in (6, 60))
    print(f"Full MNIST, 60 layers of size 3 against 6: {deep:.3g} s and {shallow:.3g} s, {deep / shallow:.3g}x as long")


def forward_by_fft(layers, batch):
    """Form the predictor once, as our trainer does, but one network at a time and under autograd."""
    output, kernel = layers
    predictor = torch.fft.irfft2(torch.fft.rfft2(output) * torch.fft.rfft2(kernel, output.shape), output.shape)
    return batch.flatten(1) @ predictor.flatten() / len(output)


def training(name, forward, repeats):
    batches = tensor(Z[: 64 * 5]).split(64)
    for sizes in ((5,), (1, 3, 5, 7, 9, 14, 20, 28)):
        shapes = [Architecture(28, 2, (size,)) for size in sizes]
        trainer = Trainer(Z, shapes, [0], Protocol())
        networks = [[tensor(layer).requires_grad_() for layer in xavier(shape, 0).layers] for shape in shapes]
        for layers in networks:
            agree(*(each(layers, batches[0]).norm().item() for each in (network.forward, forward)))

        def loop(networks=networks):
            for batch in batches:
                for layers in networks:
                    gradients = torch.autograd.grad(torch.exp(-forward(layers, batch)).mean(), layers)
                    with torch.no_grad():
                        for layer, gradient in zip(layers, gradients, strict=True):
                            layer.sub_(gradient, alpha=5.12e-2)

        ours = timed(trainer.run_epoch, 10)[0] / trainer.steps_per_epoch
        compare(f"Training step, sizes {sizes}, against {name}", ours, timed(loop, repeats)[0] / len(batches))


def growth():
    """Sixteen times the entries in a sample, through `margin` and so with the check in the literal network."""
    for dim, sides in ((1, (8000, 128_000)), (2, (64, 256))):
        for full_width in (False, True):
            seconds = []
            for side in sides:
                data = np.random.default_rng(0).standard_normal((4, *(side,) * dim)), [1, -1, 1, -1]
                seconds.append(timed(partial(margin, data, [side if full_width else 3], starts=1, device="cpu"))[0])
            print(
                f"4 {'signals' if dim == 1 else 'images'} of side {sides[1]:,} against {sides[0]:,}, "
                f"{'full width' if full_width else 'size 3'}: {seconds[1]:.3g} s and {seconds[0]:.3g} s, "
                f"{seconds[1] / seconds[0]:.3g}x as long",
                flush=True,
            )


def scaling():
    """Ten times the samples: the digits with faint noise, which keeps them separable."""
    rng = np.random.default_rng(0)
    measured = []
    for copies in (1, 10):
        x, y = np.tile(X[:12000], (copies, 1, 1)), np.tile(SIGNS[:12000], copies)
        x += 0.01 * rng.standard_normal(x.shape)
        seconds = timed(lambda x=x, y=y: max_margin(x, y, 3), 3)[0]
        tracemalloc.start()
        max_margin(x, y, 3)
        measured.append((seconds, tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
    for name, small, large in zip(("time", "memory"), *measured, strict=True):
        print(f"120,000 samples against 12,000, size 3: {large / small:.3g}x the {name}")


def synthetic_photos():
    """Grey noise with a photo's 1/f spectrum, and labels that mean nothing."""
    rng, z = np.random.default_rng(0), np.empty((1000, 256, 256))
    falloff = 1 / np.hypot(*np.meshgrid(np.fft.rfftfreq(256), np.fft.fftfreq(256))).clip(1 / 256) ** 1.3
    for index in range(len(z)):
        image = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((256, 256))) * falloff)
        z[index] = (-1) ** index * (0.5 + 0.2 * image / image.std()).clip(0, 1)
    return Dataset("synthetic photos", z, "alternating", "in [0, 1]")


def photos_alone():
    torch.set_num_threads(1)
    data = load_dataset(os.environ["PHOTOS"]) if "PHOTOS" in os.environ else synthetic_photos()
    rows = data.z.reshape(len(data.z), -1)
    with threadpool_limits(1):
        gram = timed(lambda: rows @ rows.T, 3)[0]
        ours, found = timed(lambda: margin(data, range(1, 6), device="cpu"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(
        f"{len(rows):,} {data.name}, sizes 1 to 5: {ours:.3g} s, {ours / gram:.3g} Gram products; peak {peak:.2g} GB; "
        f"{sum(result.certified_global for result in found.results)} of 5 certified",
        flush=True,
    )


def photos():
    """In a process of its own, so that the peak memory is this work's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(photos_alone).result()


PARTS = {
    "photos": photos,
    "liblinear": partial(solver, 1, "liblinear", liblinear, 7),
    "clarabel-1": partial(solver, 1, "cvxpy with Clarabel", partial(clarabel, False), 1),
    "clarabel-28": partial(solver, 28, "cvxpy with Clarabel", partial(clarabel, True), 1),
    "depth": depth,
    "training-fft": partial(training, "a torch loop by FFT", forward_by_fft, 20),
    "training-conv2d": partial(training, "a conv2d loop", network.forward, 3),
    "scaling": scaling,
    "growth": growth,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"Unknown benchmark {min(unknown)!r}. Choose from {', '.join(PARTS)}.")
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for name in sys.argv[1:] or PARTS:
            PARTS[name]()
