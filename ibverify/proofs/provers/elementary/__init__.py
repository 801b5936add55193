"""The prover for inequalities with exp, log, real powers and trigonometric functions. `search` describes its method."""
