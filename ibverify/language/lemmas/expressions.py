"""The expressions of a lemma, from their syntax trees. They extend those of conjectures with arrays and ranges."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Any, Protocol, TypeAlias, cast

import sympy
from lark import Token, Tree

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language import parsing
from ibverify.language.formula import Part
from ibverify.language.lemmas import arrays as ar
from ibverify.language.lemmas import derived as de
from ibverify.language.lemmas.gradient import Gradient
from ibverify.language.lemmas.shapes import MATRIX_FUNCTIONS, require_unambiguous, shape_of
from ibverify.language.lemmas.variables import ENDLESS, TYPES, Typed, bound, free_symbols, may_be_size, variable
from ibverify.language.parsing import Builder, ParseError, spelt

Syntax: TypeAlias = Tree[Token]

LONGEST_RANGE = 20_000
MOST_TURNS = 100_000
MOST_PERMUTED = 7
MOST_NODES = 5000
MOST_LEVELS = 500
TOO_DEEP = f"Written out, an expression may be {MOST_LEVELS} operators deep. For many steps, use an iteration."

REDUCTIONS: dict[str, type[lang.Reduction]] = {
    "sum": lang.Sum,
    "mean": de.Mean,
    "prod": lang.Product,
    "min": lang.Minimum,
    "max": de.Maximum,
}
_ORDERS = {sign: kind for kind in (de.Precedes, de.Succeeds) for sign in kind.written.spellings}
CALLED = {
    name: kind
    for kind in f.OPERATORS
    if issubclass(kind, ar.OnArrays | ar.Tanh) and kind is not ar.Feasible
    for name in kind.written.spellings
    if name != "norm"
}
"""The functions of lemmas that are one operator each, by name."""

_PROGRAM_TYPES = ("real", "vector", "matrix", "symmetric", "psd", "simplex")
_MATRIX_NORMS = {"2": de.SpectralNorm, "fro": de.FrobeniusNorm, "nuc": de.NuclearNorm}


def functions() -> list[str]:
    """Return the names of all functions that a lemma may call."""
    return sorted(
        {*parsing.functions(), *CALLED, *REDUCTIONS, "norm", "entrywise", "grad", "argmin", "argmax", "E", "O"}
    )


class Declarations(Protocol):
    """What the other clauses of a lemma have declared."""

    def lookup(self, name: str) -> "Part | Function | None": ...

    def size(self, name: str) -> Typed: ...

    def big_o(self) -> Typed: ...

    def known(self) -> list[str]: ...


@dataclass(frozen=True)
class Function:
    """A function from a `let` clause. Its body is built anew for each call, when the arguments' shapes are known."""

    name: str
    parameters: tuple[str, ...]
    build: Callable[[dict[str, Part]], Part]


@dataclass(frozen=True)
class _Permutation:
    """The k-th permutation of n indices, while a loop runs over all of them."""

    n: Part
    k: Part


