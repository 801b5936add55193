"""What is known of the names in conjectures about linear CNNs, from which z3 may derive one."""

from ibverify.theory.cnn import regulariser, robustness
from ibverify.verify.conjectures.derivation import Known

KNOWN = Known(
    definitions=(
        "dim = 1 or dim = 2",
        "L >= 1, prod_s >= 1, n >= 1, 1 <= s <= n",
        "eps_dense > 0, eps > 0, eps_kkt > 0, cost > 0",
        # The predictor behind eps and cost is a global minimiser, and the one behind eps_kkt fits the data.
        "global_minimiser, kkt_margin > 0, beta_norm > 0, R >= 0",
        "dim = 1 => cost = n^(-L / 2) * (R / (L + 1))^((L + 1) / 2)",
        "dim = 2 => cost = n^(-L) * (R / (L + 1))^((L + 1) / 2)",
    ),
    results=(
        (robustness.dense_is_most_robust, {"eps": "eps_kkt", "margin": "kkt_margin"}),
        (robustness.robustness_bounds, {}),
        (robustness.robustness_of_minimiser, {}),
        (regulariser.regulariser_bounds, {}),
        (regulariser.regulariser_bounds_2d, {}),
    ),
    hidden=("margin", "kkt_margin", "beta_norm", "R"),
    hidden_conditions=("global_minimiser",),
    spelt_out={"s": {"prod_s": "s^L"}},
)
