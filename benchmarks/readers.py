"""How reading grows with the data, how it compares with a library, and how soon huge files are refused.

python benchmarks/readers.py [scaling] [photos] [refusal]
"""

import gzip
import struct
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from ibverify import InputError, load_dataset


def seconds(work, repeats=3):
    """The least processor time."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak(work):
    tracemalloc.start()
    work()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def table(path, x, y):
    np.savetxt(path, np.column_stack([x.reshape(len(x), -1), y]), fmt="%d", delimiter=",")


def idx(path, x, y):
    path.mkdir()
    for name, array in (("images", x), ("labels", y)):
        (path / name).write_bytes(struct.pack(f">I{array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes())


def libsvm(path, x, y):
    dump_svmlight_file(x.reshape(len(x), -1).astype(float), y.astype(float), str(path), zero_based=False)


def images(path, x, y):
    for number, (pixels, label) in enumerate(zip(x, y, strict=True)):
        (path / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path / str(label) / f"{number}.png")


def scaling(folder):
    digits = load_dataset("mnist01", scale="none")
    x, y = digits.x.astype(np.uint8), (digits.y > 0).astype(np.uint8)
    narrow = np.random.default_rng(0).integers(0, 256, (300_000, 4))
    loadtxt = partial(np.loadtxt, delimiter=",")
    for name, write, samples, baseline in (
        ("digits.npz", lambda path, x, y: np.savez_compressed(path, x=x, y=y), x, None),
        ("digits.csv", table, x, loadtxt),
        ("digits.csv.gz", table, x, loadtxt),
        ("narrow.csv", table, narrow, loadtxt),
        ("digits.libsvm", libsvm, x, lambda path: load_svmlight_file(str(path))[0].toarray()),
        ("idx", idx, x, None),
        ("images", images, x, None),
    ):
        measured = []
        for count in (len(samples) // 10, len(samples) // 10 * 10):
            write(path := folder / f"{count}-{name}", samples[:count], np.resize(y, count))
            read = partial(load_dataset, path, shape="28x28" if samples is x else None)
            measured.append((seconds(read), peak(read)))
        (few, little), (many, much) = measured
        against = f"; {many / seconds(partial(baseline, path)):.1f}x the library's time" if baseline else ""
        print(
            f"{name}, {count:,} samples: {many:.2f} s; ten times the data takes {many / few:.1f}x the time and "
            f"{much / little:.1f}x the memory; peak {much / read().z.nbytes:.2f} copies{against}",
            flush=True,
        )


def photos(folder):
    rng = np.random.default_rng(0)
    for number in range(1000):
        (folder / str(number % 2)).mkdir(exist_ok=True)
        image = Image.fromarray(rng.integers(0, 256, (30, 40, 3), dtype=np.uint8)).resize((500, 375))
        image.save(folder / str(number % 2) / f"{number}.jpg")

    def decode():
        for file in folder.glob("*/*"):
            with Image.open(file) as image:
                image.convert("L").resize((256, 256), Image.Resampling.BILINEAR)

    read = partial(load_dataset, folder)
    ours = seconds(read)
    print(
        f"1,000 synthetic JPEGs of 500x375 at 256x256: {ours:.1f} s, {ours / seconds(decode):.1f}x Pillow alone; "
        f"peak {peak(read) / (1000 * 256**2 * 8):.3f} copies"
    )


def refusal(folder):
    for name, line in (("one line", b"0" * 1000), ("short rows", b"0,0,0,1\n"), ("long rows", b"0," * 784 + b"1\n")):
        (path := folder / "huge.csv.gz").write_bytes(gzip.compress(line * (10**7 // len(line))) * 1000)
        start = time.process_time()
        try:
            load_dataset(path)
        except InputError as error:
            print(f"10 GB of gzipped text, {name}: refused in {time.process_time() - start:.2f} s ({error})")
        else:
            sys.exit(f"{name} was not refused.")


if __name__ == "__main__":
    parts = {"scaling": scaling, "photos": photos, "refusal": refusal}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
