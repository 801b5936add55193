"""Passages as LaTeX and as Markdown. Words stay words in both, whatever characters they hold."""

import re
import unicodedata

from ibverify.language.notation import latex_text
from ibverify.output.table import printable
from ibverify.verify.explanation.passage import Passage, command_for

_LONGEST_WORD = 24


def in_latex(passage: Passage) -> str:
    """Return a passage for LaTeX's text mode. The document that holds it must go through `compilable`."""
    return "".join(rf"\({part}\)" if place % 2 else _latex_words(part) for place, part in enumerate(passage.parts))


def as_code(text: str) -> str:
    """Return a command line for LaTeX's text mode, in a typewriter font that prints each character as it is."""
    characters = (
        rf"\char{13 if char == chr(39) else ord(char)}{{}}" if char in "\\^~|<>#$%&_{}'" else char for char in text
    )
    return r"\texttt{" + "".join(char + (r"\allowbreak{}" if char in "/.:" else "") for char in characters) + "}"


def compilable(document: str) -> str:
    """Replace the characters that pdflatex has no font for: a sign by its command, and any other by its escape."""

    def replacement(match: re.Match[str]) -> str:
        char = match[0]
        if char in "–—‘’“”" or ("À" <= char <= "ÿ" and char not in "ÐÞðþ×÷"):
            return char
        command = command_for(char)
        if command:
            return rf"\ensuremath{{{command}}}"
        if char in _PLAIN:
            return rf"\ensuremath{{{_PLAIN[char]}}}"
        return f"[U+{ord(char):04X}]" if char.isprintable() else latex_text(printable(char))

    return re.sub(r"[^\n -~]", replacement, unicodedata.normalize("NFC", document))


_PLAIN = {"−": "-", "′": "'", "²": "^2", "³": "^3", "°": r"^\circ", "⪯": r"\preceq", "⪰": r"\succeq"}


def in_markdown(passage: Passage) -> str:
    """Return a passage as one line of Markdown, with its formulas between dollar signs."""
    parts = enumerate(printable(re.sub(r"\s+", " ", part)) for part in passage.parts)
    return "".join(_markdown_formula(part) if place % 2 else _markdown_words(part) for place, part in parts)


def _latex_words(text: str) -> str:
    """Escape words. A long one may break anywhere, so that it cannot run off the page."""
    pieces = re.split(rf"(?<=\S{{{_LONGEST_WORD}}})(?=\S)", re.sub(r"\s+", " ", text))
    escaped = r"\allowbreak{}".join(map(latex_text, pieces))
    return re.sub(r'"([^"]*)"', r"``\1''", escaped)


def _markdown_words(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]#|~$]", r"\\\g<0>", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _markdown_formula(latex: str) -> str:
    """Return a formula in which a viewer without mathematics finds no tag and no link either."""
    latex = latex.strip().replace("<", r"\lt ").replace(">", r"\gt ").replace("](", "]{}(")
    return f"${latex.strip()}$"
