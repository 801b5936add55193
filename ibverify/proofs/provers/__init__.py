"""The provers. Each suggests a proof of a statement. None is trusted, since the checker checks what it suggests."""
