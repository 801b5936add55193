"""Statements that users type as text, and their translation into claims for the engine.

Within `verify`, this folder may import `runs` and `engine`. It finds each paper's `words.py` and `explorer.py` by name.
"""
