"""Proofs as the files of a Coq project: the library, the definitions, and one file for each claim and lemma."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ibverify.language import binders as lang
from ibverify.language.binders import ProofError
from ibverify.language.claim import Claim
from ibverify.language.formula import Named, Node
from ibverify.proofs import rules
from ibverify.proofs.coq.example import example_theorem
from ibverify.proofs.coq.notation import Types, Writer, comment, identifier, library
from ibverify.proofs.coq.statement import Statement, definition_text, recursion_text
from ibverify.proofs.coq.steps import Translation, parts_of, reasons_of, rules_of
from ibverify.proofs.coq.trusted import UNPROVED
from ibverify.proofs.example import example_values
from ibverify.proofs.proof import At, Earlier, Proof, Reason, Rule, RuleUse, Use
from ibverify.proofs.reading import blaming

LISTING, DEFINITIONS = "_CoqProject", "theorems/Definitions.v"
FOLDERS = (("-Q", "library", "Ibverify"), ("-Q", "theorems", "Certified"))
"""The arguments by which Coq finds the project's two folders."""

_LIBRARY_NEEDS = {
    "Language": (),
    "Basics": ("Language",),
    "Powers": ("Basics",),
    "Certificates": ("Powers",),
    "Limits": ("Powers",),
    "Sums": ("Powers",),
    "Waves": ("Sums",),
    "Elementary": ("Powers",),
    "Derivatives": ("Elementary", "Sums"),
    "Rules": ("Certificates", "Limits", "Waves", "Derivatives"),
}
_HOW_TO_BUILD = """\
# To check every theorem with Coq alone:  coq_makefile -f _CoqProject -o Makefile && make
# With Rocq 9, write `rocq makefile` for coq_makefile.
# The statements use the words of library/Language.v and theorems/Definitions.v.
"""
_DEFINITIONS_BEGIN = """\
(* The functions that the theorems speak of. *)
From Ibverify Require Export Rules.
Set Warnings "-non-full-mutual,-non-recursive".
"""

Piece = tuple[str, str]
"""The name of a step or of another part of a proof, and the text that stands for it."""


@dataclass(frozen=True)
class Source:
    """One file. It `needs` other files first, and its `pieces` are its text."""

    needs: tuple[str, ...]
    pieces: tuple[Piece, ...]

    @property
    def text(self) -> str:
        return "".join(text + "\n" for _, text in self.pieces)

    def place_of(self, line: int) -> str:
        """Return the step, or the other part of a proof, that a line belongs to."""
        for place, text in self.pieces:
            line = line - text.count("\n") - 1
            if line <= 0:
                return place
        return self.pieces[-1][0]


