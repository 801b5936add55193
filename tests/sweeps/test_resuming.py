"""A sweep that was killed and is resumed equals a fresh one, whatever was edited in between."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import ibverify
from ibverify.sweeps.identity import Identities

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it sends SIGKILL")

SCRIPT = """
import argparse, dataclasses, functools, glob, importlib, json, os, pathlib, pickle, random, sqlite3, sys, warnings
sys.path.insert(0, os.getcwd())
sys.dont_write_bytecode = True
import numpy as np
import ibverify

{setup}

def point(n):
    with open("calls.log", "a") as log:
        print(n, file=log)
    if n == 2 and sys.kills:
        os.kill(os.getpid(), 9)
    {body}

found = ibverify.sweep(point, n=range(3), store=sys.store, jobs={jobs})
pathlib.Path("rows.json").write_text(json.dumps([row.get("value", row.get("error")) for row in found.records()]))
"""
HELPER = "import pathlib\nSCALE = int(pathlib.Path('w1.txt').read_text())\ndef scaled(n):\n    return 3 * n + 1\n"
CONFIG = """
@dataclasses.dataclass
class Config:
    scale: int = 1
    def __post_init__(self):
        self.scale *= 3
"""
READ = "int(pathlib.Path({}).read_text())".format
CACHED = "@functools.lru_cache(4)\ndef scale(k):\n    return " + READ("f'w{k}.txt'")


def write(name, text):
    return lambda: Path(name).write_text(text)


def change(name, old, new):
    return lambda: Path(name).write_text(Path(name).read_text().replace(old, new))


def image(name, grey):
    return lambda: Image.fromarray(np.full((2, 2), grey, np.uint8)).save(name)


def keeping_size_and_date():
    before = os.stat("w1.txt")
    Path("w1.txt").write_text("8")
    os.utime("w1.txt", ns=(before.st_atime_ns, before.st_mtime_ns))


IN_HELPER, IN_FILE = change("helper.py", "3 * n", "5 * n"), write("w1.txt", "70")
IN_SCRIPT = change("script.py", "31", "47")
DATABASE = """
if not os.path.exists("31.done"):
    open("31.done", "w").close()
    sqlite3.connect("my data.db").executescript("drop table if exists t; create table t as select 31")
