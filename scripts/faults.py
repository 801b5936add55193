"""List the small faults that can be planted in a source file, and plant one in the running process.

The faults are the usual ones of mutation testing: a wrong operator, relation, constant or function, and a dropped
sign, factor or call. Planting replaces code in memory, so no file changes and no module is imported again.
"""

import ast
import copy
import gc
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType

_OPERATORS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
_RELATIONS = {ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Gt: ast.LtE, ast.GtE: ast.Lt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq}
_PAIRS = ("min max", "amin amax", "argmin argmax", "minimum maximum", "sum mean", "sin cos", "real imag", "any all")
_OPPOSITES = {first: second for pair in _PAIRS for first, second in (pair.split(), pair.split()[::-1])}
_DROPPED_CALLS = {"abs", "conj", "sqrt", "square"}
# A fault in one of these changes a message, a type or an index. That gives a crash or nothing, and no wrong number.
_SKIPPED_NODES = (ast.Raise, ast.Assert, ast.JoinedStr)
_SKIPPED_FIELDS = {"annotation", "returns", "args", "decorator_list", "slice"}


@dataclass(frozen=True)
class Fault:
    """A change from `old` to `new` on one line. `number` is its place among all the faults of its file."""

    path: str
    number: int
    line: int
    function: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{'/'.join(Path(self.path).parts[-2:])}:{self.line} in {self.function}: {self.old} -> {self.new}"


def faults_in(path: Path) -> list[Fault]:
    """List every fault that can be planted in the functions of a file."""
    changes = _changes(ast.parse(path.read_text(encoding="utf-8")))
    return [
        Fault(str(path), number, old.lineno, function, ast.unparse(old), ast.unparse(new))
        for number, (function, old, new) in enumerate(changes)
    ]


def plant(fault: Fault) -> None:
    """Put the fault into the loaded functions of its file, for good. Call this in a process that is then ended."""
    tree = ast.parse(Path(fault.path).read_text(encoding="utf-8"))
    _, old, new = list(_changes(tree))[fault.number]

    class Replace(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return ast.copy_location(new, old) if node is old else self.generic_visit(node)

    Replace().visit(tree)
    module = compile(ast.fix_missing_locations(tree), fault.path, "exec")
    changed = next(code for code in _codes(module) if code.co_qualname == fault.function)
    for function in gc.get_objects():
        if type(function) is FunctionType:
            code = function.__code__
            if (code.co_filename, code.co_qualname) == (fault.path, fault.function):
                function.__code__ = changed
    forget_results()


def forget_results() -> None:
    """Empty the caches of everything that computes with the numerics."""
    for name, module in list(sys.modules.items()):
        if name.startswith(("ibverify.numerics", "ibverify.studies", "ibverify.verify.cnn", "ibverify.verify.spheres")):
            for value in list(vars(module).values()):
                if hasattr(type(value), "cache_clear") and value.__module__ == name:
                    value.cache_clear()


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _changes(tree: ast.Module | ast.ClassDef, prefix: str = "") -> Iterator[tuple[str, ast.expr | ast.stmt, ast.AST]]:
    """Yield each function's name with a node of its body and a wrong version of that node."""
    for member in tree.body:
        if isinstance(member, ast.ClassDef):
            yield from _changes(member, f"{prefix}{member.name}.")
        elif isinstance(member, ast.FunctionDef):
            for node in _nodes(member):
                if isinstance(node, ast.expr | ast.stmt):
                    yield from ((prefix + member.name, node, new) for new in _wrong_versions(node))


def _nodes(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for name, value in ast.iter_fields(node):
        if name not in _SKIPPED_FIELDS or isinstance(node, ast.Call):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and not isinstance(child, _SKIPPED_NODES):
                    yield from _nodes(child)


def _wrong_versions(node: ast.AST) -> Iterator[ast.AST]:
    def edited(**fields: object) -> ast.AST:
        twin = copy.copy(node)
        vars(twin).update(fields)
        return twin

    match node:
        case ast.BinOp(op=operator) | ast.AugAssign(op=operator) if type(operator) in _OPERATORS:
            yield edited(op=_OPERATORS[type(operator)]())
            if isinstance(node, ast.BinOp):
                yield node.left
        case ast.Compare(ops=[relation]) if type(relation) in _RELATIONS:
            yield edited(ops=[_RELATIONS[type(relation)]()])
        case ast.UnaryOp(op=ast.USub() | ast.Not(), operand=operand):
            yield operand
        case ast.Constant(value=int() as whole) if not isinstance(whole, bool):
            yield edited(value=whole + 1)
        case ast.Constant(value=float() as real):
            yield edited(value=2 * real or 1.0)
        case ast.Attribute(attr=name) if name in _OPPOSITES:
            yield edited(attr=_OPPOSITES[name])
        case ast.Name(id="min" | "max" | "any" | "all" as name):
            yield edited(id=_OPPOSITES[name])
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name), args=[argument]) if name in _DROPPED_CALLS:
            yield argument
        case ast.Call(func=ast.Attribute(attr=name, value=owner), args=[]) if name in _DROPPED_CALLS:
            yield owner
