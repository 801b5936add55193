"""`check-all` as it runs by default, against one process, from start to exit. The results must be the same."""

import subprocess
import sys
import time

from ibverify.numerics.device import usable_cores


def check_all(*flags):
    command = [sys.executable, "-m", "ibverify", "check-all", "--json", "--device", "cpu", *flags]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start, done.stdout


if __name__ == "__main__":
    (one, serial), (many, parallel) = check_all("--jobs", "1"), check_all()
    if serial != parallel:
        sys.exit("The results differ, so the times are not comparable.")
    print(f"check-all on {usable_cores()} cores: {many:.0f} s against {one:.0f} s in one process, {one / many:.2f}x")
