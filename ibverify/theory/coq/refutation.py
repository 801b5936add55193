"""Finding a Coq script that derives a contradiction from facts about polynomials.

z3 decides such questions but gives no proof, and Coq's `nra` closes only some. So the unknowns are eliminated here
one by one, as by hand: split on a sign, cancel a factor, substitute an equation, combine a lower and an upper bound.
Each move is a product of known signs followed by linear arithmetic, which Coq's `lra` always decides. z3 keeps the
search small by naming the facts that matter.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import combinations_with_replacement, count
from math import prod
from operator import sub

from ibverify.theory.coq.signs import Clause, Junction, Oracle, Polynomial, Relation, Sign, cases, signs_in

_MOST_CASES = 32
_MOST_MOVES = 1500
_MOST_TERMS = 300


@dataclass(frozen=True, eq=False)
class Known:
    """A clause with the Coq term that proves it, in which the named facts `uses` occur. A name uses only itself."""

    clause: Clause
    term: str
    uses: "frozenset[str]"
    derivation: "tuple[Known, ...] | None" = None
    """The facts from which `lra` is to assert it, if anything needs it."""

    @property
    def sign(self) -> Sign:
        assert isinstance(self.clause, Sign)
        return self.clause

    @property
    def polynomial(self) -> Polynomial:
        return self.sign.polynomial


def named(name: str, clause: Clause, derivation: Sequence[Known] | None = None) -> Known:
    """Return the fact of this name."""
    return Known(clause, name, frozenset({name}), None if derivation is None else tuple(derivation))


@dataclass(frozen=True)
class Script:
    """Tactics that close a goal, and the names of the facts that they need."""

    text: str
    uses: frozenset[str]


class _StuckError(Exception):
    """No move leads to a contradiction."""


_Move = Callable[[], Script]


def _together(facts: Sequence[Known]) -> Script:
    term = reduce(
        lambda rest, fact: f"(conj {fact.term} {rest})", reversed(facts[:-1]), facts[-1].term if facts else "I"
    )
    return Script(term, frozenset().union(*(fact.uses for fact in facts)))


def _times(first: Known, second: Known) -> Known:
    """Return the sign of a product, whose first factor is an inequality's."""
    relation, product = second.sign.relation, first.polynomial * second.polynomial
    if relation == "=":
        return _multiple(first.polynomial, second)
    if relation == first.sign.relation == "<":
        return Known(Sign("<", product), f"(times_positive {first.term} {second.term})", first.uses | second.uses)
    terms = (f"(weaken {each.term})" if each.sign.relation == "<" else each.term for each in (first, second))
    return Known(Sign("<=", product), f"(times_nonnegative {' '.join(terms)})", first.uses | second.uses)


def _scaled(positive: Known, fact: Known) -> Known:
    """Return the fact times a positive factor. `lra` multiplies by constants itself."""
    return fact if positive.polynomial.is_constant() else _times(positive, fact)


def _multiple(factor: Polynomial, equation: Known) -> Known:
    return Known(Sign("=", factor * equation.polynomial), f"(times_zero ({factor}) {equation.term})", equation.uses)


def _square(root: Polynomial) -> Known:
    return Known(Sign("<=", root * root), f"(square_sign ({root}))", frozenset())


