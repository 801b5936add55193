"""The proof checker. What must be trusted is `language`, `arithmetic`, `checker` and `rules`."""
