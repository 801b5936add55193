"""Novikoff's bound on the perceptron's mistakes, and a wrong version. Run `ibverify check` or `pytest` on this file."""

from dataclasses import dataclass

import numpy as np
import perceptron_proof as steps

from ibverify.claims import Array, Claim, Draw, Measurement, Paper, Quantity, measures, sqrt

NOVIKOFF = Paper("Novikoff", "On Convergence Proofs for Perceptrons")

mistakes = Quantity("mistakes", "the perceptron's updates, from w = 0")
R_sq = Quantity("R_sq", "the greatest squared norm of a sample")
u_sq = Quantity("u_sq", "the squared norm of a direction u")
score = Quantity("score", "the least y u.x of any sample")
margin = score / sqrt(u_sq)

mistake_bound = Claim(
    id="perceptron.mistakes",
    title="The perceptron makes at most (R / margin)^2 mistakes",
    source=NOVIKOFF.at("Mistake bound"),
    setting=(u_sq > 0, R_sq > 0, mistakes >= 1),
    given=(score > 0,),
    states=mistakes <= R_sq / margin**2,
)
proof = steps.novikoff(mistake_bound, mistakes, R_sq, u_sq, score)

without_the_square = Claim(
    id="perceptron.linear",
    title="The perceptron makes at most R / margin mistakes",
    source=NOVIKOFF.at("Mistake bound without its square"),
    setting=mistake_bound.setting,
    given=mistake_bound.given,
    states=mistakes <= sqrt(R_sq) / margin,
    expected="fails",
)


@dataclass(frozen=True)
class Stream:
    """The rows of z are y·x. Like u they hold whole numbers, so nothing is rounded."""

    z: Array
    u: Array
    passes: int


def streams(draw: Draw) -> Stream:
    """A slab of samples just off the boundary of u, where mistakes are many. At times one is on the wrong side."""
    dim = draw.integer("dim", 1, 5)
    z = np.round(2 * draw.array("z", draw.integer("samples", 1, 8), dim))
    z[:, 0] = draw.integer("height", 1, 3)
    z[-1, 0] *= draw.one_of("side", (1, 1, 1, -1))
    u = np.round(draw.array("tilt", dim) / 2) + 8 * np.eye(dim)[0]
    return Stream(z, u, draw.integer("passes", 1, 50))


@measures(mistake_bound, without_the_square, over=streams)
def perceptron(stream: Stream) -> Measurement:
    z, u = stream.z.astype(int), stream.u.astype(int)
    w, wrong = [np.zeros_like(u)], []
    for _ in range(stream.passes):
        for sample in z:
            if w[-1] @ sample <= 0:
                w.append(w[-1] + sample)
                wrong.append(sample)
    values = {mistakes: len(wrong), R_sq: (z * z).sum(axis=1).max(), u_sq: u @ u, score: (z @ u).min()}
    objects = {steps.T: len(wrong), steps.d: len(u), steps.u: u, steps.z: np.array(wrong), steps.w: np.array(w)}
    return Measurement(values, certified=True, objects=objects)
