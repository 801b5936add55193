"""The kernels and the sweep against neural-tangents and LAPACK, as ratios of CPU time in float64 on one thread.

python benchmarks/spheres.py [sweep] [alone] [gram] [large] [--peer VENV]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from ibverify.numerics.seeds import random_stream
from ibverify.numerics.spheres.distribution import Spheres

HERE = Path(__file__).resolve().parent
PEER = [
    "neural-tangents==0.6.5",
    "jax==0.4.30",
    "jaxlib==0.4.30",
    "numpy==2.0.2",
    "scipy==1.13.1",
    "tensorflow==2.22.0",
    "tf2jax==0.3.6",
]
ONE_THREAD = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
    "JAX_PLATFORMS": "cpu",
}


def peer_python(folder):
    """neural-tangents pins old libraries, so it gets an environment of its own."""
    python = folder / "bin" / "python"
    if not python.exists():
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            sys.exit(f"{folder} exists and is no virtual environment. Name another folder with --peer.")
        venv.create(folder, with_pip=True)
    if not list(folder.glob("lib/*/site-packages/neural_tangents")):
        print(f"Installing neural-tangents in {folder}", flush=True)
        if subprocess.run([python, "-m", "pip", "install", "--quiet", *PEER], check=False).returncode:
            sys.exit("neural-tangents did not install. Name an environment that has it with --peer.")
    return python


def measured(python, work, n, repeats):
    """The first and the least time of the repeats, and the first one's memory above imports."""
    spheres, rng = Spheres(), random_stream(0, "spheres", 0)  # What `ibverify.spheres` draws for its first seed.
    (test, test_labels), (x, y) = spheres.sample(1000, rng), spheres.sample(n, rng)
    sizes = np.arange(1, 21) * n // 20
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.npz"
        np.savez(path, x=x, y=y, projected=spheres.place(x, -y), test=test, test_labels=test_labels, sizes=sizes)
        command = [python, HERE / "spheres_worker.py", work, path, str(repeats)]
        done = subprocess.run(command, env=os.environ | ONE_THREAD, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{work} failed:\n{done.stderr[-2000:]}")
    return SimpleNamespace(**json.loads(done.stdout.splitlines()[-1]))


def report(name, ours, baseline, unit):
    ratio = f"{baseline / ours:.3g}x less" if ours < baseline else f"{ours / baseline:.3g}x as much"
    print(f"{name}: {ours:.3g} {unit} against {baseline:.3g} {unit}, {ratio}", flush=True)


def require_same(ours, theirs, tolerance):
    if not (gap := np.abs(np.subtract(ours.answer, theirs.answer)).max()) <= tolerance:
        sys.exit(f"The answers differ by {gap:g}, so the times are not comparable.")


def sweep(peer):
    """The peer compiles in its first call, and a repeated call leaves that out."""
    theirs = measured(peer_python(peer), "peer_sweep", 4000, 2)
    ours, whole = (measured(sys.executable, work, 4000, 3) for work in ("our_sweep", "our_whole_sweep"))
    require_same(ours, theirs, 1e-6)
    require_same(whole, theirs, 1e-6)
    name = "NTK, 20 sizes to n = 4000, against neural-tangents"
    report(f"{name}, first call", ours.first, theirs.first, "s")
    report(f"{name}, repeated call", ours.seconds, theirs.seconds, "s")
    report(f"{name}, memory", ours.bytes / 1e9, theirs.bytes / 1e9, "GB")
    print(f"All 4000 sizes instead of 20: {whole.first:.3g} s and {whole.bytes / 1e9:.3g} GB")


def alone(_):
    """Our side of `sweep`, for a machine without the peer."""
    ours = measured(sys.executable, "our_sweep", 4000, 5)
    print(f"NTK, 20 sizes to n = 4000: {ours.seconds:.3g} s, and {ours.first:.3g} s for the first call")


def gram(peer):
    theirs = measured(peer_python(peer), "peer_gram", 4000, 6)
    ours = measured(sys.executable, "our_gram", 4000, 6)
    require_same(ours, theirs, 1e-7)  # The peer's NTK is off by 1e-9 on the diagonal.
    report("Gram matrix, n = 4000, against the jitted kernel", ours.seconds, theirs.seconds, "s")


def large(_, n=20_000):
    bare, ours = (measured(sys.executable, work, n, 1) for work in ("bare_cholesky", "our_whole_sweep"))
    if bare.answer:
        sys.exit("The bare Cholesky broke off, so the times are not comparable.")
    report(f"Whole sweep, n = {n:,}, against a bare Cholesky", ours.seconds, bare.seconds, "s")
    report(f"Whole sweep, n = {n:,}, against one matrix", ours.bytes / 1e9, 8 * n * n / 1e9, "GB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sweep, alone, gram, large)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument(
        "--peer",
        type=Path,
        default=HERE.parent / "build" / "neural-tangents",
        metavar="VENV",
        help="the environment for neural-tangents, created if it is missing (default: build/neural-tangents)",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(parts):
        sys.exit(f"Unknown benchmark {min(unknown)!r}. Choose from {', '.join(parts)}.")
    for name in arguments.names or parts:
        parts[name](arguments.peer)
