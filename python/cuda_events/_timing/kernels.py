"""What the kernel lists of a case's runs tell."""

import statistics

from .._stacks import names
from . import units
from .cases import Kernel, Measurement
from .documents import Column, Row, Table
from .summaries import Summary

_MOST_ROWS = 10
_LEAST_GROWTH = 0.25  # Of the growth of the whole time. Otherwise the cause lies between the kernels.


def typical(runs: list[Measurement]) -> list[Kernel]:
    """The medians over the runs that have a list, with the longest first."""
    lists = [{kernel.name: kernel for kernel in run.kernels} for run in runs if run.kernels]
    merged = []
    for name in dict.fromkeys(name for each in lists for name in each):
        found = [each.get(name, Kernel(name, 0, 0)) for each in lists]
        merged.append(
            Kernel(
                name, statistics.median(each.launches for each in found), statistics.median(each.time for each in found)
            )
        )
    return sorted((kernel for kernel in merged if kernel.launches), key=lambda kernel: -kernel.time)


def _short(name: str) -> str:
    return names.label_kernel(name)


def growth(old_runs: list[Measurement], new_runs: list[Measurement], slowdown_ns: float) -> str:
    """Names the kernel that has grown most, if both sides list theirs."""
    old, new = {kernel.name: kernel for kernel in typical(old_runs)}, typical(new_runs)
    if not old or not new:
        return ""
    before, after = max(
        ((old.get(each.name, Kernel(each.name, 0, 0)), each) for each in new),
        key=lambda pair: pair[1].time - pair[0].time,
    )
    if after.time - before.time < _LEAST_GROWTH * slowdown_ns:
        return "no one kernel explains it"
    if not before.launches:
        return f"the new kernel {_short(after.name)} takes {units.time(after.time)}"
    launches = f", from {before.launches:g} to {after.launches:g} launches" if before.launches != after.launches else ""
    return f"{_short(after.name)} grew from {units.time(before.time)} to {units.time(after.time)}{launches}"


def tables(summaries: list[Summary]) -> list[Table]:
    columns = [
        *(Column(heading, numeric=True) for heading in ("Share", "Time", "Launches")),
        Column("Kernel", verbatim=True),
    ]
    made = []
    for each in summaries:
        if kernels := typical(each.timed):
            whole = max(sum(kernel.time for kernel in kernels), 1)
            shown = [kernel._replace(name=_short(kernel.name)) for kernel in kernels[:_MOST_ROWS]]
            if rest := kernels[_MOST_ROWS:]:
                shown.append(Kernel(f"{len(rest)} more", sum(x.launches for x in rest), sum(x.time for x in rest)))
            rows = [Row([f"{time / whole:.1%}", units.time(time), f"{count:g}", name]) for name, count, time in shown]
            made.append(Table(f"Kernels of {' '.join(each.words())}", columns, [rows]))
    return made
