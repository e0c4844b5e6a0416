"""Allows for the conditions under which the two sides of a case were measured."""

import statistics

from .cases import Measurement, median_of, mostly
from .changes import Change, Finding, Sides, Verdict

_CLOCK_TOLERANCE = 0.03  # A rested GPU's clock strays by up to 2%.
_INFLATING = {
    "no_gate": "the old times include host time",
    "uncalibrated": "the old times were taken on a busy GPU",
}
_OLD_FLUSH = "release 1.0 emptied the cache in another way: measure its side again with this release"


def on_one_scale(old: list[Measurement], new: list[Measurement]) -> Sides:
    """An uncalibrated time still has the overhead of the events in it, so it borrows that of the other runs."""
    known = [run.excess for run in old + new if "uncalibrated" not in run.warnings]
    excess = statistics.median(known) if known else 0
    # If only one side's calls are uneven, its median would still hide the change.
    uneven = mostly(old, "uneven_calls") or mostly(new, "uneven_calls")

    def scaled(run: Measurement) -> Measurement:
        run = run.by_mean() if uneven else run
        return run._replace(median=max(run.median - excess, 1)) if "uncalibrated" in run.warnings else run

    return [scaled(run) for run in old], [scaled(run) for run in new]


def allowing_for(finding: Finding, sides: Sides, threshold: float) -> Finding:
    """Withdraws a verdict on the GPU's time that the conditions alone could explain."""
    old, new = sides
    causes = []
    if finding.verdict is not Verdict.SLOWER:
        causes += [cause for warning, cause in _INFLATING.items() if mostly(old, warning) and not mostly(new, warning)]
    old_flush, new_flush = (any(run.old_flush for run in side) for side in sides)
    if old_flush != new_flush and finding.verdict is not (Verdict.SLOWER if old_flush else Verdict.FASTER):
        causes.append(_OLD_FLUSH)
    if finding.verdict is not Verdict.SLOWER and _some_became_uneven(sides, threshold):
        causes.append("some new runs met long calls, and the others may have missed them: raise min_samples")
    causes += _other_clock(finding, sides, threshold)
    if not causes:
        return finding
    return finding._replace(verdict=Verdict.UNDECIDED, remark="; ".join(causes), runs_advised="")


def _some_became_uneven(sides: Sides, threshold: float) -> bool:
    old, new = ([run for run in side if "uneven_calls" in run.warnings] for side in sides)
    return not old and any((run.mean or 0) > (1 + threshold) * run.median for run in new)


def _other_clock(finding: Finding, sides: Sides, threshold: float) -> list[str]:
    """A kernel's time follows the SM clock anywhere from not at all to wholly. A sustained clock is its own doing."""
    old_mhz, new_mhz = (median_of(run.clock_mhz for run in side) for side in sides)
    if not old_mhz or not new_mhz or sides[0][0].case.clocks == "sustained":
        return []
    factor = new_mhz / old_mhz
    in_cycles = Change(*(factor * each for each in finding.change))
    if abs(factor - 1) <= _CLOCK_TOLERANCE or finding.verdict is in_cycles.verdict(threshold) is not Verdict.UNDECIDED:
        return []
    if finding.verdict is Verdict.SLOWER and factor > 1:
        return []
    return [f"the SM clock was {old_mhz:.0f} MHz and is {new_mhz:.0f} MHz"]
