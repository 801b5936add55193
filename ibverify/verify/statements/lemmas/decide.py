"""Proving a lemma at fixed sizes. It is written out over single numbers, and the proof checker then decides it.

z3 does that alone where it can. Otherwise it is handed a sum of squares, which leaves it only linear reasoning.
"""

import itertools
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
import sympy

from ibverify.errors import InputError
from ibverify.theory import formula as f
from ibverify.theory import language as lang
from ibverify.theory.claim import Claim
from ibverify.theory.evaluation import Evaluation
from ibverify.theory.formula import Formula, Part
from ibverify.theory.interval import Interval, UndefinedError
from ibverify.theory.language import ProofError
from ibverify.theory.lemmas import arrays as ar
from ibverify.theory.lemmas import derived as de
from ibverify.theory.lemmas.variables import Typed, variables_of
from ibverify.theory.logic.arithmetic import patience, solve
from ibverify.theory.logic.checker import Checker
from ibverify.theory.logic.proof import Lemma, Proof
from ibverify.verify.statements.lemmas.entries import Objects, boxed, entrywise, folded, product, rearranging
from ibverify.verify.statements.lemmas.instances import Instance, Sizes, instance_of
from ibverify.verify.statements.lemmas.interpreter import Interpreter, NoValueError, TooLargeError

_MOST_OPERATIONS = 1500
_MOST_NUMBERS = 12
_MOST_FOR_Z3 = 5  # With more unknowns than this, z3 seldom ends on a statement that is not linear or an identity.
_MOST_NODES = 3000


def _determinant(matrix: Objects) -> Objects:
    if len(matrix) > 4:
        raise TooLargeError
    if len(matrix) <= 1:
        return boxed(matrix.item() if len(matrix) else de.ONE)
    return product(matrix[0], boxed((_cofactor(matrix, 0, j) for j in range(len(matrix))), matrix.shape[:1]))


def _cofactor(matrix: Objects, i: int, j: int) -> Part:
    minor = _determinant(np.delete(np.delete(matrix, i, 0), j, 1)).item()
    return -minor if (i + j) % 2 else minor


def _inverse(matrix: Objects) -> Objects:
    adjugate = boxed((_cofactor(matrix, j, i) for i, j in np.ndindex(matrix.shape)), matrix.shape)
    return entrywise(f.Quotient)(adjugate, _determinant(matrix))


_SCALAR = (f.Plus, f.Minus, f.Times, f.Quotient, f.Power, f.Negative, f.Magnitude, f.Root, f.Smaller, f.Larger)

SYMBOLIC = f.Reading[Callable[..., Any]](
    "a proof by z3",
    {
        **{kind: entrywise(kind) for kind in _SCALAR},
        **{kind: entrywise(lambda a, b, kind=kind: f.Indicator(kind(a, b))) for kind in (*f.OPPOSITE, f.Equal)},
        **rearranging(de.ZERO, de.ONE),
        lang.Minimum: folded(f.Smaller),
        ar.Determinant: _determinant,
        ar.Inverse: _inverse,
    },
)


