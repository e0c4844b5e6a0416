"""Races across a library's own query of an event, which tells the program nothing.

After a pause the query succeeds, and without one it may not. The verdict must be the same.
"""

import corpus_harness
from corpus_harness import LISTING, READ_AFTER_WRITE, WRITE_AFTER_READ, pair, pause

if not LISTING:
    import numpy
    import torch
    from corpus.pytorch_support import LARGE, MIDDLE, SIZE, filled, holds, main, side


def recycle_pinned_block(tensor):
    """Freeing the block records an event on the current stream, and the next allocation queries that."""
    tensor.to("cpu", non_blocking=True)
    pause()
    torch.empty(tensor.shape, pin_memory=True).zero_()


@pair(READ_AFTER_WRITE, paused=True)
def torch_prefetcher(mended):
    """Pinning the next batch queries the event of this batch's upload."""
    y = filled(0, (LARGE,))
    with torch.cuda.stream(side):
        batch = torch.ones(LARGE).pin_memory().cuda(non_blocking=True)  # race: torch_prefetcher
    if mended:
        main.wait_stream(side)
    batch.record_stream(main)
    pause()
    with torch.cuda.stream(side):
        next_batch = torch.full((LARGE,), 2.0).pin_memory().cuda(non_blocking=True)
    torch.neg(batch, out=y)  # race: torch_prefetcher
    return holds(y, -1) and holds(next_batch, 2)


@pair(READ_AFTER_WRITE, paused=True)
def torch_loss_across_recycling(mended):
    loss, other = filled(1, (1,)), filled(2)
    host = loss.to("cpu", non_blocking=True)  # race: torch_loss_across_recycling
    recycle_pinned_block(other)
    if mended:
        main.synchronize()
    seen = host.item()  # race: torch_loss_across_recycling
    torch.cuda.synchronize()
    return seen == 1


@pair(WRITE_AFTER_READ, paused=True)
def torch_source_across_recycling(mended):
    x, other = filled(0, (LARGE,)), filled(2)
    host = torch.ones(LARGE).pin_memory()
    array = host.numpy()
    x.copy_(host, non_blocking=True)  # race: torch_source_across_recycling
    recycle_pinned_block(other)
    if mended:
        main.synchronize()
    array[MIDDLE] = 2  # race: torch_source_across_recycling
    return holds(x, 1)


@pair(READ_AFTER_WRITE, paused=True)
def torch_across_record_stream(mended):
    """The allocator queries the side stream's event to reuse another tensor's block."""
    x, y, other = filled(0), filled(0), filled(2)
    with torch.cuda.stream(side):
        x.fill_(1)  # race: torch_across_record_stream
        other.neg_()
    other.record_stream(side)
    del other
    pause()
    fresh = torch.full((SIZE,), 3.0, device="cuda")
    if mended:
        main.wait_stream(side)
    torch.neg(x, out=y)  # race: torch_across_record_stream
    return holds(y, -1) and holds(fresh, 3)


@pair(READ_AFTER_WRITE, paused=True)
def cupy_across_upload(mended):
    """CuPy stages an upload in pinned memory, and queries its event at the next one."""
    import cupy

    uploads = cupy.cuda.Stream(non_blocking=True)
    y = cupy.empty(LARGE, numpy.float32)
    with uploads:
        x = cupy.asarray(numpy.ones(LARGE, numpy.float32))  # race: cupy_across_upload
        if mended:
            cupy.cuda.Stream.null.wait_event(uploads.record())
        pause()
        following = cupy.asarray(numpy.zeros(LARGE, numpy.float32))
    cupy.negative(x, out=y)  # race: cupy_across_upload
    cupy.cuda.Device().synchronize()
    return bool((y.get() == -1).all() and (following.get() == 0).all())


if __name__ == "__main__":
    corpus_harness.main()
