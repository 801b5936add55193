"""The trusted rules about exp, log, real powers and the trigonometric functions, and about derivatives.

As in `rules`, which offers these under the same names, a rule's docstring is its statement.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction
from math import factorial

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import ProofError, Variable, for_all
from ibverify.language.formula import (
    ONE,
    ZERO,
    Expr,
    Formula,
    Tanh,
    all_of,
    cos,
    equal,
    exp,
    implies,
    log,
    pi,
    sin,
    sqrt,
    term,
)
from ibverify.language.notation import as_text
from ibverify.proofs.proof import Rule

Instance = tuple[list[Formula], Formula]
RULES: list[Rule] = []


def _trusted(build: Callable[..., Instance]) -> Rule:
    RULES.append(Rule(build.__name__, " ".join((build.__doc__ or "").split()), build))
    return RULES[-1]


def _unfit(node: f.Node) -> ProofError:
    return ProofError(f"the rule does not apply to {as_text(node)}.")


def _between(low: Expr, value: Expr, high: Expr, *, strictly: bool = False) -> Formula:
    if strictly:
        return f.Above(value, low) & f.Below(value, high)
    return f.AtLeast(value, low) & f.AtMost(value, high)


@_trusted
def known_range(value: Expr) -> Instance:
    """exp is positive, sin and cos lie between -1 and 1 and have their signs around 0, atan lies between -pi/2 and
    pi/2, and pi is 3.141592653..."""
    if isinstance(value, f.Pi):
        below, above = (f.Quotient(term(digits), term(10**9)) for digits in (3141592653, 3141592654))
        return [], _between(below, value, above, strictly=True)
    if isinstance(value, f.Exponential):
        return [], value > 0
    if isinstance(value, f.Arctangent):
        return [], _between(-pi / 2, value, pi / 2, strictly=True)
    if not isinstance(value, f.Sine | f.Cosine):
        raise _unfit(value)
    (x,) = value.args
    low, high = (ZERO, pi) if isinstance(value, f.Sine) else (-pi / 2, pi / 2)
    signs = [implies(_between(low, x, high), value >= 0), implies(_between(low, x, high, strictly=True), value > 0)]
    if isinstance(value, f.Sine):
        signs.append(implies(_between(-pi, x, ZERO), value <= 0))
        signs.append(implies(_between(-pi, x, ZERO, strictly=True), value < 0))
    return [], all_of(_between(term(-1), value, ONE), *signs)


def _two_values(left: Expr, right: Expr, *kinds: type) -> tuple[Expr, Expr, list[Formula]]:
    """Return the arguments of two values of one function, and what makes both defined."""
    if type(left) not in kinds or type(right) is not type(left):
        raise _unfit(equal(left, right))
    x, y = left.args[0], right.args[0]
    return x, y, [f.Above(x, ZERO), f.Above(y, ZERO)] if isinstance(left, f.Logarithm) else []


@_trusted
def same_order(left: Expr, right: Expr) -> Instance:
    """Two values of exp, of log or of atan are in the order of their arguments."""
    x, y, defined = _two_values(left, right, f.Exponential, f.Logarithm, f.Arctangent)
    return defined, all_of(*(implies(order(x, y), order(left, right)) for order in (f.Below, f.Equal, f.Above)))


@_trusted
def chord_slope(left: Expr, right: Expr) -> Instance:
    """The slope of a chord of exp or log lies between those of the tangents at its ends. For sin, cos and atan
    it lies between -1 and 1."""
    x, y, defined = _two_values(left, right, f.Exponential, f.Logarithm, f.Sine, f.Cosine, f.Arctangent)
    rise, run = left - right, f.Minus(x, y)
    if isinstance(left, f.Exponential):
        return [], (rise >= right * run) & (rise <= left * run)
    if isinstance(left, f.Logarithm):
        return defined, (x * rise >= run) & (y * rise <= run)
    return [], abs(rise) <= abs(run)


_a, _b = Variable("a"), Variable("b")

# For each law: its left side, its right side, and then the terms that must be positive. The first that fits is taken.
LAWS: dict[str, tuple[Expr, ...]] = {
    "exp_0": (exp(0), ONE),
    "exp_plus": (exp(_a + _b), exp(_a) * exp(_b)),
    "exp_negative": (exp(-_a), 1 / exp(_a)),
    "exp_times": (exp(_a * _b), exp(_b) ** _a),
    "exp_log": (exp(log(_a)), _a, _a),
    "exp_half_log": (exp(log(_a) / 2), sqrt(_a), _a),
    "log_1": (log(1), ZERO),
    "log_times": (log(_a * _b), log(_a) + log(_b), _a, _b),
    "log_quotient": (log(_a / _b), log(_a) - log(_b), _a, _b),
    "log_power": (log(_a**_b), _b * log(_a), _a),
    "log_root": (log(sqrt(_a)), log(_a) / 2, _a),
    "log_exp": (log(exp(_a)), _a),
    "tanh": (Tanh(_a), (exp(_a) - exp(-_a)) / (exp(_a) + exp(-_a))),
    "pythagoras": (cos(_a) ** 2, 1 - sin(_a) ** 2),
    "power": (_a**_b, exp(_b * log(_a)), _a),
    "sin_plus": (sin(_a + _b), sin(_a) * cos(_b) + cos(_a) * sin(_b)),
    "cos_plus": (cos(_a + _b), cos(_a) * cos(_b) - sin(_a) * sin(_b)),
    "sin_negative": (sin(-_a), -sin(_a)),
    "cos_negative": (cos(-_a), cos(_a)),
    "sin_0": (sin(0), ZERO),
    "cos_0": (cos(0), ONE),
    "sin_30": (sin(pi / 6), ONE / 2),
    "cos_30": (cos(pi / 6), sqrt(3) / 2),
    "sin_45": (sin(pi / 4), 1 / sqrt(2)),
    "cos_45": (cos(pi / 4), 1 / sqrt(2)),
    "sin_60": (sin(pi / 3), sqrt(3) / 2),
    "cos_60": (cos(pi / 3), ONE / 2),
    "sin_90": (sin(pi / 2), ONE),
    "cos_90": (cos(pi / 2), ZERO),
    "atan_0": (f.Arctangent(ZERO), ZERO),
    "atan_1": (f.Arctangent(ONE), pi / 4),
    "atan_negative": (f.Arctangent(-_a), -f.Arctangent(_a)),
    "atan_reciprocal": (f.Arctangent(1 / _a), pi / 2 - f.Arctangent(_a), _a),
    "atan_tan": (f.Arctangent(sin(_a) / cos(_a)), _a, pi / 2 - _a, pi / 2 + _a),
}


def _matches(pattern: Expr, node: Expr, values: dict[Expr, Expr]) -> bool:
    """Return whether the node has the form of the pattern, and note in `values` what its variables stand for."""
    if isinstance(pattern, Variable):
        return values.setdefault(pattern, node) == node
    if not pattern.args or type(node) is not type(pattern):
        return pattern == node
    return all(_matches(mine, other, values) for mine, other in zip(pattern.args, node.args, strict=True))


def law_for(value: Expr) -> tuple[str, dict[Expr, Expr]] | None:
    """Return the name of the law whose left side has the form of this value, and what its variables stand for."""
    for name, (pattern, *_) in LAWS.items():
        values: dict[Expr, Expr] = {}
        if _matches(pattern, value, values):
            return name, values
    return None


def _replaced(whole: Expr, old: Expr, new: Expr) -> Formula:
    if whole.has(lang.Binder):  # It could capture a symbol.
        raise _unfit(whole)
    return equal(whole, whole.xreplace({old: new}))


@_trusted
def function_law(whole: Expr, value: Expr) -> Instance:
    """Within a term, a value may be rewritten by its law: exp of a sum or of a log, log of a product, a quotient or a
    power, x^a = exp(a·log x), the definition of tanh, sin and cos of a sum, cos² = 1 - sin², atan of -x, 1/x or
    tan x, and the values at 0, 1 and simple angles."""
    law = law_for(value)
    if law is None:
        raise _unfit(value)
    name, values = law
    result, *positive = (lang.substitute(part, values) for part in LAWS[name][1:])
    return [f.Above(part, ZERO) for part in positive], _replaced(whole, value, result)


def differing(old: Expr, new: Expr) -> tuple[Expr, Expr]:
    """Return the arguments if the two terms are values of one function, and otherwise the terms."""
    is_one_function = isinstance(old, f.Unary) and type(new) is type(old)
    return (old.args[0], new.args[0]) if is_one_function else (old, new)


@_trusted
def replace_equals(whole: Expr, old: Expr, new: Expr) -> Instance:
    """Within a term, a part may be replaced by an equal one, and a function's argument by an equal argument."""
    return [equal(*differing(old, new))], _replaced(whole, old, new)


