"""Terms and formulas as Coq text. The words that it uses are defined in `library/Language.v`."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

import sympy

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.formula import Named, Node
from ibverify.language.scalars import ELEMENTARY
from ibverify.proofs import rules
from ibverify.proofs.arithmetic import Inverse
from ibverify.proofs.sorts import Shape, Sorts

# Coq's levels of precedence. The lower the level, the tighter an operator binds.
ARGUMENT, CALL, PREMISE, ANYTHING = 9, 10, 98, 200


@dataclass(frozen=True)
class Form:
    """How Coq writes an operator: its `pattern`, the `level` of the whole, and the loosest level of each operand."""

    pattern: str
    level: int = CALL
    operands: tuple[int, ...] = (ARGUMENT, ARGUMENT)


def _left(sign: str, level: int) -> Form:
    return Form(f"{{0}} {sign} {{1}}", level, (level, level - 1))


def _right(sign: str, level: int) -> Form:
    return Form(f"{{0}} {sign} {{1}}", level, (level - 1, level))


def _compared(sign: str) -> Form:
    return Form(f"{{0}} {sign} {{1}}", 70, (69, 69))


class Raised(f.Term):
    """A term to a literal power, which unlike `f.Power` is a polynomial to Coq's tactics."""


class Hole(f.Node):
    """A place that is left open in a term of any sort: a name, applied to the symbols that are bound there."""

    sort = f.Sort.NUMBER | f.Sort.TRUTH | f.Sort.FUNCTION


# An operator with more than two operands is folded. In a binder, {0} is the symbols and {guards} says which are whole.
COQ = f.Reading[Form](
    "Coq",
    {
        f.Plus: _left("+", 50),
        f.Minus: _left("-", 50),
        f.Times: _left("*", 40),
        f.Quotient: _left("/", 40),
        f.Power: Form("{0} ** {1}", 30, (29, 29)),
        f.Smaller: Form("Rmin {0} {1}"),
        f.Larger: Form("Rmax {0} {1}"),
        f.Remainder: Form("remainder {0} {1}"),
        f.Negative: Form("- {0}", 35, (34,)),
        f.Magnitude: Form("Rabs {0}"),
        f.Root: Form("sqrt {0}"),
        **{kind: Form(function.name + " {0}") for kind, function in ELEMENTARY.items()},
        f.Logarithm: Form("ln {0}"),
        f.Floor: Form("floor {0}"),
        f.Ceiling: Form("ceiling {0}"),
        f.Pi: Form("PI", 0),
        f.Indicator: Form("indicator {0}"),
        f.AtMost: _compared("<="),
        f.Below: _compared("<"),
        f.AtLeast: _compared(">="),
        f.Above: _compared(">"),
        f.Equal: _compared("="),
        f.AllOf: _right("/\\", 80),
        f.AnyOf: _right("\\/", 85),
        f.Not: Form("~ {0}", 75, (75,)),
        f.Implies: _right("->", 99),
        lang.Apply: Form("{0} {1}", CALL, (CALL, ARGUMENT)),
        lang.Whole: Form("whole {0}"),
        lang.Sum: Form("sum {0}", CALL, (CALL,)),
        lang.Product: Form("product {0}", CALL, (CALL,)),
        lang.Minimum: Form("minimum {0}", CALL, (CALL,)),
        lang.Terms: Form("{1} (fun {0} => {2})", CALL, (ARGUMENT, ANYTHING)),
        lang.Every: Form("every {1} (fun {0} => {2})", CALL, (ARGUMENT, ANYTHING)),
        lang.Lambda: Form("fun {0} => {1}", ANYTHING, (ANYTHING,)),
        lang.ForAll: Form("forall {typed}, {guards}{1}", ANYTHING, (ANYTHING,)),
        lang.Infimum: Form("infimum (fun value => exists {typed}, {guards}{1} /\\ value = {2})", CALL, (79, 69)),
        lang.Limit: Form("limit {through} (fun {0} => {1})", CALL, (ANYTHING,)),
        Inverse: Form("/ {0}", 35, (34,)),
        Raised: Form("{0} ^ {1}", 30, (29, 29)),
        Hole: Form("{0} {1}", CALL, (CALL, ARGUMENT)),
    },
)

GRID: dict[Named, list[Named]] = {
    rules.cells: [rules.dim],
    rules.wave_re: [rules.n],
    rules.wave_im: [rules.n],
    rules.shift: [rules.n],
}
"""The functions that the library defines, each with the symbols that it takes before its own arguments."""

