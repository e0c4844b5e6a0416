"""The closing text: what was found, what was checked, and what was not."""

from collections import Counter
from collections.abc import Iterator

from .._command.console import GREEN, RED, YELLOW, Line
from .._command.quantities import counted, times
from . import report
from .results import Results

_CHECKED = {
    "kernels": ("kernel", ""),
    "copies": ("copy", "copies"),
    "memsets": ("memset", ""),
    "graph_launches": ("graph launch", "graph launches"),
    "host_transfers": ("pinned transfer", ""),
}

_LAUNCH = "launch", "launches"
_COPY = "copy", "copies"

# What is counted, in the singular and any irregular plural, and the sentence that the count goes into.
_UNCHECKED = {
    "shared_pages": (
        ("download", ""),
        "Host reads were not watched where {} shared a page with other data. --host-reads=all watches those too.",
    ),
    "host_transfers": (
        ("pinned transfer", ""),
        "Host accesses were not watched during {}, because a gate, a host function, a flag or other GPU work may "
        "rightly use the memory, or because of --host-reads=off.",
    ),
    "pageable": (
        ("asynchronous copy", "asynchronous copies"),
        "Host accesses to the pageable memory of {} were not checked.",
    ),
    "managed": (("managed allocation", ""), "Host accesses to {} were not checked."),
    "gpu_memory": (
        _LAUNCH,
        "The checker's GPU memory was full, so it recorded only a part of {}. --gpu-memory gives it more.",
    ),
    "unpatched": (_LAUNCH, "The accesses of {} were not checked, because the kernel could not be instrumented."),
    "failed_kernels": (_LAUNCH, "The accesses of {} were lost, because their context failed or was destroyed."),
    "zero_copy": (_LAUNCH, "Host accesses to the pinned memory that {} used directly were not checked."),
    "host_functions": (
        ("host function", ""),
        "The start of {} was taken as the host's knowledge of the earlier work, which can hide a race.",
    ),
    "library_uploads": (("blocking upload", ""), "{} inside NVIDIA's math libraries counted as complete at once."),
    "history": (("time", ""), "The checker reached its limit of host memory {}, and forgot earlier work."),
    "allocation_history": (("conflict", ""), "The memory of {} had been reallocated too often to judge."),
    "textures": (("texture or surface object", ""), "Accesses through {} were not checked."),
    "arrays": (_COPY, "The CUDA array's side of {} was not checked."),
    "device_launches": (
        ("module or graph", "modules or graphs"),
        "Launches from the device, in {}, were not checked.",
    ),
    "conditional_nodes": (("conditional graph node", ""), "The work inside {} was not checked."),
    "graph_nodes": (("graph node", ""), "The accesses of {} could not be checked."),
    "aliased_mappings": (
        ("aliased mapping", ""),
        "Accesses through {} were not compared with those through other addresses of the same memory.",
    ),
    "tensor_maps": (
        _LAUNCH,
        "The tensor maps of {} were built on the device or are of an unknown kind, and were not fully checked.",
    ),
    "inferred_stores": (_LAUNCH, "The stores of {} through tensor maps were inferred, not seen."),
    "programmatic": (
        ("programmatic launch or event", "programmatic launches or events"),
        "The order given by {} was taken to be complete.",
    ),
    "ipc": (
        ("IPC allocation or event", "IPC allocations or events"),
        "What other processes did with {} was not seen.",
    ),
    "external_semaphores": (("external semaphore operation", ""), "The order given by {} was not seen."),
    "unseen_order": (("wait", ""), "The write that ended {} on a value in memory was not seen."),
    "threads": (
        ("host thread", ""),
        "{} used CUDA. What one knows is taken as known to all, so another thread's query can hide a race.",
    ),
    "unknown_calls": (("operation", ""), "{} came from driver calls that the checker does not know."),
}


def summarise(results: Results, log: str | None = None) -> Iterator[Line]:
    """`log` is the name of the replayed log, if that is where the results come from."""
    verdict = _verdict(results)
    origin = f" (replayed from the log {log})" if log else ""
    yield Line(f"cuda-events races: {verdict.text}{origin}", verdict.style)
    for finding in results.findings:
        yield Line(f"  {report.one_line(finding)}")
    for error in results.errors:
        yield Line(f"  error: {error}", RED)
    for pattern, number in Counter(finding.suppressed_by for finding in results.suppressed).items():
        seen = sum(finding.count for finding in results.suppressed if finding.suppressed_by == pattern)
        yield Line(f"  Suppressed {counted(number, 'finding')} (seen {times(seen)}) with {pattern}")
    if results.processes:
        yield Line(f"  {_checked(results)}")
    if limits := list(_limits(results)):
        yield Line("  Not checked:", YELLOW)
        yield from (Line(f"    {limit}") for limit in limits)


def _verdict(results: Results) -> Line:
    possible = sum(finding.possible for finding in results.findings)
    certain = len(results.findings) - possible
    found = counted(certain, "race") if certain else "no races"
    found += f" and {counted(possible, 'possible race')}" if possible else ""
    if certain:
        return Line(f"found {found}", RED)
    if results.errors:
        return Line("the checker failed, so the program was not fully checked", RED)
    if not results.processes:
        return Line("nothing was checked: the program never used CUDA, or it cleared its environment first", YELLOW)
    return Line(f"found {found}", YELLOW if possible else GREEN)


def _checked(results: Results) -> str:
    checked = results.checked
    streams = checked.pop("streams", 0)
    parts = [counted(number, *_CHECKED.get(key, (key, key))) for key, number in checked.items() if number]
    work = f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts) or "no GPU work"
    on_streams = f" on {counted(streams, 'stream')}" if streams else ""
    return f"Checked {work}{on_streams}, in {counted(len(results.processes), 'process', 'processes')}."


def _limits(results: Results) -> Iterator[str]:
    for key, number in results.unchecked.items():
        if key in _UNCHECKED:
            noun, sentence = _UNCHECKED[key]
            yield sentence.format(counted(number, *noun))
        else:
            yield f"{key}: {number:,}"
    for process in results.processes:
        in_flight = counted(process.in_flight, "operation")
        if not process.ended:
            latest = f"its latest work, at least {in_flight}," if process.in_flight else "its latest work"
            yield f"The {process} crashed, was killed, called _exit or is still running, so {latest} may be unchecked."
        elif process.in_flight:
            yield f"The {process} ended with {in_flight} still in flight."
