"""The names that claims and conjectures share, with their meanings. `--help` reads this, so it imports nothing."""

MEANINGS = {
    "n": "the number of training points",
    "n_inner": "the number on the inner sphere, labelled +1",
    "n_outer": "the number on the outer sphere, labelled -1",
    "r1": "the inner radius",
    "r2": "the outer radius",
    "beta": "the standard deviation of the output bias",
    "gamma": "the sum of the entries of K(X,X)^-1 y",
    "a_adv": "the accuracy on the training points projected to the other sphere",
}
