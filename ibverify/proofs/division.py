"""Polynomials seen as polynomials in one of their variables, and their division without fractions."""

from ibverify.proofs.certificates import Polynomial


def degree_in(polynomial: Polynomial, variable: int) -> int:
    return int(polynomial.degrees()[variable])


def leading(polynomial: Polynomial, variable: int) -> tuple[Polynomial, Polynomial]:
    """Return the coefficient of the variable's highest power, and that power."""
    power = polynomial.context().gen(variable) ** degree_in(polynomial, variable)
    return polynomial // power, power


def pseudo_divided(
    dividend: Polynomial, divisor: Polynomial, variable: int, positive: Polynomial
) -> tuple[int, Polynomial]:
    """Return k and q for which positive^k·dividend − q·divisor has a lower degree in the variable than the divisor.

    `positive` is the divisor's leading coefficient, times a constant of its sign.
    """
    lead, power = leading(divisor, variable)
    repeats, quotient = 0, 0 * dividend
    while degree_in(dividend, variable) >= degree_in(divisor, variable):
        top, higher = leading(dividend, variable)
        if top % lead != 0:
            repeats, quotient, dividend, top = repeats + 1, positive * quotient, positive * dividend, positive * top
        term = top / lead * (higher / power)
        quotient, dividend = quotient + term, dividend - term * divisor
    return repeats, quotient
