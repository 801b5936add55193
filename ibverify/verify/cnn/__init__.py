"""Experiments on linear CNNs, and the `margin` command."""
