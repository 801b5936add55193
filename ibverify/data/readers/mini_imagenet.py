"""Fetch the house finches and robins of timm/mini-imagenet, once, into a folder of images in the user's cache."""

import glob
import os
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from ibverify.cache import cache_root
from ibverify.errors import UnavailableError

NAME = "mini-imagenet"

_CLASSES = ("finch", "robin")
_EACH = 500
_SHARDS = 13
_HOST = "https://huggingface.co"


def cache_folder() -> Path:
    return cache_root() / NAME


def is_cached() -> bool:
    """Tell whether all the photos are in the cache."""
    return all(len(glob.glob("*.jpg", root_dir=cache_folder() / name)) >= _EACH for name in _CLASSES)


def fetch(progress: Callable[[int, int, str], None] | None = None) -> Path:
    """Return the folder of photos, and download them first if they are not cached."""
    folder = cache_folder()
    if is_cached():
        return folder
    if not (find_spec("pooch") and find_spec("pyarrow")):
        raise UnavailableError(f"Fetching {NAME} needs pooch and pyarrow. In a checkout, run: pip install '.[photos]'")
    try:
        if folder.exists() and any(folder.iterdir()):
            raise UnavailableError(f"The cached copy of {NAME} is incomplete. Delete {folder} to fetch it again.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent) as scratch:
            photos = _gather(Path(scratch), progress)
            if not is_cached():  # Another process may have been quicker.
                photos.replace(folder)
    except OSError as error:
        raise UnavailableError(
            f"Cannot store {NAME} in {folder}: {error.strerror}. Set IBVERIFY_CACHE to a folder with 2 GB free."
        ) from None
    return folder


def _gather(scratch: Path, progress: Callable[[int, int, str], None] | None) -> Path:
    """Download parquet files until both classes are complete, and return a folder in `scratch` with their photos."""
    photos, counts = scratch / "photos", [0, 0]
    for name in _CLASSES:
        (photos / name).mkdir(parents=True)
    for shard in range(_SHARDS):
        if progress:
            progress(shard, _SHARDS, f"downloading {NAME}, until both classes are complete")
        for label, content in _shard(shard, scratch / "shard.parquet"):
            (photos / _CLASSES[label] / f"{counts[label]:04}.jpg").write_bytes(content)
            counts[label] += 1
        if min(counts) >= _EACH:
            break
    if min(counts) < _EACH:
        raise UnavailableError(
            f"The download of {NAME} is short: it has {counts[0]} finches and {counts[1]} robins, not {_EACH} of each. "
            "List another host in IBVERIFY_MIRRORS."
        )
    return photos


def _mirrors() -> list[str]:
    given = os.environ.get("IBVERIFY_MIRRORS") or os.environ.get("HF_ENDPOINT") or _HOST
    return [mirror.rstrip("/") for mirror in given.replace(",", " ").split()]


def _shard(number: int, file: Path) -> list[tuple[int, bytes]]:
    """Download one parquet file from the first mirror that has it, and return its labels and photos."""
    import pooch
    import pyarrow

    failures = []
    for mirror in _mirrors():
        url = f"{mirror}/datasets/timm/{NAME}/resolve/main/data/train-{number:05}-of-{_SHARDS:05}.parquet"
        try:
            pooch.HTTPDownloader(chunk_size=1 << 20, timeout=30)(url, str(file), None)
        except (OSError, ValueError) as error:
            failures.append(f"{mirror} {_failure(error)}")
            continue
        try:
            return _photos_in(file)
        except (OSError, KeyError, TypeError, pyarrow.ArrowException):
            failures.append(f"{mirror} sent something other than a parquet file of images and labels")
    raise UnavailableError(
        f"Cannot download {NAME}: {'; '.join(failures)}. Try again, list other hosts in IBVERIFY_MIRRORS, or give "
        "--data a folder with a subfolder of photos for each class."
    )


def _failure(error: Exception) -> str:
    """Say in a few words why a download failed."""
    response = getattr(error, "response", None)
    if response is not None:
        return f"answered {response.status_code}"
    known = {"ChunkedEncodingError": "broke off", "ConnectionError": "cannot be reached"}
    kind = type(error).__name__
    return known.get(kind, f"failed ({getattr(error, 'strerror', None) or kind})")


def _photos_in(file: Path) -> list[tuple[int, bytes]]:
    """Return the label and the encoded image of each photo of the two classes in a parquet file."""
    from pyarrow import parquet

    photos = []
    with parquet.ParquetFile(file) as table:
        for group in range(table.num_row_groups):
            labels = table.read_row_group(group, columns=["label"])["label"].to_pylist()
            rows = [row for row, label in enumerate(labels) if label in (0, 1)]
            if rows:
                images = table.read_row_group(group, columns=["image"])["image"]
                photos += [(int(labels[row]), bytes(images[row].as_py()["bytes"])) for row in rows]
    return photos
