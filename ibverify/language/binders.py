"""The part of the language that binds symbols: sums over ranges, quantifiers, functions and their definitions.

Every node denotes a real number or a truth value. Where it is not defined in mathematics, as 1/0 or the
infimum of nothing, it denotes some number about which nothing can be proved.
"""

import inspect
import itertools
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, Self

import sympy

from ibverify.errors import IbverifyError
from ibverify.language import operators as f
from ibverify.language.operators import (
    ATOM,
    NUMBER,
    TRUTH,
    Formula,
    Notation,
    Operator,
    Part,
    Sort,
    Term,
    TermLike,
    call,
)

_serials = itertools.count()


class ProofError(IbverifyError):
    """A proof is not accepted. That says nothing about its claim."""


class Local(f.Named):
    """A symbol of a proof. It equals only itself, whatever its name, so two proofs never share one by accident.

    A bound symbol is renamed whenever something is substituted under its binder. The copy remembers its `origin`, by
    which `at` still finds it.
    """

    serial: int
    origin: "Local"
    whole = False

    def __new__(cls, name: str, meaning: str = "", **traits: Any) -> Self:
        symbol = super().__new__(cls, name, meaning)
        vars(symbol).update({"serial": next(_serials), "origin": symbol} | traits)
        return symbol

    def __init__(self, name: str, meaning: str = "", **traits: Any) -> None: ...

    def _hashable_content(self) -> tuple[str, str]:
        return self.name, str(self.serial)

    def renamed(self) -> Self:
        """Return a new symbol of the same name and kind."""
        own = "serial", "meaning"
        return type(self)(self.name, self.meaning, **{k: v for k, v in vars(self).items() if k not in own})


class Variable(Term, Local):
    """A symbol that stands for any real number, such as `Variable("x")`."""


class Count(Variable):
    """A symbol that stands for any whole number, such as `Count("n")`. Its sign is a hypothesis."""

    whole = True


class Index(Count):
    """The index of a sum, product, minimum or `every`. Only those bind one, so it is never negative."""


class Family(Local):
    """A symbol that stands for any function, such as a vector `Family("w")` or a matrix `Family("A", arity=2)`.

    Its arguments are numbers or other families. With `whole=True` its values are whole numbers.
    """

    sort = Sort.FUNCTION
    arity = 1

    def __call__(self, *arguments: Part) -> Term:
        if len(arguments) != self.arity:
            raise ProofError(f"{self.name} takes {self.arity} arguments, not {len(arguments)}.")
        return Apply(self, *map(argument, arguments))


class Fixed(Family):
    """A function whose meaning is set, and may depend on the `ambient` symbols. Neither can be substituted."""

    ambient: frozenset[f.Named] = frozenset()


class Definition(Fixed):
    """A function that stands for its `body`. `define` makes one."""

    body: "Lambda"


class Recursion(Fixed):
    """A function of a level and further arguments. `base` is its value at 0, and `step` its value at level + 1."""

    base: "Lambda"
    step: "Lambda"
    group: "tuple[Recursion, ...]"
    """The functions that were defined together with it, and itself."""


class _Definitions:
    def __contains__(self, function: object) -> bool:
        return isinstance(function, Definition)


DEFINITIONS = _Definitions()
"""Every definition, for `substitute` to unfold."""


def _pattern(precedence: int, text: str, latex: str) -> Notation:
    return Notation("pattern", precedence, text, latex)


_VALUE, _BOUND = NUMBER | Sort.FUNCTION, Sort.SYMBOLS


class Apply(Term, Operator, takes=(_VALUE, ...), written=_pattern(ATOM, "{head}({rest})", "{head}({rest})")):
    """A function, which is the first operand, at the arguments that follow."""


