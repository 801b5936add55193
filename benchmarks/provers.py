"""The prover for polynomials, fractions and roots, against plain z3 and Triple-SOS. Times are CPU seconds.

python benchmarks/provers.py ours|z3|triples [held_out|development] [PREFIX]

The inequalities come from three public sets. From each, those that its keeper has not marked as special, that have at
most 8 variables and that are algebraic were sorted by the SHA-256 of their names. The first 14 are held out, and the
next 20 are for development. Where a statement divides, its hypotheses are strict, and a divisor that might still be 0
is given not to be. None was dropped for being hard, or for being false as the set words it.

Each problem has 10 seconds, after all imports. Our time includes the checker's. Triple-SOS is under the GPL and is no
dependency: install it apart, with `pip install --no-deps --target FOLDER triples`, and put FOLDER on PYTHONPATH.
"""

import multiprocessing
import operator
import signal
import statistics
import sys
import time
from pathlib import Path

import sympy
import z3

from ibverify.language import formula as f
from ibverify.language.binders import Variable
from ibverify.language.lemmas.clauses import read_lemmas
from ibverify.proofs.checker import Checker
from ibverify.proofs.proof import Lemma
from ibverify.proofs.provers.scalar import prove_scalar

FOLDER = Path(__file__).parent / "inequalities"
SECONDS = 10
ARITHMETIC = {
    f.Plus: operator.add,
    f.Minus: operator.sub,
    f.Times: operator.mul,
    f.Quotient: operator.truediv,
    f.Negative: operator.neg,
    f.Magnitude: abs,
}
WARM_UP = "for a, b: real; given a > 0, b > 0; show a^4 + b^4 + 2 - 4 * a * b >= 0"


def over_variables(typed):
    """Return a lemma about real numbers in the form that provers take."""
    names = {symbol: Variable(symbol.name) for symbol in typed.symbols}
    return Lemma(typed.id, typed.states.xreplace(names), tuple(part.xreplace(names) for part in typed.hypotheses))


def by_us(lemma):
    proof = prove_scalar(lemma)
    return proof is not None and bool(Checker().check(proof))


def by_z3(lemma):
    solver = z3.SolverFor("QF_NRA")
    operators = {
        **ARITHMETIC,
        f.Smaller: lambda a, b: z3.If(a <= b, a, b),
        f.Larger: lambda a, b: z3.If(a >= b, a, b),
        f.AtLeast: operator.ge,
        f.Above: operator.gt,
        f.Equal: operator.eq,
        f.Not: z3.Not,
    }

    def read(node):
        if not node.args:
            return z3.Q(node.p, node.q) if node.is_Rational else z3.Real(node.name)
        if type(node) in operators:
            return operators[type(node)](*map(read, node.args))
        base, exponent = read(node.args[0]), node.args[1] if isinstance(node, f.Power) else sympy.S.Half
        if exponent.q > 1:
            root = z3.Real(f"root {exponent.q} of {node.args[0]!r}")
            solver.add(root >= 0, z3.Product([root] * exponent.q) == base)
            base = root
        power = z3.Product([base] * abs(exponent.p))
        return power if exponent > 0 else 1 / power

    solver.add([*map(read, lemma.hypotheses), z3.Not(read(lemma.states))])
    return solver.check() == z3.unsat


def by_triples(lemma):
    from triples import sum_of_squares

    operators = {**ARITHMETIC, f.Power: operator.pow, f.Root: sympy.sqrt, f.Smaller: sympy.Min, f.Larger: sympy.Max}

    def read(node):
        if not node.args:
            return node if node.is_Rational else sympy.Symbol(node.name)
        return operators[type(node)](*map(read, node.args))

    signs = [read(part.args[0]) for part in lemma.hypotheses if isinstance(part, f.AtLeast | f.Above)]
    equations = [read(part.args[0]) for part in lemma.hypotheses if isinstance(part, f.Equal)]
    return sum_of_squares(read(lemma.states.args[0]), signs, equations) is not None


def timed(prover, lemma):
    """Return whether the lemma is proved, and the time taken, in a process that ends when its time is up."""
    context = multiprocessing.get_context("fork")
    answer = context.Array("d", [0, SECONDS])

    def work():
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        start = time.process_time()
        try:
            answer[0] = prover(lemma)
        finally:
            answer[1] = time.process_time() - start

    process = context.Process(target=work)
    process.start()
    process.join()
    return bool(answer.get_obj()[0]), answer.get_obj()[1]


def main(name, part="held_out", prefix=""):
    prover = {"ours": by_us, "z3": by_z3, "triples": by_triples}[name]
    prover(over_variables(read_lemmas(WARM_UP)[0]))
    results = []
    for lemma in read_lemmas((FOLDER / f"{part}.lemmas").read_text("utf-8")):
        if lemma.id.startswith(prefix):
            is_proved, seconds = timed(prover, over_variables(lemma))
            results.append((is_proved, seconds))
            print(f"{lemma.id:32} {'proved' if is_proved else '-':8} {seconds:6.3f}", flush=True)
    proved, times = zip(*results, strict=True)
    print(f"{name}: {sum(proved)} of {len(proved)} proved, median {statistics.median(times):.3f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
