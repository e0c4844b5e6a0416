"""The text of one finding."""

import itertools
from collections.abc import Iterator

from .._command.console import BOLD, CYAN, FAINT, RED, YELLOW, Line
from .._command.quantities import size, times
from . import advice, names, suppressions
from .findings import Finding, Side
from .frames import Frame

_CALLERS = 3
_ACCESSES = {
    "atomic_read": "atomic read",
    "atomic_write": "atomic write",
    "inferred_write": "write (inferred)",
    "possible_read": "read (constant)",
}
_OPERATIONS = {"host": "host access", "host_change": "host change or free", "host_free": "free", "block_free": "free"}
_MEMORIES = {"pinned": "pinned ", "managed": "managed ", "stream_ordered": "stream-ordered "}


def describe(finding: Finding, *, with_count: bool) -> Iterator[Line]:
    """The whole report. While the program runs, the count is not yet known."""
    seen = f" (seen {times(finding.count)})" if with_count else ""
    yield Line(f"{_title(finding)}, {advice.missing_order(finding)}{seen}", YELLOW if finding.possible else RED)
    yield from _sides(finding)
    if finding.kernel_location:
        yield Line(f"  within its kernel, {advice.nouns(finding)[1]} is at {finding.kernel_location.place}")
    elif finding.grid_wait:
        yield Line("  to see the line within the kernel, compile with -lineinfo", FAINT)
    yield Line(f"  {_memory(finding)}")
    if wait := _last_wait(finding):
        yield Line(f"  {wait}")
    if finding.possible:
        yield Line(f"  it is not certain: {advice.doubt(finding)}")
    elif nouns := [noun for noun, side in zip(advice.nouns(finding), finding.sides, strict=True) if side.remembered]:
        yield Line(f"  {nouns[0]} is remembered from launches with the same arguments; --mark-all observes it", FAINT)
    for label, fix in zip(("fix:", "or: "), advice.fixes(finding), strict=False):
        yield Line(f"  {label} {fix}", CYAN)
    if any(side.location and not side.location.file for side in finding.sides):
        yield Line("  to see files and lines, compile with -g", FAINT)
    if suppression := suppressions.suggest(finding):
        yield Line("  to suppress it, add this line to the file of --suppressions:", FAINT)
        yield Line(f"    {suppression}", FAINT)
    yield Line("")


def one_line(finding: Finding) -> str:
    first, second = (f"{_operation(side, parameters=False)}{_at(side.location)}" for side in finding.sides)
    return f"{_title(finding)}: {first}, then {second} (seen {times(finding.count)})"


def _title(finding: Finding) -> str:
    return f"{'possible race' if finding.possible else 'race'} {finding.number}: {finding.hazard}"


def _at(frame: Frame | None) -> str:
    return f" at {frame.place}" if frame else ""


def _access(side: Side) -> str:
    if side.kind.endswith("free"):
        return "free"
    return "allocate" if side.kind == "allocation" else _ACCESSES.get(side.access, side.access)


def _operation(side: Side, *, parameters: bool = True) -> str:
    if side.kind == "kernel" and side.name:
        return names.shorten(side.name, parameters=parameters)
    return side.name or _OPERATIONS.get(side.kind, side.kind)


def _stream(side: Side) -> str:
    return advice.stream(side).removeprefix("the ") + (", in a graph" if side.graph_launch else "")


def _where(side: Side) -> str:
    if side.kind == "host_change":
        return f"at some time before {side.user_frames[0] if side.user_frames else 'the host waited for the copy'}"
    return str(side.location or "at an unknown place")


def _sides(finding: Finding) -> Iterator[Line]:
    rows = [(_access(side), _operation(side), _stream(side)) for side in finding.sides]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    indent = " " * (widths[0] + 6)
    for side, row in zip(finding.sides, rows, strict=True):
        columns = "  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True))
        yield Line(f"  {columns}   {_where(side)}", BOLD)
        # One line of the user's may make both accesses, deep inside a package.
        if finding.first.location == finding.second.location and side.stack and side.stack[0].is_python:
            inner = itertools.takewhile(lambda frame: frame != finding.first.location, side.stack[:2])
            yield from (Line(f"{indent}inside {frame}", FAINT) for frame in inner)
        for caller in side.user_frames[1 : 1 + _CALLERS]:
            yield Line(f"{indent}called from {caller}", FAINT)
        if side.launch_location and side.launch_location != side.location:
            yield Line(f"{indent}in a graph launched from {side.launch_location}", FAINT)
        if side.range:
            yield Line(f'{indent}in the NVTX range "{side.range}"', FAINT)


def _memory(finding: Finding) -> str:
    allocation = finding.allocation
    # A page fault tells only an access's first byte.
    amount = "" if finding.bytes == 1 and finding.second.kind == "host" else f"on {size(finding.bytes)} "
    if allocation is None:
        return f"{amount}at address {finding.address:#x}"
    part = f"{amount}at offset {finding.address - allocation.address:,} of"
    if allocation.variable:
        return f"{part} the __constant__ variable {allocation.variable}, of {size(allocation.size)}"
    noun = "block" if allocation.allocator else "allocation"
    whole = f"{_MEMORIES.get(allocation.memory, '')}{noun} of {size(allocation.size)}"
    whole += f" from {allocation.allocator}'s allocator" if allocation.allocator else ""
    origin = f", made{_at(allocation.location)}" if allocation.location else ""
    return f"{part} {'an' if whole[0] == 'a' else 'a'} {whole}{origin}"


def _last_wait(finding: Finding) -> str:
    first, second = map(advice.stream, finding.sides)
    wait = finding.last_wait
    if wait is None:
        return ""
    if not wait.recorded:
        return f"{second} waited{_at(wait.location)} on an event that had not been recorded yet, which orders nothing"
    record = f"on an event recorded before {advice.nouns(finding)[0]}"
    record += f",{_at(wait.record_location)}" if wait.record_location else ""
    return f"{second} last waited for {first}{_at(wait.location)}, {record}"
