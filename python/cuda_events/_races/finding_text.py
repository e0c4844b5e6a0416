"""The text of one finding."""

import itertools
from collections.abc import Iterator

from .._command.console import BOLD, CYAN, FAINT, PLAIN, RED, YELLOW, Line
from .._command.quantities import counted, listed, size, times
from .._stacks import names
from .._stacks.frames import Frame
from . import advice, suppressions
from .findings import Finding
from .pairs import Allocation, Pair, Side

_CALLERS = 3
_SUPPRESSIONS = 4
_ACCESSES = {
    "atomic_read": "atomic read",
    "atomic_write": "atomic write",
    "inferred_write": "write (inferred)",
    "possible_read": "read (constant)",
}
_OPERATIONS = {"host": "host access", "host_change": "host change or free", "host_free": "free", "block_free": "free"}
_MEMORIES = {"pinned": "pinned ", "managed": "managed ", "stream_ordered": "stream-ordered "}


def describe(finding: Finding, *, with_count: bool, fix: str = "") -> Iterator[Line]:
    """The whole text. While the program runs, the count is not yet known. `fix` replaces the usual advice."""
    pair = finding.shown
    seen = _seen(finding) if with_count else _where_seen(finding)
    seen = f" ({seen})" if seen else ""
    yield Line(f"{_title(finding)}, {advice.missing_order(pair)}{seen}", YELLOW if pair.possible else RED)
    yield from _sides(pair)
    if pair.kernel_location:
        yield Line(f"  within its kernel, {advice.nouns(pair)[1]} is at {pair.kernel_location.place}")
    elif pair.grid_wait:
        yield Line("  to see the line within the kernel, compile with -lineinfo", FAINT)
    yield Line(f"  {_memory(pair)}")
    if pair.later_allocation:
        yield Line(f"  that was freed, and {advice.nouns(pair)[1]} is of {_allocation(pair.later_allocation)}")
    if wait := _last_wait(pair):
        yield Line(f"  {wait}")
    if pair.possible:
        yield Line(f"  it is not certain: {advice.doubt(pair)}")
    elif nouns := [noun for noun, side in zip(advice.nouns(pair), pair.sides, strict=True) if side.remembered]:
        yield Line(f"  {nouns[0]} is remembered from launches with the same arguments; --mark-all observes it", FAINT)
    for index, each in enumerate([fix] if fix else advice.fixes(finding)):
        yield Line(f"  {'or: ' if index else 'fix:'} {each}", CYAN)
    if others := len(finding.pairs) - 1:
        so_far = "" if with_count else " so far"
        yield Line(
            f"  the same fix mends {counted(others, 'other pair')} of accesses{so_far}, which the JSON report lists"
        )
    if any(side.location and not side.location.file for side in pair.sides):
        yield Line("  to see files and lines, compile with -g", FAINT)
    yield from _suppressions(finding)
    yield Line("")


def one_line(finding: Finding) -> str:
    pair = finding.shown
    first, second = (f"{_operation(side, parameters=False)}{_at(_telling_line(side, pair))}" for side in pair.sides)
    tensor = f", on {pair.allocation.name}" if pair.allocation and pair.allocation.name else ""
    pairs = f"{len(finding.pairs):,} pairs, " if len(finding.pairs) > 1 else ""
    return f"{_title(finding)}: {first}, then {second}{tensor} ({pairs}{_seen(finding)})"


def _title(finding: Finding) -> str:
    return f"{'possible race' if finding.possible else 'race'} {finding.number}: {finding.shown.hazard}"


def _telling_line(side: Side, pair: Pair) -> Frame | None:
    return (pair.first.location == pair.second.location and side.library_location) or side.location


def _seen(finding: Finding) -> str:
    return ", ".join(filter(None, [f"seen {times(finding.count)}", _where_seen(finding)]))


def _where_seen(finding: Finding) -> str:
    places = []
    if finding.ranks:
        places.append(f"on rank{'s' * (len(finding.ranks) > 1)} {listed(list(_ranges(sorted(finding.ranks))))}")
    elif finding.processes > 1:
        places.append(f"in {finding.processes:,} processes")
    if finding.tests:
        others = [counted(len(finding.tests) - 1, "other test")] if len(finding.tests) > 1 else []
        places.append(f"in {listed([finding.tests[0], *others])}")
    return ", ".join(places)