@dataclass(frozen=True)
class LemmaBuilder(Builder):
    """`names` holds what is bound within this clause, such as parameters and indices. `declared` knows the rest."""

    names: dict[str, Any]
    declared: Declarations

    def term(self, tree: Syntax) -> Part:
        """Return the term that a tree stands for."""
        return self._term(tree, 0)

    def typed(self, name: str, tree: Syntax, length: Part = None, *, generic: bool = False) -> Typed:
        """Return the variable of this name, whose type is written in the tree."""
        written = str(tree.children[0]) if tree.data in ("name", "call") else ""
        if written not in TYPES:
            near = "".join(f" Did you mean {word}?" for word in get_close_matches(written, TYPES, n=1))
            raise self._error(f"This is no type.{near} The types are {', '.join(TYPES)}.", tree)
        sizes = [self.size(part) for part in _subtrees(tree)]
        return cast(Typed, self._located(lambda: variable(name, written, *sizes, length=length, generic=generic), tree))

    def size(self, tree: Syntax) -> Part:
        """Return a term that is used as a size. A new name in it is thereby declared as a count."""
        for leaf in tree.find_data("name"):
            name = spelt(str(leaf.children[0]))
            if name != "pi" and self._meaning(name) is None:
                self.declared.size(name)
        size = self._term(tree, 0)
        # One such as 10^9 is worked out, so that it can be held against the limits.
        is_plain = all(isinstance(it, f.Plus | f.Minus | f.Times | f.Power) for it in size.atoms(f.Operator))
        number = f.as_sympy(size) if is_plain and not size.atoms(f.Named) else size
        return number if number.is_Rational else size

    def _built(self, tree: Syntax, depth: int) -> Part:
        own = getattr(self, f"_build_{tree.data}", None) if depth <= parsing.DEEPEST else None
        if own and (node := self._located(lambda: own(tree, _subtrees(tree), depth + 1), tree)) is not None:
            return self._checked(node, tree)
        return super()._built(tree, depth)

    def _located(self, build: Callable[[], Part], tree: Syntax) -> Part:
        """Return what `build` gives, and point its error, if it has no place yet, at the tree."""
        try:
            return build()
        except ParseError:
            raise
        except InputError as error:
            raise self._error(str(error), tree) from None

    def _checked(self, node: Part, tree: Syntax) -> Part:
        if _node_count(node) > MOST_NODES:
            raise self._error(f"Written out, an expression may have {MOST_NODES} operators. Simplify it.", tree)
        if _level_count(node) > MOST_LEVELS:
            raise self._error(TOO_DEEP, tree)
        if _level_count(node) > 2 * parsing.DEEPEST:
            parsing.allow_deep_terms()
        if isinstance(node, MATRIX_FUNCTIONS):
            try:
                require_unambiguous(node)
            except InputError as error:
                operand = self._source(_subtrees(tree)[0])
                raise self._ambiguous(str(error), tree, f"entrywise({node.written.spellings[0]}, {operand})") from None
        for part in f.conjuncts(node) if isinstance(node, f.Formula) else (node,):
            self._located(partial(require_unambiguous, part), tree)
            self._located(partial(shape_of, part), tree)
        if free_symbols(node):
            return node
        is_plain = all(isinstance(it, f.Unary | f.Binary) and type(it) is not ar.Tanh for it in node.atoms(f.Operator))
        return super()._checked(node, tree) if is_plain else node

    def _build_name(self, tree: Syntax, _: list[Syntax], depth: int) -> Part:
        name = spelt(str(tree.children[0]))
        found = self._meaning(name)
        if isinstance(found, _Permutation):
            raise InputError(f"{name} is a permutation. Take {name}[i], or loop over it with `for i in {name}`.")
        if isinstance(found, Function) or (found is None and name in functions()):
            raise InputError(f"{name} is a function. Write {name}(...).")
        if found is None and name != "pi":
            known = [*self.names, *self.declared.known()]
            near = "".join(f" Did you mean {word}?" for word in get_close_matches(name, known, n=1))
            raise InputError(
                f"{name[:40]} is not declared.{near} To declare it, write a clause such as `for {name[:40]}: real`."
            )
        return f.pi if found is None else found

    def _meaning(self, name: str) -> Any:
        return self.names[name] if name in self.names else self.declared.lookup(name)

    def _build_item(self, tree: Syntax, parts: list[Syntax], depth: int) -> Part:
        indices = [self._term(part, depth) for part in parts[1:]]
        if (order := self._permutation(parts[0])) and len(indices) == 1:
            return ar.Permuted(order.n, order.k, indices[0])
        node = self._term(parts[0], depth)
        for index in indices:
            shape_of(item := ar.Item(node, index))  # This refuses an index on a number.
            length, node = shape_of(node).dims[0], item
            if index.is_Integer and not 0 <= index < (length if length.is_Integer else LONGEST_RANGE):
                raise InputError(f"The index {index} is out of range. Indices start at 0, and the last is n - 1.")
        return node

    def _permutation(self, tree: Syntax) -> _Permutation | None:
        found = self.names.get(spelt(str(tree.children[0]))) if tree.data == "name" else None
        return found if isinstance(found, _Permutation) else None

    def _build_transposed(self, tree: Syntax, parts: list[Syntax], depth: int) -> Part:
        node = self._term(parts[0], depth)
        if shape_of(node).kind == "vector":
            raise InputError("A vector has no transpose. Write x @ y for the inner product, or outer(x, y).")
        return ar.Transpose(node)

    def _build_infix(self, tree: Syntax, parts: list[Syntax], depth: int) -> Part:
        sign = str(tree.children[1])
        if sign != "@" and sign not in f.Times.written.spellings[1:]:
            return None
        left, right = (self._term(part, depth) for part in parts)
        if sign == "@":
            return f.MatMul(left, right)
        if shape_of(left).kind == shape_of(right).kind == "vector":
            problem = f"{sign} could mean two things. Write x @ y for the inner product, or x * y entry by entry."
            raise self._ambiguous(problem, tree, " * ".join(map(self._source, parts)))
        return f.Times(left, right)

    def _build_magnitude(self, tree: Syntax, parts: list[Syntax], depth: int) -> Part:
        if parts[0].data == "magnitude" and self.text.startswith("||", tree.meta.start_pos):  # Double bars are a norm.
            return norm_of(self._term(_subtrees(parts[0])[0], depth), "", lambda: None)
        operand = self._term(parts[0], depth)
        if shape_of(operand).dims:
            whole = "norm(x) for the length" if shape_of(operand).kind == "vector" else "det(A) or a norm"
            problem = f"Bars around an array could mean two things. Write {whole}, or abs(...) entry by entry."
            raise self._ambiguous(problem, tree, f"abs({self._source(parts[0])})")
        return _absolute(operand)

    def _build_power(self, tree: Syntax, parts: list[Syntax], depth: int) -> Part:
        base = self._term(parts[0], depth)
        if parts[1:] and self._source(parts[1]).strip("{ }") == "T" and shape_of(base).dims:
            transpose = "A.T for the transpose" if shape_of(base).kind == "matrix" else "x @ y for the inner product"
            problem = f"^T could mean two things. Write {transpose}, or ^(T) for a power."
            raise self._ambiguous(problem, tree, f"{self._source(parts[0])}^(T)")
        signs = [str(child) for child in tree.children if isinstance(child, Token)]
        power = self._operation(tree, signs, [base, *(self._term(part, depth) for part in parts[1:])])
        return ar.MatrixPower(*power.args) if shape_of(base).kind == "matrix" else power

    def _build_chain(self, tree: Syntax, parts: list[Syntax], depth: int) -> Part:
        self._require_clear_logic(tree, parts)
        sides, links = [self._term(part, depth) for part in parts], list[Part]()
        for place, sign in enumerate(map(str, tree.children[1::2])):
            left, right = sides[place : place + 2]
            if sign in _ORDERS:
                links.append(_ORDERS[sign](left, right))
            elif sign in ("=", "==") and parts[place + 1].data == "call" and parts[place + 1].children[0] == "O":
                links.append(f.AtMost(f.Magnitude(left), right))
            elif sign in ("=", "==") and (shape_of(left).is_complex or shape_of(right).is_complex):
                links.append(de.ComplexEqual(left, right))
            else:
                links.append(self._operation(tree, [sign], [left, right]))
        return f.all_of(*links) if links[1:] else links[0]

    def _ranged(self, tree: Syntax, head: Syntax, body: Syntax, depth: int) -> Part:
        node = super()._ranged(tree, head, body, depth)
        return self._checked(node, tree) if isinstance(node, lang.Every) else node

    def _build_call(self, tree: Syntax, parts: list[Syntax], depth: int) -> Part:
        name = spelt(str(tree.children[0]))
        if isinstance(function := self._meaning(name), Function):
            return _called(function, [self._term(part, depth) for part in parts])
        if name == "grad":
            return self._gradient(parts, depth)
        if name == "norm" and len(parts) <= 2:
            return self._norm(parts, depth)
        if name == "abs" and len(parts) == 1:
            return _absolute(self._term(parts[0], depth))
        if name == "entrywise" and len(parts) == 2:
            return entrywise(spelt(self._source(parts[0])), self._term(parts[1], depth))
        if name == "O" and len(parts) == 1:
            return f.Times(self.declared.big_o(), _absolute(self._term(parts[0], depth)))
        if name in REDUCTIONS and len(parts) == 1:
            return reduced(REDUCTIONS[name], self._term(parts[0], depth, may_range=True))
        if name in CALLED:
            if len(parts) != len(CALLED[name].takes):
                raise InputError(
                    f"{name} takes {('one argument', 'two arguments', 'three arguments')[len(CALLED[name].takes) - 1]}."
                )
            node = CALLED[name](*(self.size(part) if name == "eye" else self._term(part, depth) for part in parts))
            if name in ("eye", "factorial") and node.args[0].is_Integer and not 0 <= node.args[0] <= 256:
                raise InputError(f"{name} takes a size up to 256.")
            return node
        if name in parsing.functions():
            return None
        near = "".join(f" Did you mean {word}?" for word in get_close_matches(name, functions(), n=1))
        if name in functions():
            raise InputError(f"{name} cannot take these arguments. `ibverify lemma --help` shows how it is written.")
        remedy = f" A product needs a * or an @, and an entry is {name}[i]." if function is not None else near
        start = tree.meta.start_pos
        raise ParseError(f"{name[:40]} is no function.{remedy}", self.text, start, start + len(str(tree.children[0])))

    def _gradient(self, parts: list[Syntax], depth: int) -> Part:
        function = self._meaning(spelt(str(parts[0].children[0]))) if parts[0].data == "name" else None
        if len(parts) != 2 or not isinstance(function, Function) or len(function.parameters) != 1:
            raise InputError("Write grad(f, x), after defining a function of one argument by `let f(v) = ...`.")
        point = self._term(parts[1], depth)
        parameter = bound(function.parameters[0], shape_of(point))
        symbols = sympy.Tuple(lang.Variable(function.name), parameter)
        return Gradient(symbols, function.build({parameter.name: parameter}), point)

    def _norm(self, parts: list[Syntax], depth: int) -> Part:
        word = str(parts[1].children[0]) if parts[1:] and parts[1].data in ("name", "number") else ""
        return norm_of(self._term(parts[0], depth), word, lambda: self._term(parts[1], depth) if parts[1:] else None)

    def _build_generator(self, tree: Syntax, parts: list[Syntax], depth: int) -> Part:
        name, (body, *loops) = str(tree.children[0]), parts
        if name == "E":
            return self._expectation(body, loops, depth)
        if name not in REDUCTIONS or (name == "mean" and loops[1:]):
            raise InputError(f"Only {', '.join(REDUCTIONS)} and E run over a range, and mean over one at a time.")
        index_name, source = spelt(str(loops[0].children[0])), _subtrees(loops[0])[0]
        index = lang.Index(index_name)
        count, item = self._loop(index, source, depth)
        if count.is_Integer and count > LONGEST_RANGE:
            raise self._error(f"A range may have {LONGEST_RANGE:,} terms.", source)
        inner = replace(self, names={**self.names, index_name: item})
        value = inner._build_generator(tree, [body, *loops[1:]], depth + 1) if loops[1:] else inner._term(body, depth)
        if _turns(terms := lang.Terms(sympy.Tuple(index), count, value)) > MOST_TURNS:
            raise InputError(f"Ranges within ranges may have {MOST_TURNS:,} terms in all.")
        return reduced(REDUCTIONS[name], terms)

    def _loop(self, index: lang.Index, source: Syntax, depth: int) -> tuple[Part, Any]:
        """Return the number of turns of a loop over `source`, and what its variable stands for at `index`."""
        called = str(source.children[0]) if source.data == "call" else ""
        if called == "range" and len(ends := [self.size(part) for part in _subtrees(source)]) <= 2:
            if not all(map(may_be_size, ends)):
                raise self._error("The ends of a range must be whole numbers that the sizes determine.", source)
            return (ends[0], index) if len(ends) == 1 else (ends[1] - ends[0], ends[0] + index)
        if called == "permutations" and len(ends := [self.size(part) for part in _subtrees(source)]) == 1:
            if ends[0].is_Integer and not 0 <= ends[0] <= MOST_PERMUTED:
                raise self._error(f"permutations(n) may have n up to {MOST_PERMUTED}.", source)
            return ar.Factorial(*ends), _Permutation(ends[0], index)
        if order := self._permutation(source):
            return order.n, ar.Permuted(order.n, order.k, index)
        if (
            called in ("range", "permutations", "normal")
            or not (dims := shape_of(values := self._term(source, depth)).dims)
            or dims[0] == ENDLESS
        ):
            raise self._error("A loop runs over range(n), range(a, b), permutations(n), a list or a vector.", source)
        return dims[0], ar.Item(values, index)

    def _expectation(self, body: Syntax, loops: list[Syntax], depth: int) -> Part:
        name, source = spelt(str(loops[0].children[0])), _subtrees(loops[0])[0]
        if loops[1:] or source.data != "call" or source.children[0] != "normal" or len(source.children) != 2:
            raise InputError("Write an expectation as E(... for g in normal(n)).")
        symbol = bound(name, variable(name, "vector", self.size(_subtrees(source)[0])).shape)
        return ar.Expectation(sympy.Tuple(symbol), replace(self, names={**self.names, name: symbol})._term(body, depth))

    def _build_program(self, tree: Syntax, parts: list[Syntax], depth: int) -> Part:
        goal, name = (str(child) for child in tree.children if isinstance(child, Token))
        declared = self.typed(spelt(name), parts[1])
        if goal not in ("min", "max", "argmin", "argmax") or declared.type not in _PROGRAM_TYPES:
            raise InputError(
                f"A convex program is min, max, argmin or argmax over one of the types {', '.join(_PROGRAM_TYPES)}."
            )
        symbol = bound(declared.name, declared.shape, declared.type)
        inner = replace(self, names={**self.names, symbol.name: symbol})
        objective = inner._term(parts[0], depth)
        constraints = f.all_of(*[inner.statement(part, depth) for part in parts[2:]] or [f.equal(0, 0)])
        program = ar.Minimiser(sympy.Tuple(symbol), objective if "min" in goal else f.Negative(objective), constraints)
        return program if "arg" in goal else de.Optimum(program) if goal == "min" else -de.Optimum(program)


