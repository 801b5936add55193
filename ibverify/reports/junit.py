"""A run as JUnit XML, for CI systems. A test passes if its claim's verdict is the expected one."""

import re
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ibverify.errors import InputError
from ibverify.output.folders import write_file
from ibverify.runs.run import Run
from ibverify.verify.engine.results import ClaimResult, Verdict

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def reserve_junit(path: Path) -> None:
    """Refuse a path that cannot be written, or that holds anything but an earlier JUnit file of ours."""
    if not path.exists():
        write_file(path, b"")
    try:
        with path.open("rb") as stream:
            start = stream.read(1000)
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}. Give --junit the path of a file.") from None
    if start and b'<testsuites name="ibverify"' not in start:
        raise InputError(f"{path} exists and is no JUnit file of ibverify's. Move it, or choose another name.")


def as_junit(run: Run) -> bytes:
    """Return the XML, with a suite for each paper and a test for each claim."""
    root = Element("testsuites", name="ibverify")
    for paper in dict.fromkeys(result.claim.source.paper for result in run):
        results = [result for result in run if result.claim.source.paper == paper]
        counts = Counter(_trouble(result, run) for result in results)
        totals = {"failures": counts["failure"], "errors": counts["error"], "skipped": counts["skipped"]}
        suite = SubElement(root, "testsuite", {name: str(count) for name, count in totals.items()})
        suite.attrib |= {"name": _text(paper.authors), "tests": str(len(results))}
        for result in results:
            case = SubElement(suite, "testcase", classname=result.id.partition(".")[0], name=result.id)
            verdict = f"{result.verdict} ({result.evidence}); expected: {result.expected}"
            trouble = _trouble(result, run)
            if trouble:
                SubElement(case, trouble, message=_text(f"{verdict}. {result.detail}".strip()))
            rows = result.counterexample.rows() if result.counterexample else ()
            lines = [result.claim.title, verdict, *(f"{name.strip()}: {text}" for name, text in rows), *result.remarks]
            SubElement(case, "system-out").text = _text("\n".join(lines))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _trouble(result: ClaimResult, run: Run) -> str:
    """Return JUnit's tag for a result: "skipped", "failure", "error", or nothing for a pass."""
    if result.verdict is Verdict.SKIPPED and result.id not in run.named:
        return "skipped"
    return "failure" if result.surprising else "" if result.verdict.holds or result.verdict.fails else "error"


def _text(text: str) -> str:
    """Replace the characters that XML cannot hold by their escapes."""
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)
