"""The commands: arguments in, results out, and no mathematics.

This folder may import every other one, and does so inside functions, so that `--help` loads no heavy library.
"""
