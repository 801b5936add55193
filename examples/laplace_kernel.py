"""Run the spheres' study on the Laplace kernel, and draw its accuracies in laplace_kernel/spheres.png."""

import numpy as np
from scipy.spatial.distance import cdist

import ibverify


def laplace(x1, x2):
    return np.exp(-cdist(x1, x2))


if __name__ == "__main__":
    study = ibverify.spheres(kernel=laplace, ridge=1e-3, n=600, dim=6, seeds=2, test_points=300)
    print(study)
    study.save("laplace_kernel")
