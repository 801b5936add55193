"""A counterexample as a few lines of numpy, which show it without ibverify. They are written here, and never run."""

import builtins
import keyword
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy

from ibverify.errors import IbverifyError, InputError
from ibverify.theory import formula as f
from ibverify.theory import language as lang
from ibverify.theory.formula import Part
from ibverify.theory.lemmas import arrays as ar
from ibverify.theory.lemmas import derived as de
from ibverify.theory.lemmas.gradient import Gradient
from ibverify.theory.lemmas.shapes import shape_of
from ibverify.theory.lemmas.variables import Typed, free_symbols, is_whole
from ibverify.verify.statements.lemmas.exact import Exact

_HELPERS = {
    "on_eigenvalues(": "def on_eigenvalues(g, M):\n    w, V = np.linalg.eigh(M)\n    return V * g(w.clip(0)) @ V.T",
    "expm(": (
        "def expm(M):\n"
        "    series = sum(np.linalg.matrix_power(M / 1024, k) / math.factorial(k) for k in range(20))\n"
        "    return np.linalg.matrix_power(series, 1024)"
    ),
    "math.": "import math",
    "itertools.": "import itertools",
    "functools.": "import functools",
}
_SIGNS: dict[Any, str] = {f.Plus: "+", f.Minus: "-", f.Times: "*", f.Quotient: "/", f.MatMul: "@", f.Power: "**"}
_SIGNS |= {f.AtMost: "<=", f.Below: "<", f.AtLeast: ">=", f.Above: ">", f.AllOf: "&", f.AnyOf: "|"}
_SAME_NAME = (f.Root, f.Logarithm, f.Exponential, f.Cosine, f.Sine, f.Floor, f.Ceiling, f.Remainder, ar.Tanh)
_SAME_NAME += (ar.Roll, ar.Eye, ar.Diagonal, ar.Outer, ar.Kronecker, ar.Conjugate, de.Sign)  # type: ignore[assignment]

NUMPY = f.Reading[str](
    "numpy",
    {
        **{kind: f"np.{kind.written.spellings[0]}({{all}})" for kind in _SAME_NAME},
        **{kind: f"np.{kind.written.spellings[0]}({{all}})" for kind in (lang.Sum, lang.Product, lang.Minimum)},
        de.Maximum: "np.max({all})",
        de.Mean: "np.mean({all})",
        f.Negative: "(-{0})",
        f.Magnitude: "abs({all})",
        f.Smaller: "np.minimum({all})",
        f.Larger: "np.maximum({all})",
        f.Rounded: "{0}",
        f.Pi: "np.pi",
        f.Indicator: "(1.0 * {0})",
        f.Equal: "np.isclose({all}, rtol=1e-13, atol=0)",
        f.Not: "np.logical_not({all})",
        f.Implies: "(np.logical_not({0}) | {1})",
        ar.Item: "{0}[{1}]",
        ar.Transpose: "{0}.T",
        ar.Convolution: "np.fft.ifft(np.fft.fft({0}) * np.fft.fft({1})).real",
        ar.Determinant: "np.linalg.det({all})",
        ar.Inverse: "np.linalg.inv({all})",
        ar.MatrixExponential: "expm({all})",
        ar.MatrixLogarithm: "on_eigenvalues(np.log, {all})",
        ar.MatrixPower: "on_eigenvalues(lambda _: _ ** {1}, {0})",
        ar.MatrixProduct: "functools.reduce(np.matmul, {0})",
        ar.Eigenvalues: "np.sort(np.linalg.eigvals({all}).real)",
        ar.SingularValues: "np.linalg.svd({all}, compute_uv=False)",
        ar.Definiteness: "(lambda D: np.linalg.eigvalsh(D + D.T)[0] / 2)({all})",
        ar.Fourier: 'np.fft.fft({all}, norm="ortho")',
        ar.InverseFourier: 'np.fft.ifft({all}, norm="ortho")',
        ar.Cosines: 'np.fft.fft({all}, norm="ortho").real',
        ar.Sines: 'np.fft.fft({all}, norm="ortho").imag',
        ar.Factorial: "math.factorial({all})",
        ar.Permuted: "list(itertools.permutations(range({0})))[{1}][{2}]",
        de.Modulus: "abs({all})",
        de.RealPart: "np.real({all})",
        de.ImaginaryPart: "np.imag({all})",
        de.Trace: "np.trace({all})",
        de.Length: "np.linalg.norm({all})",
        de.FrobeniusNorm: "np.linalg.norm({all})",
        de.VectorNorm: "np.linalg.norm(np.ravel({0}), {1})",
        de.SpectralNorm: "np.linalg.norm({all}, 2)",
        de.NuclearNorm: 'np.linalg.norm({all}, "nuc")',
        de.ComplexEqual: "np.allclose({all})",
    },
)


def numpy_lines(violated: f.Formula, instance: dict[str, Any], exact: Exact) -> str:
    """Return a program that prints the two sides of the violated statement, and whether it holds.

    A minimiser is given by its numbers. Where that cannot be done, there is no such program, and the text is empty.
    """
    try:
        return _program(violated, instance, _Writer(exact))
    except IbverifyError:
        return ""


