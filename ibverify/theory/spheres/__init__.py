"""Bachmann, Moosavi-Dezfooli and Hofmann: uniform convergence and the adversarial spheres.

`claims.py` lists the claims, and `proofs/` holds their proofs. This folder may import the rest of `theory`, but nothing
of another paper.
"""

import lazy_loader

# The claims are loaded on first use, because they need sympy.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs={"claims": ["CLAIMS"]})