"""
IMAGES = "return ibverify.load_dataset('photos').z.sum()"
EDITS = {
    "a module imported inside": ("", "import helper; return helper.scaled(n)", IN_HELPER),
    "a module that was loaded before": ("import helper as _", "import helper; return helper.scaled(n)", IN_HELPER),
    "a module of a computed name": (
        "import helper as _",
        "return importlib.import_module('REPLEH'[::-1].lower()).scaled(n)",
        IN_HELPER,
    ),
    "what a module read before the sweep": ("import helper", "return helper.SCALE * n", IN_FILE),
    "what a module read in an earlier point": ("", "import helper; return helper.SCALE * n", IN_FILE),
    "a module that did not exist": (
        "",
        "try: import extra\n    except ImportError: return n\n    return extra.K",
        write("extra.py", "K = 9"),
    ),
    "a patched module": ("import helper; helper.SCALE = 4", "return helper.SCALE", change("script.py", "= 4", "= 5")),
    "the labels beside the samples": (
        "",
        "return ibverify.load_dataset('x.npy').z.sum()",
        lambda: np.save("y.npy", [1, 0]),
    ),
    "an image in a linked folder": ("", IMAGES, image("elsewhere/0.png", 200)),
    "a further image": ("", IMAGES, image("elsewhere/1.png", 200)),
    "a __post_init__": (CONFIG, "return Config().scale * n", change("script.py", "*= 3", "*= 4")),
    "a function that is looked up by name": (
        "def k1(): return 3",
        "return globals()['k%d' % 1]()",
        change("script.py", "return 3", "return 4"),
    ),
    "a file of a computed name": ("", "return " + READ("f'w{n}.txt'"), IN_FILE),
    "a file of the same size and date": ("", "return " + READ("f'w{n}.txt'"), keeping_size_and_date),
    "a file that an earlier point cached": (
        CACHED,
        "return scale(1) * n",
        IN_FILE,
    ),
    "a file that a failed point cached": (
        CACHED,
        "return scale(1) / n",
        IN_FILE,
    ),
    "a file that was cached before the sweep": (
        CACHED + "\nscale(1)",
        "return scale(1) * n",
        IN_FILE,
    ),
    "a file that was looked for": ("", "return int(pathlib.Path(f'v{n}.txt').exists())", write("v1.txt", "")),
    "a file that os.access looked for": ("", "return int(os.access(f'v{n}.txt', os.R_OK))", write("v1.txt", "")),
    "a file that could not be opened": (
        "",
        "try: return " + READ("f'v{n}.txt'") + "\n    except OSError: return 0",
        write("v1.txt", "4"),
    ),
    "the names in a folder": ("", "return len(glob.glob('elsewhere/*'))", write("elsewhere/new", "")),
    "an environment variable": (
        "os.environ['SCALE'] = '2'",
        "return os.environ['SCALE']",
        change("script.py", "'2'", "'3'"),
    ),
    "a variable of a computed name": ("os.environ['LR_1'] = '31'", "return os.getenv(f'LR_{n}')", IN_SCRIPT),
    "a variable within a path": ("os.environ['ROOT'] = '31'", "return os.path.expandvars('$ROOT/a')", IN_SCRIPT),
    "the names of the variables": (
        "os.environ['LR_31'] = ''",
        "return [it for it in os.environ if it[:3] == 'LR_'][0]",
        IN_SCRIPT,
    ),
    "the command line": ("sys.argv[1:] = ['31']", "return sys.argv[1]", IN_SCRIPT),
    "options that a point parses": (
        "sys.argv[1:] = ['31']",
        "parser = argparse.ArgumentParser(); parser.add_argument('k'); return parser.parse_args().k",
        IN_SCRIPT,
    ),
    "the script as a module": ("k1 = 31", "return getattr(sys.modules[__name__], 'k%d' % 1)", IN_SCRIPT),
    "a subclass": ("class A: pass\nclass B(A): k = 31", "return A.__subclasses__()[0].k", IN_SCRIPT),
    "a field's metadata": (
        "@dataclasses.dataclass\nclass A: k: int = dataclasses.field(metadata={'most': 31})",
        "return dataclasses.fields(A)[0].metadata['most']",
        IN_SCRIPT,
    ),
    "a name in a query": (
        "k = 31\nquery = lambda text: sys._getframe(1).f_globals[text[1:]]",
        "return query('@k')",
        IN_SCRIPT,
    ),
    "a database that a URI names": (
        DATABASE,
        "return sqlite3.connect('file:my%20data.db?mode=ro', uri=True).execute('select * from t').fetchone()[0]",
        IN_SCRIPT,
    ),
    "a generator that each point seeds": ("", "np.random.seed(31 + n); return np.random.rand()", IN_SCRIPT),
    "a file that compiled code is told to read": (
        "import posix",
        "return posix.stat('w1.txt').st_size",
        IN_FILE,
    ),
}
UNSEEN = {
    "a C library": (
        "import ctypes",
        "c = ctypes.CDLL(None); b = ctypes.create_string_buffer(9); c.read(c.open(b'w%d.txt' % n, 0), b, 8)\n"
        "    return int(b.value)",
        IN_FILE,
    ),
    "numpy's generator": ("np.random.seed(31)", "return np.random.rand()", IN_SCRIPT),
    "a generator that is seeded too late": (
        "random.seed(31)",
        "x = random.random(); random.seed(n); return x",
        IN_SCRIPT,
    ),
    "a class that is unpickled": (
        "class A: k = 31\nKEPT = pickle.dumps(A())",
        "return pickle.loads(KEPT).k",
        IN_SCRIPT,
    ),
    "a child process": ("", "return int(os.popen(f'cat w{n}.txt').read())", IN_FILE),
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n in range(3):
        Path(f"w{n}.txt").write_text(str(n + 1))
    Path("helper.py").write_text(HELPER)
    np.save("x.npy", [[1.0, 2.0], [3.0, 9.0]])
    np.save("y.npy", [0, 1])
    for folder in ("photos/a", "elsewhere"):
        os.makedirs(folder)
        image(f"{folder}/0.png", len(folder))()
    os.symlink(tmp_path / "elsewhere", "photos/b")


def run(store="kept", kills=False):
    """Run the script in a new process, which has loaded ibverify already. Return its calls, and its values."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["ibverify.sweeps.grid", "ibverify.data.datasets", "filelock", "PIL.Image"])
    Path("calls.log").write_text("")
    start = (
        f"import runpy, sys; sys.store, sys.kills = {store!r}, {kills}\n"
        "sys.modules['ibverify.sweeps.identity'].code_version = str  # It would take most of the time.\n"
        "runpy.run_path('script.py', None, '__main__')"
    )
    process = context.Process(target=exec, args=(start, {}))
    process.start()
    process.join()
    assert process.exitcode == (-signal.SIGKILL if kills else 0)
    return Path("calls.log").read_text().split(), kills or json.loads(Path("rows.json").read_text())


