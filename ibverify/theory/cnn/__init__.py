"""Boland and Pinson: implicit bias and adversarial robustness in linear CNNs."""

from ibverify.theory.cnn import figures, fourier, network, regulariser, robustness, training

CLAIMS = (
    network.linear_in_input,
    network.homogeneous_in_weights,
    fourier.parseval,
    fourier.convolution_theorem,
    fourier.diagonal_network,
    regulariser.balanced_norms,
    regulariser.fourier_form,
    fourier.kernel_spectrum_bound,
    regulariser.regulariser_bounds,
    regulariser.regulariser_bounds_2d,
    training.limit_is_global,
    training.limit_is_stationary,
    robustness.linear_robustness,
    robustness.robustness_of_minimiser,
    robustness.dense_is_most_robust,
    robustness.trained_robustness_bounds,
    robustness.robustness_bounds,
    figures.falls_with_kernel_size,
    figures.falls_with_depth,
)
