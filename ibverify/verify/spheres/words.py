"""What a conjecture about the adversarial spheres may speak of."""

from ibverify.verify.statements.vocabulary import Vocabulary

VOCABULARY = Vocabulary(
    "regression with a ReLU NTK or NNGP on any points of two spheres",
    numbers={
        "gamma": "the sum of the entries of K(X,X)^-1 y",
        "g": "beta^2 * gamma",
        "a_adv": "the accuracy on the training points projected to the other sphere",
        "gamma_C": "gamma for the bias-free kernel C",
        "s_C": "the sum of the entries of C(X,X)^-1",
        "n": "the number of training points",
        "n_inner": "the number on the inner sphere, labelled +1; it may be 0",
        "n_outer": "the number on the outer sphere, labelled -1; it may be 0",
        "d": "the dimension, from 2",
        "r1": "the inner radius",
        "r2": "the outer radius",
        "t1": "the first threshold of g, r1 / (r2 - r1)",
        "t2": "the second threshold of g, r2 / (r2 - r1)",
        "beta": "the standard deviation of the output bias; it may be 0",
        "depth": "the number of weight layers, from 2",
    },
    conditions={"ntk": "the kernel is the NTK", "nngp": "the kernel is the NNGP"},
    resolution=1e-6,
)
