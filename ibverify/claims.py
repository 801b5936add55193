"""All that a file of your own claims needs: to state them, to measure them, and to prove them."""

from ibverify.errors import DisagreementError, SolverError, UnavailableError
from ibverify.language import binders as language
from ibverify.language import building as arrays
from ibverify.language.claim import Claim, Erratum, Expectation, Kind, Paper, Severity
from ibverify.language.formula import (
    Condition,
    Quantity,
    all_of,
    any_of,
    ceil,
    cos,
    equal,
    exp,
    floor,
    implies,
    indicator,
    larger,
    least,
    log,
    pi,
    sin,
    smaller,
    sqrt,
    total,
)
from ibverify.numerics.arrays import Array
from ibverify.proofs import rules
from ibverify.proofs.delegation import FoundProof
from ibverify.proofs.proof import Entries, Lemma, Proof, at, identity
from ibverify.theory import training_run as run
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, around, between, covering, exact, rounded, sample_mean
from ibverify.verify.training_runs import training_runs

__all__ = [
    "Array",
    "Claim",
    "Condition",
    "DisagreementError",
    "Draw",
    "Entries",
    "Erratum",
    "Expectation",
    "FoundProof",
    "Kind",
    "Lemma",
    "Measurement",
    "Paper",
    "Proof",
    "Quantity",
    "Severity",
    "SolverError",
    "UnavailableError",
    "all_of",
    "any_of",
    "around",
    "arrays",
    "at",
    "between",
    "ceil",
    "cos",
    "covering",
    "equal",
    "exact",
    "exp",
    "floor",
    "identity",
    "implies",
    "indicator",
    "language",
    "larger",
    "least",
    "log",
    "measures",
    "pi",
    "rounded",
    "rules",
    "run",
    "sample_mean",
    "sin",
    "smaller",
    "sqrt",
    "total",
    "training_runs",
]
