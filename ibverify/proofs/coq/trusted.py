"""Each use of a trusted rule as a use of the library's lemma of the same name.

Most lemmas take the rule's arguments, then proofs that the lengths of its ranges are whole, then its side conditions.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import count
from typing import Any

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import ProofError
from ibverify.language.formula import Expr, Node
from ibverify.proofs import calculus, rules
from ibverify.proofs.coq.calculus import applied_calculus
from ibverify.proofs.coq.certificates import certified
from ibverify.proofs.coq.goals import conjunction
from ibverify.proofs.coq.notation import COMPARISONS, Writer
from ibverify.proofs.proof import Rule

UNPROVED = (rules.gaussians_rescale, rules.gaussian_moments)
"""The rules that a theorem takes as premises. Coq's standard library has no Gaussian measure to prove them from."""

ON_THE_GRID = (
    rules.count_cells,
    rules.unit_waves,
    rules.orthogonal_waves,
    rules.shifted_wave,
    rules.shifted_cell,
    rules.shifted_sum,
)
_ON_A_RANGE = (
    rules.single_term,
    rules.minimum_attained,
    rules.last_term,
    rules.last_factor,
    rules.zero_factor,
    rules.below_minimum,
    rules.above_minimum,
)
_ON_NUMBERS = (
    rules.cauchy_schwarz,
    rules.none_between,
    rules.add_exponents,
    rules.multiply_exponents,
    rules.compare_bases,
    rules.compare_exponents,
    rules.exponential,
)


def applied(writer: Writer, rule: Rule, arguments: Sequence[Any], conditions: Sequence[Any], proofs: list[str]) -> str:
    """Return the proof of a rule's conclusion, given the `proofs` of its side `conditions`."""
    if rule in calculus.RULES:
        return applied_calculus(writer, rule, arguments, proofs)
    if rule is rules.by_signs:
        return certified(writer, arguments[0], arguments[1], arguments[2], dict(zip(conditions, proofs, strict=True)))
    first, rest = arguments[0], [writer.text(argument) for argument in arguments[1:]]
    if rule in _ON_NUMBERS:
        words = [writer.text(first), *rest, *proofs]
    elif rule in ON_THE_GRID:
        grid = writer.name(rules.n), writer.name(rules.dim), writer.text(first), writer.wholeness(rules.n)
        words = [*grid, *proofs[:4], *rest, *proofs[4:]]
    elif rule in (rules.last_term, rules.last_factor) and first.length == 0:
        return f"({type(first).__name__.lower()}_0 {_body(writer, first.terms)})"
    elif rule in _ON_A_RANGE or rule is rules.induction:
        terms = first if rule is rules.induction else first.terms
        words = [writer.text(terms.length), _body(writer, terms), *rest, writer.wholeness(terms.length), *proofs]
    elif rule is rules.cauchy_schwarz_of_terms:
        bodies = (_body(writer, each.terms) for each in arguments)
        words = [writer.text(first.length), *bodies, writer.wholeness(first.length), *proofs]
    elif rule is rules.am_gm:
        terms = arguments[1].terms
        words = [
            writer.text(first),
            writer.text(terms.length),
            _body(writer, terms),
            writer.wholeness(terms.length),
            *proofs,
        ]
    elif rule is rules.small_powers:
        words = list(map(writer.text, first.args))
    elif rule is rules.swap_sums:
        outer, inner = first.terms, first.terms.args[2].terms
        function = lang.Lambda(outer.args[0] + inner.args[0], inner.args[2])
        words = [writer.text(outer.length), writer.text(inner.length), writer.text(function)]
    elif rule in UNPROVED:
        return f"(_{rule.name} {' '.join([*map(writer.text, first.args[1:]), *rest, *proofs])})"
    elif rule in (rules.termwise, rules.factorwise):
        words = (_termwise if rule is rules.termwise else _factorwise)(writer, first, conditions[1].length, proofs)
    elif rule is rules.infimum_between:
        words = _infimum(writer, first, arguments[1], arguments[2:], proofs)
    elif rule is rules.rational_limit:
        words = _limit(writer, first, rest, proofs)
    else:
        raise ProofError(f"the rule {rule.name} has no lemma in the Coq library.")
    return f"({' '.join([rule.name, *words])})"