def literal_exponent(node: f.Node) -> int:
    """Return the exponent of a power if it is written as a positive whole number, and otherwise 0."""
    return max(int(node.args[1]), 0) if isinstance(node, f.Power) and node.args[1].is_Integer else 0


def _signs_of_factors(node: Expr, is_strict: bool) -> list[Formula]:
    if isinstance(node, f.Times | f.Quotient):
        left, right = node.args
        return _signs_of_factors(left, is_strict) + _signs_of_factors(right, is_strict or isinstance(node, f.Quotient))
    if literal_exponent(node):
        is_even = literal_exponent(node) % 2 == 0
        return [] if is_even and not is_strict else _signs_of_factors(node.args[0], is_strict)
    return [(f.Above if is_strict else f.AtLeast)(node, ZERO)]


@_trusted
def sign_of_product(sign: Formula) -> Instance:
    """Products, quotients and whole powers of positive numbers are positive. They are not negative if the factors above
    the line are not, and an even power never is."""
    if not isinstance(sign, f.Above | f.AtLeast) or sign.args[1] != 0:
        raise _unfit(sign)
    return _signs_of_factors(sign.args[0], isinstance(sign, f.Above)), sign


_HIGHEST_DEGREE = 150
_DERIVATIVES_AT_0: dict[type, tuple[int, ...]] = {
    f.Exponential: (1,) * 4,
    f.Sine: (0, 1, 0, -1),
    f.Cosine: (1, 0, -1, 0),
}


