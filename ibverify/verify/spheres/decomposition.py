"""Measures the predictor twice: as a sum over eigenvectors, and by a fresh solve that does not use them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ibverify.errors import InputError
from ibverify.language.evaluation import Entries
from ibverify.language.formula import Named
from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.numerics.spheres.eigenfunctions import Eigenfunctions
from ibverify.numerics.spheres.regression import Regression
from ibverify.theory.spheres import decomposition, eigenfunction, homogeneity
from ibverify.theory.spheres.vocabulary import n
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, around
from ibverify.verify.spheres.agreement import singular_only_if_confirmed
from ibverify.verify.spheres.generators import TrainingSet, large_training_sets, small_training_sets

_MOST_COMPARED = 6


@dataclass(frozen=True)
class IndexSet:
    """A training set, and the eigenvectors to keep: those with a positive mark, in order of rising eigenvalue."""

    data: TrainingSet
    marks: Array

    def __post_init__(self) -> None:
        if self.marks.shape != self.data.labels.shape:
            raise InputError("An index set needs one mark for each training point.")


def _prediction(data: TrainingSet, targets: Array) -> Entries:
    """Fit these targets by a fresh solve, and predict at the test point."""
    with singular_only_if_confirmed(data.reference_kernel):
        found = Regression(data.kernel, data.points(), targets).predict(data.probe_point())
    return around(found.values, found.errors)


def training_sets(draw: Draw) -> TrainingSet:
    """Draw a training set: mostly a small one, and one time in four a large one."""
    return (large_training_sets if draw.integer("large", 0, 3) == 3 else small_training_sets)(draw)


@measures(decomposition.spectral_decomposition, eigenfunction.scale_and_sign, over=training_sets, examples=60)
def eigenfunctions_of_training_set(data: TrainingSet) -> Measurement:
    """Measure the estimated eigenfunctions at the test point, and their alignments with the labels."""
    points, probe = data.points(), data.probe_point()
    with singular_only_if_confirmed(data.reference_kernel):
        basis = Eigenfunctions(data.kernel, points)
    alignments, at_probe, at_points = basis.alignments(data.labels), basis.at(probe), basis.at(points)
    top = int(np.abs(alignments.values).argmax())
    vector = basis.vector(top)
    norms = np.sqrt(np.square(at_points.values).mean(axis=1))
    return Measurement(
        {
            n: len(points),
            homogeneity.f: _prediction(data, data.labels),
            decomposition.alignment: around(alignments.values, alignments.errors),
            decomposition.phi: around(at_probe.values, at_probe.errors),
            eigenfunction.phi_norm: around(norms, at_points.errors.max(axis=1)),
            eigenfunction.top_alignment: around(alignments.values[top], alignments.errors[top]),
            eigenfunction.top_phi: around(at_probe.values[top], at_probe.errors[top]),
            eigenfunction.f_clean: _prediction(data, np.outer(vector, vector) @ data.labels),
        },
        objects=partial(_objects, data),
    )


def _objects(data: TrainingSet) -> dict[Named, object]:
    """Return K(X,X), its eigenvectors and the solution, under the names that Lemma 7's proof gives them."""
    from ibverify.theory.spheres.proofs import decomposition as proof

    if len(data.labels) > _MOST_COMPARED:
        return {}
    points, basis = tensor(data.points()), Eigenfunctions(data.kernel, data.points())
    matrix, column = (data.kernel(points, other).cpu().numpy() for other in (points, tensor(data.probe_point())))
    return {
        proof.n: len(points),
        proof.K: matrix,
        proof.V: np.stack([basis.vector(index) for index in range(len(points))], axis=1),
        proof.mu: basis.eigenvalues,
        proof.y: data.labels,
        proof.a: np.linalg.solve(matrix, data.labels),
        proof.column: column[:, 0],
    }


def index_sets(draw: Draw) -> IndexSet:
    """Draw a training set and a set of its eigenvectors.

    The set is never empty: its part would be 0, and no error bar is narrow relative to that.
    """
    data, share = training_sets(draw), draw.real("share", 0, 1)
    rng = np.random.default_rng(draw.integer("index_set", 0, 2**31))
    marks = rng.random(len(data.labels)) < share
    marks[rng.integers(len(marks))] = True
    return IndexSet(data, marks.astype(float))


@measures(decomposition.any_split, over=index_sets, examples=40)
def parts_of_predictor(instance: IndexSet) -> Measurement:
    """Measure the kept part of the predictor and the rest, beside a fresh fit to the projected labels."""
    data, kept = instance.data, instance.marks > 0
    points, probe = data.points(), data.probe_point()
    with singular_only_if_confirmed(data.reference_kernel):
        basis = Eigenfunctions(data.kernel, points)
    parts = basis.parts(data.labels, np.array([kept, ~kept]), probe)
    span = np.array([basis.vector(index) for index in range(len(points))])[kept]
    return Measurement(
        {
            homogeneity.f: _prediction(data, data.labels),
            decomposition.f_kept: around(parts.values[0], parts.errors[0]),
            decomposition.f_rest: around(parts.values[1], parts.errors[1]),
            decomposition.f_refitted: _prediction(data, span.T @ (span @ data.labels)),
        }
    )
