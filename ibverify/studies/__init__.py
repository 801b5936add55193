"""Experiments that users run, such as `margin`, `train` and `spheres`. They measure, and judge no claim.

There is a folder for each paper. A study may import `numerics`, `data`, `output` and the formulas of `theory`. It never
imports `verify`, z3 or python-flint, so it runs on a machine that lacks those, such as a GPU node.
"""
