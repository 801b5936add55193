"""`ibverify check ID` against `python -c "import torch"`, from start to exit, on one thread.

python benchmarks/start_up.py [ID...]
"""

import os
import statistics
import subprocess
import sys
import time

ROUNDS = 5
CLAIMS = ("cnn.eq43", "spheres.thm5")


def seconds(*arguments):
    """Return the wall time and the CPU time of one run of Python."""
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    start, before = time.perf_counter(), os.times()
    subprocess.run([sys.executable, *arguments], capture_output=True, check=True, env=one_thread)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - start, cpu


if __name__ == "__main__":
    for claim in sys.argv[1:] or CLAIMS:
        pairs = [(seconds("-m", "ibverify", "check", claim), seconds("-c", "import torch")) for _ in range(ROUNDS)]
        wall, cpu = (statistics.median(ours[i] / (torch[i] or float("nan")) for ours, torch in pairs) for i in (0, 1))
        print(f"check {claim}: {wall:.2f}x as long as importing torch ({cpu:.2f}x in CPU time), median of {ROUNDS}")