def _body(writer: Writer, ranged: lang.Ranged) -> str:
    """Return the body of a sum or an `every` as a function of its index."""
    index = ranged.args[0][0].renamed()
    return f"(fun {writer.typed([index])} => {writer.text(ranged.at(index))})"


def _termwise(writer: Writer, comparison: f.Comparison, length: Expr, proofs: list[str]) -> list[str]:
    whole = writer.wholeness(length)

    def summed(node: Node) -> str:
        """Return the proof that the node is one sum."""
        if isinstance(node, lang.Sum) and node.length == length:
            return f"(@eq_refl R {writer.text(node)})"
        if node in (0, length):
            return f"(summed_count {whole} {proofs[0]})" if node == length else f"(summed_zero {writer.text(length)})"
        if isinstance(node, f.Times | f.Quotient):
            coefficient, part = node.args if isinstance(node, f.Times) else reversed(node.args)
            operands = [writer.text(coefficient), summed(part)]
        else:
            operands = list(map(summed, node.args))
        return f"(summed_{type(node).__name__.lower()} {' '.join(operands)})"

    return [COMPARISONS[type(comparison)], whole, *map(summed, comparison.args), *proofs]


def _factorwise(writer: Writer, comparison: f.Comparison, length: Expr, proofs: list[str]) -> list[str]:
    range_is_fine = f"{writer.wholeness(length)} {proofs[0]}"
    numbers: Iterator[int] = count()

    def multiplied(node: Node) -> tuple[str, str]:
        """Return the proofs that the node is one product, and that its factors are not negative."""
        if isinstance(node, f.Times):
            (a, sign_a), (b, sign_b) = map(multiplied, node.args)
            return f"(multiplied_times {a} {b})", f"(factors_nonnegative {sign_a} {sign_b})"
        if isinstance(node, lang.Product):
            proof = f"(@eq_refl R {writer.text(node)})"
        elif isinstance(node, f.Power):
            proof = f"(multiplied_power {writer.text(node.args[0])} {range_is_fine})"
        else:
            proof = f"(multiplied_{'zero' if node == 0 else 'one'} {range_is_fine})"
        return proof, f"_sign{next(numbers)}"

    (left, left_sign), (right, right_sign) = map(multiplied, comparison.args)
    pattern = conjunction(["_compared", *(f"_sign{number}" for number in range(next(numbers)))])
    regrouped = conjunction(["_compared", left_sign, right_sign])
    each = f"(fun _i _whole _range => let '{pattern} := {proofs[1]} _i _whole _range in {regrouped})"
    return [COMPARISONS[type(comparison)], writer.wholeness(length), left, right, proofs[0], each]


def _infimum(writer: Writer, least: lang.Infimum, bound: Node, witness: Sequence[Node], proofs: list[str]) -> list[str]:
    symbols = least.args[0]
    values = writer.text(least, 200).removeprefix("infimum ")
    wholes = [writer.wholeness(value) for symbol, value in zip(symbols, witness, strict=True) if symbol.whole]
    feasible = f"exists {', '.join(map(writer.text, witness))}; exact {conjunction([*wholes, proofs[0], 'eq_refl'])}"
    names = [f"_part{place}" for place in range(len(symbols) + len(wholes) + 1)]
    bounded = f"intros ? ({' & '.join(names)} & ->); exact ({proofs[1]} {' '.join(names)})"
    return [
        values,
        writer.text(bound),
        writer.text(least.parts_at(*witness)[1]),
        f"ltac:({feasible})",
        f"ltac:({bounded})",
    ]


def _limit(writer: Writer, limit: Node, coefficients: list[str], proofs: list[str]) -> list[str]:
    through, half = "whole" if limit.args[0][0].whole else "any", len(coefficients) // 2
    polynomials = (
        f"{highest} {reduce(lambda rest, each: f'(cons {each} {rest})', lower, 'nil')}"
        for *lower, highest in (coefficients[:half], coefficients[half:])
    )
    fraction = proofs[1] if through == "whole" else f"(fun _t _ => {proofs[1]} _t)"
    function = writer.text(lang.Lambda(*limit.args))
    return [through, function, *polynomials, f"unbounded_{through} eq_refl", proofs[0], fraction]
