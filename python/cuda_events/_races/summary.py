"""The closing text: what was found, what was checked, and what was not."""

from collections import Counter
from collections.abc import Iterator

from .._command.console import GREEN, RED, YELLOW, Line
from .._command.quantities import counted, listed, times
from . import finding_text, reasons
from .options import Options
from .report import Report

_CHECKED = {
    "kernels": ("kernel", ""),
    "copies": ("copy", "copies"),
    "memsets": ("memset", ""),
    "graph_launches": ("graph launch", "graph launches"),
    "host_transfers": ("pinned transfer", ""),
}


def summarise(report: Report, options: Options) -> Iterator[Line]:
    causes = report.incomplete
    headline = _headline(report, incomplete=bool(causes))
    origin = f" (replayed from the log {options.replay})" if options.replay else ""
    origin = f" (merged from {counted(len(options.merge), 'report')})" if options.merge else origin
    yield Line(f"cuda-events races: {headline.text}{origin}", headline.style)
    for finding in report.findings:
        yield Line(f"  {finding_text.one_line(finding)}")
    for pattern, number in Counter(finding.shown.suppressed_by for finding in report.suppressed).items():
        seen = sum(finding.count for finding in report.suppressed if finding.shown.suppressed_by == pattern)
        yield Line(f"  Suppressed {counted(number, 'finding')} (seen {times(seen)}) with {pattern}")
    if report.known:
        yield Line(f"  The baseline has {counted(len(report.known), 'known finding')}, which did not count.")
    if report.mended:
        yield Line(f"  This run did not have {counted(report.mended, 'finding')} of the baseline.")
    yield from (Line(f"  This suppression matched nothing: {each}", YELLOW) for each in report.unused_suppressions)
    if report.processes:
        yield Line(f"  {_checked(report)}")
    if causes:
        acceptance = "accepted by --allow-unchecked" if options.allow_unchecked else "--allow-unchecked accepts this"
        yield Line(f"  Incomplete ({acceptance}):", YELLOW if options.allow_unchecked else RED)
        yield from (Line(f"    {cause}") for cause in causes)
    if limits := list(_limits(report)):
        yield Line("  Not checked (limits that do not change the status):", YELLOW)
        yield from (Line(f"    {limit}") for limit in limits)


def _headline(report: Report, *, incomplete: bool) -> Line:
    possible = sum(finding.possible for finding in report.findings)
    certain = len(report.findings) - possible
    doubtful = counted(possible, "possible race")
    if incomplete and not certain:
        return Line("incomplete, so races may have been missed" + (f"; found {doubtful}" if possible else ""), RED)
    race = "new race" if report.known else "race"
    found = f"found {counted(certain, race) if certain else f'no {race}s'}" + (f" and {doubtful}" if possible else "")
    if certain:
        return Line(found + (", and the check was incomplete" if incomplete else ""), RED)
    return Line(found, YELLOW if possible else GREEN)


def _checked(report: Report) -> str:
    checked = report.checked.copy()
    streams = checked.pop("streams", 0)
    marked = checked.pop("marked_kernels", 0)
    parts = [
        counted(number, *_CHECKED.get(key, (key, key))) + (f" ({marked:,} marked)" if key == "kernels" else "")
        for key in _CHECKED | checked
        if (number := checked[key])
    ]
    work = listed(parts) or "no GPU work"
    on_streams = f" on {counted(streams, 'stream')}" if streams else ""
    return f"Checked {work}{on_streams}, in {counted(len(report.processes), 'process', 'processes')}."


def _limits(report: Report) -> Iterator[str]:
    yield from reasons.standing(report.blind_spots)
    idle = sum(each.pid != 0 and not (each.ended or each.in_flight or each.unwritten) for each in report.processes)
    if idle:
        processes = counted(idle, "process", "processes")
        yield f"{processes} died, called _exit or ran on, with no work in flight. Any later work was not seen."
