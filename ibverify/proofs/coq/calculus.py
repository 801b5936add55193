"""Each use of a rule of `proofs.calculus` as a use of the lemmas in `Elementary.v` and `Derivatives.v`."""

from collections.abc import Iterator, Sequence
from typing import Any

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.formula import Expr
from ibverify.proofs import calculus
from ibverify.proofs.coq.notation import ANYTHING, COMPARISONS, Writer
from ibverify.proofs.proof import Rule


def applied_calculus(writer: Writer, rule: Rule, arguments: Sequence[Any], proofs: list[str]) -> str:
    """Return the proof of a rule's conclusion, given the `proofs` of its side conditions."""
    first, *rest = arguments
    lemma = f"{rule.name}_{type(first).__name__.lower()}"
    if rule is calculus.function_law:
        law = calculus.law_for(rest[0])
        assert law is not None, "The rule has accepted these arguments."
        equation = _call(f"function_law_{law[0]}", *map(writer.text, law[1].values()), *proofs)
        return _call("replace_equals", _around(writer, first, rest[0]), equation)
    if rule is calculus.replace_equals:
        old, new = rest
        inner = calculus.differing(old, new)[0]
        equation = _call("replace_equals", _around(writer, old, inner), *proofs)
        return _call("replace_equals", _around(writer, first, old), equation)
    if rule is calculus.sign_of_product:
        return _sign(writer, first.args[0], isinstance(first, f.Above), iter(proofs))
    if rule is calculus.taylor:
        numbers = (f"(QArith_base.Qmake ({each.p}) {each.q})" for each in (*first.args, *rest))
        series = _call(lemma, str(calculus.taylor_degree(*arguments)), *numbers, writer.text(first.args[0]))
        return f"(ltac:(by_series {series}) : {writer.text(rule.build(*arguments)[1], ANYTHING)})"
    if rule is calculus.monotone:
        function, a, b = rest
        words = _expression(writer, function.args[1], *function.args[0]), writer.text(a), writer.text(b)
        proof = _call("monotone", *words, COMPARISONS[type(first)], f"ltac:(linear {proofs[0]})", proofs[1])
        return f"({proof} : {writer.text(rule.build(*arguments)[1], ANYTHING)})"
    return _call(lemma, *(writer.text(part) for value in arguments for part in value.args), *proofs)


def _call(*words: str) -> str:
    return f"({' '.join(words)})"


def _around(writer: Writer, whole: Expr, part: Expr) -> str:
    """Return a term as a function of one of its parts."""
    hole = lang.Variable("hole")
    return writer.text(lang.bind(lang.Lambda, [hole], whole.xreplace({part: hole})))


def _sign(writer: Writer, node: Expr, is_strict: bool, proofs: Iterator[str]) -> str:
    """Return the proof of a product's sign, from those of its factors in their order."""
    lemma = f"sign_of_product_{type(node).__name__.lower()}{'_strict' if is_strict else ''}"
    if isinstance(node, f.Times | f.Quotient):
        left = _sign(writer, node.args[0], is_strict, proofs)
        right = _sign(writer, node.args[1], is_strict or isinstance(node, f.Quotient), proofs)
        return _call(lemma, *map(writer.text, node.args), left, right)
    exponent = calculus.literal_exponent(node)
    if not exponent:
        return next(proofs)
    base = node.args[0]
    if exponent % 2 == 0 and not is_strict:
        return _call("sign_of_product_square", writer.text(base), str(exponent // 2))
    return _call(lemma, writer.text(base), str(exponent), _sign(writer, base, is_strict, proofs))


def _expression(writer: Writer, node: Expr, x: lang.Variable) -> str:
    """Return the syntax of a term in x, as a value of the library's type `expression`."""
    leaves = {f.ZERO: "Zero", f.ONE: "One", x: "Argument"}
    if node in leaves:
        return f"Derivatives.{leaves[node]}"
    if x not in lang.free_symbols(node):
        return _call("Derivatives.Constant", writer.text(node))
    operands = [_expression(writer, part, x) for part in node.args]
    if isinstance(node, f.Power):
        operands[1] = str(node.args[1])
    return _call(f"Derivatives.{type(node).__name__}", *operands)
