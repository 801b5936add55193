"""What storing a sweep costs: 3,000 points against 300, and the wait for the first of 100,000, in CPU time."""

import tempfile
import time
from pathlib import Path

import ibverify


def square(n, folder):
    return n * n


def reading(n, folder):
    """Each point reads a file of its own, so what the sweep has read grows with it."""
    return int(Path(folder, f"{n}.txt").read_text())


def stop(n):
    raise KeyboardInterrupt


def seconds(function, points):
    """Return the time for a sweep with its table, and the time to resume it once it is finished."""
    times = []
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as store:
        for n in range(points):
            Path(data, f"{n}.txt").write_text(str(n))
        for _ in range(2):
            start = time.process_time()
            repr(ibverify.sweep(function, n=range(points), folder=data, store=store))
            times.append(time.process_time() - start)
    return times


def first_of(points):
    with tempfile.TemporaryDirectory() as store:
        start = time.process_time()
        try:
            ibverify.sweep(stop, n=range(points), store=store)
        except KeyboardInterrupt:
            return time.process_time() - start


if __name__ == "__main__":
    seconds(square, 10)  # Imports, and the checksum of the code, are paid once.
    for function in (square, reading):
        for name, few, many in zip(("fresh", "resumed"), seconds(function, 300), seconds(function, 3000), strict=True):
            print(f"{function.__name__}, {name}: {many:.2f} s for 3,000 points, {few:.2f} s for 300, {many / few:.1f}x")
    print(f"The first of 100,000 points starts after {first_of(100_000):.2f} s.")
