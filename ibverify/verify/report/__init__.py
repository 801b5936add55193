"""A run as documents: an HTML page, a LaTeX table and JUnit XML. The page is made from the run's JSON alone.

Within `verify`, this folder may import `runs` and `engine`.
"""