class Binder(Operator):
    """An operator whose first operand is a tuple of symbols, which are bound in all its other operands."""

    def parts_at(self, *values: Part) -> list[Part]:
        """Return the other operands, with these values in the place of the bound symbols."""
        symbols, *parts = self.args
        if len(values) != len(symbols) or not all(map(fits, symbols, values)):
            raise ProofError(f"The values given for {', '.join(s.name for s in symbols)} are of the wrong kind.")
        return [substitute(part, dict(zip(symbols, values, strict=True))) for part in parts]

    def at(self, *values: Part) -> Part:
        """Return the body, with these values in the place of the bound symbols."""
        return self.parts_at(*map(argument, values))[-1]


class Ranged(Binder):
    """A binder of one index that runs from 0 to count − 1. Its operands are (index,), the count and the body."""

    @classmethod
    def over(cls, count: Part, body: Callable[[Part], Part]) -> Self:
        index = Index("i" if isinstance(body, Family) else next(iter(inspect.signature(body).parameters)))
        value = body(index)
        return cls(sympy.Tuple(index), f.term(count), value if isinstance(value, Formula) else f.term(value))

    @property
    def length(self) -> Part:
        if not is_whole(self.args[1]) or self.args[0][0] in free_symbols(self.args[1]):
            raise ProofError("A sum, product, minimum or `every` needs a whole number of terms.")
        return self.args[1]

    def covers(self, index: Part) -> Formula:
        """State that `index` lies in the range."""
        return f.all_of(f.AtLeast(index, f.term(0)), f.AtMost(index, f.Minus(self.length, f.term(1))))


class Lambda(Binder, takes=(_BOUND, NUMBER), written=_pattern(-1, "{0} -> {1}", r"{0} \mapsto {1}")):
    """The function that takes its symbols to its body."""

    sort = Sort.FUNCTION


class Terms(Ranged, takes=(_BOUND, NUMBER, NUMBER), written=_pattern(-1, "{0} < {1}: {2}", "_{{{0} < {1}}}({2})")):
    """The body's values at each index, for a `Reduction` to combine."""

    sort = Sort.SEQUENCE


class Reduction(Term, Operator, takes=(NUMBER | Sort.SEQUENCE,)):
    """One number made from many: the entries of an array, or `Terms` over a range."""

    @classmethod
    def over(cls, values: TermLike, body: Callable[[Index], TermLike] | None = None) -> Self:
        return cls(f.term(values) if body is None else Terms.over(values, body))

    @property
    def terms(self) -> Terms:
        if not isinstance(self.args[0], Terms):
            raise ProofError("A sum or minimum of entries needs a meaning for its array.")
        return self.args[0]

    @property
    def length(self) -> Part:
        return self.terms.length

    def at(self, index: TermLike) -> Part:
        return self.terms.at(index)


class Sum(Reduction, written=call("sum", latex=r"\sum{subscripted}")): ...


class Product(Reduction, written=call("prod", latex=r"\prod{subscripted}")): ...


class Minimum(Reduction, written=call("min", latex=r"\min{subscripted}")): ...


_EVERY = _pattern(-1, "for {0} < {1}: {2}", r"\forall {0} < {1}\colon {2}")
_FOR_ALL = _pattern(-1, "for all {0}: {1}", r"\forall {0}\colon {1}")
_INFIMUM = _pattern(ATOM, "inf({0} with {1}: {2})", r"\inf_{{{0}}}\{{{2} \mid {1}\}}")
_LIMIT = _pattern(ATOM, "lim({0} -> oo: {1})", r"\lim_{{{0} \to \infty}}({1})")


class Every(Formula, Ranged, takes=(_BOUND, NUMBER, TRUTH), written=_EVERY):
    """The body holds at each index."""


class ForAll(Formula, Binder, takes=(_BOUND, TRUTH), written=_FOR_ALL):
    """The body holds for all values of the symbols."""


class Infimum(Term, Binder, takes=(_BOUND, TRUTH, NUMBER), written=_INFIMUM):
    """The infimum of the last operand, over the values of the symbols that meet the constraint before it."""


class Limit(Term, Binder, takes=(_BOUND, NUMBER), written=_LIMIT):
    """The limit of the body as the one symbol grows without bound."""


