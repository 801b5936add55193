"""The solutions that z3 gives."""

from fractions import Fraction

import sympy

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.proofs.arithmetic import solve

x, y = lang.Variable("x"), lang.Variable("y")


def test_an_irrational_value_comes_with_its_polynomial_and_forty_digits_however_small_it_is():
    answer = solve([f.equal(10**60 * x**2, 2), x > 0, f.equal(y, 3)], wanted=[x, y])
    assert answer.polynomials == {x: (-1, 0, 5 * 10**59)}
    assert abs(answer.values[x] * 10**30 / sympy.sqrt(2) - 1) < sympy.Rational(1, 10**40)
    assert answer.values[y] == 3


def test_any_term_may_be_wanted():
    wanted = [x**2, x + 1, 1 / y, f.sqrt(y), f.term(Fraction(1, 3))]
    answer = solve([f.equal(x**2, 2), x > 0, f.equal(y, 4)], wanted)
    assert answer.polynomials == {x + 1: (-1, -2, 1)}
    assert [answer.values[term] for term in (x**2, 1 / y, f.sqrt(y), wanted[-1])] == [
        2,
        Fraction(1, 4),
        2,
        Fraction(1, 3),
    ]


def test_z3_survives_running_out_of_work_at_any_moment():
    largest = -f.smaller(-abs(x), -abs(y))
    scale = largest + f.indicator(largest <= 0)
    facts = [~((abs(x) / scale) ** 9 + (abs(y) / scale) ** 9 >= 0), x <= 0, y >= 0, -abs(y) <= -abs(x), largest <= 0]
    assert not any(solve(facts, work=work).is_possible for work in range(2900, 3300, 10))
