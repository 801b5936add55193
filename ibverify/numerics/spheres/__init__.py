"""Infinitely wide networks on two concentric spheres. Depth counts weight layers."""
