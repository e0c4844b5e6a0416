"""The closing text: what was found, what was checked, and what was not."""

from collections import Counter
from collections.abc import Iterator

from .._command.console import GREEN, RED, YELLOW, Line
from .._command.quantities import counted, times
from . import reasons, report, verdict
from .options import Options
from .results import Results

_CHECKED = {
    "kernels": ("kernel", ""),
    "copies": ("copy", "copies"),
    "memsets": ("memset", ""),
    "graph_launches": ("graph launch", "graph launches"),
    "host_transfers": ("pinned transfer", ""),
}


def summarise(results: Results, options: Options) -> Iterator[Line]:
    causes = verdict.causes(results)
    headline = _headline(results, incomplete=bool(causes))
    origin = f" (replayed from the log {options.replay})" if options.replay else ""
    yield Line(f"cuda-events races: {headline.text}{origin}", headline.style)
    for finding in results.findings:
        yield Line(f"  {report.one_line(finding)}")
    for pattern, number in Counter(finding.suppressed_by for finding in results.suppressed).items():
        seen = sum(finding.count for finding in results.suppressed if finding.suppressed_by == pattern)
        yield Line(f"  Suppressed {counted(number, 'finding')} (seen {times(seen)}) with {pattern}")
    if results.processes:
        yield Line(f"  {_checked(results)}")
    if causes:
        acceptance = "accepted by --allow-unchecked" if options.allow_unchecked else "--allow-unchecked accepts this"
        yield Line(f"  Incomplete ({acceptance}):", YELLOW if options.allow_unchecked else RED)
        yield from (Line(f"    {cause}") for cause in causes)
    if limits := list(_limits(results)):
        yield Line("  Not checked (limits that do not change the status):", YELLOW)
        yield from (Line(f"    {limit}") for limit in limits)


def _headline(results: Results, *, incomplete: bool) -> Line:
    possible = sum(finding.possible for finding in results.findings)
    certain = len(results.findings) - possible
    doubtful = counted(possible, "possible race")
    if incomplete and not certain:
        return Line("incomplete, so races may have been missed" + (f"; found {doubtful}" if possible else ""), RED)
    found = f"found {counted(certain, 'race') if certain else 'no races'}" + (f" and {doubtful}" if possible else "")
    if certain:
        return Line(found + (", and the check was incomplete" if incomplete else ""), RED)
    return Line(found, YELLOW if possible else GREEN)


def _checked(results: Results) -> str:
    checked = results.checked
    streams = checked.pop("streams", 0)
    marked = checked.pop("marked_kernels", 0)
    parts = [
        counted(number, *_CHECKED.get(key, (key, key))) + (f" ({marked:,} marked)" if key == "kernels" else "")
        for key, number in checked.items()
        if number
    ]
    work = f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts) or "no GPU work"
    on_streams = f" on {counted(streams, 'stream')}" if streams else ""
    return f"Checked {work}{on_streams}, in {counted(len(results.processes), 'process', 'processes')}."


def _limits(results: Results) -> Iterator[str]:
    yield from reasons.standing(results.unchecked)
    idle = sum(each.introduced and not (each.ended or each.in_flight or each.unwritten) for each in results.processes)
    if idle:
        processes = counted(idle, "process", "processes")
        yield f"{processes} died, called _exit or ran on, with no work in flight. Any later work was not seen."
