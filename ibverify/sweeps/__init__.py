"""Any study over a grid of its arguments: on the workers that checks use, resumable, and gathered in one table.

`grid.py` runs the points, `identity.py` says when a stored one can be used again, and `result.py` shows them.
"""
