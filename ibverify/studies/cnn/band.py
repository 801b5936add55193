"""Theorem 6's band as numbers, for tables and plots."""

from collections.abc import Sequence
from math import prod

from ibverify.language.formula import as_function
from ibverify.numerics.cnn.solver import MaxMargin
from ibverify.numerics.norms import Norm
from ibverify.output.figure import Series
from ibverify.theory.cnn.robustness import lower_bound
from ibverify.theory.cnn.vocabulary import dim, eps_dense, prod_s

_lower_bound = as_function(lower_bound, eps_dense, prod_s, dim)

UPPER_LABEL = "upper bound (dense model)"


def least_robustness(dense: MaxMargin, kernel_sizes: tuple[int, ...]) -> float:
    """Return Theorem 6's lower bound on the robustness of a network with these kernels."""
    return float(_lower_bound(dense.robustness, float(prod(kernel_sizes)), dense.predictor.ndim))


def optimum_series(label: str, x: Sequence[float], optima: Sequence[MaxMargin], norm: Norm = 2) -> Series:
    """Plot the optima's robustness, with the uncertified ones marked."""
    uncertain = [not found.certified_global for found in optima]
    return Series(label, x, [found.robustness_in(norm) for found in optima], "points", uncertain=uncertain)


def upper_series(x: Sequence[float], dense: MaxMargin) -> Series:
    return Series(UPPER_LABEL, x, [dense.robustness] * len(x), "bound")


def lower_series(label: str, x: Sequence[float], optima: Sequence[MaxMargin], dense: MaxMargin) -> Series:
    return Series(label, x, [least_robustness(dense, found.kernel_sizes) for found in optima], "bound")
