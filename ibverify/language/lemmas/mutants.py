"""What is particular to lemmas in making wrong versions of a statement, and in telling those that are only weaker."""

import sympy

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.claim import Claim
from ibverify.language.formula import Part
from ibverify.language.lemmas import arrays as ar
from ibverify.language.lemmas import derived as de
from ibverify.language.lemmas.constant import need_of
from ibverify.language.lemmas.shapes import same_shape, shape_of
from ibverify.language.lemmas.variables import Typed, has_constant

NORMS = (de.Length, de.VectorNorm, de.MaxNorm, de.SpectralNorm, de.FrobeniusNorm, de.NuclearNorm)


def may_edit(node: Part, place: int) -> bool:
    """Return whether a mutant may change this operand. Sizes, indices, a norm's p and definitions are kept."""
    if isinstance(node, lang.Binder) and type(node).__module__ != lang.__name__:
        return False
    if isinstance(node, de.VectorNorm):
        return place == 0
    return [*getattr(node, "needs", ()), "", "", ""][min(place, 2)] != "a whole number"


def is_opaque(node: Part) -> bool:
    """Return whether z3 must take a term as an unknown, because it does not act on each entry alone."""
    return isinstance(node, ar.OnArrays | ar.Tanh | f.MatMul) or not may_edit(node, 2)


def are_alike(first: Typed, second: Typed) -> bool:
    """Return whether two variables can trade places."""
    return same_shape(first.shape, second.shape) and not {first.type, second.type} & {"count", "constant"}


def is_meaningful(mutant: Claim, change: str) -> bool:
    """Return whether the shapes in a mutant still fit, and whether the change is more than a constant can absorb."""
    try:
        for part in sympy.postorder_traversal(mutant.states):
            if isinstance(part, f.Operator) and not isinstance(part, ar.Step):
                shape_of(part)
        if has_constant(mutant):
            return bool(need_of(mutant)) and change.startswith(("flip", "drop"))
    except InputError:
        return False
    return True
