"""A proof for a reader: its objects, its hypotheses and its steps, as text or LaTeX."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.claim import Claim
from ibverify.language.formula import Formula, Node
from ibverify.language.notation import as_latex, as_text, latex_text
from ibverify.proofs.certificates import gap_of
from ibverify.proofs.example import example_values
from ibverify.proofs.proof import Earlier, Identity, Proof, Reason, Rule, RuleUse, Step, Use
from ibverify.proofs.reading import hypotheses_of, meanings_of, model_of, statement_of
from ibverify.proofs.rules import by_signs


@dataclass(frozen=True)
class Line:
    """One line of a printed proof. `label` is "let", "define", "assume", "example" or a step's number.

    Either the formula or the words may be empty.
    """

    label: str
    formula: Node | None = None
    words: str = ""

    def text(self) -> str:
        return "   ".join(filter(None, ("" if self.formula is None else as_text(self.formula), self.words)))

    def latex(self) -> str:
        formula = "" if self.formula is None else rf"\({as_latex(self.formula)}\) "
        return rf"\item[{{{latex_text(self.label)}}}] {formula}\emph{{{latex_text(self.words)}}}"


def with_lemmas(proof: Proof) -> list[Proof]:
    """Return the proof and the lemmas that it rests on. Claims that it uses have proofs of their own to show."""
    found = [proof]
    for each in found:
        for reason in _cited(each):
            if isinstance(reason, Use) and not isinstance(reason.proof.target, Claim) and reason.proof not in found:
                found.append(reason.proof)
    return found


def cited_claims(proof: Proof) -> list[Claim]:
    """Return the claims that the steps of a proof cite, or the steps of its lemmas."""
    uses = (reason for each in with_lemmas(proof) for reason in _cited(each) if isinstance(reason, Use))
    return list(dict.fromkeys(use.proof.target for use in uses if isinstance(use.proof.target, Claim)))


def exposition(proof: Proof) -> list[tuple[str, list[Line]]]:
    """Return the proof as sections with headings: all that it assumes, its steps, and those of each lemma."""
    try:
        return _sections(proof)
    except (lang.ProofError, InputError) as error:
        return [("Proof", [Line("error", words=f"The proof cannot be read: {error}")])]


def _sections(proof: Proof) -> list[tuple[str, list[Line]]]:
    proofs = with_lemmas(proof)
    assumed = [*hypotheses_of(proof), statement_of(proof)]
    formulas = [part for each in proofs for part in (*hypotheses_of(each), *(step.statement for step in _steps(each)))]
    objects = [*_definitions(formulas), *_whole_numbers(assumed), *_meanings(proof)]
    sections = [("Objects", [*objects, *(Line("assume", part) for part in proof.model), *_example(proof)])]
    for each in proofs:
        own = () if each is proof and isinstance(proof.target, Claim) else hypotheses_of(each)
        lines = [Line("assume", part) for part in own if part not in model_of(proof)]
        steps, asides = _steps(each), list[Line]()
        counters = {False: map(str, count(1)), True: (f"a{number}" for number in count(1))}
        labels = [next(counters[step.is_aside]) for step in steps]
        for label, step in zip(labels, steps, strict=True):
            (asides if step.is_aside else lines).append(Line(label, step.statement, _reasons(step, labels)))
        sections.append(("Proof" if each is proof else f"Lemma: {each.target.id}", lines))
        sections += [("Rearranging the sums", asides)] if asides else []
    return [(heading, lines) for heading, lines in sections if lines]


def _cited(proof: Proof) -> list[Reason]:
    return [*(reason for step in proof.steps for reason in step.reasons), *proof.closing]


def _steps(proof: Proof) -> list[Step]:
    return [*proof.steps, Step(statement_of(proof), proof.closing)]


def _whole_numbers(formulas: list[Formula]) -> Iterator[Line]:
    """Yield a line that names the symbols, free or bound, whose values are assumed to be whole numbers."""
    opened = (lang.substitute(part, {}, lang.DEFINITIONS) for part in formulas)
    symbols = {symbol for part in opened for symbol in part.atoms(lang.Local) | lang.free_symbols(part)}
    whole = (s for s in symbols if isinstance(s, lang.Local) and s.whole and not isinstance(s, lang.Index | lang.Fixed))
    names = sorted({symbol.name for symbol in whole})
    if names:
        yield Line("let", None, f"{', '.join(names)} take{'' if names[1:] else 's'} whole values only")


def _meanings(proof: Proof) -> Iterator[Line]:
    """Yield a line for each meaning, and one for the quantities that have none."""
    meanings, plain = meanings_of(proof), []
    for symbol in proof.target.symbols if isinstance(proof.target, Claim) else meanings:
        meaning = meanings.get(symbol, symbol)
        if isinstance(meaning, lang.Terms):
            index, length, entry = meaning.args
            yield Line("let", lang.Every(index, length, f.Equal(lang.Apply(symbol, *index), entry)))
        elif isinstance(symbol, f.Condition):
            yield from [Line("let", meaning, f"be the meaning of {symbol.name}")] if symbol in meanings else []
        elif meaning == symbol:
            plain.append(symbol.name)
        elif as_text(meaning) != symbol.name:
            yield Line("let", f.Equal(symbol, meaning))
    if plain:
        yield Line("let", None, f"{', '.join(plain)}: any one real number" + (" each" if plain[1:] else ""))


def _example(proof: Proof) -> Iterator[Line]:
    """Yield the values with which the model and the hypotheses are shown to be consistent."""
    used = frozenset().union(*map(lang.free_symbols, hypotheses_of(proof)))
    values = (f"{symbol.name} = {as_text(value)}" for symbol, value in example_values(proof).items() if symbol in used)
    text = "; ".join(values)
    if text:
        yield Line("example", None, text)


def _definitions(formulas: list[Formula]) -> Iterator[Line]:
    """Yield a line for each function that the formulas use: first the free ones, then the defined ones."""
    symbols = {symbol for part in formulas for symbol in lang.free_symbols(part) if isinstance(symbol, lang.Family)}
    for symbol in sorted(symbols, key=lambda each: (isinstance(each, lang.Definition | lang.Recursion), each.serial)):
        if isinstance(symbol, lang.Definition):
            parameters, body = symbol.body.args
            yield Line("define", f.Equal(symbol(*parameters), body), symbol.meaning and f"({symbol.meaning})")
        elif isinstance(symbol, lang.Recursion):
            (level, *parameters), step = symbol.step.args
            yield Line("define", f.Equal(lang.Apply(symbol, f.term(0), *parameters), symbol.base.args[1]))
            yield Line("define", f.Equal(lang.Apply(symbol, level + 1, *parameters), step))
        elif symbol.meaning:
            is_named = symbol.meaning.startswith(symbol.name + "(")
            yield Line("let", None, symbol.meaning if is_named else f"{symbol.name}: {symbol.meaning}")


def _reasons(step: Step, labels: list[str]) -> str:
    named = (_reason(reason, labels) for reason in step.reasons)
    return "[" + (", ".join(dict.fromkeys(filter(None, named))) or "arithmetic") + "]"


def _reason(reason: Reason, labels: list[str]) -> str:
    if isinstance(reason, Earlier):
        return f"step {dict(enumerate(labels, start=1)).get(reason.number, reason.number)}"
    if isinstance(reason, RuleUse) and reason.rule is by_signs:
        comparison, factor, total = reason.arguments[:3]
        product = gap_of(comparison) if factor == 1 else f.Times(factor, gap_of(comparison))
        if product == total:
            return "the sign of each term"
        return f"the identity {as_text(f.Equal(product, total))}, and the sign of each term"
    if isinstance(reason, Rule | RuleUse):
        return f"rule {(reason if isinstance(reason, Rule) else reason.rule).name}"
    if isinstance(reason, Use):
        target = reason.proof.target
        return target.id if isinstance(target, Claim) else f"lemma '{target.id}'"
    if isinstance(reason, lang.Fixed):
        return f"definition of {reason.name}"
    return "identity" if isinstance(reason, Identity) else "hypothesis" if isinstance(reason, f.Formula) else ""
