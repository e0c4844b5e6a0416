"""Draws trials from recorded runs of a gate sweep, and counts how often each gate errs. It needs no GPU."""

import argparse
import importlib
import json
import random
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from cuda_events._timing import google_benchmark, result_file
from cuda_events._timing.cases import Case, Measurement, Results
from cuda_events._timing.changes import FAILING, Verdict
from cuda_events._timing.compare import looks
from cuda_events._timing.summaries import summarise
from cuda_events._timing.verdicts import Outcome, judge

RUNS = 5
THRESHOLD = 0.02
LONG_NS = 20_000

Runs = list[list[Measurement]]
Gate = Callable[[Runs, Runs], set[Case]]  # The cases that it calls slower.


def load(path: str) -> Runs:
    processes: dict[object, list[Measurement]] = {}
    for each in result_file.parse(result_file.read(path), path):
        processes.setdefault(each.run, []).append(each)
    return list(processes.values())


def results(runs: Runs) -> Results:
    return Results(each for run in runs for each in run)


def judged(old: Runs, new: Runs, most: int = RUNS, threshold: float = THRESHOLD) -> list[Outcome]:
    """With more than five runs at most, this is what --run does."""
    for count, error_rate in looks(RUNS, most):
        outcomes = judge(results(old[:count]), results(new[:count]), threshold, error_rate)
        if not any(each.wants_runs for each in outcomes):
            break
    return outcomes


def ours(old: Runs, new: Runs, most: int = RUNS) -> set[Case]:
    return {each.case for each in judged(old, new, most) if each.verdict in FAILING}


def plain_threshold(old: Runs, new: Runs, count: int = RUNS) -> set[Case]:
    before, after = (
        {each.case: each.time or 0 for each in summarise({"": results(side[:count])})} for side in (old, new)
    )
    return {case for case, time in before.items() if after.get(case, 0) > (1 + THRESHOLD) * time}


def u_test(peer: ModuleType, least_change: float) -> Gate:
    """compare.py has no failing status, so a case counts if its median rose and its U test is significant."""

    def gate(old: Runs, new: Runs) -> set[Case]:
        sides = [summarise({"": results(side[:RUNS])}) for side in (old, new)]
        exported = (json.loads(google_benchmark.text_of(side)) for side in sides)
        rows = {row["name"]: row for row in peer.get_difference_report(*exported, utest=True)}
        names = {each.case: "/".join(each.words()) for each in sides[0]}
        return {
            case
            for case, name in names.items()
            if rows[name]["utest"]["time_pvalue"] < 0.05
            and rows[f"{name}_median"]["measurements"][0]["time"] > least_change
        }

    return gate


def scaled(runs: Runs, factor: float) -> Runs:
    return [[each._replace(median=factor * each.median) for each in run] for run in runs]


def print_gates(gates: dict[str, Gate], trials: list[tuple[Runs, Runs, Runs]]) -> None:
    changed = [each.case for each in trials[0][2][0] if each.case.name in ("changed", "launch_bound")]
    print(" | ".join(["Gate", "Unchanged fails", *(f"Finds {case.label()}" for case in changed)]))
    for name, gate in gates.items():
        alarms = statistics.fmean(bool(gate(old, new)) for old, new, _ in trials)
        found = [gate(old, slower) for old, _, slower in trials]
        shares = [alarms, *(statistics.fmean(case in each for each in found) for case in changed)]
        print(" | ".join([name, *(f"{share:.1%}" for share in shares)]), flush=True)


def print_by_kind(trials: list[tuple[Runs, Runs, Runs]]) -> None:
    def kind(outcome: Outcome) -> str:
        if outcome.case.graph_runs:
            return "with graph_runs"
        time = outcome.old_ns or 0
        return "20 us and more" if time >= LONG_NS else "5 to 20 us" if time >= LONG_NS / 4 else "under 5 us"

    print("\nCases | Same if unchanged | Slower if scaled by 1.05")
    shares: dict[str, tuple[list[bool], list[bool]]] = {}
    for old, new, _ in trials:
        for unchanged, raised in zip(judged(old, new), judged(old, scaled(new[:RUNS], 1.05)), strict=True):
            same, slower = shares.setdefault(kind(unchanged), ([], []))
            same.append(unchanged.verdict is Verdict.SAME)
            slower.append(raised.verdict is Verdict.SLOWER)
    for name, (same, slower) in shares.items():
        print(f"{name} | {statistics.fmean(same):.1%} | {statistics.fmean(slower):.1%}")


def print_misses(trials: list[tuple[Runs, Runs, Runs]], most: int) -> None:
    for runs in (RUNS, most):
        verdicts = ({each.verdict for each in judged(old, new, runs, threshold=0)} for old, new, _ in trials)
        share = statistics.fmean(bool(each & {Verdict.SLOWER, Verdict.FASTER}) for each in verdicts)
        print(f"With up to {runs} runs a side, some interval misses the true ratio of 1 in {share:.1%} of the trials.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unchanged", help="the result file of at least ten runs of the sweep")
    parser.add_argument("slower", help="that of at least five runs of its slower form")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--peer", type=Path, help="Google Benchmark's compare.py")
    options = parser.parse_args()
    unchanged, slower = load(options.unchanged), load(options.slower)
    most, generator, trials = min(len(unchanged) // 2, len(slower)), random.Random(0), []
    for _ in range(options.trials):
        drawn = generator.sample(unchanged, 2 * most)
        trials.append((drawn[:most], drawn[most:], generator.sample(slower, most)))

    gates: dict[str, Gate] = {
        "cuda-events compare": ours,
        f"cuda-events compare --run, up to {most} runs": lambda old, new: ours(old, new, most),
        "cuda-events compare on one run": lambda old, new: ours(old[:1], new[:1]),
        "2% threshold on the median of five runs": plain_threshold,
        "2% threshold on one run": lambda old, new: plain_threshold(old, new, 1),
    }
    if options.peer:
        sys.path.append(str(options.peer.parent))
        peer = importlib.import_module("gbench.report")
        gates |= {"compare.py, p < 0.05": u_test(peer, 0), "compare.py, p < 0.05 and 2%": u_test(peer, THRESHOLD)}
    print(f"{options.trials} trials from {len(unchanged)} unchanged and {len(slower)} slower runs\n")
    print_gates(gates, trials)
    print_by_kind(trials)
    print()
    print_misses(trials, most)


if __name__ == "__main__":
    main()
