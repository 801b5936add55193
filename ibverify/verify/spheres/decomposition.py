"""The eigenvectors' sum beside a fresh solve that knows nothing of them."""

import numpy as np

from ibverify.numerics.spheres.eigenfunctions import Eigenfunctions
from ibverify.numerics.spheres.regression import Regression
from ibverify.theory.spheres import decomposition, eigenfunction, homogeneity
from ibverify.theory.spheres.vocabulary import n
from ibverify.verify.draws import Draw
from ibverify.verify.experiment import measures
from ibverify.verify.measurement import Measurement, around
from ibverify.verify.spheres.generators import TrainingSet, large_training_sets, small_training_sets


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
