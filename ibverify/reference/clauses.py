"""A lemma's text as its clauses, each parsed and no more."""

import re
from dataclasses import dataclass, field
from typing import Any

from ibverify.reference.numbers import Unknown
from ibverify.syntax import syntax_tree

# A tree of lark, whose children are trees and tokens.
Tree = Any

_LETTERS = str.maketrans({"ε": "eps", "ϵ": "eps", "γ": "gamma", "β": "beta", "π": "pi", "\\": ""})


@dataclass
class Clauses:
    """A lemma's clauses, by kind. A variable has its type, and its length if it is a list.

    A step such as `x[t + 1]` has its variable and what is added to that. A start has no variable, and comes first.
    """

    variables: dict[str, tuple[Tree, Tree | None]] = field(default_factory=dict)
    values: dict[str, Tree] = field(default_factory=dict)
    functions: dict[str, tuple[list[str], Tree]] = field(default_factory=dict)
    steps: dict[str, list[tuple[str, int, Tree]]] = field(default_factory=dict)
    given: list[Tree] = field(default_factory=list)
    shown: list[Tree] = field(default_factory=list)
    programs: list[Tree] = field(default_factory=list)
    constant: str = ""


def spelled(name: str) -> str:
    return re.sub(r"^(var)?epsilon", "eps", name.translate(_LETTERS))


def name_of(tree: Tree) -> str:
    """Return the name that a tree consists of, or "" if it is anything else."""
    return spelled(tree.children[0]) if tree.data == "name" else ""


def split(text: str) -> Clauses:
    clauses = Clauses()
    for clause in (piece for line in text.splitlines() for piece in line.partition("#")[0].split(";")):
        keyword, rest = re.findall(r"\s*(\w*)\s*(.*)", clause)[0]
        if not clause.strip() or keyword in ("lemma", "expect", "uses"):
            continue
        if keyword == "constant":
            clauses.constant = spelled(rest.partition("(")[0].strip())
            continue
        if keyword == "for":
            _declare(clauses, rest)
            continue
        if keyword == "let":
            head, _, rest = rest.partition("=")
            tree = syntax_tree(rest)
            _define(clauses, syntax_tree(head.removesuffix(":")), tree)
        else:
            tree = _unfold_loops(syntax_tree(rest if keyword in ("given", "have", "show") else clause))
            (clauses.given if keyword == "given" else clauses.shown).append(tree)
        for chain in tree.find_data("chain"):
            _unfold_big_o(chain)
        clauses.programs += tree.find_data("program")
    # `a <= O(b)` is short for `constant C` and `a <= C * b`, if that name is free.
    clauses.constant = clauses.constant or ("" if re.search(r"\bC\b", text) else "C")
    return clauses


def _unfold_loops(tree: Tree) -> Tree:
    """Read `F, G for t in range(T)` as G for every such t, and F too if it uses that t."""
    if tree.data != "looped":
        return tree
    loops = [child for child in tree.children if child.data == "loop"]
    parts = tree.children[: -len(loops)]
    for place in range(len(parts)):
        for loop in reversed(loops):
            if place == len(parts) - 1 or _uses(parts[place], spelled(loop.children[0])):
                parts[place] = type(tree)("every", [loop, parts[place]])
    return type(tree)("conjunction", parts)


def _uses(tree: Tree, variable: str) -> bool:
    """Return whether a tree names a variable, other than under a loop or a program of its own with that name."""
    children = [child for child in tree.children if not isinstance(child, str)]
    if tree.data == "name":
        return name_of(tree) == variable
    if tree.data == "program" and spelled(tree.children[2]) == variable:
        return False
    loops = children[:1] if tree.data in ("ranged", "every") else [it for it in children if it.data == "loop"]
    for loop in loops:
        if _uses(loop.children[-1], variable):
            return True
        if (name_of(loop.children[0]) if loop.data == "chain" else spelled(loop.children[0])) == variable:
            return False
    return any(_uses(child, variable) for child in children)


def _unfold_big_o(chain: Tree) -> None:
    """Read `a == O(b)` as `abs(a) <= O(b)`."""
    left, relation, right = chain.children[-3:]
    if relation in ("=", "==") and right.data == "call" and right.children[0] == "O":
        chain.children[-3:-1] = [type(chain)("call", ["abs", left]), "<="]


def _declare(clauses: Clauses, text: str) -> None:
    names, _, kind = re.sub(r"^(almost\s+)?all\s", "", text).partition(":")
    listed: Tree = syntax_tree(f"f({names})")
    for head in listed.children[1:]:
        name, length = head.children if head.data == "item" else (head, None)
        clauses.variables[name_of(name)] = (syntax_tree(kind), length)


def _define(clauses: Clauses, head: Tree, body: Tree) -> None:
    first, *rest = head.children
    if head.data == "name":
        clauses.values[spelled(first)] = body
    elif head.data == "call":
        clauses.functions[spelled(first)] = ([name_of(parameter) for parameter in rest], body)
    elif head.data == "item":
        variable = "".join(map(name_of, rest[0].find_data("name")))
        offset = sum(int(tree.children[0]) for tree in rest[0].find_data("number"))
        steps = clauses.steps.setdefault(name_of(first), [])
        steps.insert(len(steps) if variable else 0, (variable, offset, body))
    else:
        raise Unknown("a definition has a form that the manual does not give")
