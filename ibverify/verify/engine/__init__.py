"""From one claim to its verdict: instances, measurements, the search for a counterexample, and its shrinking.

This folder may import everything below `verify`. It imports no other part of `verify`, and knows no paper.
"""
