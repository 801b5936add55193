"""Proofs of Bachmann, Moosavi-Dezfooli and Hofmann's results, for all sizes and depths."""

from ibverify.theory.spheres.proofs import (
    bias,
    decomposition,
    expected_kernel,
    homogeneity,
    invariance,
    parametrisation,
    projection,
)

PROOFS = (
    parametrisation.FIRST_LAYER,
    invariance.INVARIANCE,
    parametrisation.INPUT_SCALE,
    homogeneity.THEOREM_1,
    projection.LEMMA_2,
    projection.COROLLARY,
    projection.THEOREM_3,
    bias.LEMMA_4,
    bias.G_RISES,
    bias.BIAS_LIMIT,
    bias.CRITICAL_BIAS,
    expected_kernel.THEOREM_5,
    expected_kernel.CRITICAL_SIZE,
    decomposition.LEMMA_7,
)
