"""Measure Lemma 5 and Theorem 6 on a user's dataset, at the solver's optima for a few small networks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ibverify.data.datasets import Dataset
from ibverify.errors import InputError, UnavailableError
from ibverify.numerics.arrays import norm, sha256_of
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.solver import CERTIFIED_GAP, MaxMargin
from ibverify.studies.cnn.margin import Margins, network_name, optima_of
from ibverify.theory.cnn import consequences, regulariser, robustness
from ibverify.theory.cnn.vocabulary import R, beta_norm, eps, eps_dense, global_minimiser, margin
from ibverify.verify.cnn.generators import sizes_of
from ibverify.verify.cnn.robustness import dense_robustness, rounding_of
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, around, between
from ibverify.verify.engine.settings import OnOwnData, Settings

_NETWORKS = {
    "quick": ((1,), (2,), (3,), (5,), (2, 2), (3, 3)),
    "paper": ((1,), (2,), (3,), (4,), (5,), (7,), (9,), (2, 2), (3, 3), (5, 5), (2, 2, 2), (3, 3, 3)),
}
_HEADROOM = 1e-5

_in_use: dict[str, Margins] = {}


@dataclass(frozen=True)
class OwnNetwork:
    """One network on a user's dataset. The data is too large to store in an instance, so its checksum stands in."""

    data: str
    sha256: str
    kernel_sizes: tuple[int, ...]


def require_separable(dataset: Dataset) -> None:
    """Raise `NotSeparableError` unless some predictor classifies every sample, or `InputError` for oblong images."""
    if len(set(dataset.z.shape[1:])) > 1:
        raise InputError(
            f"{dataset.name} has oblong images, and the paper's claims are about square ones. Crop them, or read them "
            f"as signals with --shape {dataset.z[0].size}."
        )
    optima_of(dataset, [1], seed=0)


@lru_cache(maxsize=1)
def _solved(dataset: Dataset, seed: int, profile: str) -> str:
    """Solve the networks that fit the data, keep their optima in `_in_use`, and return the key to them."""
    checksum = sha256_of(dataset.z)
    fitting = [sizes for sizes in _NETWORKS[profile] if max(sizes) <= dataset.z.shape[1]]
    _in_use.clear()
    _in_use[checksum] = optima_of(dataset, fitting, seed=seed)
    return checksum


def networks(dataset: Dataset, settings: Settings) -> Sequence[OwnNetwork]:
    """List the networks that fit the data."""
    checksum = _solved(dataset, settings.seed, settings.profile)
    return [OwnNetwork(dataset.name, checksum, found.kernel_sizes) for found in _in_use[checksum].results]


def certified_networks(dataset: Dataset, settings: Settings) -> Sequence[OwnNetwork]:
    """List the networks whose optimum is certified to be global."""
    return [case for case in networks(dataset, settings) if _optimum(case)[1].certified_global]


def cheap_networks(dataset: Dataset, settings: Settings) -> Sequence[OwnNetwork]:
    """List the networks that cost clearly less than the dense model. A tie cannot be shown to be no dearer."""
    optima = ((case, *_optimum(case)) for case in networks(dataset, settings))
    return [case for case, every, own in optima if own.cost * (1 + 10 * _HEADROOM) < every.dense.cost_lower_bound]


def cheap_certified_networks(dataset: Dataset, settings: Settings) -> Sequence[OwnNetwork]:
    """List the cheap networks whose optimum is certified.

    R is known only for a certified optimum, and to too few digits to resolve a tie with the dense model.
    """
    return [case for case in cheap_networks(dataset, settings) if _optimum(case)[1].certified_global]


def _optimum(case: OwnNetwork) -> tuple[Margins, MaxMargin]:
    if case.sha256 not in _in_use:
        raise UnavailableError(f"This instance is the dataset {case.data}. Recheck it with `ibverify check --data`.")
    optima = _in_use[case.sha256]
    return optima, next(found for found in optima.results if found.kernel_sizes == case.kernel_sizes)


def _measured(case: OwnNetwork, *, stretch: float = 1.0, as_minimiser: bool = False) -> Measurement:
    """Measure the solver's optimum through the literal network, with its output weights multiplied by `stretch`.

    `as_minimiser` takes a certified optimum for a global minimiser, and widens the error bars by the certificate's
    gap.
    """
    optima, found = _optimum(case)
    z, weights = optima.dataset.z, Weights(found.weights.output * stretch, found.weights.kernels)
    beta = network.predictor(weights)
    error = (2 * CERTIFIED_GAP if as_minimiser else 0.0) + rounding_of(z, found)
    least = float((z.reshape(len(z), -1) @ beta.ravel()).min())
    shape = weights.architecture
    # The predictor is feasible, so it costs no less than the optimum's bound, and no more than these weights.
    costs = found.cost_lower_bound * least * (1 - error), weights.cost * (1 + error)
    values = {
        **sizes_of(shape),
        global_minimiser: as_minimiser or None,
        margin: around(least, error * least),
        eps: around(least / norm(beta), error * least / norm(beta)),
        eps_dense: dense_robustness(z, optima.dense),
        beta_norm: around(norm(beta), error * norm(beta)),
        consequences.weights_cost: around(weights.cost, error * weights.cost),
        R: between(*map(shape.squared_norm_at, costs)),
    }
    remark = (
        f"On {case.data}, kernels {network_name(found)}: robustness {optima.robustness_text(found, 6)}, and "
        f"{optima.dense.robustness:.6g} for the dense model."
    )
    return Measurement(values, figure=replace(optima.figures[0], name="cnn-own-data"), remarks=(remark,))


@measures(robustness.dense_is_most_robust, cases=OnOwnData(networks, require_separable))
def optimum_on_own_data(case: OwnNetwork) -> Measurement:
    return _measured(case)


@measures(consequences.cheap_predictor, cases=OnOwnData(cheap_networks, require_separable))
def cheap_network_on_own_data(case: OwnNetwork) -> Measurement:
    return _measured(case, stretch=1 + _HEADROOM)


@measures(
    robustness.robustness_bounds, consequences.band_without_root, cases=OnOwnData(certified_networks, require_separable)
)
def minimiser_on_own_data(case: OwnNetwork) -> Measurement:
    """Measure the solver's one minimiser, to within its certificate. This is no enclosure of all minimisers."""
    return _measured(case, as_minimiser=True)


@measures(
    regulariser.regulariser_bounds,
    regulariser.regulariser_bounds_2d,
    cases=OnOwnData(cheap_certified_networks, require_separable),
)
def regulariser_on_own_data(case: OwnNetwork) -> Measurement:
    return _measured(case)
