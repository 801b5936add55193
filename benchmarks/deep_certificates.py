"""The lower bounds for deep networks on MNIST, and what they say of the order of robustness in Figure 1.

python benchmarks/deep_certificates.py [gaps] [order] [small]

By default all three run. `small` takes about five minutes.
"""

import sys
import time

from threadpoolctl import threadpool_limits

import ibverify
from ibverify.numerics.cnn.deep_certificate import robustness_ceiling
from ibverify.numerics.cnn.enclosure import enclose_minimisers
from ibverify.numerics.cnn.one_layer import predictor_radius
from ibverify.numerics.cnn.variant import Variant
from ibverify.numerics.cnn.working_set import WorkingSet

DIGITS = ibverify.load_dataset("mnist01")
ROUNDING = 1e-11
SOLVES = 40_000


def gaps():
    """The gap and the CPU time without the hull, by default, and with all the branching that helps."""
    for sizes in ((2, 2), (2, 2, 2), (3, 3), (3, 3, 3), (3, 3, 3, 3), (5, 5)):
        for gap in (1, None, 0):
            start = time.process_time()
            found = ibverify.max_margin(DIGITS, sizes, gap=gap)
            seconds = time.process_time() - start
            print(f"{sizes}, gap={gap}: {found.cost:.7f}, {found.gap:.3%} by {found.certificate}, {seconds:.1f} s")


def order():
    """Whether every global minimiser with one layer is more robust than every one with two."""
    for size in (2, 3, 5):
        one, two = (ibverify.max_margin(DIGITS, (size,) * depth) for depth in (1, 2))
        floor = 1 / (1 / one.robustness + predictor_radius(DIGITS.z, one, ROUNDING))
        variant = Variant.for_input((28, 28), (size, size))
        ceiling = robustness_ceiling(WorkingSet(DIGITS.z), variant, two, (floor + two.robustness) / 2)
        print(f"size {size}: at least {floor:.5f} with one layer, and at most {ceiling:.5f} with two", flush=True)


def small():
    """The robustness of every global minimiser for kernels of size 2, by branch and bound over boxes."""
    for depth in (2, 3):
        found, start = ibverify.max_margin(DIGITS, (2,) * depth, gap=1), time.process_time()
        box = enclose_minimisers(WorkingSet(DIGITS.z), found.weights.architecture, found, solves=SOLVES)
        seconds = time.process_time() - start
        print(f"depth {depth}: {1 / box.greatest_norm:.5f} to {1 / box.least_norm:.5f}, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (gaps, order, small)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or PARTS:
            PARTS[name]()
