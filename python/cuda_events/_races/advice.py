"""The sentences that say what a finding lacks and how to mend it."""

from .findings import Finding, Side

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
    "nccl_memory": "both accesses are NCCL's, and a log of version 1 does not say which memory is NCCL's own",
}


def doubt(finding: Finding) -> str:
    return _DOUBTS.get(finding.doubt, finding.doubt)


def stream(side: Side) -> str:
    """The side's stream, as a sentence names it."""
    if side.stream == 0:
        return "the host"
    if side.stream_name in ("legacy default stream", "per-thread default stream"):
        return f"the {side.stream_name}"
    return f'stream {side.stream} "{side.stream_name}"' if side.stream_name else f"stream {side.stream}"


def _noun(side: Side) -> str:
    if side.kind == "allocation":
        return side.kind
    if side.kind.endswith("free"):
        return "free"
    return "read" if side.access.endswith("read") else "write"


def nouns(finding: Finding) -> tuple[str, str]:
    """Such as "the write" and "the read"."""
    first, second = map(_noun, finding.sides)
    return (f"the first {first}", f"the second {second}") if first == second else (f"the {first}", f"the {second}")


def missing_order(finding: Finding) -> str:
    if finding.is_stale_capture:
        return "by a graph that captured the memory before it was freed"
    if finding.second.kind == "block_free":
        return "since the block is freed while another stream may still use it"
    if finding.grid_wait == "missing":
        return "in a dependent launch whose grid wait is missing"
    if finding.grid_wait:
        return "in a dependent launch whose grid wait comes too late"
    if finding.first.is_host or finding.second.is_host:
        return "with no wait by the host"
    return "with no edge between the graph's nodes" if finding.inside_graph else "with no wait between the streams"


def _grid_wait_fixes(finding: Finding) -> list[str]:
    after = nouns(finding)[1]
    wait = "cudaGridDependencySynchronize() (in Triton, gdc_wait())"
    return [
        f"call {wait} before {after}" if finding.grid_wait == "missing" else f"make {after} come after {wait}",
        "make each kernel between the two wait before it triggers or ends"
        if finding.through_chain
        else "launch the second kernel without programmatic stream serialization, or with an ordinary edge or event",
    ]


def _freed_block_fixes(finding: Finding) -> list[str]:
    if finding.is_stale_capture:
        return ["keep the memory alive for as long as the graph is launched", "capture or update the graph again"]
    user, owner = map(stream, finding.sides)
    wait = f"make {owner} wait for {user} before the free"
    if finding.allocation and finding.allocation.allocator == "PyTorch":
        return [f"call Tensor.record_stream on the tensor, with {user}, before it is freed", wait]
    return [f"keep the array alive until {user} has finished with it", wait]


def fixes(finding: Finding) -> list[str]:
    if finding.grid_wait:
        return _grid_wait_fixes(finding)
    if any(side.kind == "block_free" for side in finding.sides):
        return _freed_block_fixes(finding)
    return _wait_fixes(finding)


def _wait_fixes(finding: Finding) -> list[str]:
    first, second = finding.sides
    before, after = nouns(finding)
    if first.is_host:
        return [f"finish {before} on the host before the work on {stream(second)} can start"]
    if second.is_host or second.stream == 0:
        acts = "reads" if second.access.endswith("read") else "changes or frees"
        return [f"synchronise {stream(first)}, or an event recorded after {before}, before the host {acts} the memory"]
    if finding.inside_graph:
        return [
            f"add an edge from the node of {before} to the node of {after}; in a capture, record an event after "
            f"{before}, and wait for it before {after}"
        ]
    if first.graph_launch:
        before = "the graph's launch"
    if second.graph_launch:
        after = "the second graph's launch" if first.graph_launch else "the graph's launch"
    wait = f"record an event on {stream(first)} after {before}, and make {stream(second)} wait for it before {after}"
    if first.kind == "allocation":
        return [f"{wait}, or allocate on {stream(second)}"]
    if second.kind == "free":
        return [f"{wait}, or free on {stream(first)}"]
    if first.kind == "free":
        return [f"issue {after} before the free, and make {stream(first)} wait for it before it frees the memory"]
    in_python = any(frame.is_python for side in finding.sides for frame in side.stack)
    if in_python and finding.hazard in ("write after read", "write after write"):
        return [
            wait,
            "if these are different tensors, the caching allocator has reused the first one's memory: call "
            f"Tensor.record_stream on it, with {stream(first)}, before it is freed",
        ]
    return [wait]
