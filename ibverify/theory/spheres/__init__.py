"""Bachmann, Moosavi-Dezfooli and Hofmann: uniform convergence and the adversarial spheres.

`claims.py` lists the claims, and `proofs/` holds their proofs. This folder may import the rest of `theory`, but nothing
of another paper.
"""

from ibverify.moved import forwarding

__getattr__ = forwarding("theory.spheres.claims", only=("CLAIMS",))  # Loaded on first use, because it needs sympy.
