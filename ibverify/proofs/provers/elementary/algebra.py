"""Terms as rational functions of their atoms, which are the variables and the values of functions. flint computes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, reduce

import flint
import sympy

from ibverify.language import formula as f
from ibverify.language.binders import Variable
from ibverify.language.formula import ONE, ZERO, Expr, Formula, term
from ibverify.language.notation import as_text
from ibverify.proofs.calculus import literal_exponent

Factors = list[tuple[Expr, int]]
"""Terms with their exponents. A negative exponent marks a divisor."""

KINKS = f.Magnitude | f.Smaller | f.Larger
_LARGEST_EXPONENT = 16  # As in the checker, a higher power is not multiplied out.
_RATIONAL_OPERATORS = f.Plus | f.Minus | f.Times | f.Quotient | f.Negative
_INVERSES: dict[type, Callable[[Expr], Expr]] = {f.Exponential: f.log, f.Logarithm: f.exp, f.Root: lambda y: y * y}
_cached = lru_cache(maxsize=4096)


@_cached
def atoms(node: f.Node) -> tuple[Expr, ...]:
    """Return the parts of a term or a formula that are no rational function of others, in the order of their texts."""
    is_rational = isinstance(node, _RATIONAL_OPERATORS) or 0 < literal_exponent(node) <= _LARGEST_EXPONENT
    if isinstance(node, f.Term) and not is_rational:
        return (node,)
    found = dict.fromkeys(atom for part in node.args for atom in atoms(part))
    return tuple(sorted(found, key=_text))


@_cached
def _text(atom: Expr) -> tuple[bool, str]:
    return not isinstance(atom, Variable), as_text(atom)


@_cached
def nested_atoms(node: f.Node) -> tuple[Expr, ...]:
    """Return the atoms and all those within them, the inner ones first."""
    inner = (each for atom in atoms(node) for part in atom.args for each in nested_atoms(part))
    return tuple(dict.fromkeys([*inner, *atoms(node)]))


def variables(node: f.Node) -> list[Variable]:
    """Return the variables that occur in a term or a formula."""
    return [atom for atom in nested_atoms(node) if isinstance(atom, Variable)]


def transcendental(node: f.Node) -> list[Expr]:
    """Return the atoms, at any depth, of which z3 knows nothing."""
    return [atom for atom in nested_atoms(node) if not isinstance(atom, Variable | f.Root | KINKS)]


def has_divisor(node: Expr) -> bool:
    """Return whether a term divides by anything but a rational number, outside its atoms."""
    is_quotient = isinstance(node, f.Quotient) and not node.args[1].is_Rational
    return is_quotient or (node not in atoms(node) and any(map(has_divisor, node.args)))


def is_strict(comparison: f.Node) -> bool:
    """Return whether a comparison is < or >."""
    return isinstance(comparison, f.Above | f.Below)


def like(comparison: Formula, node: Expr) -> Formula:
    """State that a term compares with 0 as the comparison's gap does."""
    return (f.Equal if isinstance(comparison, f.Equal) else f.Above if is_strict(comparison) else f.AtLeast)(node, ZERO)


def gap(comparison: f.Node) -> Expr:
    """Return the greater side of a comparison minus the smaller."""
    greater, smaller = reversed(comparison.args) if isinstance(comparison, f.AtMost | f.Below) else comparison.args
    return greater if smaller == 0 else f.Negative(smaller) if greater == 0 else f.Minus(greater, smaller)


@_cached
def _fraction(node: Expr) -> tuple[flint.fmpq_mpoly, flint.fmpq_mpoly]:
    """Return the numerator and the denominator in lowest terms, as polynomials in the node's atoms."""
    ring = flint.fmpq_mpoly_ctx.get(("u", len(atoms(node)) or 1), "deglex")
    unknowns, one = dict(zip(atoms(node), ring.gens(), strict=False)), ring.constant(1)

    def read(part: Expr) -> tuple[flint.fmpq_mpoly, flint.fmpq_mpoly]:
        if part.is_Rational:
            return ring.constant(flint.fmpq(str(part))), one
        if part in unknowns:
            return unknowns[part], one
        a, b = read(part.args[0])
        if isinstance(part, f.Negative | f.Power):
            return (-a, b) if isinstance(part, f.Negative) else (a ** int(part.args[1]), b ** int(part.args[1]))
        c, d = read(part.args[1])
        if isinstance(part, f.Plus | f.Minus):
            top, bottom = a * d + b * c if isinstance(part, f.Plus) else a * d - b * c, b * d
        else:
            top, bottom = (a * c, b * d) if isinstance(part, f.Times) else (a * d, b * c)
        common = top.gcd(bottom) * bottom.leading_coefficient()
        return top / common, bottom / common

    return read(node)