@dataclass
class Project:
    """A project under construction: `declare` each proof, `start`, and then `add` each proof.

    `declare` and `add` raise `ProofError`, which names the step, for a proof that cannot be written in Coq.
    """

    sources: dict[str, Source] = field(default_factory=dict)
    statements: dict[Proof, Statement] = field(default_factory=dict)
    """The declared proofs, each after those that it cites."""
    theorems: dict[Proof, str] = field(default_factory=dict)
    """The name of each proof's theorem."""
    _defined: dict[Any, str] = field(default_factory=dict)
    _types: Types = field(default_factory=Types)
    _open: list[Proof] = field(default_factory=list)

    def declare(self, proof: Proof, claim: Claim | None = None) -> Statement:
        """Take note of the functions that a proof and its lemmas use, and of their sorts.

        `claim` is what the proof stands for, where its target is only that claim written out over single numbers.
        """
        if proof in self._open:
            raise ProofError(f"{proof.target.id} is used in its own proof.")
        if proof not in self.statements:
            self._open.append(proof)
            try:
                earlier = [self.declare(each) for each in _cited(proof)]
            finally:
                self._open.pop()
            used = {*rules_of(proof), *(rule for each in earlier for rule in each.unproved)}
            unproved = tuple(rule for rule in UNPROVED if rule in used)
            statement = Statement(proof, proof.target if isinstance(proof.target, Claim) else claim, unproved)
            with blaming(proof.target.id):
                self._declare_symbols(statement)
            self.statements[proof] = statement
        return self.statements[proof]

    def _declare_symbols(self, statement: Statement) -> None:
        for reason in reasons_of(statement.proof):
            for symbol, value in _values_in(reason).items():
                self._types.check_value(symbol, value)
        for symbol, value in example_values(statement.proof).items():
            if statement.claim and symbol in statement.symbols:
                self._types.check_value(symbol, value)
        if statement.unproved:
            self._types.check(rules.gauss(lambda u: u, lambda u: u, 0, 0, 0))
        symbols = set[Node]()
        for part in parts_of(statement):
            self._types.check(part)
            symbols |= lang.free_symbols(part)
        functions = {each for each in symbols if isinstance(each, lang.Definition | lang.Recursion)}
        new = sorted(functions - self._defined.keys(), key=lambda each: each.serial)
        for function in new:  # One that has no reading in Coq would spoil the file that all proofs share.
            for body in [function.body] if isinstance(function, lang.Definition) else [function.base, function.step]:
                Writer(dict.fromkeys(functions, "f"), self._types).text(body)
        for function in new:
            self._defined[function] = identifier(function.name, self._defined.values())

    def start(self) -> None:
        """Add the library and the definitions, and name the theorems."""
        texts = library()
        for name, needs in _LIBRARY_NEEDS.items():
            pieces = ((f"library/{name}.v", texts[f"{name}.v"].rstrip("\n")),)
            self.sources[f"library/{name}.v"] = Source(tuple(f"library/{each}.v" for each in needs), pieces)
        self.sources[DEFINITIONS] = Source(
            ("library/Rules.v",), ((DEFINITIONS, _DEFINITIONS_BEGIN), *self._definitions())
        )
        for proof, statement in self.statements.items():
            stem = f"{'' if statement.claim else 'lemma '}{proof.target.id.lower()}".replace("'", "")
            # File names differ in more than their case, which some systems ignore.
            self.theorems[proof] = identifier(stem, self._defined.values(), self.theorems.values(), ["definitions"])

    def _definitions(self) -> Iterator[Piece]:
        def order(function: lang.Fixed) -> tuple[int, int]:
            """As they were made, but after all that they use: a recursion's step may make a function of its own."""
            used = [each.serial for each in self._defined if each in function.ambient or each is function]
            return max(used), len(used)

        for function in sorted(self._defined, key=order):
            writer, place = Writer(self._defined, self._types), f"the definition of {function.name}"
            if isinstance(function, lang.Definition):
                yield place, definition_text(writer, function)
            elif function is function.group[-1]:
                yield place, recursion_text(writer, function.group)

    def file_of(self, proof: Proof) -> str:
        """Return the name of the file that holds a proof's theorem."""
        return f"theorems/{self.theorems[proof]}.v"

    def needs_of(self, proof: Proof) -> tuple[str, ...]:
        """Return the names of the files that a proof's own file imports."""
        return DEFINITIONS, *map(self.file_of, _cited(proof))

    def add(self, proof: Proof) -> None:
        """Translate a proof into a file of its own."""
        self.sources[self.file_of(proof)] = Source(self.needs_of(proof), tuple(self._pieces(proof)))

    def _pieces(self, proof: Proof) -> list[Piece]:
        statement, name, where = self.statements[proof], self.theorems[proof], proof.target.id
        writer, arithmetic, theorem = Writer(self._defined, self._types), list[Piece](), list[Piece]()
        translation = Translation(statement, writer, lambda cited: (self.theorems[cited], self.statements[cited]))

        def append(place: str, text: str) -> None:
            arithmetic.extend((place, lemma) for lemma in translation.lemmas.pending)
            translation.lemmas.pending.clear()
            theorem.append((place, text))

        place = f"{where}, statement"
        with blaming(place):
            stated = f"{statement.header()}Theorem {name} :\n  {statement.text(writer)}."
            append(place, f"{stated}\nProof.\n  {translation.opening()}")
        for number, step in enumerate(translation.steps, start=1):
            place = f"{where}, step {number}"
            with blaming(place):
                append(place, f"  {comment(f'Step {number}')}\n  {translation.step(step)}")
        append(where, "Qed.")
        if statement.claim:
            place = f"{where}, example"
            with blaming(place):
                append(place, example_theorem(f"{name}_example", translation))
            append(where, f"Print Assumptions {name}.")
        opening = [
            comment(f"The theorem {name} follows the lemmas of arithmetic that its steps use."),
            "From Certified Require Import Definitions.",
            *(f"From Certified Require {self.theorems[each]}." for each in _cited(proof)),
        ]
        return [(where, "\n".join([*opening, ""])), *arithmetic, *theorem]

    def files(self) -> dict[str, bytes]:
        """Return the project's files by name."""
        listing = _HOW_TO_BUILD + "\n".join([*map(" ".join, FOLDERS), *self.sources, ""])
        return {LISTING: listing.encode(), **{name: each.text.encode() for name, each in self.sources.items()}}


def outline(proof: Proof) -> str:
    """Return all that a proof's Coq files are made from, as text. Unlike a translation, this takes no search."""
    project = Project()
    project.declare(proof)
    project.start()
    lines = [source.text for source in project.sources.values()]
    for each, statement in project.statements.items():
        writer = Writer(project._defined, project._types)
        lines += [statement.header(), statement.text(writer), *map(writer.text, parts_of(statement))]
        example = example_values(each)
        lines += (writer.text(example[symbol]) for symbol in statement.symbols if symbol in example)
        for step in each.steps:
            lines += ["standing" if step.standing else "step", *map(_summary, step.reasons)]
        lines += ["closing", *map(_summary, each.closing)]
    return "\n".join(lines)


def _summary(reason: Reason) -> str:
    """Return what a reason is, apart from the terms in it."""
    if isinstance(reason, Rule | RuleUse):
        return (reason if isinstance(reason, Rule) else reason.rule).name
    cited = reason.number if isinstance(reason, Earlier) else reason.proof.target.id if isinstance(reason, Use) else ""
    return f"{type(reason).__name__} {cited} {[symbol.name for symbol in _values_in(reason)]}"


def _values_in(reason: Reason) -> dict[Named, Node]:
    if isinstance(reason, At) and isinstance(reason.where, dict):
        return reason.where
    return dict(reason.values) if isinstance(reason, Use) else {}


def _cited(proof: Proof) -> list[Proof]:
    used = (reason.proof for reason in reasons_of(proof) if isinstance(reason, Use))
    return list(dict.fromkeys([*used, *filter(None, [proof.example_lemma])]))
