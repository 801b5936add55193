"""Lowering writes a lemma's arrays as families and sums, which is all that the proof checker knows.

Coq cannot see a mistake that is made here. So the tests hold lowered terms to the reference evaluator, and so does each
run that proves a lemma.
"""
