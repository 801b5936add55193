"""The language of lemmas: statements about typed numbers, vectors and matrices, which need no measuring code.

`variables` holds the types, `arrays` and `derived` the operators, and `shapes` the rules by which they fit together.
`clauses` reads a lemma's text. This folder may import the rest of `theory`, but no paper.
"""
