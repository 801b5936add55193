"""Looking for an instance on which the sides of a strict inequality, or of !=, are equal.

Such instances have no volume, so neither draws nor descent hit them. Newton's method drives the slack to 0 instead.
The sides of a true statement may also come ever nearer without meeting, as those of tanh(x) < 1 do far out, and those
of exp(x) > 1 + x toward an x = 0 that a hypothesis excludes. So a tie counts only if the points settle on their way to
it, keep their distance from every strict hypothesis, and have neighbours with real slack.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language import slack
from ibverify.language.evaluation import Evaluation, Outcome, Truth
from ibverify.language.formula import Expr, Formula, Node, Shape, is_of_sizes, shape_of
from ibverify.language.interpreter import EVALUATION_ERRORS
from ibverify.language.variables import Typed, TypedLemma
from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.verify.lemmas import starts
from ibverify.verify.lemmas.instances import Instance, Sizes, in_words, values_of
from ibverify.verify.lemmas.landscape import Landscape
from ibverify.verify.lemmas.newton import newton_step
from ibverify.verify.lemmas.proposer import Proposer
from ibverify.verify.lemmas.roots import comparisons_in, equations_of, solved
from ibverify.verify.numerical.error_bars import ExactWithEstimates

_STARTS, _STEPS, _MOST_OPERATIONS, _MOST_CONFIRMED = 96, 70, 400, 4
_CLEAR, _NEAR, _TIED = 1e-4, 1e-7, 1e-13  # The slack of a start, of a point on the way, and of a tie.


def seek_ties(proposer: Proposer, sizes: Sizes) -> None:
    """Propose the ties, and the zeros that leave a term without a value. One that is undecided rules out a pass."""
    states = proposer.claim.states
    if states.atoms(f.Below, f.Above, f.Not, f.Implies):
        _seek(proposer, sizes, states, "The sides of a strict inequality seem to meet", "Try <= or >=.")
    divisors = [it for part in f.conjuncts(states) if isinstance(part, f.Comparison) for it in _never_zero(part)]
    if divisors and math.prod(sizes.values()) <= 2:
        none_is_zero = f.all_of(*(~f.equal(it, 0) for it in dict.fromkeys(divisors)))
        _seek(
            proposer,
            sizes,
            none_is_zero,
            "A logarithm's operand or a divisor seems to be 0",
            "Add a hypothesis that rules this out.",
        )


def require_no_estimated_tie(proposer: Proposer, landscape: Landscape) -> None:
    """Rule out a pass if the sides of a strict inequality overlap anywhere. Estimates never show more than that."""
    claim, trial = proposer.claim, proposer.trial
    parts = [part for part in f.conjuncts(claim.states) if isinstance(part, f.Below | f.Above | f.Not)]
    strict = [f.Equal(*comparison.args) for part in parts for comparison in comparisons_in(part)]
    if not strict:
        return
    for point in landscape.draw(2 * starts.PATTERNS, proposer.rng, special=True):
        proposer.propose(landscape, point)
    for sample in trial.having(Outcome.UNDECIDED):
        at = Evaluation(sample.measurement.values) if sample.measurement else None
        if at and all(at.truth(hypothesis) is Truth.TRUE for hypothesis in claim.hypotheses):
            known = (it for it in strict if all(entry for side in it.args for entry in at.value(side)))
            if any(at.truth(equation) is not Truth.FALSE for equation in known):
                place = in_words(sample.instance, digits=6)
                trial.fall_short(f"The sides of a strict inequality seem to meet at {place}. Try <= or >=.")
                return


def _never_zero(node: Node) -> Iterator[Expr]:
    """Yield each divisor and each operand of a logarithm.

    Only those count that are single numbers, depend on more than the sizes, and stand outside every range.
    """
    if isinstance(node, f.Call):
        yield from _never_zero(f.expansion(node))
    elif not isinstance(node, lang.Binder | f.Indicator):
        if isinstance(node, f.Quotient | f.Logarithm):
            operand = node.args[-1]
            if shape_of(operand) == Shape() and not is_of_sizes(operand):
                yield operand.args[0] if isinstance(operand, f.Magnitude) else operand
        for part in node.args:
            yield from _never_zero(part)


def _seek(proposer: Proposer, sizes: Sizes, statement: Formula, finding: str, remedy: str) -> None:
    """Look for a tie that breaks the statement. If there seems to be one, tell the trial the `finding`."""
    claim, parameters = proposer.claim, proposer.parameters
    term = slack.as_term(statement, for_ties=True)
    try:
        # A matrix of the type pd lies strictly inside a bound, too.
        definite = [_is_definite(symbol) for symbol in parameters.arrays if symbol.type == "pd"]
        landscape = Landscape(parameters, sizes, term, _MOST_OPERATIONS, also_given=definite)
    except EVALUATION_ERRORS:
        return
    if not landscape.tape.has_gradient or landscape.width > 200:
        return
    first = claim.chosen_first if isinstance(claim, TypedLemma) else frozenset()
    movable = [symbol for symbol in parameters.arrays if not symbol.generic and symbol.name not in first]
    is_held = np.repeat([owner not in movable for owner in parameters.owners.values()], landscape.widths)
    survey = landscape.survey(landscape.draw(8 * _STARTS, proposer.rng))
    rows = [row for row in survey.lowest() if survey.height[row] > _CLEAR]
    if not rows or is_held.all():
        return
    points = survey.points[rows[: _STARTS // 2] + proposer.rng.choice(rows, _STARTS // 2).tolist()]
    points += landscape.is_generic * 1e-7 * proposer.rng.standard_normal(points.shape)  # They were rounded.
    ties = _settled_ties(landscape, points, is_held, proposer.rng)
    for point in sorted(ties, key=lambda point: np.abs(np.log(np.abs(point) + (point == 0))).max())[:_MOST_CONFIRMED]:
        with suppress(*EVALUATION_ERRORS):
            instance = _proposed(proposer, landscape, point, is_held, movable)
            exact = ExactWithEstimates(values_of(instance, parameters.variables))
            if exact.value(term).item().floats()[0] < 1000 * _TIED:
                place = in_words(instance, digits=6)
                proposer.trial.fall_short(f"{finding} near {place}, which ball arithmetic cannot settle. {remedy}")
                return


def _is_definite(symbol: Typed) -> Formula:
    """State that a matrix keeps its distance both from the singular matrices of its own scale and from 0."""
    matrix = f.over_items(symbol) if symbol.shape.is_list else None
    item = matrix.args[2] if matrix else symbol
    is_inside = f.Smaller(f.Definiteness(item) / f.Trace(item), f.Trace(item)) > 0
    return lang.Every(*matrix.args[:2], is_inside) if matrix else is_inside


def _settled_ties(
    landscape: Landscape, points: Array, is_held: NDArray[np.bool_], rng: np.random.Generator
) -> list[Array]:
    """Run Newton's method from these points, and return the ties on which it settles."""

    def residuals(batch: Tensor) -> Tensor:
        height, margins = landscape.heights(batch)
        return torch.cat([height[:, None], margins.clamp(max=0)], 1)

    near, ties = np.full_like(points, np.nan), np.full_like(points, np.nan)
    for _ in range(_STEPS):
        points = newton_step(residuals, points, is_held)
        with torch.no_grad():
            worst = residuals(tensor(points)).abs().amax(1).cpu().numpy()
        for found, level in ((near, _NEAR), (ties, _TIED)):
            is_new = (worst < level) & np.isnan(found[:, 0])
            found[is_new] = points[is_new]
    has_settled = np.abs(ties - near).max(axis=1) < 0.05 * (1 + np.abs(ties).max(axis=1))
    near, ties = near[has_settled], ties[has_settled]
    if not len(ties):
        return []
    before, after = (_strict_margins(landscape, each) for each in (near, ties))
    is_inside = ((after > 0.7 * before) & (after > 1e-6)).all(axis=1)
    steps = 0.05 * (np.abs(ties) + 0.2) * rng.standard_normal((9, *ties.shape)) * ~is_held
    with torch.no_grad():
        around = [landscape.heights(tensor(ties + step))[0].abs().cpu().numpy() for step in steps]
    return list(ties[is_inside & (np.nan_to_num(around).max(axis=0) > _NEAR)])


def _strict_margins(landscape: Landscape, points: Array) -> Array:
    with torch.no_grad():
        return landscape.heights(tensor(points))[1].cpu().numpy()[:, landscape.is_strict]


def _proposed(
    proposer: Proposer, landscape: Landscape, point: Array, is_held: NDArray[np.bool_], movable: list[Typed]
) -> Instance:
    """Propose a tie in round numbers, and then as the root of an equation. Return it unrounded, if neither refutes."""
    simple = np.array([float(Fraction(entry).limit_denominator(20)) for entry in point])
    for rounder in (simple, *(starts.rounded(point.round(digits + 2), digits) for digits in (1, 2, 3, 4, 5))):
        proposer.propose(landscape, np.where(is_held, point, rounder))
    claim, variables = proposer.claim, proposer.parameters.variables
    for rounder in (starts.rounded(point, 2), point):
        instance = landscape.instance(np.where(is_held, point, rounder))
        for comparison in comparisons_in(claim.states):
            met = solved(instance, variables, [*equations_of(claim), comparison], movable)
            if met != instance:
                proposer.trial.probe(proposer.measured(met))
    return instance
