"""Statements and proof steps as plain text or LaTeX, with the brackets that their trees need."""

import re
from dataclasses import dataclass
from typing import Any

import sympy

from ibverify.theory import formula as f
from ibverify.theory.logic import language as lang

_ATOM = 9

# Node type: (precedence, text, LaTeX).
_INFIX: dict[type, tuple[int, str, str]] = {
    f.Implies: (0, " => ", r" \Rightarrow "),
    f.AnyOf: (1, " or ", r" \lor "),
    f.AllOf: (2, " and ", r" \land "),
    f.AtMost: (4, " <= ", r" \le "),
    f.Below: (4, " < ", " < "),
    f.AtLeast: (4, " >= ", r" \ge "),
    f.Above: (4, " > ", " > "),
    f.Equal: (4, " = ", " = "),
    f.Plus: (5, " + ", " + "),
    f.Minus: (5, " - ", " - "),
    f.Times: (6, " * ", r" \cdot "),
    f.Quotient: (6, " / ", " / "),
    f.Power: (8, "^", "^"),
}
_PREFIX: dict[type, tuple[int, str, str]] = {f.Not: (3, "not ", r"\lnot "), f.Negative: (7, "-", "-")}
# {0}, {1}, ... are the node's parts. A binder's first is its symbols.
_PATTERNS: dict[type, tuple[int, str, str]] = {
    f.Magnitude: (_ATOM, "|{0}|", "{{|{0}|}}"),
    f.Root: (_ATOM, "sqrt({0})", r"\sqrt{{{0}}}"),
    f.Total: (_ATOM, "sum({0})", r"\sum({0})"),
    f.Least: (_ATOM, "min({0})", r"\min({0})"),
    f.Indicator: (_ATOM, "[{0}]", "[{0}]"),
    lang.Whole: (4, "{0} is whole", r"{0} \in \mathbf{{Z}}"),
    lang.Sum: (_ATOM, "sum({0} < {1}: {2})", r"\sum_{{{0} < {1}}}({2})"),
    lang.Product: (_ATOM, "prod({0} < {1}: {2})", r"\prod_{{{0} < {1}}}({2})"),
    lang.Minimum: (_ATOM, "min({0} < {1}: {2})", r"\min_{{{0} < {1}}}({2})"),
    lang.Infimum: (_ATOM, "inf({0} with {1}: {2})", r"\inf_{{{0}}}\{{{2} \mid {1}\}}"),
    lang.Limit: (_ATOM, "lim({0} -> oo: {1})", r"\lim_{{{0} \to \infty}}({1})"),
    lang.Lambda: (-1, "{0} -> {1}", r"{0} \mapsto {1}"),
    lang.Every: (-1, "for {0} < {1}: {2}", r"\forall {0} < {1}\colon {2}"),
    lang.ForAll: (-1, "for all {0}: {1}", r"\forall {0}\colon {1}"),
}
_GREEK = {"alpha", "beta", "gamma", "delta", "eta", "theta", "kappa", "mu", "rho", "sigma", "tau", "phi", "zeta"}
_SPECIAL = {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
_SPECIAL |= {"<": r"\textless{}", ">": r"\textgreater{}"} | {char: f"\\{char}" for char in "#$%&_{}"}
_SPECIAL |= {"·": r"\textperiodcentered{}", "≥": r"\ensuremath{\ge}", "≤": r"\ensuremath{\le}"}


def as_text(node: Any) -> str:
    return _Writer(latex=False).written(node)[1]


def as_latex(node: Any) -> str:
    """For math mode."""
    return _Writer(latex=True).written(node)[1]


def latex_text(text: str) -> str:
    """Words for text mode. No character of them is read as a command."""
    return "".join(_SPECIAL.get(char, char) for char in text)


def _latex_name(name: str) -> str:
    stem, _, suffix = name.partition("_")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)?'*", name) or "'" in suffix:
        return rf"\textit{{{latex_text(name)}}}"
    written = f"\\{stem}" if stem in _GREEK else stem if len(stem.rstrip("'")) == 1 else rf"\mathrm{{{stem}}}"
    return f"{{{written}}}" + rf"_{{\mathrm{{{suffix}}}}}" * bool(suffix)


@dataclass
class _Writer:
    """A bound symbol takes a prime if another of its name is in sight."""

    latex: bool
    names: dict[Any, str] | None = None

    def written(self, node: Any) -> tuple[int, str]:
        kind = type(node)
        if isinstance(node, f.Named):
            name = (self.names or {}).get(node, node.name)
            return _ATOM, _latex_name(name) if self.latex else name
        if isinstance(node, sympy.Rational):
            return (_ATOM if node.q == 1 and node.p >= 0 else _INFIX[f.Plus][0]), str(node)
        if isinstance(node, sympy.Tuple):
            return _ATOM, ", ".join(self._operand(part, 0) for part in node)
        if isinstance(node, lang.Apply):
            return _ATOM, f"{self._operand(node.args[0], _ATOM)}({self._operand(sympy.Tuple(*node.args[1:]), 0)})"
        if isinstance(node, f.Function):
            name = rf"\mathrm{{{node.spelling}}}" if self.latex else node.spelling
            return _ATOM, name + f"({self._operand(sympy.Tuple(*node.args), 0)})" * bool(node.args)
        if kind in _PATTERNS:
            writer = self._inside(node) if isinstance(node, lang.Binder) else self
            precedence, pattern = self._entry(_PATTERNS, kind)
            return precedence, pattern.format(*(writer.written(part)[1] for part in node.args))
        if kind in _PREFIX:
            precedence, sign = self._entry(_PREFIX, kind)
            return precedence, sign + self._operand(node.args[0], _ATOM)
        return self._infix(node)

    def _infix(self, node: Any) -> tuple[int, str]:
        precedence, sign = self._entry(_INFIX, type(node))
        first, *others = node.args
        # Sums and products group to the left. Readers disagree on how powers and implications group.
        left = self._operand(first, precedence + isinstance(node, f.Power | f.Implies))
        if self.latex and isinstance(node, f.Power):
            return precedence, f"{{{left}}}^{{{self.written(others[0])[1]}}}"
        return precedence, sign.join([left, *(self._operand(other, precedence + 1) for other in others)])

    def _entry(self, table: dict[type, tuple[int, str, str]], kind: type) -> tuple[int, str]:
        precedence, text, latex = table[kind]
        return precedence, latex if self.latex else text

    def _operand(self, node: Any, needs: int) -> str:
        precedence, text = self.written(node)
        return text if precedence >= needs else f"({text})"

    def _inside(self, binder: Any) -> "_Writer":
        names = dict(self.names or {})
        taken = {names.get(symbol, symbol.name) for symbol in binder.atoms(f.Named) & lang.free_symbols(binder)}
        for symbol in binder.args[0]:
            names[symbol] = symbol.name
            while names[symbol] in taken:
                names[symbol] += "'"
        return _Writer(self.latex, names)
