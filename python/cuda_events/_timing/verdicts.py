"""Gives each case of two sets of results one verdict, from its time on the GPU and its time in a loop."""

import statistics
from typing import NamedTuple

from .._command.quantities import counted
from . import conditions, intervals, kernels, loops
from .cases import DISQUALIFYING, Case, Measurement, Results, usable, warnings_of
from .changes import TOO_MANY_RUNS, Finding, Verdict, findings_of, worse_of
from .options import DEFAULT_LOOP_THRESHOLD

_SHORT_NS = 20_000


class Outcome(NamedTuple):
    case: Case
    verdict: Verdict
    old_ns: float | None
    new_ns: float | None
    on_gpu: Finding | None = None
    in_loop: Finding | None = None  # Only where the loop's time differs from the GPU's.
    remark: str = ""
    wants_runs: bool = False  # Whether it is undecided for lack of runs.
    in_baseline: bool = True


def judge(
    old: Results,
    new: Results,
    threshold: float,
    error_rate: float = intervals.ERROR_RATE,
    loop_threshold: float = DEFAULT_LOOP_THRESHOLD,
) -> list[Outcome]:
    runs = {case: (old.cases.get(case, []), new.cases.get(case, [])) for case in old.cases | new.cases}
    timed = {case: conditions.on_one_scale(*map(usable, sides)) for case, sides in runs.items()}
    compared = {case: sides for case, sides in timed.items() if all(sides)}
    on_gpu = findings_of(compared, threshold, error_rate)

    most = max(map(len, new.cases.values()))
    outcomes = []
    for case, sides in runs.items():
        if case in compared:
            finding = conditions.allowing_for(on_gpu[case], compared[case], threshold)
            if finding.verdict is Verdict.SLOWER:
                grown = kernels.growth(*compared[case], finding.new_ns - finding.old_ns)
                finding = finding._replace(remark="; ".join(filter(None, [grown, finding.remark])))
            in_loop = loops.finding_of(compared[case], loop_threshold)
            outcome = _combined(case, finding, in_loop, compared[case][1])
        else:
            verdict, remark = _why_not_compared(*sides)
            old_ns, new_ns = map(_typical, timed[case])
            outcome = Outcome(case, verdict, old_ns, new_ns, remark=remark, in_baseline=bool(sides[0]))
        outcomes.append(_with_doubts(outcome, *sides, most))
    return outcomes


def _combined(case: Case, on_gpu: Finding, in_loop: Finding | None, new: list[Measurement]) -> Outcome:
    """The worse of the two verdicts counts."""
    renamed = {Verdict.SLOWER: Verdict.SLOWER_IN_A_LOOP, Verdict.FASTER: Verdict.FASTER_IN_A_LOOP}
    loop_verdict = renamed.get(in_loop.verdict, in_loop.verdict) if in_loop else Verdict.SAME
    verdict = worse_of(on_gpu.verdict, loop_verdict)
    advice = []
    if verdict is Verdict.UNDECIDED and on_gpu.runs_advised:
        helps = on_gpu.old_ns < _SHORT_NS and _allows_graph(case, new)
        advice.append(_advice(on_gpu.runs_advised, ["graph_runs"] if helps else []))
    elif verdict is Verdict.UNDECIDED and in_loop and in_loop.runs_advised:
        advice.append(f"try {in_loop.runs_advised} for the loop")
    remark = "; ".join(filter(None, [*advice, on_gpu.remark, in_loop and in_loop.remark]))
    return Outcome(case, verdict, on_gpu.old_ns, on_gpu.new_ns, on_gpu, in_loop, remark, wants_runs=bool(advice))


def _allows_graph(case: Case, runs: list[Measurement]) -> bool:
    blocks = "no_gate" in warnings_of(runs)
    return not (case.graph_runs or case.cold_cache or blocks or any(run.has_setup for run in runs))


def _advice(runs: str, other_ways: list[str]) -> str:
    ways = [runs, *other_ways] if runs != TOO_MANY_RUNS else other_ways or [runs, "another --threshold"]
    return "try " + " or ".join(ways)


def _why_not_compared(old: list[Measurement], new: list[Measurement]) -> tuple[Verdict, str]:
    if not new:
        return Verdict.MISSING, ""
    if usable(new):
        return Verdict.NEW, f"it was disqualified before ({_faults(old)})" if old else ""
    if usable(old):
        return Verdict.NEWLY_DISQUALIFIED, _faults(new)
    return Verdict.DISQUALIFIED, _faults(new) + (", as before" if old else ", and the case is new")


def _faults(runs: list[Measurement]) -> str:
    return ", ".join(sorted(warnings_of(runs) & DISQUALIFYING))


def _typical(runs: list[Measurement]) -> float | None:
    return statistics.geometric_mean(run.median for run in runs) if runs else None


def _with_doubts(outcome: Outcome, old: list[Measurement], new: list[Measurement], new_runs: int) -> Outcome:
    """Adds the warnings. A failure that the old runs never had counts, and more of an old one leave it undecided."""
    if not usable(new):
        return outcome
    remarks = [outcome.remark]
    if len(new) < min(len(old), new_runs):
        remarks.append(f"measured in only {len(new)} of {new_runs} new runs")
    if failures := sum(run.disqualified for run in new):
        remarks.append(f"disqualified in {failures} of {counted(len(new), 'new run')}")
        is_new = bool(warnings_of(new) & DISQUALIFYING - warnings_of(old))
        more_often = failures * len(old) > sum(run.disqualified for run in old) * len(new)
        if outcome.on_gpu and (is_new or more_often):
            at_least = Verdict.NEWLY_DISQUALIFIED if is_new else Verdict.UNDECIDED
            verdict = worse_of(outcome.verdict, at_least)
            outcome = outcome._replace(verdict=verdict, wants_runs=outcome.wants_runs and not is_new)
    for side, runs in (("old", usable(old)), ("new", new)):
        if warnings := warnings_of(runs):
            remarks.append(f"{side}: {', '.join(sorted(warnings))}")
    return outcome._replace(remark="; ".join(filter(None, remarks)))
