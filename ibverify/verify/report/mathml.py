"""The LaTeX that `theory.notation` writes, as MathML, which browsers typeset without a script or a font."""

import html
import re
from functools import cache
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import Markup

_NAME = re.compile(r"\\(?:textit|mathrm)\{((?:\\[a-z]+\{\}|\\.|[^{}\\])*)\}")
_ESCAPED = {"textbackslash": "\\", "textasciicircum": "^", "textasciitilde": "~", "textbar": "|"}
_ESCAPED |= {"textless": "<", "textgreater": ">", "textperiodcentered": "·"}
_TAGS = {"mrow", "mi", "mn", "mo", "mtext", "msub", "msup", "msubsup", "msqrt", "mfrac", "munder", "mover"}
_BREAK_AFTER = set("=<>≤≥⇒∧∨+−·/:,↦")


@cache
def typeset(latex: str) -> Markup:
    """Return a formula as MathML. A stored run may come from anyone, so only known tags pass, and all text is escaped.

    Browsers do not break a formula across lines, so it is cut into several after its outermost operators.
    """
    names: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        names.append(re.sub(r"\\([a-z]+)\{\}|\\(.)", lambda part: part[2] or _ESCAPED.get(part[1], ""), match[1]))
        return rf"{{\text{{{len(names) - 1}}}}}"

    try:
        (row,) = convert_to_element(_NAME.sub(set_aside, latex).replace(r"\colon", r"\mathbin{:}"))
        pieces = [Markup()]
        for node in row:
            pieces[-1] += _written(node, names)
            if node.tag == "mo" and html.unescape(node.text or "") in _BREAK_AFTER:
                pieces[-1] += Markup("<mspace></mspace>")
                pieces.append(Markup())
    except Exception:  # The converter's errors share no base class.
        return Markup("<code>{}</code>").format(latex)
    return Markup("<wbr>").join(Markup("<math>{}</math>").format(piece) for piece in pieces if piece)


def _written(node: Element, names: list[str]) -> Markup:
    """Return a node of the converter's tree as markup, with the `names` that were set aside put back."""
    text = html.unescape(node.text or "")
    if node.tag == "mtext":
        return Markup('<mi mathvariant="normal">{}</mi>').format(names[int(text)])
    if node.tag == "mrow" and len(node) == 1:
        return _written(node[0], names)
    tag = node.tag if node.tag in _TAGS else "mrow"
    fixed = Markup(' stretchy="false"' if tag == "mo" and text in tuple("()[]{}|") else "")
    fixed += Markup(' lspace="0" rspace="0"' if text == "|" else "")
    content = Markup().join([text, *(_written(child, names) for child in node)])
    return Markup("<{0}{1}>{2}</{0}>").format(tag, fixed, content)
