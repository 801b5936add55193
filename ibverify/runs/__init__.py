"""Many claims as one run: its settings, its units of work, the workers that do them, and the stored results."""
