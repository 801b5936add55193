"""What users can ask about claims, one module for each: `lemma`, `conjecture`, `certify`, `explain` and the others."""
