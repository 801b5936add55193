"""A convex program or an expectation together with its data on one instance of a lemma."""

from dataclasses import dataclass

from torch import Tensor

from ibverify.errors import SolverError
from ibverify.language.formula import Node
from ibverify.language.interval import UndefinedError
from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.verify.numerical.tape import Recorder


class UnsolvedError(SolverError, UndefinedError):
    """A program or an expectation got no value that can be relied on. The message says why."""


@dataclass(frozen=True)
class Problem:
    """`data` holds the values of the parts of `node` that do not depend on the symbol which it binds."""

    node: Node
    sizes: dict[Node, int]
    data: dict[Node, Array]

    def recorder(self, points: Tensor) -> Recorder:
        """Return an interpreter in floats, in which the bound symbol takes each of these values."""
        recorder = Recorder(self.sizes, {self.node.args[0][0]: points}, 100_000)
        recorder.know({part: recorder.tape.add(tensor(values)[None]) for part, values in self.data.items()})
        return recorder
