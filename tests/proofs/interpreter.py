"""An interpreter of proof terms for the tests. It shares nothing with the checker or with the product's evaluator.

Unbounded quantifiers range over a small grid, and infima also over the numbers that they mention. An undefined term
raises one of `UNDEFINED`.
"""

import itertools
import operator

import mpmath
import numpy as np
import sympy

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import Limit
from ibverify.language.formula import Tanh
from ibverify.proofs import rules

UNDEFINED = ZeroDivisionError, AssertionError, ValueError, TypeError, RecursionError
TINY = mpmath.mpf(10) ** -30
GRID = [mpmath.mpf(k) / 2 for k in range(-6, 7)]
ORDER = {f.AtMost: (-1, 0), f.Below: (-1,), f.AtLeast: (0, 1), f.Above: (1,), f.Equal: (0,)}
PLAIN = {
    f.Plus: operator.add,
    f.Minus: operator.sub,
    f.Times: operator.mul,
    f.Quotient: operator.truediv,
    f.Negative: operator.neg,
    f.Magnitude: abs,
    f.Smaller: min,
    f.Larger: max,
    f.Root: lambda x: mpmath.sqrt(0 if abs(x) < TINY else x),
    f.Exponential: mpmath.exp,
    f.Logarithm: mpmath.log,
    f.Sine: mpmath.sin,
    f.Cosine: mpmath.cos,
    Tanh: mpmath.tanh,
    f.Arctangent: mpmath.atan,
    f.Pi: lambda: +mpmath.pi,
    f.Power: operator.pow,
    f.Indicator: mpmath.mpf,
    f.Not: operator.not_,
    lang.Whole: mpmath.isint,
}
FOLDS = {lang.Sum: mpmath.fsum, lang.Product: mpmath.fprod, lang.Minimum: min, lang.Terms: list, lang.Every: all}


def value(node, env):
    kind = type(node)
    if isinstance(node, sympy.Rational):
        return mpmath.mpf(node.p) / node.q
    if isinstance(node, lang.Definition):
        return value(node.body, env)
    if isinstance(node, lang.Recursion):
        return lambda level, *rest: value(node.step, env)(level - 1, *rest) if level else value(node.base, env)(*rest)
    if isinstance(node, f.Named):
        return env[node]
    if isinstance(node, lang.Reduction):
        return FOLDS[kind](value(node.terms, env))
    if isinstance(node, lang.Binder):
        return bound_value(node, env)
    parts = (value(part, env) for part in node.args)
    if kind in (f.AllOf, f.AnyOf):
        return (all if kind is f.AllOf else any)(parts)
    if kind is f.Implies:
        return not next(parts) or next(parts)
    if kind is lang.Apply:
        return next(parts)(*parts)
    if kind in ORDER:
        gap = next(parts) - next(parts)
        return (0 if abs(gap) < TINY else mpmath.sign(gap)) in ORDER[kind]
    result = PLAIN[kind](*parts)
    assert not isinstance(result, mpmath.mpc), "not a real number"
    assert not mpmath.isinf(result), "not finite"
    return result


def bound_value(node, env):
    def at(part, *values):
        return value(part, env | dict(zip(node.args[0], values, strict=True)))

    kind, body = type(node), node.args[-1]
    if kind in FOLDS:
        return FOLDS[kind](at(body, mpmath.mpf(i)) for i in range(int(value(node.args[1], env))))
    if kind is lang.Lambda:
        return lambda *values: at(body, *values)
    if kind is Limit:
        return at(body, mpmath.mpf(10) ** 40)
    if kind is lang.ForAll:
        return all(at(body, *point) for point in itertools.product(GRID, repeat=len(node.args[0])))
    named = [value(part, env) for operand in node.args[1:] for part in terms_without(node.args[0], operand)]
    points = itertools.product(GRID + named, repeat=len(node.args[0]))
    return min(at(body, *point) for point in points if at(node.args[1], *point))


def terms_without(symbols, node):
    """Yield the largest terms that are free of the symbols, such as the ends of a range and the centre of a square."""
    if isinstance(node, f.Term | sympy.Rational) and lang.free_symbols(node).isdisjoint(symbols):
        yield node
    elif not isinstance(node, lang.Binder):
        for part in node.args:
            yield from terms_without(symbols, part)


def grid_functions(n, dim):
    def place(side, cell):
        return np.array(divmod(int(cell), int(side))[2 - dim :]) if dim == 2 else np.array([int(cell)])

    def wave(side, j, a):
        return mpmath.expjpi(mpmath.mpf(-2 * int(place(n, j) @ place(side, a))) / n)

    def gauss(g, h, a, c, d):
        nodes = [(mpmath.mpf(x), mpmath.mpf(w)) for x, w in zip(*np.polynomial.hermite_e.hermegauss(4), strict=True)]
        along, across = c / mpmath.sqrt(a), mpmath.sqrt(d - c * c / a)
        return mpmath.fsum(
            p * q * g(mpmath.sqrt(a) * x) * h(along * x + across * y) for x, p in nodes for y, q in nodes
        )

    return {
        rules.n: mpmath.mpf(n),
        rules.dim: mpmath.mpf(dim),
        rules.cells: lambda side: side**dim,
        rules.wave_re: lambda *where: wave(*where).real,
        rules.wave_im: lambda *where: wave(*where).imag,
        rules.shift: lambda side, m, a: mpmath.mpf(int((place(n, m) + place(side, a)) % n @ [n, 1][2 - dim :])),
        rules.gauss: gauss,
    }
