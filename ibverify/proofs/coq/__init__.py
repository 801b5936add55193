"""Proofs as Coq theorems, so that Coq's kernel can recheck them.

What a theorem states is written by `statement` and `notation`, in the words of `library/Language.v`. A mistake there
could make Coq prove the wrong thing. A mistake in any module that writes proofs can only make Coq refuse one: `steps`
follows a proof's steps, `trusted` cites the library for each rule, `goals` takes quantifiers apart, and `questions`,
`refutation`, `cones`, `known` and `signs` do the arithmetic. `project` lays out the files, and `compiler` runs Coq.
"""
