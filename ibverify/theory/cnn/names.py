"""The names that claims and conjectures share, with their meanings. `--help` reads this, so it imports nothing."""

MEANINGS = {
    "eps_dense": "the robustness of the l2 max-margin predictor, which kernels of size 1 give",
    "n": "the side of the input",
    "dim": "1 for signals, 2 for images",
    "L": "the number of convolutions",
    "prod_s": "the product of the kernels' sides",
}
