"""ibverify checks published machine-learning theory: is a result true, how do we know, and how tight is it?

The public names load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ibverify.errors import (
    IbverifyError,
    InputError,
    NotSeparableError,
    SingularKernelError,
    SolverError,
    UnavailableError,
)

if TYPE_CHECKING:
    from ibverify.numerics.cnn.solver import max_margin
    from ibverify.numerics.data import Dataset, load_dataset
    from ibverify.numerics.spheres.kernels import neural_kernel
    from ibverify.verify.catalogue import list_claims, show
    from ibverify.verify.cnn.margin import margin
    from ibverify.verify.cnn.tightness import tightness
    from ibverify.verify.cnn.train import train
    from ibverify.verify.config import default_settings
    from ibverify.verify.conjectures.run import conjecture
    from ibverify.verify.mutate import mutate
    from ibverify.verify.replay import replay
    from ibverify.verify.report import report
    from ibverify.verify.runner import check, check_all
    from ibverify.verify.spheres.estimate import spheres_predict
    from ibverify.verify.spheres.networks import spheres_train
    from ibverify.verify.spheres.split import spheres_split
    from ibverify.verify.spheres.transitions import spheres

__version__ = "0.1.0"

__all__ = [
    "Dataset",
    "IbverifyError",
    "InputError",
    "NotSeparableError",
    "SingularKernelError",
    "SolverError",
    "UnavailableError",
    "check",
    "check_all",
    "conjecture",
    "default_settings",
    "list_claims",
    "load_dataset",
    "margin",
    "max_margin",
    "mutate",
    "neural_kernel",
    "replay",
    "report",
    "show",
    "spheres",
    "spheres_predict",
    "spheres_split",
    "spheres_train",
    "tightness",
    "train",
]

_HOMES = {
    "Dataset": "numerics.data",
    "check": "verify.runner",
    "check_all": "verify.runner",
    "conjecture": "verify.conjectures.run",
    "default_settings": "verify.config",
    "list_claims": "verify.catalogue",
    "load_dataset": "numerics.data",
    "margin": "verify.cnn.margin",
    "max_margin": "numerics.cnn.solver",
    "mutate": "verify.mutate",
    "neural_kernel": "numerics.spheres.kernels",
    "replay": "verify.replay",
    "report": "verify.report",
    "show": "verify.catalogue",
    "spheres": "verify.spheres.transitions",
    "spheres_predict": "verify.spheres.estimate",
    "spheres_split": "verify.spheres.split",
    "spheres_train": "verify.spheres.networks",
    "tightness": "verify.cnn.tightness",
    "train": "verify.cnn.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
