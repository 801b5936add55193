"""The `conjecture` command. The search proposes instances, and the engine judges them as it does any claim's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ibverify.numerics.device import single_blas_thread, use_device
from ibverify.output.figure import Figure
from ibverify.output.table import Table
from ibverify.progress import Progress
from ibverify.theory.evaluation import Outcome
from ibverify.verify.engine.explorer import Explorer, Illustration
from ibverify.verify.engine.hunt import Hunt
from ibverify.verify.engine.instances import encode, fingerprint
from ibverify.verify.engine.measurement import Measurement
from ibverify.verify.engine.results import ClaimResult, Verdict, percentage
from ibverify.verify.engine.settings import Settings
from ibverify.verify.runs.run import Run
from ibverify.verify.runs.runner import run_claims
from ibverify.verify.statements.statement import Statement, listed


@dataclass(frozen=True, repr=False)
class Conjecture(Run):
    """A run of one claim, which is `result`. `illustration` is there if a dataset was given."""

    illustration: Illustration | None = None

    @property
    def result(self) -> ClaimResult:
        return self.claims[0]

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    @property
    def description(self) -> str:
        return self.result.claim.title

    @property
    def figures(self) -> tuple[Figure, ...]:
        return (self.illustration.figure,) if self.illustration else ()

    def table(self) -> Table:
        result = self.result
        rows = list(result.counterexample.rows()) if result.counterexample else []
        rows += [("  because", result.detail)] * bool(result.detail)
        if result.verdict is Verdict.TESTED:
            undecided = f"; {result.undecided} more were undecided" * bool(result.undecided)
            rows.append(("  evidence", f"no violation in {result.evidence}{undecided}. This is no proof."))
            rows += [("  least slack", f"{percentage(it.slack)} in {it.inequality}") for it in result.tightest]
        rows += [("  note", remark) for remark in result.remarks]
        return Table((result.id, result.verdict.value), tuple(rows))

    def to_json(self) -> dict[str, Any]:
        drawn = self.illustration
        return super().to_json() | {"data": drawn and {"description": drawn.description, "results": drawn.results}}


def conjecture(
    paper: str,
    statement: str,
    *,
    given: str | Sequence[str] = (),
    data: Any = None,
    kernels: Iterable[Iterable[int] | int] | None = None,
    seed: int = 0,
    profile: str = "quick",
    examples: int | None = None,
    device: str = "auto",
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Conjecture:
    """Search for a counterexample to a statement such as "eps >= eps_dense / s" about "cnn" or "spheres".

    With `data` or `kernels`, which are as for `margin`, it is also measured and drawn on that dataset.
    """
    settings = Settings(seed=seed, profile=profile, examples=examples, device=device, timeout=timeout)
    typed = Statement(paper, statement, listed(given))
    explorer, illustration = typed.explorer(), None
    if data is not None or kernels is not None:
        with use_device(device), single_blas_thread():
            illustration = explorer.illustrate(data, kernels, settings.seed, progress)
    hunt = Hunt(explorer, settings)

    def cases(_: Settings) -> list[Any]:
        hunt.run(illustration.instances if illustration else ())
        return [found.instance for found in ([hunt.violation] if hunt.violation else hunt.having(Outcome.SATISFIED))]

    def measure(instance: Any) -> Measurement:
        """A counterexample is measured afresh, as `replay` would."""
        known = None if hunt.violation else hunt.findings[fingerprint(instance)].measurement
        return known or explorer.measure(instance)

    experiment = replace(explorer.experiment(), measure=measure, cases=cases)
    run = run_claims([explorer.claim], settings, lambda _: [experiment], progress)
    if hunt.violation and run.claims[0].cut_short:  # The time ran out while it was being shrunk.
        instances = [hunt.violation.instance]
        found = replace(experiment, cases=lambda _: instances)
        run = run_claims([explorer.claim], replace(settings, timeout=None), lambda _: [found])
    hunt.shortfalls += [illustration.doubt] if illustration and illustration.doubt else []
    command = ("conjecture", paper, statement, *(word for text in typed.given for word in ("--given", text)))
    result = _completed(run.claims[0], hunt, typed)
    return Conjecture((result,), run.settings, command=command, illustration=illustration)


def _completed(result: ClaimResult, hunt: Hunt, typed: Statement) -> ClaimResult:
    """The engine saw the decided instances alone."""
    if result.counterexample:
        return replace(result, counterexample=replace(result.counterexample, conjecture=encode(typed)))
    result = replace(result, undecided=len(hunt.having(Outcome.UNDECIDED)), remarks=_reach(hunt.explorer, hunt))
    if hunt.shortfalls and not result.cut_short:
        return replace(result, verdict=Verdict.INCONCLUSIVE, evidence="too little", detail=" ".join(hunt.shortfalls))
    return result


def _reach(explorer: Explorer, hunt: Hunt) -> tuple[str, ...]:
    frames = [found.frame for found in hunt.having(Outcome.SATISFIED) if found.frame]
    spans = {name: sorted({frame[name] for frame in frames}) for name in explorer.shown if frames}
    text = ", ".join(f"{name} = " + " to ".join(map(str, sorted({v[0], v[-1]}))) for name, v in spans.items())
    return (f"The decided instances had {text}.",) * bool(text)
