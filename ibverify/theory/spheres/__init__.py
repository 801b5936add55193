"""Bachmann, Moosavi-Dezfooli and Hofmann: uniform convergence and the adversarial spheres."""

from ibverify.theory.spheres import (
    accuracy,
    bias,
    critical,
    decomposition,
    eigenfunction,
    expected_kernel,
    figures,
    homogeneity,
)

CLAIMS = (
    homogeneity.semi_homogeneous_kernels,
    homogeneity.projected_kernel,
    homogeneity.projected_prediction,
    accuracy.quantised_by_probability,
    accuracy.quantised_accuracy,
    homogeneity.bias_shrinks_gamma,
    expected_kernel.kernel_free_limit,
    expected_kernel.expected_gamma,
    bias.g_always_rises,
    bias.g_rises,
    bias.accuracy_never_falls,
    critical.capacity_limit,
    decomposition.spectral_decomposition,
    eigenfunction.scale_and_sign,
    figures.ntk_transitions,
    critical.critical_size,
    critical.critical_bias,
)
