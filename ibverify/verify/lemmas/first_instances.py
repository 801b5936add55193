"""A few small instances of a lemma in exact numbers, which are cheap enough to try before any prover or search."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle, islice

import numpy as np

from ibverify.language.claim import Claim
from ibverify.language.exact import Exact, intervals
from ibverify.language.interpreter import EVALUATION_ERRORS
from ibverify.verify.lemmas.instances import Instance, Sizes, instance_of
from ibverify.verify.lemmas.parameters import Parameters
from ibverify.verify.lemmas.roots import equations_of, solved
from ibverify.verify.lemmas.sizes import SizeSpace

_MOST_INSTANCES = 40
_MOST_WORK = 30_000  # In operations of exact arithmetic.


def first_instances(claim: Claim, rng: np.random.Generator) -> Iterator[Instance]:
    """Yield instances at the smallest sizes in turn.

    The types and the simple hypotheses are built in, and equations are solved. The other hypotheses may fail.
    """
    parameters, equations = Parameters(claim), equations_of(claim)
    movable = [symbol for symbol in parameters.arrays if not symbol.generic]
    smallest = SizeSpace(parameters).first(rng, 12)[:6]
    work = 0
    for sizes in islice(cycle(smallest), _MOST_INSTANCES if parameters.owners else len(smallest)):
        with suppress(*EVALUATION_ERRORS):
            instance, cost = small_instance(parameters, sizes, rng)
            yield solved(instance, parameters.variables, equations, movable) if equations else instance
            work += cost
        if work > _MOST_WORK:
            return


def small_instance(parameters: Parameters, sizes: Sizes, rng: np.random.Generator) -> tuple[Instance, int]:
    """Return a random instance whose free numbers are small multiples of 1/2, with the work that it took to build.

    A variable "for almost all" values gets random decimals, since round numbers may be among its exceptions.
    """
    has_exceptions, free = any(symbol.generic for symbol in parameters.arrays), {}
    for symbol in parameters.owners:
        dims = Exact(sizes).dims(symbol)
        drawn = rng.standard_normal(dims) if has_exceptions else rng.integers(-6, 7, dims) / 2
        free[symbol] = intervals(np.asarray(drawn).tolist())
    exact = Exact(sizes | free)
    instance = instance_of(sizes | parameters.values(exact))
    return instance, exact.work() + sum(value.size for value in free.values())
