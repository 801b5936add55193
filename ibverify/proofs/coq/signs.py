"""Statements about the signs of polynomials, and what z3 says of them. Its answers only guide the search."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, Literal, TypeAlias

import flint
import sympy
import z3

from ibverify.language import formula as f
from ibverify.language.formula import Node
from ibverify.proofs.arithmetic import tactic
from ibverify.proofs.coq.notation import Raised

Polynomial: TypeAlias = Any
"""One of flint's `fmpq_mpoly`, whose text is also Coq's."""
Relation: TypeAlias = Literal["<", "<=", "="]


@dataclass(frozen=True, eq=False)
class Sign:
    """The statement 0 < p, 0 <= p or 0 = p."""

    relation: Relation
    polynomial: Polynomial

    def __str__(self) -> str:
        return f"0 {self.relation} {self.polynomial}"

    @cached_property
    def terms(self) -> list[tuple[str, tuple[int, ...]]]:
        """Each term's coefficient in SMT-LIB, and the numbers of the variables that it multiplies."""
        return [
            (
                f"(/ (- {max(c.p, 0)}.0 {max(-c.p, 0)}.0) {c.q}.0)",
                tuple(i for i, e in enumerate(powers) if e for _ in range(e)),
            )
            for powers, c in self.polynomial.terms()
        ]


@dataclass(frozen=True, eq=False)
class Junction:
    """The statement that all the `parts` hold, or that any does."""

    is_all: bool
    parts: "tuple[Clause, ...]"

    def __str__(self) -> str:
        return "(" + (" /\\ " if self.is_all else " \\/ ").join(map(str, self.parts)) + ")"


Clause: TypeAlias = Sign | Junction


def signs_in(clause: Clause) -> Iterator[Sign]:
    """Yield the signs that a clause combines."""
    if isinstance(clause, Sign):
        yield clause
    else:
        for part in clause.parts:
            yield from signs_in(part)


def cases(clause: Clause) -> int:
    """Return how many linear programs `lra` needs to go through the clause."""
    if isinstance(clause, Sign):
        return 1
    return (prod if clause.is_all else sum)(map(cases, clause.parts))


class Ring:
    """Multiplies out terms in these `unknowns`. Any other symbol stands for what its equation says."""

    def __init__(self, unknowns: Sequence[f.Named], equations: Mapping[Any, Node]) -> None:
        self.context = flint.fmpq_mpoly_ctx.get(tuple(symbol.name for symbol in unknowns) or ("u",), "lex")
        self._known: dict[Node, Polynomial] = dict(zip(unknowns, self.context.gens(), strict=False))
        self._equations = equations

    def polynomial(self, node: Node) -> Polynomial:
        """Return a term as a polynomial."""
        if node not in self._known:
            self._known[node] = self._multiplied_out(node)
        return self._known[node]

    def _multiplied_out(self, node: Node) -> Polynomial:
        if isinstance(node, sympy.Rational):
            return self.context.constant(flint.fmpq(node.p, node.q))
        if isinstance(node, f.Named):
            return self.polynomial(self._equations[node])
        first = self.polynomial(node.args[0])
        if isinstance(node, f.Negative):
            return -first
        if isinstance(node, Raised):
            return first ** int(node.args[1])
        second = self.polynomial(node.args[1])
        if isinstance(node, f.Plus | f.Minus):
            return first + second if isinstance(node, f.Plus) else first - second
        return first * second if isinstance(node, f.Times) else first / second

    def clause(self, node: Node, holds: bool = True) -> Clause:
        """Return that a formula holds, or that it fails, with no negation. An unknown truth value u becomes 0 < u."""
        if node in self._equations:
            return self.clause(self._equations[node], holds)
        if isinstance(node, f.Not):
            return self.clause(node.args[0], not holds)
        if isinstance(node, f.AllOf | f.AnyOf | f.Implies):
            is_all, parts = isinstance(node, f.AllOf) == holds, list[Clause]()
            for place, operand in enumerate(node.args):
                part = self.clause(operand, holds != (isinstance(node, f.Implies) and place == 0))
                parts += part.parts if isinstance(part, Junction) and part.is_all == is_all else [part]
            return Junction(is_all, tuple(parts))
        if isinstance(node, f.Named):
            gap, is_strict = self._known[node], True
        else:
            gap = self.polynomial(node.args[0]) - self.polynomial(node.args[1])
            gap, is_strict = -gap if isinstance(node, f.AtMost | f.Below) else gap, isinstance(node, f.Below | f.Above)
        if isinstance(node, f.Equal):
            return Sign("=", gap) if holds else Junction(False, (Sign("<", gap), Sign("<", -gap)))
        return Sign("<" if is_strict == holds else "<=", gap if holds else -gap)


