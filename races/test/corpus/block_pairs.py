"""Blocks of PyTorch's allocator that are used after their tensor was freed. corpus_harness.py gives the usage.

The allocator keeps a freed block mapped under all its settings, so a racy variant cannot fault.
"""

import corpus_harness
from corpus_harness import ALL_ALLOCATORS, ASYNC_ALLOCATOR, CACHING_ALLOCATORS, LISTING, USE_AFTER_FREE, pair

if not LISTING:
    import torch
    from corpus.pytorch_support import SIZE, filled, holds, main, side


def replay(graph):
    """The wait before it keeps the capture's own work on the random state out of the report."""
    torch.cuda.synchronize()
    graph.replay()


@pair(USE_AFTER_FREE, allocators=ALL_ALLOCATORS)
def torch_replay_freed(mended):
    """Nothing reuses the block, so the results are still right."""
    x, scale, y = filled(1), filled(2, (1,)), filled(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.mul(x, scale, out=y)  # race: torch_replay_freed
    if not mended:
        del scale  # race: torch_replay_freed
    replay(graph)
    return holds(y, 2)


@pair(USE_AFTER_FREE, allocators=ALL_ALLOCATORS)
def torch_replay_reused(mended):
    """The first replay is right. Before the second, one of several new tensors gets the block."""
    x, scale, y = filled(1), filled(2), filled(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.mul(x, scale, out=y)  # race: torch_replay_reused
    replay(graph)
    if not mended:
        del scale  # race: torch_replay_reused
    others = [filled(5) for _ in range(16)]
    replay(graph)
    return holds(y, 2) and all(holds(other, 5) for other in others)


@pair(USE_AFTER_FREE, allocators=ALL_ALLOCATORS)
def torch_replay_grown_workspace(mended):
    """A larger request replaces the workspace that the graph writes. The twin keeps the old one too."""
    size = 4 << 20
    x, workspace = filled(1, (size,)), filled(0, (size,))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.neg(x, out=workspace)  # race: torch_replay_grown_workspace
    retired = [workspace] if mended else []
    workspace = filled(3, (2 * size,))  # race: torch_replay_grown_workspace
    replay(graph)
    return holds(workspace, 3) and all(holds(old, -1) for old in retired)


@pair(USE_AFTER_FREE, name="torch_replay_freed_in_capture-at_once", allocators=CACHING_ALLOCATORS)
@pair(USE_AFTER_FREE, name="torch_replay_freed_in_capture-deferred", allocators=ASYNC_ALLOCATOR)
def torch_replay_freed_in_capture(mended):
    """The tensor is older than the capture, so its block is not in the graph's pool.

    With cudaMallocAsync, PyTorch defers the free until the first allocation after the capture.
    """
    x, scale, y = filled(1), filled(2), filled(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.mul(x, scale, out=y)  # race: torch_replay_freed_in_capture
        if not mended:
            del scale  # race: at_once
    other = torch.full((SIZE,), 5.0, device="cuda")  # race: deferred
    replay(graph)
    return holds(y, 2) and holds(other, 5)


@pair(USE_AFTER_FREE, possible=True, allocators=ALL_ALLOCATORS)
def torch_unrecorded_input(mended):
    """The block is free for the main stream while the side stream reads it, though nothing reuses it in this run."""
    x, y = filled(1), filled(0)
    with torch.cuda.stream(side):
        torch.neg(x, out=y)  # race: torch_unrecorded_input
    if mended:
        x.record_stream(side)
    del x  # race: torch_unrecorded_input
    return holds(y, -1)


@pair(USE_AFTER_FREE, possible=True, allocators=ALL_ALLOCATORS)
def torch_unrecorded_batch(mended):
    """A prefetched batch belongs to the side stream, and the main stream reads it."""
    y = filled(0, (8 << 20,))
    with torch.cuda.stream(side):
        batch = torch.ones_like(y)
    main.wait_stream(side)
    torch.neg(batch, out=y)  # race: torch_unrecorded_batch
    if mended:
        batch.record_stream(main)
    del batch  # race: torch_unrecorded_batch
    return holds(y, -1)


@pair(USE_AFTER_FREE, possible=True, allocators=ALL_ALLOCATORS)
def torch_unrecorded_download(mended):
    """The use is a copy of 4 bytes. The twin makes the block's own stream wait for it before the free."""
    loss, host = filled(1, (1,)), torch.zeros(1).pin_memory()
    with torch.cuda.stream(side):
        host.copy_(loss, non_blocking=True)  # race: torch_unrecorded_download
    if mended:
        main.wait_stream(side)
    del loss  # race: torch_unrecorded_download
    return holds(host, 1)


if __name__ == "__main__":
    corpus_harness.main()
