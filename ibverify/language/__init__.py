"""The one language of claims, proofs, conjectures and lemmas: its terms, its types, its notation and its evaluation."""
