"""Conjectures about a paper's quantities, which users type as text. Each paper's `words.py` gives the names."""