def _absolute(operand: Part) -> Part:
    return de.Modulus(operand) if shape_of(operand).is_complex else f.Magnitude(operand)


def entrywise(name: str, operand: Part) -> Part:
    """Return a function of each entry, as in `entrywise("exp", A)`. For a square matrix, exp(A) alone is refused."""
    kinds = {spelling: kind for kind in MATRIX_FUNCTIONS for spelling in kind.written.spellings}
    if name not in kinds:
        raise InputError("entrywise takes exp, log, sqrt, sin or cos, and then an array. Other functions need none.")
    return de.Entrywise(kinds[name](operand))


def norm_of(operand: Part, word: str, order: Callable[[], Part]) -> Part:
    """Return the norm whose order is written as `word`. If that names none, `order` gives it as a term, or None."""
    if shape_of(operand).kind == "matrix":
        if word not in _MATRIX_NORMS:
            raise InputError(
                "A matrix has several norms. Write norm(A, 2) for the spectral norm, norm(A, fro) for Frobenius's, "
                "or norm(A, nuc) for the nuclear norm."
            )
        return _MATRIX_NORMS[word](operand)
    if word in ("fro", "nuc"):
        raise InputError(f"{word} is a norm of matrices. For a vector write norm(x), norm(x, p) or norm(x, inf).")
    if word in ("inf", "\\infty"):
        return de.MaxNorm(operand)
    if (p := order()) is not None and p.is_Rational and p <= 0:
        raise InputError("The p of a norm must be positive, or inf.")
    return de.Length(operand) if p is None else de.VectorNorm(operand, p)


