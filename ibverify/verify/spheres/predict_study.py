"""Runs the study `spheres --predict` as a user would, and holds its estimates against the reference's."""

from dataclasses import asdict, dataclass

from ibverify.studies.spheres.estimate import spheres_predict
from ibverify.theory.spheres import critical
from ibverify.theory.spheres.expected_kernel import delta, rho
from ibverify.theory.spheres.vocabulary import beta, q, r1, r2
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, around, exact
from ibverify.verify.spheres.agreement import require_close
from ibverify.verify.spheres.generators import exact_threshold
from ibverify.verify.spheres.reference.kernels import Setting
from ibverify.verify.spheres.reference.predictions import Prediction

TOLERANCES = {"theorem5": 1e-7, "effective_ridge": 1e-3}
"""Relative, for each way of predicting. The study and the reference end the ridge's sum at different degrees."""

_QUADRATURE_ERROR = 1e-10


@dataclass(frozen=True)
class PredictCall:
    """The arguments of one call of `spheres_predict`."""

    setting: Setting
    kernel: str
    beta: float
    n: int


# The first is the default call. In the second no bias helps, and in the last high degrees are fitted.
CALLS = [
    PredictCall(Setting(), "ntk", 0.1, 2000),
    PredictCall(Setting(2, 1000), "nngp", 0.02, 50),
    PredictCall(Setting(7, 30, 0.5, 0.6, 0.3, 0.25, "sqrt-d"), "ntk", 0.05, 901),
    PredictCall(Setting(3, 6, 2.0, 2.1, 0.7, -0.5), "ntk", 0.1, 3000),
]


@measures(critical.critical_size, cases=CALLS)
def estimate_beside_reference(call: PredictCall) -> Measurement:
    """Check all eight estimates against the reference, and measure the size of Theorem 5's second jump."""
    setting, reference = call.setting, Prediction(call.setting, call.kernel)
    result = spheres_predict(**asdict(setting), kernel=call.kernel, beta=call.beta, n=call.n)
    for method, tolerance in TOLERANCES.items():
        sizes, biases = reference.critical_sizes(method, call.beta), reference.critical_biases(method, call.n)
        require_close(f"A critical n by {method}", result.critical_n[method], sizes, tolerance)
        require_close(f"A critical beta by {method}", result.critical_beta[method], biases, tolerance)
    size = result.critical_n["theorem5"][1]
    return Measurement(
        {
            q: exact(setting.q),
            r1: exact(setting.r1),
            r2: exact(setting.r2),
            beta: exact(call.beta),
            rho: around(reference.rho, _QUADRATURE_ERROR * reference.rho),
            delta: around(reference.delta, _QUADRATURE_ERROR * reference.delta),
            critical.level: exact_threshold(setting.r1, setting.r2, second=True),
            critical.critical_n: size and around(size, TOLERANCES["theorem5"] * size),
        }
    )
