"""Each trusted rule, on concrete values: whenever its side conditions hold, so does its conclusion."""

from collections import Counter
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ibverify.theory.cnn.proofs.model as model
from ibverify.language import formula as f
from ibverify.language.binders import Count, Family, Infimum, Limit, Variable, bind, every, least, product, total
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.fourier import dft
from ibverify.proofs import calculus, rules

from .interpreter import UNDEFINED, grid_functions, value

# Symbols that each example fills in: numbers, counts that may be out of range, and tables of numbers.
x, y, a, b, t = (Variable(name) for name in "xyabt")
count, side, i, j, m = (Count(name) for name in ("count", "side", "i", "j", "m"))
u, v, sparse, table = Family("u"), Family("v"), Family("sparse"), Family("table", arity=2)
U, V = total(count, lambda k: u(k)), total(count, lambda k: v(k))
P, Q = product(count, lambda k: u(k)), product(count, lambda k: v(k))
LEAST = least(count, lambda k: u(k))
ANY = f.term
LAW_VARIABLES = calculus.LAWS["exp_plus"][0].args[0].args
# The interpreter takes a `for_all` at the halves up to 3, so these functions turn, end or jump at whole numbers only.
START, STOP = f.smaller(i, 3), f.smaller(j, 3)
CURVES = [lambda s: x * f.exp(s), lambda s: (s - 1) ** 2, lambda s: y / s, lambda s: f.log(s), lambda s: f.sqrt(s)]

INSTANCES = {
    "termwise": [
        (x * U - V / 3 + y * count <= U,),
        (U > 0,),
        (f.equal(U + V, total(count, lambda k: u(k) + v(k))),),
        (U * V >= 0,),
    ],
    "factorwise": [
        (P * x**count <= Q,),
        (P > 0,),
        (P * P >= 1,),
        (f.equal(P * Q, product(count, lambda k: u(k) * v(k))),),
    ],
    "swap_sums": [(total(count, lambda k: total(side, lambda q: table(k, q) * u(q))),)],
    "single_term": [(total(count, lambda k: sparse(k)), i)],
    "last_term": [(U,), (total(0, lambda k: u(k)),)],
    "last_factor": [(P,), (product(0, lambda k: u(k)),)],
    "zero_factor": [(P, i)],
    "am_gm": [(x, U), (abs(x), total(count, lambda k: abs(u(k))))],
    "cauchy_schwarz": [(count, u, v)],
    "cauchy_schwarz_of_terms": [
        (total(count, lambda k: sparse(k)), total(count, lambda k: u(k) + 1), total(count, lambda k: v(k) + 1)),
        (total(count, lambda k: u(k) * v(k)), total(count, lambda k: u(k) ** 2), total(count, lambda k: v(k) ** 2)),
    ],
    "minimum_attained": [(LEAST, x <= LEAST), (LEAST, f.equal(LEAST, y))],
    "by_signs": [
        (x + 1 / x >= 2, x, (x - 1) ** 2, x > 0),
        (x * y < x**2 + y**2 + a, ANY(2), (x - y) ** 2 + x**2 + y**2 + 2 * a, a > 0),
        (f.equal(x**2, y**2), ANY(1), (x + y) * (x - y), f.equal(x - y, 0)),
    ],
    "none_between": [(i, j), (i * j, ANY(2))],
    "below_minimum": [(LEAST, x)],
    "above_minimum": [(LEAST, i)],
    "infimum_between": [(bind(Infimum, [t], t >= a, (t - b) ** 2), x, y)],
    "induction": [(every(count, lambda k: u(k) >= 0),)],
    "small_powers": [(x**a,), (abs(x) ** a,)],
    "add_exponents": [(x, a, b), (x, i, j)],
    "multiply_exponents": [(x, a, b, a * b), (x, a, b, y)],
    "compare_bases": [(x, y, a)],
    "compare_exponents": [(x, a, b)],
    "exponential": [(x, y)],
    "rational_limit": [(bind(Limit, [t], (x + y * t) / (1 + abs(a) * t)), x, y, ANY(1), abs(a))],
    "known_range": [(f.pi,), *((kind(2 * x),) for kind in (f.exp, f.sin, f.cos, f.Arctangent))],
    "same_order": [(kind(x), kind(y)) for kind in (f.exp, f.log, f.Arctangent)],
    "chord_slope": [(kind(x), kind(y)) for kind in (f.exp, f.log, f.sin, f.cos, f.Arctangent)],
    "function_law": [(y * left, left) for left, *_ in calculus.LAWS.values()],
    "replace_equals": [(x * f.exp(x + a), x, y), (f.sin(x) / (1 + x**2), f.sin(x), f.sin(y))],
    "sign_of_product": [(x * y**2 / a**3 >= 0,), (x**2 * y / (a * b) > 0,), (x / y**2 >= 0,)],
    "taylor": [(f.exp(1), 2.718, 2.719), (f.sin(-5), 0.958, 0.959), (f.cos(2), -0.417, -0.416)],
    "monotone": [(order(x, y), curve, START, STOP) for order in (*f.OPPOSITE, f.Equal) for curve in CURVES],
    "count_cells": [(side,)],
    "unit_waves": [(side, j, i)],
    "orthogonal_waves": [(side, i, j)],
    "shifted_wave": [(side, j, m, i)],
    "shifted_cell": [(side, m, i)],
    "shifted_sum": [(side, i, u)],
    "gaussian_moments": [(rules.gauss(lambda s: s + a, lambda s: s**2 - b * s, abs(x) + 1, y, 3),)],
    "gaussians_rescale": [
        (rules.gauss(lambda s: abs(s) + a * s, lambda s: s**2, 2, 1, 3), x, y, x, y * y),
        (rules.gauss(lambda s: abs(s), lambda s: s**2 + 1, 2, -1, 3), x, y, a, b),
    ],
}


