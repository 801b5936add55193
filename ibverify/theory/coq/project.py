"""Proofs as the files of a Coq project: the library, the definitions, and one file for each claim and lemma."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ibverify.theory import language as lang
from ibverify.theory.claim import Claim
from ibverify.theory.coq.example import example_theorem
from ibverify.theory.coq.notation import Types, Writer, comment, identifier, library
from ibverify.theory.coq.statement import Statement, definition_text, recursion_text
from ibverify.theory.coq.steps import Translation, parts_of, reasons_of, rules_of
from ibverify.theory.formula import Part
from ibverify.theory.language import ProofError
from ibverify.theory.logic import rules
from ibverify.theory.logic.example import example_values
from ibverify.theory.logic.proof import At, Proof, Use
from ibverify.theory.logic.reading import blaming

DEFINITIONS = "theorems/Definitions.v"
FLAGS = ("-Q", "library", "Ibverify", "-Q", "theorems", "Certified")
"""How Coq finds the project's two folders."""

_LIBRARY_NEEDS = {
    "Language": (),
    "Basics": ("Language",),
    "Powers": ("Basics",),
    "Limits": ("Powers",),
    "Sums": ("Powers",),
    "Waves": ("Sums",),
    "Rules": ("Limits", "Waves"),
}


@dataclass(frozen=True)
class Source:
    """One file. It `needs` other files first, and its `pieces` are its text, each with the place that it stands for."""

    needs: tuple[str, ...]
    pieces: tuple[tuple[str, str], ...]

    @property
    def text(self) -> str:
        return "".join(text + "\n" for _, text in self.pieces)

    def place_of(self, line: int) -> str:
        """Return the step, or the other part of a proof, that a line belongs to."""
        for place, text in self.pieces:
            if (line := line - text.count("\n") - 1) <= 0:
                return place
        return self.pieces[-1][0]