def script(setup, body, jobs=1):
    Path("script.py").write_text(SCRIPT.format(setup=setup, body=body, jobs=jobs))


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize("edit", EDITS | UNSEEN)
def test_a_resumed_sweep_equals_a_fresh_one(edit):
    setup, body, make_edit = (EDITS | UNSEEN)[edit]
    script(setup, body)
    run(kills=True)
    calls, before = run()
    assert ("1" in calls) == (edit in UNSEEN), "without an edit it resumes, if its reads can be seen"
    make_edit()
    assert run()[1] == run(store=None)[1] != before


@pytest.mark.usefixtures("project")
def test_what_no_point_has_read_changes_nothing():
    script("", "warnings.warn('a line is quoted'); import helper; np.save('t.npy', n); return np.load('t.npy') + 1")
    run()
    Path("notes.txt").write_text("new")
    Path("w2.txt").write_text("edited")
    change("script.py", "range(3)", "range(4)")()
    assert run() == (["3"], [1, 2, 3, 4])


@pytest.mark.usefixtures("project")
def test_a_picture_or_a_temporary_folder_that_a_point_makes_is_no_input():
    body = "with tempfile.TemporaryDirectory(): Image.new('L', (1, 1)).save(f'{n}.png')"
    script("import tempfile; from PIL import Image", body)
    assert (run()[0], run()[0]) == (["0", "1", "2"], [])


@pytest.mark.usefixtures("project")
def test_a_file_that_a_point_reads_and_replaces_is_an_input():
    def count(n):
        Path("w0.txt").exists()
        before = int(Path("w0.txt").read_text())
        Path("w0.txt").write_text(str(10 * before))
        return before

    assert [ibverify.sweep(count, n=[0], store="kept").records()[0]["value"] for _ in range(2)] == [1, 10]


@pytest.mark.usefixtures("project")
def test_a_file_that_a_point_makes_if_it_is_missing_is_an_input():
    def cached(n):
        if not (path := Path(f"cache{n}.npy")).exists():
            np.save(path, n)
        return np.load(path)

    ibverify.sweep(cached, n=[1], store="kept")
    np.save("cache1.npy", 9)
    assert ibverify.sweep(cached, n=[1], store="kept").records() == [{"n": 1, "value": 9}]


@pytest.mark.usefixtures("project")
def test_the_points_before_an_edited_file_was_read_are_kept_and_the_file_is_named():
    script("import logging; logging.basicConfig(filename='said', level='INFO')", "return " + READ("f'w{n}.txt'"))
    run()
    Path("w2.txt").write_text("70")
    assert run() == (["2"], [1, 2, 70])
    assert "The file w2.txt has changed" in Path("said").read_text()


@pytest.mark.usefixtures("project")
def test_workers_record_their_reads_too():
    script("", "import helper; return helper.SCALE * n", jobs=2)
    change("script.py", "and sys.kills", "and False")()
    assert run()[1] == [0, 2, 4]
    assert run() == ([], [0, 2, 4])
    IN_FILE()
    assert run()[1] == [0, 70, 140]