def environment(rng):
    def numbers(*shape):
        return np.vectorize(lambda k: mpmath.mpf(int(k)) / 2, otypes=[object])(rng.integers(-3, 6, shape))

    def lookup(entries):
        return lambda *place: entries[tuple(int(k) % len(entries) for k in place)]

    return {
        **grid_functions(int(rng.integers(1, 5)), int(rng.integers(1, 3))),
        **dict(zip((x, y, a, b), numbers(4), strict=True)),
        **{symbol: mpmath.mpf(int(rng.choice([-1, 0, 0, 1, 1, 1, 2, 2, 3, 5]))) for symbol in (count, side, i, j, m)},
        **dict(zip(LAW_VARIABLES, numbers(2), strict=True)),
        u: lookup(numbers(16)),
        v: lookup(numbers(16)),
        sparse: lookup(numbers(16) * (rng.random(16) < 0.3)),
        table: lookup(numbers(5, 5)),
    }


def holds(formulas, env):
    try:
        return all(value(part, env) for part in formulas)
    except UNDEFINED:
        return False


@pytest.mark.parametrize("rule", rules.TRUSTED, ids=lambda rule: rule.name)
def test_rule_is_sound(rule):
    met = Counter()
    instances = [rule.build(*rule(*arguments).arguments) for arguments in INSTANCES[rule.name]]

    @settings(max_examples=150)
    @given(st.integers(0, 2**32))
    def check(seed):
        with mpmath.workdps(100):
            env = environment(np.random.default_rng(seed))
            for index, (conditions, conclusion) in enumerate(instances):
                if holds(conditions, env):
                    met[index] += 1
                    assert value(conclusion, env)

    check()
    assert met[0] >= 3, "the side conditions were hardly ever met"


@pytest.mark.parametrize(("n", "dim", "sizes"), [(4, 1, (3, 2)), (3, 2, (2, 2))])
def test_the_proofs_network_is_the_torch_network(n, dim, sizes):
    rng = np.random.default_rng(0)
    weights = Weights(rng.standard_normal((n,) * dim), tuple(rng.standard_normal((s,) * dim) for s in sizes))
    signal = rng.standard_normal((n,) * dim)
    env = grid_functions(n, dim) | {
        model.L: len(sizes),
        model.s: lambda layer: mpmath.mpf(sizes[int(layer)]),
        model.w: lambda cell: weights.output.flat[int(cell)],
        model.k: lambda layer, cell: weights.kernels[int(layer)].flat[int(cell)],
        model.x: lambda cell: signal.flat[int(cell)],
    }
    cell = f.term(Fraction(n**dim - 2))
    terms = model.output(model.w, model.k, model.x), model.own_predictor(cell), model.dft_im(rules.n, model.x, cell)
    expected = (
        network.outputs(weights, signal[None])[0],
        network.predictor(weights).flat[-2],
        dft(signal, n).imag.flat[-2],
    )
    assert [float(value(term, env)) for term in terms] == pytest.approx(expected)
