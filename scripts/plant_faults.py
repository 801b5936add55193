"""Plant random faults in the numerics, one at a time, and count how many the claims notice.

    python scripts/plant_faults.py [--faults 60] [--seed 0] [--out FILE.json] [--again FILE.json]

The faults are drawn evenly from all that `faults.py` can plant on lines of `ibverify/numerics` that the studies run.
Each meets one of four fates:

    harmless   No result of the studies below changes by more than 1%.
    noticed    One does, and a claim raises an alarm, is refuted, or misses its trend.
    missed     One does, and the claims that reach the line pass, break off, or run out of time.
    crash      No result changes, but some study gives none at all.

Every run is a fork of one warm process, so this needs Linux or macOS. The exit status is 1 if a fault is missed.
"""

import argparse
import json
import multiprocessing
import random
import resource
import signal
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

import numpy as np
from faults import Fault, faults_in, forget_results, plant

import ibverify
from ibverify import numerics
from ibverify.errors import DisagreementError
from ibverify.language.claim import Claim, Expectation
from ibverify.ledger.index import all_claims
from ibverify.numerics.device import single_thread
from ibverify.output.result import Result, as_json
from ibverify.verify.engine.experiment import Experiment
from ibverify.verify.engine.laboratory import Laboratory
from ibverify.verify.engine.settings import Settings
from ibverify.verify.engine.verdicts import examine
from ibverify.verify.experiments import experiments_for

T = TypeVar("T")

NUMERICS = Path(numerics.__file__).parent
FATES = ("noticed", "missed", "harmless", "crash")

_CHANGE = 0.01
_NOISE = 1e-6  # Smaller numbers are gaps and error estimates, which rounding alone changes by more than 1%.
_NOT_UNIQUE = {"multipliers", "nearest_sample", "local_minima"}  # Two right answers can differ in these.
_SECONDS_FOR_CLAIMS = 60
_MOST_BYTES = 8 << 30


def studies() -> dict[str, Callable[[], Result | list[Any]]]:
    """Return small calls of each study, on inputs that no claim uses."""
    rng = np.random.default_rng(1)

    def labelled(*shape: int) -> tuple[Any, Any]:
        x = rng.standard_normal(shape).cumsum(axis=-1) / 4
        return x, np.sign(x.reshape(len(x), -1) @ rng.standard_normal(x[0].size))

    digits, few = (ibverify.load_dataset("mnist01", limit=limit) for limit in (400, 100))
    signals, photos, points = labelled(90, 20), labelled(32, 256, 256), rng.standard_normal((6, 5))
    spheres = partial(ibverify.spheres, dim=20, n=240, seeds=2, test_points=200)
    networks = partial(ibverify.spheres_train, width=60, n=20, dim=10, max_steps=60, test_points=200)
    return {
        "margin on digits": partial(ibverify.margin, digits, [3, 6, (2, 2)]),
        "margin on signals": partial(ibverify.margin, signals, [1, 4, 20, (2, 3)]),
        "margin on a few points": partial(ibverify.margin, labelled(5, 7), [1, 3, (2, 2, 2)]),
        "margin on many points": partial(ibverify.margin, labelled(3000, 4, 4), [1, 2]),
        "margin on long signals": partial(ibverify.margin, labelled(6, 1500), [3, 100]),
        "margin on photos": partial(ibverify.margin, photos, [2]),
        "train on digits": partial(ibverify.train, few, [1, 3], epochs=60, seeds=2),
        "train with clipping": partial(ibverify.train, signals, [2, (2, 3)], mode="paper-photos", epochs=30),
        "train normalised": partial(ibverify.train, signals, [3, (2, 2)], mode="normalised", epochs=8),
        "neural_kernel": lambda: [
            ibverify.neural_kernel(points, points[:4], kind=kind, depth=3, beta=0.3).tolist()
            for kind in ("ntk", "nngp")
        ],
        "spheres by size": partial(spheres, beta=0.2),
        "spheres by bias": partial(spheres, kernel="nngp", depth=2, beta=[0.01, 0.5], negative_slope=0.2),
        "spheres past both jumps": partial(spheres, kernel="nngp", beta=0.5, q=0.4, r1=0.8, r2=1.0),
        "spheres, directly": partial(spheres, beta=0.5, n=120, direct=True, input_scale="sqrt-d"),
        "spheres predicted": partial(ibverify.spheres_predict, dim=50, q=0.6),
        "spheres trained": partial(networks, beta=[1.0, 12.0]),
        "spheres trained as an NTK": partial(networks, beta=[0.5], parametrisation="ntk"),
        "spheres split": partial(ibverify.spheres_split, dim=20, n=150, beta=0.1, seeds=2, test_points=200),
    }