@pytest.mark.usefixtures("project")
def test_a_call_has_one_name_in_every_process():
    setup = CONFIG + "import abc, enum, helper\nclass Kind(enum.Enum): A = 1\nclass Base(abc.ABC): __slots__ = ('a',)"
    script(setup + "\nsys.store, sys.kills = 'kept', False", "return Config().scale + ('a' in {'a', 'b', 'c'})")
    change("script.py", "    return Config", "    Kind, Base, helper\n    return Config")()
    for seed in "12":
        subprocess.run([sys.executable, "script.py"], env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
    assert Path("calls.log").read_text().split() == ["0", "1", "2"]


def test_a_sweep_follows_the_seed_and_the_default_dtype_of_torch(tmp_path, caplog):
    def value(function):
        return ibverify.sweep(function, n=[1], store=tmp_path).records()[0]["value"]

    with torch.random.fork_rng(devices=[]):
        for seed in (1, 2):
            torch.manual_seed(seed)
            assert value(lambda n: torch.rand(())) == torch.rand((), generator=torch.Generator().manual_seed(seed))
    assert "share the generator of torch" in caplog.text
    for dtype, size in ((torch.float64, 8), (torch.float32, 4)):
        torch.set_default_dtype(dtype)
        assert value(lambda n: torch.ones(n).element_size()) == size


def test_a_folder_named_like_an_argument_resumes(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "spheres --kernel nngp --n 30 --dim 8 --seeds 1 --sweep depth=2,3 --out nngp"
    words = text.split()
    cli(*words)
    assert "2 of 2 points are done already" in cli(*words)[2]


def test_a_function_from_a_file_of_the_users_resumes_until_it_is_edited(cli, tmp_path):
    (own := tmp_path / "own.py").write_text("import numpy\ndef gram(a, b):\n    return (1 + a @ b.T) ** 5\n")
    words = ["spheres", "--kernel", f"{own}:gram", "--n", 30, "--dim", 5, "--seeds", 1, "--sweep", "ridge=0.1,1"]
    words += ["--out", tmp_path / "kept"]
    assert ["done already" in cli(*words)[2] for _ in range(2)] == [False, True]
    change(own, "** 5", "** 4")()
    assert "done already" not in cli(*words)[2]


def test_a_sweep_of_the_first_release_is_repeated_in_its_folder(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "data" / "sweep-v1", tmp_path / "kept")
    earlier = json.loads((folder / "results.json").read_text())
    found = ibverify.sweep(lambda n: {"square": n * n}, n=[1, 2, 3], store=folder)
    found.save(folder)
    assert found.records()[:2] == earlier["rows"]
    assert json.loads((folder / ".ibverify-earlier/1/results.json").read_text()) == earlier


def name_of(value):
    return Identities().of(abs, {"value": value})[0]


def test_the_name_of_a_call_changes_with_all_that_it_holds():
    def scaled(factor):
        @dataclass
        class Scale(torch.nn.Module):
            @cached_property
            def factor(self):
                return factor

        return lambda x: Scale().factor * x

    def values():
        layers = [torch.nn.Linear(1, 1, bias=False) for _ in range(3)]
        for layer, weight in zip(layers, (1, 1, 2), strict=True):
            torch.nn.init.constant_(layer.weight, weight)
        layers[1].eval()
        arrays = [np.zeros(2), np.zeros((2, 1)), np.arange(2000), np.arange(2000) % 1999, *layers]
        tensors = [torch.tensor(2**60), torch.tensor(2**60 + 1), torch.tensor(1j), torch.ones(2, dtype=torch.bfloat16)]
        tensors += [torch.ones(1), torch.ones(1)]
        tensors[-1].grad = torch.ones(1)
        functions = [scaled(2), scaled(3), lambda x: 1, lambda x: 2, lambda x, y=0: x, lambda y, x=0: y, np.sin, np.cos]
        functions += [torch.no_grad()(abs), torch.enable_grad()(abs), np.ones(2).dot, np.zeros(2).dot]
        return [1, 1.0, "1", (1,), [1], {1}, [[1], 2], [[1, 2]], Path("1"), *arrays, *tensors, *functions]

    names = [name_of(value)["call"] for value in values()]
    assert (len(set(names)), [name_of(value)["call"] for value in values()]) == (len(names), names)


def test_a_data_frame_and_a_sparse_matrix_have_names_too():
    pandas, sparse = pytest.importorskip("pandas"), pytest.importorskip("scipy.sparse")

    def names():
        frames = [pandas.DataFrame({"x": [0.5, 1], "label": ["a", label]}) for label in "bc"]
        return [name_of(value)["call"] for value in (*frames, sparse.eye_array(2), 2 * sparse.eye_array(2))]

    assert (len(set(names())), names()) == (4, names())


def test_recording_leaves_the_standard_library_as_it_was(tmp_path):
    stat, link = os.stat, tmp_path / "link"
    link.symlink_to("nowhere")

    def copy(n):
        return os.readlink(shutil.copy2(link, tmp_path / str(n), follow_symlinks=False))

    assert ibverify.sweep(copy, n=[1], store=tmp_path / "kept").records() == [{"n": 1, "value": "nowhere"}]
    assert os.stat is stat


@pytest.mark.parametrize("make", [np.random.default_rng, torch.Generator, lambda: (n for n in ())])
def test_what_may_change_unseen_is_not_stored(make, tmp_path, caplog):
    assert len(ibverify.sweep(lambda n, other: n, n=[1, 2], other=make(), store=tmp_path).points) == 2
    assert (caplog.text.count("cannot resume"), list(tmp_path.glob("units/point*"))) == (1, [])
