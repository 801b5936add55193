"""Where theory meets numerics, and verdicts are given.

`engine/` judges one claim, `runs/` many, `statements/` those that are typed as text, and `report/` presents a run.
`cnn/` and `spheres/` hold each paper's measuring functions. Each loose module is one further command, or the bridge to
Hypothesis. This folder may import every other one except `commands`.
"""