def results_of(study: Callable[[], Result | list[Any]]) -> object:
    found = study()
    return found if isinstance(found, list) else json.loads(as_json(found.to_json()))


def changes(old: object, new: object, place: str = "", scale: float = 0.0) -> Iterator[str]:
    """Describe each number that differs by more than 1%. An entry of a list is judged by the largest entry."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() - _NOT_UNIQUE):
            yield from changes(old[key], new.get(key), f"{place}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        largest = max((abs(entry) for entry in old if isinstance(entry, int | float)), default=0.0)
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from changes(*pair, f"{place}[{index}]", largest)
    elif isinstance(old, int | float) and isinstance(new, int | float):
        if not abs(new - old) <= max(_CHANGE * abs(old), _CHANGE * scale, _NOISE):
            yield f"{place} goes from {old:.4g} to {new:.4g}"
    elif old != new:
        yield f"{place} goes from {old!r:.40} to {new!r:.40}"


def finding(experiment: Experiment[Any], claims: list[Claim]) -> tuple[str, str]:
    """Run claims on one of their experiments, and return "noticed", "crash" or "missed" with the reason."""
    laboratory, outcome = Laboratory(Settings(device="cpu")), ("missed", "")
    for claim in claims:
        holds = claim.expected is Expectation.HOLDS
        # A claim that should fail ends at its fixed cases. It may have them in another experiment.
        result = examine(claim, [experiment if holds else replace(experiment, generate=None)], laboratory)
        if result.evidence == "disagreement" or (holds and result.verdict.fails):
            return "noticed", f"{claim.id} is {result.verdict.value} ({result.evidence}). {result.detail}"
        if result.cut_short or (holds and result.verdict == "inconclusive" and result.undecided):
            outcome = "crash", f"{claim.id}: {result.detail}"
    return outcome


def forked(work: Callable[[], T], seconds: float) -> T | None:
    """Run `work` in a copy of this process. Return None if that dies, or uses more than `seconds` of CPU time."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def run() -> None:
        warnings.simplefilter("ignore")
        signal.setitimer(signal.ITIMER_PROF, seconds)
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
        sender.send_bytes(json.dumps(work()).encode())

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    sender.close()
    try:
        answer: T = json.loads(receiver.recv_bytes())
    except EOFError:
        return None
    finally:
        child.join()
        receiver.close()
    return answer


@dataclass(frozen=True)
class Trace:
    """What some work gives without a fault, its CPU time, and the lines of the numerics that it runs."""

    answer: Any
    seconds: float
    lines: frozenset[tuple[str, int]]

    def reaches(self, fault: Fault) -> bool:
        return (fault.path, fault.line) in self.lines


def traced(work: Callable[[], object]) -> Trace:
    def run() -> tuple[object, float, list[tuple[str, int]]]:
        lines, folder, started = set(), str(NUMERICS), time.process_time()

        def on_line(frame: FrameType, *_: object) -> Any:
            lines.add((frame.f_code.co_filename, frame.f_lineno))
            return on_line

        sys.settrace(lambda frame, *_: on_line if frame.f_code.co_filename.startswith(folder) else None)
        return work(), time.process_time() - started, list(lines)

    if not (found := forked(run, 600)):
        raise SystemExit("A study or a claim crashes without any fault. Mend that first.")
    return Trace(found[0], found[1], frozenset((path, line) for path, line in found[2]))


