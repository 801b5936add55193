"""The eigenvectors' sum beside a fresh solve that knows nothing of them."""

from dataclasses import dataclass

import numpy as np

from ibverify.errors import InputError
from ibverify.numerics.arrays import Array
from ibverify.numerics.spheres.eigenfunctions import Eigenfunctions
from ibverify.numerics.spheres.regression import Regression
from ibverify.theory.spheres import decomposition, eigenfunction, homogeneity
from ibverify.theory.spheres.vocabulary import n
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, around
from ibverify.verify.spheres.generators import TrainingSet, large_training_sets, small_training_sets


@dataclass(frozen=True)
class IndexSet:
    """The eigenvectors whose entry in `marks` is positive, in the order of rising eigenvalues."""

    data: TrainingSet
    marks: Array

    def __post_init__(self) -> None:
        if self.marks.shape != self.data.labels.shape:
            raise InputError("An index set needs one mark for each training point.")


def training_sets(draw: Draw) -> TrainingSet:
    return (large_training_sets if draw.integer("large", 0, 3) == 3 else small_training_sets)(draw)


@measures(decomposition.spectral_decomposition, eigenfunction.scale_and_sign, over=training_sets, examples=60)
def eigenfunctions_of_training_set(data: TrainingSet) -> Measurement:
    points = data.spheres.place(data.directions, data.labels)
    probe = data.spheres.place(data.probe[None], np.array([data.probe_label]))
    basis = Eigenfunctions(data.kernel, points)
    alignments, at_probe, at_points = basis.alignments(data.labels), basis.at(probe), basis.at(points)
    top = int(np.abs(alignments.values).argmax())
    vector = basis.vector(top)
    whole, clean = (
        Regression(data.kernel, points, targets).predict(probe)
        for targets in (data.labels, np.outer(vector, vector) @ data.labels)
    )
    norms = np.sqrt(np.square(at_points.values).mean(axis=1))
    return Measurement(
        {
            n: len(points),
            homogeneity.f: around(whole.values, whole.errors),
            decomposition.alignment: around(alignments.values, alignments.errors),
            decomposition.phi: around(at_probe.values, at_probe.errors),
            eigenfunction.phi_norm: around(norms, at_points.errors.max(axis=1)),
            eigenfunction.top_alignment: around(alignments.values[top], alignments.errors[top]),
            eigenfunction.top_phi: around(at_probe.values[top], at_probe.errors[top]),
            eigenfunction.f_clean: around(clean.values, clean.errors),
        }
    )


def index_sets(draw: Draw) -> IndexSet:
    data, share = training_sets(draw), draw.real("share", 0, 1)
    rng = np.random.default_rng(draw.integer("index_set", 0, 2**31))
    return IndexSet(data, (rng.random(len(data.labels)) < share).astype(float))


@measures(decomposition.any_split, over=index_sets, examples=40)
def parts_of_predictor(instance: IndexSet) -> Measurement:
    data, kept = instance.data, instance.marks > 0
    points = data.spheres.place(data.directions, data.labels)
    probe = data.spheres.place(data.probe[None], np.array([data.probe_label]))
    basis = Eigenfunctions(data.kernel, points)
    parts = basis.parts(data.labels, np.array([kept, ~kept]), probe)
    span = np.array([basis.vector(index) for index in range(len(points))])[kept]
    whole, refitted = (
        Regression(data.kernel, points, targets).predict(probe)
        for targets in (data.labels, span.T @ (span @ data.labels))
    )
    return Measurement(
        {
            homogeneity.f: around(whole.values, whole.errors),
            decomposition.f_kept: around(parts.values[0], parts.errors[0]),
            decomposition.f_rest: around(parts.values[1], parts.errors[1]),
            decomposition.f_refitted: around(refitted.values, refitted.errors),
        }
    )