def reduced(kind: type[lang.Reduction], values: Part) -> Part:
    """Return a reduction of an array's entries, of a list's items, or of terms. Matrices are multiplied in order."""
    values = de.over_items(values) if shape_of(values).is_list and shape_of(values).dims[0] != ENDLESS else values
    if isinstance(values, lang.Terms) and shape_of(values).kind == "matrix":
        if kind in (lang.Minimum, de.Maximum):
            raise InputError("Matrices have no least or greatest. Take a number of each, such as a norm.")
        if kind is lang.Product:
            shape_of(f.MatMul(values.args[2], values.args[2]))
            return ar.MatrixProduct(values)
    return kind(values)


def _called(function: Function, arguments: list[Part]) -> Part:
    if len(arguments) != len(function.parameters):
        raise InputError(f"{function.name} was defined as {function.name}({', '.join(function.parameters)}).")
    symbols = [bound(name, shape_of(value)) for name, value in zip(function.parameters, arguments, strict=True)]
    # A whole number may be a size or an index in the body, so the body must see it.
    values = {it.name: value if may_be_size(value) else it for it, value in zip(symbols, arguments, strict=True)}
    return de.Call(sympy.Tuple(lang.Variable(function.name), *symbols), function.build(values), *arguments)


def _subtrees(tree: Syntax) -> list[Syntax]:
    return [child for child in tree.children if isinstance(child, Tree)]


@lru_cache(maxsize=1 << 14)
def _turns(node: Part) -> int:
    """Count the turns of the most deeply nested loops, as far as their lengths are written as numbers."""
    count = node.args[1] if isinstance(node, lang.Terms) else de.ONE
    count = sympy.factorial(*count.args) if isinstance(count, ar.Factorial) and count.args[0].is_Integer else count
    return max(map(_turns, node.args), default=1) * (max(int(count), 1) if count.is_Integer else 1)


@lru_cache(maxsize=1 << 14)
def _node_count(node: Part) -> int:
    """Count the operators of a term as if every name and call in it were written out."""
    own = 1 + sum(map(_node_count, node.args))
    return max(own, _node_count(f.expansion(node))) if isinstance(node, de.Call) and own <= MOST_NODES else own


@lru_cache(maxsize=1 << 14)
def _level_count(node: Part) -> int:
    """Count the operators on the longest path through a term, with every name and call in it written out."""
    levels = 1 + max(map(_level_count, node.args), default=0)
    return levels + max(map(_level_count, node.args[2:])) if isinstance(node, de.Call) else levels