class Whole(Formula, Operator, takes=(NUMBER,), written=_pattern(4, "{0} is whole", r"{0} \in \mathbf{{Z}}")):
    """True if its term is a whole number by its very form."""


class Exists(Formula, Operator, takes=(NUMBER,), written=_pattern(4, "{0} exists", r"{0} \in \mathbf{{R}}")):
    """True if its operand, an infimum or a limit, is a real number."""


def total(values: TermLike, body: Callable[[Index], TermLike] | None = None) -> Sum:
    """Return the sum of an array's entries, `total(x)`, or of `body` below a count, `total(n, lambda i: i**2)`."""
    return Sum.over(values, body)


def least(values: TermLike, body: Callable[[Index], TermLike] | None = None) -> Minimum:
    """Return the least of an array's entries, `least(x)`, or of `body` below a count, `least(n, lambda i: -i)`."""
    return Minimum.over(values, body)


product, every = Product.over, Every.over


def is_bindable(symbol: object) -> bool:
    """Return whether `bind` takes this symbol. An index is bound by ranges alone, and a fixed function by nothing."""
    return isinstance(symbol, Local) and not isinstance(symbol, Index | Fixed)


def bind(kind: type[Any], symbols: Sequence[Local], *parts: Any) -> Any:
    """Return a `Lambda`, `ForAll`, `Infimum` or `Limit` over some symbols.

    Args:
        kind: The class of the binder.
        symbols: The variables, counts or families that it binds.
        *parts: Its other operands: the body, which for an infimum follows the constraint.

    Raises:
        ProofError: If a symbol cannot be bound.

    Example:
        >>> x = Variable("x")
        >>> least_square = bind(Infimum, [x], x >= 1, x**2)
    """
    if not all(map(is_bindable, symbols)):
        raise ProofError("Only variables, counts and plain families can be bound.")
    return kind(sympy.Tuple(*symbols), *parts)


def for_all(symbols: Sequence[Local], body: Formula) -> Formula:
    """State that `body` holds for all values of the `symbols`, which are variables, counts or families.

    Example:
        >>> x = Variable("x")
        >>> never_negative = for_all([x], x**2 >= 0)
    """
    return bind(ForAll, symbols, f.formula(body))  # type: ignore[no-any-return]


def argument(value: Part) -> Part:
    """Return a value as the argument of a family or a rule. A Python function of numbers becomes a `Lambda`."""
    if isinstance(value, Family | Lambda):
        return value
    if inspect.isfunction(value):
        symbols = [Variable(name) for name in inspect.signature(value).parameters]
        return bind(Lambda, symbols, f.term(value(*symbols)))
    return f.term(value)


def define(name: str, parameters: Sequence[Local], body: Term, meaning: str = "") -> Definition:
    """Give a name to a function. A step that cites the name sees the body, and any other step only the name.

    Args:
        name: How the function is printed.
        parameters: The variables, counts or families that it takes.
        body: Its value, as a term in the parameters.
        meaning: Words that `show` prints beside the definition.

    Example:
        >>> x = Variable("x")
        >>> loss = define("loss", [x], x**2 / 2)
        >>> statement = loss(3) >= 0
    """
    function = bind(Lambda, parameters, f.term(body))
    return Definition(name, meaning, arity=len(parameters), body=function, ambient=free_symbols(function))


