"""Experiments on the adversarial spheres, and the `spheres` command."""
