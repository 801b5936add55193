"""One piece of work for benchmarks/spheres.py, in a process of its own so that its peak memory is its own.

It runs under either interpreter, ours or the peer's, and so imports a library only where it is used.
"""

import json
import os
import resource
import sys
import time

import numpy as np

BETA, DEPTH = 0.1, 3


def peak_bytes():
    """On Linux getrusage starts from the parent's peak, and VmHWM does not."""
    if sys.platform == "linux":
        with open("/proc/self/status") as status:
            return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def our_sweep(data, sizes=20):
    """The command's own work for one seed: drawing the points, all curves, and the predictions."""
    from ibverify import spheres

    def work():
        n, tests = len(data["x"]), len(data["test"])
        found = spheres(depth=DEPTH, beta=BETA, n=n, sizes=sizes, test_points=tests, seeds=1, device="cpu")
        return [found.curve(name)[0, np.isin(found.steps, data["sizes"])].tolist() for name in ("test", "adversarial")]

    return work


def our_whole_sweep(data):
    return our_sweep(data, sizes=None)


def our_gram(data):
    from ibverify import neural_kernel

    return lambda: neural_kernel(data["x"], depth=DEPTH, beta=BETA, device="cpu")[::97, ::89].tolist()


def bare_cholesky(data):
    """LAPACK in place, on a matrix that is filled outside the clock."""
    from scipy.linalg.lapack import dpotrf

    x = data["x"]
    matrix = x @ x.T.copy()
    matrix[np.diag_indices(len(x))] += 1
    return lambda: dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)[1]


def peer_kernel():
    import jax

    jax.config.update("jax_enable_x64", True)
    from neural_tangents import stax

    hidden = [stax.Dense(1, W_std=1.0, b_std=None), stax.Relu()] * (DEPTH - 1)
    kernel = stax.serial(*hidden, stax.Dense(1, W_std=1.0, b_std=BETA))[2]
    return jax.jit(lambda x1, x2: kernel(x1, x2, "ntk"))


def peer_gram(data):
    kernel = peer_kernel()
    return lambda: np.asarray(kernel(data["x"], None))[::97, ::89].tolist()


def peer_sweep(data):
    """Each kernel matrix is computed once, and each size takes one factorisation for both sets of points."""
    kernel = peer_kernel()
    from neural_tangents.predict import gp_inference

    x, y, tests = data["x"], data["y"], len(data["test"])

    def work():
        train = np.asarray(kernel(x, None))
        others = np.asarray(kernel(np.vstack([data["test"], data["projected"]]), x))
        test, adversarial = [], []
        for n in data["sizes"]:
            outputs = np.asarray(gp_inference(train[:n, :n], y[:n, None])("ntk", others[: tests + n, :n]))[:, 0]
            test.append(np.mean(outputs[:tests] * data["test_labels"] > 0))
            adversarial.append(np.mean(outputs[tests:] * y[:n] < 0))
        return [test, adversarial]

    return work


if __name__ == "__main__":
    name, path, repeats = sys.argv[1:]
    if hasattr(os, "sched_setaffinity"):  # XLA sizes its thread pool by the cores that it may use.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    work = globals()[name](dict(np.load(path)))
    before, seconds, memory = peak_bytes(), [], None
    for _ in range(int(repeats)):
        start = time.process_time()
        answer = work()
        seconds.append(time.process_time() - start)
        memory = memory or peak_bytes() - before
    print(json.dumps({"first": seconds[0], "seconds": min(seconds), "bytes": memory, "answer": answer}))
