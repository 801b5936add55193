"""A lemma as a whole: `clauses` reads its text, `iterations` its sequences, and `constant` solves for its constant."""
