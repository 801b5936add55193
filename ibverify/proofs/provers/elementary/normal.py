"""Rewriting a term by the laws of its functions, until the values of functions in it are mostly unrelated.

Logarithms are split into those of irreducible factors, real powers become exponentials, and exp, sin and cos are
expanded over the terms of their arguments. Next to sin, cos² becomes 1 − sin². What is left is a rational function,
on which algebra can work.
"""

from collections.abc import Iterator
from functools import reduce

import sympy

from ibverify.language import formula as f
from ibverify.language.formula import ONE, Expr, term
from ibverify.proofs import calculus
from ibverify.proofs.arithmetic import NormalForms
from ibverify.proofs.proof import Identity, RuleUse, identity
from ibverify.proofs.provers.elementary.algebra import (
    Factors,
    atoms,
    collected,
    expanded,
    factored,
    has_divisor,
    nested_atoms,
    product,
    summands,
    total,
    variables,
)
from ibverify.proofs.provers.elementary.samples import Points

_MOST_MULTIPLES = 8
_MOST_REWRITES = 60
_LARGEST_SPLIT_NUMBER = 30


def normal_form(whole: Expr, points: Points) -> tuple[Expr, list[RuleUse | Identity]]:
    """Return the rewritten term, and the reasons that it equals the given one once their side conditions are shown."""
    reasons: list[RuleUse | Identity] = []
    for _ in range(_MOST_REWRITES):
        change = next(_changes(whole, points), None)
        if change is None:
            break
        atom, arranged, has_law = change
        forms = NormalForms()
        if arranged != atom and forms.of(atom) != forms.of(arranged):
            reasons.append(identity(*calculus.differing(atom, arranged)))
            reasons.append(calculus.replace_equals(whole, atom, arranged))
        whole = whole.xreplace({atom: arranged})
        if has_law:
            reasons.append(calculus.function_law(whole, arranged))
            whole = calculus.function_law.build(whole, arranged)[1].args[1]
    for cosine in (atom for atom in atoms(whole) if isinstance(atom, f.Cosine) and whole.has(f.sin(*atom.args))):
        square, groups = cosine**2, collected(whole, [cosine]).items()
        powers = [(coefficient, dict(monomial).get(cosine, 0)) for monomial, coefficient in groups]
        if any(power > 1 for _, power in powers) and not has_divisor(whole):
            arranged = total((ONE, [(c, 1), *[(square, 1)] * (k // 2), *[(cosine, 1)] * (k % 2)]) for c, k in powers)
            reasons += [identity(whole, arranged), calculus.function_law(arranged, square)]
            whole = calculus.function_law.build(arranged, square)[1].args[1]
    return whole, reasons


def _changes(whole: Expr, points: Points) -> Iterator[tuple[Expr, Expr, bool]]:
    """Yield each atom to rewrite, the atom with its argument rearranged, and whether a law is to follow."""
    for atom in nested_atoms(whole):
        if isinstance(atom, f.Logarithm):
            argument, has_law = _as_product(atom.args[0], points)
        elif isinstance(atom, f.Exponential | f.Sine | f.Cosine):
            argument, has_law = _as_sum(atom, whole)
        elif isinstance(atom, f.Arctangent):
            argument, has_law = _without_sign(atom.args[0], points)
        elif isinstance(atom, f.Root):
            argument, has_law = expanded(atom.args[0]), False
        else:
            yield from [(atom, atom, True)] if calculus.law_for(atom) else []
            continue
        if has_law or argument != atom.args[0]:
            yield atom, atom.func(argument), has_law


def with_positive_factors(node: Expr, points: Points) -> tuple[Expr, Factors]:
    """Return the term's coefficient and factors, with each factor negated that is negative at all the points."""
    coefficient, factors = factored(node)
    turned = []
    for factor, power in factors:
        is_negative = set(points.signs(factor)) - {0} == {-1}
        turned.append((expanded(-factor) if is_negative else factor, power))
        coefficient *= -1 if is_negative and power % 2 else 1
    return coefficient, turned


def _as_product(argument: Expr, points: Points) -> tuple[Expr, bool]:
    """Return a logarithm's argument as a product of positive factors if it is one, and whether a law applies to it."""
    coefficient, factors = with_positive_factors(argument, points)
    if not factors and coefficient > 0 and max(sympy.fraction(coefficient)) <= _LARGEST_SPLIT_NUMBER:
        primes = sympy.factorrat(coefficient)
        argument = product((term(prime), int(power)) for prime, power in primes.items())
    elif factors and coefficient > 0 and all(set(points.signs(factor)) == {1} for factor, _ in factors):
        argument = product(factors, coefficient)
    else:
        return expanded(argument), False
    return argument, calculus.law_for(f.log(argument)) is not None


def _without_sign(argument: Expr, points: Points) -> tuple[Expr, bool]:
    """Return the argument of atan with a minus sign taken out, and whether a law applies to it."""
    coefficient, factors = factored(argument)
    if coefficient < 0:
        return f.Negative(product(factors, -coefficient)), True
    argument = product(factors, coefficient)
    is_reciprocal = isinstance(argument, f.Quotient) and argument.args[0] == ONE and set(points.signs(argument)) == {1}
    return argument, is_reciprocal or argument in (0, 1)


def _as_sum(atom: Expr, whole: Expr) -> tuple[Expr, bool]:
    """Return the argument of exp, sin or cos in the form that the next law needs, and whether there is such a law.

    Multiples of one monomial are written as multiples of their greatest common divisor in the whole term.
    """
    terms = summands(atom.args[0])
    if len(terms) != 1:
        return f.Plus(total(terms[:1]), total(terms[1:])) if terms else term(0), True
    ((coefficient, monomial),) = terms
    if coefficient < 0:
        return f.Negative(product(monomial, -coefficient)), True
    is_exp, base = isinstance(atom, f.Exponential), product(monomial)
    has_values = (
        isinstance(base, f.Logarithm) if is_exp else base == f.pi and sympy.denom(coefficient) in (1, 2, 3, 4, 6)
    )
    if has_values:  # Such as exp(log(x)/2) and sin(pi/6).
        unit = ONE / 2 if not is_exp and coefficient > ONE / 2 else ONE / sympy.denom(coefficient)
    elif variables(base) or is_exp:
        kinds = f.Exponential if is_exp else (f.Sine, f.Cosine)
        related = (each for it in nested_atoms(whole) if isinstance(it, kinds) for each in summands(it.args[0]))
        unit = reduce(sympy.gcd, (abs(multiple) for multiple, other in related if other == monomial))
    else:
        unit = coefficient
    if coefficient == unit or coefficient > _MOST_MULTIPLES * unit:
        argument = product(monomial, coefficient)
        return argument, has_values and coefficient == unit and calculus.law_for(atom.func(argument)) is not None
    if is_exp:
        return f.Times(coefficient / unit, product(monomial, unit)), True
    half = unit * sympy.ceiling(coefficient / unit / 2)
    return f.Plus(product(monomial, half), product(monomial, coefficient - half)), True
