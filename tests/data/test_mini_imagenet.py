"""Every download here goes to a stand-in on the loopback interface."""

import io
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image

from ibverify import UnavailableError, load_dataset
from ibverify.data.datasets import is_local
from ibverify.data.readers import mini_imagenet

pytest.importorskip("pooch", reason="the extra `photos` is not installed")
pyarrow = pytest.importorskip("pyarrow", reason="the extra `photos` is not installed")
parquet = pytest.importorskip("pyarrow.parquet")

PIXELS = np.random.default_rng(0).integers(0, 256, (9, 4, 4), dtype=np.uint8)
SHARDS = [[0, 7, 0, 1, 0], [5, 1, 1, 2]]


def shard(number):
    images = []
    for pixels in PIXELS[5 * number :][: len(SHARDS[number])]:
        Image.fromarray(pixels).convert("RGB").save(buffer := io.BytesIO(), "PNG")
        images.append({"bytes": buffer.getvalue(), "path": "../outside.JPEG"})
    table = pyarrow.table({"image": images, "label": SHARDS[number]})
    parquet.write_table(table, buffer := io.BytesIO(), row_group_size=2)
    return buffer.getvalue()


class StandIn(BaseHTTPRequestHandler):
    """The first part of the path says how the mirror behaves."""

    def do_GET(self):
        _, manner, path = self.path.split("/", 2)
        self.server.asked.append(manner)
        pattern = "datasets/timm/mini-imagenet/resolve/main/data/train-0000{}-of-{:05}.parquet"
        number = [pattern.format(n, mini_imagenet._SHARDS) for n in range(2)].index(path)
        if manner == "forbids" or (manner == "tires" and number):
            self.send_error(403)
            return
        body = b"<html>Sign in</html>" if manner == "portal" else shard(number)
        self.send_response(200)
        if manner != "stops":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if manner in ("breaks", "stops") else body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirrors(monkeypatch, tmp_path):
    server = HTTPServer(("127.0.0.1", 0), StandIn)
    server.asked = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def use(*manners):
        monkeypatch.setenv("IBVERIFY_MIRRORS", ",".join(f"http://127.0.0.1:{server.server_port}/{m}" for m in manners))
        return server.asked

    monkeypatch.setenv("IBVERIFY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(mini_imagenet, "_EACH", 3)
    use("works")
    yield use
    server.shutdown()
    server.server_close()


def test_two_classes_are_fetched_once(mirrors, cli, tmp_path):
    asked = mirrors("works")
    assert not is_local("mini-imagenet")
    assert not asked
    data = load_dataset("mini-imagenet", shape=4)
    assert np.array_equal(data.x, PIXELS[[0, 2, 4, 3, 6, 7]] / 255)
    assert data.classes == "'finch' as -1, 'robin' as +1"
    assert is_local("mini-imagenet")
    assert load_dataset("mini-imagenet").z.shape == (6, 256, 256)
    assert json.loads(cli("margin", "--data", "mini-imagenet", "--shape", "4x4", "--json")[1])["samples"] == 6
    assert len(asked) == 2
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["mini-imagenet"]


def test_the_next_mirror_is_tried(mirrors):
    asked = mirrors("forbids", "breaks", "stops", "portal", "works")
    assert len(load_dataset("mini-imagenet", shape=4).z) == 6
    assert asked[:5] == ["forbids", "breaks", "stops", "portal", "works"]


@pytest.mark.parametrize(
    ("manner", "reason"),
    [("forbids", "answered 403"), ("tires", "answered 403"), ("breaks", "broke off"), ("portal", "other than a parq")],
)
def test_a_failed_download_gives_the_reason_and_leaves_nothing(mirrors, tmp_path, manner, reason):
    mirrors(manner)
    with pytest.raises(UnavailableError, match=reason):
        load_dataset("mini-imagenet")
    assert not is_local("mini-imagenet")
    assert not list((tmp_path / "cache").iterdir())


def test_a_short_download_is_refused_and_so_is_a_short_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(mini_imagenet, "_SHARDS", 1)
    with pytest.raises(UnavailableError, match="short: it has 3 finches and 1 robins"):
        load_dataset("mini-imagenet")
    assert not list((tmp_path / "cache").iterdir())
    monkeypatch.setattr(mini_imagenet, "_EACH", 1)
    load_dataset("mini-imagenet", shape=4)
    monkeypatch.setattr(mini_imagenet, "_EACH", 3)
    with pytest.raises(UnavailableError, match="incomplete"):
        load_dataset("mini-imagenet")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pooch", None)
    with pytest.raises(UnavailableError, match=r"\[photos\]"):
        load_dataset("mini-imagenet")
