import pickle
from fractions import Fraction

import pytest
import sympy

from ibverify import InputError
from ibverify.language.formula import Quantity, all_of, any_of, as_sympy, equal, from_sympy, implies, sqrt
from ibverify.language.notation import as_text
from ibverify.theory.cnn.vocabulary import n as input_side
from ibverify.theory.spheres.expected_kernel import PARAMETERS, closed_form
from ibverify.theory.spheres.vocabulary import n as sample_size

x, y = Quantity("x", ""), Quantity("y", "")


@pytest.mark.parametrize(
    ("node", "text"),
    [
        (equal(x / x, 1), "x / x = 1"),
        (x - (y - x), "x - (y - x)"),
        (x / (y * x), "x / (y * x)"),
        ((-x) ** 2, "(-x)^2"),
        (-(x**2), "-(x^2)"),
        ((x**y) ** 2, "(x^y)^2"),
        (x ** Fraction(1, 2), "x^(1/2)"),
        (sympy.Rational(1, 2) * sqrt(x) ** 2, "(1/2) * sqrt(x)^2"),
        (all_of(any_of(x > 0, y > 0), ~(x < y)), "(x > 0 or y > 0) and not (x < y)"),
        (implies(x >= x, x <= 0.1), "x >= x => x <= 1/10"),
    ],
)
def test_a_statement_stays_as_written(node, text):
    assert as_text(node) == text


def test_substitution_does_not_simplify():
    assert as_text(equal(x / y, x - y).xreplace({y: x})) == "x / x = x - x"


def test_a_chained_comparison_is_refused_and_not_cut_short():
    with pytest.raises(InputError, match="all_of"):
        _ = 0 <= x <= 1


def test_ordinary_sympy_is_refused():
    with pytest.raises(InputError, match="simplify"):
        _ = x + sympy.sqrt(y)
    with pytest.raises(InputError, match="not a statement"):
        all_of(x == y)


def test_the_papers_keep_their_names_apart():
    assert input_side.name == sample_size.name
    assert input_side != sample_size


def test_statements_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(x / y <= 1)) == (x / y <= 1)


def test_from_sympy_inverts_as_sympy():
    expression = -3 * as_sympy(x) ** 2 * (as_sympy(y) - 1) - as_sympy(x) / as_sympy(y)
    assert sympy.simplify(as_sympy(from_sympy(expression, [x, y])) - expression) == 0


def test_the_derived_closed_form_matches_one_worked_out_by_hand():
    n1, n2, rho, delta, beta, r1, r2 = map(as_sympy, PARAMETERS)
    top = delta * (n1 * r2**2 - n2 * r1**2) + rho * n1 * n2 * (r2**2 - r1**2)
    bottom = delta * (delta + (n1 + n2) * rho) * r1**2 * r2**2
    bottom += beta**2 * (delta * (n1 * r2**2 + n2 * r1**2) + rho * n1 * n2 * (r2 - r1) ** 2)
    assert sympy.cancel(as_sympy(closed_form) - top / bottom) == 0
