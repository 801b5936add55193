"""What is claimed and why it is true: the language of statements, the ledger of claims, proofs and exact witnesses.

`cnn/` and `spheres/` hold one paper each, and `logic/` holds the proof checker. This folder may import sympy, z3 and
python-flint. It imports no floating-point library, and no other folder of ibverify.
"""