def _monomial(powers: Sequence[int], signed: dict[int, Known], unknowns: Sequence[Polynomial]) -> Known | None:
    """Return the sign of a product of powers, if each is an even power of an unknown, or any of a `signed` fact."""
    factors: list[Known] = []
    for variable, power in enumerate(map(int, powers)):
        if variable in signed:
            factors += [signed[variable]] * power
        elif power % 2:
            return None
        elif power:
            factors.append(_square(unknowns[variable] ** (power // 2)))
    return reduce(_times, factors)


def _unit(polynomial: Polynomial) -> Polynomial:
    """Return the positive multiple whose leading coefficient is 1 or −1."""
    return polynomial if polynomial.is_zero() else polynomial / abs(polynomial.leading_coefficient())


def _degree(polynomial: Polynomial, variable: int) -> int:
    return int(polynomial.degrees()[variable])


def _leading(polynomial: Polynomial, variable: int) -> tuple[Polynomial, Polynomial]:
    """Return the coefficient of the variable's highest power, and that power."""
    power = polynomial.context().gen(variable) ** _degree(polynomial, variable)
    return polynomial // power, power


def _variables(polynomial: Polynomial) -> list[int]:
    return [variable for variable, degree in enumerate(polynomial.degrees()) if degree > 0]


def _size(fact: Known) -> tuple[int, int]:
    polynomials = [sign.polynomial for sign in signs_in(fact.clause)]
    return max(int(each.total_degree()) for each in polynomials), sum(map(len, polynomials))


def _divided(dividend: Polynomial, divisor: Polynomial, variable: int, positive: Polynomial) -> tuple[int, Polynomial]:
    """Return k and q for which positive^k·dividend − q·divisor has a lower degree in the variable than the divisor.

    `positive` is the divisor's leading coefficient, times a constant of its sign.
    """
    lead, power = _leading(divisor, variable)
    times, quotient = 0, 0 * dividend
    while _degree(dividend, variable) >= _degree(divisor, variable):
        top, higher = _leading(dividend, variable)
        if top % lead != 0:
            times, quotient, dividend, top = times + 1, positive * quotient, positive * dividend, positive * top
        term = top / lead * (higher / power)
        quotient, dividend = quotient + term, dividend - term * divisor
    return times, quotient


@dataclass
class Search:
    """The search for one script."""

    oracle: Oracle = field(default_factory=Oracle)
    _numbers: Iterator[int] = field(default_factory=count)
    _moves_left: int = _MOST_MOVES

    def refute(self, facts: Sequence[Known]) -> Script:
        """Return a script that proves False from the facts. If none is found, Coq's own tactics get the last word."""
        if (core := self._linear_core(facts)) and prod(cases(fact.clause) for fact in core) <= _MOST_CASES:
            return self._linear(core)
        parts = [part for fact in core or facts for part in self._parts(fact)]
        if not core and (obvious := self._obvious(parts)):
            return self._asserting(parts, obvious)
        if not (core := core or self._core(facts, patient=True)):
            return Script("lra.", frozenset())  # There is a counterexample, so this fails.
        with suppress(_StuckError):
            return self._with([], [part for fact in core for part in self._parts(fact)], is_minimal=True)
        needed = _together(core)
        return Script(f"timeout 30 (generalize {needed.text}; clear; intro; (nra || psatz R 4)).", needed.uses)

    def _linear_core(self, facts: Sequence[Known]) -> list[Known] | None:
        core = self.oracle.linear_core([fact.clause for fact in facts])
        return [fact for fact in facts if fact.clause in core] if core else None

    def _core(self, facts: Sequence[Known], patient: bool = False) -> list[Known] | None:
        core = self.oracle.core([fact.clause for fact in sorted(facts, key=_size, reverse=True)], patient=patient)
        return [fact for fact in facts if fact.clause in core] if core else None

    def _linear(self, facts: Sequence[Known]) -> Script:
        needed = _together(facts)
        return Script(f"linear {needed.text}.", needed.uses)

    def _fresh(self, clause: Clause, derivation: Sequence[Known] | None = None) -> Known:
        return named(f"d{next(self._numbers)}", clause, derivation)

    def _derived(self, relation: Relation, polynomial: Polynomial, *derivation: Known) -> Known:
        return self._fresh(Sign(relation, _unit(polynomial)), derivation)

    def _parts(self, fact: Known) -> list[Known]:
        """Return the parts of a fact that must all hold, each in the form that the moves expect."""
        clause = fact.clause
        parts = clause.parts if isinstance(clause, Junction) and clause.is_all else (clause,)
        return [self._fresh(part, [fact]) for part in parts]

    def _with(self, facts: Sequence[Known], derived: Sequence[Known], is_minimal: bool = False) -> Script:
        """Go on with further facts, and assert those that turn out to be needed."""
        return self._asserting(derived, self._refuted([*facts, *derived], is_minimal))

    def _asserting(self, derived: Sequence[Known], script: Script) -> Script:
        for fact in reversed(derived):
            if fact.term in script.uses and fact.derivation is not None:
                needed = _together(fact.derivation)
                text = f"assert ({fact.term} : {fact.clause}) by linear {needed.text}.\n{script.text}"
                script = Script(text, script.uses - fact.uses | needed.uses)
        return script

    def _refuted(self, facts: list[Known], is_minimal: bool = False) -> Script:
        self._moves_left -= 1
        if self._moves_left < 0:
            raise _StuckError
        core = self._linear_core(facts)
        if core and prod(cases(fact.clause) for fact in core) <= _MOST_CASES:
            return self._linear(core)
        if not core:
            if obvious := self._obvious(facts):
                return obvious
            if not (few := facts if is_minimal else self._core(facts)):
                raise _StuckError
            core = self._linear_core([*few, *self._products(few)]) or few
            if core is not few and prod(cases(fact.clause) for fact in core) <= _MOST_CASES:
                return self._linear(core)
        if choices := [fact for fact in core if isinstance(fact.clause, Junction)]:
            return self._chosen(core, choices)
        for move in self._moves(core):
            with suppress(_StuckError):
                return move()
        raise _StuckError

    def _obvious(self, facts: Sequence[Known]) -> Script | None:
        """Look for a fact whose terms are all negative, once it is written in the slacks of the linear bounds."""
        signs = sorted((fact for fact in facts if isinstance(fact.clause, Sign)), key=_size)
        if not signs:
            return None
        unknowns = signs[0].polynomial.context().gens()
        slacks, coordinates = dict[int, Known](), list(unknowns)
        bounds = (fact for fact in signs if fact.sign.relation != "=" and fact.polynomial.total_degree() == 1)
        for bound in sorted(bounds, key=lambda fact: (len(_variables(fact.polynomial)), fact.sign.relation)):
            slack = bound.polynomial.compose(*coordinates)
            if (variable := next((each for each in _variables(slack) if each not in slacks), None)) is not None:
                slacks[variable], own, change = bound, unknowns[variable], list(unknowns)
                change[variable] = own + (own - slack) / slack.derivative(variable)
                coordinates = [each.compose(*change) for each in coordinates]
        for fact in (fact for fact in signs if fact.polynomial.total_degree() > 1):
            shifted = fact.polynomial.compose(*coordinates)
            is_negative = all(coefficient < 0 for coefficient in shifted.coeffs())
            if len(shifted) <= _MOST_TERMS and (
                is_negative or (fact.sign.relation == "=" and min(shifted.coeffs()) > 0)
            ):
                terms = [_monomial(powers, slacks, unknowns) for powers in shifted.monoms() if any(powers)]
                if all(terms) and (core := self._linear_core([fact, *filter(None, terms)])):
                    return self._linear(core)
        return None

    def _products(self, facts: Sequence[Known]) -> list[Known]:
        """Return likely products: of two inequalities, and of an equation with what makes a term of it another's."""
        signs = [fact for fact in facts if isinstance(fact.clause, Sign)]
        bounds = [fact for fact in signs if fact.sign.relation != "="]
        products = [_times(*pair) for pair in combinations_with_replacement(bounds, 2)]
        products = products if sum(len(each.polynomial) for each in products) <= _MOST_TERMS else []
        for equation in (fact for fact in signs if fact not in bounds):
            others = (sign for fact in facts if fact is not equation for sign in signs_in(fact.clause))
            monomials = dict.fromkeys(powers for sign in others for powers in sign.polynomial.monoms())
            quotients = (tuple(map(sub, whole, part)) for part in equation.polynomial.monoms() for whole in monomials)
            factors = dict.fromkeys(powers for powers in quotients if min(powers) >= 0 and any(powers))
            if len(factors) * len(equation.polynomial) <= 4 * _MOST_TERMS:
                products += (_multiple(equation.polynomial.context().term(1, powers), equation) for powers in factors)
        signed = {_variables(fact.polynomial)[0]: fact for fact in bounds if _size(fact) == (1, 1)}
        polynomials = [sign.polynomial for fact in facts for sign in signs_in(fact.clause)]
        monomials = dict.fromkeys(powers for each in polynomials for powers in each.monoms() if sum(powers) > 1)
        return [
            *products,
            *filter(None, (_monomial(each, signed, polynomials[0].context().gens()) for each in monomials)),
        ]

    def _split(self, choice: Known, parts: Sequence[Clause], go_on: Callable[[Known], Script]) -> Script:
        """Go through the parts of a disjunction. One whose script does not need it closes the goal alone."""
        names, branches, uses = [], [], choice.uses
        for case in map(self._fresh, parts):
            script = go_on(case)
            if case.term not in script.uses:
                return script
            names.append(case.term)
            branches.append(f"{{ {script.text} }}")
            uses |= script.uses - case.uses
        pattern = reduce(lambda rest, name: f"[{name}|{rest}]", reversed(names[:-1]), names[-1])
        return Script("\n".join([f"destruct {choice.term} as {pattern}.", *branches]), uses)

    def _chosen(self, facts: list[Known], choices: list[Known]) -> Script:
        """Split the disjunction with the fewest cases that linear arithmetic leaves open."""
        plain = [fact.clause for fact in facts if fact not in choices]

        def parts(choice: Known) -> tuple[Clause, ...]:
            assert isinstance(choice.clause, Junction)
            return choice.clause.parts

        def open_cases(choice: Known) -> int:
            return sum(self.oracle.linear_core([*plain, part]) is None for part in parts(choice))

        best = choices[0]
        if len(choices) > 1:
            best = next((choice for choice in choices if open_cases(choice) <= 1), best)
        rest = [fact for fact in facts if fact is not best]

        def go_on(case: Known) -> Script:
            return (
                self._refuted([*rest, case]) if isinstance(case.clause, Sign) else self._with(rest, self._parts(case))
            )

        return self._split(best, parts(best), go_on)

    def _by_sign(self, facts: list[Known], value: Polynomial, go_on: Callable[[list[Known], Known], Script]) -> Script:
        """Go on with the facts and with one more: that the value is positive, that its negative is, or that it is 0."""
        value = _unit(value)
        if value.is_constant():
            return go_on(facts, named("", Sign("<", value * value)))
        for fact in facts:
            if fact.sign.relation == "<" and _unit(fact.polynomial) in (value, -value):
                return go_on(facts, fact)

        def in_case(case: Known) -> Script:
            core = self._linear_core([*facts, case])
            return self._linear(core) if core else go_on([*facts, case], case)

        signs = Sign("<", value), Sign("<", -value), Sign("=", value)
        return self._split(Known(Junction(False, signs), f"(by_sign ({value}))", frozenset()), signs, in_case)

    def _moves(self, facts: list[Known]) -> Iterator[_Move]:
        """Yield the moves to try. The first kinds lose nothing, so if there is one of those it is the only one."""
        ordered = sorted(facts, key=_size)
        solvable = sorted(
            (
                (_degree(fact.polynomial, variable), int(lead.total_degree()), len(lead), place, variable)
                for place, fact in enumerate(ordered)
                if fact.sign.relation == "="
                for variable in _variables(fact.polynomial)
                for lead in _leading(fact.polynomial, variable)[:1]
            ),
        )
        substitutions = [partial(self._substituted, facts, ordered[each[3]], each[4]) for each in solvable]
        if solvable and solvable[0][:2] == (1, 0):
            yield substitutions[0]
        elif factored := next(self._factors(ordered), None):
            yield partial(self._cancelled, facts, *factored)
        elif solvable and solvable[0][0] == 1:
            yield substitutions[0]
        elif (variable := self._cheapest(facts)) is not None:
            yield partial(self._eliminated, facts, variable, [])
        else:
            for (degree, *_, place, variable), move in zip(solvable, substitutions, strict=True):
                if any(_degree(fact.polynomial, variable) >= degree for fact in facts if fact is not ordered[place]):
                    yield move
            yield from self._relaxations(facts)

    def _factors(self, facts: Iterable[Known]) -> Iterator[tuple[Known, Polynomial]]:
        for fact in facts:
            factors = fact.polynomial.factor()[1]
            if sum(times for _, times in factors) > 1:
                yield fact, min((factor for factor, _ in factors), key=len)

    def _cancelled(self, facts: list[Known], fact: Known, factor: Polynomial) -> Script:
        """Replace a product's sign by those of a factor and of the rest."""

        def go_on(facts: list[Known], case: Known) -> Script:
            others, rest = [each for each in facts if each is not fact], fact.polynomial / case.polynomial
            if case.sign.relation == "=":
                return self._with(others, [self._derived(fact.sign.relation, 0 * rest, fact, _multiple(rest, case))])
            same = Known(fact.clause, f"(same_sign ({rest}) {case.term})", case.uses)
            return self._with(others, [self._derived(fact.sign.relation, rest, fact, same)])

        return self._by_sign(facts, factor, go_on)

    def _shortened(self, facts: list[Known], fact: Known, variable: int, zero: Known) -> Script:
        """Drop a fact's highest power of the variable, whose coefficient is zero."""
        top = prod(_leading(fact.polynomial, variable))
        shorter = self._derived(fact.sign.relation, fact.polynomial - top, fact, _multiple(top / zero.polynomial, zero))
        return self._with([each for each in facts if each is not fact], [shorter])

    def _remainder(self, fact: Known, divisor: Known, variable: int, positive: Known) -> tuple[Known, Polynomial]:
        """Return the fact times a power of `positive`, and its quotient by the divisor."""
        times, quotient = _divided(fact.polynomial, divisor.polynomial, variable, positive.polynomial)
        return reduce(lambda product, _: _times(positive, product), range(times), fact), quotient

    def _substituted(self, facts: list[Known], equation: Known, variable: int) -> Script:
        """Use an equation to lower the other facts' degree in the variable."""
        degree = _degree(equation.polynomial, variable)

        def go_on(facts: list[Known], case: Known) -> Script:
            if case.sign.relation == "=":
                return self._shortened(facts, equation, variable, case)
            kept, derived = [equation] if degree > 1 else [], []
            for fact in (each for each in facts if each is not equation):
                if _degree(fact.polynomial, variable) < degree:
                    kept.append(fact)
                else:
                    scaled, quotient = self._remainder(fact, equation, variable, case)
                    rest = scaled.polynomial - quotient * equation.polynomial
                    derived.append(self._derived(fact.sign.relation, rest, scaled, _multiple(quotient, equation)))
            return self._with(kept, derived)

        return self._by_sign(facts, _leading(equation.polynomial, variable)[0], go_on)

    def _cheapest(self, facts: list[Known]) -> int | None:
        """Return the easiest variable that occurs in inequalities alone, and only in one power."""
        costs = {}
        for variable in sorted({variable for fact in facts for variable in _variables(fact.polynomial)}):
            bounds = [fact for fact in facts if _degree(fact.polynomial, variable) > 0]
            powers = {int(monomial[variable]) for fact in bounds for monomial in fact.polynomial.monoms()} - {0}
            if len(powers) == 1 and all(fact.sign.relation != "=" for fact in bounds):
                leads = [_leading(fact.polynomial, variable)[0] for fact in bounds]
                costs[variable] = sum(len(lead) for lead in leads if not lead.is_constant()), len(bounds)
        return min(costs, key=costs.__getitem__, default=None)

    def _eliminated(self, facts: list[Known], variable: int, signed: list[tuple[Known, Known]]) -> Script:
        """Compare each lower bound on the variable with each upper one, once the sign of each coefficient is known."""
        bounds = [fact for fact in facts if _degree(fact.polynomial, variable) > 0]
        if len(signed) < len(bounds):
            bound = bounds[len(signed)]

            def go_on(facts: list[Known], case: Known) -> Script:
                if case.sign.relation == "=":
                    return self._shortened(facts, bound, variable, case)
                return self._eliminated(facts, variable, [*signed, (bound, case)])

            return self._by_sign(facts, _leading(bound.polynomial, variable)[0], go_on)
        power = _leading(bounds[0].polynomial, variable)[1]
        if power.total_degree() % 2 == 0:
            signed = [*signed, (_square(power.sqrt()), named("", Sign("<", power**0)))]
        slopes = [(bound, case, bound.polynomial // power / case.polynomial) for bound, case in signed]
        derived = []
        for lower, rising, up in (each for each in slopes if each[2].leading_coefficient() > 0):
            for upper, falling, down in (each for each in slopes if each[2].leading_coefficient() < 0):
                total = up * rising.polynomial * upper.polynomial - down * falling.polynomial * lower.polynomial
                relation: Relation = "<" if "<" in (lower.sign.relation, upper.sign.relation) else "<="
                derived.append(self._derived(relation, total, _scaled(rising, upper), _scaled(falling, lower)))
        return self._with([fact for fact in facts if fact not in bounds], derived)

    def _relaxations(self, facts: list[Known]) -> Iterator[_Move]:
        """Yield moves that replace a fact of higher degree by a consequence, which may be too weak."""
        for fact in sorted(facts, key=_size, reverse=True):
            for variable in _variables(fact.polynomial):
                if _degree(fact.polynomial, variable) == 2:
                    yield partial(self._completed, facts, fact, variable)
                for bound in facts:
                    if _degree(bound.polynomial, variable) == 1 < _degree(fact.polynomial, variable):
                        yield partial(self._at_bound, facts, fact, variable, bound)

    def _completed(self, facts: list[Known], fact: Known, variable: int) -> Script:
        """Complete the square: a parabola that opens downward and reaches 0 has a discriminant of at least 0."""
        lead, slope = _leading(fact.polynomial, variable)[0], fact.polynomial.derivative(variable)

        def go_on(facts: list[Known], case: Known) -> Script:
            if case.sign.relation == "=":
                return self._shortened(facts, fact, variable, case)
            others, relation = [each for each in facts if each is not fact], fact.sign.relation
            if relation != "=" and (lead / case.polynomial).leading_coefficient() > 0:
                return self._refuted(others)
            discriminant = slope * slope - 4 * lead * fact.polynomial
            derived = self._derived("<" if relation == "<" else "<=", discriminant, _scaled(case, fact), _square(slope))
            return self._with(others, [derived])

        return self._by_sign(facts, lead, go_on)

    def _at_bound(self, facts: list[Known], fact: Known, variable: int, bound: Known) -> Script:
        """Move the variable to a linear bound. Either the fact still holds there, or it rises away from the bound."""

        def divide(facts: list[Known], case: Known) -> Script:
            if case.sign.relation == "=":
                return self._shortened(facts, bound, variable, case)
            scaled, quotient = self._remainder(fact, bound, variable, case)
            rest, others = scaled.polynomial - quotient * bound.polynomial, [each for each in facts if each is not fact]
            falls = Sign("<=", -quotient)
            relation: Relation = "<" if fact.sign.relation == "<" else "<="

            def go_on(slope: Known) -> Script:
                if slope.clause is falls:
                    return self._with(others, [self._derived(relation, rest, scaled, _times(slope, bound))])
                return self._refuted([*others, slope])

            signs = Sign("<", quotient), falls
            return self._split(Known(Junction(False, signs), f"(by_order ({quotient}))", frozenset()), signs, go_on)

        return self._by_sign(facts, _leading(bound.polynomial, variable)[0], divide)
