"""Decides, for each case of two sets of results, whether it has changed."""

import enum
import math
import statistics
from typing import NamedTuple

from .._command.quantities import counted
from . import intervals
from .cases import DISQUALIFYING, Case, Measurement, Results, usable, warnings_of

ONE_RUN_MARGIN_NS = 300

_SHORT_NS = 20_000
_MOST_RUNS_ADVISED = 100


class Verdict(enum.Enum):
    """In the order in which they are listed."""

    SLOWER = "slower"
    NEWLY_DISQUALIFIED = "newly disqualified"
    UNDECIDED = "undecided"
    MISSING = "missing"
    DISQUALIFIED = "disqualified"
    FASTER = "faster"
    NEW = "new"
    SAME = "same"


class Change(NamedTuple):
    """The new time over the old one."""

    ratio: float
    low: float
    high: float


class Outcome(NamedTuple):
    case: Case
    verdict: Verdict
    old_ns: float | None
    new_ns: float | None
    change: Change | None = None
    remark: str = ""
    wants_runs: bool = False  # Whether it is undecided for lack of runs.
    from_one_run: bool = False


def judge(old: Results, new: Results, threshold: float, error_rate: float = intervals.ERROR_RATE) -> list[Outcome]:
    outcomes: dict[Case, Outcome] = {}
    evidence = []
    order = old.cases | new.cases
    for case in order:
        sides = _on_one_scale(old.cases.get(case, []), new.cases.get(case, []))
        before, after = map(usable, sides)
        if not before or not after or len({run.old_flush for run in before + after}) > 1:
            verdict, remark = _why_not_compared(*sides)
            outcomes[case] = Outcome(case, verdict, _typical(before), _typical(after), remark=remark)
        elif len(before) == len(after) == 1:
            outcomes[case] = _from_one_run(case, before[0], after[0], threshold)
        else:
            evidence.append(intervals.evidence_of(case, before, after))
    for each, interval in zip(evidence, intervals.intervals_of(evidence, error_rate), strict=True):
        outcomes[each.case] = _from_interval(each, interval, threshold, error_rate / len(evidence))
    most = max(map(len, new.cases.values()))
    return [_with_doubts(outcomes[case], old.cases.get(case, []), new.cases.get(case, []), most) for case in order]


def _on_one_scale(old: list[Measurement], new: list[Measurement]) -> tuple[list[Measurement], list[Measurement]]:
    """An uncalibrated time still has the overhead of the events in it, so it borrows that of the other runs."""
    known = [run.excess for run in old + new if "uncalibrated" not in run.warnings]
    if len(known) in (0, len(old) + len(new)):
        return old, new
    excess = statistics.median(known)

    def corrected(run: Measurement) -> Measurement:
        return run._replace(median=max(run.median - excess, 1)) if "uncalibrated" in run.warnings else run

    return [corrected(run) for run in old], [corrected(run) for run in new]


def _why_not_compared(old: list[Measurement], new: list[Measurement]) -> tuple[Verdict, str]:
    if not new:
        return Verdict.MISSING, ""
    if not usable(new):
        if usable(old):
            return Verdict.NEWLY_DISQUALIFIED, _faults(new)
        return Verdict.DISQUALIFIED, _faults(new) + (", as before" if old else ", and the case is new")
    if not usable(old):
        return Verdict.NEW, f"it was disqualified before ({_faults(old)})" if old else ""
    return Verdict.UNDECIDED, "release 1.0 emptied the cache in another way: measure its side again with this release"


def _faults(runs: list[Measurement]) -> str:
    return ", ".join(sorted(warnings_of(runs) & DISQUALIFYING))


def _typical(runs: list[Measurement]) -> float | None:
    return statistics.geometric_mean(run.median for run in runs) if runs else None


def _from_one_run(case: Case, old: Measurement, new: Measurement, threshold: float) -> Outcome:
    margin = max(ONE_RUN_MARGIN_NS, old.reach + new.reach)
    change = Change(*(max(time, 0) / old.median for time in (new.median, new.median - margin, new.median + margin)))
    verdict = _verdict_of(change, threshold)
    undecided = verdict is Verdict.UNDECIDED
    remark = "try more runs" if undecided else ""
    return Outcome(case, verdict, old.median, new.median, change, remark, undecided, from_one_run=True)


def _from_interval(each: intervals.Evidence, known: intervals.Interval, threshold: float, rate: float) -> Outcome:
    reach = min(known.reach, 100)  # Beyond that, the ratio would overflow.
    change = Change(math.exp(each.change), math.exp(each.change - reach), math.exp(each.change + reach))
    verdict, old_ns = _verdict_of(change, threshold), math.exp(each.old_level)
    undecided = verdict is Verdict.UNDECIDED
    remarks = [_advice(each, known, threshold, rate)] if undecided else []
    remarks += [f"left out {counted(each.outliers, 'far slower run')}"] if each.outliers else []
    remark = "; ".join(remarks)
    return Outcome(each.case, verdict, old_ns, old_ns * change.ratio, change, remark, undecided)


def _verdict_of(change: Change, threshold: float) -> Verdict:
    lowest, highest = 1 / (1 + threshold), 1 + threshold
    if change.low > highest:
        return Verdict.SLOWER
    if change.high < lowest:
        return Verdict.FASTER
    return Verdict.SAME if lowest <= change.low and change.high <= highest else Verdict.UNDECIDED


def _advice(each: intervals.Evidence, known: intervals.Interval, threshold: float, error_rate: float) -> str:
    room = abs(abs(each.change) - math.log1p(threshold))
    needed = intervals.runs_needed(known.variance, room, error_rate, _MOST_RUNS_ADVISED)
    ways = [f"about {max(needed, min(each.old_runs, each.new_runs) + 1)} runs a side"] if needed else []
    if math.exp(each.old_level) < _SHORT_NS and not each.case.graph_runs and not each.case.cold_cache:
        ways.append("graph_runs")
    return "try " + " or ".join(ways or [f"over {_MOST_RUNS_ADVISED} runs a side", "another --threshold"])


def _with_doubts(outcome: Outcome, old: list[Measurement], new: list[Measurement], new_runs: int) -> Outcome:
    """Adds the warnings. A case that is disqualified more often than before is not called the same, or faster."""
    if not usable(new):
        return outcome
    remarks = [outcome.remark]
    if len(new) < min(len(old), new_runs):
        remarks.append(f"measured in only {len(new)} of {new_runs} new runs")
    if failures := sum(run.disqualified for run in new):
        remarks.append(f"disqualified in {failures} of {counted(len(new), 'new run')}")
        more_often = failures * len(old) > sum(run.disqualified for run in old) * len(new)
        if more_often and outcome.verdict in (Verdict.SAME, Verdict.FASTER):
            outcome = outcome._replace(verdict=Verdict.UNDECIDED)
    for side, runs in (("old", usable(old)), ("new", new)):
        if warnings := warnings_of(runs):
            remarks.append(f"{side}: {', '.join(sorted(warnings))}")
    return outcome._replace(remark="; ".join(filter(None, remarks)))