def taylor_degree(value: Expr, low: Expr, high: Expr) -> int:
    """Return the least degree n at which Taylor's theorem confirms the bounds on exp, sin or cos at a rational c.

    Cauchy's form of the remainder is at most |c|^(n+1)/n! times the largest derivative between 0 and c. That is at
    most 1 for sin and cos, and at most 1 + exp(c) for exp.
    """
    if type(value) in _DERIVATIVES_AT_0 and all(number.is_Rational for number in (*value.args, low, high)):
        c, least, most = (Fraction(str(number)) for number in (*value.args, low, high))
        polynomial = Fraction(0)
        for n in range(_HIGHEST_DEGREE):
            polynomial += _DERIVATIVES_AT_0[type(value)][n % 4] * c**n / factorial(n)
            error = abs(c) ** (n + 1) / factorial(n)
            share = error if isinstance(value, f.Exponential) else 0
            if (
                2 * error <= 1
                and least * (1 + share) <= polynomial - error
                and polynomial + error <= most * (1 - share)
            ):
                return n
    raise ProofError(f"no Taylor polynomial shows that {as_text(_between(low, value, high))}.")


@_trusted
def taylor(value: Expr, low: Expr, high: Expr) -> Instance:
    """exp, sin or cos at a rational number lies between two others, if a Taylor polynomial and its remainder do."""
    taylor_degree(value, low, high)
    return [], _between(low, value, high)


def _plus(a: Expr, b: Expr) -> Expr:
    return b if a == ZERO else a if b == ZERO else f.Plus(a, b)


