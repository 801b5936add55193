"""One-line conjectures. A paper takes part through `words.py` and `explorer.py` in its own folder."""
