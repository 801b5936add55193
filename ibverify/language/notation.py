"""Statements and proof steps as plain text or LaTeX, with the brackets that their trees need."""

import re
from dataclasses import dataclass, field

import sympy

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.operators import ATOM, Part

_GREEK = {"alpha", "beta", "gamma", "delta", "eta", "theta", "kappa", "mu", "rho", "sigma", "tau", "phi", "zeta"}
_SPECIAL = {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
_SPECIAL |= {"<": r"\textless{}", ">": r"\textgreater{}"} | {char: f"\\{char}" for char in "#$%&_{}"}
_SPECIAL |= {"·": r"\textperiodcentered{}", "≥": r"\ensuremath{\ge}", "≤": r"\ensuremath{\le}"}


def as_text(node: Part) -> str:
    """Return a part of a statement as text, which `parsing.parse` reads back."""
    return _Writer(latex=False).written(node)[1]


def as_latex(node: Part) -> str:
    """Return a part of a statement as LaTeX for math mode."""
    return _Writer(latex=True).written(node)[1]


def latex_text(text: str) -> str:
    """Return words as LaTeX for text mode, in which none of their characters is read as a command."""
    return "".join(_SPECIAL.get(char, char) for char in text)


def _latex_name(name: str) -> str:
    stem, _, suffix = name.partition("_")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)?'*", name) or "'" in suffix:
        return rf"\textit{{{latex_text(name)}}}"
    written = f"\\{stem}" if stem in _GREEK else stem if len(stem.rstrip("'")) == 1 else rf"\mathrm{{{stem}}}"
    return rf"{{{written}}}_{{\mathrm{{{suffix}}}}}" if suffix else f"{{{written}}}"


def _has_arrays(node: Part) -> bool:
    """Return whether a term of a lemma holds a vector or a matrix, which may be hidden in an operator such as eye."""
    is_array = bool(getattr(getattr(node, "shape", None), "dims", ())) or hasattr(node, "needs")
    return is_array or any(map(_has_arrays, node.args))


@dataclass
class _Writer:
    """Prints each operator as its declaration says. `names` holds the bound symbols that had to take a prime."""

    latex: bool
    names: dict[f.Named, str] = field(default_factory=dict)

    def written(self, node: Part) -> tuple[int, str]:
        """Return the precedence of the node's outermost operator, and its text."""
        if isinstance(node, f.Named):
            name = self.names.get(node, node.name)
            if self.latex and isinstance(node, f.Condition):  # Its name is a few words, and has no subscript.
                return ATOM, rf"\textit{{{latex_text(name)}}}"
            return ATOM, _latex_name(name) if self.latex else name
        if isinstance(node, str):
            return ATOM, rf"\textrm{{{latex_text(node)}}}" if self.latex else node
        if isinstance(node, sympy.Rational):
            return (ATOM if node.q == 1 and node.p >= 0 else f.Plus.written.precedence), str(node)
        if isinstance(node, sympy.Tuple):
            return ATOM, self._listed(node.args)
        notation = node.written
        precedence, sign = notation.precedence, notation.latex if self.latex else notation.text
        if notation.form == "prefix":
            return precedence, sign + self._operand(node.args[0], ATOM)
        if notation.form == "pattern":
            return precedence, (self._inside(node) if isinstance(node, lang.Binder) else self)._filled(sign, node)
        first, *others = node.args
        # Sums and products group to the left. Readers disagree on how powers and implications group.
        is_power, is_mixed = sign == "^", isinstance(first, f.MatMul) != isinstance(node, f.MatMul)
        left = self._operand(first, precedence + (is_power or is_mixed or isinstance(node, f.Implies)))
        if self.latex and is_power:
            return precedence, f"{{{left}}}^{{{self.written(others[0])[1]}}}"
        if is_power and self.written(others[0])[1] == "T" and _has_arrays(first):  # A^T would be a transpose.
            return precedence, f"{left}^(T)"
        return precedence, sign.join([left, *(self._operand(other, precedence + 1) for other in others)])

    def _filled(self, pattern: str, node: Part) -> str:
        parts = [self.written(part)[1] for part in node.shown]
        if pattern == "|{0}|" and _has_arrays(node):  # Bars around a vector would be read as its length.
            return f"abs({parts[0]})"
        if pattern == "|{0}|" and node.args[0].func is node.func:  # Double bars would be read as a norm.
            parts = [f"({parts[0]})"]
        if "{head}" in pattern:
            return pattern.format(*parts, head=self._operand(node.shown[0], ATOM), rest=self._listed(node.shown[1:]))
        listed = ", ".join(parts)
        is_range = any(isinstance(part, lang.Terms) for part in node.args)
        return pattern.format(*parts, all=listed, subscripted=listed if is_range else f"({listed})")

    def _listed(self, parts: tuple[Part, ...]) -> str:
        return ", ".join(self._operand(part, 0) for part in parts)

    def _operand(self, node: Part, needs: int) -> str:
        precedence, text = self.written(node)
        return text if precedence >= needs else f"({text})"

    def _inside(self, binder: lang.Binder) -> "_Writer":
        """Return the writer for a binder's operands. A bound symbol takes a prime if its name is taken."""
        names = dict(self.names)
        taken = {names.get(symbol, symbol.name) for symbol in binder.atoms(f.Named) & lang.free_symbols(binder)}
        for symbol in binder.args[0]:
            names[symbol] = symbol.name
            while names[symbol] in taken:
                names[symbol] += "'"
        return _Writer(self.latex, names)