def recursive(
    names: Sequence[str], parameters: Sequence[Local], bases: Sequence[Part], steps: Callable[..., Sequence[Part]]
) -> list[Recursion]:
    """Define functions of a level and some parameters by recursion on the level.

    Args:
        names: How each function is printed.
        parameters: What each takes after the level.
        bases: The value of each at level 0.
        steps: `steps(level, *previous)` returns the value of each at level + 1. It is handed the functions at the
            previous level only, so the recursion is always well founded.

    Returns:
        The functions, in the order of their names.

    Example:
        >>> x = Variable("x")
        >>> (halved,) = recursive(["halved"], [x], [x], lambda level, previous: [previous(x) / 2])
    """
    functions = [Recursion(name, arity=1 + len(parameters)) for name in names]
    level = Count("l")
    previous = [lambda *arguments, function=function: function(level, *arguments) for function in functions]
    for function, base, step in zip(functions, bases, steps(level, *previous), strict=True):
        function.base = bind(Lambda, parameters, f.term(base))
        function.step = bind(Lambda, [level, *parameters], f.term(step))
        function.group = tuple(functions)
        calls = [call for call in function.step.atoms(Apply) if call.args[0] in functions]
        passed = (argument for call in function.step.atoms(Apply) for argument in call.args[1:])
        if any(call.args[1] != level for call in calls) or not set(functions).isdisjoint(passed):
            raise ProofError(f"The step of {function.name} may use the functions at the previous level only.")
    ambient = frozenset().union(*(free_symbols(part) for each in functions for part in (each.base, each.step)))
    for function in functions:
        function.ambient = ambient | set(functions)
    return functions


def free_symbols(node: Part) -> frozenset[f.Named]:
    """Return the symbols that a part depends on, including those behind the names of fixed functions."""
    if isinstance(node, f.Named):
        return frozenset({node}) | (node.ambient if isinstance(node, Fixed) else frozenset())
    if isinstance(node, Binder):
        return frozenset().union(*map(free_symbols, node.args[1:])) - set(node.args[0])
    return frozenset().union(*map(free_symbols, node.args))


def is_whole(node: Part) -> bool:
    """Return whether a term is a whole number by its very form."""
    if isinstance(node, f.Plus | f.Minus | f.Times | f.Negative):
        return all(map(is_whole, node.args))
    if isinstance(node, Apply):
        return isinstance(node.args[0], Family) and node.args[0].whole
    return isinstance(node, sympy.Integer | Count)


def fits(symbol: Part, value: Part) -> bool:
    """Return whether `value` is of the kind that `symbol` ranges over."""
    if not isinstance(symbol, Family):
        return isinstance(value, Term | sympy.Rational) and (is_whole(value) or not isinstance(symbol, Count))
    if isinstance(value, Family):
        return value.arity == symbol.arity and value.whole >= symbol.whole
    return isinstance(value, Lambda) and len(value.args[0]) == symbol.arity and is_whole(value.args[1]) >= symbol.whole


def substitute(node: Part, values: Mapping[Part, Part], unfold: Container[Fixed] = ()) -> Part:
    """Replace free symbols, and apply lambdas and the functions in `unfold`.

    Every binder passed gets new symbols, so nothing is captured.
    """
    if isinstance(node, f.Named):
        if isinstance(node, Fixed) and (hidden := node.ambient.intersection(values)):
            raise ProofError(f"{node.name} depends on {min(s.name for s in hidden)}, which cannot be replaced.")
        return values.get(node, node)
    if isinstance(node, Binder):
        symbols = [symbol.renamed() for symbol in node.args[0]]
        inner = {**values, **dict(zip(node.args[0], symbols, strict=True))}
        return type(node)(sympy.Tuple(*symbols), *(substitute(part, inner, unfold) for part in node.args[1:]))
    if not node.args:
        return node
    parts = [substitute(part, values, unfold) for part in node.args]
    if isinstance(node, Apply) and (opened := _opened(parts[0], parts[1:], unfold)) is not None:
        return substitute(opened, {}, unfold) if unfold else opened
    return type(node)(*parts)


def _opened(function: Part, arguments: list[Part], unfold: Container[Fixed]) -> Part:
    """Return the function's body at these arguments, or None if the function stays a name."""
    if isinstance(function, Lambda):
        return function.at(*arguments)
    if function not in unfold:
        return None
    if isinstance(function, Definition):
        return function.body.at(*arguments)
    level, *others = arguments
    if level == 0:
        return function.base.at(*others)
    if isinstance(level, f.Plus) and isinstance(level.args[0], Index) and level.args[1] == 1:
        return function.step.at(level.args[0], *others)
    return None
