"""The measuring functions and generators for the claims about the spheres, and what conjectures about them need.

This folder may import everything below `verify`, the engine and `statements`, but nothing of another paper.
"""
