"""Floating-point computation: networks, training, solvers and kernels, which know nothing of claims.

`cnn/` and `spheres/` hold one paper each. This folder may import numpy, scipy and torch, and cvxpy inside a function.
It imports no symbolic library, and no other folder of ibverify.
"""
