"""Which claims and proofs there are: those of each paper in `theory`, and those in users' files."""