def _minus(a: Expr, b: Expr) -> Expr:
    return a if b == ZERO else f.Negative(b) if a == ZERO else f.Minus(a, b)


def _times(a: Expr, b: Expr) -> Expr:
    return ZERO if ZERO in (a, b) else b if a == ONE else a if b == ONE else f.Times(a, b)


def _over(a: Expr, b: Expr) -> Expr:
    return ZERO if a == ZERO else f.Quotient(a, b)


def _without_factor_1(node: Expr) -> Expr:
    if isinstance(node, f.Negative) and isinstance(node.args[0], f.Times):
        return f.Negative(_times(*node.args[0].args))
    return _times(*node.args) if isinstance(node, f.Times) else node


def _lowered_power(a: Expr, k: Expr) -> Expr:
    return ONE if k == ONE else _times(k, a if k == term(2) else f.Power(a, k - 1))


# From the operands, and then their derivatives. `library/Derivatives.v` must arrive at the very same terms.
_DERIVATIVES: dict[type, Callable[..., Expr]] = {
    f.Plus: lambda a, b, da, db: _plus(da, db),
    f.Minus: lambda a, b, da, db: _minus(da, db),
    f.Times: lambda a, b, da, db: _plus(_times(da, b), _times(a, db)),
    f.Quotient: lambda a, b, da, db: _over(_minus(da, _over(_times(a, db), b)), b),
    f.Power: lambda a, k, da, _: _times(_lowered_power(a, k), da),
}
CHAINED = (f.Negative, f.Root, f.Exponential, f.Logarithm, f.Sine, f.Cosine, f.Arctangent)
"""The functions whose derivatives the operators themselves give."""


def derivative(node: Expr, x: Variable) -> Expr:
    """Return the derivative of a term in x. A kink, a jump, or a power that is not a literal one is refused."""
    if x not in lang.free_symbols(node):
        return ZERO
    if node == x:
        return ONE
    if isinstance(node, CHAINED):
        inner = derivative(node.args[0], x)
        return ZERO if inner == ZERO else _without_factor_1(*node.pullback(inner))
    if type(node) not in _DERIVATIVES or (isinstance(node, f.Power) and not literal_exponent(node)):
        raise _unfit(node)
    return _DERIVATIVES[type(node)](*node.args, *(derivative(part, x) for part in node.args))


def domain(node: Expr, x: Variable, root: type[f.Comparison]) -> Iterator[Formula]:
    """Yield what makes a term continuous in x if `root` is ≥, and differentiable if it is >."""
    if x in lang.free_symbols(node):
        for part in node.args:
            yield from domain(part, x, root)
        if isinstance(node, f.Quotient):
            yield ~equal(node.args[1], 0)
        elif isinstance(node, f.Logarithm | f.Root):
            yield (root if isinstance(node, f.Root) else f.Above)(node.args[0], ZERO)


@_trusted
def monotone(comparison: Formula, function: lang.Lambda, a: Expr, b: Expr) -> Instance:
    """If f is continuous from a to b and differentiable between them, f(b) compares with f(a) as its derivative
    compares with 0 there."""
    (symbol,) = function.args[0]
    if (
        not isinstance(function, lang.Lambda)
        or type(symbol) is not Variable
        or not isinstance(comparison, f.Comparison)
    ):
        raise _unfit(comparison)
    t, order = symbol.renamed(), type(comparison)
    body = function.at(t)
    slope = order(derivative(body, t), ZERO)
    inside = implies(_between(a, t, b, strictly=True), _conjunction(*domain(body, t, f.Above), slope))
    everywhere = for_all([t], implies(_between(a, t, b), _conjunction(*domain(body, t, f.AtLeast), inside)))
    ends = f.Below(a, b) if order in (f.Below, f.Above) else f.AtMost(a, b)
    return [ends, everywhere], order(function.at(b), function.at(a))


def _conjunction(*parts: Formula) -> Formula:
    return all_of(*parts) if parts[1:] else parts[0]