class _WrittenOut(Interpreter[Objects]):
    """A lemma at fixed sizes, with one unknown for each number in it. `facts` are its types and hypotheses."""

    table = SYMBOLIC

    def __init__(self, claim: Claim, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.numbers: list[lang.Variable] = []
        self.facts: list[Formula] = []
        self._operations = itertools.count()
        for symbol in variables_of(claim):
            if symbol not in sizes:
                self.values[symbol] = self._typed(symbol, symbol.name, self.dims(symbol))
        self.facts += [
            part for whole in claim.hypotheses for part in f.conjuncts(self._statement(whole, is_given=True))
        ]
        self.goals = [self._statement(part, is_given=False) for part in f.conjuncts(claim.states)]
        nodes = itertools.chain.from_iterable(map(sympy.preorder_traversal, (*self.facts, *self.goals)))
        if any(True for _ in itertools.islice(nodes, _MOST_NODES, None)):
            raise TooLargeError

    def number(self, value: Fraction) -> Objects:
        return boxed(f.term(value))

    def stacked(self, items: list[Objects]) -> Objects:
        return np.stack(items)

    def apply(self, kind: type, *operands: Any) -> Objects:
        if next(self._operations) > _MOST_OPERATIONS:
            raise TooLargeError
        return super().apply(kind, *operands)

    def _evaluated(self, node: Part) -> Any:
        if isinstance(node, f.Power) and isinstance(node.args[0], de.Length | de.FrobeniusNorm) and node.args[1] == 2:
            return self.value(f.expansion(node.args[0]).args[0])  # The root of a sum of squares is undone.
        return super()._evaluated(node)

    def _unknowns(self, name: str, dims: tuple[int, ...]) -> Objects:
        names = ["_".join(map(str, (name, *place))) for place in np.ndindex(dims)]
        return boxed([*map(lang.Variable, names)], dims) if dims else boxed(lang.Variable(name))

    def _typed(self, symbol: Typed, name: str, dims: tuple[int, ...]) -> Objects:
        if symbol.shape.is_list and len(dims) == len(symbol.shape.dims):
            return np.stack([self._typed(symbol, f"{name}_{i}", dims[1:]) for i in range(dims[0])])
        if symbol.type in ("psd", "pd"):
            return self._gram(f"{name}_factor", dims[0], is_strict=symbol.type == "pd")
        array = self._unknowns(name, dims)
        if symbol.type == "symmetric":
            array = np.where(np.tri(dims[0], dtype=bool), array, array.T)
        self._count(array)
        if symbol.type == "simplex":
            self.facts += [f.equal(reduce(f.Plus, array), 1), *(entry >= 0 for entry in array)]
        if symbol.type in ("unit", "orthogonal"):
            gram = np.atleast_2d(product(array.T, array))
            self.facts += [f.equal(entry, int(i == j)) for (i, j), entry in np.ndenumerate(gram) if i <= j]
        return array

    def _gram(self, name: str, n: int, *, is_strict: bool = False) -> Objects:
        """Return L·Lᵀ for a triangular L. By Cholesky's theorem, every positive semidefinite matrix is of this form."""
        factor = np.where(np.tri(n, dtype=bool), self._unknowns(name, (n, n)), boxed(de.ZERO))
        self._count(factor)
        self.facts += [entry > 0 for entry in factor.diagonal()] if is_strict else []
        return product(factor, factor.T)

    def _count(self, array: Objects) -> None:
        self.numbers += dict.fromkeys(entry for entry in array.flat if isinstance(entry, lang.Variable))
        if len(self.numbers) > _MOST_NUMBERS:
            raise TooLargeError

    def _statement(self, node: Part, *, is_given: bool | None) -> Formula:
        """Return a statement over single numbers. `is_given` is None inside one that is neither assumed nor shown."""
        if isinstance(node, f.Comparison):
            return f.all_of(*entrywise(type(node))(*map(self.value, node.args)).flat)
        if isinstance(node, de.Precedes) and is_given is not None:
            gap = self.value(node.difference)
            if is_given:
                return f.all_of(*entrywise(f.Equal)(gap, self._gram(f"gap_{len(self.numbers)}", len(gap))).flat)
            self._count(direction := self._unknowns(f"direction_{len(self.numbers)}", gap.shape[:1]))
            symmetry = (f.Equal(gap[i, j], gap[j, i]) for i in range(len(gap)) for j in range(i))
            return f.all_of(product(direction, product(gap, direction)).item() >= 0, *symmetry)
        if isinstance(node, f.Derived):
            return self._statement(f.expansion(node), is_given=None)
        return type(node)(*(self._statement(part, is_given=None) for part in node.args))  # type: ignore[no-any-return]

    def instance(self, solution: dict[Part, Part]) -> Instance:
        """Return the instance in which the unknowns have these values."""
        at = Evaluation({it: (Interval.point(Fraction(int(value.p), int(value.q))),) for it, value in solution.items()})
        evaluated = entrywise(lambda entry: at.value(entry)[0])
        return instance_of(
            {it: value if isinstance(value, int) else evaluated(value) for it, value in self.values.items()}
        )


def scalar_proof(claim: Claim) -> Proof | None:
    """Return an accepted proof of a lemma that has no free size, written out over single numbers, if one is found."""
    is_fixed = all(symbol.type not in ("count", "constant") for symbol in variables_of(claim))
    return attempt(claim, {})[0] if is_fixed else None


def attempt(claim: Claim, sizes: Sizes) -> tuple[Proof | None, Instance | None]:
    """Return an accepted proof at these sizes, or an instance that may be a counterexample, or neither.

    A proof changes the verdict only of a lemma without free sizes, so for any other just the quick means are tried.
    """
    with suppress(InputError, NoValueError, TooLargeError, UndefinedError, ProofError), patience(2 if sizes else 30):
        written = _WrittenOut(claim, sizes)
        if sizes and len(written.numbers) > _MOST_FOR_Z3 - 1:
            return None, None
        goals = [part for goal in written.goals for part in f.conjuncts(goal)]
        proof = Proof(Lemma(claim.id, f.all_of(*goals) if goals[1:] else goals[0], tuple(written.facts)))
        steps = []
        for goal in goals:
            is_tractable = len(written.numbers) <= _MOST_FOR_Z3 or _is_easy(goal)
            answer = solve([~goal, *written.facts], written.numbers) if is_tractable else None
            if answer and answer.is_possible:
                return None, written.instance(answer.values)
            if not answer or answer.is_possible is None:
                from ibverify.verify.statements.lemmas.squares import squares_for

                if sizes or (reasons := squares_for(goal, written.facts, written.numbers)) is None:
                    return None, None
                steps.append(proof.have(goal, *reasons))
        Checker().check(proof.qed(*steps))
        return proof, None
    return None, None


def _is_easy(goal: Formula) -> bool:
    """Return whether a goal is an equation, or has no product of unknowns in it."""
    products = (
        it
        for it in goal.atoms(f.Times, f.Quotient, f.Power)
        if not any(part.is_Rational for part in it.args[isinstance(it, f.Quotient) :]) or isinstance(it, f.Power)
    )
    return isinstance(goal, f.Equal) or not any(True for _ in products)
