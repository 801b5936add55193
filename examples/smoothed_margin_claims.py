"""Lyu and Li's monotone smoothed margin. Run `ibverify check` or `pytest` on this file."""

from ibverify.claims import Claim, Paper, run, training_runs

LYU_LI = Paper("Lyu and Li", "Gradient Descent Maximizes the Margin of Homogeneous Neural Networks")

monotone = Claim(
    id="lyu_li.monotone",
    title="Once the data is fitted, gradient flow never lowers the smoothed margin",
    source=LYU_LI.at("Theorem 4.1"),
    given=(run.homogeneous, run.fitted),
    states=run.smoothed_after >= run.smoothed_before,
)
runs = training_runs(monotone, mode="flow")
