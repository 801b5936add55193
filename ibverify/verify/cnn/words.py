"""What a conjecture about linear CNNs may speak of, and the networks that `tightness` searches."""

from collections.abc import Iterable, Iterator

from ibverify.errors import require_integer
from ibverify.theory.cnn.names import MEANINGS
from ibverify.verify.conjectures.vocabulary import Sizes, Vocabulary


def _networks(n: int, dim: int, kernels: Iterable[Iterable[int] | int]) -> Iterator[Sizes]:
    """Yield each network, with the draws that make the generators produce it."""
    from ibverify.numerics.cnn.architecture import Architecture

    for sizes in kernels:
        shape = Architecture.for_input((require_integer("n", n, 1),) * min(require_integer("dim", dim, 1), 3), sizes)
        layers = {f"s{layer}": size for layer, size in enumerate(shape.kernel_sizes)}
        label = f"{dim}D n={n} s={','.join(map(str, shape.kernel_sizes))}"
        sides = {"n": shape.n, "dim": shape.dim}
        yield Sizes(label, sides | layers | {"depth": shape.depth}, {**sides, "kernels": [*shape.kernel_sizes]}, shape)


VOCABULARY = Vocabulary(
    "a linear CNN on data that is separable through the origin",
    numbers={
        "eps": "the robustness of any global minimiser of Eq. 5",
        "eps_kkt": "the robustness at any stationary point, where training may end",
        "cost": "the least cost at margin 1, normalised as in Eq. 71",
        "s": "the side of the kernels; naming it makes them all equal",
        **{name: MEANINGS[name] for name in ("eps_dense", "n", "dim", "L", "prod_s")},
    },
    conditions={"local_minimum": "the stationary point of eps_kkt is a strict local minimum"},
    resolution=1e-3,
    bounds=("cnn.fourier_bound", "cnn.lemma5", "cnn.lemma5.2d", "cnn.thm6.corrected"),
    sizes=_networks,
    vectors={"predictor": "that of any global minimiser, at margin 1, as in norm(fft(predictor), 1)"},
    whole_numbers=("n", "dim", "L", "s", "prod_s"),
)
