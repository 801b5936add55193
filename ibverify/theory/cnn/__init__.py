"""Boland and Pinson: implicit bias and adversarial robustness in linear CNNs."""

from ibverify.theory.cnn import figures, fourier, regulariser, robustness, training

CLAIMS = (
    fourier.diagonal_network,
    regulariser.balanced_norms,
    regulariser.fourier_form,
    fourier.kernel_spectrum_bound,
    regulariser.regulariser_bounds,
    regulariser.regulariser_bounds_2d,
    training.limit_is_global,
    training.limit_is_stationary,
    robustness.trained_robustness_bounds,
    robustness.robustness_bounds,
    figures.falls_with_kernel_size,
    figures.falls_with_depth,
)
