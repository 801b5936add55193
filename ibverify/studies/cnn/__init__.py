"""Studies of linear CNNs on a dataset: the optima of the max-margin problem, and training beside them.

This folder may import what `studies` may, but nothing of another paper.
"""
