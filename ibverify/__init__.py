"""ibverify checks published machine-learning theory: is a result true, how do we know, and how tight is it?

The public names load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ibverify import moved as moved
from ibverify.errors import (
    IbverifyError,
    InputError,
    NotSeparableError,
    SingularKernelError,
    SolverError,
    UnavailableError,
)

if TYPE_CHECKING:
    from ibverify.data.datasets import Dataset, load_dataset
    from ibverify.numerics.spheres.kernels import neural_kernel
    from ibverify.studies.cnn.margin import margin
    from ibverify.studies.cnn.optimum import max_margin
    from ibverify.studies.cnn.train import train
    from ibverify.studies.spheres.estimate import spheres_predict
    from ibverify.studies.spheres.networks import spheres_train
    from ibverify.studies.spheres.split import spheres_split
    from ibverify.studies.spheres.transitions import spheres
    from ibverify.verify.catalogue import list_claims, show
    from ibverify.verify.mutate import mutate
    from ibverify.verify.replay import replay
    from ibverify.verify.report.page import report
    from ibverify.verify.runs.config import default_settings
    from ibverify.verify.runs.runner import check, check_all
    from ibverify.verify.statements.conjecture import conjecture
    from ibverify.verify.tightness import tightness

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
    "Dataset": "data.datasets",
    "check": "verify.runs.runner",
    "check_all": "verify.runs.runner",
    "conjecture": "verify.statements.conjecture",
    "default_settings": "verify.runs.config",
    "list_claims": "verify.catalogue",
    "load_dataset": "data.datasets",
    "margin": "studies.cnn.margin",
    "max_margin": "studies.cnn.optimum",
    "mutate": "verify.mutate",
    "neural_kernel": "numerics.spheres.kernels",
    "replay": "verify.replay",
    "report": "verify.report.page",
    "show": "verify.catalogue",
    "spheres": "studies.spheres.transitions",
    "spheres_predict": "studies.spheres.estimate",
    "spheres_split": "studies.spheres.split",
    "spheres_train": "studies.spheres.networks",
    "tightness": "verify.tightness",
    "train": "studies.cnn.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
