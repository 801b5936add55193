"""The paper's definitions, written out in plain numpy with no short cut, to hold the fast numerics against.

Nothing here may import `numerics` or `studies`, or a fault there would be on both sides of a comparison.
"""
