"""Which reader a path needs."""

from pathlib import Path

from ibverify.numerics.readers.npz import read_npz
from ibverify.numerics.readers.request import Request
from ibverify.numerics.readers.samples import Samples


def read_path(path: Path, name: str, request: Request) -> Samples:
    if path.is_dir():
        from ibverify.numerics.readers.images import read_images

        return read_images(path, name, request)
    with path.open("rb") as stream:
        return read_npz(stream, name, request)