@dataclass
class Project:
    """A project under construction. `declare` each proof, and only then `add` each.

    Every method raises `ProofError`, which names the step, for a proof that cannot be written in Coq.
    """

    sources: dict[str, Source] = field(default_factory=dict)
    statements: dict[Proof, Statement] = field(default_factory=dict)
    theorems: dict[Proof, str] = field(default_factory=dict)
    """The name of each proof's theorem, which is also that of its file."""
    _defined: dict[Part, str] = field(default_factory=dict)
    _types: Types = field(default_factory=Types)
    _open: list[Proof] = field(default_factory=list)

    def declare(self, proof: Proof) -> Statement:
        """Take note of the functions that a proof and its lemmas use, and of their sorts."""
        if proof in self._open:
            raise ProofError(f"{proof.target.id} is used in its own proof.")
        if proof not in self.statements:
            self._open.append(proof)
            try:
                earlier = [self.declare(each) for each in _cited(proof)]
            finally:
                self._open.pop()
            has_gaussians = rules.gaussians_rescale in rules_of(proof) or any(each.has_gaussians for each in earlier)
            with blaming(proof.target.id):
                self._declare_symbols(statement := Statement(proof, has_gaussians))
            self.statements[proof] = statement
        return self.statements[proof]

    def _declare_symbols(self, statement: Statement) -> None:
        proof = statement.proof
        for reason in reasons_of(proof):
            values = reason.values if isinstance(reason, Use) else reason.where if isinstance(reason, At) else None
            for symbol, value in values.items() if isinstance(values, dict) else ():
                self._types.check_value(symbol, value)
        for symbol, value in example_values(proof).items():
            self._types.check_value(symbol, value)
        if statement.has_gaussians:
            self._types.check(rules.gauss(lambda u: u, lambda u: u, 0, 0, 0))
        functions = set()
        for part in parts_of(statement):
            self._types.check(part)
            functions |= {each for each in lang.free_symbols(part) if isinstance(each, lang.Definition | lang.Recursion)}
        for function in sorted(functions - self._defined.keys(), key=lambda each: each.serial):
            body = [function.body] if isinstance(function, lang.Definition) else [function.base, function.step]
            Writer(dict.fromkeys(functions, "f"), self._types).text(lang.Apply(*body))  # It must have a reading.
            self._defined[function] = identifier(function.name, self._defined.values())

    def start(self) -> None:
        """Add the library and the definitions."""
        texts = library()
        for name, needs in _LIBRARY_NEEDS.items():
            pieces = (("the library", texts[f"{name}.v"].rstrip("\n")),)
            self.sources[f"library/{name}.v"] = Source(tuple(f"library/{each}.v" for each in needs), pieces)
        opening = comment("The functions that the theorems speak of.") + "\nFrom Ibverify Require Export Rules.\nSet Warnings \"-non-full-mutual,-non-recursive\".\n"
        self.sources[DEFINITIONS] = Source(("library/Rules.v",), (("the definitions", opening), *self._definitions()))

    def _definitions(self) -> Iterator[tuple[str, str]]:
        for function in sorted(self._defined, key=lambda each: each.serial):
            writer, place = Writer(self._defined, self._types), f"the definition of {function.name}"
            if isinstance(function, lang.Definition):
                yield place, definition_text(writer, function)
            elif function is function.group[-1]:
                yield place, recursion_text(writer, function.group)

    def add(self, proof: Proof) -> str:
        """Translate a proof and the lemmas that it rests on, and return the name of its file."""
        if proof not in self.theorems:
            needs = [self.add(each) for each in _cited(proof)]
            stem = proof.target.id.lower() if isinstance(proof.target, Claim) else f"lemma {proof.target.id.lower()}"
            name = identifier(stem.replace("'", ""), self._defined.values(), self.theorems.values(), ["definitions"])
            self.sources[f"theorems/{name}.v"] = Source((DEFINITIONS, *needs), tuple(self._pieces(proof, name)))
            self.theorems[proof] = name
        return f"theorems/{self.theorems[proof]}.v"

    def _pieces(self, proof: Proof, name: str) -> Sequence[tuple[str, str]]:
        statement, writer, where = self.statements[proof], Writer(self._defined, self._types), proof.target.id
        translation = Translation(statement, writer, lambda p: (f"{self.theorems[p]}.{self.theorems[p]}", self.statements[p]))
        arithmetic: list[tuple[str, str]] = []

        def piece(place: str, text: str) -> tuple[str, str]:
            arithmetic.extend((place, lemma) for lemma in translation.lemmas.pending)
            translation.lemmas.pending.clear()
            return place, text

        with blaming(place := f"{where}, statement"):
            stated = f"Theorem {name} :\n  {statement.text(writer)}.\nProof.\n  {translation.opening()}"
            theorem = [(place, statement.header() + stated)]
        for number, step in enumerate(translation.steps, start=1):
            with blaming(place := f"{where}, step {number}"):
                theorem.append(piece(place, f"  {comment(f'Step {number}')}\n  {translation.step(step)}"))
        theorem.append((where, "Qed."))
        if isinstance(proof.target, Claim):
            with blaming(place := f"{where}, example"):
                stated, tactics = example_theorem(statement, writer, translation.lemmas)
                heading = comment("Some values meet the premises, so the theorem is not empty.")
                theorem.append(piece(place, f"\n{heading}\nTheorem {name}_example :\n  {stated}.\nProof.\n  {tactics}\nQed."))
            theorem.append((where, f"\nPrint Assumptions {name}."))
        imports = [f"From Certified Require {self.theorems[each]}." for each in _cited(proof)]
        guide = comment(f"The theorem {name} follows the lemmas of arithmetic that its steps use.")
        return [(where, "\n".join([guide, "From Certified Require Import Definitions.", *imports, ""])), *arithmetic, *theorem]

    def files(self) -> dict[str, bytes]:
        """Return the project's files by name."""
        listing = "\n".join([" ".join(FLAGS[:3]), " ".join(FLAGS[3:]), *self.sources, ""])
        return {"_CoqProject": listing.encode(), **{name: each.text.encode() for name, each in self.sources.items()}}


def _cited(proof: Proof) -> list[Proof]:
    return list(dict.fromkeys(reason.proof for reason in reasons_of(proof) if isinstance(reason, Use)))
