"""Any text as LaTeX that pdflatex compiles, and in which no character is read as a command."""

import unicodedata

_SPECIAL = {char: f"\\{char}" for char in "#$%&_{}"} | {"[": "{[}", "*": "{*}"}
_NAMED = {"\\": "backslash", "^": "asciicircum", "~": "asciitilde", "|": "bar", "<": "less", ">": "greater"}
_SPECIAL |= {char: f"\\text{name}{{}}" for char, name in (_NAMED | {"·": "periodcentered"}).items()}
_SIGNS = {"≤": r"\le", "≥": r"\ge", "≠": r"\ne", "∞": r"\infty", "‖": r"\Vert", "−": "-", "λ": r"\lambda"}
_SIGNS |= {char: "\\" + unicodedata.name(char).split()[-1].lower() for char in "αβγδεζηθκμνξπρστφχψω"}
_SPECIAL |= {char: rf"\ensuremath{{{command}}}" for char, command in _SIGNS.items()}


def escaped(text: str) -> str:
    """Escape text for a cell of a table, and spell out the characters that pdflatex has no font for."""
    plain = unicodedata.normalize("NFC", " ".join(text.split()))
    return "".join(_SPECIAL.get(char) or (char if _has_font(char) else f"{{[}}U+{ord(char):04X}]") for char in plain)


def _has_font(char: str) -> bool:
    return " " <= char <= "~" or char in "–—‘’“”" or ("À" <= char <= "ÿ" and char not in "ÐÞðþ")