_KEYWORDS = """as at by cofix else end exists exists2 fix for forall fun if IF in let ltac match mod return struct then
using where with Axiom CoFixpoint Definition Eval Fixpoint Hypothesis Parameter Prop SProp Set Theorem Type Variable"""
_STANDARD = """and conj cons eq eq_refl eq_sym eq_trans False I length ln nat nil O or PI proj1 proj2 R Rabs
Rmax Rmin Rmult Rplus S sqrt True value"""


def library() -> dict[str, str]:
    """Return the text of each file of the library, by its name."""
    folder = files(__package__) / "library"
    return {path.name: path.read_text("utf-8") for path in sorted(folder.iterdir(), key=str) if path.name[-2:] == ".v"}


@cache
def reserved() -> frozenset[str]:
    """Return the words that no symbol may be called, because it would then change what a statement says."""
    declared = re.findall(r"(?:Definition|Fixpoint|Lemma) (\w+)", "".join(library().values()))
    functions = [function.name for function in ELEMENTARY.values()]
    return frozenset([*_KEYWORDS.split(), *_STANDARD.split(), *functions, *declared, *COMPARISONS.values()])


COMPARISONS = {f.AtMost: "at_most", f.Below: "below", f.AtLeast: "at_least", f.Above: "above", f.Equal: "equal"}
"""The library's proof that each relation is a `comparison`."""


def identifier(name: str, *taken: Collection[str]) -> str:
    """Return an unused Coq identifier that resembles the name. It begins with a letter, and no name of ours does."""
    stem = re.sub(r"[^A-Za-z0-9_']+", "_", unicodedata.normalize("NFKD", name)).strip("_")[:60]
    stem = stem if stem[:1].isalpha() else f"x{stem}"
    candidates = (
        stem + ending for number in range(1, 10**9) for ending in (("", "_") if number == 1 else (str(number),))
    )
    return next(each for each in candidates if not any(each in names for names in (reserved(), *taken)))


def comment(text: str) -> str:
    """Return text as a Coq comment on one line. Nothing in it can end the comment, or open a string or another one."""
    printable = "".join(char if char.isprintable() else " " for char in text.replace('"', "'"))
    return f"(* {printable.replace('(*', '( *').replace('*)', '* )')} *)"


def parameters(parts: Iterable[Node]) -> list[Named]:
    """Return the symbols that the parts depend on and that have no definition: counts first, then by their names."""
    symbols = {symbol for part in parts for symbol in lang.free_symbols(part)}
    free = (each for each in symbols if not (isinstance(each, lang.Definition | lang.Recursion) or each in GRID))
    return sorted(
        free,
        key=lambda s: (
            isinstance(s, lang.Family),
            not isinstance(s, lang.Count),
            s.name,
            s.meaning,
            vars(s).get("serial"),
        ),
    )


class Types(Sorts):
    """The sorts of a project's functions as Coq's types. An argument that nothing is known of is a number."""

    def of(self, symbol: Named) -> str:
        return "Prop" if isinstance(symbol, f.Condition) else self._written(self.check(symbol))

    def _written(self, shape: Shape) -> str:
        shape = self._resolved(shape)
        if not isinstance(shape, tuple):
            return "R"
        return "".join(f"({each}) -> " if each != "R" else "R -> " for each in map(self._written, shape)) + "R"


