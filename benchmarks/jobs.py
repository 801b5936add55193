"""`check-all --jobs 2` against one process on one thread, from start to exit. The results must be the same."""

import os
import subprocess
import sys
import time


def check_all(jobs):
    command = [sys.executable, "-m", "ibverify", "check-all", "--json", "--device", "cpu", "--jobs", str(jobs)]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, check=True, env=one_thread)
    return time.perf_counter() - start, done.stdout


if __name__ == "__main__":
    (one, serial), (two, parallel) = check_all(1), check_all(2)
    if serial != parallel:
        sys.exit("The results differ, so the times are not comparable.")
    verdict = "met" if one / two >= 1.6 else "MISSED"
    print(f"check-all with 2 jobs: {two:.0f} s against {one:.0f} s, {one / two:.2f}x (target 1.6x: {verdict})")
