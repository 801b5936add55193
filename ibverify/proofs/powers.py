"""What the trusted rules say about the powers in some formulas, for questions to z3 that have no written proof."""

from collections.abc import Iterable
from itertools import combinations, permutations

from ibverify.language import formula as f
from ibverify.language.formula import Formula
from ibverify.language.notation import as_text
from ibverify.proofs import rules
from ibverify.proofs.arithmetic import NormalForms
from ibverify.proofs.proof import RuleUse

_MOST_POWERS = 12


def power_laws(formulas: Iterable[Formula]) -> list[Formula]:
    """Return what the `power_rules` conclude, each under its side conditions."""
    instances = (use.rule.build(*use.arguments) for use in power_rules(formulas))
    return [f.implies(f.all_of(*needs), result) if needs else result for needs, result in instances]


def power_rules(formulas: Iterable[Formula]) -> list[RuleUse]:
    """Return the rules that relate the powers in these formulas. A root counts as a power of 1/2."""
    nodes = sorted({node for part in formulas for node in part.atoms(f.Power, f.Root)}, key=as_text)
    powers: list[f.Term] = [f.Power(*it.args, f.term(1) / 2) if isinstance(it, f.Root) else it for it in nodes]
    powers = [power for power in powers if NormalForms().literal_power(power) is None][:_MOST_POWERS]
    instances = []
    for base, outer in [power.args for power in powers]:
        if isinstance(base, f.Power):
            x, inner = base.args
            instances.append(rules.multiply_exponents(x, inner, outer, f.Times(inner, outer)))
            powers.append(f.Power(x, f.Times(inner, outer)))
    for (x, a), (y, b) in combinations([power.args for power in powers], 2):
        if a == b:
            instances.append(rules.compare_bases(x, y, a))
        if x == y and any(part.atoms(f.Negative) or (part.is_Rational and part < 0) for part in (a, b)):
            instances += [rules.add_exponents(x, a, b), rules.small_powers(f.Power(x, f.Plus(a, b)))]
    for (x, a), (y, b) in permutations([power.args for power in powers], 2):
        if x == y:
            instances.append(rules.compare_exponents(x, a, b))
    return [*map(rules.small_powers, powers), *instances]
