"""Rebuild the packaged mnist01.npz from MNIST's official training files, gzipped or not.

python scripts/rebuild_mnist01.py train-images-idx3-ubyte.gz train-labels-idx1-ubyte.gz mnist01.npz
"""

import argparse
import gzip
import math
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SHIPPED = Path(__file__).parents[1] / "ibverify" / "data" / "shipped" / "mnist01.npz"


def read_idx(path: Path, axes: int) -> NDArray[np.uint8]:
    """An IDX file is the bytes 0, 0, 8 and the number of axes; the axes' big-endian lengths; then the data."""
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    header = 4 + 4 * axes
    if len(content) < header or content[:4] != bytes([0, 0, 8, axes]):
        raise ValueError(f"{path} is not an IDX file of bytes with {axes} axes")
    shape = struct.unpack(f">{axes}I", content[4:header])
    if len(content) - header != math.prod(shape):
        raise ValueError(f"{path} declares the shape {shape} but holds {len(content) - header} bytes of data")
    return np.frombuffer(content, np.uint8, offset=header).reshape(shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("images", "labels", "out"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    try:
        images, labels = read_idx(arguments.images, 3), read_idx(arguments.labels, 1)
        if len(images) != len(labels):
            raise ValueError(f"there are {len(images)} images but {len(labels)} labels")
        x, y = images[labels <= 1], labels[labels <= 1]
        with arguments.out.open("xb") as stream:
            np.savez_compressed(stream, x=x, y=y)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        parser.error(f"{error}. Give the training images, their labels, and a new file's name.")
    with np.load(SHIPPED) as shipped:
        same = np.array_equal(shipped["x"], x) and np.array_equal(shipped["y"], y)
    print(f"Wrote {len(x)} images. They {'equal' if same else 'differ from'} those that the package ships.")
    sys.exit(0 if same else 1)


if __name__ == "__main__":
    main()
