"""Proofs as Coq theorems. Nothing here is trusted but `notation` and `statement`, which write what is to be proved."""
