"""What a conjecture about linear CNNs may speak of."""

from ibverify.verify.statements.vocabulary import Vocabulary

VOCABULARY = Vocabulary(
    "a linear CNN on data that is separable through the origin",
    numbers={
        "eps": "the robustness of any global minimiser of Eq. 5",
        "eps_kkt": "the robustness at any stationary point, where training may end",
        "eps_dense": "the robustness of the l2 max-margin predictor",
        "cost": "the least cost at margin 1, normalised as in Eq. 71",
        "n": "the side of the input",
        "dim": "1 for signals, 2 for images",
        "L": "the number of convolutions",
        "s": "the side of the kernels; naming it makes them all equal",
        "prod_s": "the product of the kernels' sides",
    },
    conditions={"local_minimum": "the stationary point of eps_kkt is a strict local minimum"},
    resolution=1e-3,
)
