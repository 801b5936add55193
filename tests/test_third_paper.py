"""A paper that only adds files gets its checks, its commands, `tightness`, its notes and the generated pages."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import ibverify

ROOT = Path(__file__).parents[1]
FILES = {
    "theory/third/__init__.py": """
from ibverify.language.claim import Claim, Paper
from ibverify.language.formula import Quantity
x = Quantity("x", "a number")
CLAIMS = (Claim(id="third.square", title="AM-GM", source=Paper("Third", "T").at("Lemma 1"), states=2 * x <= x**2 + 1),)
CLAIMS += (Claim(id="third.bound", title="Small", source=Paper("Third", "T").at("Lemma 2"), states=x < 2),)
""",
    "verify/third/explanations.py": """
from ibverify.theory.third import CLAIMS
from ibverify.verify.explanation.story import Story
def too_large(x):
    return x >= 2
def story(found):
    return Story(cause="Nothing bounds $x$.", script=(too_large,), inputs=found.instance)
STORIES = {CLAIMS[1]: story}
""",
    "verify/third/__init__.py": "",
    "verify/third/numbers.py": """
from dataclasses import dataclass
from ibverify.claims import Measurement, exact, measures
from ibverify.theory.third import CLAIMS, x
@dataclass(frozen=True)
class Point:
    x: float
@measures(*CLAIMS, over=lambda draw: Point(draw.real("x", -3, 3)), examples=5)
def number(point: Point):
    return Measurement({x: exact(point.x)}, certified=True)
""",
    "commands/third.py": """
def third_study():
    print("studied")
COMMANDS = (third_study,)
""",
}
PROGRAM = """
import json, ibverify, generate_docs
from ibverify.cli import app
app(["third-study"], standalone_mode=False)
generate_docs.paper_names = lambda: ["third"]
page = generate_docs.pages(ibverify.check("third.*", device="cpu"))["coverage.md"]
ibverify.explain("third.bound", out="note", device="cpu")
print(json.dumps([page, ibverify.tightness("third.square", device="cpu").to_json()["results"][0]["slack"]]))
"""


def test_a_third_paper_edits_no_core_file(tmp_path):
    shutil.copytree(Path(ibverify.__file__).parent, tmp_path / "ibverify")
    for name, text in FILES.items():
        (tmp_path / "ibverify" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "ibverify" / name).write_text(text)
    paths = {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT / "scripts")])}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, env=os.environ | paths, capture_output=True, text=True
    )
    assert done.stdout.startswith("studied\n"), done.stderr
    page, slack = json.loads(done.stdout.splitlines()[1])
    assert "| Lemma 1 | `third.square` (tested) |" in page
    assert 0 <= slack <= 1e-3
    assert "Nothing bounds $x$." in (tmp_path / "note" / "note.md").read_text(encoding="utf-8")
    assert "shows = too_large(x=" in (tmp_path / "note" / "reproduce.py").read_text(encoding="utf-8")
