"""The errata of the spheres paper in its own notation. `verify.explanation.story` says how these are used."""

from ibverify.language.claim import Claim
from ibverify.theory.spheres import accuracy, bias, expected_kernel, mercer, parametrisation, uniform_convergence
from ibverify.verify.explanation.story import Teller
from ibverify.verify.spheres.explanations import setting, spectrum, transitions

STORIES: dict[Claim, Teller] = {
    parametrisation.activated_input: setting.activated_input,
    parametrisation.printed_scale: setting.input_scale,
    uniform_convergence.always_invariant: setting.invariance,
    accuracy.quantised_by_probability: transitions.middle_value,
    expected_kernel.kernel_free_limit: transitions.limit_of_gamma,
    bias.g_always_rises: transitions.falling_g,
    mercer.every_eigenvalue_scales: spectrum.constant_harmonic,
    mercer.same_count: spectrum.eigenvalue_count,
}
