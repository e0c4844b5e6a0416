"""Decides whether each case's time on the GPU has changed."""

import enum
import math
from typing import NamedTuple

from .._command.quantities import counted
from . import intervals
from .cases import Case, Measurement

ONE_RUN_MARGIN_NS = 500
MOST_HOST_SLOWDOWN = 1.7  # Of a shared core, from one moment to another.

_GAP_CHANGE_NS = 150  # By this much the gap between two kernels can differ from one process to another.
_TYPICAL_LAUNCH_NS = 3000

# Times that lie wholly apart by this factor are slower, however widely they spread. Few runs lie apart more easily.
_APART = 1.1
_APART_WITH_FEW_RUNS = 1.4
_MOST_RUNS_ADVISED = 100

TOO_MANY_RUNS = f"over {_MOST_RUNS_ADVISED} runs a side"

Sides = tuple[list[Measurement], list[Measurement]]


class Verdict(enum.Enum):
    """In the order in which they are listed."""

    SLOWER = "slower"
    SLOWER_IN_A_LOOP = "slower in a loop"
    NEWLY_DISQUALIFIED = "newly disqualified"
    UNDECIDED = "undecided"
    MISSING = "missing"
    DISQUALIFIED = "disqualified"
    FASTER = "faster"
    FASTER_IN_A_LOOP = "faster in a loop"
    NEW = "new"
    SAME = "same"


FAILING = frozenset({Verdict.SLOWER, Verdict.SLOWER_IN_A_LOOP, Verdict.NEWLY_DISQUALIFIED})


def worse_of(first: Verdict, second: Verdict) -> Verdict:
    return min(first, second, key=list(Verdict).index)


class Change(NamedTuple):
    """The new time over the old one."""

    ratio: float
    low: float
    high: float

    def verdict(self, threshold: float) -> Verdict:
        lowest, highest = 1 / (1 + threshold), 1 + threshold
        if self.low > highest:
            return Verdict.SLOWER
        if self.high < lowest:
            return Verdict.FASTER
        return Verdict.SAME if lowest <= self.low and self.high <= highest else Verdict.UNDECIDED


class Finding(NamedTuple):
    verdict: Verdict
    old_ns: float
    new_ns: float
    change: Change
    remark: str = ""
    runs_advised: str = ""  # Unless it is empty, the case is undecided for lack of runs.
    from_one_run: bool = False


def findings_of(cases: dict[Case, Sides], threshold: float, error_rate: float) -> dict[Case, Finding]:
    findings, evidence = {}, []
    for case, (old, new) in cases.items():
        if len(old) == len(new) == 1:
            findings[case] = _from_one_run(old[0], new[0], threshold)
        else:
            evidence.append(intervals.evidence_of(case, old, new))
    for each, interval in zip(evidence, intervals.intervals_of(evidence, error_rate), strict=True):
        findings[each.case] = _from_interval(each, interval, threshold, error_rate / len(evidence))
    return findings


def _from_one_run(old: Measurement, new: Measurement, threshold: float) -> Finding:
    margin = max(ONE_RUN_MARGIN_NS, old.reach + new.reach) + _spread_between_processes(old)
    change = Change(*(max(time, 0) / old.median for time in (new.median, new.median - margin, new.median + margin)))
    verdict = change.verdict(threshold)
    advice = "more runs" if verdict is Verdict.UNDECIDED else ""
    return Finding(verdict, old.median, new.median, change, runs_advised=advice, from_one_run=True)


def _spread_between_processes(run: Measurement) -> float:
    """Beyond that of a single kernel. The host's time tells about how many launches the body has."""
    if "no_gate" in run.warnings:
        return (MOST_HOST_SLOWDOWN - 1) * run.median
    gaps = max((run.host_time or 0) / (run.empty_launch or _TYPICAL_LAUNCH_NS) - 1, 0)
    return 0 if run.case.graph_runs else min(gaps * _GAP_CHANGE_NS, 0.1 * run.median)


def _from_interval(each: intervals.Evidence, known: intervals.Interval, threshold: float, rate: float) -> Finding:
    reach = min(known.reach, 100)  # Beyond that, the ratio would overflow.
    change = Change(math.exp(each.change), math.exp(each.change - reach), math.exp(each.change + reach))
    verdict = change.verdict(threshold)
    remarks = [f"left out {counted(each.outliers, 'far slower run')}"] if each.outliers else []
    if each.slow_runs:
        remarks.append(f"{abs(each.slow_runs)} {'new' if each.slow_runs > 0 else 'old'} runs are far slower")
    if verdict is Verdict.UNDECIDED:
        few_runs = min(each.old_runs, each.new_runs) < intervals.FEW_RUNS
        if each.gap > math.log(max(_APART, 1 + threshold) * (_APART_WITH_FEW_RUNS if few_runs else 1)):
            verdict = Verdict.SLOWER
            remarks.append(f"the fastest new run is {math.exp(each.gap):.2f}x the slowest old one")
        elif each.slow_runs > 0 and each.chance < rate and change.ratio > 1 + threshold:
            verdict = Verdict.SLOWER
    advice = _runs_advised(each, known, threshold, rate) if verdict is Verdict.UNDECIDED else ""
    old_ns = math.exp(each.old_level)
    return Finding(verdict, old_ns, old_ns * change.ratio, change, "; ".join(remarks), advice)


def _runs_advised(each: intervals.Evidence, known: intervals.Interval, threshold: float, error_rate: float) -> str:
    room = abs(abs(each.change) - math.log1p(threshold))
    needed = intervals.runs_needed(known.variance, room, error_rate, _MOST_RUNS_ADVISED)
    if needed is None:
        return TOO_MANY_RUNS
    return f"about {max(needed, min(each.old_runs, each.new_runs) + 1)} runs a side"
