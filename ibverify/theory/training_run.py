"""What `training_runs` measures of a training run, for claims about any torch module.

A run is observed at two moments, "before" and "after". L is the degree of homogeneity, and m the margins y·f.
"""

from ibverify.language.formula import Condition, Quantity

homogeneous = Condition("homogeneous", "scaling the weights by c > 0 scales the output by c^L, for some L > 0")
fitted = Condition("fitted", "before, the summed loss is below that of one sample at margin 0")
settled = Condition(
    "settled", "before, every y·f is at least 50, and in 100 steps the weights grew 50 times as much as they turned"
)

degree = Quantity("degree", "the degree of homogeneity L")
samples = Quantity("samples", "the number of training samples")
kkt_residual = Quantity("kkt_residual", "before, the relative error in the KKT conditions of the max-margin problem")

log_loss_before = Quantity("log_loss_before", "the logarithm of the mean loss, before")
log_loss_after = Quantity("log_loss_after", "the logarithm of the mean loss, after")
norm_before = Quantity("norm_before", "the norm of the weights, before")
norm_after = Quantity("norm_after", "the norm of the weights, after")
margin_before = Quantity("margin_before", "the normalised margin: the least m over the norm to the power L, before")
margin_after = Quantity("margin_after", "the normalised margin, after")
smoothed_before = Quantity("smoothed_before", "Lyu and Li's smoothed normalised margin, before")
smoothed_after = Quantity("smoothed_after", "Lyu and Li's smoothed normalised margin, after")
