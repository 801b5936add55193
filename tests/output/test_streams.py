"""The real streams of the program: closed, full, or printed to by a user's code."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

NOISY = """
import atexit, os, subprocess, sys
from dataclasses import dataclass
from ibverify.claims import Claim, Measurement, Paper, Quantity, measures
x = Quantity("x", "a number")
sign = Claim(id="sign", title="", source=Paper("Me", "Notes").at("1"), states=x > 0)
@dataclass
class Number:
    value: int
@measures(sign, cases=[Number(2)])
def measure(number):
    print("from Python")
    os.write(1, b"from a library")
    return Measurement({x: number.value})
subprocess.run([sys.executable, "-c", "print('from a child')"])
atexit.register(print, "at the end")
"""


def program(folder, *arguments, **streams):
    (folder / "noisy.py").write_text(NOISY)
    return subprocess.run([sys.executable, "-m", "ibverify", *arguments], cwd=folder, text=True, check=False, **streams)


def test_only_results_reach_stdout(tmp_path):
    done = program(tmp_path, "check", "noisy.py", "--json", capture_output=True)
    assert json.loads(done.stdout)["claims"][0]["verdict"] == "tested"
    assert all(text in done.stderr for text in ("from Python", "from a library", "from a child", "at the end"))


def test_a_closed_pipe_costs_no_run(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    (tmp_path / "quiet.py").write_text(NOISY.replace("os.write", "slice"))
    done = program(tmp_path, "check", "quiet.py", "--out", "d", "--junit", "j.xml", stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 0
    assert json.loads((tmp_path / "d" / "results.json").read_text())["claims"][0]["verdict"] == "tested"
    assert "testcase" in (tmp_path / "j.xml").read_text()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
@pytest.mark.parametrize("arguments", [["--help"], ["list", "--json"]])
def test_a_full_disk_is_a_message(tmp_path, arguments):
    with Path("/dev/full").open("w") as full:
        done = program(tmp_path, *arguments, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: Cannot print the results: No space")
    assert done.stderr.count("\n") == 1
