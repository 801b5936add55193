"""Novikoff's proof of the bound in perceptron_claims.py, for any dimension and any number of mistakes.

Each mistake adds at least `score` to u·w and at most `R_sq` to w·w. Cauchy-Schwarz compares the two.
"""

from ibverify.claims import Claim, Proof, Quantity, equal, implies, language, rules, total

every = language.every
T, d = language.Count("T", "the number of mistakes"), language.Count("d", "the dimension")
u = language.Family("u", "the direction")
z = language.Family("z", "z(t) is y·x for the sample of mistake t", arity=2)
w = language.Family("w", "w(t) is the weight vector after t mistakes", arity=2)


def dot(a, b):
    return total(d, lambda j: a(j) * b(j))


def row(matrix, t):
    return lambda j: matrix(t, j)


def novikoff(claim: Claim, mistakes: Quantity, R_sq: Quantity, u_sq: Quantity, score: Quantity) -> Proof:
    """Return the proof of the mistake bound, which is stated in these quantities."""
    starts = every(d, lambda j: equal(w(0, j), 0))
    updates = every(T, lambda t: every(d, lambda j: equal(w(t + 1, j), w(t, j) + z(t, j))))
    errs = every(T, lambda t: dot(row(w, t), row(z, t)) <= 0)
    samples = every(T, lambda t: (dot(row(z, t), row(z, t)) <= R_sq) & (dot(u, row(z, t)) >= score))
    example = {T: 1, d: 1, R_sq: 1, score: 1, u: lambda j: 1, z: lambda t, j: 1, w: lambda t, j: t}
    proof = Proof(claim, {mistakes: T, u_sq: dot(u, u)}, (d >= 1, starts, updates, errs, samples), example)

    def along(t):
        return dot(u, row(w, t))

    def size(t):
        return dot(row(w, t), row(w, t))

    def bounded(t):
        return (along(t) >= t * score) & (size(t) <= t * R_sq)

    def after_a_mistake(t):
        sample = row(z, t)
        progress = rules.termwise(equal(along(t + 1), along(t) + dot(u, sample)))
        growth = rules.termwise(equal(size(t + 1), size(t) + 2 * dot(row(w, t), sample) + dot(sample, sample)))
        return implies(bounded(t), bounded(t + 1)), updates, errs, samples, progress, growth

    first = proof.have(bounded(0), starts, rules.termwise(equal(along(0), 0)), rules.termwise(equal(size(0), 0)))
    last = proof.have(bounded(T), first, proof.each(T, after_a_mistake), rules.induction(every(T, bounded)))
    proof.note(dot(u, u) > 0, dot(u, u) > 0)
    squared = proof.have(T * score**2 <= R_sq * dot(u, u), last, rules.cauchy_schwarz(d, u, row(w, T)))
    return proof.qed(squared)