def product(factors: Iterable[tuple[Expr, int]], coefficient: Expr = ONE) -> Expr:
    """Return the product of a rational number and powers, written as a quotient if it has divisors."""
    numerator, denominator = sympy.fraction(coefficient)
    powers = [(base, power) for base, power in factors if base != ONE]
    if not powers:
        return coefficient
    top, bottom = list[Expr](), list[Expr]()
    for base, power in [(numerator, 1), (denominator, -1), *powers]:
        if base != ONE:
            (top if power > 0 else bottom).append(base if abs(power) == 1 else f.Power(base, term(abs(power))))
    above = reduce(f.Times, top or [ONE])
    return f.Quotient(above, reduce(f.Times, bottom)) if bottom else above


def total(terms: Iterable[tuple[Expr, Factors]]) -> Expr:
    """Return the sum of products with these coefficients, the positive ones first."""
    result = ZERO
    for coefficient, factors in sorted(terms, key=lambda each: bool(each[0] < 0)):
        size = product(factors, abs(coefficient))
        if result == ZERO:
            result = size if coefficient > 0 else -size
        else:
            result = (f.Plus if coefficient > 0 else f.Minus)(result, size)
    return result


def _terms(polynomial: flint.fmpq_mpoly, unknowns: Sequence[Expr]) -> Iterator[tuple[Expr, Factors]]:
    for powers, coefficient in polynomial.terms():
        factors = [(atom, int(power)) for atom, power in zip(unknowns, powers, strict=False) if power]
        yield term(int(coefficient.p)) / int(coefficient.q), factors


@_cached
def factored(node: Expr) -> tuple[Expr, Factors]:
    """Return a rational coefficient and the irreducible factors of a term, each multiplied out."""
    (above, tops), (below, bottoms) = (side.factor() for side in _fraction(node))
    powers = [*tops, *((factor, -power) for factor, power in bottoms)]
    factors = [(total(_terms(factor, atoms(node))), int(power)) for factor, power in powers]
    return term(int((above / below).p)) / int((above / below).q), factors


@_cached
def summands(node: Expr) -> list[tuple[Expr, Factors]]:
    """Return the terms of the numerator, each over the whole denominator."""
    top, bottom = _fraction(node)
    if len(bottom) == 1:  # A monomial cancels against each term.
        ((_, divisors),) = _terms(bottom, atoms(node))
        return [(c, _merged([*factors, *inverted(divisors)])) for c, factors in _terms(top, atoms(node))]
    divisor = total(_terms(bottom, atoms(node)))
    return [(coefficient, [*factors, (divisor, -1)]) for coefficient, factors in _terms(top, atoms(node))]


def inverted(factors: Factors) -> Factors:
    """Return the factors of the reciprocal."""
    return [(base, -power) for base, power in factors]


def _merged(factors: Factors) -> Factors:
    powers = {base: sum(power for other, power in factors if other == base) for base, _ in factors}
    return [(base, power) for base, power in powers.items() if power]


def expanded(node: Expr) -> Expr:
    """Return a term multiplied out."""
    return total(summands(node))


def collected(polynomial: Expr, chosen: Sequence[Expr]) -> dict[tuple[tuple[Expr, int], ...], Expr]:
    """Return the coefficient of each monomial in the `chosen` atoms."""
    groups: dict[tuple[tuple[Expr, int], ...], list[tuple[Expr, Factors]]] = {}
    for coefficient, factors in summands(polynomial):
        monomial = tuple(each for each in factors if each[0] in chosen)
        groups.setdefault(monomial, []).append((coefficient, [each for each in factors if each not in monomial]))
    return {monomial: total(terms) for monomial, terms in groups.items()}


@_cached
def roots(node: Expr, x: Variable) -> list[Expr]:
    """Return the values of x at which a factor of the term may vanish, as far as inverting functions gives them."""
    found: list[Expr] = []
    for factor in (factor for factor, power in factored(node)[1] if power > 0):
        varying = [atom for atom in atoms(factor) if x in variables(atom)]
        coefficients = collected(factor, varying)
        monomials = [each for each in coefficients if each]
        if len(varying) != 1 or len(monomials) != 1 or monomials[0][0][1] > 2:
            continue
        ((atom, power),) = monomials[0]
        value = expanded(f.Quotient(f.Negative(coefficients.get((), ZERO)), coefficients[monomials[0]]))
        for each in [value] if power == 1 else [f.sqrt(value), -f.sqrt(value)]:
            if atom == x:
                found.append(each)
            elif type(atom) in _INVERSES:
                found += roots(atom.args[0] - _INVERSES[type(atom)](each), x)
    return found


def ends(facts: Iterable[Formula], x: Variable) -> list[Expr]:
    """Return the values of x at which the sides of a fact meet."""
    plain = (fact.args[0] if isinstance(fact, f.Not) else fact for fact in facts)
    return list(dict.fromkeys(root for it in plain if isinstance(it, f.Comparison) for root in roots(gap(it), x)))


def degree(node: Expr, among: Sequence[Expr]) -> int:
    """Return the most factors of a summand in which one of these atoms occurs, counted with their exponents."""
    products = (factors for _, factors in summands(node))
    return max((sum(abs(power) for base, power in each if base.has(*among)) for each in products), default=0)
