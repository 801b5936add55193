"""Any study over a grid of its arguments: on the workers that checks use, resumable, and gathered in one table.

`grid.py` runs the points, and `isolation.py` keeps them apart. `identity.py` names them in a store,
`labels.py` in a table, and `result.py` shows them.
"""
