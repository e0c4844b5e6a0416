"""The sentences that say what a finding lacks and how to mend it."""

from .findings import BEFORE, Finding, Wait
from .pairs import Pair, Side

_DOUBTS = {
    "inferred_store": "the store through a tensor map was inferred, so it may not be the kernel's output, or may cover "
    "only a part of it",
    "kernel_flags": "the two kernels share an atomic or volatile flag, which may order them",
    "unseen_order": "a flag in memory, an IPC event, an external semaphore or a graph's host node may order them",
    "constant_read": "reads of constant memory cannot be seen, and the kernel's code may skip this one, or read other "
    "bytes of the variable",
    "not_reused": "the allocator could have handed out the block again at once, but no use of it raced in this run",
    "guessed_footprint": "a launch ran unmarked, so it is not known which part of the buffer it touched, and the two "
    "did not meet there again; --mark-all settles it",
    "earlier_test": "an earlier test left the first access unfinished, and tests do not answer for each other",
    "nccl_memory": "both accesses are NCCL's, and a log of version 1 does not say which memory is NCCL's own",
}


def doubt(pair: Pair) -> str:
    return _DOUBTS.get(pair.doubt, pair.doubt)


def stream(side: Side) -> str:
    """The side's stream, as a sentence names it."""
    return _stream(side.stream, side.stream_name)


def _stream(number: int, name: str) -> str:
    if number == 0:
        return "the host"
    if name in ("legacy default stream", "per-thread default stream"):
        return f"the {name}"
    return f'stream {number} "{name}"' if name else f"stream {number}"


def _noun(side: Side) -> str:
    if side.kind == "allocation":
        return side.kind
    if side.kind.endswith("free"):
        return "free"
    return "read" if side.access.endswith("read") else "write"


def nouns(pair: Pair) -> tuple[str, str]:
    """Such as "the write" and "the read"."""
    first, second = map(_noun, pair.sides)
    return (f"the first {first}", f"the second {second}") if first == second else (f"the {first}", f"the {second}")


def missing_order(pair: Pair) -> str:
    if pair.is_stale_capture:
        return "by a graph that captured the memory before it was freed"
    if pair.second.kind == "block_free":
        return "since the block is freed while another stream may still use it"
    if pair.grid_wait == "missing":
        return "in a dependent launch whose grid wait is missing"
    if pair.grid_wait:
        return "in a dependent launch whose grid wait comes too late"
    if pair.first.is_host or pair.second.is_host:
        return "with no wait by the host"
    return "with no edge between the graph's nodes" if pair.inside_graph else "with no wait between the streams"


def _grid_wait_fixes(pair: Pair) -> list[str]:
    after = nouns(pair)[1]
    wait = "cudaGridDependencySynchronize() (in Triton, gdc_wait())"
    return [
        f"call {wait} before {after}" if pair.grid_wait == "missing" else f"make {after} come after {wait}",
        "make each kernel between the two wait before it triggers or ends"
        if pair.through_chain
        else "launch the second kernel without programmatic stream serialization, or with an ordinary edge or event",
    ]


def _freed_block_fixes(pair: Pair) -> list[str]:
    if pair.is_stale_capture:
        return ["keep the memory alive for as long as the graph is launched", "capture or update the graph again"]
    user, owner = map(stream, pair.sides)
    wait = f"make {owner} wait for {user} before the free"
    if pair.allocation and pair.allocation.allocator == "PyTorch":
        return [f"call Tensor.record_stream on the tensor, with {user}, before it is freed", wait]
    return [f"keep the array alive until {user} has finished with it", wait]


def fixes(finding: Finding) -> list[str]:
    pair = finding.shown
    if finding.wait:
        return [
            *_wait_for_a_collective(finding.wait, pair),
            _wait_fix(finding.wait, _pair_at(finding.wait, finding)),
            *_instead_of_a_wait(finding),
        ]
    if pair.grid_wait:
        return _grid_wait_fixes(pair)
    if any(side.kind == "block_free" for each in finding.pairs for side in each.sides):
        return _freed_block_fixes(pair)
    first, second = pair.sides
    before, after = nouns(pair)
    if first.is_host:
        return [f"finish {before} on the host before the work on {stream(second)} can start"]
    if first.kind == "free":
        return [f"issue {after} before the free, and make {stream(first)} wait for it before it frees the memory"]
    if pair.inside_graph:
        return [
            f"add an edge from the node of {before} to the node of {after}; in a capture, record an event after "
            f"{before}, and wait for it before {after}"
        ]
    return [_wait_fix(Wait.between(pair, BEFORE, None), pair)]


def _wait_for_a_collective(wait: Wait, pair: Pair) -> list[str]:
    """A process group's own stream is out of a program's reach."""
    library = pair.first.library_location
    if not library or not library.file.endswith("/distributed_c10d.py"):
        return []
    if pair.first.stream_name or not wait.location or wait.position != BEFORE:
        return []
    return [f"if {library.function} has async_op=True, call wait() on its result before {wait.location}"]


def _pair_at(wait: Wait, finding: Finding) -> Pair:
    """One whose access is at the wait's line."""
    sides = ((pair, pair.second if wait.position == BEFORE else pair.first) for pair in finding.pairs)
    return next(
        (pair for pair, side in sides if wait.location in (*side.user_frames, side.library_location)), finding.shown
    )


def _is_in_python(pair: Pair) -> bool:
    return any(frame.is_python for side in pair.sides for frame in (*side.stack, *side.forward_stack))


def _wait_fix(wait: Wait, pair: Pair) -> str:
    waiting, awaited = _stream(wait.stream, wait.stream_name), _stream(wait.awaited_stream, wait.awaited_stream_name)
    side, noun = (pair.second, nouns(pair)[1]) if wait.position == BEFORE else (pair.first, nouns(pair)[0])
    if side.is_backward_kernel:
        where = f"in a hook that runs before {side.node}"
    else:
        what = (
            "the graph's launch"
            if side.graph_launch
            else "the host changes or frees the memory"
            if side.kind == "host_change"
            else noun
        )
        where = f"just {wait.position} {what}" + (f", at {wait.location}" if wait.location else "")
    if wait.stream == 0:
        return f"synchronise {awaited} {where}"
    means = "Stream.wait_stream" if _is_in_python(pair) else "cudaEventRecord and cudaStreamWaitEvent"
    return f"make {waiting} wait for {awaited} {where}, as with {means}"


def _instead_of_a_wait(finding: Finding) -> list[str]:
    pair = finding.shown
    first, second = pair.sides
    if first.kind == "allocation":
        return [f"allocate on {stream(second)}"]
    if second.kind == "free":
        return [f"free on {stream(first)}"]
    if second.is_host:
        return [f"wait for an event that is recorded after {nouns(pair)[0]}"] if len(finding.pairs) == 1 else []
    block = pair.allocation
    if pair.later_allocation and block and block.stream not in (0, first.stream):
        return _freed_block_fixes(pair)[:1]
    if _is_in_python(pair) and pair.hazard.startswith("write") and not (block and block.allocator):
        return [
            "if these are different tensors, the caching allocator has reused the first one's memory: call "
            f"Tensor.record_stream on it, with {stream(first)}, before it is freed"
        ]
    return []