def _ranges(numbers: list[int]) -> Iterator[str]:
    for _, group in itertools.groupby(enumerate(numbers), lambda each: each[1] - each[0]):
        run = [str(number) for _, number in group]
        yield from [f"{run[0]} to {run[-1]}"] if run[2:] else run


def _suppressions(finding: Finding) -> Iterator[Line]:
    lines = list(dict.fromkeys(map(suppressions.suggest, finding.pairs)))
    yield Line(
        f"  to suppress it, add {'these lines' if lines[1:] else 'this line'} to the file of --suppressions:", FAINT
    )
    yield from (Line(f"    {line}", FAINT) for line in lines[:_SUPPRESSIONS])
    if more := lines[_SUPPRESSIONS:]:
        yield Line(f"    # The JSON report has {len(more):,} more, and can serve as a baseline instead.", FAINT)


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
    return str(side.location or (f"in {side.node}" if side.node else "at an unknown place"))


def _source(frame: Frame | None, indent: str) -> Iterator[Line]:
    if frame and frame.source:
        yield Line(f"{indent}| {frame.source}")


def _backward_step(side: Side) -> str:
    node = "a node that is written in Python" if side.node == "PyNode" else side.node
    if side.forward_location and side.forward_location == side.location:
        return f"in the backward pass of that line, in {node}"
    forward = f", whose forward operator is at {side.forward_location}" if side.forward_location else ""
    return f"in the backward pass, in {node}{forward}"


def _sides(pair: Pair) -> Iterator[Line]:
    rows = [(_access(side), _operation(side), _stream(side)) for side in pair.sides]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    indent = " " * (widths[0] + 6)
    for side, path, row in zip(pair.sides, pair.paths, rows, strict=True):
        columns = "  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True))
        yield Line(f"  {columns}   {_where(side)}", BOLD)
        yield from _source(side.location, indent)
        for index, frame in enumerate(side.library_frames):
            if frame != side.location:
                yield Line(f"{indent}{'under ' if index else 'inside'} {frame}", FAINT if index else PLAIN)
                yield from _source(frame, f"{indent}  ")
        for caller in dict.fromkeys([*side.user_frames[1 : 1 + _CALLERS], *path[1:][-1:]]):
            if caller not in side.library_frames:
                yield Line(f"{indent}called from {caller}", FAINT)
        if side.node:
            yield Line(f"{indent}{_backward_step(side)}")
        if side.launch_location and side.launch_location != side.location:
            yield Line(f"{indent}in a graph launched from {side.launch_location}", FAINT)
        if side.range:
            yield Line(f'{indent}in the NVTX range "{side.range}"', FAINT)


def _memory(pair: Pair) -> str:
    allocation = pair.allocation
    # A page fault tells only an access's first byte.
    amount = "" if pair.bytes == 1 and pair.second.kind == "host" else f"on {size(pair.bytes)} "
    if allocation is None:
        return f"{amount}at address {pair.address:#x}"
    return f"{amount}at offset {pair.address - allocation.address:,} of {_allocation(allocation)}"


def _allocation(memory: Allocation) -> str:
    if memory.variable:
        return f"the __constant__ variable {memory.variable}, of {size(memory.size)}"
    if memory.segment_of:
        return f"a segment of {size(memory.size)} in {memory.segment_of}'s allocator, whose block is not known"
    noun = {"": "allocation", "PyTorch": "tensor", "CuPy": "array"}.get(memory.allocator, "block")
    whole = f"{_MEMORIES.get(memory.memory, '')}{noun} of {size(memory.tensor_size or memory.size)}"
    origin = f", made{_at(memory.location)}" if memory.location else ""
    origin += " in the backward pass" if memory.node and memory.location else ""
    return f"{memory.name + ', ' if memory.name else ''}{'an' if whole[0] == 'a' else 'a'} {whole}{origin}"


def _last_wait(pair: Pair) -> str:
    first, second = map(advice.stream, pair.sides)
    wait = pair.last_wait
    if wait is None or (wait.location and "/cuda_events/_pytest/" in wait.location.file):
        return ""
    if not wait.recorded:
        return f"{second} waited{_at(wait.location)} on an event that had not been recorded yet, which orders nothing"
    record = f"on an event recorded before {advice.nouns(pair)[0]}"
    record += f",{_at(wait.record_location)}" if wait.record_location else ""
    return f"{second} last waited for {first}{_at(wait.location)}, {record}"
