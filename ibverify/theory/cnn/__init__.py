"""Boland and Pinson: implicit bias and adversarial robustness in linear CNNs.

`claims.py` lists the claims, and `proofs/` holds their proofs. This folder may import the rest of `theory`, but nothing
of another paper.
"""

from ibverify.moved import forwarding

__getattr__ = forwarding("theory.cnn.claims", only=("CLAIMS",))  # Loaded on first use, because it needs sympy.
