"""Proofs and their checker. What must be trusted is the language, `arithmetic`, `checker` and `rules`."""
