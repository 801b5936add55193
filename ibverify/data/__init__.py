"""Labelled datasets: `datasets.py` loads them, `readers/` reads each file format, and `shipped/` holds the digits.

This folder may import `numerics`, for checked arrays and the limit on memory.
"""
