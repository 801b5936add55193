"""What a conjecture about the adversarial spheres may speak of."""

from ibverify.theory.spheres.names import MEANINGS
from ibverify.verify.conjectures.vocabulary import Vocabulary

VOCABULARY = Vocabulary(
    "regression with a ReLU NTK or NNGP on any points of two spheres",
    numbers={
        **MEANINGS,
        "g": "beta^2 * gamma",
        "gamma_C": "gamma for the bias-free kernel C",
        "s_C": "the sum of the entries of C(X,X)^-1",
        "d": "the dimension, from 2",
        "t1": "the first threshold of g, r1 / (r2 - r1)",
        "t2": "the second threshold of g, r2 / (r2 - r1)",
        "depth": "the number of weight layers, from 2",
    },
    conditions={"ntk": "the kernel is the NTK", "nngp": "the kernel is the NNGP"},
    resolution=1e-6,
)
