"""Proofs of Boland and Pinson's results, for all sizes and depths."""

from ibverify.theory.cnn.proofs import fourier, fourier_form, misprints, network, regulariser, robustness

PROOFS = (
    network.LINEARITY,
    network.HOMOGENEITY,
    fourier.PARSEVAL,
    fourier.CONVOLUTION,
    fourier.DIAGONAL,
    fourier.SPECTRUM_BOUND,
    regulariser.BALANCE,
    fourier_form.LEMMA_13,
    regulariser.LEMMA_5,
    regulariser.LEMMA_5_2D,
    robustness.LEMMA_12,
    robustness.LEMMA_4,
    robustness.UPPER,
    robustness.THEOREM_6,
    robustness.EQ_89,
    misprints.EQ_43,
    misprints.EQ_46,
    misprints.STOPPING_RULE,
)