def _program(violated: f.Formula, instance: dict[str, Any], writer: "_Writer") -> str:
    for symbol in writer.exact.values:
        text = re.sub(r"'([-0-9/]+)'", r"\1", repr(instance[symbol.name]))
        writer.lines.append(f"{writer.name(symbol)} = {f'np.array({text}, float)' if symbol.shape.dims else text}")
    if isinstance(violated, de.Precedes):
        writer.lines.append(f"gap = {writer.bare(violated.difference)}")
        writer.lines.append("left, right = np.linalg.eigvalsh(gap + gap.T).min() / 2, 0")
        writer.lines.append('print(left, right, "holds:", left >= right)')
    elif isinstance(violated, f.Comparison):
        writer.lines.append(f"left, right = {writer.bare(violated.args[0])}, {writer.bare(violated.args[1])}")
        sign = _SIGNS.get(type(violated))
        holds = f"np.all(left {sign} right)" if sign else "np.allclose(left, right, rtol=1e-13, atol=0)"
        writer.lines.append(f'print(left, right, "holds:", {holds})')
    else:
        writer.lines.append(f'print("holds:", np.all({writer.bare(violated)}))')
    for call, definition in _HELPERS.items():
        if any(call in line for line in writer.lines):
            writer.lines.insert(0, definition)
    return "\n".join(["import numpy as np", *writer.lines]) + "\n"


@dataclass
class _Writer:
    """Writes terms as Python expressions, and adds the `lines` that define what they name."""

    exact: Exact
    lines: list[str] = field(default_factory=list)
    _names: dict[Part, str] = field(default_factory=dict)
    _defined: set[object] = field(default_factory=set)

    def name(self, symbol: Part) -> str:
        """Return a Python name for a symbol, which no other symbol, keyword or function in the program has."""
        if symbol not in self._names:
            name = re.sub(r"\W|^(?=\d)", "_", symbol.name)
            taken = ("np", "left", "right", "gap", "math", "itertools", "functools", "expm", "on_eigenvalues", "step")
            while keyword.iskeyword(name) or hasattr(builtins, name) or name in (*taken, *self._names.values()):
                name += "_"
            self._names[symbol] = name
        return self._names[symbol]

    def bare(self, node: Part) -> str:
        """Return an expression without the brackets around the whole."""
        return self.text(node)[1:-1] if type(node) in _SIGNS else self.text(node)

    def text(self, node: Part) -> str:
        """Return an expression that can stand as an operand."""
        kind = type(node)
        if isinstance(node, f.Named):
            return self.name(node)
        if isinstance(node, sympy.Rational):
            return str(node) if node.is_Integer and node >= 0 else f"({node})"
        if kind in _SIGNS:
            return "(" + f" {_SIGNS[kind]} ".join(map(self.text, node.args)) + ")"
        if isinstance(node, lang.Binder) and not isinstance(node, de.Call | Gradient):
            return self._bound(node)
        if isinstance(node, lang.Reduction) and isinstance(node.args[0], lang.Terms) and kind is not ar.MatrixProduct:
            return NUMPY[kind].format(all=f"{self.text(node.args[0])}, axis=0")
        if isinstance(node, ar.MatrixPower) and is_whole(node.args[1]):
            return f"np.linalg.matrix_power({self.bare(node.args[0])}, {self.bare(node.args[1])})"
        if isinstance(node, ar.Item) and shape_of(node.args[0]).is_list and not isinstance(node.args[0], Typed):
            return f"{self.text(node.args[0])}({self.bare(node.args[1])})"
        if isinstance(node, f.Derived) and kind not in NUMPY:
            return self.text(f.expansion(node))
        text = NUMPY[kind].format(*map(self.text, node.args), all=", ".join(map(self.bare, node.args)))
        return f"int({text})" if isinstance(node, f.Floor | f.Ceiling) and is_whole(node) else text

    def _bound(self, node: Part) -> str:
        symbols, *parts = node.args
        if isinstance(node, lang.Terms):
            return f"[{self.bare(parts[1])} for {self.name(symbols[0])} in range({self.bare(parts[0])})]"
        if isinstance(node, ar.Expectation):
            normals = f"np.random.default_rng(0).standard_normal((200_000, {self.bare(symbols[0].shape.dims[0])}))"
            return f"np.mean([{self.bare(parts[0])} for {self.name(symbols[0])} in {normals}], axis=0)"
        if isinstance(node, ar.Minimiser):
            if not free_symbols(node) <= self.exact.values.keys():
                raise InputError("numpy cannot solve a program within a loop.")
            point = self.exact.value(node)
            middles = [float(f"{sum(entry.floats()) / 2:.7g}") for entry in point.flat]
            return f"np.array({np.reshape(middles, point.shape).round(7).tolist()})"
        if symbols not in self._defined:
            self._defined.add(symbols)
            self.lines += self._definitions(node)
        return self.name(node.shown[0][0] if isinstance(node, de.Let) else node.shown[0])

    def _definitions(self, node: Part) -> list[str]:
        """Return the lines that define a named value, or the sequences of an iteration as functions of their index."""
        if isinstance(node, de.Let):
            remark = "  # the solver's minimiser" if isinstance(node.args[1], ar.Minimiser) else ""
            return [f"{self.name(node.args[0][0])} = {self.bare(node.args[1])}{remark}"]
        lines = []
        for symbol, step in zip(node.args[0], node.args[2:], strict=True):
            (index,), offset, value, *starts = step.args
            t, early = self.name(index), "".join(f"{self.bare(it)} if step == {k} else " for k, it in enumerate(starts))
            lines.append(f"@functools.cache\ndef {self.name(symbol)}(step):\n    {t} = step - {offset}")
            lines.append(f"    return {early}{self.bare(value)}")
        return lines