@dataclass
class Writer:
    """Writes the terms of one theorem, and gives each of its free symbols a name of its own.

    `defined` names the project's definitions, and `types` knows what each function takes.
    """

    defined: Mapping[Node, str] = field(default_factory=dict)
    types: Types = field(default_factory=Types)
    names: dict[Node, str] = field(default_factory=dict)

    def name(self, symbol: Named) -> str:
        """Return a free symbol's name. A defined function is followed by the symbols that its meaning depends on."""
        if symbol not in self.names:
            if symbol in GRID or symbol in self.defined:
                return self._symbol(symbol, {})[1]
            self.names[symbol] = identifier(symbol.name, self.defined.values(), self.names.values())
        return self.names[symbol]

    def text(self, node: Node, level: int = ARGUMENT) -> str:
        """Return the node with its bound symbols numbered, so that their names make no difference to the text."""
        return self._operand(node, level, {}, readable=False)

    def readable(self, node: Node, level: int = ANYTHING) -> str:
        """Return the node with the bound symbols' own names."""
        return self._operand(node, level, {}, readable=True)

    def typed(self, symbols: Sequence[Named], bound: Mapping[Node, str] | None = None) -> str:
        """Return the symbols with their types, as in `(n L : R) (w : R -> R)`."""
        groups: list[list[str]] = []
        for symbol in symbols:
            kind = self.types.of(symbol)
            if not groups or groups[-1][0] != kind:
                groups.append([kind])
            groups[-1].append(self._symbol(symbol, bound or {})[1])
        return " ".join(f"({' '.join(names)} : {kind})" for kind, *names in groups)

    def guard(self, symbol: Named, bound: Mapping[Node, str] | None = None) -> str:
        """Return the statement that a count is whole, or that the values of a family are."""
        name = self._symbol(symbol, bound or {})[1]
        if not isinstance(symbol, lang.Family):
            return f"whole {name}"
        places = " ".join(f"_{chr(ord('a') + place)}" for place in range(symbol.arity))
        return f"(forall {places}, whole ({name} {places}))"

    def _operand(self, node: Node, level: int, bound: Mapping[Node, str], readable: bool) -> str:
        own, text = self._written(node, bound, readable)
        return text if own <= level else f"({text})"

    def _symbol(self, symbol: Named, bound: Mapping[Node, str]) -> tuple[int, str]:
        if symbol in bound:
            return 0, bound[symbol]
        if symbol not in self.names and (symbol in GRID or symbol in self.defined):
            ambient = GRID.get(symbol) or parameters([symbol])
            words = [self.defined.get(symbol, symbol.name), *(self._symbol(each, bound)[1] for each in ambient)]
            return CALL if ambient else 0, " ".join(words)
        return CALL if " " in self.name(symbol) else 0, self.name(symbol)

    def _written(self, node: Node, bound: Mapping[Node, str], readable: bool) -> tuple[int, str]:
        """Return the level of the node's outermost operator, and its text."""
        if isinstance(node, f.Named):
            return self._symbol(node, bound)
        if isinstance(node, sympy.Rational):
            return (0 if node.q == 1 and node.p >= 0 else 40), str(node)
        form = COQ[type(node)]
        if isinstance(node, lang.Binder):
            return self._binder(node, form, bound, readable)
        if isinstance(node, lang.Reduction):
            node.terms  # noqa: B018  It refuses a sum over the entries of an array that has no meaning.
        if isinstance(node, f.Negative) and node.args[0] == 0:
            return form.level, "- (0)"  # Coq would read -0 as 0.
        if isinstance(node, f.AllOf | f.AnyOf):
            *first, last = node.args
            text = self._operand(last, form.level, bound, readable)
            for part in reversed(first):
                text = form.pattern.format(self._operand(part, form.operands[0], bound, readable), text)
            return form.level, text
        levels = form.operands + form.operands[-1:] * len(node.args)
        parts = [self._operand(part, level, bound, readable) for part, level in zip(node.args, levels, strict=False)]
        return form.level, form.pattern.format(*parts[:1], " ".join(parts[1:])).rstrip()

    def _binder(self, node: Node, form: Form, bound: Mapping[Node, str], readable: bool) -> tuple[int, str]:
        symbols, *parts = node.args
        if not symbols and isinstance(node, lang.Lambda | lang.ForAll):
            return self._written(parts[0], bound, readable)
        inner = dict(bound)
        taken = {self._symbol(each, bound)[1] for each in lang.free_symbols(node)} if readable else set()
        for number, symbol in enumerate(symbols, start=len(bound)):
            inner[symbol] = identifier(symbol.name, self.defined.values(), taken) if readable else f"_{number}"
            while not readable and list(inner.values()).count(inner[symbol]) > 1:  # A symbol is bound twice over.
                inner[symbol] += "'"
            taken.add(inner[symbol])
        if isinstance(node, lang.Ranged):
            node.length  # noqa: B018  It refuses a count that is not whole, or that depends on the index.
        operands = [
            self._operand(part, level, inner, readable) for part, level in zip(parts, form.operands, strict=True)
        ]
        names = (self.typed([each], inner) if isinstance(each, lang.Family) else inner[each] for each in symbols)
        joint = " /\\ " if isinstance(node, lang.Infimum) else " -> "
        return form.level, form.pattern.format(
            " ".join(names),
            *operands,
            typed=self.typed(symbols, inner),
            guards="".join(self.guard(symbol, inner) + joint for symbol in symbols if symbol.whole),
            through="whole" if symbols[0].whole else "any",
        )

    def wholeness(self, node: Node) -> str:
        """Return the proof that a term which is whole by its form is `whole`, or that the values of a function are."""
        if isinstance(node, sympy.Integer):
            return f"(whole_literal {self.text(node)})"
        if isinstance(node, lang.Lambda):
            symbols = [symbol.renamed() for symbol in node.args[0]]
            return f"(fun {self.typed(symbols)} => {self.wholeness(node.at(*symbols))})"
        if isinstance(node, f.Plus | f.Minus | f.Times | f.Negative):
            return f"(whole_{type(node).__name__.lower()} {' '.join(map(self.wholeness, node.args))})"
        head = node.args[0] if isinstance(node, lang.Apply) else node
        return f"({'' if isinstance(head, lang.Fixed) else '_'}whole_{self.text(node, CALL)})"