class Search:
    """Knows which studies and which experiments reach each line, and finds the fate of a fault."""

    def __init__(self, calls: Mapping[str, Callable[[], Result | list[Any]]], claims: list[Claim]) -> None:
        by_experiment: dict[Experiment[Any], list[Claim]] = {}
        for claim in claims:
            for experiment in experiments_for(claim):
                by_experiment.setdefault(experiment, []).append(claim)
        for call in calls.values():
            call()  # What it imports is then loaded in every fork.
        forget_results()
        self.studies = [(name, call, traced(partial(results_of, call))) for name, call in calls.items()]
        checks = [partial(finding, *item) for item in by_experiment.items()]
        self.checks = sorted(((check, traced(check)) for check in checks), key=lambda pair: pair[1].seconds)
        if alarms := [trace.answer[1] for _, trace in self.checks if trace.answer[0] == "noticed"]:
            raise SystemExit(f"Without any fault, {alarms[0]}")

    def candidates(self) -> list[Fault]:
        faults = (fault for path in sorted(NUMERICS.rglob("*.py")) for fault in faults_in(path))
        return [fault for fault in faults if any(trace.reaches(fault) for _, _, trace in self.studies)]

    def fate(self, fault: Fault) -> tuple[str, str]:
        """Return the fault's fate and the reason. Claims run only if a study's result changes or raises an alarm."""
        allowed = 5 + 3 * sum(trace.seconds for _, _, trace in self.studies if trace.reaches(fault))
        fate, effect = forked(partial(self._effect, fault), allowed) or ("crash", "A study hangs.")
        if fate != "changed":
            return fate, effect
        fate, reason = forked(partial(self._finding, fault), _SECONDS_FOR_CLAIMS) or ("missed", "Time ran out.")
        return "noticed" if fate == "noticed" else "missed", f"{effect} {reason}".strip()

    def _effect(self, fault: Fault) -> tuple[str, str]:
        plant(fault)
        outcome = "harmless", ""
        for name, call, trace in sorted(self.studies, key=lambda study: study[2].seconds):
            try:
                if trace.reaches(fault) and (change := next(changes(trace.answer, results_of(call)), None)):
                    return "changed", f"In {name}, {change}."
            except DisagreementError:
                return "changed", f"In {name}, the study raises an alarm."
            except Exception as error:
                outcome = "crash", f"In {name}, {type(error).__name__}: {error!s:.80}"
        return outcome

    def _finding(self, fault: Fault) -> tuple[str, str]:
        plant(fault)
        outcome = "missed", ""
        for check, trace in self.checks:
            if trace.reaches(fault) and (found := check())[0] != trace.answer[0]:
                if found[0] == "noticed":
                    return found
                outcome = max(outcome, found, key=lambda each: each[0] == "crash")
        return outcome


def _unnoticed(path: Path, candidates: list[Fault]) -> list[Fault]:
    """Find again the faults that an earlier run did not notice. Lines move, so each is the nearest like it."""
    faults = []
    for row in json.loads(path.read_text(encoding="utf-8"))["faults"]:
        key = Path(row["path"]).name, row["function"], row["old"], row["new"]
        alike = [each for each in candidates if (Path(each.path).name, each.function, each.old, each.new) == key]
        if alike and row["fate"] != "noticed":
            faults.append(min(alike, key=lambda each: abs(each.line - row["line"])))
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=60, help="how many faults to draw")
    parser.add_argument("--seed", type=int, default=0, help="the seed that draws them")
    parser.add_argument("--out", type=Path, help="a JSON file for every fault and its fate")
    parser.add_argument("--again", type=Path, help="an earlier --out file, whose unnoticed faults are planted first")
    options = parser.parse_args()
    with single_thread():
        search = Search(studies(), list(all_claims()))
        candidates = search.candidates()
        if not 0 <= options.faults <= len(candidates):
            parser.error(f"--faults must be from 0 to {len(candidates)}.")
        chosen = _unnoticed(options.again, candidates) if options.again else []
        chosen += random.Random(options.seed).sample(candidates, options.faults)
        rows = []
        for fault in chosen:
            fate, reason = search.fate(fault)
            print(f"{fate:8} {fault}\n         {reason:.300}".rstrip(), flush=True)
            rows.append({**asdict(fault), "fate": fate, "reason": reason})
    tally = Counter(row["fate"] for row in rows)
    print(f"Of {len(rows)} faults, from {len(candidates):,}:", ", ".join(f"{tally[fate]} {fate}" for fate in FATES))
    if options.out:
        options.out.write_text(json.dumps({"seed": options.seed, "faults": rows}, indent=1), encoding="utf-8")
    return 1 if tally["missed"] else 0


if __name__ == "__main__":
    sys.exit(main())
