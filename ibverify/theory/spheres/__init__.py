"""Bachmann, Moosavi-Dezfooli and Hofmann: uniform convergence and the adversarial spheres."""

from ibverify.theory.spheres import accuracy, expected_kernel, figures, homogeneity

CLAIMS = (
    homogeneity.semi_homogeneous_kernels,
    homogeneity.projected_prediction,
    accuracy.quantised_by_probability,
    accuracy.quantised_accuracy,
    homogeneity.bias_shrinks_gamma,
    expected_kernel.kernel_free_limit,
    expected_kernel.expected_gamma,
    figures.ntk_transitions,
)
