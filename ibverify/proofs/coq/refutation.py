"""Finding a Coq script that derives a contradiction from facts about polynomials.

z3 decides such questions but gives no proof, and Coq's `nra` closes only some. So the unknowns are eliminated here
one by one, as by hand: split on a sign, cancel a factor, substitute an equation, combine a lower and an upper bound,
complete a square, or put the unknowns in order.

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

from ibverify.errors import IbverifyError
from ibverify.proofs.coq.cones import Cone, Cuts, cone_of, cuts_for
from ibverify.proofs.coq.known import Known, Script, monomial, multiple, named, scaled_by, square, times, together
from ibverify.proofs.coq.signs import Clause, Junction, Oracle, Polynomial, Relation, Sign, cases, signs_in
from ibverify.proofs.division import degree_in, leading, pseudo_divided

_MOST_CASES = 32
_MOST_MOVES = 1500
_MOST_TERMS = 300
_MOST_SIDES = 4


class _StuckError(IbverifyError):
    """No move leads to a contradiction."""


_Move = Callable[[], Script]


def _unit(polynomial: Polynomial) -> Polynomial:
    """Return the positive multiple whose leading coefficient is 1 or −1."""
    return polynomial if polynomial.is_zero() else polynomial / abs(polynomial.leading_coefficient())


def _variables(polynomial: Polynomial) -> list[int]:
    return [variable for variable, degree in enumerate(polynomial.degrees()) if degree > 0]


def _size(fact: Known) -> tuple[int, int]:
    polynomials = [sign.polynomial for sign in signs_in(fact.clause)]
    return max(int(each.total_degree()) for each in polynomials), sum(map(len, polynomials))


def _slacks(facts: Sequence[Known]) -> tuple[dict[int, Known], list[Polynomial]]:
    """Let the slacks of linear bounds take the places of variables. Return the bounds, and each variable in those."""
    unknowns = facts[0].polynomial.context().gens()
    slacks, coordinates = dict[int, Known](), list(unknowns)
    bounds = (fact for fact in facts if fact.sign.relation != "=" and fact.polynomial.total_degree() == 1)
    for bound in sorted(bounds, key=lambda fact: (len(_variables(fact.polynomial)), fact.sign.relation)):
        slack = bound.polynomial.compose(*coordinates)
        variable = next((each for each in _variables(slack) if each not in slacks), None)
        if variable is not None:
            slacks[variable], own, change = bound, unknowns[variable], list(unknowns)
            change[variable] = own + (own - slack) / slack.derivative(variable)
            coordinates = [each.compose(*change) for each in coordinates]
    return slacks, coordinates


@dataclass
class Search:
    """The search for one script."""

    oracle: Oracle = field(default_factory=Oracle)
    _numbers: Iterator[int] = field(default_factory=count)
    _moves_left: int = _MOST_MOVES

    def refute(self, facts: Sequence[Known]) -> Script:
        """Return a script that proves False from the facts. If none is found, Coq's own tactics get the last word."""
        core = self._linear_core(facts)
        if core and prod(cases(fact.clause) for fact in core) <= _MOST_CASES:
            return self._linear(core)
        parts = [part for fact in core or facts for part in self._parts(fact)]
        obvious = None if core else self._obvious(parts)
        if obvious:
            return self._asserting(parts, obvious)
        core = core or self._core(facts, patient=True)
        if not core:
            return Script("lra.", frozenset())  # There is a counterexample, so this fails.
        with suppress(_StuckError):
            return self._with([], [part for fact in core for part in self._parts(fact)], is_minimal=True)
        needed = together(core)
        return Script(f"timeout 20 (generalize {needed.text}; clear; intro; (nra || psatz R 4)).", needed.uses)

    def _linear_core(self, facts: Sequence[Known]) -> list[Known] | None:
        core = self.oracle.linear_core([fact.clause for fact in facts])
        return [fact for fact in facts if fact.clause in core] if core else None

    def _core(self, facts: Sequence[Known], patient: bool = False) -> list[Known] | None:
        core = self.oracle.core([fact.clause for fact in sorted(facts, key=_size, reverse=True)], patient=patient)
        return [fact for fact in facts if fact.clause in core] if core else None

    def _linear(self, facts: Sequence[Known]) -> Script:
        needed = together(facts)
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
                needed = together(fact.derivation)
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
            obvious = self._obvious(facts)
            if obvious:
                return obvious
            few = facts if is_minimal else self._core(facts)
            if not few:
                raise _StuckError
            core = self._linear_core([*few, *self._products(few)]) or few
            if core is not few and prod(cases(fact.clause) for fact in core) <= _MOST_CASES:
                return self._linear(core)
        choices = [fact for fact in core if isinstance(fact.clause, Junction)]
        if choices:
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
        unknowns, (slacks, coordinates) = signs[0].polynomial.context().gens(), _slacks(signs)
        for fact in (fact for fact in signs if fact.polynomial.total_degree() > 1):
            shifted = fact.polynomial.compose(*coordinates)
            is_negative = all(coefficient < 0 for coefficient in shifted.coeffs())
            if len(shifted) <= _MOST_TERMS and (
                is_negative or (fact.sign.relation == "=" and min(shifted.coeffs()) > 0)
            ):
                terms = [monomial(powers, slacks, unknowns) for powers in shifted.monoms() if any(powers)]
                core = self._linear_core([fact, *filter(None, terms)]) if all(terms) else None
                if core:
                    return self._linear(core)
        return None

    def _products(self, facts: Sequence[Known]) -> list[Known]:
        """Return likely products: of two inequalities, and of an equation with what makes a term of it another's."""
        signs = [fact for fact in facts if isinstance(fact.clause, Sign)]
        bounds = [fact for fact in signs if fact.sign.relation != "="]
        products = [times(*pair) for pair in combinations_with_replacement(bounds, 2)]
        products = products if sum(len(each.polynomial) for each in products) <= _MOST_TERMS else []
        for equation in (fact for fact in signs if fact not in bounds):
            others = (sign for fact in facts if fact is not equation for sign in signs_in(fact.clause))
            monomials = dict.fromkeys(powers for sign in others for powers in sign.polynomial.monoms())
            quotients = (tuple(map(sub, whole, part)) for part in equation.polynomial.monoms() for whole in monomials)
            factors = dict.fromkeys(powers for powers in quotients if min(powers) >= 0 and any(powers))
            if len(factors) * len(equation.polynomial) <= 4 * _MOST_TERMS:
                products += (multiple(equation.polynomial.context().term(1, powers), equation) for powers in factors)
        signed = {_variables(fact.polynomial)[0]: fact for fact in bounds if _size(fact) == (1, 1)}
        polynomials = [sign.polynomial for fact in facts for sign in signs_in(fact.clause)]
        monomials = dict.fromkeys(powers for each in polynomials for powers in each.monoms() if sum(powers) > 1)
        return [
            *products,
            *filter(None, (monomial(each, signed, polynomials[0].context().gens()) for each in monomials)),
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
                (degree_in(fact.polynomial, variable), int(lead.total_degree()), len(lead), place, variable)
                for place, fact in enumerate(ordered)
                if fact.sign.relation == "="
                for variable in _variables(fact.polynomial)
                for lead in leading(fact.polynomial, variable)[:1]
            ),
        )
        substitutions = [partial(self._substituted, facts, ordered[each[3]], each[4]) for each in solvable]
        if solvable and solvable[0][:2] == (1, 0):
            yield substitutions[0]
            return
        factored = next(self._factors(ordered), None)
        variable = None if factored or (solvable and solvable[0][0] == 1) else self._cheapest(facts)
        if factored:
            yield partial(self._cancelled, facts, *factored)
        elif solvable and solvable[0][0] == 1:
            yield substitutions[0]
        elif variable is not None:
            yield partial(self._eliminated, facts, variable, [])
        else:
            for (degree, *_, place, variable), move in zip(solvable, substitutions, strict=True):
                if any(degree_in(fact.polynomial, variable) >= degree for fact in facts if fact is not ordered[place]):
                    yield move
            yield from self._relaxations(facts)
            curved = (fact for fact in ordered[::-1] if fact.sign.relation != "=" and _size(fact)[0] > 1)
            yield from (partial(self._subdivided, facts, fact) for fact in curved)

    def _factors(self, facts: Iterable[Known]) -> Iterator[tuple[Known, Polynomial]]:
        for fact in facts:
            factors = fact.polynomial.factor()[1]
            if sum(power for _, power in factors) > 1:
                yield fact, min((factor for factor, _ in factors), key=len)

    def _cancelled(self, facts: list[Known], fact: Known, factor: Polynomial) -> Script:
        """Replace a product's sign by those of a factor and of the rest."""

        def go_on(facts: list[Known], case: Known) -> Script:
            others, rest = [each for each in facts if each is not fact], fact.polynomial / case.polynomial
            if case.sign.relation == "=":
                return self._with(others, [self._derived(fact.sign.relation, 0 * rest, fact, multiple(rest, case))])
            same = Known(fact.clause, f"(same_sign ({rest}) {case.term})", case.uses)
            return self._with(others, [self._derived(fact.sign.relation, rest, fact, same)])

        return self._by_sign(facts, factor, go_on)

    def _shortened(self, facts: list[Known], fact: Known, variable: int, zero: Known) -> Script:
        """Drop a fact's highest power of the variable, whose coefficient is zero."""
        top = prod(leading(fact.polynomial, variable))
        shorter = self._derived(fact.sign.relation, fact.polynomial - top, fact, multiple(top / zero.polynomial, zero))
        return self._with([each for each in facts if each is not fact], [shorter])

    def _remainder(self, fact: Known, divisor: Known, variable: int, positive: Known) -> tuple[Known, Polynomial]:
        """Return the fact times a power of `positive`, and its quotient by the divisor."""
        repeats, quotient = pseudo_divided(fact.polynomial, divisor.polynomial, variable, positive.polynomial)
        return reduce(lambda product, _: times(positive, product), range(repeats), fact), quotient

    def _substituted(self, facts: list[Known], equation: Known, variable: int) -> Script:
        """Use an equation to lower the other facts' degree in the variable."""
        degree = degree_in(equation.polynomial, variable)

        def go_on(facts: list[Known], case: Known) -> Script:
            if case.sign.relation == "=":
                return self._shortened(facts, equation, variable, case)
            kept, derived = [equation] if degree > 1 else [], []
            for fact in (each for each in facts if each is not equation):
                if degree_in(fact.polynomial, variable) < degree:
                    kept.append(fact)
                else:
                    scaled, quotient = self._remainder(fact, equation, variable, case)
                    rest = scaled.polynomial - quotient * equation.polynomial
                    derived.append(self._derived(fact.sign.relation, rest, scaled, multiple(quotient, equation)))
            return self._with(kept, derived)

        return self._by_sign(facts, leading(equation.polynomial, variable)[0], go_on)

    def _cheapest(self, facts: list[Known]) -> int | None:
        """Return the easiest variable that occurs in inequalities alone, and only in one power."""
        costs = {}
        for variable in sorted({variable for fact in facts for variable in _variables(fact.polynomial)}):
            bounds = [fact for fact in facts if degree_in(fact.polynomial, variable) > 0]
            powers = {int(term[variable]) for fact in bounds for term in fact.polynomial.monoms()} - {0}
            if len(powers) == 1 and all(fact.sign.relation != "=" for fact in bounds):
                leads = [leading(fact.polynomial, variable)[0] for fact in bounds]
                costs[variable] = sum(len(lead) for lead in leads if not lead.is_constant()), len(bounds)
        return min(costs, key=costs.__getitem__, default=None)

    def _eliminated(self, facts: list[Known], variable: int, signed: list[tuple[Known, Known]]) -> Script:
        """Compare each lower bound on the variable with each upper one, once the sign of each coefficient is known."""
        bounds = [fact for fact in facts if degree_in(fact.polynomial, variable) > 0]
        if len(signed) < len(bounds):
            bound = bounds[len(signed)]

            def go_on(facts: list[Known], case: Known) -> Script:
                if case.sign.relation == "=":
                    return self._shortened(facts, bound, variable, case)
                return self._eliminated(facts, variable, [*signed, (bound, case)])

            return self._by_sign(facts, leading(bound.polynomial, variable)[0], go_on)
        power = leading(bounds[0].polynomial, variable)[1]
        if power.total_degree() % 2 == 0:
            signed = [*signed, (square(power.sqrt()), named("", Sign("<", power**0)))]
        slopes = [(bound, case, bound.polynomial // power / case.polynomial) for bound, case in signed]
        derived = []
        for lower, rising, up in (each for each in slopes if each[2].leading_coefficient() > 0):
            for upper, falling, down in (each for each in slopes if each[2].leading_coefficient() < 0):
                total = up * rising.polynomial * upper.polynomial - down * falling.polynomial * lower.polynomial
                relation: Relation = "<" if "<" in (lower.sign.relation, upper.sign.relation) else "<="
                derived.append(self._derived(relation, total, scaled_by(rising, upper), scaled_by(falling, lower)))
        return self._with([fact for fact in facts if fact not in bounds], derived)

    def _relaxations(self, facts: list[Known]) -> Iterator[_Move]:
        """Yield moves that replace a fact of higher degree by a consequence, which may be too weak."""
        for fact in sorted(facts, key=_size, reverse=True):
            for variable in _variables(fact.polynomial):
                if degree_in(fact.polynomial, variable) == 2:
                    yield partial(self._completed, facts, fact, variable)
                for bound in facts:
                    if degree_in(bound.polynomial, variable) == 1 < degree_in(fact.polynomial, variable):
                        yield partial(self._at_bound, facts, fact, variable, bound)

    def _completed(self, facts: list[Known], fact: Known, variable: int) -> Script:
        """Complete the square: a parabola that opens downward and reaches 0 has a discriminant of at least 0."""
        lead, slope = leading(fact.polynomial, variable)[0], fact.polynomial.derivative(variable)

        def go_on(facts: list[Known], case: Known) -> Script:
            if case.sign.relation == "=":
                return self._shortened(facts, fact, variable, case)
            others, relation = [each for each in facts if each is not fact], fact.sign.relation
            if relation != "=" and (lead / case.polynomial).leading_coefficient() > 0:
                return self._refuted(others)
            discriminant = slope * slope - 4 * lead * fact.polynomial
            reasons = scaled_by(case, fact), square(slope)
            derived = self._derived("<" if relation == "<" else "<=", discriminant, *reasons)
            with suppress(_StuckError):
                return self._with(others, [derived])
            for bound in (each for each in others if _size(each)[0] == 1 == degree_in(each.polynomial, variable)):
                with suppress(_StuckError):
                    return at_vertex_or_bound(others, derived, bound)
            raise _StuckError

        def at_vertex_or_bound(others: list[Known], discriminant: Known, bound: Known) -> Script:
            """Either the parabola rises away from a bound on the variable, or it is highest at that bound."""

            def in_case(rise: Known) -> Script:
                if rise.sign.relation == "<":
                    return self._with([*others, rise], [discriminant])
                return self._at_bound([*others, fact, rise], fact, variable, bound)

            rate = bound.polynomial.derivative(variable)
            return self._by_order((slope - 2 * lead * bound.polynomial / rate) / rate, in_case)

        return self._by_sign(facts, lead, go_on)

    def _at_bound(self, facts: list[Known], fact: Known, variable: int, bound: Known) -> Script:
        """Move the variable to a linear bound. Either the fact still holds there, or it rises away from the bound."""

        def divide(facts: list[Known], case: Known) -> Script:
            if case.sign.relation == "=":
                return self._shortened(facts, bound, variable, case)
            scaled, quotient = self._remainder(fact, bound, variable, case)
            rest, others = scaled.polynomial - quotient * bound.polynomial, [each for each in facts if each is not fact]
            relation: Relation = "<" if fact.sign.relation == "<" else "<="

            def go_on(slope: Known) -> Script:
                if slope.sign.relation == "<=":
                    return self._with(others, [self._derived(relation, rest, scaled, times(slope, bound))])
                return self._refuted([*others, slope])

            return self._by_order(quotient, go_on)

        return self._by_sign(facts, leading(bound.polynomial, variable)[0], divide)

    def _subdivided(self, facts: list[Known], fact: Known) -> Script:
        """Give each variable a sign, and cut the space into cones in which the fact has no positive term."""
        slacks, coordinates = _slacks(facts)
        shifted, one = fact.polynomial.compose(*coordinates), fact.polynomial**0
        variables = _variables(shifted)
        if len(variables) > _MOST_SIDES:
            raise _StuckError
        unsigned = [each for each in variables if each not in slacks]
        if unsigned:
            value = one.context().gen(unsigned[0])
            return self._by_order(value, lambda case: self._subdivided([*facts, case], fact))
        bounds = [each for each in facts if _size(each)[0] <= 1]

        def is_empty(sides: Sequence[Known]) -> bool:
            return self._linear_core([*bounds, *sides]) is not None

        sides = [*(slacks[each] for each in variables), Known(Sign("<", one), "Rlt_0_1", frozenset())]
        cone = cone_of(shifted, variables, sides)
        cuts = cuts_for(cone, is_empty)
        if cuts is None:
            raise _StuckError
        return self._within(cone, cuts, [fact, *bounds])

    def _within(self, cone: Cone, cuts: Cuts, facts: list[Known]) -> Script:
        """Make the first of the cuts, or close the goal in a cone that needs none."""
        if not cuts:
            core = self._linear_core([*facts, *cone.sides]) or self._linear_core([*facts, *cone.terms()])
            if not core:
                raise _StuckError
            return self._linear(core)

        above, below = cuts

        def go_on(case: Known) -> Script:
            pair = above if case.sign.relation == "<" else below
            return self._within(cone.part(*pair, case), cuts[pair], facts)

        return self._by_order(cone.gap(*above), go_on)

    def _by_order(self, value: Polynomial, go_on: Callable[[Known], Script]) -> Script:
        """Go on with the fact that the value is positive, and then with the fact that its negative is at least 0."""
        signs = Sign("<", value), Sign("<=", -value)
        return self._split(Known(Junction(False, signs), f"(by_order ({value}))", frozenset()), signs, go_on)
