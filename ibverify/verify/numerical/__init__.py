"""Terms in floating point: in torch for a search, and with error bars where no formula gives a value.

`floats` and `tape` evaluate terms on many instances at once. `programs` solves convex programs, and `expectations`
integrates over normals. `error_bars` hands their results to the exact evaluator, and alone loads no torch.
"""
