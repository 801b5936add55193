"""A second reading of what a lemma's text means, written from the manual and sharing only the grammar with the first.

Nothing here is optimised, and nothing rewrites, types or differentiates a term. `numbers` is the arithmetic,
`functions` the named functions, `analysis` gradients, expectations and programs, `clauses` splits a text, `reading`
evaluates it, and `printing` writes the same reading as a program, with the definitions from `prelude`.
"""
