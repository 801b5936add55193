"""A certificate in Coq. Its terms are rebuilt with the operations of Certificates.v, which work out their signs."""

from collections.abc import Mapping

import sympy

from ibverify.language import formula as f
from ibverify.language.formula import Expr, Formula, Node
from ibverify.proofs.certificates import is_natural, known_signs, operands, sides_of, sign_of
from ibverify.proofs.coq.notation import Writer

_RELATIONS: dict[type, str] = {
    f.AtLeast: "Rge",
    f.Above: "Rgt",
    f.Equal: "(@eq R)",
    f.AtMost: "(fun a b => b <= a)",
    f.Below: "(fun a b => b < a)",
}


def certified(writer: Writer, comparison: Node, factor: Expr, total: Expr, proofs: Mapping[Formula, str]) -> str:
    """Return the proof of a use of the rule `by_signs`, given the `proofs` of its side conditions."""
    facts = {fact.args[0]: fact for fact in proofs if not isinstance(fact, f.Not)}
    known = known_signs(facts.values())

    def formed(node: Expr) -> str:
        if node in facts:
            return f"(form_known Certificates.{known[node].name} {operation(node)} {proofs[facts[node]]})"
        return operation(node)

    def operation(node: Expr) -> str:
        if isinstance(node, sympy.Rational):
            return f"(form_number ({node.p}))" if node.q == 1 else f"(form_over (form_number ({node.p})) {node.q})"
        if not operands(node):
            return f"(form_atom {writer.text(node)})"
        first, last = formed(node.args[0]), node.args[-1]
        if isinstance(node, f.Power) and last < 0:
            return f"(form_reciprocal {first} {-last - 1} {proofs[~f.equal(node.args[0], 0)]})"
        if isinstance(node, f.Power):
            return f"(form_power {first} {last})"
        if isinstance(node, f.Quotient) and is_natural(last):
            return f"(form_over {first} {last})"
        if isinstance(node, f.Quotient):
            return f"(form_quotient {first} {formed(last)} {proofs[~f.equal(last, 0)]})"
        if isinstance(node, f.Negative):
            return f"(form_negative {first})"
        return f"(form_{type(node).__name__.lower()} {first} {formed(last)})"

    terms = " ".join(map(formed, (*sides_of(comparison), factor, total)))
    sign, follows = sign_of(total, known).name, "ltac:(clear; cbv beta iota delta [has_sign]; intros; lra)"
    relation = _RELATIONS[type(comparison)]
    return f"(by_signs Certificates.{sign} {relation} {terms} {follows} eq_refl eq_refl ltac:(multiply_out))"
