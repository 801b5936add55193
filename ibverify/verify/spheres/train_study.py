"""Runs the study `spheres-train` as a user would, and holds its networks against ones trained by a plain loop."""

from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ibverify.numerics.arrays import Array
from ibverify.numerics.device import current_device
from ibverify.numerics.seeds import random_stream
from ibverify.studies.spheres.networks import TrainedNetwork, spheres_train
from ibverify.theory.spheres import finite_width as claims
from ibverify.theory.spheres.vocabulary import a_adv
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, rounded
from ibverify.verify.spheres.agreement import require_accuracy, require_close
from ibverify.verify.spheres.generators import counts_and_radii
from ibverify.verify.spheres.reference.kernels import Setting
from ibverify.verify.spheres.reference.networks import Network

_ERROR = 1e-3  # Of an output. The study trains in float32, and estimates the curvature that sets its step.
_WIDTH, _POINTS, _TEST_POINTS = 48, 10, 300


@dataclass(frozen=True)
class TrainCall:
    """The arguments of one call of `spheres_train`. `descent` names those settings that are not left as they are."""

    setting: Setting
    parametrisation: str
    beta: float
    descent: tuple[tuple[str, float], ...] = ()


# The first is the default call on a small network. The runs are short, so that float32 and float64 stay together.
CALLS = [
    TrainCall(Setting(dim=30, r2=1.5), "standard", 7.0),
    TrainCall(Setting(dim=30, r2=1.5), "standard", 1.0, (("step", 0.4), ("tolerance", 0.2))),
    TrainCall(Setting(2, 20, 2.0, 3.0, 0.3, -0.2, "sqrt-d"), "standard", 5.0, (("step", 0.02), ("momentum", 0.5))),
    TrainCall(Setting(dim=20, r2=2.0), "ntk", 0.7, (("max_steps", 60),)),
    TrainCall(
        Setting(4, 20, 1.0, 2.0, 0.6, 0.3, "sqrt-d"),
        "ntk",
        0.5,
        (("step", 1.0), ("momentum", 0.0), ("tolerance", 0.2)),
    ),
]


@measures(claims.nearly_fitted_network, cases=CALLS)
def training_beside_reference(call: TrainCall) -> Measurement:
    """Check a trained network against the reference, and measure its residual, bias and adversarial accuracy."""
    changed: dict[str, Any] = asdict(call.setting) | dict(call.descent)
    (found,) = spheres_train(
        **changed,
        parametrisation=call.parametrisation,
        beta=call.beta,
        width=_WIDTH,
        n=_POINTS,
        test_points=_TEST_POINTS,
        device=current_device(),
    ).results
    labels = _check(call, found)
    return Measurement(
        {
            **counts_and_radii(labels, call.setting.r1, call.setting.r2),
            claims.output_bias: rounded(found.output_bias),
            claims.worst_residual: rounded(found.residual, 1e3),
            a_adv: Fraction(round(found.adversarial * _POINTS), _POINTS),
        }
    )


def _check(call: TrainCall, found: TrainedNetwork) -> Array:
    """Train the same network again by the reference and compare. Return the training labels."""
    setting, ntk, rng = call.setting, call.parametrisation == "ntk", random_stream(0, "spheres", 0)
    test, (points, labels) = setting.sample(_TEST_POINTS, rng), setting.sample(_POINTS, rng)
    network = Network.draw(setting, _WIDTH, call.beta, random_stream(0, "spheres weights", 0), ntk=ntk)
    step, momentum = (1.5 / network.curvature(points), 0.95) if ntk else (0.04, 0.0)
    descent: dict[str, Any] = {"step": step, "momentum": momentum, "tolerance": 0.02, "max_steps": 5000}
    descent.update(call.descent)
    steps = network.train(points, labels, **descent)
    residual = np.abs(network(points) - labels).max()
    require_close("The number of training steps", found.steps, steps, 0.005)
    require_close("The trained output bias", found.output_bias, network.bias_factor * network.bias, absolute=_ERROR)
    require_close("The greatest residual", found.residual, residual, absolute=_ERROR)
    require_close("Whether the network fitted", found.fitted, residual <= descent["tolerance"])
    sets = {"train": (points, labels), "test": test, "adversarial": (setting.project(points), -labels)}
    for name, (where, wanted) in sets.items():
        require_accuracy(f"The network's {name} accuracy", getattr(found, name), network(where) * wanted, _ERROR)
    return labels
