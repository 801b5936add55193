"""`ibverify check ID` and `ibverify lemma` against `python -c "import torch"`, from start to exit, on one thread.

python benchmarks/start_up.py [ID...]
"""

import os
import statistics
import subprocess
import sys
import time

ROUNDS = 5
CLAIMS = ("cnn.eq43", "spheres.thm5")
LEMMAS = (
    "for x: real; show 1 + x <= exp(x)",
    "for a, b, c: real; given a > 0, b > 0, c > 0; show a / (b + c) + b / (c + a) + c / (a + b) >= 3 / 2",
    "for x, y: vector(n); show (x @ y)^2 <= (x @ x) * (y @ y)",
    "for T: count; show sum(1 / sqrt(t) for t in range(1, T + 1)) <= 2 * sqrt(T)",
    "for A, B: psd(n); show tr(A @ B) >= 0",
)


def seconds(*arguments):
    """Return the wall time and the CPU time of one run of Python."""
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    start, before = time.perf_counter(), os.times()
    subprocess.run([sys.executable, *arguments], capture_output=True, check=True, env=one_thread)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - start, cpu


if __name__ == "__main__":
    commands = [("check", claim) for claim in sys.argv[1:] or CLAIMS]
    commands += [] if sys.argv[1:] else [("lemma", text) for text in LEMMAS]
    for command in commands:
        pairs = [(seconds("-m", "ibverify", *command), seconds("-c", "import torch")) for _ in range(ROUNDS)]
        wall, cpu = (statistics.median(ours[i] / (torch[i] or float("nan")) for ours, torch in pairs) for i in (0, 1))
        print(f"{wall:.2f}x as long as importing torch ({cpu:.2f}x in CPU time), median of {ROUNDS}:", *command)