_Attempt = tuple[str, dict[str, bool], int]
_QUICK: tuple[_Attempt, ...] = (("nlsat", {}, 20_000), ("smt", {"arith.nl.nra": False}, 20_000))
_PATIENT: tuple[_Attempt, ...] = (*_QUICK, ("nlsat", {}, 200_000), ("smt", {}, 200_000))
_GUARD_MILLISECONDS = 5_000  # For the parts of z3 that do not count their work.
_MOST_TERMS = 40  # Beyond this, z3 is slower than the search that it is to guide.


class Oracle:
    """Asks z3 which clauses contradict each other."""

    def __init__(self) -> None:
        self._context = z3.Context()
        self._linear = z3.SimpleSolver(self._context)
        self._linear.set(ctrl_c=False)
        self._parsed: dict[tuple[Clause, bool], Any] = {}
        self._flags: dict[Clause, Any] = {}

    def linear_core(self, clauses: Sequence[Clause]) -> list[Clause] | None:
        """Return clauses that contradict each other with each monomial taken as an unknown, as `lra` takes it."""
        with self._linear:
            return self._asked(self._linear, clauses, linear=True)[0]

    def core(self, clauses: Sequence[Clause], *, patient: bool) -> list[Clause] | None:
        """Return few clauses that contradict each other: all if z3 cannot tell, and None if they can hold together.

        The earlier a clause stands, the sooner it is dropped.
        """
        core, is_decided = self._core(clauses, _PATIENT if patient else _QUICK)
        if core is None:
            return None if is_decided else list(clauses)
        for clause in list(core):
            if clause in core:
                core = self._core([each for each in core if each is not clause], _QUICK)[0] or core
        return core

    def _core(self, clauses: Sequence[Clause], attempts: Sequence[_Attempt]) -> tuple[list[Clause] | None, bool]:
        if attempts is _QUICK and any(len(sign.terms) > _MOST_TERMS for each in clauses for sign in signs_in(each)):
            return None, False
        for method, options, work in attempts:
            solver = z3.SimpleSolver(self._context) if method == "smt" else tactic(method, {}, self._context).solver()
            solver.set(rlimit=work, timeout=_GUARD_MILLISECONDS, ctrl_c=False, unsat_core=True, **options)
            answer = self._asked(solver, clauses, linear=False)
            if answer[1]:
                return answer
        return None, False

    def _asked(self, solver: Any, clauses: Sequence[Clause], linear: bool) -> tuple[list[Clause] | None, bool]:
        """Return the clauses that z3 needed for a contradiction, if it found one, and whether it could decide."""
        self._parse([clause for clause in dict.fromkeys(clauses) if (clause, linear) not in self._parsed], linear)
        for clause in dict.fromkeys(clauses):
            assertion, flag = self._parsed[clause, linear], self._flags[clause]
            z3.Z3_solver_assert_and_track(self._context.ref(), solver.solver, assertion.ast, flag.ast)
        answer = solver.check()
        if answer != z3.unsat:
            return None, answer == z3.sat
        needed = {flag.get_id() for flag in solver.unsat_core()}
        return [clause for clause in clauses if self._flags[clause].get_id() in needed or not needed], True

    def _parse(self, clauses: Sequence[Clause], linear: bool) -> None:
        unknowns: dict[str, None] = {}

        def monomial(variables: Iterable[int]) -> str:
            names = ["m" + "_".join(map(str, variables))] if linear else [f"x{each}" for each in variables]
            unknowns.update(dict.fromkeys(names))
            return " ".join(names)

        def written(clause: Clause) -> str:
            if isinstance(clause, Junction):
                return f"({'and' if clause.is_all else 'or'} {' '.join(map(written, clause.parts))})"
            terms = (f"(* {c} {monomial(variables)})" if variables else c for c, variables in clause.terms)
            return f"({clause.relation} 0.0 (+ 0.0 {' '.join(terms)}))"

        assertions = "".join(f"(assert {written(clause)})" for clause in clauses)
        if assertions:
            declarations = "".join(f"(declare-const {name} Real)" for name in unknowns)
            for clause, parsed in zip(
                clauses, z3.parse_smt2_string(declarations + assertions, ctx=self._context), strict=True
            ):
                self._parsed[clause, linear] = parsed
                if clause not in self._flags:
                    self._flags[clause] = z3.Bool(f"h{len(self._flags)}", self._context)
