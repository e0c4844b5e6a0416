"""Decides whether a case's time in a loop has changed.

A core that is shared runs at full speed or at little over half of it, and changes between those several times a second.
An interval over the runs would span both, and hide a doubling. So the fastest run of each side counts.
"""

import statistics

from .cases import Measurement, loop_differs, median_of
from .changes import MOST_HOST_SLOWDOWN, Change, Finding, Sides, Verdict
from .intervals import FEW_RUNS

_LEAST_RAW_CHANGE = 1.1
_BEYOND_ANY_HOST = 2.5


def finding_of(sides: Sides, threshold: float) -> Finding | None:
    """Nothing unless the loop's time is known, and says more than the GPU's."""
    # An estimate lacks the gap between runs. A cold case's loop is always an estimate, with a rough write-back.
    if not all(run.timed_loop and not run.case.cold_cache for side in sides for run in side):
        sides = _without_timed_loops(sides[0]), _without_timed_loops(sides[1])
    old, new = ([run.loop_time or 0 for run in side] for side in sides)
    gpu_times = (median_of(run.median for run in side) for side in sides)
    if not all(old + new) or not any(map(loop_differs, gpu_times, (median_of(old), median_of(new)))):
        return None

    raw = min(new) / min(old)
    slowdown = _host_slowdown(sides)
    ratio = raw / (slowdown or 1)
    if (ratio > 1 and raw < _LEAST_RAW_CHANGE) or (ratio < 1 and raw > 1 / _LEAST_RAW_CHANGE):
        ratio = sorted([raw, ratio, 1])[1]  # A body that sleeps, say, does not follow the host's speed.
    # Every run of a side may have been slow, the more likely the fewer they are.
    margin = 1 + (1 if slowdown else 2) / min(len(old), len(new))
    change = Change(ratio, ratio / margin, ratio * margin)
    verdict = Verdict.SAME if max(ratio, 1 / ratio) <= 1 + threshold else change.verdict(threshold)
    remark = f"the host was {slowdown:.2f}x as slow" if slowdown and abs(ratio / raw - 1) > 0.1 else ""
    if verdict is not Verdict.SLOWER and len(new) >= FEW_RUNS and statistics.median(new) > _BEYOND_ANY_HOST * max(old):
        verdict, remark = Verdict.SLOWER, f"most new loops take over {_BEYOND_ANY_HOST}x the slowest old one"
    elif verdict is Verdict.SAME and raw > (1 + threshold) * margin:
        verdict = Verdict.UNDECIDED  # The change itself may have slowed every launch.
    return Finding(verdict, min(old), min(new), change, remark, "more runs" if verdict is Verdict.UNDECIDED else "")


def _without_timed_loops(runs: list[Measurement]) -> list[Measurement]:
    return [run._replace(timed_loop=None, empty_launch=None) for run in runs]


def _host_slowdown(sides: Sides) -> float | None:
    """Of the new side's host at its best over the old side's, if both say. Any more is the change's doing."""
    old, new = (min(run.empty_launch or 0 for run in side) for side in sides)
    return sorted([1 / MOST_HOST_SLOWDOWN, new / old, MOST_HOST_SLOWDOWN])[1] if old and new else None
